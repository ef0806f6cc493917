"""The progress bar, and the line for each fit under `--verbose`."""

from typing import Any

from tqdm import tqdm

from harness.description import Failure
from harness.options import TerminalOptions
from harness.report.terminal import note, say
from harness.run.cache import FitResult
from harness.run.jobs import Job
from harness.run.runner import Progress


class ProgressBar(Progress):
    """It counts the `fits` made and those found `stored`, for the summary."""

    def __init__(self, settings: TerminalOptions) -> None:
        self._settings = settings
        self._bar: Any = None
        self.fits = self.stored = 0

    def note(self, text: str) -> None:
        note(text)

    def begin(self, fits: int, stored: int) -> None:
        self.stored += stored
        hidden = not fits or self._settings.quiet or self._settings.pdb
        self._bar = tqdm(total=fits, unit="fit", leave=False, disable=True if hidden else None)

    def advance(self, job: Job, answer: FitResult | Failure) -> None:
        self.fits += 1
        self._bar.set_description(job.spec.name, refresh=False)
        self._bar.update()
        what = f"{job.spec.name} {job.kind} {job.number + 1}"
        if isinstance(answer, Failure) and job.kind != "fold":
            note(f"{what} is left out: {answer.detail.strip() or answer.message}")
        elif not self._settings.verbose:
            return
        elif isinstance(answer, Failure):
            say(f"{what} {answer.status.upper()}", "red")
        else:
            info = answer.predictions.info
            say(f"{what} PASSED {info.fit_seconds + info.score_seconds:.2f}s")

    def end(self) -> None:
        self._bar.close()
