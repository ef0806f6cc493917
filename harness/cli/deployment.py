"""The commands that export a model and use it."""

import math
import shlex
import sys
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING

from harness.description import Failure
from harness.errors import Exit, UsageError, join_names
from harness.files import check_overwritable, write_file
from harness.options import Options, ReadOptions, TerminalOptions
from harness.run.worker import Worker, memory_share
from harness.session import Session

if TYPE_CHECKING:
    pass

# What [tool.harness] may hold for runs, but an export has no use for.
UNUSED_BY_EXPORT = (
    *("all", "k", "m", "lf", "scheduler", "learning_curves", "show_leak", "explain"),
    *("require", "compare", "metric", "rank_by"),
)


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
