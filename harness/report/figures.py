"""Gather a site's charts and tables, and write them as files for a slide or a paper."""

import hashlib
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from harness.errors import UsageError, did_you_mean, join_names
from harness.files import check_overwritable, write_together
from harness.formats.results import GENERATOR, Results
from harness.formats.results.strategy import ScoredStrategy
from harness.report import latex, tables
from harness.report import leaderboard_charts as charts
from harness.report.charts import Chart, ChartsByKind, HeatMap
from harness.report.front import overall_ranking
from harness.report.site import DatasetFolder, Site, file_name

# The hashes of the files that were written. Any other file, or one edited since, is the user's.
MANIFEST = f".{GENERATOR}-figures"
FITTED_KINDS = ("resampled", "decision_regions")  # the explore page's charts that need a fit
EXPLORE_KINDS = (
    *("distributions", "by_class", "correlations", "normal_fits", "before_and_after", "embeddings"),
    *FITTED_KINDS,
)
# Why a kind may have no chart.
NEEDS = {
    "calibration": "a strategy that gives probabilities",
    "learning_curve": "a run with learning_curves=True",
    "importance": "a run with explain=True",
    "training_loss": "a model that records its loss",
    "expected_confusion_matrix": "two or more folds, and a threshold that meets the goal",
    "samplers": "a model that was tried with two or more samplers",
}

Contents = Chart | HeatMap | str


def leaderboard_figures(results: Results, names: Sequence[str] = ()) -> ChartsByKind:
    """A leaderboard's charts. Curves are of the strategies in `names`, or else of the best."""
    run, passed = results.run, results.passed
    if not passed:
        return {}
    wanted = [each for each in passed if each.name in names or not names]
    top = wanted[: charts.N_COLOURS]
    calibrated = [each for each in wanted if each.calibration][: charts.N_COLOURS]
    note = f"{len(top)} of {len(passed)} strategies" * (len(top) < len(passed))
    single = {
        "ranking": charts.ranking(results),
        "precision_recall": charts.precision_recall(results, top, note) if top else None,
        "roc": charts.roc(top, note) if top else None,
        "calibration": charts.calibration(top) or charts.calibration(calibrated),
        "folds": charts.scores_by_fold(results),
        "time": charts.score_against_time(results) if charts.fitted_strategies(results) else None,
        "samplers": charts.samplers_by_models(results),
    }
    of_strategy: dict[str, Callable[[ScoredStrategy], Chart | HeatMap | None]] = {
        "confusion_matrix": lambda each: charts.confusion_matrix(run, each, tuned=False),
        "expected_confusion_matrix": lambda each: charts.confusion_matrix(run, each, tuned=True),
        "learning_curve": lambda each: charts.learning_curve(run, each),
        "importance": lambda each: charts.importance(run, each),
        "training_loss": charts.training_loss,
    }
    found: ChartsByKind = {kind: {"": chart} if chart else {} for kind, chart in single.items()}
    for kind, describe in of_strategy.items():
        described = [(each.name, chart) for each in wanted if (chart := describe(each))]
        found[kind] = dict(described[: charts.N_COLOURS])
    return found


def one_figure(found: ChartsByKind, kind: str, name: str = "") -> Chart | HeatMap:
    """The chart of this kind for the strategy or column `name`, or else the kind's first."""
    if not found:
        raise UsageError("No strategy has a score, so there is nothing to draw.")
    if kind == "critical_difference":
        raise UsageError("That chart compares data sets. Give `evaluate` a list of them.")
    if kind not in found:
        raise UsageError(
            f"There is no chart {kind!r}. {did_you_mean(kind, [*found, *EXPLORE_KINDS])}"
        )
    if not (named := found[kind]):
        reason = f"It needs {NEEDS[kind]}." if kind in NEEDS else "This data gives none."
        raise UsageError(f"There is no {kind} chart{f' of {name}' * bool(name)}. {reason}")
    if name and "" not in named and name not in named:
        raise UsageError(f"There is no {kind} chart of {name!r}. {did_you_mean(name, named)}")
    return named.get(name) or next(iter(named.values()))


def check_strategies(names: Sequence[str], leaderboards: Sequence[Results]) -> None:
    """Refuse names that have no score, and more of them than can be told apart."""
    scored = dict.fromkeys(each.name for results in leaderboards for each in results.passed)
    if unknown := [name for name in names if name not in scored]:
        hint = did_you_mean(unknown[0], scored)
        raise UsageError(f"No strategy named {unknown[0]!r} has a score. {hint}")
    if len(set(names)) > charts.N_COLOURS:
        raise UsageError(f"A figure tells {charts.N_COLOURS} strategies apart. Name no more.")


def write_figures(
    site: Site, out: Path, file_format: str, names: Sequence[str] = ()
) -> tuple[list[Path], list[str]]:
    """Write all the site's figures and tables in `out`, or none. Return their paths, and notes."""
    folders = site.folders()
    notes = [f"{each.error} It is left out." for each in folders if each.error]
    leaderboards = {each.path.name: each.results for each in folders if each.results}
    if leaderboards:
        check_strategies(names, list(leaderboards.values()))
    contents: dict[Path, Contents] = {}
    for folder in folders:
        try:
            explored = folder.explore_charts()
        except UsageError as error:
            explored = {}
            notes.append(str(error))
        contents |= _folder_files(folder, explored, out / folder.path.name, file_format, names)
    skipped = site.skipped_notes()
    notes += skipped
    if overall := overall_ranking(leaderboards):
        contents[out / f"critical_difference.{file_format}"] = overall.chart()
        contents[out / "datasets.csv"] = overall.as_csv()
        contents[out / "datasets.tex"] = latex.datasets_table(overall, skipped)
        notes += overall.remarks
    if not contents:
        raise UsageError(
            " ".join([*notes, f"There is nothing to draw in {site.root}."])
            + " Run some strategies first, or name the site's folder with --out. -o names the "
            "folder for the figures."
        )
    hashes = _check_overwritable(out, contents)

    from harness.report import figure_drawing

    files = {
        path: each.encode(errors="replace")
        if isinstance(each, str)
        else figure_drawing.as_file(each, file_format)
        for path, each in contents.items()
    }
    _write(out, files, hashes)
    drawn = (each for each in contents.values() if not isinstance(each, str))
    if missing := figure_drawing.missing_characters(drawn):
        notes.append(figure_drawing.missing_font_message(missing))
    sources = {
        p: each for p, each in contents.items() if isinstance(each, str) and p.suffix == ".tex"
    }
    if unicode := [path for path, text in sources.items() if latex.needs_unicode(text)]:
        notes.append(
            f"pdfLaTeX may lack some characters of {join_names(unicode, 3)}. Use XeLaTeX or "
            "LuaLaTeX, with a font that has them."
        )
    return list(files), notes


def _folder_files(
    folder: DatasetFolder, explored: ChartsByKind, out: Path, suffix: str, names: Sequence[str]
) -> dict[Path, Contents]:
    files: dict[Path, Contents] = dict(_paths(explored, out / "explore", suffix))
    if results := folder.results:
        files |= dict(_paths(leaderboard_figures(results, names), out, suffix))
        files[out / "ranking.csv"] = tables.as_csv(results)
        files[out / "ranking.tex"] = latex.ranking_table(results)
    return files


def _paths(found: ChartsByKind, out: Path, suffix: str) -> Iterator[tuple[Path, Chart | HeatMap]]:
    for kind, named in found.items():
        taken = set()
        for name, chart in named.items():
            stem = file_name(name)
            while stem.casefold() in taken:  # some file systems ignore case
                stem += "_"
            taken.add(stem.casefold())
            path = Path(file_name(kind), stem) if name else Path(file_name(kind))
            yield out / f"{path}.{suffix}", chart


def _line(out: Path, path: Path, content: bytes) -> str:
    """A file's line in the manifest."""
    return f"{hashlib.sha256(content).hexdigest()}  {path.relative_to(out).as_posix()!a}"


def _check_overwritable(out: Path, paths: Mapping[Path, object]) -> set[str]:
    """Refuse any file that is not as it was written, and return the manifest's lines."""
    check_overwritable(out / MANIFEST, GENERATOR.encode(), "-o")
    lines: set[str] = set()
    with suppress(OSError):
        lines = set((out / MANIFEST).read_text("ascii", errors="replace").splitlines()[1:])
    for path in paths:
        if not os.path.lexists(path):
            check_overwritable(path, None, "-o")  # a file may be where a folder must go
            continue
        with suppress(OSError):
            if _line(out, path, path.read_bytes()) in lines:
                continue
        raise UsageError(
            f"{path} was not written by `figures`, or has been edited since. Move it, or choose "
            "another folder with -o."
        )
    return lines


def _write(out: Path, files: Mapping[Path, bytes], lines: set[str]) -> None:
    """The manifest goes first and keeps its old lines, so that a killed run can be repeated."""
    _check_overwritable(out, files)  # drawing took a while
    lines = lines | {_line(out, path, content) for path, content in files.items()}
    manifest = "\n".join([f"# The files that {GENERATOR} may replace.", *sorted(lines), ""])
    try:
        write_together({out / MANIFEST: manifest.encode(), **files})
    except OSError as error:
        raise UsageError(f"The figures cannot be written in {out}: {error.strerror}.") from None
