"""Where things are: the bundled strategies and templates, libraries, and the user's own files."""

import os
import platform
import shutil
import sys
import sysconfig
import tempfile
import zlib
from contextlib import suppress
from functools import cache
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
_HOME = PACKAGE / "_bundled" if (PACKAGE / "_bundled").is_dir() else PACKAGE.parent
BUNDLED_STRATEGIES = _HOME / "strategies"
TEMPLATES = _HOME / "templates"
STANDARD_LIBRARY = sysconfig.get_path("stdlib")


def display_path(path: Path) -> str:
    """A path as a user would type it: relative if it is below the working folder."""
    base = _HOME if path.parent == BUNDLED_STRATEGIES else Path.cwd().resolve()
    return path.relative_to(base).as_posix() if path.is_relative_to(base) else str(path)


def public_path(path: str) -> str:
    """A file's name for the site: with no folder, unless that is `strategies`."""
    folder, name = os.path.split(path)
    return f"strategies/{name}" if os.path.basename(folder) == "strategies" else name


def temporary_prefix(pid: int) -> str:
    """How a worker's temporary folders are named, so that they can be found if it is killed."""
    return f"harness-plugin-{zlib.crc32(platform.node().encode()):x}-{pid}-"


def remove_temporary_folders(pid: int) -> None:
    """Remove the temporary folders of a worker that was killed."""
    with suppress(OSError):
        for folder in Path(tempfile.gettempdir()).glob(f"{temporary_prefix(pid)}*"):
            shutil.rmtree(folder, ignore_errors=True)


@cache
def is_library(path: str) -> bool:
    """Whether a file belongs to Python, an installed package or the harness, not to the user."""
    parts = Path(path).parts
    if "_bundled" in parts:
        return False
    installed = "site-packages" in parts or "dist-packages" in parts or path.startswith("<frozen")
    return installed or any(Path(path).is_relative_to(home) for home in _library_folders())


@cache
def is_user_code(path: str) -> bool:
    """Whether a frame's file is the user's: a source file, or a line typed at a prompt."""
    typed = path.startswith(("<stdin", "<ipython", "<python-input"))
    return typed or (path.endswith(".py") and not is_library(path))


@cache
def is_standard(path: str) -> bool:
    """Whether a frame's file is part of Python itself."""
    inside = path.startswith(STANDARD_LIBRARY) and "-packages" not in path
    return inside or path.startswith("<frozen")


@cache
def _library_folders() -> list[Path]:
    """Python, the harness, and any other folder that packages were installed into."""
    folders = (Path(entry) for entry in sys.path if entry and entry != os.getcwd())
    return [Path(STANDARD_LIBRARY), PACKAGE, *(f for f in folders if any(f.glob("*.dist-info")))]
