"""The commands that make the leaderboard and its figures, and start a strategy for it."""

import keyword
import os
import re
import time
from pathlib import Path
from string import Template
from typing import TYPE_CHECKING

from harness.errors import Exit, UsageError
from harness.files import check_overwritable, write_file
from harness.locations import BUNDLED_STRATEGIES, TEMPLATES
from harness.options import Options, TerminalOptions
from harness.session import DatasetRun, Session
from harness.strategy import kebab_case

if TYPE_CHECKING:
    from collections.abc import Sequence

    from harness.cli.last_run import LastRun
    from harness.data.dataset import Dataset
    from harness.formats.results import Results
    from harness.score.gates import GateFailure


def run(options: Options, strategy: list[str]) -> int:
    """Score the named or selected strategies, write the site, and apply the gates."""
    start = time.perf_counter()
    chosen = options.all or options.lf or strategy or options.k is not None or options.m is not None
    if not (chosen or options.collect_only or options.cache_clear or options.data):
        raise UsageError("Say what to run: --all, -k EXPR, -m EXPR or a file. See --help.")
    if options.data and (files := [each for each in strategy if _is_other_file(each)]):
        raise UsageError(
            f"{files[0]} is no strategy file. To run many data sets, put the pattern in quotes, "
            "as in --data 'sets/*.csv'."
        )
    if options.cache_clear and not (chosen or options.collect_only):
        from harness.run.cache import Cache

        Cache(options.cache_dir, {}).clear()
        print("The cache is empty.")
        return Exit.OK
    with Session(strategy, options) as session:
        if options.collect_only:
            return _collect_only(session)
        from harness.cli.last_run import LastRun

        last = LastRun(session, strategy)
        if (output := last.output()) is None:
            return _run(session, last, start)
        before, _, after = output.rpartition(" in 0.0s ")  # of the closing line
        print(f"{before} in {time.perf_counter() - start:.1f}s {after}", end="")
        return Exit.OK


def _is_other_file(text: str) -> bool:
    """Whether it is a file that is not Python, as when the shell has expanded `--data *.csv`."""
    return os.path.isfile(text) and Path(text).suffix not in ("", ".py")


def _collect_only(session: Session) -> int:
    from harness.report.terminal import note, show_collected

    found = session.collection
    for text in found.notes:
        note(text)
    show_collected(found.selected, session.options.quiet)
    failed = any(spec.failure and spec.failure.status != "skipped" for spec in found.selected)
    return Exit.FAILED if failed else Exit.OK


def _run(session: Session, last: "LastRun", start: float) -> int:
    from harness.report import junit, scores
    from harness.report.progress import ProgressBar
    from harness.report.site import Site
    from harness.report.terminal import Terminal, note, say

    options = session.options
    site, terminal = Site(options.out), Terminal(options.only(TerminalOptions))
    progress = ProgressBar(options.only(TerminalOptions))
    if options.junitxml:
        check_overwritable(Path(options.junitxml), junit.SIGNATURE, "--junitxml")
    if options.save_scores:
        scores.check_path(Path(options.save_scores), site.root)
    reports: list[tuple[Results, Sequence[GateFailure]]] = []
    frames = []
    site_notes: list[str] = []

    def introduce(dataset: "Dataset", previous: "Results | None") -> None:
        for text in () if reports else session.collection.notes:
            note(text)
        terminal.dataset(dataset, dataset.split_reason, previous)

    def passes(dataset: "Dataset") -> bool:
        """Run one data set, and keep only what the reports at the end need."""
        plan = session.plan(dataset)
        gates = session.gates(plan)
        introduce(dataset, site.check(dataset).results)
        fitted = session.fit(plan, progress)
        scored: list[DatasetRun] = []

        def score() -> "Results":
            # Under the site's lock, so that the strategies of a concurrent run are kept.
            scored.append(session.score(plan, fitted, progress))
            return scored[0].results

        page, result = site.write_leaderboard(dataset, score), scored[0]
        breaches = gates.breaches(result.results)
        last.wrote(page, result.results.created)
        with last.keeping(shown=False):  # as a rerun would print it, without the notes now seen
            introduce(dataset, result.results)
        reports.append((result.results, breaches))
        if options.save_scores:
            frames.append(scores.scores_frame(dataset, result.oof).assign(data=dataset.name))
        session.remember_failures(scored)
        with last.keeping():
            terminal.results(result.results, result.oof, breaches)
        for text in site.notes:
            note(text)
            site_notes.append(text)
        with last.keeping():
            say(f"Leaderboard: {page}\n")
        return not breaches and not any(each.failed and each.selected for each in result.runs)

    failed = False
    for _, passed in session.for_each(passes):
        failed |= not passed
        if failed and options.exitfirst:
            break
    if len(options.data) > 1:
        site.write_skipped(session.skipped)
    if options.junitxml:
        selected = {spec.name for spec in session.collection.selected}
        write_file(Path(options.junitxml), junit.junit_xml(reports, selected, session.skipped))
    if options.save_scores and frames:
        import pandas as pd

        write_file(
            Path(options.save_scores), scores.as_parquet(pd.concat(frames, ignore_index=True))
        )
    if len(reports) > 1:
        with last.keeping():
            say(f"All data sets: {site.root / 'index.html'}")
    if reports:
        terminal.summary(time.perf_counter() - start, progress.fits, progress.stored)
    if session.skipped:
        names = ", ".join(session.skipped)
        raise UsageError(
            f"{len(session.skipped)} of {len(options.data)} data sets could not be run: {names}."
        )
    if not failed and not site_notes:
        with last.keeping(shown=False):
            terminal.summary(0, 0, progress.fits + progress.stored)
        last.save()
    return Exit.FAILED if failed else Exit.OK


def figures(options: Options, strategy: list[str], output: str | None, format: str) -> int:
    """Write the site's charts and tables in the folder `output`. Nothing is fitted."""
    from harness.report.figures import write_figures
    from harness.report.site import Site
    from harness.report.terminal import note, say

    folder = Path(output or "figures")
    written, notes = write_figures(Site(options.out), folder, format, strategy)
    for text in notes:
        note(text)
    drawn = sum(path.suffix == f".{format}" for path in written)
    say(f"Wrote {drawn} figures and {len(written) - drawn} tables in {folder}")
    return Exit.OK


def new(options: Options, title: str) -> int:
    """Write a starter strategy file, unless its name is taken."""
    name = kebab_case(re.sub(r"\s+", "-", title.removesuffix(".py").strip()))
    class_name = name.title().replace("-", "")
    if not re.fullmatch(r"[a-z][a-z0-9]*(-[a-z0-9]+)*", name) or keyword.iskeyword(class_name):
        raise UsageError(
            f"{title!r} is not a valid name: use letters, digits and hyphens, a letter first."
        )
    path = Path("strategies", name.replace("-", "_") + ".py")
    if path.exists() or (BUNDLED_STRATEGIES / path.name).exists():
        raise UsageError(f"There is already a {path.as_posix()}. Choose another name.")
    with Session([], Options()) as session:
        if taken := [spec for spec in session.collection.specs if spec.name == name]:
            raise UsageError(f"{taken[0].node} is already named {name!r}. Choose another name.")
    starter = Template((TEMPLATES / "strategy.py.txt").read_text("utf-8"))
    path.parent.mkdir(exist_ok=True)
    path.write_text(starter.substitute(class_name=class_name, name=name), "utf-8")
    print(f"Wrote {path.as_posix()}. Run it with: python -m harness {path.as_posix()}")
    return Exit.OK
