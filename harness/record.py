"""Put a run's scores, data and options together as `Results`."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import fields
from datetime import UTC, datetime
from pathlib import Path

from harness import __version__
from harness.data.dataset import Dataset
from harness.formats.results import GENERATOR, Results
from harness.formats.results.run import RunRecord
from harness.locations import shown
from harness.options import GROUPS, Options, ScoreOptions, flag
from harness.predictions import OutOfFold, SplitKind
from harness.score import score_run
from harness.score.records import describe_dataset

RECORDED_OPTIONS = (
    *("seed", "gap", "split_copies", "account", "min_precision", "top_k"),
    *("max_fpr", "cost_fp", "cost_fn", "learning_curves", "show_leak", "explain", "timeout"),
)
# The options that bear on the results, and so belong in the command that makes them again.
SHAPING_GROUPS = ("input", "reading", "splitting", "logs")
SHAPING_OPTIONS = (
    *("timeout", "learning_curves", "show_leak", "explain", "rank_by", "min_precision", "top_k"),
    *("max_fpr", "metric", "by", "cost_fp", "cost_fn"),
)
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
    settings = options.only(ScoreOptions)
    scored = score_run(oof, settings)
    repeats = len({fold.repeat for fold in oof.folds})
    run = RunRecord(
        **{name: getattr(options, name) for name in RECORDED_OPTIONS},
        folds=len(oof.folds) // repeats,
        repeats=repeats,
        group=dataset.roles.group,
        time=dataset.roles.time,
        split=oof.split,
        split_reason=split_reason,
        goal=settings.default_goal,
        rank_by=scored.rank_by,
        curve_metric=scored.curve_metric,
        explain_metric=scored.explain_metric,
        metrics=scored.metrics,
        fold_details=scored.fold_details,
        folds_sha256=folds_sha256,
        command=command(dataset, options, oof.split, selection),
        versions={GENERATOR: __version__, **versions},
    )
    return Results(
        created=datetime.now(UTC).isoformat(timespec="milliseconds"),
        dataset=describe_dataset(dataset),
        run=run,
        verdict=scored.verdict,
        picked=scored.picked,
        missed_by_all=scored.missed_by_all,
        leak=scored.leak,
        strategies=scored.strategies,
    )


def command(dataset: Dataset, options: Options, split: SplitKind, selection: Sequence[str]) -> str:
    """A command that makes these rows again. What Python passed in memory is in capitals."""
    data = "YOUR_DATA" if dataset.origin is None else _brief(dataset.origin)
    words = ["python", "-m", "harness", *map(_brief, selection)]
    words += ["--data", "creditcard" if dataset.digest == CARD_DIGEST else data]
    for option in sorted(fields(Options), key=lambda each: GROUPS.index(each.metadata["group"])):
        name, value = option.name, getattr(options, option.name)
        shaping = option.metadata["group"] in SHAPING_GROUPS or name in SHAPING_OPTIONS
        if not shaping or name == "data" or value == option.default:
            continue
        for each in value if isinstance(value, tuple) else [value]:
            text = _brief(each) if name in PATH_OPTIONS else str(each)
            if each is True:
                words.append(flag(name))
            else:
                words += [f"{flag(name)}={text}"] if text.startswith("-") else [flag(name), text]
    if split == "given" and options.fold_column is None:
        words += ["--fold-column", "YOUR_FOLDS"]
    return shlex.join(words)


def _brief(text: str) -> str:
    """A file outside the working folder is only named, as its path is this machine's business."""
    path = Path(shown(Path(text)) if Path(text).is_absolute() else text)
    if path.is_absolute() or text.startswith(("~", "..")):
        return path.name
    return path.as_posix() if Path(text).is_absolute() else text
