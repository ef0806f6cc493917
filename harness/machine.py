"""What this machine, or the container around this process, has to give."""

import re
from collections.abc import Iterator
from pathlib import Path

import psutil

OWN_CGROUPS = Path("/proc/self/cgroup")
CGROUP_ROOT = Path("/sys/fs/cgroup")


def total_memory() -> int:
    """The machine's memory, or the tightest limit of the control groups around this process."""
    written = (path.read_text().strip() for path in _limit_files() if path.is_file())
    return min([psutil.virtual_memory().total, *(int(text) for text in written if text.isdigit())])


def _limit_files() -> Iterator[Path]:
    lines = OWN_CGROUPS.read_text().splitlines() if OWN_CGROUPS.is_file() else []
    for own in {"/", *(line.split(":", 2)[-1] for line in lines if re.search(":(memory)?:", line))}:
        for group in (Path(own.lstrip("/")), *Path(own.lstrip("/")).parents):
            yield CGROUP_ROOT / group / "memory.max"
            yield CGROUP_ROOT / "memory" / group / "memory.limit_in_bytes"


def own_memory(process: psutil.Process) -> int:
    """What a process holds for itself: not the files that it maps, as the shared table is."""
    held = process.memory_info()
    return int(held.rss - getattr(held, "shared", 0))


def available_memory() -> int:
    """The bytes that this process and its workers could still take."""
    return min(
        psutil.virtual_memory().available, total_memory() - psutil.Process().memory_info().rss
    )


def gigabytes(size: float) -> str:
    """A size in bytes, as people read it."""
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:,.0f} MB"
