"""The `RawTable` that every format is read into, and the memory limits on its size."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

import pandas as pd
import psutil

from harness import machine
from harness.data.notes import Note
from harness.errors import UsageError, did_you_mean

BYTES_PER_CELL = 45  # the table, a prepared fold, its over-sampled copy and a model's own
MEMORY_PER_FILE_BYTE = 5


@dataclass(frozen=True)
class RawTable:
    """A file's cells under their column names, before type inference.

    `frame`'s index holds each row's number in the file, from 1, and `unit` says whether that is a
    "line" or a "row". `separator` is None for Parquet and DataFrames, and empty for a spreadsheet.
    `target` is the target column, if the source names one.
    """

    frame: pd.DataFrame
    unit: str = "row"
    separator: str | None = None
    target: str | None = None
    notes: list[Note] = field(default_factory=list)

    def column(self, wanted: str, option: str) -> str:
        """The column that a user means by `wanted`: its name, in any case, or its number."""
        if (name := self._find(wanted)) is None:
            hint = did_you_mean(wanted, self.frame.columns)
            raise UsageError(f"{option}: there is no column {wanted!r}. {hint}")
        return name

    def columns(self, text: str, option: str) -> list[str]:
        """The columns meant by a name, a number, a glob pattern, or several with commas between.

        A column's own name wins, even if it holds a comma or a star.
        """
        if (name := self._find(text)) is not None:
            return [name]
        parts = [part.strip() for part in text.split(",") if part.strip()]
        if len(parts) > 1:
            return list(dict.fromkeys(n for part in parts for n in self.columns(part, option)))
        pattern = parts[0] if parts else text
        names = list(self.frame.columns)
        return (
            [name for name in names if fnmatchcase(name, pattern)]
            or [name for name in names if fnmatchcase(name.casefold(), pattern.casefold())]
            or [self.column(pattern, option)]
        )

    def _find(self, wanted: str) -> str | None:
        if wanted in self.frame.columns:
            return wanted
        names = list(self.frame.columns)
        alike = [name for name in names if name.casefold() == wanted.strip().casefold()]
        if len(alike) == 1:
            return alike[0]
        if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
            return names[int(wanted) - 1]
        return None


def column_names(cells: Sequence[object], place: str) -> list[str]:
    """Clean names for a header's cells. A blank cell is named as pandas would name it."""
    names = [
        " ".join(str(cell).split()).strip('"') or f"Unnamed: {n}" for n, cell in enumerate(cells)
    ]
    seen: dict[str, int] = {}
    for number, name in enumerate(names, 1):
        if seen.setdefault(name, number) != number:
            raise UsageError(
                f"{place}: columns {seen[name]} and {number} are both named {name!r}. "
                "Rename or remove one."
            )
    return names


def _memory() -> int:
    """The machine's memory, or what `ulimit -v` leaves if that is less."""
    total = machine.total_memory()
    if not hasattr(psutil, "RLIMIT_AS"):  # Windows and macOS enforce none
        return total
    process = psutil.Process()
    cap, _ = process.rlimit(psutil.RLIMIT_AS)
    return total if cap < 0 else max(0, min(total, cap - process.memory_info().vms))


def max_bytes() -> int:
    """The largest that a file may be once it is unpacked."""
    return _memory() // MEMORY_PER_FILE_BYTE


def check_bytes(size: int) -> None:
    """Refuse a file that unpacks to more than the limit."""
    if size > max_bytes():
        raise UsageError(
            f"Unpacked, it is over {machine.gigabytes(max_bytes())}, the limit for this machine's "
            "memory. Use fewer rows, Parquet or a larger machine."
        )


def check_cells(rows: int, columns: int) -> None:
    """Refuse a table that a run could not hold."""
    most = _memory() // BYTES_PER_CELL
    if rows * columns > most:
        raise UsageError(
            f"{rows:,} rows of {columns:,} columns are over {most:,} cells, the limit for this "
            "machine's memory. Use fewer rows or columns, or a larger machine."
        )
