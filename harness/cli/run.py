"""Score strategies, write the site, and apply the gates."""

import time
from pathlib import Path
from typing import TYPE_CHECKING

from harness.errors import Exit, UsageError
from harness.files import check_ours, write_file
from harness.options import Options, TerminalOptions
from harness.session import DatasetRun, Session

if TYPE_CHECKING:
    from harness.formats.results import Results
    from harness.run.jobs import Plan
    from harness.run.runner import StrategyRun


def main(options: Options, strategy: list[str]) -> int:
    """Run the strategies that are named or selected."""
    start = time.perf_counter()
    chosen = options.all or options.lf or strategy or options.k is not None or options.m is not None
    if not (chosen or options.collect_only or options.cache_clear or options.data):
        raise UsageError("Say what to run: --all, -k EXPR, -m EXPR or a file. See --help.")
    if options.cache_clear and not (chosen or options.collect_only):
        from harness.run.cache import Cache

        Cache(options.cache_dir, {}).clear()
        print("The store is empty.")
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
        check_ours(Path(options.junitxml), junit.SIGNATURE, "--junitxml")
    if options.save_scores:
        scores.check_place(Path(options.save_scores), site.root)
    for text in found.notes:
        note(text)

    results: list[DatasetRun] = []
    breaches = []
    for plan, gate in zip(plans, gates, strict=True):
        terminal.dataset(plan.dataset, plan.dataset.split_reason)
        fitted = session.fit(plan, progress)

        def scored(plan: "Plan" = plan, fitted: "list[StrategyRun]" = fitted) -> "Results":
            # Under the site's lock, so that no row of a run that has ended meanwhile is lost.
            results.append(session.score(plan, fitted, progress))
            return results[-1].results

        page, result = site.write_board(plan.dataset, scored), results[-1]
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
    failed = any(row.failed and row.selected for result in results for row in result.runs)
    return Exit.FAILED if failed or any(breaches) else Exit.OK
