"""Fit one strategy on all rows, and save it."""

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
        from harness.report.terminal import Terminal, say, show_failure
        from harness.run.jobs import timed_call
        from harness.score import thresholds
        from harness.score.row import Scorer

        plan, terminal = session.plan(session.datasets()[0]), Terminal(options)
        spec, *others = selected = session.collection().selected
        if others:
            raise UsageError(f"Name one strategy. That holds {listing(s.name for s in selected)}.")
        path = Path(output or f"{Path(spec.name).name}{exported.SUFFIX}")
        check_ours(path, exported.MANIFEST.encode(), "--output")
        terminal.dataset(plan.dataset)
        result = session.run(plan, terminal)
        [row], [summary] = result.rows, result.document["strategies"]
        arguments = spec, options.seed, plan.dataset.y, plan.search_scheme(slice(None))
        call = timed_call("harness.formats.model:fit_all", arguments, spec, options, plan.shared)
        fitted = row.failure or session.pool.first.run(call)
    if isinstance(fitted, Failure):
        show_failure(spec.name, fitted)
        return Exit.FAILED
    priced = options.cost_fp is not None
    goal = thresholds.least_cost(options.cost_fp or 0) if priced else thresholds.best_f1
    [threshold] = thresholds.choose(Scorer(plan).scored(row), [goal])
    expected = summary["cost"]["at"] if priced else summary["tuned"]
    write_file(path, exported.pack(spec, plan, fitted, threshold, expected))
    say(
        f"Saved {path}, with the threshold {threshold:.4g} "
        f"({'least cost' if priced else 'best F1'} "
        f"out of fold). Expect precision {expected['precision']:.3f} and recall "
        f"{expected['recall']:.3f}.\nScore new rows with: python -m harness predict {path} FILE"
    )
    return Exit.OK
