"""Record what a strategy reads while it loads and fits, so that the cache can tell if it changed.

An audit hook sees files, folders, sockets and programs. Python has no audit event for a test that a
file exists, an import of a loaded module or a read of the environment, so those calls are wrapped.
What compiled code opens cannot be seen: `syntax.may_read_unseen` tells when that may happen.
"""

import builtins
import hashlib
import importlib
import os
import re
import stat
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache, lru_cache, wraps
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any, Literal
from urllib.parse import unquote, urlsplit

from harness._compat import Environ, environ_name, get_frame
from harness.locations import is_library, is_standard, is_user_code

# From a label, such as "file:settings.json" or "env:REGION", to a digest of what was read.
Reads = Mapping[str, str]
ABSENT = "absent"
UNTRACKED = "untracked:"  # the label of a read that cannot be checked, so its fit is never reused
# pandas and Arrow import one of these each time that they open a Parquet or an HDF5 file.
READER_MODULES = {"pyarrow.parquet", "pyarrow.dataset", "fastparquet", "tables"}


def digest_of(label: str, environment: Mapping[str, str], folder: Path) -> str:
    """A digest of what a label names, as it is now. A relative path starts from `folder`."""
    kind, _, name = label.partition(":")
    if kind == "env":
        return _hashed(environment[name]) if name in environment else ABSENT
    if kind == "variables":
        return _hashed(*sorted(environment))
    try:
        path = folder / name
        status = os.stat(path)
        if kind == "folder":
            return _hashed(*sorted(os.listdir(path)))
        if kind == "file" and stat.S_ISREG(status.st_mode):
            return _file_digest(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    except (OSError, ValueError):
        return ABSENT
    return f"type {stat.S_IFMT(status.st_mode)}"


def digests_now(reads: Reads, environment: Mapping[str, str]) -> Reads:
    """The present digests of what was read. They equal `reads` only if nothing can have changed."""
    tracked = (label for label in reads if label != UNTRACKED)
    return {label: digest_of(label, environment, Path.cwd()) for label in tracked}


def _hashed(*texts: str) -> str:
    return hashlib.sha256(os.fsencode("\0".join(texts))).hexdigest()


@lru_cache(4096)
def _file_digest(path: Path, *_: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


SYSTEM_FOLDERS = ("/proc/", "/sys/", "/dev/")
_WRAPPERS = tuple(str(Path(__file__).with_name(name)) for name in ("recorder.py", "importer.py"))


def caller(importing: bool = False) -> Literal["user", "library", "import"]:
    """Who made this call: the user's code, a library, or an import that is under way."""
    frame: FrameType | None = get_frame(1)
    through_library = False
    while frame is not None:
        path = frame.f_code.co_filename
        if not importing and (path == _WRAPPERS[1] or path.startswith("<frozen importlib")):
            return "import"
        if is_user_code(path):
            return "library" if through_library else "user"
        if path not in _WRAPPERS and not is_standard(path):
            if frame.f_code.co_name == "<module>" and frame.f_back is not None:
                return "library" if frame.f_globals["__name__"] == "__main__" else "import"
            through_library = True
        frame = frame.f_back
    return "library"


@dataclass
class InputRecorder:
    """The record of what one task reads.

    Attributes:
        reads: A digest of each file, folder and environment variable that was read.
        libraries: The packages that the user's own code imports.
        copied_environment: Whether a library has gone through all of `os.environ`, after which its
            reads say nothing of what it needs.
        unseen: Whether compiled code or a child process may have opened a file.
    """

    reads: dict[str, str] = field(default_factory=dict)
    libraries: set[str] = field(default_factory=set)
    environment: dict[str, str] = field(default_factory=lambda: dict(os.environ))
    folder: Path = field(default_factory=Path.cwd)
    copied_environment: bool = False
    unseen: bool = False
    _written: set[str] = field(default_factory=set)
    _busy: threading.local = field(default_factory=threading.local)

    def record(self, label: str) -> None:
        """Record a label as it is now, unless it has been read before."""
        # Code that waits for a file to appear acts on what it saw last.
        due = label not in self.reads or label.startswith("exists:")
        if due and not getattr(self._busy, "now", False):
            self._busy.now = True
            try:
                self.reads[label] = digest_of(label, self.environment, self.folder)
            finally:
                self._busy.now = False

    def record_path(self, kind: str, given: object) -> None:
        """Record a file, a folder or whether one exists, if it is an input of the user's."""
        if not isinstance(given, str | bytes | os.PathLike):
            return
        path = os.path.abspath(os.fsdecode(given))
        if kind == "file" and path in sys.path:
            return  # the first look-up of a package's version tries each as a zip file
        if not (path in self._written or path.startswith(SYSTEM_FOLDERS) or is_library(path)):
            inside = Path(path).is_relative_to(self.folder)
            self.record(f"{kind}:{Path(path).relative_to(self.folder) if inside else path}")

    def on_audit_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and not isinstance(arguments[0], int):
            path, _, flags = arguments
            if flags & (os.O_TRUNC | os.O_EXCL):
                self._written.add(os.path.abspath(os.fsdecode(path)))
            elif not flags & os.O_WRONLY and caller() != "import":
                self.record_path("file", path)
        elif event == "sqlite3.connect":
            for path in _database_files(os.fsdecode(arguments[0])):
                self.record_path("file", path)
        elif event == "exec":  # a module that is loaded by its path, and so not by the importer
            path = getattr(arguments[0], "co_filename", "")
            if is_user_code(path) and get_frame(2).f_code.co_filename != _WRAPPERS[1]:
                self.record_path("file", path)
        elif event in ("os.listdir", "os.scandir"):
            if caller() == "user":
                self.record_path("folder", arguments[0] or ".")
        elif (event == "socket.connect" and isinstance(arguments[1], tuple)) or (
            event in ("subprocess.Popen", "os.system") and caller() == "user"
        ):
            self.reads[UNTRACKED] = ""

    def forget_temporary_files(self) -> None:
        """Drop the temporary files that are gone again, as they were not inputs."""
        for label, digest in list(self.reads.items()):
            path = label.partition(":")[2]
            temporary = path.startswith(tempfile.gettempdir()) and digest != ABSENT
            if temporary and not os.path.exists(path):
                del self.reads[label]


def _database_files(name: str) -> list[str]:
    """The file that a SQLite name or URI stands for, and the log that holds its latest writes."""
    if name.startswith("file:"):
        name = re.sub(r"^/(?=[A-Za-z]:)", "", unquote(urlsplit(name).path))
    return [] if name in ("", ":memory:") else [name, f"{name}-wal"]


_active: list[InputRecorder] = []
EVENTS = {
    *("open", "os.listdir", "os.scandir", "sqlite3.connect", "exec"),
    *("socket.connect", "subprocess.Popen", "os.system"),
}


@cache
def _install_audit_hook() -> None:
    """An audit hook cannot be removed, so there is one for the life of the process."""

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if _active and event in EVENTS:
            with suppress(OSError, ValueError):  # the call itself will say what is wrong
                _active[-1].on_audit_event(event, arguments)

    # Their first calls read folders and variables, which no strategy has asked for.
    is_library(os.sep), tempfile.gettempdir()
    sys.addaudithook(hook)


class _RecordingEnviron(Environ):  # type: ignore[type-arg]
    """The class of `os.environ` in a worker. It reports each read to the active recorder."""

    def __getitem__(self, key: str) -> str:
        if (
            _active
            and (who := caller()) != "import"
            and (who == "user" or not _active[-1].copied_environment)
        ):
            _active[-1].record(f"env:{environ_name(self, key)}")
        value: str = super().__getitem__(key)
        return value

    def __iter__(self) -> Iterator[str]:
        if _active and caller() == "user":
            _active[-1].record("variables:")
        elif _active and caller() == "library":
            _active[-1].copied_environment = True
        return super().__iter__()


def _report_calls(owner: ModuleType, name: str, report: Callable[[Any], None]) -> None:
    """Replace a module's function by one that first reports its first argument."""
    function = getattr(owner, name)

    @wraps(function)
    def wrapper(*arguments: object, **named: object) -> object:
        if named.get("dir_fd") is None:
            report(arguments[0] if arguments else None)
        return function(*arguments, **named)

    wrapper.__module__, wrapper.__qualname__ = owner.__name__, name  # to be pickled by this name
    setattr(owner, name, wrapper)


@contextmanager
def recording() -> Iterator[InputRecorder]:
    """Record everything that is read inside the `with` block."""
    recorder = InputRecorder()

    def imported(name: str | None) -> None:
        if _active and name and is_user_code(get_frame(2).f_code.co_filename):
            _active[-1].libraries.add(name.partition(".")[0])
        elif _active and name in READER_MODULES and caller() != "import":
            _active[-1].unseen = True

    def checked_path(path: object) -> None:
        if _active and caller() == "user":
            _active[-1].record_path("exists", path)

    wrapped = [
        (builtins, "__import__", imported),
        (importlib, "import_module", imported),
        *((os, name, checked_path) for name in ("stat", "lstat", "access")),
    ]
    if sys.platform == "win32":  # there, these do not call `os.stat`
        wrapped += [(os.path, n, checked_path) for n in ("exists", "lexists", "isfile", "isdir")]
    originals = [getattr(owner, name) for owner, name, _ in wrapped]
    _install_audit_hook()
    for owner, name, report in wrapped:
        _report_calls(owner, name, report)
    os.environ.__class__ = _RecordingEnviron
    _active.append(recorder)
    try:
        yield recorder
    finally:
        _active.pop()
        for (owner, name, _), original in zip(wrapped, originals, strict=True):
            setattr(owner, name, original)
        recorder.forget_temporary_files()
