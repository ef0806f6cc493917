"""Put a run's scores, data and options together as `Results`."""

import hashlib
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import fields
from datetime import UTC, datetime
from pathlib import Path

from harness import __version__
from harness.data.dataset import Dataset
from harness.data.holdout import is_file_name
from harness.formats.results import GENERATOR, Results
from harness.formats.results.migrations import Json
from harness.formats.results.run import DatasetRecord, RunRecord
from harness.locations import display_path
from harness.options import GROUPS, Options, ScoreOptions, flag
from harness.predictions import OutOfFold, SplitKind
from harness.score import score_run
from harness.score.metrics import default_goal, lookup

# The options that affect the results, and so belong in the command that reproduces them.
COMMAND_GROUPS = ("input", "reading", "splitting", "logs")
COMMAND_OPTIONS = ("timeout", "explain", "by")  # and all of ScoreOptions
PATH_OPTIONS = ("holdout", "metric")
# The hash of the card data's features and labels, whichever file they were read from.
CARD_DIGEST = "bd68333e9e74cc12043ef85041ac8b03fd4a2581de791336cfac6dba985acf5b"


def build_results(
    dataset: Dataset,
    options: Options,
    oof: OutOfFold,
    *,
    folds_sha256: str,
    versions: Mapping[str, str],
    selection: Sequence[str],
    split_reason: str = "",
) -> Results:
    """Score a run and record how it was made.

    Args:
        versions: The versions of the packages that the strategies used.
        selection: The command's words that select these strategies, such as `--all`.
        split_reason: A sentence on which split was taken, and why.
    """
    scored = score_run(oof, options)
    repeats = len({fold.repeat for fold in oof.folds})
    # A field that is named after an option takes its value, unless the run settled another.
    recorded = {
        f.name: getattr(options, f.name) for f in fields(RunRecord) if f.name in vars(options)
    }
    defining = (option for name in scored.metrics for option in lookup(name).options)
    settled: Json = {
        "folds": len(oof.folds) // repeats,
        "repeats": repeats,
        "group": dataset.roles.group,
        "time": dataset.roles.time,
        "weight": dataset.roles.weight,
        "gap": dataset.gap,
        "goal": default_goal(options),
        "rank_by": scored.rank_by,
    }
    set_aside = options.holdout is not None and not is_file_name(options.holdout)
    run = RunRecord(
        **recorded | settled,
        metric_options={name: getattr(options, name) for name in defining if name not in recorded},
        split=oof.split,
        split_reason=split_reason,
        random_holdout=set_aside and oof.split == "stratified",
        curve_metric=scored.curve_metric,
        explain_metric=scored.explain_metric,
        metrics=scored.metrics,
        fold_details=scored.fold_details,
        folds_sha256=folds_sha256,
        weights_sha256=None
        if oof.weights is None
        else hashlib.sha256(oof.weights.astype("<f8").tobytes()).hexdigest(),
        command=command(dataset, options, oof.split, selection),
        versions={GENERATOR: __version__, **versions},
    )
    return Results(
        created=datetime.now(UTC).isoformat(timespec="milliseconds"),
        dataset=DatasetRecord.of(dataset),
        run=run,
        verdict=scored.verdict,
        picked=scored.picked,
        missed_by_all=scored.missed_by_all,
        leak=scored.leak,
        strategies=scored.strategies,
    )


def command(dataset: Dataset, options: Options, split: SplitKind, selection: Sequence[str]) -> str:
    """A command that reproduces the results. Capitals stand for what Python passed in memory."""
    data = "YOUR_DATA" if dataset.origin is None else _public_path(dataset.origin)
    words = ["python", "-m", "harness", *map(_public_path, selection)]
    words += ["--data", "creditcard" if dataset.digest == CARD_DIGEST else data]
    scoring = [each.name for each in fields(ScoreOptions)]
    for option in sorted(fields(options), key=lambda each: GROUPS.index(each.metadata["group"])):
        name, value = option.name, getattr(options, option.name)
        matters = option.metadata["group"] in COMMAND_GROUPS or name in (*COMMAND_OPTIONS, *scoring)
        if not matters or name == "data" or value == option.default:
            continue
        for each in value if isinstance(value, tuple) else [value]:
            text = _public_path(each) if name in PATH_OPTIONS else str(each)
            if each is True:
                words.append(flag(name))
            else:
                words += [f"{flag(name)}={text}"] if text.startswith("-") else [flag(name), text]
    if split == "given" and options.fold_column is None:
        words += ["--fold-column", "YOUR_FOLDS"]
    return shlex.join(words)


def _public_path(text: str) -> str:
    """A path that may be published: a file outside the working folder keeps only its name."""
    path = Path(display_path(Path(text)) if Path(text).is_absolute() else text)
    if path.is_absolute() or text.startswith(("~", "..")):
        return path.name
    return path.as_posix() if Path(text).is_absolute() else text
