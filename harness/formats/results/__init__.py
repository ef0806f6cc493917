"""results.json: the one document behind every report. Everything in it may be published."""

import json
import math
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec

from harness.errors import UsageError
from harness.formats.results.migrations import Json, upgraded
from harness.formats.results.run import Changes, DatasetRecord, FoldRecord, RunRecord, RunSnapshot
from harness.formats.results.strategy import (
    Comparison,
    FoldMetrics,
    ScoredStrategy,
    UnscoredStrategy,
)
from harness.formats.results.thresholds import Interval, MissedPositives, ThresholdMetrics

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Record = TypeVar("Record")

FORMAT = 1
GENERATOR = "imbalance-harness"
# The metrics that every results.json has, from any release.
MAIN_METRICS = ("precision", "recall", "f1", "roc_auc", "average_precision")
# The items of these dict fields are stored among their record's other keys.
INLINED: dict[type, str] = {FoldMetrics: "metrics", RunRecord: "metric_options"}


class NotResultsError(UsageError):
    """An error for a results file that is missing, damaged or another program's."""


class DamagedResultsError(ValueError):
    """An error that names the first value of a results document that is missing or wrong."""


@dataclass(frozen=True)
class LeaderScore:
    """The leader's `score`, and the same `corrected` for its selection `among` the strategies."""

    name: str
    score: float
    corrected: float
    among: int


@dataclass(frozen=True)
class HoldoutScore:
    """A strategy's scores on the holdout, and the metrics that cross-validation `predicted`.

    `counts` are at `threshold`, which cross-validation tuned for `run.goal`. If it is `rescaled`,
    it is the refit's score at the same false positive rate: on a `run.random_holdout`'s own
    negatives, or else on training rows that the refit left out. The confidence intervals and
    `vs_leader` cover the sampling variance of the rows, but not that of the one fit. The predicted
    cost is scaled to the holdout's rows, and `top_k` has no prediction.
    """

    name: str
    metrics: dict[str, float]
    intervals: dict[str, Interval]
    threshold: float | None
    counts: ThresholdMetrics
    vs_leader: Comparison | None = None
    predicted: dict[str, float] = field(default_factory=dict)
    rescaled: bool = False


@dataclass(frozen=True)
class Holdout:
    """The results on rows kept out of the ranking. `failed` says why a strategy has no score."""

    fold: FoldRecord
    strategies: list[HoldoutScore]
    failed: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Results:
    """The results of one run on one data set.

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
        return [each for each in self.strategies if isinstance(each, ScoredStrategy)]

    def to_json(self) -> Json:
        """The document as dicts and lists, with None for a number that is not finite."""
        plain: Json = json.loads(json.dumps(self, default=_as_dict), parse_constant=_finite)
        return plain

    def to_text(self) -> str:
        """The file's text, with a line for each strategy and past run, so that diffs are short."""
        head, parts = self.to_json(), []
        for key in ("history", "strategies"):
            lines = ",".join(f"\n  {json.dumps(item)}" for item in head.pop(key))
            parts.append(f',\n "{key}": [{lines}\n ]')
        return f"{json.dumps(head, indent=1)[:-2]}{''.join(parts)}\n}}\n"

    @classmethod
    def from_json(cls, plain: Json) -> "Results":
        """Read a document that any release wrote. Unknown keys are ignored.

        Raises:
            DamagedResultsError: It names the first value that does not fit.
        """
        try:
            plain = upgraded(plain)
        except KeyError as error:
            raise DamagedResultsError(f"{error.args[0]} is missing") from None
        except TypeError:
            raise DamagedResultsError("run or strategies has the wrong kind of value") from None
        head = _convert(plain | {"run": _nested(plain["run"], RunRecord)}, _Head, "$")
        strategies = [_strategy(each, n) for n, each in enumerate(head.strategies)]
        values: Json = vars(head) | {"strategies": strategies}
        results = cls(**values)
        run = results.run
        needed = {*MAIN_METRICS, run.rank_by}
        if {*needed, run.curve_metric, run.explain_metric} - run.metrics.keys() or run.repeats < 1:
            raise DamagedResultsError("run contradicts itself")
        if not strategies:
            raise DamagedResultsError("strategies is empty")
        for rank, each in enumerate(results.passed, 1):
            if each.rank != rank:
                raise DamagedResultsError(f"{each.name} is out of its rank")
            if not (needed <= each.metrics.keys() & each.intervals.keys() and each.folds):
                raise DamagedResultsError(f"{each.name} lacks some of its scores")
        return results


@dataclass(frozen=True, kw_only=True)
class _Head(Results):
    """`Results` with its strategies unconverted, as msgspec takes no union of dataclasses."""

    strategies: list[Any]


def _strategy(plain: object, number: int) -> ScoredStrategy | UnscoredStrategy:
    path = f"$.strategies[{number}]"
    if isinstance(plain, dict):
        if isinstance(folds := plain.get("folds"), list):
            plain = plain | {"folds": [_nested(fold, FoldMetrics) for fold in folds]}
        if plain.get("status", "passed") != "passed":
            return _convert(plain, UnscoredStrategy, path)
    return _convert(plain, ScoredStrategy, path)


def _convert(plain: object, kind: type[Record], path: str) -> Record:
    try:
        return msgspec.convert(plain, kind)
    except (msgspec.ValidationError, UnicodeError) as error:
        problem, _, inner = str(error).partition(" - at `$")
        raise DamagedResultsError(f"{problem} at {path}{inner.removesuffix('`')}") from None


def _as_dict(record: "DataclassInstance") -> Json:
    """A record's fields, with an `INLINED` one spread among the others."""
    plain: Json = {}
    for each in fields(record):
        value = getattr(record, each.name)
        plain |= value if each.name == INLINED.get(type(record)) else {each.name: value}
    return plain


def _nested(plain: object, kind: type["DataclassInstance"]) -> object:
    """The reverse of `_as_dict`: the keys that are no field go into the `INLINED` one."""
    if not isinstance(plain, dict):
        return plain
    names = {each.name for each in fields(kind)}
    return plain | {INLINED[kind]: {key: plain[key] for key in plain if key not in names}}


def _finite(text: str) -> float | None:
    return number if math.isfinite(number := float(text)) else None


def read_results(path: Path) -> Results:
    """Open a results.json.

    Raises:
        NotResultsError: It is missing, damaged or not the harness's.
        UsageError: A later release wrote it.
    """
    try:
        plain = json.loads(path.read_bytes(), parse_float=_finite, parse_constant=_finite)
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
    except DamagedResultsError as error:
        raise NotResultsError(f"{path} is damaged: {error}.") from None
