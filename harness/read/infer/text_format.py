"""Choose between a decimal point and a comma, and between day first and month first."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NoReturn

from harness.data.schema import ColumnSchema, Kind, TextFormat
from harness.errors import UsageError
from harness.read.infer.cells import RawColumn, Written
from harness.read.table import RawTable

QUESTIONS = {
    "number": "a decimal or thousands. Pass --decimal . or --decimal ,",
    "date": "day first or month first. Pass --date-order dmy or --date-order mdy",
}
MEANINGS = {
    ".": "a decimal point",
    ",": "a decimal comma",
    "dmy": "the day first",
    "mdy": "the month first",
}


def choice(source: TextFormat | ColumnSchema, kind: Kind) -> str | None:
    """The part of a spelling that bears on a column of this kind."""
    return source.decimal if kind == "number" else source.date_order


def evident(written: Written) -> str | None:
    """The spelling that the cells show, unless they show none or plenty of both."""
    (best, most), (_, fewer) = Counter({"": 0, " ": 0, **written.votes}).most_common(2)
    return best if most > fewer and fewer <= max(1, 0.1 * most) else None


def shared(columns: Iterable[ColumnSchema]) -> TextFormat:
    """What the columns that have a spelling agree on."""
    pairs = [(column.decimal, column.date_order) for column in columns]
    found = [{pair[part] for pair in pairs} - {None} for part in (0, 1)]
    return TextFormat(*(each.pop() if len(each) == 1 else None for each in found))


def presume(table: RawTable, cells: RawColumn, kind: Kind, points: bool) -> str | None:
    """The spelling when nothing shows it: none if it makes no difference, or else a question.

    With `points`, 1.234 is taken as a program would write it.
    """
    written = cells.written(kind)
    if written is None or not written.ambiguous.any():
        return None
    commas = cells.raw[written.ambiguous].astype("str").str.contains(",").any()
    if kind != "number" or commas or not points:
        ask(table, cells, kind)
    return "."


def ask(table: RawTable, cells: RawColumn, kind: Kind, why: str = "") -> NoReturn:
    """Stop at the first cell that can be read in two ways."""
    written = cells.written(kind)
    assert written is not None
    row = int(written.ambiguous.argmax())
    raise UsageError(
        f"{table.unit.capitalize()} {cells.raw.index[row]}, column {cells.name!r}: {why}"
        f"{str(cells.raw.iloc[row]).strip()!r} may be {QUESTIONS[kind]}"
    )


def against(written: Written, used: str | None) -> int:
    """How many cells can be read only in the other way."""
    return sum(count for way, count in written.votes.items() if used not in (None, way))


def check_same_spelling(table: RawTable, read: Mapping[RawColumn, ColumnSchema]) -> None:
    """Stop if new rows are spelt unlike the first, and some cell would be misread for it."""
    leads: dict[RawColumn, int] = {}
    for cells, column in read.items():
        if (written := cells.written(column.kind)) is not None:
            used = choice(column, column.kind)
            leads[cells] = against(written, used) - written.votes.get(used or "", 0)
    for cells, lead in leads.items():
        kind = read[cells].kind
        if not lead:
            lead = sum(other for each, other in leads.items() if read[each].kind == kind)
        written, used = cells.written(kind), choice(read[cells], kind)
        if lead > 1 and used and written is not None and written.ambiguous.any():
            ask(table, cells, kind, f"{MEANINGS[used]} was expected, but other cells differ, so ")
