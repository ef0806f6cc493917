"""The site's folder. Only files that the harness wrote are ever replaced, and none is deleted."""

import hashlib
import json
import os
import re
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from filelock import FileLock

from harness.data.dataset import Dataset
from harness.errors import UsageError
from harness.files import PartlyWrittenError, drafts_in, write_together
from harness.formats.results import GENERATOR, Results
from harness.report import front, pages, tables
from harness.report.folders import BOARD_FILES, Folder, check_replaceable
from harness.report.tables import printable
from harness.score.history import with_history
from harness.score.records import describe_dataset

Files = dict[Path, str]
JSON_ESCAPES = re.compile(r"(?:\\u[0-9a-f]{4}|\\.)+")


class Site:
    """A folder of leaderboards, one for each data set, under a front page.

    Args:
        out: The folder. It is made when something is first written.

    Attributes:
        notes: What the last write had to pass over, such as a damaged results.json.
    """

    def __init__(self, out: str | os.PathLike[str]) -> None:
        self.root = Path(out)
        self.notes: list[str] = []

    def check(self, dataset: Dataset, names: tuple[str, ...] = BOARD_FILES) -> Path:
        """The data set's folder, if nothing of the user's or of a later release is in the way."""
        return self._checked(dataset, names).path

    def write_board(self, dataset: Dataset, results: Results | Callable[[], Results]) -> Path:
        """Write a data set's leaderboard, and return its page.

        A function is called while the site is locked, so it sees every run that ended before.
        """
        with self._locked():
            folder = self._checked(dataset, BOARD_FILES)
            fresh = results() if callable(results) else results
            about = replace(fresh.dataset, source_id=self.source_id(dataset))
            fresh = replace(fresh, dataset=about)
            text = (board := with_history(fresh, folder.results)).to_text()
            if _printable_json(text) != text:  # history matches names, so clean them before it
                fresh = Results.from_json(json.loads(_printable_json(fresh.to_text())))
                text = (board := with_history(fresh, folder.results)).to_text()
            if folder.problem:
                self.notes.append(f"{folder.problem} It is replaced, and its history starts anew.")
            folder = replace(folder, results=board, problem="")
            self._write(folder, {folder.path / "results.json": text, **_views(folder)})
        return folder.path / "index.html"

    def write_exploration(self, dataset: Dataset, values: Mapping[str, object]) -> Path:
        """Write a data set's explore page, and link its leaderboard to it."""
        with self._locked():
            folder = self._checked(dataset, ("explore.html",))
            folder = replace(folder, explored=(self.source_id(dataset), dataset.digest))
            page = pages.render(
                "explore.html", **values, dataset=describe_dataset(dataset), folder=folder
            )
            files = {folder.path / "explore.html": page}
            if folder.results:
                check_replaceable(folder.path / "index.html")
                files[folder.path / "index.html"] = _views(folder)[folder.path / "index.html"]
            self._write(folder, files)
        return folder.path / "explore.html"

    def source_id(self, dataset: Dataset) -> str:
        """Tells files apart without publishing a path, and survives moving the whole project."""
        origin = dataset.origin or dataset.digest
        if Path(origin).is_absolute():
            with suppress(ValueError):  # another drive
                origin = Path(os.path.relpath(origin, self.root.resolve())).as_posix()
        return hashlib.sha256(os.fsencode(origin)).hexdigest()[:12]

    def _checked(self, dataset: Dataset, names: tuple[str, ...]) -> Folder:
        """Named after the data, with a suffix if a different file already has that folder."""
        name = re.sub(r'[\t\n<>:"/\\|?*]', "-", printable(dataset.name)).strip(". ")[:100]
        name = name.encode(errors="ignore")[:240].decode(errors="ignore") or "data"
        ours = self.source_id(dataset)
        folder = Folder.read(self.root / name)
        holder = folder.holder
        if name == "index.html" or (holder and ours != holder[0] and dataset.digest != holder[1]):
            folder = Folder.read(self.root / f"{name}-{ours[:6]}")
        if folder.later:
            raise UsageError(folder.problem)
        for path in (self.root / "index.html", *(folder.path / each for each in names)):
            check_replaceable(path)
        return folder

    def _write(self, fresh: Folder, files: Files) -> None:
        """results.json moves in first: after a kill, the next write makes the rest from it."""
        found = map(Folder.read, sorted(set(self.root.glob("*/")) - {fresh.path}))
        others = [each for each in found if each.results or each.explored or each.problem]
        self.notes += [
            f"{f.problem} It is left out of the front page." for f in others if f.problem
        ]
        leftovers = drafts_in(self.root)
        for folder in (fresh, *others):
            if drafts := drafts_in(folder.path):
                leftovers += drafts
                with suppress(UsageError):
                    views = _views(folder)
                    for path in views:
                        check_replaceable(path)
                    files = files | views
        files[self.root / "index.html"] = front.front_page([fresh, *others])
        try:
            write_together({path: text.encode(errors="replace") for path, text in files.items()})
        except OSError as error:
            partly = isinstance(error, PartlyWrittenError)
            state = "Part of it is new until the next run" if partly else "It is as it was"
            held = f" ({Path(error.filename2).name})" if error.filename2 else ""
            raise UsageError(
                f"The site cannot be written in {self.root}: {error.strerror}{held}. {state}, and "
                "stored scores will be used again."
            ) from None
        for leftover in leftovers:
            with suppress(OSError):
                leftover.unlink()

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """The lock is kept outside the site, so that it is never published."""
        mark = hashlib.sha256(os.fsencode(f"{Path.home()}{self.root.resolve()}")).hexdigest()[:16]
        with FileLock(Path(tempfile.gettempdir()) / f"{GENERATOR}-{mark}.lock"):
            self.notes = []
            yield


def _printable_json(text: str) -> str:
    """What `json.dumps` wrote, less the control characters, which it holds as escapes."""
    return JSON_ESCAPES.sub(
        lambda run: json.dumps(printable(json.loads(f'"{run[0]}"')))[1:-1], text
    )


def _views(folder: Folder) -> Files:
    """The files that are made from a folder's results."""
    if folder.results is None:
        return {}
    return {
        folder.path / "results.csv": tables.as_csv(folder.results),
        folder.path / "results.md": tables.as_markdown(folder.results),
        folder.path / "index.html": pages.leaderboard_page(folder.results, folder.in_step),
    }
