"""results.json: the one document behind every report. Everything in it may be published."""

import json
from dataclasses import dataclass, field
from pathlib import Path

from harness.errors import UsageError
from harness.formats.results.convert import Json, MismatchError, from_plain, to_plain
from harness.formats.results.migrations import upgraded
from harness.formats.results.run import Changes, DatasetRecord, FoldRecord, RunRecord, RunSnapshot
from harness.formats.results.strategy import Comparison, ScoredStrategy, UnscoredStrategy
from harness.formats.results.thresholds import Interval, MissedPositives, ThresholdMetrics

FORMAT = 1
GENERATOR = "imbalance-harness"
MAIN_METRICS = ("precision", "recall", "f1", "roc_auc", "average_precision")


class NotResultsError(UsageError):
    """A file is missing, damaged or someone else's."""


@dataclass(frozen=True)
class LeaderScore:
    """The leader's `score`, and the same `corrected` for being the best `among` so many rows."""

    name: str
    score: float
    corrected: float
    among: int


@dataclass(frozen=True)
class HoldoutScore:
    """A strategy on the holdout, and the metrics that its folds `predicted` for it.

    `counts` are at `threshold`, which the folds chose for `run.goal`. The intervals and the
    comparison with the folds' leader allow for the luck of the rows, but not of the one fit.
    The predicted cost is scaled to the holdout's rows, and `top_k` has no prediction.
    """

    name: str
    metrics: dict[str, float]
    intervals: dict[str, Interval]
    threshold: float | None
    counts: ThresholdMetrics
    vs_leader: Comparison | None = None
    predicted: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Holdout:
    """Rows that took no part in the ranking. `failed` gives the reason for each missing score."""

    fold: FoldRecord
    strategies: list[HoldoutScore]
    failed: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Results:
    """One run on one data set.

    Attributes:
        created: The time in UTC, in ISO 8601.
        verdict: The sentences that open a page.
        picked: None unless two or more strategies have a score.
        leak: Under `--show-leak`, the metrics that resampling before the split would claim for each
            strategy, or None for one that could not be fitted so.
        history: The runs that differed from the one before, oldest first and ending with this one.
            It is empty until `with_history` fills it.
        changes: What moved between the last two entries of `history`.
        strategies: In rank order, then those with no score.
    """

    format: int = FORMAT
    generator: str = GENERATOR
    created: str
    dataset: DatasetRecord
    run: RunRecord
    verdict: list[str]
    picked: LeaderScore | None = None
    missed_by_all: MissedPositives | None = None
    holdout: Holdout | None = None
    leak: dict[str, dict[str, float] | None] | None = None
    history: list[RunSnapshot] = field(default_factory=list)
    changes: Changes | None = None
    strategies: list[ScoredStrategy | UnscoredStrategy]

    @property
    def passed(self) -> list[ScoredStrategy]:
        """The strategies with a score, the leader first."""
        return [row for row in self.strategies if isinstance(row, ScoredStrategy)]

    def to_json(self) -> Json:
        """Plain dicts and lists, as `json.loads` gives them."""
        plain: Json = to_plain(self)
        return plain

    def to_text(self) -> str:
        """The file. It has one line for each strategy and past run, so a diff stays readable."""
        head, parts = self.to_json(), []
        for key in ("history", "strategies"):
            lines = ",".join(f"\n  {json.dumps(item)}" for item in head.pop(key))
            parts.append(f',\n "{key}": [{lines}\n ]')
        return f"{json.dumps(head, indent=1)[:-2]}{''.join(parts)}\n}}\n"

    @classmethod
    def from_json(cls, plain: Json) -> "Results":
        """Read what any release wrote.

        Raises:
            MismatchError: It names the first value that does not fit.
        """
        results = from_plain(cls, upgraded(plain))
        run = results.run
        needed = {*MAIN_METRICS, run.rank_by}
        if (
            not {*needed, run.curve_metric, run.explain_metric} <= run.metrics.keys()
            or run.repeats < 1
        ):
            raise MismatchError("contradicts itself", "run")
        if not results.strategies:
            raise MismatchError("is empty", "strategies")
        for rank, row in enumerate(results.passed, 1):
            if row.rank != rank:
                raise MismatchError("is out of its rank", row.name)
            if not (needed <= row.metrics.keys() & row.intervals.keys() and row.folds):
                raise MismatchError("lacks some of its scores", row.name)
        return results


def read_results(path: Path) -> Results:
    """Open a results.json.

    Raises:
        NotResultsError: It is missing, damaged or not the harness's.
        UsageError: A later release wrote it.
    """
    try:
        plain = json.loads(path.read_bytes())
        version = plain["format"] if plain["generator"] == GENERATOR else None
    except OSError as error:
        raise NotResultsError(f"{path} cannot be read: {error.strerror}") from None
    except (ValueError, KeyError, TypeError, RecursionError):
        version = None
    if type(version) is not int or version < 1:
        raise NotResultsError(f"{path} is not a results.json that the harness wrote.")
    if version > FORMAT:
        raise UsageError(f"{path} has format {version}, from a later release. Upgrade the harness.")
    try:
        return Results.from_json(plain)
    except MismatchError as error:
        raise NotResultsError(f"{path} is damaged: {error}.") from None
