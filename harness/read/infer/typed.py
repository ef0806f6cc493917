"""A table's cells to typed columns: by working out a schema, or by following one."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from harness.data.notes import Note
from harness.data.schema import ColumnSchema, Kind, Schema, TextFormat
from harness.errors import UsageError, listing
from harness.options import ReadOptions
from harness.read.infer import kinds as guessing
from harness.read.infer import text_format as spelling
from harness.read.infer.cells import RawColumn
from harness.read.infer.columns import Values, read_column, with_summary
from harness.read.infer.levels import match_levels
from harness.read.table import RawTable

FEW_CELLS = 50_000
DTYPES = {"number": np.dtype(float), "flag": np.dtype(bool), "date": np.dtype("datetime64[us]")}


@dataclass(frozen=True)
class TypedTable:
    """`frame` keeps the table's index."""

    frame: pd.DataFrame
    schema: Schema
    notes: list[Note]


def infer_types(
    table: RawTable, kinds: Mapping[str, Kind | None], reading: ReadOptions
) -> TypedTable:
    """Type the columns in `kinds`, working out each kind that is None.

    Where a column's own cells leave its spelling open, the other columns settle it.
    """
    stated = TextFormat(reading.decimal, reading.date_order)
    columns: dict[str, ColumnSchema] = {}
    values: dict[str, Values] = {}
    notes: list[Note] = []

    def finish(cells: RawColumn, column: ColumnSchema, way: str | None) -> None:
        column = _spelt(column, way)
        values[cells.name] = read_column(table, cells, column, notes)
        columns[cells.name] = with_summary(cells.name, column, values[cells.name])

    undecided: dict[RawColumn, ColumnSchema] = {}
    for name, kind in kinds.items():
        cells = RawColumn(table.frame[name])
        column = guessing.describe(cells, kind)
        written = cells.written(column.kind)
        way = spelling.choice(stated, column.kind) if written else None
        way = way or (spelling.evident(written) if written else None)
        if written and not way and written.ambiguous.any():
            if any(written.votes.values()):
                spelling.ask(table, cells, column.kind, "the cells are written both ways, so ")
            undecided[cells] = column
        else:
            finish(cells, column, way)
    usual = stated.or_else(spelling.shared(columns.values()))
    points = table.separator in (",", None)
    for cells, column in undecided.items():
        way = spelling.choice(usual, column.kind)
        finish(cells, column, way or spelling.presume(table, cells, column.kind, points))
    frame = pd.DataFrame({name: values[name] for name in kinds}, table.frame.index, copy=False)
    return TypedTable(frame, Schema({name: columns[name] for name in kinds}, usual), notes)


def apply_schema(
    table: RawTable, schema: Schema, reading: ReadOptions, finite: bool = True
) -> TypedTable:
    """Read the schema's columns as it says. No row has any bearing on another's value.

    Unless they must be `finite`, columns of floats are not searched for infinity to make it a gap.
    """
    frame = _select(table.frame, list(schema.columns))
    stated = TextFormat(reading.decimal, reading.date_order)
    changed: dict[str, Values] = {}
    notes: list[Note] = []
    presumed: dict[RawColumn, ColumnSchema] = {}
    for name in _not_ready(frame, schema, finite):
        column, raw = schema.columns[name], frame[name]
        if column.kind == "category":
            changed[name] = match_levels(raw, column)
            continue
        cells, kind = RawColumn(raw), column.kind
        if cells.written(kind):
            ways = (spelling.choice(each, kind) for each in (stated, column, schema.spelling))
            way = next(filter(None, ways), None)
            column = _spelt(
                column, way or spelling.presume(table, cells, kind, table.separator != ";")
            )
            if not spelling.choice(stated, kind):
                presumed[cells] = column
        changed[name] = read_column(table, cells, column, notes)
    spelling.check_same_spelling(table, presumed)
    if changed:
        frame = frame.copy(deep=False)
        for name, values in changed.items():
            frame[name] = values
    return TypedTable(frame, schema, notes)


def _spelt(column: ColumnSchema, way: str | None) -> ColumnSchema:
    if way is None:
        return column
    return (
        replace(column, decimal=way) if column.kind == "number" else replace(column, date_order=way)
    )


def _select(frame: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    places = {name: place for place, name in enumerate(frame.columns.tolist())}
    if list(places) == names:
        return frame
    if missing := [name for name in names if name not in places]:
        raise UsageError(f"The model needs the missing column(s) {listing(map(repr, missing))}.")
    return frame.take([places[name] for name in names], axis=1)


def _not_ready(frame: pd.DataFrame, schema: Schema, finite: bool) -> list[str]:
    """The columns that must be read. The others are typed already, as a server's often are."""
    names, dtypes = list(schema.columns), frame.dtypes.tolist()
    ready = [_has_dtype(c, dtype) for c, dtype in zip(schema.columns.values(), dtypes, strict=True)]
    floats = [place for place, dtype in enumerate(dtypes) if ready[place] and dtype.kind == "f"]
    if not finite:
        infinite = [False] * len(floats)
    elif frame.size > FEW_CELLS:
        infinite = [bool(np.isinf(frame[names[place]].to_numpy()).any()) for place in floats]
    else:  # taking out one column costs pandas as much as taking out all
        block = frame if len(floats) == len(names) else frame.take(floats, axis=1)
        infinite = np.isinf(block.to_numpy(float)).any(axis=0).tolist()
    for place, found in zip(floats, infinite, strict=True):
        ready[place] = not found
    return [name for name, done in zip(names, ready, strict=True) if not done]


def _has_dtype(column: ColumnSchema, dtype: object) -> bool:
    if isinstance(dtype, pd.CategoricalDtype):
        levels = dtype.categories
        return column.kind == "category" and column.level_set.issuperset(levels.tolist())
    if column.kind == "flag" and column.missing_rate and not column.blank_is_false:
        return isinstance(dtype, pd.BooleanDtype)
    return isinstance(dtype, np.dtype) and dtype == DTYPES.get(column.kind, "V")
