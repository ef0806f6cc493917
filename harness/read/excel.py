"""One sheet of a workbook to a `Table`."""

from io import BytesIO
from itertools import islice
from typing import Any

import pandas as pd
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from harness.errors import UsageError, listing, nearest
from harness.read import limits
from harness.read.header import HEAD_ROWS, find_layout, name_columns
from harness.read.settings import Reading
from harness.read.table import Table
from harness.read.texts import as_text

SMALLEST_TABLE = 10  # rows; a shorter sheet is taken for a cover or for notes


def read_excel(raw: bytes, options: Reading) -> Table:
    try:
        sheet = _choose(CalamineWorkbook.from_filelike(BytesIO(raw)), options.sheet)
    except CalamineError as error:
        raise UsageError(f"The workbook cannot be read: {error}") from None
    limits.check_cells(sheet.total_height, sheet.total_width)
    rows = sheet.to_python(skip_empty_area=False)
    texts = ((number, list(map(as_text, row))) for number, row in enumerate(rows, 1))
    layout = find_layout(list(islice((t for t in texts if any(t[1])), HEAD_ROWS)), options)
    columns = map(_column, zip(*rows[layout.first_line - 1 :], strict=True))
    frame = pd.DataFrame(dict(enumerate(columns)))
    frame.index += layout.first_line
    return Table(name_columns(frame, layout), separator="", notes=layout.notes)


def _column(cells: tuple[Any, ...]) -> "pd.Series[Any]":
    values = [None if cell == "" else cell for cell in cells]
    if set(map(type, values)) <= {float, int, type(None)}:
        return pd.Series(values, dtype=float)
    return pd.Series([None if value is None else as_text(value) for value in values], dtype="str")


def _choose(book: CalamineWorkbook, wanted: str | None) -> CalamineSheet:
    names = book.sheet_names
    if wanted is not None:
        numbered = {str(number): name for number, name in enumerate(names, 1)}
        if wanted not in names and wanted not in numbered:
            raise UsageError(f"--sheet: there is no sheet {wanted!r}. {nearest(wanted, names)}")
        names = [wanted if wanted in names else numbered[wanted]]
    sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in names]
    tables = [sheet for sheet in sheets if sheet.height >= SMALLEST_TABLE and sheet.width > 1]
    if len(tables) > 1:
        found = listing(repr(sheet.name) for sheet in tables)
        raise UsageError(f"The sheets {found} each hold a table. Choose one with --sheet.")
    return tables[0] if tables else max(sheets, key=lambda sheet: sheet.height)
