"""Write files whole or not at all."""

import os
import time
import uuid
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from harness.errors import UsageError

UNFINISHED = ".harness-tmp"
ABANDONED_SECONDS = 3600


def write_together(contents: Mapping[Path, bytes]) -> None:
    """Write every file beside its place, then move them all in, so a full disk spoils none."""
    drafts = {path: path.with_name(f".{uuid.uuid4().hex}{UNFINISHED}") for path in contents}
    try:
        for path, draft in drafts.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(contents[path])
        for path, draft in drafts.items():
            os.replace(draft, path)
    finally:
        for draft in drafts.values():
            with suppress(OSError):
                draft.unlink()


def remove_abandoned(folder: Path) -> None:
    """Remove the drafts of runs that were killed, but not those of a run that is going on."""
    for draft in folder.glob(f".*{UNFINISHED}"):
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
    try:
        write_together({path: content})
    except OSError as error:
        raise UsageError(f"{path} cannot be written: {error.strerror}") from None
