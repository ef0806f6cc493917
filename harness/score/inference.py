"""Intervals and tests that allow for the luck of the test rows and the luck of training.

The first comes from the influence of each block of rows, and the second from how much the folds
differ. docs/statistics.md gives the method, and benchmarks/intervals.py measures it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from harness.arrays import Floats
from harness.formats.results.run import MetricRecord
from harness.formats.results.strategy import Comparison
from harness.formats.results.thresholds import Interval
from harness.score.allowances import PAIRED, TrainingVariance

LEVEL = 0.05
TINY = 1e-12
DRAWS = 2000


@dataclass(frozen=True)
class Estimate:
    """A metric of one strategy, with all that is needed to judge its error.

    Attributes:
        folds: Its value in each fold that has one.
        influence: What each block of rows adds to it, with `freedom` degrees of freedom.
        passes: How many times each row was tested.
        cases: How many cases it rests on. This bounds an interval when they all agree.
        allowance: How much of the folds' spread counts.
        bias: How far a small fold is known to overstate it.
    """

    value: float
    folds: Floats
    influence: Floats
    freedom: float
    passes: float
    cases: float
    allowance: TrainingVariance
    bias: float = 0.0

    def less(self, other: "Estimate") -> "Estimate":
        """The paired difference."""
        return replace(
            self,
            value=self.value - other.value,
            folds=self.folds - other.folds,
            influence=self.influence - other.influence,
            allowance=PAIRED,
            bias=0.0,
        )

    def fold_noise(self, allowance: TrainingVariance) -> Floats:
        """Terms whose squares add up to the variance of the folds' mean."""
        count = len(self.folds)
        worth = count / self.passes ** (1 - allowance.repeat_gain)
        noise: Floats = (self.folds - self.folds.mean()) / math.sqrt(max(count - 1, 1) * worth)
        return noise

    def error(self) -> tuple[float, float]:
        """The standard error and its degrees of freedom."""
        count = len(self.folds)
        if count < 2 and self.freedom < 1:
            return math.inf, 1.0
        rows, between = (
            float(np.square(x).sum()) for x in (self.influence, self.fold_noise(self.allowance))
        )
        folds = max(self.allowance.share * between, self.allowance.excess * (between - rows))
        if rows + folds < TINY**2:
            return 0.0, max(self.freedom, count - 1)
        doubt = rows**2 / max(self.freedom, 1) + folds**2 / max(count - 1, 1)
        return math.sqrt(rows + folds), (rows + folds) ** 2 / doubt


def quantile(freedom: float, level: float = LEVEL) -> float:
    """How many standard errors an interval reaches to each side."""
    return float(special.stdtrit(freedom, 1 - level / 2))


def wilson(share: float, cases: float, reach: float) -> Interval:
    """Wilson's interval for a share of so many cases. It stays within 0 to 1."""
    if cases <= 0:
        return 0.0, 1.0
    pull = reach**2 / cases
    half = math.sqrt(pull * share * (1 - share) + pull**2 / 4)
    low, high = ((share + pull / 2 + side * half) / (1 + pull) for side in (-1, 1))
    return max(0.0, min(low, share)), min(1.0, max(high, share))


def interval(estimate: Estimate, metric: MetricRecord, level: float = LEVEL) -> Interval:
    """An interval that holds the estimate, and keeps within the metric's bounds."""
    (error, freedom), value = estimate.error(), estimate.value
    reach, low, high = quantile(freedom, level), metric.low, metric.high
    if low is not None and high is not None:
        span = high - low
        share = min(max((value - estimate.bias - low) / span, 0.0), 1.0)
        varied = error and 0 < share < 1
        cases = share * (1 - share) / (error / span) ** 2 if varied else estimate.cases
        lower, upper = (low + span * end for end in wilson(share, cases, reach))
        return min(lower, value), max(upper, value)
    half = reach * _finite(error, estimate)
    if low is None:
        return value - half, value + half
    # A sum of costs is skewed: the rare dear miss is more often absent than present.
    shift = half**2 / (2 * (value - low + half)) if half else 0.0
    return max(low, value + shift - half), value + shift + half


def compare(ours: Estimate, theirs: Estimate, name: str, metric: MetricRecord) -> Comparison:
    """The paired difference from the strategy called `name`, with a two-sided p-value."""
    gap = ours.less(theirs)
    error, freedom = gap.error()
    if error:
        p = 2 * float(special.stdtr(freedom, -abs(gap.value) / error))
    else:
        p = float(abs(gap.value) <= TINY)
    half = quantile(freedom) * _finite(error, gap)
    most = math.inf if metric.low is None or metric.high is None else metric.high - metric.low
    return Comparison(
        name, gap.value, (max(-most, gap.value - half), min(most, gap.value + half)), p
    )


def _finite(error: float, estimate: Estimate) -> float:
    """One fold of one group says nothing of its error, so the estimate's own size stands in."""
    return error if math.isfinite(error) else max(abs(estimate.value), 1.0)


def holm(p_values: Sequence[float]) -> list[float]:
    """The p-values after Holm's adjustment, in their own order."""
    order = np.argsort(p_values)
    stepped = np.maximum.accumulate(np.take(p_values, order) * np.arange(len(order), 0, -1))
    return [float(p) for p in np.minimum(stepped, 1)[np.argsort(order)]]


def corrected_best(estimates: Sequence[Estimate], higher_is_better: bool) -> float:
    """What the best of these can be expected to score, given that luck helped to pick it.

    This is bootstrap bias correction (Tsamardinos, Greasidou and Borboudakis, 2018) to first order:
    pick the best on a resample, and score it on the rows left out, whose luck is the opposite.
    """
    sign = 1 if higher_is_better else -1
    values = sign * np.array([each.value for each in estimates])
    share = math.sqrt(PAIRED.share)
    terms = np.array([np.r_[each.influence, share * each.fold_noise(PAIRED)] for each in estimates])
    root = np.linalg.qr(terms.T, mode="r")
    luck = np.random.default_rng(0).standard_normal((DRAWS, len(root))) @ root
    luck = np.concatenate([luck, -luck])
    picks = (values + luck).argmax(axis=1)
    left_out = values[picks] - luck[np.arange(len(luck)), picks]
    return float(sign * min(left_out.mean(), values.max()))
