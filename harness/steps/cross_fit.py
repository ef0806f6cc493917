"""Cross-fitting: encode each training row from other rows' labels, as a test row will be."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from harness.arrays import Ints
from harness.data.splits import Fold, SplitRules

CROSS_FITTING_FOLDS = 5


def cross_fitting_folds(
    rules: SplitRules, y: Ints, seed: int | None
) -> Iterator[tuple[Ints, Ints]]:
    """Pairs of the rows to learn from and the rows to encode, which follow the outer split.

    A row is in no pair if it has no rows of both classes to learn from, as the earliest have not.
    """
    seed = 0 if seed is None else seed
    if rules.groups is None or rules.times is not None:
        folds = rules.folds(y, CROSS_FITTING_FOLDS, seed)
    else:  # StratifiedGroupKFold would loop over the groups in Python, in every fit
        groups = pd.factorize(rules.groups)[0]
        has_positive = (np.bincount(groups, y) > 0).astype(int)
        of_groups = SplitRules().folds(has_positive, CROSS_FITTING_FOLDS, seed)
        folds = [Fold(fold.sides[groups]) for fold in of_groups]
    for train, test in ((fold.train, fold.test) for fold in folds):
        if len(test) and 0 < y[train].sum() < len(train):
            yield train, test
