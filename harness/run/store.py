"""Out-of-fold scores on disk, one file per fit, named by a hash of all that made them."""

import io
import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from harness.errors import UsageError
from harness.files import remove_abandoned, write_together
from harness.run.outcome import Outcome

ENTRY = re.compile(r"[0-9a-f]{64}\.npz|last-failed\.json")


class Store:
    """With no folder, it holds nothing. `trouble` says why a write failed, if one did."""

    def __init__(self, cache_dir: str | None) -> None:
        self._folder = None if cache_dir is None else Path(cache_dir).resolve() / "harness-scores"
        self.trouble: str | None = None
        if self._folder is not None:
            if any(path.is_file() for path in (self._folder, *self._folder.parents)):
                raise UsageError(f"--cache-dir: {cache_dir} is a file, or is inside one.")
            remove_abandoned(self._folder)

    def get(self, key: str, rows: int | None = None) -> Outcome | None:
        """The stored outcome, unless it is absent or damaged. Zip's checksums cover every byte."""
        if self._folder is None:
            return None
        try:
            with np.load(self._folder / f"{key}.npz", allow_pickle=False) as entry:
                arrays = dict(entry)
            facts = json.loads(arrays.pop("facts").tobytes())
            whole = facts.pop("key") == key and sorted(arrays) == facts.pop("arrays")
            outcome = Outcome(**arrays, facts=facts)
        except Exception:  # damage can surface as nearly any error, and the cure is always a refit
            return None
        return outcome if whole and rows in (None, len(outcome.scores)) else None

    def put(self, key: str, outcome: Outcome) -> None:
        if self._folder is None:
            return
        arrays: dict[str, Any] = {
            k: v for k, v in vars(outcome).items() if isinstance(v, np.ndarray)
        }
        facts = json.dumps({**outcome.facts, "key": key, "arrays": sorted(arrays)}).encode()
        written = io.BytesIO()
        np.savez(written, **arrays, facts=np.frombuffer(facts, np.uint8))
        self._write(f"{key}.npz", written.getvalue())

    def last_failed(self) -> set[str]:
        with suppress(OSError, ValueError, TypeError):
            if self._folder is not None:
                return set(json.loads((self._folder / "last-failed.json").read_bytes()))
        return set()

    def note_failures(self, failed: set[str], passed: set[str]) -> None:
        before = self.last_failed()
        if (now := before - passed | failed) != before:
            self._write("last-failed.json", json.dumps(sorted(now)).encode())

    def clear(self) -> None:
        if self._folder is not None:
            for path in self._folder.glob("*"):
                if ENTRY.fullmatch(path.name):
                    path.unlink(missing_ok=True)

    def _write(self, name: str, content: bytes) -> None:
        if self._folder is None:
            return
        files = {self._folder / name: content}
        # A folder that already existed may hold the user's own files, which git must still see.
        for folder in (self._folder.parent, self._folder):
            if not folder.exists() or (
                folder == self._folder and not (folder / ".gitignore").exists()
            ):
                files[folder / ".gitignore"] = b"*\n"
        try:
            write_together(files)
        except OSError as error:
            self.trouble = (
                f"Some scores could not be stored, and will be refitted: {error.strerror}"
            )
