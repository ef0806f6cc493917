"""Out-of-fold scores on disk: one file for each fit, with a record of what that fit read."""

import hashlib
import io
import json
import os
import platform
import re
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

from harness.arrays import Floats, Ints
from harness.description import Failure
from harness.errors import UsageError
from harness.files import remove_abandoned, write_together
from harness.locations import PACKAGE
from harness.plugins.reads import Reads, still_hold
from harness.predictions import FitInfo, Predictions

ENTRY = re.compile(r"[0-9a-f]{64}\.(npz|json)|last-failed\.json")


@dataclass(frozen=True)
class FitResult:
    """What one fit leaves behind.

    Attributes:
        truth: The test labels of the leaky comparison, whose test rows are its own.
        permuted: A row of scores as they are, and one with each column shuffled.
    """

    predictions: Predictions
    truth: Ints | None = None
    permuted: Floats | None = None


class Cache:
    """With no folder, it holds nothing. `trouble` says why a write failed, if one did.

    An entry is valid only while its reads hold in the workers' `environment`.
    """

    def __init__(self, cache_dir: str | None, environment: Mapping[str, str]) -> None:
        self._folder = None if cache_dir is None else Path(cache_dir).resolve() / "harness-scores"
        self._environment = environment
        self.trouble: str | None = None
        if self._folder is not None:
            if any(path.is_file() for path in (self._folder, *self._folder.parents)):
                raise UsageError(f"--cache-dir: {cache_dir} is a file, or is inside one.")
            remove_abandoned(self._folder)

    def get(self, key: str, check_reads: bool = True) -> FitResult | None:
        """The outcome, unless it is absent, stale or damaged. Zip's checksums cover every byte."""
        if self._folder is None:
            return None
        try:
            with np.load(self._folder / f"{key}.npz", allow_pickle=False) as entry:
                arrays = dict(entry)
            about = json.loads(arrays.pop("about").tobytes())
            if about["key"] != key or sorted(arrays) != about["arrays"]:
                return None
            own = arrays.get("probabilities", None if about["margin"] else arrays["scores"])
            info = FitInfo(**about["info"])
            predictions = Predictions(
                arrays["scores"], arrays["labels"], own, about["margin"], info
            )
        except Exception:  # damage can surface as nearly any error, and the cure is always a refit
            return None
        if check_reads and not still_hold(about["reads"], self._environment):
            return None
        return FitResult(predictions, arrays.get("truth"), arrays.get("permuted"))

    def put(self, key: str, outcome: FitResult, reads: Reads) -> bool:
        """Whether the outcome could be stored."""
        if self._folder is None:
            return False
        predictions, written = outcome.predictions, io.BytesIO()
        parts = (
            vars(outcome)
            | vars(predictions)
            | ({} if predictions.margin else {"probabilities": None})
        )
        arrays: dict[str, Any] = {k: v for k, v in parts.items() if isinstance(v, np.ndarray)}
        about = {"key": key, "arrays": sorted(arrays), "margin": predictions.margin, "reads": reads}
        text = json.dumps(about | {"info": asdict(predictions.info)})
        np.savez(written, **arrays, about=np.frombuffer(text.encode(), np.uint8))
        return self._write(f"{key}.npz", written.getvalue())

    def failure(self, key: str) -> Failure | None:
        """How a row last failed. It keeps the row on the page, and never stands in for a fit."""
        with suppress(TypeError, KeyError):
            stored = self._read(f"{key}.json")
            if still_hold(stored["reads"], self._environment):
                return Failure(*stored["failure"])
        return None

    def put_failure(self, key: str, failure: Failure | None, reads: Reads) -> None:
        """Note how a row failed, or with None that it no longer does."""
        if failure is not None:
            public = failure.status, failure.message, failure.traceback
            self._write(f"{key}.json", json.dumps({"failure": public, "reads": reads}).encode())
        elif self._folder is not None:
            with suppress(OSError):
                (self._folder / f"{key}.json").unlink()

    def last_failed(self) -> set[str]:
        """The names for --lf."""
        with suppress(TypeError):
            return set(self._read("last-failed.json"))
        return set()

    def note_failures(self, failed: set[str], passed: set[str]) -> None:
        """Bring the names for --lf up to date."""
        before = self.last_failed()
        if (now := before - passed | failed) != before:
            self._write("last-failed.json", json.dumps(sorted(now)).encode())

    def clear(self) -> None:
        """Remove every entry, and no file of the user's."""
        for path in self._folder.glob("*") if self._folder else ():
            if ENTRY.fullmatch(path.name):
                path.unlink(missing_ok=True)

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
            self.trouble = (
                f"Some scores could not be stored, and will be refitted: {error.strerror}"
            )
            return False
        return True


ALWAYS = {
    "numpy": "numpy",
    "scipy": "scipy",
    "pandas": "pandas",
    "sklearn": "scikit-learn",
    "imblearn": "imbalanced-learn",
}
# The packages whose code cannot change a stored score. All else is hashed, so no file is forgotten.
OUTSIDE_FITTING = {"cli", "formats", "read", "report", "score", "serving", "_bundled"}


def versions(packages: Iterable[str] = ()) -> dict[str, str]:
    """The versions behind every fit, and those of these importable packages."""
    found = {"python": ".".join(platform.python_version_tuple()[:2]), "fitting code": _code()}
    for package in sorted({*ALWAYS, *packages} - {"harness"} - sys.stdlib_module_names):
        found |= _installed(package)
    return found


def check_libraries() -> None:
    """Refuse a process, such as a notebook's, that still has a library from before an upgrade."""
    for module, name in ALWAYS.items():
        loaded = getattr(sys.modules.get(module), "__version__", None)
        if loaded is not None and loaded != (installed := _installed(module).get(name, loaded)):
            raise UsageError(
                f"{name} {loaded} is still loaded, but {installed} is installed. Restart Python, "
                "or the notebook's kernel or runtime, and run this again."
            )


def keras_settings() -> list[str]:
    """What Keras reads as it is imported, which is before any strategy is watched."""
    settings = Path(os.environ.get("KERAS_HOME") or Path.home() / ".keras", "keras.json")
    stated: dict[str, object] = {}
    with suppress(OSError, ValueError):
        stated = json.loads(settings.read_bytes())
    backend = os.environ.get("KERAS_BACKEND") or stated.get("backend", "tensorflow")
    return [str(backend), str(stated.get("floatx", "float32")), str(stated.get("epsilon", 1e-07))]


@cache
def _code() -> str:
    files = sorted(path.relative_to(PACKAGE).as_posix() for path in PACKAGE.rglob("*.py"))
    fitting = (name for name in files if name.partition("/")[0] not in OUTSIDE_FITTING)
    text = "".join((PACKAGE / name).read_text(encoding="utf-8") for name in fitting)
    return hashlib.sha256(text.encode()).hexdigest()[:12]


@cache
def _installed(package: str) -> dict[str, str]:
    name = ALWAYS.get(package, package)
    try:
        return {name: metadata.version(name)}
    except metadata.PackageNotFoundError:
        return {name: metadata.version(name) for name in _distributions().get(package, [])}


@cache
def _distributions() -> Mapping[str, list[str]]:
    return metadata.packages_distributions()
