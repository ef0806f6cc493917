"""The parts of results.json that say what happens at a threshold.

An alert is a score at or above the threshold, and a threshold of None raises no alert. All of these
figures come from the same rows: those of the folds that are `counted`. Counts are sums over those
folds, so `tp + fn` is the number of positives tested. To show counts, divide them by `run.repeats`.
A field named `cost`, and the costs in `Costs`, are for one repeat already.
"""

from dataclasses import dataclass, field

Interval = tuple[float, float]


@dataclass(frozen=True)
class Confusion:
    """True alerts, false alerts, misses, and negatives that were left alone."""

    tp: int
    fp: int
    fn: int
    tn: int


@dataclass(frozen=True)
class ThresholdMetrics(Confusion):
    """Counts with their rates. `cost` is None unless the run was given costs."""

    precision: float
    recall: float
    f1: float
    cost: float | None = None


@dataclass(frozen=True)
class ExpectedMetrics(ThresholdMetrics):
    """Each fold counted at a threshold that other folds chose: what to expect on new rows.

    `thresholds` has one for each fold. It is also None for a fold that is not counted.
    """

    thresholds: list[float | None] = field(default_factory=list)


@dataclass(frozen=True)
class GoalThreshold:
    """The threshold to use for a goal. Show it with every digit, as `repr` does.

    Attributes:
        threshold: Chosen on all the counted folds. None if it is best to raise no alert, or if no
            threshold that catches a positive meets the goal.
        exact: The lowest score that raises an alert, which `threshold` rounds down without
            changing a count. An exported model holds this one.
        counts: What it gives on the saved scores, exactly. It was chosen on them, so this flatters.
        expected: The honest estimate on the same rows. None if there is only one fold.
    """

    threshold: float | None
    exact: float | None
    counts: ThresholdMetrics
    expected: ExpectedMetrics | None


@dataclass(frozen=True)
class Costs:
    """The cost of raising no alert, at the model's own threshold, and at the other folds' cheapest.

    With only one fold, `at` is None and `tuned` equals `default`.
    """

    nothing: float
    default: float
    tuned: float
    at: ExpectedMetrics | None


@dataclass(frozen=True)
class ThresholdCurve:
    """Counts at rising thresholds. `missed` is what the misses cost, of the `at_stake` in all.

    Like the counts, both are sums over the repeats. Without costs, each miss costs 1. `positives`
    and `negatives` are the rows counted.
    """

    threshold: list[float]
    tp: list[int]
    fp: list[int]
    missed: list[float]
    at_stake: float
    positives: int
    negatives: int


@dataclass(frozen=True)
class Segment:
    """One level or month, with 95% intervals. The name None stands for all that are not named.

    A rate and its interval are None where there is nothing to divide by.
    """

    name: str | None
    counts: Confusion
    precision: float | None
    precision_interval: Interval | None
    recall: float | None
    recall_interval: Interval | None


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
    """Of the distinct `positives` counted, those that none of the `strategies` ever alerts on.

    Each strategy is taken at its own threshold for `run.goal`.
    """

    missed: int
    positives: int
    strategies: int
