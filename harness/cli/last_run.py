"""Answer a command that repeats the last one, with nothing changed, by printing its output again.

The site is then up to date, so no data is loaded and nothing is scored or written.
"""

import hashlib
import io
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

import msgspec

from harness.files import DRAFT_SUFFIX
from harness.locations import PACKAGE, TEMPLATES
from harness.machine import installation_stamp
from harness.plugins.recorder import digest_of, digests_now
from harness.run.cache import keras_settings, versions
from harness.run.launch import worker_environment
from harness.session import Session

KEY = "last-run"
SITE_FILES = ("index.html", "*/*.html", "*/results.*", f".*{DRAFT_SUFFIX}", f"*/.*{DRAFT_SUFFIX}")


@dataclass(frozen=True)
class _Entry:
    """What is saved of a run: digests of all that it depended on and wrote, and what to print.

    `reads` holds the files and environment variables that the strategies read as they were fitted.
    """

    inputs: str
    data: str
    strategies: str
    outputs: str
    reads: dict[str, str]
    text: str


class LastRun:
    """The cache's entry for the last command that passed. Make this before any data is read."""

    def __init__(self, session: Session, wanted: list[str]) -> None:
        self._session, self._text = session, ""
        self._written: dict[Path, str] = {}
        self._inputs = self._inputs_digest(wanted)
        self._data = self._data_digest()

    def output(self) -> str | None:
        """What the last run printed, if running it again would give the same."""
        with suppress(msgspec.MsgspecError):
            entry = msgspec.json.decode(self._session.cache.get_json(KEY) or b"", type=_Entry)
            if (
                (entry.inputs, entry.data) == (self._inputs, self._data)
                and entry.outputs == self._outputs_digest()
                and entry.reads == digests_now(entry.reads, worker_environment())
                and entry.strategies == self._strategies_digest()
            ):
                return entry.text
        return None

    @contextmanager
    def keeping(self, shown: bool = True) -> Iterator[None]:
        """Keep what is printed inside the block, for a rerun. It is printed now only if `shown`."""
        with redirect_stdout(_Buffer(sys.stdout.isatty())) as buffer:
            yield
        self._text += buffer.getvalue()
        if shown:
            print(buffer.getvalue(), end="", flush=True)

    def wrote(self, page: Path, created: str) -> None:
        """Note a page that this run wrote, and the time that its results bear."""
        self._written[page.with_name("results.json")] = created

    def save(self) -> None:
        """Save the entry, unless the data or this run's results have changed in the meantime."""
        if self._inputs is None or self._data is None or self._data != self._data_digest():
            return
        cache, outputs = self._session.cache, self._outputs_digest()
        with suppress(OSError, UnicodeError):
            if all(time.encode() in file.read_bytes() for file, time in self._written.items()):
                digests = self._inputs, self._data, self._strategies_digest(), outputs
                cache.put_json(KEY, msgspec.json.encode(_Entry(*digests, cache.reads, self._text)))

    def _inputs_digest(self, wanted: list[str]) -> str | None:
        """A digest of the command, the harness and the environment. None if it must always run."""
        options = replace(self._session.options, cache_clear=False)
        if options.metric or options.no_cache or options.lf or options.pdb:
            return None
        own = (path for folder in (PACKAGE, TEMPLATES) for path in folder.rglob("*"))
        files = (path for path in own if path.parent.name != "__pycache__")
        libraries = sys.executable, installation_stamp(), keras_settings()
        environment = sorted(worker_environment().items()), sys.stdout.isatty()
        # Dates are read in the light of today's.
        return _digest(files, options, wanted, libraries, environment, date.today())

    def _data_digest(self) -> str | None:
        """A digest of the files and folders that the options name. None if one is a pipe."""
        options = self._session.options
        named = (*options.data, options.holdout, options.compare)
        given = [Path(os.path.expanduser(name)) for name in named if name is not None]
        given = list(filter(os.path.exists, given))  # not a share of rows, or a known name
        if self._inputs is None or not all(path.is_file() or path.is_dir() for path in given):
            return None
        return _digest([*given, *(inner for path in given for inner in path.rglob("*"))])

    def _strategies_digest(self) -> str:
        found = self._session.collection
        specs = [
            (spec.description, spec.key, spec.cacheable, spec.failure, versions(spec.packages))
            for spec in found.specs
        ]
        return _digest([], specs, [spec.name for spec in found.selected], found.notes)

    def _outputs_digest(self) -> str:
        options = self._session.options
        files = [path for pattern in SITE_FILES for path in Path(options.out).glob(pattern)]
        files += map(Path, filter(None, (options.junitxml, options.save_scores)))
        return _digest(files, self._session.cache.listing(but=KEY))


def _digest(files: Iterable[Path], *values: object) -> str:
    """A digest of the files' names, the places that they link to, their contents and `values`."""
    paths = sorted((str(file), os.path.realpath(file)) for file in files)
    contents = [digest_of(f"file:{place}", {}, Path()) for _, place in paths]
    return hashlib.sha256(ascii((paths, contents, values)).encode()).hexdigest()


class _Buffer(io.StringIO):
    """A buffer that gets colours if the terminal would."""

    def __init__(self, is_terminal: bool) -> None:
        super().__init__()
        self._is_terminal = is_terminal

    def isatty(self) -> bool:
        return self._is_terminal
