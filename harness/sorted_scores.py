"""Scores sorted within each class, so that a count at any threshold is one binary search."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np

from harness.arrays import Bools, Floats, Ints

ROUNDING = 1e-9  # how far a sum of weights may miss a whole number


@dataclass(frozen=True)
class ClassScores:
    """One class's scores in ascending order. A row counts as many times as its weight.

    Attributes:
        weights: The weight of each score, or None if each row counts once.
    """

    scores: Floats
    weights: Floats | None = None

    @classmethod
    def of(cls, rows: Bools, scores: Floats, weights: Floats | None) -> "ClassScores":
        """Select the class's `rows`, and sort them."""
        if weights is None:
            return cls(np.sort(scores[rows]))
        order = np.flatnonzero(rows)[np.argsort(scores[rows])]
        return cls(scores[order], weights[order])

    @classmethod
    def pooled(cls, folds: Sequence["ClassScores"]) -> "ClassScores":
        """Several folds' scores together."""
        scores = np.concatenate([fold.scores for fold in folds])
        weights = [fold.weights for fold in folds if fold.weights is not None]
        every = np.ones(len(scores), bool)
        return cls.of(every, scores, np.concatenate(weights) if weights else None)

    @cached_property
    def _counts(self) -> Floats:
        """The weight of no score, the highest one, the highest two, and so on."""
        assert self.weights is not None
        return np.concatenate([[0.0], np.cumsum(self.weights[::-1])])

    @cached_property
    def total(self) -> float:
        """The number of rows."""
        return len(self.scores) if self.weights is None else float(self._counts[-1])

    @cached_property
    def step(self) -> float:
        """The smallest count that is worth telling apart: one row, or a smaller weight."""
        return 1.0 if self.weights is None else float(self.weights.min(initial=1))

    @cached_property
    def _as_float64(self) -> Floats:
        """The scores, converted once. NumPy would convert float32 ones for every search."""
        return self.scores.astype(float, copy=False)

    def rows_below(self, thresholds: Floats | float) -> Ints:
        """The number of scores below each threshold, whatever their weights."""
        return np.asarray(self._as_float64.searchsorted(thresholds))

    def above(self, thresholds: Floats | float, strictly: bool = False) -> Floats:
        """The number of rows at or above (or `strictly` above) each threshold."""
        places = self._as_float64.searchsorted(thresholds, "right" if strictly else "left")
        rows = len(self.scores) - np.asarray(places)
        return cast(Floats, rows if self.weights is None else self._counts[rows])

    def highest(self, k: Floats | float) -> Floats:
        """For each `k`, the lowest score among the `k` highest rows."""
        needed = np.asarray(k) - ROUNDING
        rows = np.ceil(needed) if self.weights is None else np.searchsorted(self._counts, needed)
        scores: Floats = self.scores[-np.clip(rows, 1, len(self.scores)).astype(int)]
        return scores

    def first_beyond(self, k: float) -> float:
        """The highest score that does not fit among the `k` highest rows, or minus infinity."""
        room = k + ROUNDING
        rows = int(room if self.weights is None else np.searchsorted(self._counts, room) - 1)
        return float(self.scores[-rows - 1]) if rows < len(self.scores) else -np.inf


@dataclass(frozen=True)
class SortedScores:
    """The positives' and the negatives' sorted scores. With weights, counts are sums of weights."""

    positives: ClassScores
    negatives: ClassScores

    @classmethod
    def of(cls, y: Ints | Bools, scores: Floats, weights: Floats | None = None) -> "SortedScores":
        """Split the scores by label, and sort them."""
        return cls(ClassScores.of(y == 1, scores, weights), ClassScores.of(y != 1, scores, weights))

    def tp_fp(self, thresholds: Floats | float, strictly: bool = False) -> tuple[Floats, Floats]:
        """The numbers of positives and of negatives at or above (or `strictly` above) each."""
        positives, negatives = self.positives, self.negatives
        return positives.above(thresholds, strictly), negatives.above(thresholds, strictly)

    @cached_property
    def _at_each_positive(self) -> tuple[Floats, Floats]:
        return self.tp_fp(self.positives.scores)

    def average_precision(self) -> float:
        """The mean of the precision at each positive's score, as in scikit-learn."""
        tp, fp = self._at_each_positive
        return float(np.average(tp / (tp + fp), weights=self.positives.weights))

    def roc_auc(self) -> float:
        """The chance that a positive outscores a negative, with a tie counted as half."""
        strictly = self.negatives.above(self.positives.scores, strictly=True)
        above = (self._at_each_positive[1] + strictly) / 2
        return float(1 - np.average(above, weights=self.positives.weights) / self.negatives.total)

    def kth_highest(self, k: float) -> float:
        """The lowest score among the `k` highest."""
        classes = self.positives, self.negatives
        tops = [c.scores[np.searchsorted(c.scores, c.highest(k)) :] for c in classes]
        cuts = np.unique(np.concatenate(tops))
        enough = int(np.count_nonzero(np.add(*self.tp_fp(cuts)) >= k - ROUNDING))
        return float(cuts[max(enough, 1) - 1])

    def positives_in_top(self, k: float) -> float:
        """The number of positives among the `k` highest scores. Ties at the cut count pro rata."""
        cut = self.kth_highest(k)
        (tp, fp), (tp_above, fp_above) = self.tp_fp(cut), self.tp_fp(cut, strictly=True)
        tied = tp + fp - tp_above - fp_above
        return float(tp_above + (tp - tp_above) * (k - tp_above - fp_above) / tied)

    def recall_within(self, false_positives: float) -> tuple[float, float]:
        """The highest recall with at most so many false positives, and the score to exceed."""
        cut = self.negatives.first_beyond(false_positives)
        return float(self.positives.above(cut, strictly=True) / self.positives.total), cut
