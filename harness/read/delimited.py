"""Delimited text to a `Table` of text cells."""

import codecs
import csv
import io
import re
from collections.abc import Iterator
from itertools import islice

import charset_normalizer
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from clevercsv import Detector

from harness.errors import UsageError
from harness.read import limits
from harness.read.header import HEAD_ROWS, Layout, Record, find_layout, name_columns
from harness.read.settings import Reading
from harness.read.table import Table

BATCH_ROWS = 50_000


def detect_encoding(raw: bytes, options: Reading) -> str:
    if options.encoding:
        try:
            raw.decode(options.encoding)
        except (LookupError, UnicodeError) as error:
            raise UsageError(f"--encoding {options.encoding}: {error}") from None
        found = options.encoding
    else:
        # Among every code page, a few accents in a table of numbers are mostly guessed wrong.
        usual = ["utf_8", "utf_16", "cp1252"]
        matches = charset_normalizer.from_bytes(raw, cp_isolation=usual, threshold=1.0)
        if not matches:
            raise UsageError("This is binary, or text in an encoding that --encoding must name.")
        found = min((match.encoding for match in matches), key=usual.index)
    return "utf-8-sig" if codecs.lookup(found).name == "utf-8" else found


def read_delimited(raw: bytes, encoding: str, options: Reading) -> Table:
    def text() -> io.TextIOWrapper:
        return io.TextIOWrapper(io.BytesIO(raw), encoding, newline="")

    separator, quote = _dialect(list(islice(text(), HEAD_ROWS)), options)
    head = list(islice(records(text(), separator, quote), HEAD_ROWS))
    layout = find_layout(head, options)
    end = len(raw)
    while raw[end - 1] in b"\r\n":
        end -= 1
    lines = raw.count(b"\n" if b"\n" in raw[: 1 << 20] else b"\r", 0, end) + 1
    limits.check_cells(lines, layout.width)
    frame = _regular_body(raw, end, encoding, separator, quote, layout)
    if frame is None or len(frame) != lines - layout.first_line + 1:
        body = (row for row in records(text(), separator, quote) if row[0] >= layout.first_line)
        frame = body_frame(body, layout.width, layout.names)
    return Table(name_columns(frame, layout), "line", separator, notes=layout.notes)


def _dialect(lines: list[str], options: Reading) -> tuple[str, str]:
    if options.sep:
        return options.sep, '"'
    if lines and (stated := re.fullmatch(r'"?sep=(.)"?\s*', lines[0])):
        return stated[1], '"'
    # The last lines of the sample are data, whatever stands above the header.
    filled = [line for line in lines if line.strip() and not line.startswith("#")] or lines
    sample = "".join(filled[-30:][: max(3, 20_000 // max(map(len, filled), default=1))])
    marks = [mark for mark in ",;\t|" if mark in sample] or [" "]
    # A decimal comma is in every row of numbers, but only the separator is in the header too.
    everywhere = [m for m in marks if sum(m in line for line in filled) >= 0.8 * len(filled)]
    counts = {mark: [line.count(mark) for line in filled] for mark in everywhere}
    steady = [mark for mark, each in counts.items() if each.count(each[-1]) == len(each)]
    dialect = Detector().detect(sample, delimiters=steady or everywhere or marks)
    if dialect is None or not dialect.delimiter:
        raise UsageError("No separator splits the lines into columns. Name it with --sep.")
    return dialect.delimiter, dialect.quotechar if dialect.quotechar == "'" else '"'


def records(
    lines: Iterator[str], separator: str, quote: str, escape: str | None = None
) -> Iterator[Record]:
    """Each row that is not blank, with the line on which it starts."""
    reader = csv.reader(
        lines, delimiter=separator, quotechar=quote, escapechar=escape, skipinitialspace=True
    )
    line = 1
    try:
        for cells in reader:
            if reader.line_num > line:
                _check_quote_closes(cells, line, separator)
            if any(map(str.strip, cells)):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise UsageError(f"Line {line}: {error}. Look for a quote that is never closed.") from None


def _check_quote_closes(cells: list[str], line: int, separator: str) -> None:
    """A quote left open swallows the rows after it, and the count of cells may still be right."""
    for column, cell in enumerate(cells, 1):
        inner = cell.splitlines()[1:]
        if len(cells) > 2 and any(part.count(separator) >= len(cells) - 1 for part in inner):
            raise UsageError(
                f"Line {line}, column {column}: a quote opens and runs on over the next rows. "
                "Close it or remove it."
            )


def _regular_body(
    raw: bytes, end: int, encoding: str, separator: str, quote: str, layout: Layout
) -> pd.DataFrame | None:
    """The body at Arrow's speed, if each line is one row of the full width."""
    if encoding not in ("utf-8-sig", "cp1252"):
        return None
    names = [str(number) for number in range(layout.width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(memoryview(raw)[:end]),
            pyarrow.csv.ReadOptions(
                skip_rows=layout.first_line - 1,
                column_names=names,
                encoding=encoding.removesuffix("-sig"),
                block_size=1 << 22,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=separator, quote_char=quote, ignore_empty_lines=False
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.large_string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
    except pa.ArrowInvalid:
        return None
    frame: pd.DataFrame = table.to_pandas()
    return frame.set_axis(pd.RangeIndex(layout.first_line, layout.first_line + len(frame)))


def body_frame(body: Iterator[Record], width: int, names: list[str]) -> pd.DataFrame:
    """Rows as a frame. Only blank cells may be missing from a row's end, or lie beyond it."""
    parts = []
    while batch := list(islice(body, BATCH_ROWS)):
        for line, cells in batch:
            if len(cells) < len(names) or any(map(str.strip, cells[width:])):
                raise UsageError(
                    f"Line {line} has {len(cells)} cells where there are {len(names)} columns: it "
                    f"goes wrong by column {min(len(cells), len(names)) + 1}. Mend or remove the "
                    "line, or name another separator with --sep."
                )
        rows = [(cells + [""] * width)[:width] for _, cells in batch]
        part = pd.DataFrame(rows, index=[line for line, _ in batch], dtype="str")
        parts.append(part.mask(part == ""))
    if not parts:
        raise UsageError("There is a header but no row of data.")
    return pd.concat(parts)
