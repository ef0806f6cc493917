"""Errors and warnings in two forms: in full for the terminal, and redacted for the site.

A message from outside code may hold a cell, a secret or a path. So the site gets its type, the
user's file and line, and that line of source. Only the harness's own messages are published.
"""

import linecache
import os
import sys
import traceback
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from harness.description import Failure, ParameterFormatter
from harness.errors import StrategyError, StrategyWarning
from harness.locations import PACKAGE, is_user_code, public_path
from harness.plugins.spec import SourceLine
from harness.steps.search import FailedCandidateWarning

MAX_ERROR_LENGTH = 4000
MAX_WARNING_LENGTH = 2000
MAX_WARNINGS = 10
TASK_FILE = os.path.join("harness", "run", "protocol.py")


def _last_user_line(frames: Iterable[traceback.FrameSummary]) -> SourceLine | None:
    """The innermost of these frames that is the user's."""
    own = [frame for frame in frames if is_user_code(frame.filename)]
    return (
        SourceLine(public_path(own[-1].filename), own[-1].lineno or 0, own[-1].line or "")
        if own
        else None
    )


def public_text(problem: BaseException, source_line: SourceLine | None) -> str:
    """What the site may say of an error or a warning. `source_line` is the fallback."""
    if isinstance(problem, StrategyError | StrategyWarning):
        return str(problem)
    source_line = _last_user_line(traceback.extract_tb(problem.__traceback__)) or source_line
    if isinstance(problem, SyntaxError) and is_user_code(problem.filename or ""):
        source_line = SourceLine(
            public_path(str(problem.filename)), problem.lineno or 0, problem.text or ""
        )
    text = type(problem).__name__ + (f" at {source_line}" if source_line else "")
    if isinstance(problem, ValueError) and "read-only" in str(problem):
        return f"It writes into its input, which is shared; copy it first. {text}"
    return text


def failure_from(error: BaseException, source_line: SourceLine | None = None) -> Failure:
    """An exception as a `Failure`, with its traceback trimmed to the user's code."""
    described = traceback.TracebackException.from_exception(error)
    public = "".join(
        f'  File "{public_path(frame.filename)}", line {frame.lineno}, in {frame.name}\n'
        f"    {frame.line}\n"
        for frame in described.stack
        if is_user_code(frame.filename)
    )
    link: traceback.TracebackException | None = described
    while link is not None:
        users = [frame for frame in link.stack if is_user_code(frame.filename)]
        # With no frame of the user's, the library's last ones still show where it happened.
        others = [
            frame for frame in link.stack if not frame.filename.startswith((str(PACKAGE), "<"))
        ]
        link.stack = traceback.StackSummary.from_list(users or others[-3:])
        link = link.__cause__ or link.__context__
    return Failure(
        "failed",
        " ".join(public_text(error, source_line).split()),
        public and f"{public}{type(error).__name__}\n",
        detail="".join(part[:MAX_ERROR_LENGTH] for part in described.format()),
    )


@contextmanager
def recording_warnings(
    source_line: SourceLine | None, formatter: ParameterFormatter
) -> Iterator[dict[str, str]]:
    """Map each distinct warning to its public form. It is also printed, for a failure's report."""
    recorded: dict[str, str] = {}

    def record(message: Warning, category: type[Warning], path: str, line: int, *_: object) -> None:
        kind = "" if category is StrategyWarning else f"{category.__name__}: "
        full_text = kind + " ".join(str(message).split())[:MAX_WARNING_LENGTH]
        if full_text in recorded or len(recorded) >= MAX_WARNINGS:
            return
        if isinstance(message, FailedCandidateWarning):
            reason = public_text(message.error, source_line)
            recorded[full_text] = f"The candidate {formatter.text(message.choice)} failed: {reason}"
        elif is_user_code(path):
            own = SourceLine(public_path(path), line, linecache.getline(path, line))
            recorded[full_text] = public_text(message, own)
        else:
            recorded[full_text] = public_text(
                message, _last_user_line(_plugin_frames()) or source_line
            )
        with suppress(OSError, ValueError):  # the plugin may have closed it
            print(full_text, file=sys.stderr)

    with warnings.catch_warnings(action="always"):
        warnings.simplefilter("ignore", ResourceWarning)
        warnings.showwarning = record  # type: ignore[assignment]
        yield recorded


def _plugin_frames() -> list[traceback.FrameSummary]:
    """The stack below the task. Under --pdb, the frames above it are the user's too."""
    frames = traceback.extract_stack()
    entry = (n for n, frame in enumerate(frames) if frame.filename.endswith(TASK_FILE))
    return frames[max(entry, default=0) :]
