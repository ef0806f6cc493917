"""What a folder of the site holds, and which of its files may be replaced."""

import hashlib
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from harness.errors import UsageError
from harness.files import check_ours
from harness.formats.results import FORMAT, GENERATOR, NotResultsError, Results, read_results
from harness.report import tables

PAGE_SIGNATURE = f'<meta name="generator" content="{GENERATOR}">'
SIGNATURES = {
    "index.html": PAGE_SIGNATURE,
    "explore.html": PAGE_SIGNATURE,
    "results.json": f'"generator": "{GENERATOR}"',
    "results.csv": tables.CSV_SIGNATURE,
    "results.md": tables.MARKDOWN_SIGNATURE,
}
BOARD_FILES = ("index.html", "results.json", "results.csv", "results.md")


@dataclass(frozen=True)
class Folder:
    """One data set's part of the site.

    Attributes:
        explored: The source and the hash of the data on its explore page, if it has one.
        problem: Why its results.json cannot be read.
        later: Whether that is because a later release wrote it.
    """

    path: Path
    results: Results | None = None
    explored: tuple[str, ...] = ()
    problem: str = ""
    later: bool = False

    @classmethod
    def read(cls, path: Path) -> "Folder":
        explored = tuple(_meta(path / "explore.html", "harness-data").split())
        explored = explored if len(explored) == 2 else ()
        try:
            return cls(path, _results(path / "results.json"), explored)
        except NotResultsError as error:
            ours = _head(path / "index.html") + _head(path / "results.json")
            damaged = GENERATOR in ours and (path / "results.json").exists()
            return cls(path, None, explored, str(error) if damaged else "")
        except UsageError as error:
            return cls(path, None, explored, str(error), later=True)

    @property
    def holder(self) -> tuple[str, ...]:
        """The source and the hash of the data that the folder belongs to, if any."""
        if self.results is None:
            return self.explored
        return self.results.dataset.source_id, self.results.dataset.sha256

    @property
    def in_step(self) -> bool:
        """Whether it has a leaderboard and an explore page, both of the same data."""
        return self.results is not None and self.explored[1:] == (self.results.dataset.sha256,)


def check_replaceable(path: Path) -> None:
    """Refuse a file of the user's, and a page that a later release wrote."""
    check_ours(path, SIGNATURES[path.name].encode(), "--out")
    version = _meta(path, "harness-format") if path.suffix == ".html" else ""
    if version.isdecimal() and int(version) > FORMAT:
        raise UsageError(f"{path} has format {version}, from a later release. Upgrade the harness.")


def _results(path: Path) -> Results:
    """A run looks at each folder several times, but need only parse what has changed."""
    digest = b""
    with suppress(OSError):
        digest = hashlib.sha256(path.read_bytes()).digest()
    return _parsed(path, digest)


@lru_cache(maxsize=128)
def _parsed(path: Path, digest: bytes) -> Results:
    return read_results(path)


def _head(path: Path) -> str:
    with suppress(OSError), path.open("rb") as file:
        return file.read(2000).decode(errors="replace")
    return ""


def _meta(page: Path, name: str) -> str:
    found = re.search(rf'<meta name="{name}" content="([\w ]+)">', _head(page))
    return found[1] if found else ""
