"""Delimited text to a `RawTable` of text cells."""

import io
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from harness.arrays import Ints
from harness.errors import UsageError
from harness.options import ReadOptions
from harness.read import limits
from harness.read.formats.dialect import Dialect, check_quotes_close, find_dialect, records
from harness.read.formats.header import HEAD_ROWS, HeaderLayout, find_layout, name_columns
from harness.read.table import RawTable

LINE_BREAK = r"\r\n?|\n"
BLOCK_BYTES = 1 << 22
LONGEST_ROW = 1 << 28


def read_delimited(text: bytes, options: ReadOptions) -> RawTable:
    """`text` is UTF-8. Each row's place is the line on which it starts."""

    def lines() -> io.TextIOWrapper:
        return io.TextIOWrapper(io.BytesIO(text), "utf-8", newline="")

    dialect = find_dialect(list(islice(lines(), HEAD_ROWS)), options.sep)
    if not dialect.separator.isascii():  # Arrow splits at one byte
        text, dialect = text.replace(dialect.separator.encode(), b"\x1f"), Dialect("\x1f")
    layout = find_layout(list(islice(records(lines(), dialect), HEAD_ROWS)), options)
    start = sum(len(line.encode()) for line in islice(lines(), layout.first_line - 1))
    end = len(text)
    while text[end - 1] in b"\r\n\x1a":
        end -= 1
    count = text.count(b"\n", start, end) + 1
    if text.find(b"\r", start, end) >= 0:
        count += text.count(b"\r", start, end) - text.count(b"\r\n", start, end)
    limits.check_cells(count, layout.width)
    frame = _body(memoryview(text)[start:end], count, dialect, layout)
    return RawTable(name_columns(frame, layout), "line", dialect.separator, notes=layout.notes)


def _body(
    text: memoryview, line_count: int, dialect: Dialect, layout: HeaderLayout
) -> pd.DataFrame:
    first = layout.first_line
    places: pd.Index[int] = pd.RangeIndex(first, first + line_count)
    table = None
    with suppress(pa.ArrowInvalid):
        table = _parse(text, dialect, layout.width, None)
    if table is None or table.num_rows != line_count:
        uneven: dict[int, str] = {}
        table = _parse(text, dialect, layout.width, uneven)
        table, starts = _with_uneven_rows(table, uneven, text, dialect, layout)
        places = pd.Index(starts)
    columns = (pd.array(column, dtype="str") for column in table.columns)
    return pd.DataFrame(dict(enumerate(columns)), places, copy=False)


def _parse(text: memoryview, dialect: Dialect, width: int, uneven: dict[int, str] | None) -> Any:
    """Arrow's table of the rows, at its quickest if each line is a row of the full width.

    Given `uneven`, a row may span lines, and those of another width go there by their position.
    """

    def set_aside(row: Any) -> str:
        assert uneven is not None
        uneven[row.number - 1] = row.text
        return "skip"

    names = [str(number) for number in range(width)]
    return pyarrow.csv.read_csv(
        pa.BufferReader(text),
        pyarrow.csv.ReadOptions(
            column_names=names,
            use_threads=uneven is None,  # threads do not know a row's position
            block_size=BLOCK_BYTES if uneven is None else min(len(text) + 1, LONGEST_ROW),
        ),
        pyarrow.csv.ParseOptions(
            delimiter=dialect.separator,
            quote_char=dialect.quote,
            newlines_in_values=uneven is not None,
            ignore_empty_lines=False,
            invalid_row_handler=None if uneven is None else set_aside,
        ),
        pyarrow.csv.ConvertOptions(
            check_utf8=False,
            column_types=dict.fromkeys(names, pa.large_string()),
            null_values=[""],
            strings_can_be_null=True,
        ),
    )


def _with_uneven_rows(
    table: Any, uneven: dict[int, str], text: memoryview, dialect: Dialect, layout: HeaderLayout
) -> tuple[Any, Ints]:
    """All the rows in order, and the line on which each starts."""
    odd = np.zeros(table.num_rows + len(uneven), dtype=bool)
    odd[list(uneven)] = True
    spans = np.ones(len(odd), dtype=np.int64)
    spans[odd] += _line_breaks(pa.array(uneven.values(), pa.large_string()))
    if spans.sum() != len(lines := bytes(text).splitlines(keepends=True)):
        spans[~odd] += sum(map(_line_breaks, table.columns))
    starts = np.cumsum(spans) - spans
    for start, span in zip(starts[spans > 1], spans[spans > 1], strict=True):
        spanned = [line.decode() for line in lines[start : start + span]]
        check_quotes_close(spanned, layout.first_line + start, dialect)
    starts += layout.first_line
    if uneven:
        texts = zip(starts[odd], uneven.values(), strict=True)
        rows = [_evened(next(dialect.split([row]), []), line, layout) for line, row in texts]
        mended = pa.table(list(zip(*rows, strict=True)), schema=table.schema)
        order = np.argsort(np.concatenate([np.flatnonzero(~odd), np.flatnonzero(odd)]))
        table = pa.concat_tables([table, mended]).take(order)
    return table, starts


def _line_breaks(cells: Any) -> Ints:
    return np.asarray(pc.count_substring_regex(cells, LINE_BREAK).fill_null(0))


def _evened(cells: list[str], line: int, layout: HeaderLayout) -> list[str | None]:
    """A row at the usual width. Only blank cells may be missing from its end, or lie beyond it."""
    named, width = len(layout.names), layout.width
    if any(map(str.strip, cells)) and (len(cells) < named or any(map(str.strip, cells[width:]))):
        raise UsageError(
            f"Line {line} has {len(cells)} cells where there are {named} columns: it goes wrong by "
            f"column {min(len(cells), named) + 1}. Mend or remove the line, or name another "
            "separator with --sep."
        )
    return [cell or None for cell in (cells + [""] * width)[:width]]
