"""The user's own folds, from a column or from `cv=`."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from harness.arrays import Flags
from harness.data.dataset import Dataset
from harness.data.frames import level_numbers
from harness.data.splits import Fold
from harness.errors import UsageError
from harness.options import SplitOptions

MOST_FOLDS = 100


def given_folds(dataset: Dataset, splitting: SplitOptions) -> list[Fold]:
    """Checked folds. A fold that tests a row again starts a new repeat."""
    column = dataset.roles.fold_column
    option = "cv" if column is None else "--fold-column"
    pairs = _from_cv(dataset, splitting.cv) if column is None else _from_column(dataset, column)
    folds: list[Fold] = []
    tested, repeat = np.zeros(len(dataset.y), bool), 0
    for number, (train, test) in enumerate(pairs, 1):
        if shared := np.count_nonzero(train & test):
            raise UsageError(f"{option}: fold {number} trains on {shared:,} of its own test rows.")
        if (tested & test).any():
            tested[:], repeat = False, repeat + 1
        tested |= test
        folds.append(Fold.of(train, test, repeat))
        if not folds[-1].has_both_classes(dataset.y):
            raise UsageError(f"{option}: fold {number} lacks a class to train or to test on.")
    if not folds:
        raise UsageError(f"{option} gives no fold.")
    return folds


def _from_column(dataset: Dataset, name: str) -> Iterator[tuple[Flags, Flags]]:
    """Each value is a test fold. As in `PredefinedSplit`, -1 is never tested; nor is a blank."""
    values = dataset.column(name)
    codes, levels = pd.factorize(values.mask(values == "-1"), sort=True)
    if len(levels) > MOST_FOLDS:
        raise UsageError(
            f"--fold-column: {name!r} has {len(levels):,} values, and each would be a fold. To "
            f"keep the rows of a value together, pass --group {name}"
        )
    return ((codes != number, codes == number) for number in range(len(levels)))


def _from_cv(dataset: Dataset, cv: Any) -> Iterator[tuple[Flags, Flags]]:
    """A splitter splits the rows that are used. Listed positions count the rows as given."""
    positions, group = dataset.positions, dataset.roles.group
    try:
        if hasattr(cv, "split"):
            groups = None if group is None else level_numbers(dataset.column(group))
            cv, positions = cv.split(dataset.X, dataset.y, groups), np.arange(len(dataset.y))
            given = len(positions)
        else:
            given = dataset.shape[0]
        for train, test in cv:
            yield _marked(train, given)[positions], _marked(test, given)[positions]
    except (TypeError, ValueError, IndexError) as error:
        raise UsageError(
            f"cv must be a scikit-learn splitter, or pairs of train and test positions: {error}"
        ) from None


def _marked(rows: Any, count: int) -> Flags:
    marked = np.zeros(count, bool)
    marked[np.asarray(rows)] = True
    if np.asarray(rows).dtype != bool and marked.sum() < len(rows):
        raise ValueError("a fold names a row twice")
    return marked
