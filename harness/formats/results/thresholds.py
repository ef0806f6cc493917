"""The parts of results.json that say what happens at a threshold.

An alert is a score at or above the threshold, and a threshold of None raises no alert. All of these
figures come from the same rows: those of the folds that are `counted`. Counts are sums over those
folds, so `tp + fn` is the number of positives tested. To show counts, divide them by `run.repeats`.
A field named `cost`, and the costs in `Costs`, are for one repeat already.
"""

from dataclasses import dataclass, field

Interval = tuple[float, float]
Count = int | float  # rows; under `--weight` the sum of their weights, which may not be whole


@dataclass(frozen=True)
class Confusion:
    """A confusion matrix: true positives, false positives, false negatives, true negatives."""

    tp: Count
    fp: Count
    fn: Count
    tn: Count


@dataclass(frozen=True)
class ThresholdMetrics(Confusion):
    """A confusion matrix with its rates. `cost` is None unless the run was given costs.

    `alert_rate` is the share of all rows that raise an alert, and `false_positive_rate` that of the
    negatives. Both follow from the counts, so every file has them. `daily_alerts` is the mean
    number of alerts a day, under a split by a time that has dates, or with `--daily-alerts`.
    """

    precision: float
    recall: float
    f1: float
    cost: float | None = None
    alert_rate: float = 0.0
    false_positive_rate: float = 0.0
    daily_alerts: float | None = None

    def __post_init__(self) -> None:
        alerts, negatives = self.tp + self.fp, self.fp + self.tn
        object.__setattr__(self, "alert_rate", alerts / (alerts + self.fn + self.tn or 1))
        object.__setattr__(self, "false_positive_rate", self.fp / (negatives or 1))


@dataclass(frozen=True)
class ExpectedMetrics(ThresholdMetrics):
    """The metrics to expect on new rows: each fold's, at a threshold tuned on other folds.

    `thresholds` has one for each fold. It is also None for a fold that is not counted.
    """

    thresholds: list[float | None] = field(default_factory=list)


@dataclass(frozen=True)
class GoalThreshold:
    """The threshold to use for a goal. Show it with every digit, as `repr` does.

    Attributes:
        threshold: Tuned on all the counted folds. None if it is best to raise no alert, or if no
            threshold that catches a positive meets the goal.
        exact: The lowest score that raises an alert, which `threshold` rounds down without
            changing a count. An exported model holds this one.
        counts: What it gives on the saved scores, exactly. It was tuned on them, so is optimistic.
        expected: The out-of-fold estimate on the same rows. None if there is only one fold.
        probability: The calibrated probability of a positive at the threshold, as an exported model
            serves it. None if there is no threshold, and in files from release 0.2.
        nearest: Set if no threshold that catches a positive meets the goal, as when scores tie. It
            is what the threshold that comes nearest gives on the saved scores. If the top scores
            tie and outnumber a budget, that one is also the `threshold`.
        unstable: Whether the folds' own thresholds gave clearly over twice, or under half, the
            false positives of this one, so that `expected` does not describe it.
    """

    threshold: float | None
    exact: float | None
    counts: ThresholdMetrics
    expected: ExpectedMetrics | None
    probability: float | None = None
    nearest: ThresholdMetrics | None = None
    unstable: bool = False

    @property
    def quoted(self) -> ThresholdMetrics:
        """The figures that the page and `export` quote: the expected ones, or else the counts."""
        return self.counts if self.unstable else self.expected or self.counts


@dataclass(frozen=True)
class Costs:
    """The costs with no alerts, at the model's own threshold, and at one tuned on other folds.

    With only one fold, `at` is None and `tuned` equals `default`.
    """

    nothing: float
    default: float
    tuned: float
    at: ExpectedMetrics | None


@dataclass(frozen=True)
class ThresholdCurve:
    """Counts at ascending thresholds, for the page's slider.

    `missed` is the cost of the false negatives, and `at_stake` that of missing every positive. Like
    the counts, both are sums over the repeats. Without costs, a false negative costs 1. `positives`
    and `negatives` are the rows counted.
    """

    threshold: list[float]
    tp: list[Count]
    fp: list[Count]
    missed: list[float]
    at_stake: float
    positives: Count
    negatives: Count


@dataclass(frozen=True)
class Segment:
    """The results for one level or month, with 95% confidence intervals.

    The name None stands for all the levels that are not named. A rate and its interval are None
    where there is nothing to divide by. Files from release 0.2 lack the last two rates.
    """

    name: str | None
    counts: Confusion
    precision: float | None
    precision_interval: Interval | None
    recall: float | None
    recall_interval: Interval | None
    false_positive_rate: float | None = None
    false_positive_rate_interval: Interval | None = None
    alert_rate: float | None = None
    alert_rate_interval: Interval | None = None


@dataclass(frozen=True)
class SegmentTable:
    """Results by a column, at the strategy's threshold for `run.goal`.

    `unnamed` is the number of levels that share the last segment, being too small or too many.
    """

    column: str
    threshold: float | None
    segments: list[Segment]
    unnamed: int = 0


@dataclass(frozen=True)
class MissedPositives:
    """The number of the distinct `positives` counted that all the `strategies` miss.

    Each strategy is taken at its own threshold for `run.goal`.
    """

    missed: int
    positives: int
    strategies: int
