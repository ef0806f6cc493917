"""The commands that make the leaderboard and its figures, and start a strategy for it."""

import keyword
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
    from harness.formats.results import Results
    from harness.run.jobs import Plan
    from harness.run.runner import StrategyRun


def run(options: Options, strategy: list[str]) -> int:
    """Score the named or selected strategies, write the site, and apply the gates."""
    start = time.perf_counter()
    chosen = options.all or options.lf or strategy or options.k is not None or options.m is not None
    if not (chosen or options.collect_only or options.cache_clear or options.data):
        raise UsageError("Say what to run: --all, -k EXPR, -m EXPR or a file. See --help.")
    if options.cache_clear and not (chosen or options.collect_only):
        from harness.run.cache import Cache

        Cache(options.cache_dir, {}).clear()
        print("The cache is empty.")
        return Exit.OK
    with Session(strategy, options) as session:
        return _collect_only(session) if options.collect_only else _run(session, start)


def _collect_only(session: Session) -> int:
    from harness.report.terminal import note, show_collected

    found = session.collection
    for text in found.notes:
        note(text)
    show_collected(found.selected, session.options.quiet)
    failed = any(spec.failure and spec.failure.status != "skipped" for spec in found.selected)
    return Exit.FAILED if failed else Exit.OK


def _run(session: Session, start: float) -> int:
    from harness.report import junit, scores
    from harness.report.progress import ProgressBar
    from harness.report.site import Site
    from harness.report.terminal import Terminal, note, say

    options = session.options
    site, terminal = Site(options.out), Terminal(options.only(TerminalOptions))
    progress = ProgressBar(options.only(TerminalOptions))
    plans = [session.plan(dataset) for dataset in session.datasets()]
    found = session.collection
    selected = {spec.name for spec in found.selected}
    gates = [session.gates(plan) for plan in plans]
    for plan in plans:
        site.check(plan.dataset)
    if options.junitxml:
        check_overwritable(Path(options.junitxml), junit.SIGNATURE, "--junitxml")
    if options.save_scores:
        scores.check_path(Path(options.save_scores), site.root)
    for text in found.notes:
        note(text)

    results: list[DatasetRun] = []
    breaches = []
    for plan, gate in zip(plans, gates, strict=True):
        terminal.dataset(plan.dataset, plan.dataset.split_reason)
        fitted = session.fit(plan, progress)

        def scored(plan: "Plan" = plan, fitted: "list[StrategyRun]" = fitted) -> "Results":
            # Under the site's lock, so that the strategies of a concurrent run are kept.
            results.append(session.score(plan, fitted, progress))
            return results[-1].results

        page, result = site.write_leaderboard(plan.dataset, scored), results[-1]
        breaches.append(gate.breaches(result.results))
        terminal.results(result.results, result.oof, breaches[-1])
        for text in site.notes:
            note(text)
        say(f"Leaderboard: {page}\n")
        if options.exitfirst and (
            breaches[-1] or any(r.failed and r.selected for r in result.runs)
        ):
            break
    session.remember_failures(results)
    if options.junitxml:
        runs = [(result.results, each) for result, each in zip(results, breaches, strict=True)]
        write_file(Path(options.junitxml), junit.junit_xml(runs, selected))
    if options.save_scores:
        scores.save(
            Path(options.save_scores), [(result.plan.dataset, result.oof) for result in results]
        )
    terminal.summary(time.perf_counter() - start, progress.fits, progress.stored)
    failed = any(each.failed and each.selected for result in results for each in result.runs)
    return Exit.FAILED if failed or any(breaches) else Exit.OK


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
