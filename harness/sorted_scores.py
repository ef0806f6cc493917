"""Scores sorted within each class, so that a count at any threshold is one binary search."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from harness.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class SortedScores:
    """The positives' and the negatives' scores, each in ascending order."""

    positives: Floats
    negatives: Floats

    @classmethod
    def of(cls, y: Ints | Bools, scores: Floats) -> "SortedScores":
        """Split the scores by label, and sort them."""
        return cls(np.sort(scores[y == 1]), np.sort(scores[y != 1]))

    def tp_fp(self, thresholds: Floats | float, strictly: bool = False) -> tuple[Ints, Ints]:
        """The numbers of positives and of negatives at or above (or `strictly` above) each."""
        side: Literal["left", "right"] = "right" if strictly else "left"
        cuts = np.asarray(thresholds)
        return (
            len(self.positives) - np.searchsorted(self.positives, cuts, side),
            len(self.negatives) - np.searchsorted(self.negatives, cuts, side),
        )

    @cached_property
    def _at_each_positive(self) -> tuple[Ints, Ints]:
        return self.tp_fp(self.positives)

    def average_precision(self) -> float:
        """The mean of the precision at each positive's score, as in scikit-learn."""
        tp, fp = self._at_each_positive
        return float(np.mean(tp / (tp + fp)))

    def roc_auc(self) -> float:
        """The chance that a positive outscores a negative, with a tie counted as half."""
        above = (self._at_each_positive[1] + self.tp_fp(self.positives, strictly=True)[1]) / 2
        return float(1 - above.mean() / len(self.negatives))

    def kth_highest(self, k: float) -> float:
        """The lowest score among the `k` highest."""
        whole = int(np.ceil(k))
        tops = np.concatenate([self.positives[-whole:], self.negatives[-whole:]])
        return float(np.sort(tops)[-whole])

    def positives_in_top(self, k: float) -> float:
        """The number of positives among the `k` highest scores. Ties at the cut count pro rata."""
        cut = self.kth_highest(k)
        (tp, fp), (tp_above, fp_above) = self.tp_fp(cut), self.tp_fp(cut, strictly=True)
        tied = tp + fp - tp_above - fp_above
        return float(tp_above + (tp - tp_above) * (k - tp_above - fp_above) / tied)

    def recall_within(self, false_positives: float) -> tuple[float, float]:
        """The highest recall with at most so many false positives, and the score to exceed."""
        allowed = int(false_positives + 1e-9)
        cut = float(self.negatives[-allowed - 1]) if allowed < len(self.negatives) else -np.inf
        return float(self.tp_fp(cut, strictly=True)[0] / len(self.positives)), cut
