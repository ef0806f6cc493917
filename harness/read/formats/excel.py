"""One sheet of a workbook to a `RawTable`."""

from datetime import timedelta
from io import BytesIO
from itertools import islice
from typing import cast

import pandas as pd
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from harness.errors import UsageError, did_you_mean, join_names
from harness.options import ReadOptions
from harness.read.formats.header import HEAD_ROWS, find_layout, name_columns
from harness.read.infer.kinds import MAX_EXACT_FLOAT
from harness.read.infer.texts import as_text
from harness.read.table import RawTable, check_cells

SMALLEST_TABLE = 10  # rows; a shorter sheet is taken for a cover or for notes
Rows = list[list[object]]


def read_excel(raw: bytes, options: ReadOptions) -> RawTable:
    """The sheet as its user sees it: a merged cell's value stands in each row that it covers."""
    try:
        sheet = _choose_sheet(CalamineWorkbook.from_filelike(BytesIO(raw)), options.sheet)
    except CalamineError as error:
        raise UsageError(f"The workbook cannot be read: {error}") from None
    check_cells(sheet.total_height, sheet.total_width)
    rows = cast(Rows, sheet.to_python(skip_empty_area=False))
    merged = sheet.merged_cell_ranges or []
    # Spread sideways, a title would look like a header, so that waits until the header is found.
    for (top, left), (bottom, _) in merged:
        _fill_merged(rows, top, left, bottom, left)
    texts = ((number, list(map(_text, row))) for number, row in enumerate(rows, 1))
    layout = find_layout(list(islice((t for t in texts if any(t[1])), HEAD_ROWS)), options)
    for (top, left), (bottom, right) in merged:
        if top >= layout.first_line - 1 and right - left + 1 < len(layout.names):
            _fill_merged(rows, top, left, bottom, right)
    columns = map(_column, zip(*rows[layout.first_line - 1 :], strict=True))
    frame = pd.DataFrame(dict(enumerate(columns)))
    frame.index += layout.first_line
    return RawTable(name_columns(frame, layout), separator="", notes=layout.notes)


def _fill_merged(rows: Rows, top: int, left: int, bottom: int, right: int) -> None:
    for row in rows[top : bottom + 1]:
        for column in range(left, min(right + 1, len(row))):
            row[column] = rows[top][left]


def _text(cell: object) -> str:
    return as_text(cell.total_seconds() if isinstance(cell, timedelta) else cell)


def _column(cells: tuple[object, ...]) -> pd.Series:
    values = [None if cell == "" else cell for cell in cells]
    kinds = set(map(type, values)) - {type(None)}
    if kinds == {timedelta}:
        return pd.Series(values, dtype="timedelta64[us]")
    if kinds <= {float, int}:
        numbers = pd.Series(values, dtype=float)
        whole = ((numbers % 1 == 0) & (numbers.abs() < MAX_EXACT_FLOAT) | numbers.isna()).all()
        return numbers.astype("Int64") if whole else numbers
    # A number among texts stays one, as its point is a decimal point whatever the texts have.
    mixed = [v if v is None or (isinstance(v, float) and v % 1) else _text(v) for v in values]
    return pd.Series(mixed, dtype=object if float in map(type, mixed) else "str")


def _choose_sheet(book: CalamineWorkbook, wanted: str | None) -> CalamineSheet:
    every = [each for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
    names = [each.name for each in every if each.visible == SheetVisibleEnum.Visible]
    if wanted is not None:
        known = {str(number): name for number, name in enumerate(names, 1)}
        known |= {each.name: each.name for each in every}
        if wanted not in known:
            raise UsageError(
                f"--sheet: there is no sheet {wanted!r}. {did_you_mean(wanted, names)}"
            )
        names = [known[wanted]]
    if not names:
        raise UsageError("The workbook shows no sheet of cells. Name a hidden one with --sheet.")
    sheets = [_load_sheet(book, name) for name in names]
    tables = [sheet for sheet in sheets if sheet.height >= SMALLEST_TABLE and sheet.width > 1]
    if len(tables) > 1:
        found = join_names(repr(sheet.name) for sheet in tables)
        raise UsageError(f"The sheets {found} each hold a table. Choose one with --sheet.")
    return tables[0] if tables else max(sheets, key=lambda sheet: sheet.height)


def _load_sheet(book: CalamineWorkbook, name: str) -> CalamineSheet:
    try:
        return book.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:  # OpenDocument
        return book.get_sheet_by_name(name, load_merged_cells=False)
