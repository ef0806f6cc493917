"""Inner splits that follow the outer one, for cross-fitting and for estimators that take a `cv`.

Cross-fitting encodes each training row from other rows' labels, as a test row will be.
"""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.model_selection import check_cv

from harness.arrays import Ints
from harness.data.splits import Fold, SplitRules
from harness.steps.estimators import Matrix, walk

CROSS_FITTING_FOLDS = 5  # also scikit-learn's default for `cv`


def cross_fitting_folds(
    rules: SplitRules, y: Ints, seed: int | None, count: int = CROSS_FITTING_FOLDS
) -> Iterator[tuple[Ints, Ints]]:
    """Pairs of the rows to learn from and the rows to encode, which follow the outer split.

    A row is in no pair if it has no rows of both classes to learn from, as the earliest have not.
    """
    seed = 0 if seed is None else seed
    if rules.groups is None or rules.times is not None:
        folds = rules.folds(y, count, seed)
    else:  # StratifiedGroupKFold would loop over the groups in Python, in every fit
        groups = pd.factorize(rules.groups)[0]
        has_positive = (np.bincount(groups, y) > 0).astype(int)
        of_groups = SplitRules().folds(has_positive, count, seed)
        folds = [Fold(fold.sides[groups]) for fold in of_groups]
    for train, test in ((fold.train, fold.test) for fold in folds):
        if len(test) and 0 < y[train].sum() < len(train):
            yield train, test


@contextmanager
def following_split(step: object, rules: SplitRules | None, y: Ints, seed: int) -> Iterator[None]:
    """While `step` is fitted, make each `cv` in it that names no splitter follow groups or time."""
    given: list[tuple[Any, int | None]] = []
    known: list[tuple[Ints, SplitRules]] = []
    if rules is not None and (rules.groups is not None or rules.times is not None):
        given = [(each, each.cv) for each in walk(step) if _splits_by_count(each)]
        known.append((y, rules))
    for each, count in given:
        each.cv = InnerSplitter(count or CROSS_FITTING_FOLDS, _predicts_each_row(each), known, seed)
    try:
        yield
    finally:
        known.clear()  # fitted clones keep their splitter, and an export must hold no row
        for each, count in given:
            each.cv = count


class InnerSplitter:
    """A scikit-learn splitter whose folds follow the outer split's groups or time order.

    An estimator's `fit` is told neither, so the rows are recognised by their labels. Rows that are
    not recognised, or cannot be split so, get scikit-learn's own folds.

    Args:
        count: The number of folds.
        partition: Whether each row must be tested. The earliest rows have no past, so they then
            learn from the rows that come more than the label delay after them.
        known: The labels and rules of each set of rows that may be split. All the splitters of one
            fit share it, and add their training folds for any estimator nested in theirs.
        seed: The seed of a split by group.
    """

    def __init__(
        self, count: int, partition: bool, known: list[tuple[Ints, SplitRules]], seed: int
    ) -> None:
        self.count, self.partition, self.known, self.seed = count, partition, known, seed

    def __deepcopy__(self, memo: object) -> Self:
        return self  # so that clones share `known`

    def get_n_splits(self, X: Matrix = None, y: ArrayLike | None = None, groups: Any = None) -> int:
        return self.count if X is None else len(list(self.split(X, y)))

    def split(
        self, X: Matrix, y: ArrayLike | None = None, groups: Any = None
    ) -> Iterator[tuple[Ints, Ints]]:
        labels = np.ravel(np.asarray(y))
        found = next((each for each in self.known[::-1] if np.array_equal(each[0], labels)), None)
        if found is None or not (folds := self._folds(*found)):
            yield from check_cv(self.count, y, classifier=True).split(X, y)
            return
        for train, test in folds:
            self.known.append((found[0][train], found[1].subset(train)))
            yield train, test

    def _folds(self, labels: Ints, rules: SplitRules) -> list[tuple[Ints, Ints]]:
        y = (labels == np.unique(labels)[-1]).astype(int)
        folds = list(cross_fitting_folds(rules, y, self.seed, self.count))
        if not self.partition:  # each fold is scored or calibrated, which takes both classes
            return [(train, test) for train, test in folds if 0 < y[test].mean() < 1]
        rest = np.ones(len(y), bool)
        for _, test in folds:
            rest[test] = False
        if not rest.any():
            return folds
        train = ~rest
        if rules.times is not None:
            train &= rules.times > rules.times[rest].max() + rules.label_delay
        if rules.groups is not None:
            train &= ~np.isin(rules.groups, rules.groups[rest])
        if not 0 < y[train].sum() < train.sum():
            train = ~rest
        usable = 0 < y[train].sum() < train.sum()
        return [(np.flatnonzero(train), np.flatnonzero(rest)), *folds] if usable else []


def _splits_by_count(estimator: Any) -> bool:
    """Whether this is scikit-learn's estimator or a subclass, with a `cv` of None or a number."""
    params = getattr(estimator, "__dict__", {})
    # `RidgeCV` stores the results only of its own leave-one-out.
    if not isinstance(params.get("cv", ""), Integral | None) or params.get("store_cv_results"):
        return False
    bases = (cls for cls in type(estimator).__mro__ if cls.__module__.startswith("sklearn."))
    return any("cv" in inspect.signature(cls).parameters for cls in bases)


def _predicts_each_row(estimator: Any) -> bool:
    """Whether it needs an out-of-fold result for every row, as `cross_val_predict` gives."""
    names = {cls.__name__ for cls in type(estimator).__mro__}
    if "CalibratedClassifierCV" in names:
        frozen = type(estimator.estimator).__name__ == "FrozenEstimator"
        return frozen if estimator.ensemble == "auto" else not estimator.ensemble
    return bool(names & {"TargetEncoder", "StackingClassifier", "ClassifierChain"})
