"""The site's folder. Only files that the harness wrote are ever replaced, and none is deleted."""

import hashlib
import json
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from harness.data.dataset import Dataset
from harness.errors import UsageError
from harness.files import check_ours, remove_abandoned, write_together
from harness.formats.results import GENERATOR, NotResultsError, Results, read_results
from harness.formats.results_json import Json
from harness.report import pages, tables
from harness.report.privacy import publishable

SIGNATURES = {
    "index.html": pages.SIGNATURE,
    "explore.html": pages.SIGNATURE,
    "results.json": f'"generator": "{GENERATOR}"',
    "results.csv": tables.CSV_SIGNATURE,
    "results.md": tables.MARKDOWN_SIGNATURE,
}
BOARD_FILES = ("index.html", "results.json", "results.csv", "results.md")
EXPLORED = re.compile(rb'<meta name="harness-data" content="(\w+) (\w+)">')


class Site:
    def __init__(self, out: str | os.PathLike[str]) -> None:
        self.root = Path(out)

    def check(self, dataset: Dataset, names: tuple[str, ...] = BOARD_FILES) -> Path:
        """The data set's folder, if nothing of the user's is in the way."""
        folder = self._folder(dataset)
        for path in (self.root / "index.html", *(folder / name for name in names)):
            check_ours(path, SIGNATURES[path.name].encode(), "--out")
        if "results.json" in names:
            with suppress(NotResultsError):
                read_results(folder / "results.json")  # never replace a later release's results
        return folder

    def write_board(self, dataset: Dataset, typed: Results) -> Path:
        results = publishable(typed.to_json())
        results["dataset"]["source_id"] = self.source_id(dataset)
        with self._locked():
            folder = self.check(dataset)
            explored = _explored(folder)
            files = {
                "index.html": pages.leaderboard_page(results, explored[1:] == (dataset.digest,)),
                "results.csv": tables.as_csv(Results.from_json(results)),
                "results.md": tables.as_markdown(Results.from_json(results)),
                "results.json": _as_json(results),
            }
            self._write(folder, files, {folder.name: results})
        return folder / "index.html"

    def write_exploration(self, dataset: Dataset, values: Json) -> Path:
        with self._locked():
            folder = self.check(dataset, ("explore.html",))
            board = self._boards().get(folder.name)
            identity = f"{self.source_id(dataset)} {dataset.digest}"
            page = pages.render(
                "explore.html", **values, identity=identity, ranked=board is not None
            )
            files = {"explore.html": page}
            if board is not None:
                self.check(dataset, ("index.html",))
                same = board["dataset"]["sha256"] == dataset.digest
                files["index.html"] = pages.leaderboard_page(board, same)
            self._write(folder, files, {})
        return folder / "explore.html"

    def source_id(self, dataset: Dataset) -> str:
        """Tells files apart without publishing a path, and survives moving the whole project."""
        origin = dataset.origin or dataset.digest
        if Path(origin).is_absolute():
            with suppress(ValueError):  # another drive
                origin = Path(os.path.relpath(origin, self.root.resolve())).as_posix()
        return hashlib.sha256(os.fsencode(origin)).hexdigest()[:12]

    def _folder(self, dataset: Dataset) -> Path:
        """Named after the data, with a suffix if a different file already has that folder."""
        name = re.sub(r'[\x00-\x1f<>:"/\\|?*]', "-", dataset.name).strip(". ")[:100] or "data"
        ours = self.source_id(dataset)
        plain, suffixed = self.root / name, self.root / f"{name}-{ours[:6]}"
        holder = _explored(plain)
        with suppress(UsageError, KeyError):
            about = read_results(plain / "results.json").to_json()["dataset"]
            holder = about["source_id"], about["sha256"]
        taken = holder and ours != holder[0] and dataset.digest != holder[1]
        return suffixed if taken or name == "index.html" else plain

    def _boards(self, skip: Json | None = None) -> dict[str, Json]:
        boards = {}
        for path in sorted(self.root.glob("*/results.json")):
            if path.parent.name not in (skip or {}):
                with suppress(UsageError):
                    boards[path.parent.name] = read_results(path).to_json()
        return boards

    def _write(self, folder: Path, files: dict[str, str], fresh: dict[str, Json]) -> None:
        explored = {p.parent.name for p in self.root.glob("*/explore.html") if _explored(p.parent)}
        explored |= {folder.name} if "explore.html" in files else set()
        contents = {folder / name: text for name, text in files.items()}
        contents[self.root / "index.html"] = pages.front_page(self._boards(fresh) | fresh, explored)
        for place in (self.root, folder):
            remove_abandoned(place)
        try:
            write_together({path: text.encode(errors="replace") for path, text in contents.items()})
        except OSError as error:
            raise UsageError(
                f"The site cannot be written in {self.root}: {error.strerror}. It is as it was, "
                "and stored scores will be used again."
            ) from None

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """The lock is kept outside the site, so that it is never published."""
        mark = hashlib.sha256(os.fsencode(f"{Path.home()}{self.root.resolve()}")).hexdigest()[:16]
        with FileLock(Path(tempfile.gettempdir()) / f"{GENERATOR}-{mark}.lock"):
            yield


def _explored(folder: Path) -> tuple[str, ...]:
    """The source and the hash of the data on a folder's explore page, if it has one."""
    with suppress(OSError), (folder / "explore.html").open("rb") as page:
        if found := EXPLORED.search(page.read(2000)):
            return found[1].decode(), found[2].decode()
    return ()


def _as_json(results: Json) -> str:
    """One line for each strategy: a diff stays readable, and the curves stay small."""
    head = {key: value for key, value in results.items() if key != "strategies"}
    rows = ",\n  ".join(json.dumps(row, allow_nan=False) for row in results["strategies"])
    return (
        f'{json.dumps(head, indent=1, allow_nan=False)[:-2]},\n "strategies": [\n  {rows}\n ]\n}}\n'
    )
