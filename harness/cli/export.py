"""Fit one strategy on all rows, and save it."""

import shlex
from dataclasses import replace
from pathlib import Path

from harness.description import Failure
from harness.errors import Exit, UsageError, listing
from harness.files import check_ours, write_file
from harness.options import Options, TerminalOptions
from harness.session import Session

# What [tool.harness] may hold for runs, but an export has no use for.
UNUSED = (
    *("all", "k", "m", "lf", "scheduler", "learning_curves", "show_leak", "explain"),
    *("require", "compare", "metric", "rank_by"),
)


def main(options: Options, strategy: str, output: str | None) -> int:
    """Export one strategy to `output`."""
    if len(options.data) > 1:
        raise UsageError("export fits one model, so give one --data file.")
    options = replace(options, **{name: getattr(Options, name) for name in UNUSED})
    with Session([strategy], options, alone=True) as session:
        from harness.formats.model import MANIFEST, SUFFIX
        from harness.report.progress import ProgressBar
        from harness.report.terminal import Terminal, note, say, show_failure
        from harness.serving.export import export

        plan = session.plan(session.datasets()[0])
        spec, *others = selected = session.collection.selected
        if others:
            raise UsageError(f"Name one strategy. That holds {listing(s.name for s in selected)}.")
        path = Path(output or f"{Path(spec.name).name}{SUFFIX}")
        check_ours(path, MANIFEST.encode(), "--output")
        Terminal(options.only(TerminalOptions)).dataset(plan.dataset, plan.dataset.split_reason)
        progress = ProgressBar(options.only(TerminalOptions))
        result = session.score(plan, session.fit(plan, progress), progress)
        exported = export(result, spec.name, options, session.pool.first)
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
