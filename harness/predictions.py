"""What fitting hands to scoring: the out-of-fold scores, with all that is needed to judge them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from harness.arrays import Flags, Floats, Ints
from harness.description import Failure, StrategyDescription

SplitKind = Literal["stratified", "group", "time", "given"]
Parameter = str | int | float | bool | None

# Of (y, scores, each row's block from 0): the value on all rows, then without each block in turn.
CustomMetric = Callable[[Ints, Floats, Ints], Floats]


@dataclass(frozen=True)
class FitInfo:
    """What is known of one fit. Only `printed` may hold a cell, and it is never published.

    `before` and `after` count the negatives and positives around resampling. `params` is a
    search's choice, `loss` holds (step, loss) pairs, and `printed` has the `warnings` in full.
    """

    fit_seconds: float = 0.0
    score_seconds: float = 0.0
    before: Sequence[int] = ()
    after: Sequence[int] = ()
    params: Mapping[str, Parameter] | None = None
    loss: Sequence[Sequence[float]] | None = None
    warnings: Sequence[str] = ()
    printed: Sequence[str] = ()


@dataclass(frozen=True)
class Predictions:
    """One fit's answers for its test rows, in their order.

    `labels` is None for scores that came with no threshold. `margin` says that the scores are not
    probabilities.
    """

    scores: Floats
    labels: Flags | None
    probabilities: Floats | None = None
    margin: bool = True
    info: FitInfo = FitInfo()


@dataclass(frozen=True)
class LabelledPredictions:
    """Answers for rows that are not a test fold, with those rows' labels."""

    y: Ints
    predictions: Predictions


@dataclass(frozen=True)
class LearningCurveFit:
    """A fit on a `share` of a training fold, scored on some of its `rows` and on the test fold."""

    share: float
    rows: int
    training: LabelledPredictions
    validation: LabelledPredictions


@dataclass(frozen=True)
class StrategyPredictions:
    """One strategy's part of the table. Each sequence may read from disk as it is indexed.

    Attributes:
        folds: The answers for each test fold, or none after a failure.
        curve: The fits for a learning curve that did not fail.
        leak: The folds of resampling before the split: None if they were not asked for, and empty
            if one failed.
        permuted: For each test fold, its scores with each input column shuffled in turn. The key
            None holds the scores with nothing shuffled.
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
    """A fold's test rows, and what it trained on. A period is its first and last date or time."""

    rows: Ints
    train_rows: int
    train_positives: int
    repeat: int = 0
    train_period: tuple[str, str] | None = None
    test_period: tuple[str, str] | None = None


@dataclass(frozen=True)
class Segments:
    """Each row's place among `names`: the levels of a column, or the months of a date in order."""

    codes: Ints
    names: Sequence[str]


@dataclass(frozen=True)
class OutOfFold:
    """Every strategy's scores on every fold. The arrays have a value for each row of the data.

    Attributes:
        units: Rows that share a number are one case: a group, or the copies of a row.
        days: Each row's day, under a split by time. For a numeric time, it is the whole part.
        accounts: A number for each row's account.
        amounts: What it costs to miss each row.
        segments: The columns to show results by.
        own_metrics: The user's metrics, by name. Calling one may raise `UsageError`.
    """

    y: Ints
    folds: Sequence[FoldRows]
    strategies: Sequence[StrategyPredictions]
    split: SplitKind = "stratified"
    units: Ints | None = None
    days: Ints | None = None
    accounts: Ints | None = None
    amounts: Floats | None = None
    segments: Mapping[str, Segments] = field(default_factory=dict)
    own_metrics: Mapping[str, CustomMetric] = field(default_factory=dict)
