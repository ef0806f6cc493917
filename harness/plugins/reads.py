"""What a strategy read, and whether that still holds.

A record maps a label, such as "file:settings.json" or "env:REGION", to a digest.
"""

import hashlib
import os
import stat
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

Reads = Mapping[str, str]
ABSENT = "absent"
UNKNOWABLE = "unknowable:"  # a label that never holds, for a service or a program that was asked


def digest_of(label: str, environment: Mapping[str, str], folder: Path) -> str:
    """What a label stands for now. A relative path starts from `folder`."""
    kind, _, name = label.partition(":")
    if kind == "env":
        return _hashed(environment[name]) if name in environment else ABSENT
    if kind == "variables":
        return _hashed(*sorted(environment))
    try:
        path = folder / name
        about = os.stat(path)
        if kind == "folder":
            return _hashed(*sorted(os.listdir(path)))
        if kind == "file" and stat.S_ISREG(about.st_mode):
            return _file_digest(path, about.st_size, about.st_mtime_ns, about.st_ctime_ns)
    except (OSError, ValueError):
        return ABSENT
    return f"type {stat.S_IFMT(about.st_mode)}"


def still_hold(reads: Reads, environment: Mapping[str, str]) -> bool:
    """Whether everything that was read is as it was."""
    return UNKNOWABLE not in reads and all(
        digest_of(label, environment, Path.cwd()) == digest for label, digest in reads.items()
    )


def _hashed(*texts: str) -> str:
    return hashlib.sha256(os.fsencode("\0".join(texts))).hexdigest()


@lru_cache(4096)
def _file_digest(path: Path, *_: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
