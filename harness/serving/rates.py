"""The rates that a model promises at its threshold, and the tests of whether it kept them."""

import math
from collections.abc import Callable

import numpy as np

from harness.report.check import FALSE_POSITIVE_SLACK
from harness.score.fold_scores import Counts, ratio
from harness.score.strategy_scores import StrategyScores

# For each rate, the rows that it counts and the rows that it divides by.
RATES: dict[str, Callable[[Counts], tuple[float, float]]] = {
    "recall": lambda c: (c.tp, c.tp + c.fn),
    "precision": lambda c: (c.tp, c.tp + c.fp),
    "false_positive_rate": lambda c: (c.fp, c.fp + c.tn),
    "alert_rate": lambda c: (c.tp + c.fp, sum(c)),
}
# The standard errors by which a rate must be worse to fail. A sound model then fails in about 3% of
# checks. Precision and the alert rate follow the prevalence, so they fail no model.
RECALL_Z, FALSE_POSITIVE_Z = 1.96, 3.0


def measure(scores: StrategyScores, name: str) -> tuple[float, float]:
    """A rate of the predicted labels, and its effective sample size.

    That is the number of independent rows that would give it as precisely: fewer than there are,
    if they come in groups or bursts, or have unequal weights.
    """
    cv, parts = scores.cv, RATES[name]
    estimate = scores.count_estimate(lambda counts: ratio(*parts(counts)))
    unweighted = Counts.pooled(
        Counts.of(fold.y, labels) for fold, labels in zip(cv.folds, scores.labels, strict=True)
    )
    rate, rows = estimate.value, parts(unweighted)[1] / cv.tests_per_row
    variance = float(np.square(estimate.influence).sum())
    if cv.oof.split == "time" and len(cv.folds) > 1:  # periods differ by more than their days show
        variance = max(variance, float(estimate.folds.var(ddof=1)) / len(cv.folds))
    return rate, min(rows, rate * (1 - rate) / variance) if variance and 0 < rate < 1 else rows


def is_broken(name: str, promised: tuple[float, float], delivered: tuple[float, float]) -> bool:
    """Whether a rate is clearly worse than promised. Each comes with its effective sample size."""
    (before, n), (now, m) = promised, delivered
    if not n or not m:
        return False
    error = math.sqrt(1 / n + 1 / m)
    if name == "recall":
        return _angle(before) - _angle(now) > RECALL_Z * error
    allowed = min(1.0, FALSE_POSITIVE_SLACK * before)
    return (
        name == "false_positive_rate" and _angle(now) - _angle(allowed) > FALSE_POSITIVE_Z * error
    )


def _angle(rate: float) -> float:
    """The arcsine transform, after which a rate of n rows has the variance 1 / n."""
    return 2 * math.asin(math.sqrt(rate))
