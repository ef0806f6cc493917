"""Confidence intervals and paired tests for cross-validated metrics.

A metric's variance has two parts: the sampling variance of the test rows, from each block's
influence, and the variance due to the training rows, from how much the folds differ.
docs/statistics.md gives the method, and benchmarks/intervals.py measures its coverage.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy

from harness.arrays import Floats
from harness.formats.results.run import MetricRecord
from harness.formats.results.strategy import Comparison
from harness.formats.results.thresholds import Interval

ALPHA = 0.05  # the significance level
EPSILON = 1e-12
BOOTSTRAP_DRAWS = 2000


@dataclass(frozen=True)
class TrainingVariance:
    """A rule for the variance due to the training rows, which is added to the sampling variance.

    No formula gives it, as the folds share their training rows, so the constants come from the
    simulation in benchmarks/intervals.py.

    Attributes:
        share: It is at least this multiple of the variance of the folds' mean.
        excess: It is also at least this multiple of the part that sampling does not explain.
        repeat_power: Testing each row r times divides the folds' variance by r to this power.
    """

    share: float
    excess: float
    repeat_power: float


THRESHOLD_FREE = TrainingVariance(0.3, 4, 0.5)
# Where a threshold falls depends on the training rows much more than the order of scores does.
AT_THRESHOLD = TrainingVariance(1, 4, 0)
# Two strategies train on the same rows, so much of this variance cancels in their difference.
PAIRED = TrainingVariance(0.5, 1, 0.5)
# For a metric with no influences: Nadeau and Bengio's correction, as it is for five folds.
NADEAU_BENGIO = TrainingVariance(2.25, 0, 0)


@dataclass(frozen=True)
class Estimate:
    """One strategy's value of one metric, with all that is needed for its standard error.

    Attributes:
        folds: The value in each fold that has one.
        influence: Each block's influence on the value. The squares sum to the sampling variance.
        dof: The degrees of freedom of `influence`.
        tests_per_row: How many times each row was tested.
        sample_size: The number of cases behind the value. It sets the confidence interval when
            they show no variance, as with a perfect score.
        bias: How far small folds are known to overstate the value.
    """

    value: float
    folds: Floats
    influence: Floats
    dof: float
    tests_per_row: float
    sample_size: float
    training: TrainingVariance
    bias: float = 0.0

    def minus(self, other: "Estimate") -> "Estimate":
        """The paired difference."""
        return replace(
            self,
            value=self.value - other.value,
            folds=self.folds - other.folds,
            influence=self.influence - other.influence,
            training=PAIRED,
            bias=0.0,
        )

    def fold_deviations(self, training: TrainingVariance) -> Floats:
        """Deviations from the folds' mean, scaled so that their squares sum to its variance."""
        n = len(self.folds)
        effective = n / self.tests_per_row ** (1 - training.repeat_power)
        scaled: Floats = (self.folds - self.folds.mean()) / math.sqrt(max(n - 1, 1) * effective)
        return scaled

    def standard_error(self) -> tuple[float, float]:
        """The standard error, and its degrees of freedom by Satterthwaite's rule."""
        n, rule = len(self.folds), self.training
        if n < 2 and self.dof < 1:
            return math.inf, 1.0
        sampling = float(np.square(self.influence).sum())
        between = float(np.square(self.fold_deviations(rule)).sum())
        training = max(rule.share * between, rule.excess * (between - sampling))
        variance = sampling + training
        if variance < EPSILON**2:
            return 0.0, max(self.dof, n - 1)
        dof = variance**2 / (sampling**2 / max(self.dof, 1) + training**2 / max(n - 1, 1))
        return math.sqrt(variance), dof


def critical_value(dof: float, alpha: float = ALPHA) -> float:
    """The two-sided critical value of Student's t."""
    return float(scipy.special.stdtrit(dof, 1 - alpha / 2))


def wilson(proportion: float, n: float, critical: float) -> Interval:
    """Wilson's confidence interval for a proportion of `n` cases. It stays within 0 to 1."""
    if n <= 0:
        return 0.0, 1.0
    shrink = critical**2 / n
    half = math.sqrt(shrink * proportion * (1 - proportion) + shrink**2 / 4)
    low, high = ((proportion + shrink / 2 + side * half) / (1 + shrink) for side in (-1, 1))
    return max(0.0, min(low, proportion)), min(1.0, max(high, proportion))


def confidence_interval(estimate: Estimate, metric: MetricRecord, alpha: float = ALPHA) -> Interval:
    """A confidence interval that contains the estimate, and keeps within the metric's bounds."""
    (error, dof), value = estimate.standard_error(), estimate.value
    critical, low, high = critical_value(dof, alpha), metric.low, metric.high
    if low is not None and high is not None:
        span = high - low
        p = min(max((value - estimate.bias - low) / span, 0.0), 1.0)
        n = p * (1 - p) / (error / span) ** 2 if error and 0 < p < 1 else estimate.sample_size
        lower, upper = (low + span * end for end in wilson(p, n, critical))
        return min(lower, value), max(upper, value)
    half = critical * _finite(error, estimate)
    if low is None:
        return value - half, value + half
    # A sum of costs is skewed: most samples lack the rare, expensive false negative.
    shift = half**2 / (2 * (value - low + half)) if half else 0.0
    return max(low, value + shift - half), value + shift + half


def compare(ours: Estimate, theirs: Estimate, name: str, metric: MetricRecord) -> Comparison:
    """A paired, two-sided t-test against the strategy called `name`."""
    difference = ours.minus(theirs)
    (error, dof), value = difference.standard_error(), difference.value
    p = 2 * scipy.special.stdtr(dof, -abs(value) / error) if error else abs(value) <= EPSILON
    half = critical_value(dof) * _finite(error, difference)
    span = math.inf if metric.low is None or metric.high is None else metric.high - metric.low
    return Comparison(name, value, (max(-span, value - half), min(span, value + half)), float(p))


def _finite(error: float, estimate: Estimate) -> float:
    """The standard error, or the estimate's own size if one fold of one group gives none."""
    return error if math.isfinite(error) else max(abs(estimate.value), 1.0)


def holm(p_values: Sequence[float]) -> list[float]:
    """The p-values after Holm's adjustment, in the order given."""
    order = np.argsort(p_values)
    stepped = np.maximum.accumulate(np.take(p_values, order) * np.arange(len(order), 0, -1))
    return [float(p) for p in np.minimum(stepped, 1)[np.argsort(order)]]


def corrected_best(estimates: Sequence[Estimate], higher_is_better: bool) -> float:
    """The best of these scores, corrected for selection bias.

    This is bootstrap bias correction (Tsamardinos, Greasidou and Borboudakis, 2018) to first order:
    pick the best on a resample, and score it on the rows left out, whose error is the opposite.
    """
    sign = 1 if higher_is_better else -1
    values = sign * np.array([each.value for each in estimates])
    scale = math.sqrt(PAIRED.share)
    terms = np.array([np.r_[e.influence, scale * e.fold_deviations(PAIRED)] for e in estimates])
    root = np.linalg.qr(terms.T, mode="r")  # of the scores' covariance matrix
    noise = np.random.default_rng(0).standard_normal((BOOTSTRAP_DRAWS, len(root))) @ root
    noise = np.concatenate([noise, -noise])
    picks = (values + noise).argmax(axis=1)
    left_out = values[picks] - noise[np.arange(len(noise)), picks]
    return float(sign * min(left_out.mean(), values.max()))
