"""An exception as a `Failure`, with its traceback trimmed to the user's code."""

import traceback
from pathlib import Path

from harness.description import Failure
from harness.errors import UsageError
from harness.fingerprint import is_library

HARNESS = str(Path(__file__).parents[1])
LONGEST_MESSAGE = 1000


def failure_from(error: BaseException) -> Failure:
    described = traceback.TracebackException.from_exception(error)
    link: traceback.TracebackException | None = described
    while link is not None:
        users = [frame for frame in link.stack if not is_library(frame.filename)]
        # With no frame of the user's, the library's last ones still show where it happened.
        others = [frame for frame in link.stack if not frame.filename.startswith((HARNESS, "<"))]
        link.stack = traceback.StackSummary.from_list(users or others[-3:])
        link = link.__cause__ or link.__context__
    message = str(error) if isinstance(error, UsageError) else f"{type(error).__name__}: {error}"
    if isinstance(error, SystemExit):
        message = f"SystemExit: it called sys.exit({error.code!r})"
    elif "read-only" in message:
        message = f"It writes into its input, which is shared; copy it first. {message}"
    text = "".join(part[: 4 * LONGEST_MESSAGE] for part in described.format())
    return Failure("failed", " ".join(message.split())[:LONGEST_MESSAGE], text)
