"""Find the header among a table's first rows, below any title, and name the columns."""

import re
from dataclasses import dataclass, field
from statistics import median, mode

import numpy as np
import pandas as pd

from harness.data.notes import Note
from harness.errors import UsageError
from harness.options import ReadOptions
from harness.read.infer.texts import MISSING_NUMBER
from harness.read.table import column_names

HEAD_ROWS = 120
SAMPLE_COLUMNS = 100  # of a wider table, this many, evenly spread, tell the header from the data
NUMBER_LIKE = re.compile(r"[^\w]{0,3}\d[\d.,:/ '\xa0\u202f-]*([eE][+-]?\d+)?[^\w]{0,3}")

Record = tuple[int, list[str]]  # a line number and its cells


@dataclass(frozen=True)
class HeaderLayout:
    """A table's column names, and the line on which its data starts.

    `width` is the usual number of cells in a row. Trailing blank cells may take it past `names`.
    """

    names: list[str]
    width: int
    first_line: int
    notes: list[Note] = field(default_factory=list)


def find_layout(head: list[Record], options: ReadOptions) -> HeaderLayout:
    """The names, and where the data starts, from the first rows that are not blank."""
    rows = [list(map(str.strip, cells)) for _, cells in head]
    lines = [line for line, _ in head]
    if len(rows) < 2:
        raise UsageError("There is no row of data.")
    if max(map(len, rows)) < 2:
        raise UsageError("There is only one column. Name the separator with --sep.")
    body = rows[len(rows) // 2 :]
    width = mode(map(len, body))
    usual = median(map(_filled, body))
    full = [  # the rows that are filled about as well as the data, unlike a title or a comment
        number
        for number, row in enumerate(rows)
        if _filled(row) >= max(2, 0.6 * usual)
        and (len(row) == width or not row[0].startswith("# "))
    ] or [0]
    if options.no_header:
        first = next((n for n, row in enumerate(rows) if len(row) == width), full[0])
        return HeaderLayout([f"c{number + 1}" for number in range(width)], width, lines[first])
    if options.header_line is None:
        header, last = _header_rows(rows, full, body, lines)
    elif options.header_line in lines:
        header = last = lines.index(options.header_line)
    else:
        raise UsageError(f"--header-line: line {options.header_line} is blank or too far down.")
    if last + 1 == len(rows):
        raise UsageError("There is a header but no row of data.")
    cells = [rows[header][0].removeprefix("# "), *rows[header][1:]]  # as NumPy writes it
    while len(cells) > width and not cells[-1]:
        cells.pop()
    notes = []
    if last > 0:
        text = f"The header is line {lines[header]} and the rows start at line {lines[last + 1]}."
        notes.append(Note("header", f"{text} --header-line chooses another."))
    names = column_names(cells, f"Line {lines[header]}")
    return HeaderLayout(names, max(width, len(names)), lines[last + 1], notes)


def _header_rows(
    rows: list[list[str]], full: list[int], body: list[list[str]], lines: list[int]
) -> tuple[int, int]:
    """The row that holds the names, and the last row above the data.

    A header has words over the columns of numbers. Unlike data, its words do not recur below.
    """
    width = max(map(len, body))
    sampled = range(0, width, max(1, width // SAMPLE_COLUMNS))
    numeric = [n for n in sampled if _mostly_numbers([row[n] for row in body if n < len(row)])]

    def words(row: list[str]) -> int:
        return sum(_is_word(row[n]) for n in numeric if n < len(row))

    def recurring_words(row: list[str]) -> int:
        below = [other for other in rows[full[0] + 1 :] if other != row]
        return sum(
            _is_word(row[n]) and any(other[n : n + 1] == [row[n]] for other in below)
            for n in sampled
            if n < len(row)
        )

    header_like: list[int] = []
    for order, number in enumerate(full[:20]):
        row = rows[number]
        if 2 * words(row) > len(numeric) and not (
            header_like and (len(numeric) < 2 or recurring_words(row))
        ):
            header_like.append(number)
        elif header_like or order > 8:
            break
    if header_like and (header_like[0] == full[0] or not recurring_words(rows[full[0]])):
        return max(reversed(header_like), key=lambda n: len(set(rows[n]) - {""})), header_like[-1]
    first = rows[full[0]]
    named = sum(map(_is_word, first[:: sampled.step]))
    numbered = first == [str(number) for number in range(len(first))]
    if numbered or 2 * recurring_words(first) < named or len(first) < min(map(len, body)):
        return full[0], full[0]
    raise UsageError(
        f"Line {lines[full[0]]} looks like data, not column names. Pass --no-header, or "
        f"--header-line {lines[full[0]]} if it is the header."
    )


def _filled(row: list[str]) -> int:
    return len(row) - row.count("")


def _is_word(cell: str) -> bool:
    return cell.casefold() not in MISSING_NUMBER and not NUMBER_LIKE.fullmatch(cell)


def _mostly_numbers(cells: list[str]) -> bool:
    present = [cell for cell in cells if cell.casefold() not in MISSING_NUMBER]
    return bool(present) and sum(map(_is_word, present)) <= 0.1 * len(present)


def name_columns(frame: pd.DataFrame, layout: HeaderLayout) -> pd.DataFrame:
    """The body under its names, without blank rows, unnamed blank columns or repeated headers."""
    names = layout.names
    for number in range(len(names), frame.shape[1]):
        if (filled := _stripped(frame.iloc[:, number]) != "").any():
            raise UsageError(
                f"Line {filled.idxmax()}, column {number + 1}: there is a value, but the header "
                f"names only {len(names)} columns. Add the missing name, or check --sep."
            )
    frame = frame.iloc[:, : len(names)].set_axis(names, axis=1)
    unnamed = [name for name in names if name.startswith("Unnamed: ")]
    frame = frame.drop(columns=[name for name in unnamed if (_stripped(frame[name]) == "").all()])
    skipped = np.arange(len(frame))
    for name in frame.columns:
        cells = frame[name].iloc[skipped] if len(skipped) < len(frame) else frame[name]
        skipped = skipped[_stripped(cells).isin(["", name])]
        if not len(skipped):
            return frame
    if len(skipped) == len(frame):
        raise UsageError("There is a header but no row of data.")
    return frame.drop(index=frame.index[skipped])


def _stripped(cells: pd.Series) -> "pd.Series[str]":
    return cells.astype("str").str.strip().fillna("")
