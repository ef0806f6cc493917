"""Ways to split rows that keep copies and groups together, and the past before the future."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from harness.arrays import Flags, Floats, Ints

FREQUENT_SHARE = 0.1  # of a fold
UNUSED, TRAIN, TEST = range(3)


@dataclass(frozen=True, eq=False)
class Fold:
    """`sides` says of each row whether it is UNUSED, or there to TRAIN or to TEST."""

    sides: NDArray[np.int8]
    repeat: int = 0

    @classmethod
    def of(cls, train: Flags, test: Flags, repeat: int = 0) -> Self:
        return cls(train * np.int8(TRAIN) + test * np.int8(TEST), repeat)

    @property
    def train(self) -> Ints:
        return np.flatnonzero(self.sides == TRAIN).astype(np.int32)

    @property
    def test(self) -> Ints:
        return np.flatnonzero(self.sides == TEST).astype(np.int32)

    @cached_property
    def sizes(self) -> tuple[int, int]:
        """The numbers of training and of test rows."""
        return int((self.sides == TRAIN).sum()), int((self.sides == TEST).sum())

    @cached_property
    def digest(self) -> str:
        rows = self.train.astype("<i4").tobytes() + b"/" + self.test.astype("<i4").tobytes()
        return hashlib.sha256(rows).hexdigest()

    def has_both_classes(self, y: Ints) -> bool:
        """Whether there are positives and negatives both to train and to test on."""
        positives = np.bincount(self.sides[y == 1], minlength=3)[TRAIN:]
        return bool(((positives > 0) & (positives < self.sizes)).all())


@dataclass(frozen=True)
class SplitRules:
    """What a split must respect. Rows that share a number in `duplicates` or `groups` stay together."""

    duplicates: Ints | None = None
    groups: Ints | None = None
    times: Floats | None = None
    gap: float = 0.0

    def among(self, rows: Ints) -> Self:
        """The rules for a further split of these rows."""
        arrays: dict[str, Any] = {
            n: v[rows] for n, v in vars(self).items() if isinstance(v, np.ndarray)
        }
        return replace(self, **arrays)

    def folds(self, y: Ints, count: int, seed: int, repeats: int = 1) -> list[Fold]:
        """`count` folds, for each repeat. Some may lack a class."""
        if self.times is not None:
            return self.blocks(self.equal_edges(count))
        random, folds = np.random.RandomState(seed), []
        for repeat in range(repeats):
            tested_in = self._test_folds(y, count, random)
            folds += [Fold.of(tested_in != n, tested_in == n, repeat) for n in range(count)]
        return folds

    def equal_edges(self, count: int) -> list[float]:
        """The edges of the last `count` of `count` + 1 blocks with equally many rows."""
        assert self.times is not None
        places = len(self.times) * np.arange(1, count + 1) // (count + 1)
        return [*np.sort(self.times)[places], np.inf]

    def blocks(self, edges: Iterable[float], train_span: float = np.inf) -> list[Fold]:
        """A fold that tests the time between each edge and the next, and trains on its past."""
        assert self.times is not None
        times, folds = self.times, []
        for start, end in pairwise(edges):
            train = (times < start - self.gap) & (times >= start - self.gap - train_span)
            test = (times >= start) & (times < end)
            if self.groups is not None:
                train &= ~np.isin(self.groups, self.groups[test])
            folds.append(Fold.of(train, test))
        return folds

    def set_aside(self, y: Ints, share: float, seed: int) -> Fold:
        """One fold that tests about `share` of the rows: the latest, or whole cases at random."""
        if self.times is not None:
            return self.blocks([np.sort(self.times)[int(len(y) * (1 - share))], np.inf])[0]
        cases = self._cases(len(y), share) if self.groups is None else pd.factorize(self.groups)[0]
        sizes, positives = np.bincount(cases), np.bincount(cases, y)
        order, taken = np.random.default_rng(seed).permutation(len(sizes)), sizes < 0
        for weights in (positives, sizes * (positives == 0)):
            drawn = order[weights[order] > 0]
            middles = np.cumsum(weights[drawn]) - weights[drawn] / 2
            taken[drawn[: max(1, np.count_nonzero(middles <= share * weights.sum()))]] = True
        return Fold.of(~taken[cases], taken[cases])

    def _cases(self, rows: int, test_share: float) -> Ints:
        """A number for each row that its copies share, unless they would swamp a test fold."""
        cases = np.arange(rows)
        if self.duplicates is None:
            return cases
        sizes = np.bincount(self.duplicates)[self.duplicates]
        frequent = sizes > max(2, FREQUENT_SHARE * rows * test_share)
        return pd.factorize(np.where(frequent, -1 - cases, self.duplicates))[0]

    def _test_folds(self, y: Ints, count: int, random: np.random.RandomState) -> Ints:
        """The fold in which each row is tested."""
        if self.groups is not None:
            return _by_group(y, self.groups, count, random)
        cases = self._cases(len(y), 1 / count)
        labels = np.zeros(cases.max() + 1, np.int8)
        labels[cases[y == 1]] = 1
        return _stratified(labels, count, random)[cases]


def _stratified(y: Ints, count: int, random: np.random.RandomState) -> Ints:
    """The folds of a shuffled `StratifiedKFold`, whose import would take a fifth of a rerun."""
    tested_in, dealt = np.zeros(len(y), np.int32), 0
    for label in (y[0], 1 - y[0]):  # the classes are dealt out in their order of appearance
        members = y == label
        turns = np.sort(np.arange(dealt, dealt + members.sum()) % count)
        tested_in[members], dealt = random.permutation(turns), len(turns)
    return tested_in


def _by_group(y: Ints, groups: Ints, count: int, random: np.random.RandomState) -> Ints:
    from sklearn.model_selection import StratifiedGroupKFold

    tested_in = np.zeros(len(y), np.int32)
    if min(*np.bincount(y), len(np.unique(groups))) >= count:
        splitter = StratifiedGroupKFold(count, shuffle=True, random_state=random)
        for number, (_, test) in enumerate(splitter.split(y, y, groups)):
            tested_in[test] = number
    return tested_in
