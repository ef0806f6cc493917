"""A file's cells under their column names, before any column has a type."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import pandas as pd

from harness.data.notes import Note
from harness.errors import UsageError, nearest


@dataclass(frozen=True)
class Table:
    """`frame`'s index holds each row's place in the file, counted in `unit`s from 1.

    `separator` is None for data that a program wrote, and empty for a spreadsheet.
    """

    frame: pd.DataFrame
    unit: str = "row"
    separator: str | None = None
    target: str | None = None
    notes: list[Note] = field(default_factory=list)

    def column(self, wanted: str, option: str) -> str:
        """The column that a user means by `wanted`: its name, in any case, or its number."""
        names = list(self.frame.columns)
        alike = [name for name in names if name.casefold() == wanted.strip().casefold()]
        if wanted in names:
            return wanted
        if len(alike) == 1:
            return alike[0]
        if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
            return names[int(wanted) - 1]
        raise UsageError(f"{option}: there is no column {wanted!r}. {nearest(wanted, names)}")


def column_names(cells: Sequence[object], place: str) -> list[str]:
    """Tidy names for a header's cells. A blank cell is named as pandas would name it."""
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
