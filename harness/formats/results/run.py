"""The parts of results.json that describe the data, the run, and the runs before it."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from harness.options import Goal
from harness.predictions import SplitKind

if TYPE_CHECKING:
    from harness.data.dataset import Dataset

MAX_DECIMALS = 9


@dataclass(frozen=True)
class NoteRecord:
    """A note or warning about the data, without the part that quotes its values."""

    check: str
    level: Literal["info", "warning"]
    text: str


@dataclass(frozen=True)
class DatasetRecord:
    """What may be published of a data set.

    `sha256` is of the features and labels. The site sets `source_id`, to tell files apart.
    """

    name: str
    rows: int
    positives: int
    target: str
    positive: str
    features: list[str]
    sha256: str
    notes: list[NoteRecord]
    source_id: str = ""

    @classmethod
    def of(cls, dataset: "Dataset") -> "DatasetRecord":
        """The record of a loaded data set."""
        return cls(
            name=dataset.name,
            rows=len(dataset.y),
            positives=int(dataset.y.sum()),
            target=dataset.target,
            positive=dataset.positive,
            features=list(dataset.X.columns),
            sha256=dataset.digest,
            notes=[NoteRecord(note.check, note.level, note.text) for note in dataset.notes],
        )


@dataclass(frozen=True)
class FoldRecord:
    """The size of a fold: its test `rows` and `positives`, and its training rows.

    A period is a first and a last date or time. A fold is `counted` if it is in the figures for
    thresholds: under a split by time the first is not, as no earlier fold can tune its threshold.
    Under `--weight`, `population` is the sum of the test rows' weights.
    """

    rows: int
    positives: int
    train_rows: int
    train_positives: int
    repeat: int = 0
    train_period: tuple[str, str] | None = None
    test_period: tuple[str, str] | None = None
    counted: bool = True
    population: float | None = None


@dataclass(frozen=True)
class MetricRecord:
    """A metric's title, direction and bounds (or None). `words` is its name in a sentence."""

    title: str
    words: str
    higher_is_better: bool = True
    low: float | None = 0.0
    high: float | None = 1.0

    def text(self, value: float) -> str:
        """A value of this metric, as text."""
        return format_score(value)


def format_fixed(value: float, decimals: int, whole: float = 1) -> str:
    """A number with at least `decimals`, and more if it would round to 0 or to `whole`."""
    if 0 < round(abs(value), MAX_DECIMALS) < whole:
        while round(abs(value), decimals) in (0, whole) and decimals < MAX_DECIMALS:
            decimals += 1
    return f"{value:z,.{decimals}f}"


def format_score(value: float) -> str:
    """A metric's value as text: three decimals, or fewer from 100 up, as for a cost."""
    size = abs(value)
    if size < 100:
        return format_fixed(value, 3)
    if size < 1e15:
        return format_fixed(value, 1 if size < 1000 else 0).removesuffix(".0")
    return f"{value:.4g}"


@dataclass(frozen=True, kw_only=True)
class RunRecord:
    """The settings of a run. Most fields are the options of the same name.

    Attributes:
        folds: The number of folds in one repeat.
        split_reason: A sentence that says which split was taken, and why.
        random_holdout: Whether the holdout is a random share of stratified rows.
        fold_details: One for each of a strategy's `folds`; empty in files from release 0.1.
        metrics: The metrics of this run, in the order in which to show them.
        curve_metric: What learning curves measure: `rank_by` if one fit's scores and labels give
            it, else average precision.
        explain_metric: What permutation importance measures: `rank_by` if it has an influence
            function, else average precision.
        goal: The goal whose threshold is the one to deploy.
        metric_options: The options that define a metric and have no field here.
        weights_sha256: The hash of the values in the `weight` column.
        command: The command that reproduces these results.
    """

    folds: int
    repeats: int
    seed: int
    split: SplitKind
    split_reason: str = ""
    group: str | None = None
    time: str | None = None
    gap: str | None = None
    split_copies: bool = False
    random_holdout: bool = False
    account: str | None = None
    weight: str | None = None
    rank_by: str
    curve_metric: str
    explain_metric: str = "average_precision"
    goal: Goal = "f1"
    min_precision: float
    top_k: int
    daily_alerts: int | None = None
    max_fpr: float | None = None
    cost_fp: float | None = None
    cost_fn: float | str | None = None
    learning_curves: bool = False
    show_leak: bool = False
    explain: bool = False
    timeout: float | None = None
    metric_options: dict[str, object] = field(default_factory=dict)
    metrics: dict[str, MetricRecord]
    fold_details: list[FoldRecord] = field(default_factory=list)
    folds_sha256: str
    weights_sha256: str | None = None
    command: str
    versions: dict[str, str]

    def option(self, name: str) -> object:
        """The value that an option had, or None if the run did not record it."""
        return getattr(self, name, self.metric_options.get(name))


@dataclass(frozen=True)
class PastScores:
    """A strategy's scores in an earlier run: the five main metrics, and the one that ranked."""

    version: str
    metrics: dict[str, float]


@dataclass(frozen=True)
class RunSnapshot:
    """A run's entry in the history.

    Attributes:
        strategies: Those with a score, in rank order.
        holdout: The size of the holdout that the run scored, if any.
        settings: The options that define the ranking metric, and the column of weights. None in
            entries from release 0.2.
    """

    created: str
    sha256: str
    folds_sha256: str
    rows: int
    positives: int
    split: SplitKind
    rank_by: str
    strategies: dict[str, PastScores]
    holdout: FoldRecord | None = None
    settings: dict[str, object] | None = None
    weights_sha256: str | None = None


@dataclass(frozen=True)
class ScoreChange:
    """A change in a strategy's score: `clear` if the new confidence interval excludes the old."""

    name: str
    before: float
    after: float
    rank_before: int
    rank_after: int
    edited: bool
    clear: bool


@dataclass(frozen=True)
class Changes:
    """The changes from the run made at `since`. `moves` are in `metric`, the largest first.

    Attributes:
        rank_by_before: The metric that ranked then, if it is not the one that ranks now. The two
            runs' ranks and leaders then say nothing about the strategies.
        new_options: The options that have changed what the ranking metric measures, as on the
            command line. `metric` is then one that they leave alone. A change of `--weight` leaves
            none alone, so there are no `moves`.
    """

    since: str
    metric: str
    new_data: bool
    new_folds: bool
    leader_before: str | None
    moves: list[ScoreChange]
    added: list[str]
    removed: list[str]
    rank_by_before: str | None = None
    new_options: list[str] = field(default_factory=list)
