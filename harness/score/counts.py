"""Metrics from the four counts of a confusion matrix."""

import math
import operator
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from harness.arrays import Flags, Floats
from harness.formats.results.strategy import ClassScore
from harness.formats.results.thresholds import ThresholdMetrics

DOMINANCE_WEIGHT = 0.1  # imbalanced-learn's alpha in the index of balanced accuracy


def ratio(part: float, whole: float) -> float:
    """Zero when there is nothing to divide by, as in scikit-learn."""
    return float(part / whole) if whole else 0.0


class Counts(NamedTuple):
    """The four cells of a confusion matrix."""

    tp: int
    fp: int
    fn: int
    tn: int

    @classmethod
    def of(cls, truth: Flags, alerts: Flags) -> "Counts":
        tp, raised, real = (int(np.count_nonzero(x)) for x in (truth & alerts, alerts, truth))
        return cls(tp, raised - tp, real - tp, len(truth) - raised - real + tp)

    @classmethod
    def pooled(cls, folds: Iterable["Counts"]) -> "Counts":
        return cls(*map(sum, zip(*folds, strict=True)))

    def main(self) -> dict[str, float]:
        tp, fp, fn, _ = self
        return {
            "precision": ratio(tp, tp + fp),
            "recall": ratio(tp, tp + fn),
            "f1": ratio(2 * tp, 2 * tp + fp + fn),
        }

    def others(self) -> dict[str, float]:
        tp, fp, fn, tn = self
        recall, specificity = ratio(tp, tp + fn), ratio(tn, tn + fp)
        margins = math.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn))
        return {
            "accuracy": ratio(tp + tn, sum(self)),
            "balanced_accuracy": (recall + specificity) / 2,
            "specificity": specificity,
            "g_mean": math.sqrt(recall * specificity),
            "iba": (1 + DOMINANCE_WEIGHT * (recall - specificity)) * recall * specificity,
            "mcc": ratio(tp * tn - fp * fn, margins),
        }

    def metrics(self) -> dict[str, float]:
        return self.main() | self.others()

    def slopes(self) -> dict[str, Floats]:
        """For each metric, what one more row in each of the four cells adds to it."""
        steps = np.eye(4, dtype=int).tolist()
        more = [Counts(*map(operator.add, self, step)).metrics() for step in steps]
        fewer = [
            Counts(*(max(n - d, 0) for n, d in zip(self, step, strict=True))).metrics()
            for step in steps
        ]
        widths = np.minimum(self, 1) + 1
        return {
            name: np.array([up[name] - down[name] for up, down in zip(more, fewer, strict=True)])
            / widths
            for name in more[0]
        }

    def by_class(self) -> dict[str, ClassScore]:
        sides = {"positive": self, "negative": Counts(*reversed(self))}
        return {
            name: ClassScore(**side.main(), support=side.tp + side.fn)
            for name, side in sides.items()
        }

    def tally(self, cost: float | None) -> ThresholdMetrics:
        rates = self.main()
        return ThresholdMetrics(*self, rates["precision"], rates["recall"], rates["f1"], cost)
