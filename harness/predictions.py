"""The out-of-fold predictions that fitting produces and scoring consumes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

from harness.arrays import Bools, Floats, Ints
from harness.description import Failure, StrategyDescription

SplitKind = Literal["stratified", "group", "time", "given"]
Parameter = str | int | float | bool | None


class CustomMetric(Protocol):
    """A metric in the form that the block jackknife calls."""

    def __call__(self, y: Ints, scores: Floats, blocks: Ints, /, *weights: Floats) -> Floats:
        """Its value on all the rows, followed by its value without each block in turn.

        `blocks` count from 0. Under `--weight`, the rows' weights follow them.
        """


@dataclass(frozen=True)
class FitInfo:
    """The timings and diagnostics of one fit.

    Attributes:
        before: The numbers of negatives and positives before resampling; `after` is after it.
        params: The hyperparameters that a search chose.
        loss: The training curve, as (step, loss) pairs.
        printed: The `warnings` in full. They may quote the data, so they are never published.
        weights: For an ensemble, the weight of each member that was fitted, by name.
    """

    fit_seconds: float = 0.0
    score_seconds: float = 0.0
    before: Sequence[int] = ()
    after: Sequence[int] = ()
    params: Mapping[str, Parameter] | None = None
    loss: Sequence[Sequence[float]] | None = None
    warnings: Sequence[str] = ()
    printed: Sequence[str] = ()
    weights: Mapping[str, float] | None = None


@dataclass(frozen=True)
class Predictions:
    """One fit's predictions for its test rows, in their order.

    `labels` is None for scores that came with no threshold. `margin` says that the scores are not
    probabilities.
    """

    scores: Floats
    labels: Bools | None
    probabilities: Floats | None = None
    margin: bool = True
    info: FitInfo = FitInfo()

    def at(self, rows: Bools) -> "Predictions":
        """The predictions for some of the rows."""
        labels = None if self.labels is None else self.labels[rows]
        probabilities = None if self.probabilities is None else self.probabilities[rows]
        return Predictions(self.scores[rows], labels, probabilities, self.margin, self.info)


@dataclass(frozen=True)
class CalibrationTable:
    """A calibration curve: a lookup table from a score to the probability of a positive.

    Let s be the score if it is a `margin` (a decision function), or else its logit, and let
    t = (s - centre) / spread. `chances` holds the probabilities at equal steps of t / (1 + |t|),
    from -1 to 1.
    """

    margin: bool
    centre: float
    spread: float
    chances: list[float]


@dataclass(frozen=True)
class LabelledPredictions:
    """Predictions for rows that are not a test fold, with those rows' labels and weights."""

    y: Ints
    predictions: Predictions
    weights: Floats | None = None


@dataclass(frozen=True)
class LearningCurveFit:
    """One fit of a learning curve, on a `share` of a training fold that comes to `rows` rows."""

    share: float
    rows: int
    training: LabelledPredictions
    validation: LabelledPredictions


@dataclass(frozen=True)
class StrategyPredictions:
    """All of one strategy's predictions. Each sequence may read from disk as it is indexed.

    Attributes:
        folds: The predictions for each test fold, or none after a failure.
        curve: The fits for a learning curve that did not fail.
        leak: The folds of resampling before the split: None if they were not asked for, and empty
            if one failed.
        permuted: For each test fold, its scores with each input column permuted in turn, for
            permutation importance. The key None holds the scores with nothing permuted.
    """

    about: StrategyDescription
    failure: Failure | None = None
    selected: bool = True
    folds: Sequence[Predictions] = ()
    curve: Sequence[LearningCurveFit] = ()
    leak: Sequence[LabelledPredictions] | None = None
    permuted: Sequence[Mapping[str | None, Floats]] = ()


@dataclass(frozen=True)
class FoldRows:
    """A fold's test rows, and what it trained on. A period is its first and last date or time.

    Attributes:
        test_times: The first and last time of its test rows as numbers, if the data has a time.
        trained_on_past: Whether none of its training rows is later than a test row.
    """

    rows: Ints
    train_rows: int
    train_positives: int
    repeat: int = 0
    train_period: tuple[str, str] | None = None
    test_period: tuple[str, str] | None = None
    test_times: tuple[float, float] | None = None
    trained_on_past: bool = False


@dataclass(frozen=True)
class SegmentCodes:
    """A `--by` column, as each row's index into `names`: its levels, or a date's months."""

    codes: Ints
    names: Sequence[str]


@dataclass(frozen=True)
class OutOfFold:
    """Every strategy's predictions on every fold. The arrays have a value for each row of data.

    Attributes:
        units: Rows that share a number are not independent: a group, or duplicates.
        days: Each row's day, under a split by time. For a numeric time, it is the whole part.
        dated: Whether the time has a known unit, so that `days` are known to be days.
        forward: Whether the user's folds follow one another, as those of `TimeSeriesSplit` do.
        has_history: Whether the features include those of each entity's past.
        accounts: A number for each row's account.
        weights: How many rows of the population each row stands for.
        amounts: The cost of a false negative on each row.
        segments: The columns to show results by.
        custom_metrics: The user's metrics, by name. Calling one may raise `UsageError`.
    """

    y: Ints
    folds: Sequence[FoldRows]
    strategies: Sequence[StrategyPredictions]
    split: SplitKind = "stratified"
    units: Ints | None = None
    days: Ints | None = None
    dated: bool = False
    forward: bool = False
    has_history: bool = False
    accounts: Ints | None = None
    amounts: Floats | None = None
    weights: Floats | None = None
    segments: Mapping[str, SegmentCodes] = field(default_factory=dict)
    custom_metrics: Mapping[str, CustomMetric] = field(default_factory=dict)

    def weights_of(self, rows: Ints) -> Floats | None:
        """The weights of these rows, or None if every row counts once."""
        return None if self.weights is None else self.weights[rows]
