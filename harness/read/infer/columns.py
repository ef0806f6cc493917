"""One typed column from its cells, with notes on those that were amiss, and its summary."""

from dataclasses import replace
from datetime import date
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.extensions import ExtensionArray

from harness.arrays import Flags
from harness.data.notes import Note
from harness.data.schema import ColumnSchema
from harness.errors import UsageError, listing
from harness.read.infer import identifiers, levels, names
from harness.read.infer import text_format as spelling
from harness.read.infer.cells import RawColumn
from harness.read.table import RawTable

Values = NDArray[Any] | ExtensionArray
KEPT_LEVELS = 100_000  # of a nearly unique column; more are not worth their memory
HOLDS = {"number": "numbers", "date": "dates", "flag": "yes or no answers"}


def read_column(
    table: RawTable, cells: RawColumn, column: ColumnSchema, notes: list[Note]
) -> Values:
    """The cells as the column's kind. What a user should know is added to `notes`."""
    if column.kind == "category":
        if cells.raw.dtype.kind == "f" and (abs(cells.numbers()) >= identifiers.EXACT).any():
            text = (
                f"Column {cells.name!r} came as floats, which lose the last digits of long codes."
            )
            notes.append(Note("lost-digits", f"{text} Store it as text or integers.", "warning"))
        return levels.settle_levels(cells.texts, isinstance(cells.raw.dtype, pd.CategoricalDtype))
    values: NDArray[Any]
    if column.kind == "number":
        values, strays = cells.as_numbers(column)
    elif column.kind == "date":
        values, strays = cells.as_moments(column)
    else:
        values, strays = cells.as_truths()
    if strays is not None and strays.any():
        # A whole column of the wrong kind would be scored, silently, as missing.
        if strays.sum() > 1 and pd.isna(values).all():
            raise UsageError(f"Column {cells.name!r} holds no {HOLDS[column.kind]}.")
        notes.append(_stray_note(table, cells, strays))
    written, way = cells.written(column.kind), spelling.choice(column, column.kind)
    if written and way and spelling.against(written, way) and written.ambiguous.any():
        text = (
            f"Column {cells.name!r} is written in two ways. Cells that could be either were read "
            f"with {spelling.MEANINGS[way]}."
        )
        notes.append(Note("two-spellings", text, "warning"))
    return _flag(values, strays, column) if column.kind == "flag" else values


def _flag(truths: NDArray[Any], strays: Flags | None, column: ColumnSchema) -> Values:
    gaps = strays if column.blank_is_false and strays is not None else np.isnan(truths)
    if gaps.any() or (column.missing_rate and not column.blank_is_false):
        return pd.arrays.BooleanArray(truths == 1, gaps)
    return np.asarray(truths == 1)


def _stray_note(table: RawTable, cells: RawColumn, strays: Flags) -> Note:
    found = cells.raw[strays].astype("str")
    text = (
        f"Column {cells.name!r} has {len(found):,} unreadable cell(s), taken as missing: "
        f"{table.unit} {listing(found.index, 5)}."
    )
    return Note(
        "stray-cells", text, "warning", f"They hold {listing(map(repr, found.unique()), 3)}."
    )


def with_summary(name: str, column: ColumnSchema, values: Values) -> ColumnSchema:
    """`column` with what later rows are matched to and compared with."""
    gaps = blanks(column, values)
    share = float(gaps.mean()) if len(gaps) else 1.0
    if isinstance(values, pd.Categorical):
        count = len(values.categories)
        if count > KEPT_LEVELS and identifiers.nearly_unique(count, len(values)):
            return replace(column, missing_rate=share)
        found, new = tuple(values.categories.tolist()), levels.expected_new_share(values)
        return replace(column, missing_rate=share, levels=found, new_share=new)
    if share == 1 or column.kind == "flag":
        return replace(column, missing_rate=share, low=None, high=None)
    if column.kind == "number":
        low, high = (float(end.reduce(np.asarray(values))) for end in (np.fmin, np.fmax))
        return replace(column, missing_rate=share, low=low, high=high)
    last_year = column.last_year or _last_year(name, np.asarray(values)[~gaps])
    return replace(column, missing_rate=share, last_year=last_year)


def _last_year(name: str, moments: NDArray[np.datetime64]) -> int:
    """The end of the century around dates whose years came in full, should later ones not."""
    if names.of_birth(name):
        return date.today().year
    years = moments[:: max(1, len(moments) // 1000)].astype("datetime64[Y]").astype(int) + 1970
    usual = years[(years > 1900) & (years < 2100)]
    return int(np.median(usual) if len(usual) else 2018) + 50


def blanks(column: ColumnSchema, values: Values) -> Flags:
    """Which rows had no value, in a typed column."""
    gaps: Flags = np.asarray(pd.isna(values))
    if column.blank_is_false:
        gaps = ~pd.Series(values).to_numpy(bool, na_value=False)
    return gaps
