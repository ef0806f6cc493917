"""Errors and warnings in two forms: whole for the terminal, and without their text for the site.

A message from outside code may hold a cell, a secret or a path. So the site gets its type, the
user's file and line, and that line of source. Only the harness's own messages are published.
"""

import traceback
from collections.abc import Iterable

from harness.description import Failure
from harness.errors import StrategyError, StrategyWarning
from harness.locations import PACKAGE, is_own_code, published
from harness.plugins.spec import SourceLine

LONGEST_MESSAGE = 4000


def last_own(frames: Iterable[traceback.FrameSummary]) -> SourceLine | None:
    """The innermost of these frames that is the user's."""
    own = [frame for frame in frames if is_own_code(frame.filename)]
    return (
        SourceLine(published(own[-1].filename), own[-1].lineno or 0, own[-1].line or "")
        if own
        else None
    )


def public_text(problem: BaseException, place: SourceLine | None) -> str:
    """What the site may say of an error or a warning. `place` serves if it names none itself."""
    if isinstance(problem, StrategyError | StrategyWarning):
        return str(problem)
    place = last_own(traceback.extract_tb(problem.__traceback__)) or place
    if isinstance(problem, SyntaxError) and is_own_code(problem.filename or ""):
        place = SourceLine(
            published(str(problem.filename)), problem.lineno or 0, problem.text or ""
        )
    text = type(problem).__name__ + (f" at {place}" if place else "")
    if isinstance(problem, ValueError) and "read-only" in str(problem):
        return f"It writes into its input, which is shared; copy it first. {text}"
    return text


def failure_from(error: BaseException, place: SourceLine | None = None) -> Failure:
    """An exception as a `Failure`, with its traceback trimmed to the user's code."""
    described = traceback.TracebackException.from_exception(error)
    public = "".join(
        f'  File "{published(frame.filename)}", line {frame.lineno}, in {frame.name}\n'
        f"    {frame.line}\n"
        for frame in described.stack
        if is_own_code(frame.filename)
    )
    link: traceback.TracebackException | None = described
    while link is not None:
        users = [frame for frame in link.stack if is_own_code(frame.filename)]
        # With no frame of the user's, the library's last ones still show where it happened.
        others = [
            frame for frame in link.stack if not frame.filename.startswith((str(PACKAGE), "<"))
        ]
        link.stack = traceback.StackSummary.from_list(users or others[-3:])
        link = link.__cause__ or link.__context__
    return Failure(
        "failed",
        " ".join(public_text(error, place).split()),
        public and f"{public}{type(error).__name__}\n",
        detail="".join(part[:LONGEST_MESSAGE] for part in described.format()),
    )
