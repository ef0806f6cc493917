"""Convert a raw table to typed columns, by inferring a schema or by applying one.

Ambiguous text, such as 1,234 or 01/02/2024, is settled here: by an option, by the column's other
cells or by the other columns. If none of them settles it, the user is asked.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import date
from typing import Any, NoReturn

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.extensions import ExtensionArray

from harness.arrays import Bools
from harness.data.implied_keys import are_periods
from harness.data.notes import Note
from harness.data.schema import ColumnSchema, Kind, Schema, TextFormat, is_missing
from harness.errors import UsageError, join_names
from harness.options import ReadOptions
from harness.read.infer import levels
from harness.read.infer.cells import Parser, RawColumn
from harness.read.infer.free_text import as_free_text
from harness.read.infer.kinds import (
    MAX_EXACT_FLOAT,
    infer_column,
    nearly_unique,
    suggests_birth_date,
)
from harness.read.table import RawTable

FEW_CELLS = 50_000
DTYPES = {"number": np.dtype(float), "flag": np.dtype(bool), "date": np.dtype("datetime64[us]")}
Values = NDArray[Any] | ExtensionArray
KEPT_LEVELS = 100_000  # of a nearly unique column; more are not worth their memory
KIND_NAMES = {"number": "numbers", "date": "dates", "flag": "yes or no answers"}
AMBIGUITY_HINTS = {
    "number": "a decimal or thousands. Pass --decimal . or --decimal ,",
    "date": "day first or month first. Pass --date-order dmy or --date-order mdy",
}
FORMAT_NAMES = {
    ".": "a decimal point",
    ",": "a decimal comma",
    "dmy": "the day first",
    "mdy": "the month first",
}


@dataclass(frozen=True)
class TypedTable:
    """A table of typed columns, with its schema and notes. `frame` keeps the raw index."""

    frame: pd.DataFrame
    schema: Schema
    notes: list[Note]


def infer_types(
    table: RawTable, kinds: Mapping[str, Kind | None], reading: ReadOptions
) -> TypedTable:
    """Type the columns in `kinds`, working out each kind that is None.

    Where a column's own cells leave its format open, the other columns settle it.
    """
    stated = TextFormat(reading.decimal, reading.date_order)
    columns: dict[str, ColumnSchema] = {}
    values: dict[str, Values] = {}
    notes: list[Note] = []

    def finish(cells: RawColumn, column: ColumnSchema, fmt: str | None) -> None:
        column = _with_format(column, fmt)
        values[cells.name] = _parse_column(table, cells, column, notes)
        columns[cells.name] = _with_statistics(cells.name, column, values[cells.name])

    undecided: dict[RawColumn, ColumnSchema] = {}
    for name, kind in kinds.items():
        cells = RawColumn(table.frame[name])
        column = infer_column(cells, kind)
        parser = cells.parser(column.kind)
        fmt = (_format_for(stated, column.kind) or _evident_format(parser)) if parser else None
        if parser and not fmt and parser.ambiguous.any():
            if any(parser.votes.values()):
                _raise_ambiguous(table, cells, column.kind, "the cells are written both ways, so ")
            undecided[cells] = column
        else:
            finish(cells, column, fmt)
    usual = stated.or_else(_shared_format(columns.values()))
    points = table.separator in (",", None)
    for cells, column in undecided.items():
        fmt = _format_for(usual, column.kind)
        finish(cells, column, fmt or _default_format(table, cells, column.kind, points))
    frame = pd.DataFrame({name: values[name] for name in kinds}, table.frame.index, copy=False)
    return TypedTable(frame, Schema({name: columns[name] for name in kinds}, usual), notes)


def apply_schema(
    table: RawTable, schema: Schema, reading: ReadOptions, finite: bool = True
) -> TypedTable:
    """Read the schema's columns as it says. No row has any bearing on another's value.

    With `finite=False`, infinities in columns that are floats already stay, which saves a pass.
    """
    frame = _select(table.frame, list(schema.columns))
    stated = TextFormat(reading.decimal, reading.date_order)
    changed: dict[str, Values] = {}
    notes: list[Note] = []
    presumed: dict[RawColumn, ColumnSchema] = {}
    for name in _columns_to_parse(frame, schema, finite):
        column, raw = schema.columns[name], frame[name]
        if column.kind == "category":
            changed[name] = levels.match_levels(raw, column)
            continue
        cells, kind = RawColumn(raw), column.kind
        if cells.parser(kind):
            formats = (_format_for(each, kind) for each in (stated, column, schema.spelling))
            fmt = next(filter(None, formats), None)
            fmt = fmt or _default_format(table, cells, kind, table.separator != ";")
            column = _with_format(column, fmt)
            if not _format_for(stated, kind):
                presumed[cells] = column
        changed[name] = _parse_column(table, cells, column, notes)
    _check_same_format(table, presumed)
    if changed:
        frame = frame.copy(deep=False)
        for name, values in changed.items():
            frame[name] = values
    return TypedTable(frame, schema, notes)


def _with_format(column: ColumnSchema, fmt: str | None) -> ColumnSchema:
    if fmt is None:
        return column
    number = column.kind == "number"
    return replace(column, decimal=fmt) if number else replace(column, date_order=fmt)


def _select(frame: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    positions = {name: place for place, name in enumerate(frame.columns.tolist())}
    if list(positions) == names:
        return frame
    if missing := [name for name in names if name not in positions]:
        raise UsageError(f"The model needs the missing column(s) {join_names(map(repr, missing))}.")
    return frame.take([positions[name] for name in names], axis=1)


def _columns_to_parse(frame: pd.DataFrame, schema: Schema, finite: bool) -> list[str]:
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
        return column.kind == "category" and column.level_set.issuperset(dtype.categories.tolist())
    if column.kind == "flag" and column.missing_rate and not column.blank_is_false:
        return isinstance(dtype, pd.BooleanDtype)
    return isinstance(dtype, np.dtype) and column.kind in DTYPES and dtype == DTYPES[column.kind]


def _parse_column(
    table: RawTable, cells: RawColumn, column: ColumnSchema, notes: list[Note]
) -> Values:
    """Parse the cells as the column's kind, and append any warning to `notes`."""
    if column.kind == "text":
        return as_free_text(cells.texts)
    if column.kind == "category":
        if cells.raw.dtype.kind == "f" and (abs(cells.numbers()) >= MAX_EXACT_FLOAT).any():
            text = f"Column {cells.name!r} came as floats, which lose long codes' last digits."
            notes.append(Note("lost-digits", f"{text} Store it as text or integers.", "warning"))
        return levels.infer_levels(cells.texts, isinstance(cells.raw.dtype, pd.CategoricalDtype))
    values: NDArray[Any]
    if column.kind == "number":
        values, unparsed = cells.as_numbers(column)
    elif column.kind == "date":
        values, unparsed = cells.as_datetimes(column)
    else:
        values, unparsed = cells.as_booleans()
    if unparsed is not None and unparsed.any():
        # A whole column of the wrong kind would be scored, silently, as missing.
        if unparsed.sum() > 1 and pd.isna(values).all():
            raise UsageError(f"Column {cells.name!r} holds no {KIND_NAMES[column.kind]}.")
        notes.append(_unparsed_note(table, cells, unparsed))
    parser, fmt = cells.parser(column.kind), _format_for(column, column.kind)
    if parser and fmt and _votes_against(parser, fmt) and parser.ambiguous.any():
        text = (
            f"Column {cells.name!r} is written in two ways. Cells that could be either were read "
            f"with {FORMAT_NAMES[fmt]}."
        )
        notes.append(Note("two-spellings", text, "warning"))
    return _as_flag_array(values, unparsed, column) if column.kind == "flag" else values


def _as_flag_array(booleans: NDArray[Any], unparsed: Bools | None, column: ColumnSchema) -> Values:
    missing = unparsed if column.blank_is_false and unparsed is not None else np.isnan(booleans)
    if missing.any() or (column.missing_rate and not column.blank_is_false):
        return pd.arrays.BooleanArray(booleans == 1, missing)
    return np.asarray(booleans == 1)


def _unparsed_note(table: RawTable, cells: RawColumn, unparsed: Bools) -> Note:
    found = cells.raw[unparsed].astype("str")
    text = (
        f"Column {cells.name!r} has {len(found):,} unreadable cell(s), taken as missing: "
        f"{table.unit} {join_names(found.index, 5)}."
    )
    quoted = join_names(map(repr, found.unique()), 3)
    return Note("stray-cells", text, "warning", f"They hold {quoted}.")


def _with_statistics(name: str, column: ColumnSchema, values: Values) -> ColumnSchema:
    """Add the levels, range and missing rate that new rows are compared with."""
    missing = missing_mask(column, values)
    share = float(missing.mean()) if len(missing) else 1.0
    if isinstance(values, pd.Categorical):
        count = len(values.categories)
        if count > KEPT_LEVELS and nearly_unique(count, len(values)):
            return replace(column, missing_rate=share)
        new = 1.0 if are_periods(values.categories) else levels.expected_unseen_rate(values)
        found = tuple(values.categories.tolist())
        return replace(column, missing_rate=share, levels=found, new_share=new)
    if share == 1 or column.kind in ("flag", "text"):
        return replace(column, missing_rate=share, low=None, high=None)
    if column.kind == "number":
        low, high = (float(end.reduce(np.asarray(values))) for end in (np.fmin, np.fmax))
        return replace(column, missing_rate=share, low=low, high=high)
    last_year = column.last_year or _last_year(name, np.asarray(values)[~missing])
    return replace(column, missing_rate=share, last_year=last_year)


def _last_year(name: str, datetimes: NDArray[np.datetime64]) -> int:
    """The latest year that two digits in new rows can mean, where training had four."""
    if suggests_birth_date(name):
        return date.today().year
    years = datetimes[:: max(1, len(datetimes) // 1000)].astype("datetime64[Y]").astype(int) + 1970
    usual = years[(years > 1900) & (years < 2100)]
    return int(np.median(usual) if len(usual) else 2018) + 50


def missing_mask(column: ColumnSchema, values: Values) -> Bools:
    """Which rows of a typed column had a missing value."""
    if column.kind == "text":
        return is_missing(pd.Series(values))
    missing: Bools = np.asarray(pd.isna(values))
    if column.blank_is_false:
        missing = ~pd.Series(values).to_numpy(bool, na_value=False)
    return missing


def _format_for(source: TextFormat | ColumnSchema, kind: Kind) -> str | None:
    """The part of a format that applies to this kind: the decimal mark or the date order."""
    return source.decimal if kind == "number" else source.date_order


def _evident_format(parser: Parser) -> str | None:
    """The format that the cells show, unless they show none or plenty of both."""
    most = max(parser.votes.values())
    others = sum(parser.votes.values()) - most
    is_clear = most > others and others <= max(1, 0.1 * most)
    return max(parser.votes, key=parser.votes.__getitem__) if is_clear else None


def _shared_format(columns: Iterable[ColumnSchema]) -> TextFormat:
    """The format on which all the columns that have one agree."""
    pairs = [(column.decimal, column.date_order) for column in columns]
    found = [{pair[part] for pair in pairs} - {None} for part in (0, 1)]
    return TextFormat(*(each.pop() if len(each) == 1 else None for each in found))


def _default_format(table: RawTable, cells: RawColumn, kind: Kind, points: bool) -> str | None:
    """The format when nothing shows it: None if it makes no difference, or else raise.

    With `points`, the point of 1.234 is taken for a decimal point, as programs write it.
    """
    parser = cells.parser(kind)
    if parser is None or not parser.ambiguous.any():
        return None
    commas = cells.raw[parser.ambiguous].astype("str").str.contains(",").any()
    if kind != "number" or commas or not points:
        _raise_ambiguous(table, cells, kind)
    return "."


def _raise_ambiguous(table: RawTable, cells: RawColumn, kind: Kind, why: str = "") -> NoReturn:
    """Raise an error that names the first cell that can be read in two ways."""
    parser = cells.parser(kind)
    assert parser is not None
    row = int(parser.ambiguous.argmax())
    raise UsageError(
        f"{table.unit.capitalize()} {cells.raw.index[row]}, column {cells.name!r}: {why}"
        f"{str(cells.raw.iloc[row]).strip()!r} may be {AMBIGUITY_HINTS[kind]}"
    )


def _votes_against(parser: Parser, used: str) -> int:
    """The number of cells that only a format other than `used` can read."""
    return sum(count for fmt, count in parser.votes.items() if fmt != used)


def _check_same_format(table: RawTable, presumed: Mapping[RawColumn, ColumnSchema]) -> None:
    """Raise if new rows differ in format from training, and some cell would be misread."""
    parsers = {cells: parser for cells, c in presumed.items() if (parser := cells.parser(c.kind))}
    excess: dict[RawColumn, int] = {}  # the cells against the format in use, less those for it
    for cells, parser in parsers.items():
        if used := _format_for(presumed[cells], presumed[cells].kind):
            excess[cells] = _votes_against(parser, used) - parser.votes.get(used, 0)
    for cells, own in excess.items():
        kind = presumed[cells].kind
        in_file = sum(count for other, count in excess.items() if presumed[other].kind == kind)
        if (own or in_file) > 1 and parsers[cells].ambiguous.any():
            expected = FORMAT_NAMES[_format_for(presumed[cells], kind) or ""]
            why = f"{expected} was expected, but other cells differ, so "
            _raise_ambiguous(table, cells, kind, why)
