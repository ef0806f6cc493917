"""Write files atomically: each is written as a draft, a temporary file beside it, and renamed."""

import os
import shutil
import time
import uuid
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from harness.errors import UsageError

DRAFT_SUFFIX = ".harness-tmp"
ABANDONED_SECONDS = 3600


class PartlyWrittenError(OSError):
    """The error when a failed write could not be rolled back. The old files remain as drafts."""


def write_together(contents: Mapping[Path, bytes]) -> None:
    """Write all the files or none. Their drafts are renamed in order.

    If a rename fails, or the user interrupts, the earlier ones are rolled back. Only a kill can
    stop that, and then `drafts_in` finds what is left.
    """
    drafts = {path: _temporary_path(path) for path in contents}
    # Nothing can fail after the last file, so it needs no backup.
    backups = {path: _temporary_path(path) for path in list(contents)[:-1] if os.path.lexists(path)}
    leftovers = [*drafts.values(), *backups.values()]
    try:
        for path, draft in drafts.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(contents[path])
        for path, backup in backups.items():
            shutil.copy(path, backup, follow_symlinks=False)
        _rename_all(drafts, backups)
    except PartlyWrittenError:
        leftovers = []
        raise
    finally:
        for leftover in leftovers:
            with suppress(OSError):
                leftover.unlink()


def _temporary_path(path: Path) -> Path:
    return path.with_name(f".{uuid.uuid4().hex}{DRAFT_SUFFIX}")


def _rename_all(drafts: Mapping[Path, Path], backups: Mapping[Path, Path]) -> None:
    begun = []
    try:
        for path, draft in drafts.items():
            begun.append(path)
            os.replace(draft, path)
    except BaseException as cause:
        moved = [path for path in begun if not drafts[path].exists()]
        if isinstance(cause, OSError) or len(moved) < len(drafts):
            _roll_back([path for path in moved if path != list(drafts)[-1]], backups)
        raise


def _roll_back(moved: list[Path], backups: Mapping[Path, Path]) -> None:
    try:
        for path in reversed(moved):
            if path in backups:
                os.replace(backups[path], path)
            else:
                path.unlink()
    except OSError as error:
        raise PartlyWrittenError(error.errno, error.strerror, str(path)) from None


def drafts_in(folder: Path) -> list[Path]:
    """What a write that is going on, or that was killed, has left in a folder."""
    return list(folder.glob(f".*{DRAFT_SUFFIX}"))


def remove_abandoned(folder: Path) -> None:
    """Remove the drafts of runs that were killed, but not those of a run that is going on."""
    for draft in drafts_in(folder):
        with suppress(OSError):
            if time.time() - draft.stat().st_mtime > ABANDONED_SECONDS:
                draft.unlink()


def check_overwritable(path: Path, signature: bytes | None, option: str) -> None:
    """Refuse to overwrite a file that lacks the harness's `signature` near its start."""
    if signature and path.is_file():
        with path.open("rb") as file:
            if signature in file.read(4096):
                return
    if blocker := path if path.exists() else next(filter(Path.is_file, path.parents), None):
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
