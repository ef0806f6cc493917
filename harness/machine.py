"""What this machine, or the container around this process, has to give."""

from pathlib import Path

import psutil

CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def total_memory() -> int:
    written = (path.read_text().strip() for path in map(Path, CGROUP_LIMITS) if path.is_file())
    return min([psutil.virtual_memory().total, *(int(text) for text in written if text.isdigit())])


def available_memory() -> int:
    return min(
        psutil.virtual_memory().available, total_memory() - psutil.Process().memory_info().rss
    )


def gigabytes(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:,.0f} MB"
