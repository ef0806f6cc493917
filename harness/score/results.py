"""The document behind every report: results.json."""

import hashlib
import json
import shlex
from dataclasses import fields
from datetime import UTC, datetime
from pathlib import Path

from harness import __version__
from harness.data.dataset import Dataset
from harness.errors import UsageError
from harness.locations import shown
from harness.options import Options, flag
from harness.run.jobs import Plan
from harness.run.runner import Row
from harness.run.versions import versions
from harness.score.compare import LEVEL, Corrected, holm
from harness.score.row import Json, Scorer
from harness.score.verdict import verdict

FORMAT = 1
GENERATOR = "imbalance-harness"
STATUS_ORDER = ("passed", "failed", "timeout", "skipped")
SHAPING_GROUPS = ("input", "reading", "splitting")
SHAPING_OPTIONS = (
    *("learning_curves", "show_leak", "rank_by", "min_precision", "top_k", "cost_fp", "cost_fn"),
    "timeout",
)


class NotResultsError(UsageError):
    """A file is missing, damaged or someone else's."""


def build_results(plan: Plan, rows: list[Row], everything: bool) -> Json:
    """`everything` says that the rows are all the strategies that were collected."""
    options, scorer = plan.options, Scorer(plan)
    metric = options.rank_by
    strategies = sorted(
        map(scorer.summary, rows),
        key=lambda s: (STATUS_ORDER.index(s["status"]), -(s["metrics"][metric] or 0), s["name"]),
    )
    passed = [strategy for strategy in strategies if strategy["status"] == "passed"]
    _compare(passed, metric, scorer.test)
    leaks = {
        row.spec.name: scorer.leaky(row) for row in rows if row.selected and row.spec.sampler.key
    }
    settings = (
        *SHAPING_OPTIONS,
        "folds",
        "repeats",
        "seed",
        "group",
        "time",
        "gap",
        "split_copies",
    )
    return {
        "format": FORMAT,
        "generator": GENERATOR,
        "created": datetime.now(UTC).isoformat(timespec="milliseconds"),
        "dataset": describe_dataset(plan.dataset),
        "run": {
            **{name: getattr(options, name) for name in settings},
            "folds_sha256": folds_digest(plan),
            "command": _command(plan, rows, everything),
            "versions": {GENERATOR: __version__}
            | versions({package for row in rows for package in row.spec.packages}),
        },
        "verdict": verdict(passed, metric),
        "strategies": strategies,
        "leak": leaks if options.show_leak else None,
    }


def describe_dataset(dataset: Dataset) -> Json:
    return {
        "name": dataset.name,
        "rows": len(dataset.y),
        "positives": int(dataset.y.sum()),
        "target": dataset.target,
        "positive": dataset.positive,
        "features": list(dataset.X.columns),
        "sha256": dataset.digest,
        "notes": [{"check": n.check, "level": n.level, "text": n.text} for n in dataset.notes],
    }


def folds_digest(plan: Plan) -> str:
    return hashlib.sha256("".join(fold.digest for fold in plan.folds).encode()).hexdigest()


def read_results(path: Path) -> Json:
    try:
        results: Json = json.loads(path.read_bytes())
        version = results["format"] if results["generator"] == GENERATOR else None
    except OSError as error:
        raise NotResultsError(f"{path} cannot be read: {error.strerror}") from None
    except (ValueError, KeyError, TypeError):
        version = None
    if version is None:
        raise NotResultsError(f"{path} is not a results.json that the harness wrote.")
    if version != FORMAT:
        raise UsageError(f"{path} has format {version}, from a later release. Upgrade the harness.")
    return results


def _compare(passed: list[Json], metric: str, test: Corrected) -> None:
    """Give each row its rank, and its paired differences from the leader and from its control."""

    def paired(ours: Json, theirs: Json) -> Json:
        values = ([fold[metric] for fold in row["folds"]] for row in (ours, theirs))
        return {"name": theirs["name"], **test.paired(*values)}

    controls = {s["model"]["key"]: s for s in reversed(passed) if not s["sampler"]["key"]}
    for rank, strategy in enumerate(passed, 1):
        control = controls.get(strategy["model"]["key"]) if strategy["sampler"]["key"] else None
        strategy["rank"] = rank
        strategy["vs_leader"] = paired(strategy, passed[0]) if rank > 1 else None
        strategy["vs_control"] = control and paired(strategy, control)
    behind = [strategy["vs_leader"] for strategy in passed[1:]]
    for comparison, p in zip(behind, holm([each["p"] for each in behind]), strict=True):
        comparison.update(p_holm=p, distinct=p < LEVEL)


def _command(plan: Plan, rows: list[Row], everything: bool) -> str:
    """A command that makes these rows again. A file outside the working folder is only named."""

    def brief(path: str) -> str:
        return Path(path).name if Path(path).is_absolute() else path

    away = {row.spec.file for row in rows if str(Path(row.spec.file).parent) != "strategies"}
    words = ["python", "-m", "harness", *sorted(brief(f) for f in away if f.endswith(".py"))]
    if everything:
        words.append("--all")
    else:
        words += [
            row.spec.name for row in rows if row.spec.file not in away and not row.spec.broken
        ]
    origin = plan.dataset.origin
    words += ["--data", "YOUR_DATA" if origin is None else brief(shown(Path(origin)))]
    for option in fields(Options):
        value = getattr(plan.options, option.name)
        shaping = option.metadata["group"] in SHAPING_GROUPS or option.name in SHAPING_OPTIONS
        if shaping and option.name != "data" and value != option.default:
            for each in value if isinstance(value, tuple) else [value]:
                words += [flag(option.name)] if each is True else [flag(option.name), str(each)]
    return shlex.join(words)
