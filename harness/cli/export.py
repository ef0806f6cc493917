"""Fit one strategy on all rows, and save it."""

import math
from dataclasses import replace
from pathlib import Path

from harness.description import Failure
from harness.errors import Exit, UsageError, listing
from harness.files import check_ours, write_file
from harness.options import Options
from harness.session import Session


def main(options: Options, strategy: str, output: str | None) -> int:
    if len(options.data) > 1:
        raise UsageError("export fits one model, so give one --data file.")
    options = replace(options, all=False, k=None, m=None, lf=False, scheduler=None)
    options = replace(options, learning_curves=False, show_leak=False)
    with Session([strategy], options, only_selected=True) as session:
        from harness.formats import model as exported
        from harness.report.progress import ProgressBar, ProgressSettings
        from harness.report.terminal import Terminal, TerminalSettings, say, show_failure
        from harness.run.jobs import timed_call
        from harness.score.verdict import goal_words

        plan, terminal = (
            session.plan(session.datasets()[0]),
            Terminal(options.only(TerminalSettings)),
        )
        spec, *others = selected = session.collection().selected
        if others:
            raise UsageError(f"Name one strategy. That holds {listing(s.name for s in selected)}.")
        path = Path(output or f"{Path(spec.name).name}{exported.SUFFIX}")
        check_ours(path, exported.MANIFEST.encode(), "--output")
        terminal.dataset(plan.dataset)
        session.gates(plan)
        result = session.run(plan, ProgressBar(options.only(ProgressSettings)))
        [row] = result.rows
        arguments = spec, options.seed, plan.dataset.y, plan.search_scheme(slice(None))
        call = timed_call("harness.formats.model:fit_all", arguments, spec, options, plan.shared)
        fitted = row.failure or session.pool.first.run(call)
    if isinstance(fitted, Failure):
        show_failure(spec.name, fitted)
        return Exit.FAILED
    run = result.results.run
    advice = result.results.passed[0].goals[run.goal]
    threshold, expected = (
        math.inf if advice.exact is None else advice.exact,
        advice.expected or advice.counts,
    )
    write_file(path, exported.pack(spec, plan, fitted, threshold, vars(expected)))
    say(
        f"Saved {path}, with the threshold {advice.threshold} ({goal_words(run, run.goal)} "
        f"out of fold). Expect precision {expected.precision:.3f} and recall "
        f"{expected.recall:.3f}.\nScore new rows with: python -m harness predict {path} FILE"
    )
    return Exit.OK
