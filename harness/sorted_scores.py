"""Scores sorted by class, from which any count at any threshold is one search."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from harness.arrays import Flags, Floats, Ints


@dataclass(frozen=True)
class SortedScores:
    """The positives' and the negatives' scores, each in rising order."""

    positives: Floats
    negatives: Floats

    @classmethod
    def of(cls, y: Ints | Flags, scores: Floats) -> "SortedScores":
        return cls(np.sort(scores[y == 1]), np.sort(scores[y != 1]))

    def alerts(self, thresholds: Any, strictly: bool = False) -> tuple[Any, Any]:
        """The true and the false alerts, when a score at or above a threshold raises one."""
        side: Any = "right" if strictly else "left"
        return (
            len(self.positives) - np.searchsorted(self.positives, thresholds, side),
            len(self.negatives) - np.searchsorted(self.negatives, thresholds, side),
        )

    @cached_property
    def at_each_positive(self) -> tuple[Ints, Ints]:
        return self.alerts(self.positives)

    def average_precision(self) -> float:
        """The step sum: the mean of the precision at each positive's score."""
        true, false = self.at_each_positive
        return float(np.mean(true / (true + false)))

    def roc_auc(self) -> float:
        """The chance that a positive outscores a negative, with a tie counted as half."""
        ahead = (self.at_each_positive[1] + self.alerts(self.positives, strictly=True)[1]) / 2
        return float(1 - ahead.mean() / len(self.negatives))
