"""The commands that export a model and use it."""

import math
import os
import shlex
import sys
from dataclasses import asdict, replace
from pathlib import Path
from typing import TypeVar

from harness.description import Failure
from harness.errors import Exit, UsageError, join_names
from harness.files import check_overwritable, write_file
from harness.options import Options, ReadOptions, TerminalOptions
from harness.run import launch
from harness.run.protocol import Task
from harness.run.worker import Worker, memory_share
from harness.session import Session

Value = TypeVar("Value")

# What [tool.harness] may hold for runs, but an export has no use for.
UNUSED_BY_EXPORT = (
    *("all", "k", "m", "lf", "scheduler", "learning_curves", "show_leak", "explain"),
    *("require", "compare"),
)


def export(options: Options, strategy: str, output: str | None) -> int:
    """Fit one strategy on all rows, and save it to `output`."""
    options = replace(options, **{name: getattr(Options, name) for name in UNUSED_BY_EXPORT})
    with Session([strategy], options, selected_only=True) as session:
        from harness.formats.model import MANIFEST, SUFFIX
        from harness.report.progress import ProgressBar
        from harness.report.terminal import Terminal, note, say, show_failure
        from harness.serving.export import export as export_model

        if len(session.options.data) > 1:
            raise UsageError("export fits one model, so give one --data file.")
        plan = session.plan(session.load(next(iter(session.options.data), None)))
        spec, *others = selected = session.collection.selected
        if others:
            raise UsageError(
                f"Name one strategy. That selects {join_names(s.name for s in selected)}."
            )
        path = Path(output or f"{Path(spec.name).name}{SUFFIX}")
        check_overwritable(path, MANIFEST.encode(), "--output")
        Terminal(options.only(TerminalOptions)).dataset(plan.dataset, plan.dataset.split_reason)
        progress = ProgressBar(options.only(TerminalOptions))
        result = session.score(plan, session.fit(plan, progress), progress)
        exported = export_model(result, spec.name, options, session.pool.first)
    if isinstance(exported, Failure):
        show_failure(spec.name, exported)
        return Exit.FAILED
    write_file(path, exported.file.to_bytes())
    if exported.needs:
        note(
            f"Its code reads {join_names(exported.needs)}, which the model may need where it runs."
        )
    model, past = shlex.quote(str(path)), " --history PAST" * exported.file.manifest.needs_history
    say(f"Saved {path}, with {exported.summary}")
    for text in exported.file.manifest.warnings:
        note(text)
    say(f"Score new rows with: python -m harness predict {model} FILE{past}")
    say(f"Once their labels are in: python -m harness check {model} --data FILE{past}")
    return Exit.OK


def predict(options: Options, model: str, file: str, output: str | None) -> int:
    """Score `file` with `model`, to `output` or the standard output."""
    from harness.serving.batch import ScoreFile

    if output is not None and Path(output).exists():
        inputs = (Path(os.path.expanduser(each)) for each in (model, file, options.history) if each)
        if any(each.exists() and each.samefile(output) for each in inputs):
            raise UsageError(
                f"{output} is an input, not written by this command. Choose another --output."
            )
    arguments = asdict(options.only(ReadOptions))
    for name in ("history", "keep", "reasons", "allow_drift"):
        arguments[name] = getattr(options, name)
    if (batch := _in_worker(ScoreFile(model, file, output, arguments), options)) is None:
        return Exit.FAILED
    for text in batch.report:
        print(f"warning: {text}", file=sys.stderr)
    if output is None:
        sys.stdout.buffer.write(batch.content)
    else:
        write_file(Path(output), batch.content)
        print(f"Wrote {output}: {batch.alerts:,} alerts in {batch.rows:,} rows.")
    return Exit.OK


def check(options: Options, model: list[str]) -> int:
    """Score the models on newly labelled rows, and fail if one breaks its promise or a gate."""
    from harness.serving.batch import CheckFile

    if len(options.data) != 1:
        raise UsageError("check needs one --data file, of rows with labels.")
    if launch.FORKS:
        launch.fork_server()  # its imports then overlap with these
    from harness.report import junit
    from harness.report.terminal import say

    if options.junitxml:
        check_overwritable(Path(options.junitxml), junit.SIGNATURE, "--junitxml")
    if (report := _in_worker(CheckFile(model, options), options)) is None:
        return Exit.FAILED
    say(report.text(brief=options.quiet))
    if options.junitxml:
        write_file(Path(options.junitxml), junit.check_xml(report.name, report.failures))
    say(f"Check: {report.write_site()}")
    return Exit.OK if report.ok else Exit.FAILED


def _in_worker(task: Task[Value | UsageError], options: Options) -> Value | None:
    """Run a task that uses exported models. If their code fails, print why and return None."""
    worker = Worker(options.memory or memory_share(1))
    try:
        value = worker.run(replace(task, timeout=options.timeout or math.inf)).value
    finally:
        worker.close()
    if isinstance(value, UsageError):
        raise value
    if isinstance(value, Failure):
        print(value.full_text, file=sys.stderr)
        return None
    return value
