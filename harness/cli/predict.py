"""Score new rows with an exported model."""

import sys
from dataclasses import asdict
from pathlib import Path

from harness.description import Failure
from harness.errors import Exit, UsageError
from harness.files import write_file
from harness.options import Options, ReadOptions
from harness.plugins.spec import StrategyLocator
from harness.run.tasks import Call
from harness.run.worker import Worker, memory_share
from harness.serving.batch import ScoreFile

UNLIMITED_SECONDS = 1e9


def main(options: Options, model: str, file: str, output: str | None) -> int:
    """Score `file` with `model`, to `output` or the standard output."""
    if output is not None and Path(output).exists():
        inputs = (Path(each).expanduser() for each in (model, file, options.history) if each)
        if any(each.exists() and each.samefile(output) for each in inputs):
            raise UsageError(
                f"{output} is an input, not written by this command. Choose another --output."
            )
    arguments = asdict(options.only(ReadOptions))
    arguments |= {name: getattr(options, name) for name in ("history", "keep", "allow_drift")}
    task = ScoreFile(StrategyLocator(), None, model, file, output, arguments)
    worker = Worker(options.memory or memory_share(1))
    try:
        batch = worker.run(Call(task, options.timeout or UNLIMITED_SECONDS)).value
    finally:
        worker.close()
    if isinstance(batch, UsageError):
        raise batch
    if isinstance(batch, Failure):
        print(batch.detail or batch.message, file=sys.stderr)
        return Exit.FAILED
    for text in batch.report:
        print(f"warning: {text}", file=sys.stderr)
    if output is None:
        sys.stdout.buffer.write(batch.content)
    else:
        write_file(Path(output), batch.content)
        print(f"Wrote {output}: {batch.alerts:,} alerts in {batch.rows:,} rows.")
    return Exit.OK
