"""The cache of predictions on disk, and the versions that go into its keys."""

import hashlib
import io
import json
import os
import platform
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.arrays import Floats, Ints
from harness.description import Failure
from harness.errors import UsageError
from harness.files import remove_abandoned, write_together
from harness.locations import PACKAGE
from harness.machine import CORE_LIBRARIES, installation_stamp, installed_versions
from harness.plugins.recorder import UNTRACKED, Reads, digests_now
from harness.predictions import FitInfo, Predictions

ENTRY = re.compile(r"[0-9a-f]{64}\.(npz|json)|last-(failed|run)\.json")
# The parts of the harness that cannot change a fit, unless through the data, the folds or the seed,
# which are in each key. Everything else is hashed, so a new file cannot be forgotten.
OUTSIDE_FITTING = {
    *("_bundled", "cli", "formats", "read", "report", "score", "serving"),
    *("__init__.py", "__main__.py", "api.py", "errors.py", "files.py", "machine.py"),
    *("options.py", "parsers.py", "pytest_plugin.py", "record.py", "session.py"),
}


@dataclass(frozen=True)
class FitResult:
    """The result of one fit, as it is cached.

    Attributes:
        y_true: The test labels of a `--show-leak` fit, whose test rows are resampled ones.
        permuted: For permutation importance: the test scores, then those with each column permuted.
        own_features: The names of the strategy's `history_features`, which are its last columns.
    """

    predictions: Predictions
    y_true: Ints | None = None
    permuted: Floats | None = None
    own_features: Sequence[str] = ()


class Cache:
    """A folder with one file for each fit. With no `cache_dir`, nothing is read or written.

    An entry lists the files and environment variables that its fit read, and is valid only while
    they are unchanged. `environment` is the workers'.

    Attributes:
        reads: What the entries that were looked up or written depend on, as it was then. It has
            `UNTRACKED` if a rerun would have a fit to make.
        write_error: Why a write failed.
    """

    def __init__(self, cache_dir: str | None, environment: Mapping[str, str]) -> None:
        self._folder = None if cache_dir is None else Path(cache_dir).resolve() / "harness-scores"
        self._environment = environment
        self.reads: dict[str, str] = {}
        self.write_error: str | None = None
        if self._folder is not None:
            if any(path.is_file() for path in (self._folder, *self._folder.parents)):
                raise UsageError(f"--cache-dir: {cache_dir} is a file, or is inside one.")
            remove_abandoned(self._folder)

    def get(self, key: str, check_reads: bool = True) -> FitResult | None:
        """The result, unless it is absent, stale or damaged. Zip's checksums cover every byte."""
        if self._folder is None:
            return None
        try:
            with np.load(self._folder / f"{key}.npz", allow_pickle=False) as entry:
                arrays = dict(entry)
            header = json.loads(arrays.pop("header").tobytes())
            if header["key"] != key or sorted(arrays) != header["arrays"]:
                return None
            probabilities = arrays.get(
                "probabilities", None if header["margin"] else arrays["scores"]
            )
            info = FitInfo(**header["info"])
            predictions = Predictions(
                arrays["scores"], arrays["labels"], probabilities, header["margin"], info
            )
        except Exception:  # damage can surface as nearly any error, and the cure is always a refit
            return None
        if check_reads and not self._is_current(header["reads"]):
            return None
        return FitResult(
            predictions,
            arrays.get("y_true"),
            arrays.get("permuted"),
            header.get("own_features", ()),
        )

    def put(self, key: str, result: FitResult, reads: Reads) -> bool:
        """Save a result, and return whether that worked."""
        if self._folder is None:
            return False
        self.depend_on(reads)
        predictions, written = result.predictions, io.BytesIO()
        parts = vars(result) | vars(predictions)
        if not predictions.margin:
            del parts["probabilities"]  # they are the scores
        arrays: dict[str, Any] = {k: v for k, v in parts.items() if isinstance(v, np.ndarray)}
        header = {
            "key": key,
            "arrays": sorted(arrays),
            "margin": predictions.margin,
            "reads": reads,
            "own_features": list(result.own_features),
        }
        text = json.dumps(header | {"info": asdict(predictions.info)})
        np.savez(written, **arrays, header=np.frombuffer(text.encode(), np.uint8))
        return self._write(f"{key}.npz", written.getvalue())

    def get_array(self, key: str) -> NDArray[Any] | None:
        """The array saved under this SHA-256 digest, unless it is absent or damaged."""
        if self._folder is not None:
            with suppress(Exception), np.load(self._folder / f"{key}.npz") as entry:
                return np.asarray(entry[key])
        return None

    def put_array(self, key: str, array: NDArray[Any]) -> None:
        """Save an array of numbers."""
        written, named = io.BytesIO(), dict[str, Any]({key: array})
        np.savez(written, **named)
        self._write(f"{key}.npz", written.getvalue())

    def get_json(self, key: str) -> bytes | None:
        """The JSON text saved under this key, if any. It may be damaged."""
        with suppress(OSError):
            return None if self._folder is None else (self._folder / f"{key}.json").read_bytes()
        return None

    def put_json(self, key: str, text: bytes) -> None:
        """Save JSON text."""
        self._write(f"{key}.json", text)

    def failure(self, key: str) -> Failure | None:
        """How a strategy last failed. This keeps it on the page, but never replaces a fit."""
        with suppress(TypeError, KeyError):
            entry = self._read(f"{key}.json")
            if self._is_current(entry["reads"]):
                return Failure(*entry["failure"])
        return None

    def put_failure(self, key: str, failure: Failure | None, reads: Reads) -> None:
        """Save how a strategy failed, or with None that it no longer does."""
        if failure is not None:
            public = failure.status, failure.message, failure.traceback
            self._write(f"{key}.json", json.dumps({"failure": public, "reads": reads}).encode())
        elif self._folder is not None:
            with suppress(OSError):
                (self._folder / f"{key}.json").unlink()

    def mark(self, key: str) -> None:
        """Note that the ensemble with this key has been run."""
        if not self.is_marked(key):
            self._write(f"{key}.json", b"true")

    def is_marked(self, key: str) -> bool:
        """Whether the ensemble with this key has been run."""
        return self._read(f"{key}.json") is not None

    def last_failed(self) -> set[str]:
        """The names of the strategies and files that `--lf` reruns."""
        with suppress(TypeError):
            return set(self._read("last-failed.json"))
        return set()

    def update_last_failed(self, failed: set[str], passed: set[str]) -> None:
        """Bring the names for `--lf` up to date."""
        before = self.last_failed()
        if (now := before - passed | failed) != before:
            self._write("last-failed.json", json.dumps(sorted(now)).encode())

    def depend_on(self, reads: Reads) -> None:
        """Add to `reads`. What has changed since it was added cannot be tracked."""
        for label, digest in reads.items():
            if self.reads.setdefault(label, digest) != digest:
                self.reads[UNTRACKED] = ""

    def listing(self, but: str) -> list[tuple[str, int, int]]:
        """The name, size and time of each entry `but` the one with that key."""
        with suppress(OSError):
            paths = (p for p in self._entries() if p.stem != but)
            return sorted((p.name, (s := p.stat()).st_size, s.st_mtime_ns) for p in paths)
        return []

    def clear(self) -> None:
        """Remove every entry, and no file of the user's."""
        for path in self._entries():
            path.unlink(missing_ok=True)

    def _entries(self) -> list[Path]:
        paths = self._folder.glob("*") if self._folder else ()
        return [path for path in paths if ENTRY.fullmatch(path.name)]

    def _is_current(self, reads: Reads) -> bool:
        now = digests_now(reads, self._environment)
        self.depend_on(now)
        return now == reads

    def _read(self, name: str) -> Any:
        with suppress(OSError, ValueError):
            return self._folder and json.loads((self._folder / name).read_bytes())
        return None

    def _write(self, name: str, content: bytes) -> bool:
        if self._folder is None:
            return False
        files = {self._folder / name: content}
        # A folder that already existed may hold the user's own files, which git must still see.
        if not self._folder.parent.exists():
            files[self._folder.parent / ".gitignore"] = b"*\n"
        if not (self._folder / ".gitignore").exists():
            files[self._folder / ".gitignore"] = b"*\n"
        try:
            write_together(files)
        except OSError as error:
            self.write_error = (
                f"Some scores could not be cached, and will be refitted: {error.strerror}"
            )
            return False
        return True


def versions(packages: Iterable[str] = ()) -> dict[str, str]:
    """The versions behind every fit, and those of these importable packages."""
    return _versions(frozenset(packages), installation_stamp())


@cache
def _versions(packages: frozenset[str], stamp: tuple[int, ...]) -> dict[str, str]:
    python = ".".join(platform.python_version_tuple()[:2])
    found = {"python": python, "fitting code": fitting_code_digest()}
    for package in sorted({*CORE_LIBRARIES, *packages} - {"harness"} - sys.stdlib_module_names):
        found |= installed_versions(package)
    return found


def keras_settings() -> list[str]:
    """The settings that Keras reads on import, which is before any read is recorded."""
    settings = Path(os.environ.get("KERAS_HOME") or Path.home() / ".keras", "keras.json")
    config: dict[str, object] = {}
    with suppress(OSError, ValueError):
        config = json.loads(settings.read_bytes())
    backend = os.environ.get("KERAS_BACKEND") or config.get("backend", "tensorflow")
    return [str(backend), str(config.get("floatx", "float32")), str(config.get("epsilon", 1e-07))]


@cache
def fitting_code_digest() -> str:
    """A digest of the harness's own source files that can change a fit."""
    files = sorted(path.relative_to(PACKAGE).as_posix() for path in PACKAGE.rglob("*.py"))
    fitting = (name for name in files if name.partition("/")[0] not in OUTSIDE_FITTING)
    text = "".join((PACKAGE / name).read_text(encoding="utf-8") for name in fitting)
    return hashlib.sha256(text.encode()).hexdigest()[:12]
