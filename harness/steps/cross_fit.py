"""Inner splits that follow the outer one, for cross-fitting and for estimators that take a `cv`.

Cross-fitting encodes each training row from other rows' labels, as a test row will be.
"""

import inspect
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.model_selection import check_cv

from harness._compat import validation_drawn_by
from harness.arrays import Ints
from harness.data.splits import Fold, SplitRules
from harness.steps.estimators import Matrix, walk

CROSS_FITTING_FOLDS = 5  # also scikit-learn's default for `cv`

Folds = Iterator[tuple[Ints, Ints]]
KnownRows = list[tuple[Ints, SplitRules]]  # the 0/1 labels and the rules of some sets of rows
LazyRules = Callable[[], SplitRules | None]  # finding those of synthetic rows takes time


def cross_fitting_folds(
    rules: SplitRules, y: Ints, seed: int | None, count: int = CROSS_FITTING_FOLDS
) -> Folds:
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
def following_split(step: object, rules: LazyRules, y: Ints, seed: int) -> Iterator[None]:
    """While `step` is fitted, make the splits inside it follow groups or time.

    These are each `cv` that names no splitter, and each `validation_fraction` for early stopping.
    """
    with_cv = list(filter(_splits_by_count, walk(step)))
    stopping = list(filter(_may_stop_early, walk(step)))
    found = rules() if with_cv or stopping else None
    if found is None or (found.groups is None and found.times is None):
        yield
        return
    known = [(_binary(y), found)]
    with ExitStack() as undo:

        def set_meanwhile(estimator: object, name: str, value: object) -> None:
            undo.callback(setattr, estimator, name, getattr(estimator, name))
            setattr(estimator, name, value)

        undo.callback(known.clear)  # fitted clones keep their splitter; an export must hold no row
        for each in with_cv:
            count = each.cv or CROSS_FITTING_FOLDS
            set_meanwhile(each, "cv", InnerSplitter(count, _predicts_each_row(each), known, seed))
        if stopping:
            undo.enter_context(validation_drawn_by(partial(_validation_rows, known, seed)))
        for each in stopping:
            if getattr(each, "n_jobs", None):  # other threads and processes would draw at random
                set_meanwhile(each, "n_jobs", 1)
        yield


def _validation_rows(
    known: KnownRows, seed: int, y: ArrayLike, size: float
) -> tuple[Ints, Ints] | None:
    """The rows to fit on and to validate on, if there are any. `size` is a share or a count."""
    if (rules := _rules_of(y := _binary(y), known)) is None:
        return None
    fold = validation_split(rules, y, size if size < 1 else size / len(y), seed)
    return (fold.train, fold.test) if fold.has_both_classes(y) else None


def validation_split(rules: SplitRules, y: Ints, size: float, seed: int) -> Fold:
    """The rows for early stopping. The label delay applies, unless it takes most of the others."""
    split = rules.set_aside(y, size, seed)
    if rules.label_delay:
        undelayed = replace(rules, label_delay=0).set_aside(y, size, seed)
        if not split.has_both_classes(y) or 2 * split.sizes[0] < undelayed.sizes[0]:
            return undelayed
    return split


def _binary(y: ArrayLike | None) -> Ints:
    labels = np.ravel(np.asarray(y))
    return np.asarray(labels == np.unique(labels)[-1], int)


def _rules_of(y: Ints, known: KnownRows) -> SplitRules | None:
    """The rules of the latest known rows with these labels: a splitter is given no row IDs."""
    return next((rules for labels, rules in known[::-1] if np.array_equal(labels, y)), None)


class InnerSplitter:
    """A scikit-learn splitter whose folds follow the outer split's groups or time order.

    Rows that are not `known`, or cannot be split so, get scikit-learn's own folds.

    Args:
        count: The number of folds.
        partition: Whether each row must be tested. The earliest rows have no past, so they then
            learn from the rows that come more than the label delay after them.
        known: The sets of rows that may be split. All the splitters of one fit share it, and add
            their training folds for any estimator nested in theirs.
        seed: The seed of a split by group.
    """

    def __init__(self, count: int, partition: bool, known: KnownRows, seed: int) -> None:
        self.count, self.partition, self.known, self.seed = count, partition, known, seed

    def __deepcopy__(self, memo: object) -> Self:
        return self  # so that clones share `known`

    def get_n_splits(
        self, X: Matrix = None, y: ArrayLike | None = None, groups: None = None
    ) -> int:
        return self.count if X is None else len(list(self.split(X, y)))

    def split(self, X: Matrix, y: ArrayLike | None = None, groups: None = None) -> Folds:
        labels = _binary(y)
        rules = _rules_of(labels, self.known)
        if rules is None or not (folds := self._folds(labels, rules)):
            yield from check_cv(self.count, y, classifier=True).split(X, y)
            return
        for train, test in folds:
            self.known.append((labels[train], rules.subset(train)))
            yield train, test

    def _folds(self, y: Ints, rules: SplitRules) -> list[tuple[Ints, Ints]]:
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


def _may_stop_early(estimator: object) -> bool:
    """Whether this is a model with a `validation_fraction`, or holds one."""
    return any(hasattr(each, "validation_fraction") for each in walk(estimator))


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
