"""Which rows are copies of each other. Labels have no say in it."""

from typing import Any

import numpy as np
import pandas as pd

from harness.arrays import Ints

# Equal rows are copies if fewer than this many rows would have their values by chance.
BY_CHANCE = 0.01


def find_duplicates(X: pd.DataFrame) -> Ints | None:
    """A number for each row that its copies share, or None if no row has a copy.

    Rows that are equal only because the columns have few levels are separate cases. Keeping those
    together would hide each test pattern from the training fold.
    """
    rows, patterns = _equal_rows(X)
    expected = np.full(len(rows), float(len(X)))
    for _, values in X.items():
        if (expected < BY_CHANCE).all():
            break
        codes = _codes(values)
        expected *= np.bincount(codes)[codes[rows]] / len(X)
    copied = expected < BY_CHANCE
    if not copied.any():
        return None
    cases = np.arange(len(X))
    cases[rows[copied]] = -1 - patterns[copied]
    return pd.factorize(cases)[0]


def _equal_rows(X: pd.DataFrame) -> tuple[Ints, Ints]:
    """The rows that equal another, and a number for each one's values.

    Each column narrows the search, so the later ones are mostly not read.
    """
    rows, patterns = np.arange(len(X)), np.zeros(len(X), np.intp)
    for _, values in X.items():
        if not len(rows):
            break
        codes = _codes(values if len(rows) == len(X) else values.iloc[rows])
        patterns = pd.factorize(patterns * len(rows) + codes)[0]
        shared = np.bincount(patterns)[patterns] > 1
        rows, patterns = rows[shared], patterns[shared]
    return rows, patterns


def _codes(values: "pd.Series[Any]") -> Ints:
    return pd.factorize(values, use_na_sentinel=False)[0]
