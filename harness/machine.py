"""This machine or container: its memory, its processes and its installed libraries."""

import os
import re
import signal
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path

import psutil

from harness.errors import UsageError
from harness.locations import remove_temporary_folders

OWN_CGROUPS = Path("/proc/self/cgroup")
CGROUP_ROOT = Path("/sys/fs/cgroup")
# The libraries behind every fit: each one's name for `import`, and for pip.
CORE_LIBRARIES = {
    "numpy": "numpy",
    "scipy": "scipy",
    "pandas": "pandas",
    "sklearn": "scikit-learn",
    "imblearn": "imbalanced-learn",
}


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


def private_memory(process: psutil.Process) -> int:
    """The bytes that a process holds, without mapped files such as the shared table."""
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


def kill_tree(pid: int) -> None:
    """Kill a process with its descendants and its process group, and clean up after it."""
    with suppress(psutil.Error):
        root = psutil.Process(pid)
        for process in [root, *root.children(recursive=True)]:
            with suppress(psutil.Error):
                process.kill()
    if sys.platform != "win32":
        with suppress(OSError):
            os.killpg(pid, signal.SIGKILL)  # what a crashed worker left is no longer its child
    remove_temporary_folders(pid)


def installation_stamp() -> tuple[int, ...]:
    """A value that changes when a package is installed, upgraded or removed."""
    folders = (path for path in sys.path if path.endswith("-packages") and os.path.isdir(path))
    return tuple(os.stat(folder).st_mtime_ns for folder in folders)


def installed_versions(package: str) -> dict[str, str]:
    """The installed version of each distribution that provides an importable package."""
    return _versions(CORE_LIBRARIES.get(package, package), installation_stamp())


@cache
def _versions(name: str, stamp: tuple[int, ...]) -> dict[str, str]:
    try:
        return {name: metadata.version(name)}
    except metadata.PackageNotFoundError:
        return {each: metadata.version(each) for each in _distributions(stamp).get(name, [])}


@cache
def _distributions(stamp: tuple[int, ...]) -> Mapping[str, list[str]]:
    return metadata.packages_distributions()


def check_libraries() -> None:
    """Refuse a process, such as a notebook's, that still has a library from before an upgrade."""
    for module, name in CORE_LIBRARIES.items():
        loaded = getattr(sys.modules.get(module), "__version__", None)
        if loaded and loaded != (installed := installed_versions(module).get(name, loaded)):
            raise UsageError(
                f"{name} {loaded} is still loaded, but {installed} is installed. Restart Python, "
                "or the notebook's kernel or runtime, and run this again."
            )
