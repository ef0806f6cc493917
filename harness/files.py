"""Write files whole or not at all."""

import os
import shutil
import time
import uuid
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from harness.errors import UsageError

UNFINISHED = ".harness-tmp"
ABANDONED_SECONDS = 3600


class PartlyWrittenError(OSError):
    """Some files are new and could not be put back. Their old contents are left as drafts."""


def write_together(contents: Mapping[Path, bytes]) -> None:
    """Write all the files or none. Each is written beside its place, and they move in in order.

    If one cannot move in, or the user interrupts, those before it are put back. Only a kill can
    stop that, and then `drafts_in` finds what is left.
    """
    drafts = {path: _beside(path) for path in contents}
    # Nothing can fail after the last file, so it needs no copy.
    copies = {path: _beside(path) for path in list(contents)[:-1] if os.path.lexists(path)}
    leftovers = [*drafts.values(), *copies.values()]
    try:
        for path, draft in drafts.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(contents[path])
        for path, copy in copies.items():
            shutil.copy(path, copy, follow_symlinks=False)
        _move_in(drafts, copies)
    except PartlyWrittenError:
        leftovers = []
        raise
    finally:
        for leftover in leftovers:
            with suppress(OSError):
                leftover.unlink()


def _beside(path: Path) -> Path:
    return path.with_name(f".{uuid.uuid4().hex}{UNFINISHED}")


def _move_in(drafts: Mapping[Path, Path], copies: Mapping[Path, Path]) -> None:
    begun = []
    try:
        for path, draft in drafts.items():
            begun.append(path)
            os.replace(draft, path)
    except BaseException as cause:
        moved = [path for path in begun if not drafts[path].exists()]
        if isinstance(cause, OSError) or len(moved) < len(drafts):
            _put_back([path for path in moved if path != list(drafts)[-1]], copies)
        raise


def _put_back(moved: list[Path], copies: Mapping[Path, Path]) -> None:
    try:
        for path in reversed(moved):
            if path in copies:
                os.replace(copies[path], path)
            else:
                path.unlink()
    except OSError as error:
        raise PartlyWrittenError(error.errno, error.strerror, str(path)) from None


def drafts_in(folder: Path) -> list[Path]:
    """What a write that is going on, or that was killed, has left in a folder."""
    return list(folder.glob(f".*{UNFINISHED}"))


def remove_abandoned(folder: Path) -> None:
    """Remove the drafts of runs that were killed, but not those of a run that is going on."""
    for draft in drafts_in(folder):
        with suppress(OSError):
            if time.time() - draft.stat().st_mtime > ABANDONED_SECONDS:
                draft.unlink()


def check_ours(path: Path, signature: bytes | None, option: str) -> None:
    """Refuse a place that holds a file without the `signature` that the harness writes early on."""
    blocker = next((parent for parent in path.parents if parent.is_file()), None)
    if blocker is None and path.is_file():
        with path.open("rb") as file:
            blocker = None if signature and signature in file.read(4096) else path
    elif blocker is None and path.exists():
        blocker = path
    if blocker is not None:
        raise UsageError(
            f"{blocker} was not written by the harness, and is in the way. Move it, or choose "
            f"another place with {option}."
        )


def write_file(path: Path, content: bytes) -> None:
    """Write one file whole, or raise a `UsageError` that names it."""
    try:
        write_together({path: content})
    except OSError as error:
        raise UsageError(f"{path} cannot be written: {error.strerror}") from None
