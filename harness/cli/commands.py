"""The commands. Each takes the options and its own arguments, and returns an exit code.

They import numeric libraries only after a worker has been started, so that the two overlap.
"""

import keyword
import math
import re
import shlex
import sys
import time
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from string import Template
from typing import TYPE_CHECKING

from harness.description import Failure, StrategyDescription
from harness.errors import Exit, UsageError, listing
from harness.files import check_ours, write_file
from harness.locations import BUNDLED_STRATEGIES, TEMPLATES
from harness.options import Options, ReadOptions, TerminalOptions
from harness.plugins.spec import StrategySpec
from harness.run.worker import Worker, memory_share
from harness.session import DatasetRun, Session
from harness.strategy import kebab_case

if TYPE_CHECKING:
    from harness.arrays import Floats, Ints
    from harness.formats.results import Results
    from harness.run.jobs import Plan
    from harness.run.runner import StrategyRun
    from harness.run.tasks import DecisionRegions

EXPLORED_MARKS = "core or control"
# What [tool.harness] may hold for runs, but an export has no use for.
UNUSED_BY_EXPORT = (
    *("all", "k", "m", "lf", "scheduler", "learning_curves", "show_leak", "explain"),
    *("require", "compare", "metric", "rank_by"),
)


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
        check_ours(Path(options.junitxml), junit.SIGNATURE, "--junitxml")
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


def explore(options: Options, strategy: list[str]) -> int:
    """Write the explore page of each data set, with the named or selected strategies."""
    chosen = strategy or options.k is not None or options.m is not None
    options = replace(options, all=False, lf=False, m=options.m if chosen else EXPLORED_MARKS)
    with Session(strategy, options) as session:
        from threadpoolctl import threadpool_limits

        from harness.report.explore.page import page_values, plane
        from harness.report.explore.profile import profile
        from harness.report.site import Site
        from harness.report.terminal import Terminal, note, say

        site = Site(options.out)
        for dataset in session.datasets():
            site.check(dataset, ("explore.html",))
            Terminal(options.only(TerminalOptions)).dataset(dataset)
            found = profile(dataset, options.seed)
            points, y, box = plane(found, options.seed)
            specs = session.collection.selected
            drawing = session.pool.submit(
                partial(_decision_regions, session, specs, points, y, box)
            )
            with threadpool_limits(1):  # t-SNE's threads would only fight the worker for cores
                values = page_values(dataset, found, options.seed, box, drawing.result)
            page = site.write_explore_page(dataset, values)
            for text in site.notes:
                note(text)
            say(f"Explore: {page}")
    return Exit.OK


def _decision_regions(
    session: Session, specs: list[StrategySpec], points: "Floats", y: "Ints", box: "Floats"
) -> "list[tuple[StrategyDescription, DecisionRegions | Failure]]":
    from harness.run.tasks import FitDecisionRegions

    def draw(spec: StrategySpec) -> "DecisionRegions | Failure":
        task = FitDecisionRegions(spec, session.fitting.seed, points, y, box)
        return session.pool.first.run(task.configured(session.fitting)).value

    return [(spec.description, spec.failure or draw(spec)) for spec in specs]


def export(options: Options, strategy: str, output: str | None) -> int:
    """Fit one strategy on all rows, and save it to `output`."""
    if len(options.data) > 1:
        raise UsageError("export fits one model, so give one --data file.")
    options = replace(options, **{name: getattr(Options, name) for name in UNUSED_BY_EXPORT})
    with Session([strategy], options, selected_only=True) as session:
        from harness.formats.model import MANIFEST, SUFFIX
        from harness.report.progress import ProgressBar
        from harness.report.terminal import Terminal, note, say, show_failure
        from harness.serving.export import export as export_model

        plan = session.plan(session.datasets()[0])
        spec, *others = selected = session.collection.selected
        if others:
            raise UsageError(
                f"Name one strategy. That selects {listing(s.name for s in selected)}."
            )
        path = Path(output or f"{Path(spec.name).name}{SUFFIX}")
        check_ours(path, MANIFEST.encode(), "--output")
        Terminal(options.only(TerminalOptions)).dataset(plan.dataset, plan.dataset.split_reason)
        progress = ProgressBar(options.only(TerminalOptions))
        result = session.score(plan, session.fit(plan, progress), progress)
        exported = export_model(result, spec.name, options, session.pool.first)
    if isinstance(exported, Failure):
        show_failure(spec.name, exported)
        return Exit.FAILED
    write_file(path, exported.file.to_bytes())
    if exported.needs:
        note(f"Its code reads {listing(exported.needs)}, which the model may need where it runs.")
    log = exported.file.manifest.log
    words = f"{shlex.quote(str(path))} FILE" + " --history PAST" * bool(log and log.entities)
    say(f"Saved {path}, with {exported.summary}")
    say(f"Score new rows with: python -m harness predict {words}")
    return Exit.OK


def predict(options: Options, model: str, file: str, output: str | None) -> int:
    """Score `file` with `model`, to `output` or the standard output."""
    from harness.serving.batch import ScoreFile

    if output is not None and Path(output).exists():
        inputs = (Path(each).expanduser() for each in (model, file, options.history) if each)
        if any(each.exists() and each.samefile(output) for each in inputs):
            raise UsageError(
                f"{output} is an input, not written by this command. Choose another --output."
            )
    arguments = asdict(options.only(ReadOptions))
    arguments |= {name: getattr(options, name) for name in ("history", "keep", "allow_drift")}
    task = ScoreFile(model, file, output, arguments, timeout=options.timeout or math.inf)
    worker = Worker(options.memory or memory_share(1))
    try:
        batch = worker.run(task).value
    finally:
        worker.close()
    if isinstance(batch, UsageError):
        raise batch
    if isinstance(batch, Failure):
        print(batch.full_text, file=sys.stderr)
        return Exit.FAILED
    for text in batch.report:
        print(f"warning: {text}", file=sys.stderr)
    if output is None:
        sys.stdout.buffer.write(batch.content)
    else:
        write_file(Path(output), batch.content)
        print(f"Wrote {output}: {batch.alerts:,} alerts in {batch.rows:,} rows.")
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
