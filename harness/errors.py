"""The errors that a user can fix, and the exit codes, which are pytest's."""

import difflib
from collections.abc import Iterable
from enum import IntEnum


class Exit(IntEnum):
    """The exit codes."""

    OK = 0
    FAILED = 1
    INTERRUPTED = 2
    INTERNAL = 3
    USAGE = 4
    NOTHING_COLLECTED = 5


class UsageError(ValueError):
    """An error in the options or the data. Its message names the cause and the fix."""

    exit_code = Exit.USAGE


class NothingCollectedError(UsageError):
    """The error when no strategy is selected."""

    exit_code = Exit.NOTHING_COLLECTED


def join_names(items: Iterable[object], most: int = 12) -> str:
    """The first few items with commas between, and a count of the rest."""
    names = [str(item) for item in items]
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def did_you_mean(word: str, names: Iterable[str]) -> str:
    """A sentence with the names most like `word`, or with all of them when none is close."""
    by_folded = {name.casefold(): name for name in names}
    close = difflib.get_close_matches(word.casefold(), by_folded, n=5, cutoff=0.5)
    if close:
        return f"Did you mean {join_names(by_folded[name] for name in close)}?"
    return f"There are: {join_names(by_folded.values(), 40)}."


class StrategyError(ValueError):
    """An error in a strategy. Its message is published, so it must hold no value from the data."""


class StrategyWarning(UserWarning):
    """A warning about a fit. Its message is published, like a `StrategyError`'s."""
