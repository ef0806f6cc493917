"""The parts of results.json that describe one strategy."""

from dataclasses import dataclass, field
from typing import Literal

from harness.description import Component, Status
from harness.formats.results.thresholds import (
    Confusion,
    Costs,
    Count,
    ExpectedMetrics,
    GoalThreshold,
    Interval,
    SegmentTable,
    ThresholdCurve,
    ThresholdMetrics,
)
from harness.options import Goal

Points = list[tuple[float, float]]


@dataclass(frozen=True, kw_only=True)
class FoldMetrics(Confusion):
    """One fold's metrics, with its confusion counts at the model's own threshold.

    `before` and `after` are the negatives and positives around resampling, and are empty if nothing
    was fitted. `params` holds the hyperparameters that a search chose. `cost` is scaled up to the
    rows of all the counted folds, and is None in a fold that is not counted.
    """

    metrics: dict[str, float | None]
    fit_seconds: float = 0.0
    score_seconds: float = 0.0
    before: list[int] = field(default_factory=list)
    after: list[int] = field(default_factory=list)
    params: dict[str, str | int | float | bool | None] | None = None


@dataclass(frozen=True)
class Comparison:
    """A paired test of a metric, by default the one that ranks, against the strategy `name`.

    `difference` is this strategy's value minus that one's, with a 95% confidence `interval`.
    """

    name: str
    difference: float
    interval: Interval
    p: float


@dataclass(frozen=True)
class LeaderComparison(Comparison):
    """A comparison with the leader. A strategy that is not `distinct` is undecided.

    `p_holm` is `p` after Holm's adjustment for multiple comparisons.
    """

    p_holm: float
    distinct: bool


@dataclass(frozen=True)
class ClassScore:
    """One class's line of a classification report."""

    precision: float
    recall: float
    f1: float
    support: Count


@dataclass(frozen=True)
class CalibrationCurve:
    """A calibration curve: each bin's mean probability and its fraction of positives."""

    brier: float
    mean_probability: float
    points: Points


@dataclass(frozen=True)
class LearningPoint:
    """A point of a learning curve: the mean and standard deviation of `run.curve_metric`."""

    rows: int
    training: tuple[float, float]
    validation: tuple[float, float]


@dataclass(frozen=True)
class Curves:
    """A strategy's curves. `roc` is (FPR, recall), and `precision_recall` (recall, precision)."""

    roc: Points
    precision_recall: Points
    slider: ThresholdCurve
    loss: list[tuple[float, float | None]] | None = None
    learning: list[LearningPoint] | None = None


@dataclass(frozen=True)
class Importance:
    """A column's permutation importance in `run.explain_metric`, with a confidence interval."""

    column: str
    drop: float
    interval: Interval


@dataclass(frozen=True, kw_only=True)
class StrategyRecord:
    """The description of a strategy. `version` is empty in files from release 0.1."""

    name: str
    file: str = ""
    marks: list[str] = field(default_factory=list)
    doc: str = ""
    source: str = ""
    steps: list[str] = field(default_factory=list)
    sampler: Component = Component()
    model: Component = Component()
    version: str = ""

    @property
    def in_use(self) -> bool:
        """Whether it is the system in use, whose scores `--baseline-score` gave."""
        return "baseline" in self.marks and not self.file and not self.steps


@dataclass(frozen=True, kw_only=True)
class UnscoredStrategy(StrategyRecord):
    """A strategy that failed, timed out or was skipped."""

    status: Status
    error: str
    traceback: str = ""
    rank: None = None
    metrics: dict[str, None] = field(default_factory=dict)
    folds: list[FoldMetrics] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class ScoredStrategy(StrategyRecord):
    """A strategy with a score.

    Attributes:
        metrics: Every metric that can rank or gate. `run.metrics` says how to show them.
        spread: The standard deviation over the folds; empty with one fold.
        intervals: 95% confidence intervals. Files from release 0.1 have only five.
        vs_in_use: Against the scores of `--baseline-score`, if the run has them.
        vs_cheapest: If costs were given, the test of its cost against the least, as `vs_leader` is
            of the ranking metric. None for the cheapest strategy.
        confusion: All the folds at the model's own threshold, summed over the repeats.
        seconds: One core's time for one fold.
        scale: What the scores, and so the thresholds, are. None in files from release 0.1.
        goals: The threshold to use for each goal; empty in files from release 0.1.
        scales_differ: Whether the folds' models score on different scales, so that a threshold is
            carried to another fold, or to a random holdout, as a false positive rate.
        own: The model's own threshold on the rows of `goals`, to show beside them.
        tuned: The same as `goals["f1"].expected`.
        at_precision: The same as `goals["precision"].expected`.
        importances: Under `--explain`, the most important column first.
        segments: Under `--by`, one for each column.
        weights: For an ensemble, each member's mean weight over the folds, the largest first. It is
            0 for a member that was fitted but not chosen.
    """

    status: Literal["passed"] = "passed"
    error: None = None
    traceback: None = None
    rank: int
    metrics: dict[str, float]
    folds: list[FoldMetrics]
    spread: dict[str, float]
    intervals: dict[str, Interval]
    vs_leader: LeaderComparison | None = None
    vs_control: Comparison | None = None
    vs_in_use: Comparison | None = None
    vs_cheapest: LeaderComparison | None = None
    confusion: Confusion
    classes: dict[str, ClassScore]
    seconds: float
    warnings: list[str]
    calibration: CalibrationCurve | None
    scale: Literal["probability", "margin"] | None = None
    goals: dict[Goal, GoalThreshold] = field(default_factory=dict)
    scales_differ: bool = False
    own: ThresholdMetrics | None = None
    tuned: ExpectedMetrics | None
    at_precision: ExpectedMetrics | None
    top_k: float
    cost: Costs | None
    curves: Curves
    importances: list[Importance] = field(default_factory=list)
    segments: list[SegmentTable] = field(default_factory=list)
    weights: dict[str, float] = field(default_factory=dict)

    @property
    def undecided(self) -> bool:
        """Whether it ranks below the leader, but has not been shown to be behind."""
        return self.vs_leader is not None and not self.vs_leader.distinct
