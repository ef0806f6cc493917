"""Record what a strategy reads while it loads and fits.

An audit hook sees files, folders, sockets and programs. Python announces neither a test for a file,
an import of a loaded module nor a read of the environment, so those are wrapped meanwhile.
"""

import builtins
import importlib
import os
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache, wraps
from pathlib import Path
from types import FrameType
from typing import Any, Literal

from harness.locations import is_library, is_own_code, is_standard
from harness.plugins.reads import ABSENT, UNKNOWABLE, digest_of

SYSTEM_FOLDERS = ("/proc/", "/sys/", "/dev/")
_WRAPPERS = tuple(str(Path(__file__).with_name(name)) for name in ("recorder.py", "importer.py"))


def caller(importing: bool = False) -> Literal["own", "library", "import"]:
    """Who asks: the user's code, a library at work, or the import system and what it loads."""
    frame: FrameType | None = sys._getframe(1)
    through_library = False
    while frame is not None:
        path = frame.f_code.co_filename
        if not importing and (path == _WRAPPERS[1] or path.startswith("<frozen importlib")):
            return "import"
        if is_own_code(path):
            return "library" if through_library else "own"
        if path not in _WRAPPERS and not is_standard(path):
            if frame.f_code.co_name == "<module>" and frame.f_back is not None:
                return "library" if frame.f_globals["__name__"] == "__main__" else "import"
            through_library = True
        frame = frame.f_back
    return "library"


@dataclass
class InputRecorder:
    """`libraries` are the packages that the user's own code imports.

    Once a library has `copied` the whole environment, its reads say nothing of what it needs.
    """

    reads: dict[str, str] = field(default_factory=dict)
    libraries: set[str] = field(default_factory=set)
    environment: dict[str, str] = field(default_factory=lambda: dict(os.environ))
    folder: Path = field(default_factory=Path.cwd)
    copied: bool = False
    _written: set[str] = field(default_factory=set)
    _busy: threading.local = field(default_factory=threading.local)

    def note(self, label: str) -> None:
        """Record a label as it is now, unless it has been read before."""
        # Code that waits for a file goes on by what it saw last.
        due = label not in self.reads or label.startswith("exists:")
        if due and not getattr(self._busy, "now", False):
            self._busy.now = True
            try:
                self.reads[label] = digest_of(label, self.environment, self.folder)
            finally:
                self._busy.now = False

    def note_path(self, kind: str, given: object) -> None:
        """Record a file, a folder or whether one exists, if it is an input of the user's."""
        if not isinstance(given, str | bytes | os.PathLike):
            return
        path = os.path.abspath(os.fsdecode(given))
        if not (path in self._written or path.startswith(SYSTEM_FOLDERS) or is_library(path)):
            inside = Path(path).is_relative_to(self.folder)
            self.note(f"{kind}:{Path(path).relative_to(self.folder) if inside else path}")

    def hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and not isinstance(arguments[0], int):
            path, _, flags = arguments
            if flags & (os.O_TRUNC | os.O_EXCL):
                self._written.add(os.path.abspath(os.fsdecode(path)))
            elif not flags & os.O_WRONLY and caller() != "import":
                self.note_path("file", path)
        elif event == "sqlite3.connect":
            self.note_path("file", arguments[0])
        elif event in ("os.listdir", "os.scandir"):
            if caller() == "own":
                self.note_path("folder", arguments[0] or ".")
        elif (event == "socket.connect" and isinstance(arguments[1], tuple)) or (
            event in ("subprocess.Popen", "os.system") and caller() == "own"
        ):
            self.reads[UNKNOWABLE] = ""

    def forget_scratch_files(self) -> None:
        """A temporary file that is gone again was the fit's own, whoever wrote it."""
        for label, digest in list(self.reads.items()):
            path = label.partition(":")[2]
            scratch = path.startswith(tempfile.gettempdir()) and digest != ABSENT
            if scratch and not os.path.exists(path):
                del self.reads[label]


_active: list[InputRecorder] = []
EVENTS = {
    *("open", "os.listdir", "os.scandir", "sqlite3.connect"),
    *("socket.connect", "subprocess.Popen", "os.system"),
}


@cache
def _listen() -> None:
    """An audit hook cannot be removed, so there is one for the life of the process."""

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if _active and event in EVENTS:
            with suppress(OSError, ValueError):  # the call itself will say what is wrong
                _active[-1].hear(event, arguments)

    # Their first calls read folders and variables, which no strategy has asked for.
    is_library(os.sep), tempfile.gettempdir()
    sys.addaudithook(hook)


class _Environment(os._Environ):  # type: ignore[type-arg]
    """`os.environ`, telling the active recorder of each read."""

    def __getitem__(self, key: str) -> str:
        if _active and (who := caller()) != "import" and (who == "own" or not _active[-1].copied):
            _active[-1].note(f"env:{key}")
        value: str = super().__getitem__(key)
        return value

    def __iter__(self) -> Iterator[str]:
        if _active and caller() == "own":
            _active[-1].note("variables:")
        elif _active and caller() == "library":
            _active[-1].copied = True
        return super().__iter__()


def _telling(function: Callable[..., Any], tell: Callable[[Any], None]) -> Callable[..., Any]:
    @wraps(function)
    def call(*arguments: Any, **named: Any) -> Any:
        tell(arguments[0] if arguments else None)
        return function(*arguments, **named)

    return call


@contextmanager
def recording() -> Iterator[InputRecorder]:
    """Record everything that is read meanwhile."""
    recorder = InputRecorder()

    def imported(name: str | None) -> None:
        if _active and name and is_own_code(sys._getframe(2).f_code.co_filename):
            _active[-1].libraries.add(name.partition(".")[0])

    def looked_at(path: object) -> None:
        if _active and caller() == "own":
            _active[-1].note_path("exists", path)

    wrapped = [
        (builtins, "__import__", imported),
        (importlib, "import_module", imported),
        (os, "stat", looked_at),
    ]
    originals = [getattr(owner, name) for owner, name, _ in wrapped]
    _listen()
    for (owner, name, tell), original in zip(wrapped, originals, strict=True):
        setattr(owner, name, _telling(original, tell))
    os.environ.__class__ = _Environment
    _active.append(recorder)
    try:
        yield recorder
    finally:
        _active.pop()
        for (owner, name, _), original in zip(wrapped, originals, strict=True):
            setattr(owner, name, original)
        recorder.forget_scratch_files()
