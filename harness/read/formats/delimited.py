"""Read CSV and other delimited text: detect the dialect, then parse the cells as text."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from harness.arrays import Ints
from harness.errors import UsageError
from harness.options import ReadOptions
from harness.read.formats.header import (
    HEAD_ROWS,
    NUMBER_LIKE,
    HeaderLayout,
    Record,
    find_layout,
    name_columns,
)
from harness.read.table import RawTable, check_cells

SEPARATORS = ",;\t|"
SAMPLE_LINES = 50
SAMPLE_WIDTH = 500  # characters of each line
LONGEST_CELL = 2**31 - 1
LINE_BREAK = r"\r\n?|\n"
BLOCK_BYTES = 1 << 22
LONGEST_ROW = 1 << 28


@dataclass(frozen=True)
class Dialect:
    """The separator and quote character of a delimited file. With no `quote`, quotes are text."""

    separator: str
    quote: str = '"'

    def split(self, lines: Iterable[str], strict: bool = False) -> Iterator[list[str]]:
        """The standard library's reader, for the rows of `lines`."""
        csv.field_size_limit(LONGEST_CELL)
        return csv.reader(
            lines,
            delimiter=self.separator,
            quotechar=self.quote or None,
            quoting=csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
            skipinitialspace=True,
            strict=strict,
        )


def find_dialect(lines: list[str], stated: str | None) -> Dialect:
    """The dialect of a file that starts with these lines."""
    if stated:
        return Dialect(stated)
    if lines and (declared := re.fullmatch(r'"?sep=(.)"?\s*', lines[0])):
        return Dialect(declared[1])
    filled = [line for line in lines if line.strip() and not line.startswith("#")] or lines
    # What is in quotes says nothing of the separator, and a sample might end inside them.
    text = re.sub(r'(?<![^\s,;|])"(?:[^"]|"")*"(?![^\s,;|])', '"x"', "".join(filled))
    rows = text.splitlines()[:SAMPLE_LINES]
    sample = "\n".join(row[:SAMPLE_WIDTH] for row in rows)
    marks = [mark for mark in SEPARATORS if mark in sample] or [" "]
    marks = [mark for mark in marks if len({row.count(mark) for row in rows}) == 1] or marks
    if len(marks) == 1 and "'" not in sample:
        return Dialect(marks[0])
    from clevercsv import Detector  # takes seconds on a wide file

    found = Detector().detect(sample, delimiters=marks)
    if found is None or not found.delimiter:
        raise UsageError("No separator splits the lines into columns. Name it with --sep.")
    return Dialect(found.delimiter, "'" if found.quotechar == "'" else '"')


def _quotes_are_text(text: bytes, dialect: Dialect) -> bool:
    """Whether a file with tabs or bars was written with no quoting, as such files often are.

    A cell then starts with a quote that does not end it, and yet each line is a whole row.
    """
    if dialect.separator not in "\t|" or dialect.quote.encode() not in text:
        return False
    mark, quote = dialect.separator, dialect.quote
    rest = rf"(?:[^{quote}\r\n]++|{quote}{quote})*+{quote} *(?![^{mark}\r\n])"
    if not re.search(rf"{quote}(?<![^{mark}\r\n]{quote})(?!{rest})".encode(), text):
        return False
    widths = [line.count(mark.encode()) for line in text.splitlines() if line.strip()]
    first = widths.index(widths[-1])  # a title may come before the header
    return widths[-1] > 0 and first < len(widths) / 2 and len(set(widths[first:])) == 1


def _records(lines: Iterable[str], dialect: Dialect) -> Iterator[Record]:
    """Each row that is not blank, with the line on which it starts."""
    spanned: list[str] = []

    def remembered() -> Iterator[str]:
        for text in lines:
            spanned.append(text)
            yield text

    line = 1
    for cells in dialect.split(remembered()):
        if len(spanned) > 1:
            _check_quotes_close(spanned, line, dialect)
        if any(map(str.strip, cells)):
            yield line, cells
        line += len(spanned)
        spanned.clear()


def _check_quotes_close(lines: list[str], line: int, dialect: Dialect) -> None:
    """Refuse a row of several lines that is really several rows, swallowed by a stray quote."""
    try:
        width = len(next(dialect.split(lines, strict=True)))
    except csv.Error:
        pass
    else:
        # Two stray quotes make a valid cell, but each of its lines looks like a whole row.
        apart = (text.replace(dialect.quote, "").split(dialect.separator) for text in lines)
        shapes = {tuple(bool(NUMBER_LIKE.fullmatch(c.strip())) for c in cells) for cells in apart}
        shape = shapes.pop()
        if shapes or len(shape) != width or not any(shape):
            return
    raise UsageError(
        f"Line {line}, column {len(next(dialect.split(lines[:1])))}: a quote opens and runs on "
        "over the next rows. Close it or remove it."
    )


def read_delimited(text: bytes, options: ReadOptions) -> RawTable:
    """Parse UTF-8 text. Each row is indexed by the line on which it starts."""

    def lines() -> io.TextIOWrapper:
        return io.TextIOWrapper(io.BytesIO(text), "utf-8", newline="")

    dialect = find_dialect(list(islice(lines(), HEAD_ROWS)), options.sep)
    if not dialect.separator.isascii():  # Arrow splits at one byte
        text, dialect = text.replace(dialect.separator.encode(), b"\x1f"), Dialect("\x1f")
    if _quotes_are_text(text, dialect):
        dialect = Dialect(dialect.separator, quote="")
    layout = find_layout(list(islice(_records(lines(), dialect), HEAD_ROWS)), options)
    start = sum(len(line.encode()) for line in islice(lines(), layout.first_line - 1))
    end = len(text)
    while text[end - 1] in b"\r\n\x1a":
        end -= 1
    count = text.count(b"\n", start, end) + 1
    if text.find(b"\r", start, end) >= 0:
        count += text.count(b"\r", start, end) - text.count(b"\r\n", start, end)
    check_cells(count, layout.width)
    frame = _read_body(memoryview(text)[start:end], count, dialect, layout)
    return RawTable(name_columns(frame, layout), "line", dialect.separator, notes=layout.notes)


def _read_body(
    text: memoryview, line_count: int, dialect: Dialect, layout: HeaderLayout
) -> pd.DataFrame:
    first = layout.first_line
    places: pd.Index[int] = pd.RangeIndex(first, first + line_count)
    table = None
    with suppress(pa.ArrowInvalid):
        table = _parse(text, dialect, layout.width, None)
    if table is None or table.num_rows != line_count:
        ragged: dict[int, str] = {}
        table = _parse(text, dialect, layout.width, ragged)
        table, starts = _with_ragged_rows(table, ragged, text, dialect, layout)
        places = pd.Index(starts)
    columns = (pd.array(column, dtype="str") for column in table.columns)
    return pd.DataFrame(dict(enumerate(columns)), places, copy=False)


def _parse(
    text: memoryview, dialect: Dialect, width: int, ragged: dict[int, str] | None
) -> pa.Table:
    """Arrow's table of the rows, at its quickest if each line is a row of the full width.

    Given `ragged`, a row may span lines, and those of another width go there by their position.
    """

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        assert ragged is not None
        ragged[row.number - 1] = row.text
        return "skip"

    names = [str(number) for number in range(width)]
    return pyarrow.csv.read_csv(
        pa.BufferReader(text),
        pyarrow.csv.ReadOptions(
            column_names=names,
            use_threads=ragged is None,  # threads do not know a row's position
            block_size=BLOCK_BYTES if ragged is None else min(len(text) + 1, LONGEST_ROW),
        ),
        pyarrow.csv.ParseOptions(
            delimiter=dialect.separator,
            quote_char=dialect.quote or False,
            newlines_in_values=ragged is not None,
            ignore_empty_lines=False,
            invalid_row_handler=None if ragged is None else set_aside,
        ),
        pyarrow.csv.ConvertOptions(
            check_utf8=False,
            column_types=dict.fromkeys(names, pa.large_string()),
            null_values=[""],
            strings_can_be_null=True,
        ),
    )


def _with_ragged_rows(
    table: pa.Table,
    ragged: dict[int, str],
    text: memoryview,
    dialect: Dialect,
    layout: HeaderLayout,
) -> tuple[pa.Table, Ints]:
    """All the rows in order, and the line on which each starts."""
    is_ragged = np.zeros(table.num_rows + len(ragged), dtype=bool)
    is_ragged[list(ragged)] = True
    spans = np.ones(len(is_ragged), dtype=np.int64)
    spans[is_ragged] += _line_breaks(pa.array(ragged.values(), pa.large_string()))
    if spans.sum() != len(lines := bytes(text).splitlines(keepends=True)):
        spans[~is_ragged] += sum(map(_line_breaks, table.columns))
    starts = np.cumsum(spans) - spans
    for start, span in zip(starts[spans > 1], spans[spans > 1], strict=True):
        spanned = [line.decode() for line in lines[start : start + span]]
        _check_quotes_close(spanned, layout.first_line + start, dialect)
    starts += layout.first_line
    if ragged:
        texts = zip(starts[is_ragged], ragged.values(), strict=True)
        rows = [_pad_row(next(dialect.split([row]), []), line, layout) for line, row in texts]
        fixed = pa.table(list(zip(*rows, strict=True)), schema=table.schema)
        order = np.argsort(np.concatenate([np.flatnonzero(~is_ragged), np.flatnonzero(is_ragged)]))
        table = pa.concat_tables([table, fixed]).take(order)
    return table, starts


def _line_breaks(cells: pa.Array) -> Ints:
    return np.asarray(pc.count_substring_regex(cells, LINE_BREAK).fill_null(0))


def _pad_row(cells: list[str], line: int, layout: HeaderLayout) -> list[str | None]:
    """A row at the usual width. Only blank cells may be missing from its end, or lie beyond it."""
    named, width = len(layout.names), layout.width
    if any(map(str.strip, cells)) and (len(cells) < named or any(map(str.strip, cells[width:]))):
        raise UsageError(
            f"Line {line} has {len(cells)} cells where there are {named} columns: it goes wrong by "
            f"column {min(len(cells), named) + 1}. Fix or remove the line, or name another "
            "separator with --sep."
        )
    return [cell or None for cell in (cells + [""] * width)[:width]]
