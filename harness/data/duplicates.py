"""Find duplicate rows, from the features alone."""

import numpy as np
import pandas as pd

from harness.arrays import Ints

# Equal rows are duplicates if fewer than this many rows would have their values by chance.
MAX_EXPECTED_BY_CHANCE = 0.01


def find_duplicates(X: pd.DataFrame) -> Ints | None:
    """An ID for each row, shared by its duplicates, or None if there are no duplicates.

    Rows that are equal only because the columns have few levels are separate samples. Keeping those
    together would hide each test pattern from the training fold.
    """
    rows, patterns = _equal_rows(X)
    expected = np.full(len(rows), float(len(X)))
    for _, values in X.items():
        if (expected < MAX_EXPECTED_BY_CHANCE).all():
            break
        codes = _codes(values)
        expected *= np.bincount(codes)[codes[rows]] / len(X)
    duplicated = expected < MAX_EXPECTED_BY_CHANCE
    if not duplicated.any():
        return None
    ids = np.arange(len(X))
    ids[rows[duplicated]] = -1 - patterns[duplicated]
    return pd.factorize(ids)[0]


def _equal_rows(X: pd.DataFrame) -> tuple[Ints, Ints]:
    """The positions of the rows that equal another, and an ID for each one's values.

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


def _codes(values: pd.Series) -> Ints:
    return pd.factorize(values, use_na_sentinel=False)[0]
