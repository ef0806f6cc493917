"""A delimited file's separator and quote, and single rows split by them."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from harness.errors import UsageError
from harness.read.formats.header import NUMBER_LIKE, Record

SEPARATORS = ",;\t|"
SAMPLE_LINES = 50
SAMPLE_WIDTH = 500  # characters of each line
LONGEST_CELL = 2**31 - 1


@dataclass(frozen=True)
class Dialect:
    """How a row is split into cells."""

    separator: str
    quote: str = '"'

    def split(self, lines: Iterable[str], strict: bool = False) -> Iterator[list[str]]:
        """The standard library's reader, for the rows of `lines`."""
        csv.field_size_limit(LONGEST_CELL)
        return csv.reader(
            lines,
            delimiter=self.separator,
            quotechar=self.quote,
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
    sample = "\n".join(row[:SAMPLE_WIDTH] for row in text.splitlines()[:SAMPLE_LINES])
    marks = [mark for mark in SEPARATORS if mark in sample] or [" "]
    from clevercsv import Detector  # slow to import, and only text files need it

    found = Detector().detect(sample, delimiters=marks)
    if found is None or not found.delimiter:
        raise UsageError("No separator splits the lines into columns. Name it with --sep.")
    return Dialect(found.delimiter, "'" if found.quotechar == "'" else '"')


def records(lines: Iterable[str], dialect: Dialect) -> Iterator[Record]:
    """Each row that is not blank, with the line on which it starts."""
    spanned: list[str] = []

    def remembered() -> Iterator[str]:
        for text in lines:
            spanned.append(text)
            yield text

    line = 1
    for cells in dialect.split(remembered()):
        if len(spanned) > 1:
            check_quotes_close(spanned, line, dialect)
        if any(map(str.strip, cells)):
            yield line, cells
        line += len(spanned)
        spanned.clear()


def check_quotes_close(lines: list[str], line: int, dialect: Dialect) -> None:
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
