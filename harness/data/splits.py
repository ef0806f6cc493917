"""Splits that keep duplicates and groups together, and train on the past only."""

import hashlib
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from harness.arrays import Bools, Floats, Ints
from harness.data.compute import Compute, compute_here

FREQUENT_SHARE = 0.1  # of a test fold; a larger set of duplicates is not kept together
UNUSED, TRAIN, TEST = range(3)


@dataclass(frozen=True, eq=False)
class Fold:
    """One train/test split. `sides` marks each row as UNUSED, TRAIN or TEST."""

    sides: NDArray[np.int8]
    repeat: int = 0

    @classmethod
    def of(cls, train: Bools, test: Bools, repeat: int = 0) -> Self:
        """A fold from two boolean masks."""
        return cls(train * np.int8(TRAIN) + test * np.int8(TEST), repeat)

    @property
    def train(self) -> Ints:
        """The positions of the training rows."""
        return np.flatnonzero(self.sides == TRAIN).astype(np.int32)

    @property
    def test(self) -> Ints:
        """The positions of the test rows."""
        return np.flatnonzero(self.sides == TEST).astype(np.int32)

    @cached_property
    def sizes(self) -> tuple[int, int]:
        """The numbers of training and of test rows."""
        return int((self.sides == TRAIN).sum()), int((self.sides == TEST).sum())

    @cached_property
    def digest(self) -> str:
        """A hash of the training and test positions, for cache keys."""
        rows = self.train.astype("<i4").tobytes() + b"/" + self.test.astype("<i4").tobytes()
        return hashlib.sha256(rows).hexdigest()

    def has_both_classes(self, y: Ints) -> bool:
        """Whether there are positives and negatives both to train and to test on."""
        positives = np.bincount(self.sides[y == 1], minlength=3)[TRAIN:]
        return bool(((positives > 0) & (positives < self.sizes)).all())


def are_forward(folds: Sequence[Fold]) -> bool:
    """Whether the folds move forward, as `TimeSeriesSplit` does: each tests rows not yet used."""
    return len(folds) > 1 and all(
        (later.sides[earlier.test] != TEST).all()
        and (earlier.sides[later.test] == UNUSED).all()
        and (later.sides == TRAIN)[earlier.sides != UNUSED].any()
        for earlier, later in pairwise(folds)
    )


@dataclass(frozen=True)
class SplitRules:
    """The constraints on a split, with one array entry for each row.

    Rows that share an ID in `duplicates` or `groups` stay on one side. With `times`, training rows
    precede the test rows by more than the `label_delay`.
    """

    duplicates: Ints | None = None
    groups: Ints | None = None
    times: Floats | None = None
    label_delay: float = 0.0

    def subset(self, rows: Ints) -> Self:
        """The rules for an inner split of the rows at these positions."""
        arrays: dict[str, Any] = {
            n: v[rows] for n, v in vars(self).items() if isinstance(v, np.ndarray)
        }
        return replace(self, **arrays)

    def folds(
        self, y: Ints, count: int, seed: int, repeats: int = 1, compute: Compute = compute_here
    ) -> list[Fold]:
        """`count` folds, for each repeat. Some may lack a class."""
        if self.times is not None:
            return self.blocks(self.equal_block_edges(count))
        units: Ints = np.arange(len(y))
        labels = y.astype(np.int8)
        if self.groups is None and self.duplicates is not None:
            units = self.unit_ids(len(y), 1 / count)
            labels = np.zeros(units.max() + 1, np.int8)
            labels[units[y == 1]] = 1
        repeated = compute(_repeated_test_folds, labels, self.groups, count, seed, repeats)
        return [
            Fold.of(tested_in != number, tested_in == number, repeat)
            for repeat, tested_in in enumerate(repeated[:, units])
            for number in range(count)
        ]

    def equal_block_edges(self, count: int) -> list[float]:
        """The edges of the last `count` of `count` + 1 blocks with equally many rows."""
        assert self.times is not None
        positions = len(self.times) * np.arange(1, count + 1) // (count + 1)
        return [*np.sort(self.times)[positions], np.inf]

    def blocks(self, edges: Iterable[float], train_span: float = np.inf) -> list[Fold]:
        """One fold for each pair of adjacent edges: test between them, train on the past."""
        assert self.times is not None
        times, folds = self.times, []
        for start, end in pairwise(edges):
            train = (times < start - self.label_delay) & (
                times >= start - self.label_delay - train_span
            )
            test = (times >= start) & (times < end)
            if self.groups is not None:
                train &= ~np.isin(self.groups, self.groups[test])
            folds.append(Fold.of(train, test))
        return folds

    def set_aside(self, y: Ints, share: float, seed: int) -> Fold:
        """One fold that tests about `share` of the rows: the latest, or a stratified draw."""
        if self.times is not None:
            return self.blocks([np.sort(self.times)[int(len(y) * (1 - share))], np.inf])[0]
        units = (
            self.unit_ids(len(y), share) if self.groups is None else pd.factorize(self.groups)[0]
        )
        sizes, positives = np.bincount(units), np.bincount(units, y)
        order, taken = np.random.default_rng(seed).permutation(len(sizes)), sizes < 0
        for weights in (positives, sizes * (positives == 0)):
            drawn = order[weights[order] > 0]
            middles = np.cumsum(weights[drawn]) - weights[drawn] / 2
            taken[drawn[: max(1, np.count_nonzero(middles <= share * weights.sum()))]] = True
        return Fold.of(~taken[units], taken[units])

    def unit_ids(self, rows: int, test_share: float) -> Ints:
        """An ID for each row, shared by its duplicates unless too many for one test fold."""
        units = np.arange(rows)
        if self.duplicates is None:
            return units
        sizes = np.bincount(self.duplicates)[self.duplicates]
        frequent = sizes > max(2, FREQUENT_SHARE * rows * test_share)
        return pd.factorize(np.where(frequent, -1 - units, self.duplicates))[0]


def _repeated_test_folds(y: Ints, groups: Ints | None, count: int, seed: int, repeats: int) -> Ints:
    """For each repeat, the fold in which each row is tested."""
    random = np.random.RandomState(seed)
    found = [_stratified(y, groups, count, random) for _ in range(repeats)]
    return np.array(found, np.min_scalar_type(count))


def _stratified(y: Ints, groups: Ints | None, count: int, random: np.random.RandomState) -> Ints:
    """Each row's test fold. With too few rows or groups, some folds stay empty."""
    from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

    tested_in, class_sizes = np.zeros(len(y), np.int32), np.bincount(y)
    if groups is None:
        count = min(count, int(class_sizes.max()))
    elif min(*class_sizes, len(np.unique(groups))) < count:
        return tested_in
    if count < 2:
        return tested_in
    splitter = StratifiedKFold if groups is None else StratifiedGroupKFold
    splits = splitter(count, shuffle=True, random_state=random).split
    # scikit-learn warns of a class with fewer rows than folds. Callers check the folds for that.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        for number, (_, test) in enumerate(splits(y, y, groups)):
            tested_in[test] = number
    return tested_in
