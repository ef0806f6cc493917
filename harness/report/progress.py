"""The progress bar, and the line for each fit under `--verbose`."""

from typing import NoReturn

from tqdm import tqdm

from harness.description import Failure
from harness.options import TerminalOptions
from harness.report.terminal import note, say
from harness.run.cache import FitResult
from harness.run.jobs import Job
from harness.run.runner import Progress


class ProgressBar(Progress):
    """A progress bar over the fits. It also counts those run and those cached, for the summary."""

    def __init__(self, options: TerminalOptions) -> None:
        self._options = options
        self._bar: tqdm[NoReturn]
        self.fits = self.stored = 0

    def note(self, text: str) -> None:
        note(text)

    def begin(self, fits: int, stored: int) -> None:
        self.stored += stored
        hidden = not fits or self._options.quiet or self._options.pdb
        self._bar = tqdm(total=fits, unit="fit", leave=False, disable=True if hidden else None)

    def advance(self, job: Job, answer: FitResult | Failure) -> None:
        self.fits += 1
        self._bar.set_description(job.spec.name, refresh=False)
        self._bar.update()
        label = f"{job.spec.name} {job.kind} {job.number + 1}"
        if isinstance(answer, Failure) and job.is_extra:
            note(f"{label} is left out: {answer.detail.strip() or answer.message}")
        elif not self._options.verbose:
            return
        elif isinstance(answer, Failure):
            say(f"{label} {answer.status.upper()}", "red")
        else:
            info = answer.predictions.info
            say(f"{label} PASSED {info.fit_seconds + info.score_seconds:.2f}s")

    def end(self) -> None:
        self._bar.close()
