"""Write the site. Only files that the harness wrote are ever replaced, and none is deleted."""

import hashlib
import json
import os
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, fields, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, Protocol

import msgspec
from filelock import FileLock

from harness.data.dataset import Dataset
from harness.errors import UsageError
from harness.files import PartlyWrittenError, check_overwritable, drafts_in, write_together
from harness.formats.results import FORMAT, GENERATOR, NotResultsError, Results, read_results
from harness.formats.results.run import DatasetRecord
from harness.report import pages, tables
from harness.report.charts import Chart, ChartsByKind, HeatMap
from harness.report.formatting import printable
from harness.report.front import overall_ranking
from harness.score.history import with_history

# The text by which the harness recognises each file as its own.
PAGE_SIGNATURE = f'<meta name="generator" content="{GENERATOR}">'
SIGNATURES = {
    "index.html": PAGE_SIGNATURE,
    "explore.html": PAGE_SIGNATURE,
    "check.html": PAGE_SIGNATURE,
    "results.json": f'"generator": "{GENERATOR}"',
    "explore.json": f'"generator":"{GENERATOR}"',
    "results.csv": tables.CSV_SIGNATURE,
    "results.md": tables.MARKDOWN_SIGNATURE,
}
LEADERBOARD_FILES = ("index.html", "results.json", "results.csv", "results.md")
EXPLORE_FILES = ("explore.html", "explore.json")
SKIPPED_DATA = re.compile(r'<script type="application/json" id="skipped">(.*?)</script>')
JSON_ESCAPES = re.compile(r"(?:\\u[0-9a-f]{4}|\\.)+")


class NamedData(Protocol):
    """What chooses the folder of a data set, or of the rows that `check` scored."""

    @property
    def name(self) -> str: ...
    @property
    def origin(self) -> str | None: ...
    @property
    def digest(self) -> str: ...


@dataclass(frozen=True)
class SkippedData:
    """One of a command's several data sets that could not be "run", or "explored".

    The front page keeps it until that is done, or until that command next has several data sets.
    Its error is not kept, as it may quote a cell or a path.
    """

    name: str
    source_id: str
    action: str


@dataclass(frozen=True)
class StoredCharts:
    """explore.json: the explore page's charts, as the page shows them, for `figures` to draw."""

    generator: str
    format: int
    charts: dict[str, dict[str, Chart]]
    heat_maps: dict[str, dict[str, HeatMap]]

    @classmethod
    def of(cls, found: ChartsByKind) -> "StoredCharts":
        """Keep no more of the data than the page does: points are rounded to its grid."""
        stored = cls(GENERATOR, FORMAT, {}, {})
        for kind, named in found.items():
            for name, chart in named.items():
                if isinstance(chart, HeatMap):
                    stored.heat_maps.setdefault(kind, {})[name] = chart
                else:
                    stored.charts.setdefault(kind, {})[name] = chart.as_shown()
        return stored

    def to_text(self) -> str:
        """The file's text."""
        return _printable_json(json.dumps(self, default=_fields, separators=(",", ":"))) + "\n"


@dataclass(frozen=True)
class DatasetFolder:
    """One data set's folder in the site.

    Attributes:
        explored_data: The source id and the hash of the data on its explore page, if it has one.
        error: Why its results.json cannot be read.
        from_later_release: Whether that is because a later release wrote it.
        checked_data: As `explored_data`, for its page from `check`.
    """

    path: Path
    results: Results | None = None
    explored_data: tuple[str, ...] = ()
    error: str = ""
    from_later_release: bool = False
    checked_data: tuple[str, ...] = ()

    @classmethod
    def read(cls, path: Path) -> "DatasetFolder":
        """Read the folder at `path`, which need not exist."""
        tags = (_meta_tag(path / name, "harness-data") for name in ("explore.html", "check.html"))
        explored, checked = (tuple(tag.split()) if tag.count(" ") == 1 else () for tag in tags)
        folder = cls(path, explored_data=explored, checked_data=checked)
        try:
            return replace(folder, results=_read_results(path / "results.json"))
        except NotResultsError as error:
            heads = _head(path / "index.html") + _head(path / "results.json")
            damaged = GENERATOR in heads and (path / "results.json").exists()
            return replace(folder, error=str(error) if damaged else "")
        except UsageError as error:
            return replace(folder, error=str(error), from_later_release=True)

    def holds_other_data(self, source_id: str, sha256: str) -> bool:
        """Whether it belongs to a data set with another source and another hash."""
        data = self.results and self.results.dataset
        held = (data.source_id, data.sha256) if data else self.explored_data or self.checked_data
        return bool(held) and held[0] != source_id and held[1] != sha256

    @property
    def pages_match(self) -> bool:
        """Whether it has a leaderboard and an explore page, both of the same data."""
        return self.results is not None and self.explored_data[1:] == (self.results.dataset.sha256,)

    def explore_charts(self) -> ChartsByKind:
        """The charts of its explore page, if it has one.

        Raises:
            UsageError: They were not stored, or cannot be read.
        """
        if not self.explored_data:
            return {}
        path = self.path / "explore.json"
        try:
            stored = msgspec.json.decode(path.read_bytes(), type=StoredCharts)
        except (OSError, msgspec.DecodeError):
            raise UsageError(
                f"{path} is missing or damaged, so the explore page's charts are left out. Run "
                "`python -m harness explore` on that data again."
            ) from None
        return {kind: dict(named) for kind, named in (stored.charts | stored.heat_maps).items()}

    def derived_files(self) -> dict[Path, str]:
        """The text of each file that is made from its results."""
        if self.results is None:
            return {}
        return {
            self.path / "results.csv": tables.as_csv(self.results),
            self.path / "results.md": tables.as_markdown(self.results),
            self.path / "index.html": pages.leaderboard_page(self.results, self.pages_match),
        }


class Site:
    """A folder of leaderboards, one for each data set, under a front page.

    Args:
        out: The folder. It is made when something is first written.

    Attributes:
        notes: What the last write had to skip, such as a damaged results.json.
    """

    def __init__(self, out: str | os.PathLike[str]) -> None:
        self.root = Path(out)
        self.notes: list[str] = []

    def folders(self) -> list[DatasetFolder]:
        """The folders that hold something of the harness's, the newest results first."""
        return _newest_first(map(DatasetFolder.read, sorted(self.root.glob("*/"))))

    def check(
        self, dataset: NamedData, names: tuple[str, ...] = LEADERBOARD_FILES
    ) -> DatasetFolder:
        """Find the data set's folder, and check that the files `names` may be written in it.

        The folder is named after the data, with a suffix if a different file already has that name.

        Raises:
            UsageError: A file of the user's or of a later release is in the way.
        """
        name = file_name(dataset.name)
        source_id, folder = self.source_id(dataset), DatasetFolder.read(self.root / name)
        if name == "index.html" or folder.holds_other_data(source_id, dataset.digest):
            folder = DatasetFolder.read(self.root / f"{name}-{source_id[:6]}")
        if folder.from_later_release:
            raise UsageError(folder.error)
        for path in (self.root / "index.html", *(folder.path / each for each in names)):
            _check_replaceable(path)
        return folder

    def write_leaderboard(
        self, dataset: NamedData, results: Results | Callable[[], Results]
    ) -> Path:
        """Write a data set's leaderboard, and return its page.

        A function is called while the site is locked, so it sees every run that ended before.
        """
        with self._locked():
            folder = self.check(dataset)
            new = results() if callable(results) else results
            new = replace(new, dataset=replace(new.dataset, source_id=self.source_id(dataset)))
            text = (merged := with_history(new, folder.results)).to_text()
            if _printable_json(text) != text:  # history matches names, so clean them before it
                new = Results.from_json(json.loads(_printable_json(new.to_text())))
                text = (merged := with_history(new, folder.results)).to_text()
            if folder.error:
                self.notes.append(f"{folder.error} It is replaced, and its history starts anew.")
            folder = replace(folder, results=merged, error="")
            files = {folder.path / "results.json": text, **folder.derived_files()}
            self._write(folder, files, (self.source_id(dataset), "run"))
        return folder.path / "index.html"

    def write_explore_page(self, dataset: Dataset, values: Mapping[str, Any]) -> Path:
        """Write a data set's explore page from its template's `values`, and return the page."""
        with self._locked():
            folder = self.check(dataset, EXPLORE_FILES)
            folder = replace(folder, explored_data=(self.source_id(dataset), dataset.digest))
            page, leaderboard = folder.path / "explore.html", folder.path / "index.html"
            record = DatasetRecord.of(dataset)
            files = {page: pages.render("explore.html", **values, dataset=record, folder=folder)}
            files[folder.path / "explore.json"] = StoredCharts.of(values["figures"]).to_text()
            if folder.results:  # to link to the new page
                _check_replaceable(leaderboard)
                files[leaderboard] = pages.leaderboard_page(folder.results, folder.pages_match)
            self._write(folder, files, (self.source_id(dataset), "explored"))
        return page

    def write_check_page(self, data: NamedData, values: Mapping[str, object]) -> Path:
        """Write the page of `check` from its template's `values`, and return the page."""
        with self._locked():
            folder = self.check(data, ("check.html",))
            folder = replace(folder, checked_data=(self.source_id(data), data.digest))
            page = folder.path / "check.html"
            self._write(folder, {page: pages.render("check.html", **values, folder=folder)})
        return page

    def write_skipped(self, sources: Iterable[str], action: str = "run") -> None:
        """Name on the front page, if there is one, the files of several that were not `action`."""
        paths = [Path(os.path.expanduser(source)) for source in sources]
        new = [SkippedData(p.name, self._origin_id(str(p.resolve())), action) for p in paths]
        with self._locked():
            skipped = [*(each for each in self._skipped() if each.action != action), *new]
            if skipped != self._skipped() and PAGE_SIGNATURE in _head(self.root / "index.html"):
                _check_replaceable(self.root / "index.html")
                self._write_files(self._front_page(self.folders(), skipped))

    def skipped_notes(self) -> list[str]:
        """A sentence on each data set that the front page names as skipped."""
        return _skipped_notes(self._skipped(), self.folders())

    def _skipped(self) -> list[SkippedData]:
        with suppress(OSError, msgspec.DecodeError):
            if found := SKIPPED_DATA.search(
                (self.root / "index.html").read_text("utf-8", "replace")
            ):
                return msgspec.json.decode(found[1], type=list[SkippedData])
        return []

    def source_id(self, dataset: NamedData) -> str:
        """An id of the data's file that publishes no path and survives moving the whole project."""
        return self._origin_id(dataset.origin or dataset.digest)

    def _origin_id(self, origin: str) -> str:
        if Path(origin).is_absolute():
            with suppress(ValueError):  # another drive
                origin = Path(os.path.relpath(origin, self.root.resolve())).as_posix()
        return hashlib.sha256(os.fsencode(origin)).hexdigest()[:12]

    def _write(
        self, updated: DatasetFolder, files: dict[Path, str], done: tuple[str, str] | None = None
    ) -> None:
        """Write `files` and the front page, and finish any earlier write that was killed.

        results.json is replaced first, so that the other files can always be made from it.
        `done` is the source id and the action of any `SkippedData` that this write clears.
        """
        folders = _newest_first([updated, *(f for f in self.folders() if f.path != updated.path)])
        self.notes += [
            f"{f.error} It is left out of the front page."
            for f in folders
            if f.error and f is not updated
        ]
        leftovers = drafts_in(self.root)
        for folder in folders:
            if drafts := drafts_in(folder.path):
                leftovers += drafts
                with suppress(UsageError):
                    derived = folder.derived_files()
                    for path in derived:
                        _check_replaceable(path)
                    files = files | derived
        skipped = [each for each in self._skipped() if (each.source_id, each.action) != done]
        self._write_files(files | self._front_page(folders, skipped))
        for leftover in leftovers:
            with suppress(OSError):
                leftover.unlink()

    def _front_page(
        self, folders: list[DatasetFolder], skipped: list[SkippedData]
    ) -> dict[Path, str]:
        page = pages.render(
            "front.html",
            folders=folders,
            overall=overall_ranking({f.path.name: f.results for f in folders if f.results}),
            skipped=list(map(vars, skipped)),
            skipped_notes=_skipped_notes(skipped, folders),
        )
        return {self.root / "index.html": page}

    def _write_files(self, files: Mapping[Path, str]) -> None:
        try:
            write_together({path: text.encode(errors="replace") for path, text in files.items()})
        except OSError as error:
            partly = isinstance(error, PartlyWrittenError)
            state = "Part of it is new until the next run" if partly else "It is as it was"
            file = f" ({Path(error.filename2).name})" if error.filename2 else ""
            raise UsageError(
                f"The site cannot be written in {self.root}: {error.strerror}{file}. {state}, and "
                "cached scores will be used again."
            ) from None

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """The lock is kept outside the site, so that it is never published."""
        key = hashlib.sha256(os.fsencode(f"{Path.home()}{self.root.resolve()}")).hexdigest()[:16]
        with FileLock(Path(tempfile.gettempdir()) / f"{GENERATOR}-{key}.lock"):
            self.notes = []
            yield


def file_name(text: str) -> str:
    """The text as a name that any file system takes."""
    name = re.sub(r'[\t\n<>:"/\\|?*]', "-", printable(text)).strip(". ")[:100]
    return name.encode(errors="ignore")[:240].decode(errors="ignore") or "data"


def _newest_first(folders: Iterable[DatasetFolder]) -> list[DatasetFolder]:
    used = (f for f in folders if f.results or f.explored_data or f.checked_data or f.error)
    return sorted(used, key=lambda f: f.results.created if f.results else "", reverse=True)


def _skipped_notes(skipped: list[SkippedData], folders: list[DatasetFolder]) -> list[str]:
    earlier = {(f.results.dataset.source_id, "run") for f in folders if f.results}
    earlier |= {(f.explored_data[0], "explored") for f in folders if f.explored_data}
    return [
        f"{each.name} could not be {each.action}, so "
        + (
            "its results are older ones."
            if (each.source_id, each.action) in earlier
            else "it is left out."
        )
        for each in skipped
    ]


def _fields(record: Any) -> dict[str, object]:
    """A dataclass's fields, without those that have their default."""
    values = ((each, getattr(record, each.name)) for each in fields(record))
    return {each.name: value for each, value in values if value != each.default}


def _check_replaceable(path: Path) -> None:
    """Refuse a file of the user's, and a page that a later release wrote."""
    check_overwritable(path, SIGNATURES[path.name].encode(), "--out")
    version = _meta_tag(path, "harness-format") if path.suffix == ".html" else ""
    if version.isdecimal() and int(version) > FORMAT:
        raise UsageError(f"{path} has format {version}, from a later release. Upgrade the harness.")


def _read_results(path: Path) -> Results:
    """A run reads each folder several times, but parses a file again only if it has changed."""
    digest = b""
    with suppress(OSError):
        digest = hashlib.sha256(path.read_bytes()).digest()
    return _cached_results(path, digest)


@lru_cache(maxsize=256)
def _cached_results(path: Path, digest: bytes) -> Results:
    return read_results(path)


def _head(path: Path) -> str:
    with suppress(OSError), path.open("rb") as file:
        return file.read(2000).decode(errors="replace")
    return ""


def _meta_tag(page: Path, name: str) -> str:
    match = re.search(rf'<meta name="{name}" content="([\w ]+)">', _head(page))
    return match[1] if match else ""


def _printable_json(text: str) -> str:
    """Remove control characters from the output of `json.dumps`, which holds them as escapes."""
    return JSON_ESCAPES.sub(
        lambda match: json.dumps(printable(json.loads(f'"{match[0]}"')))[1:-1], text
    )
