"""Give each column its type: a float64 number, a date or a category."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from harness.arrays import Flags, Floats
from harness.data.notes import Note
from harness.data.schema import Kind, Spelling, kind_of
from harness.errors import UsageError, listing
from harness.read import dates, numbers
from harness.read.table import Table

TRUTHS = {"true": 1, "false": 0, "yes": 1, "no": 0, "t": 1, "f": 0, "y": 1, "n": 0}
DATE_NAME = re.compile(r"(?i:(?<![a-z])(?:date|datetime|day|dob|timestamp)(?![a-z]))|Date")
DECIMAL_POINT = r"^-?0?\.|\d{4}\.|\.(?:\d\d?|\d{4,})$"  # a point that cannot group thousands
FEW_LEVELS = 20
FEW_WORDS = 3
GLANCE = 200


@dataclass(frozen=True)
class Column:
    values: "pd.Series[Any]"
    shown: Spelling = Spelling()
    strays: "pd.Series[str]" = field(default_factory=lambda: pd.Series([], dtype="str"))


@dataclass(frozen=True)
class Typed:
    frame: pd.DataFrame
    spelling: Spelling
    notes: list[Note]


class AmbiguousError(UsageError):
    """A column that can be read in two ways."""


def type_columns(
    table: Table, kinds: Mapping[str, Kind | None], stated: Spelling, usual: Spelling
) -> Typed:
    """Type the columns in `kinds`, working out each kind that is None.

    Where a column's own cells leave its spelling open, the other columns settle it, then `usual`.
    """
    columns: dict[str, Column] = {}
    for name, kind in kinds.items():
        try:
            columns[name] = _read(table, name, kind, stated, Spelling())
        except AmbiguousError:
            continue
    marks = {column.shown.decimal for column in columns.values()} - {None}
    orders = {column.shown.date_order for column in columns.values()} - {None}
    shown = Spelling(*(found.pop() if len(found) == 1 else None for found in (marks, orders)))
    spelling = stated.or_else(shown).or_else(usual)
    for name in (name for name in kinds if name not in columns):
        columns[name] = _read(table, name, kinds[name], stated, spelling)
    notes = [_stray_note(table, name, c.strays) for name, c in columns.items() if len(c.strays)]
    values = {name: columns[name].values for name in kinds}
    return Typed(pd.DataFrame(values, index=table.frame.index, copy=False), spelling, notes)


def _stray_note(table: Table, name: str, strays: "pd.Series[str]") -> Note:
    text = (
        f"Column {name!r} has {len(strays):,} unreadable cell(s), taken as missing: "
        f"{table.unit} {listing(strays.index, 5)}."
    )
    return Note(
        "stray-cells", text, "warning", f"They hold {listing(map(repr, strays.unique()), 3)}."
    )


def _read(table: Table, name: str, kind: Kind | None, stated: Spelling, usual: Spelling) -> Column:
    """Numbers are taken for dates only in a column that is known, or named, to hold dates."""
    if kind == "date" or (kind is None and DATE_NAME.search(name)):
        column = _read_as(table, name, None, stated, usual)
        moments = dates.from_numbers(column.values) if kind_of(column.values) == "number" else None
        if moments is not None:
            return replace(column, values=moments)
        if kind is None or kind_of(column.values) == "date":
            return column
    return _read_as(table, name, kind, stated, usual)


def _read_as(
    table: Table, name: str, kind: Kind | None, stated: Spelling, usual: Spelling
) -> Column:
    cells = table.frame[name]
    if types.is_datetime64_any_dtype(cells) and kind != "category":
        return Column(dates.plain_moments(cells))
    if types.is_timedelta64_dtype(cells):
        cells = cells.dt.total_seconds()
    if types.is_numeric_dtype(cells) and kind in (None, "number"):
        return Column(_finite(cells.to_numpy(float, na_value=np.nan), cells))
    if isinstance(cells.dtype, pd.CategoricalDtype) and kind in (None, "category"):
        return Column(_category(*distinct_texts(cells), cells, declared=True))
    if cells.dtype == "str" and kind in (None, "number") and (column := _plain(cells, stated)):
        return column
    return _TextColumn(cells, table, stated, usual).read(kind)


def _plain(cells: "pd.Series[str]", stated: Spelling) -> Column | None:
    """The quick way, for bare numbers that have no decimal mark or leave no doubt about it."""
    mark = "," if _any_holds(cells.iloc[:GLANCE], ",") else "."
    if mark == ",":
        if _any_holds(cells, "."):
            return None
        cells = cells.str.replace(",", ".")
    if (values := numbers.plain_numbers(cells)) is None:
        return None
    evident = cells.iloc[:GLANCE].str.contains(DECIMAL_POINT).any()
    if not evident and not _any_holds(cells, "."):
        return Column(_finite(values, cells))
    if stated.decimal in (None, mark) and (evident or cells.str.contains(DECIMAL_POINT).any()):
        return Column(_finite(values, cells), Spelling(mark))
    return None


def _any_holds(cells: "pd.Series[str]", mark: str) -> bool:
    return bool(cells.str.contains(mark, regex=False).any())


def distinct_texts(cells: "pd.Series[Any]") -> tuple[Any, "pd.Series[str]"]:
    """Each cell's position among the distinct tidy texts. The last text, "", is for no value."""
    try:
        codes, distinct = pd.factorize(cells)
    except TypeError:
        raise UsageError(f"Column {cells.name!r} holds lists or records. --drop it.") from None
    texts = distinct if distinct.dtype == "str" else pd.Index(map(numbers.as_text, distinct))
    every = pd.Series(texts.astype("str").append(pd.Index([""], dtype="str")))
    return np.where(codes < 0, len(distinct), codes), numbers.tidy(every)


def _finite(values: Floats, like: "pd.Series[Any]") -> "pd.Series[float]":
    # Adding zero turns -0.0 into 0.0, so that equal rows hash alike.
    return pd.Series(np.where(np.isfinite(values), values + 0.0, np.nan), like.index, copy=False)


def _category(
    codes: Any, texts: "pd.Series[str]", like: "pd.Series[Any]", declared: bool = False
) -> "pd.Series[Any]":
    absent = texts == "" if declared else texts.str.lower().isin(numbers.MISSING)
    merged, levels = pd.factorize(texts.mask(absent))
    return pd.Series(pd.Categorical.from_codes(merged[codes], levels), like.index)


class _TextColumn:
    """A column of text, examined through its distinct cells."""

    def __init__(
        self, cells: "pd.Series[Any]", table: Table, stated: Spelling, usual: Spelling
    ) -> None:
        self.cells, self.table, self.stated, self.usual = cells, table, stated, usual
        self.codes, self.texts = distinct_texts(cells)
        self.folded = self.texts.str.lower()
        self.present = ~self.folded.isin(numbers.MISSING_NUMBER).to_numpy()
        self.counts = np.bincount(self.codes, minlength=len(self.texts))

    def read(self, kind: Kind | None) -> Column:
        if kind in (None, "number"):
            truths = self.folded.map({**TRUTHS, "1": 1, "0": 0}).to_numpy(float)
            # "None" beside yes and no is a third answer, not a gap.
            answers = ~self.folded.isin(numbers.MISSING | {"na", "-"}).to_numpy()
            single = set(self.folded[answers]) in ({"f"}, {"n"}, {"t"}, {"y"}) and kind is None
            if not np.isnan(truths[answers]).any() and not single:
                return Column(_finite(truths[self.codes], self.cells))
            numerals = numbers.numerals(self.texts)
            if self._mostly((numerals.fits["."] | numerals.fits[","]).to_numpy()):
                return self._numbers(numerals)
            if self._mostly(self.texts.str.fullmatch(numbers.CLOCK).to_numpy()):
                return self._column(pd.Series(numbers.clock_seconds(self.texts)), Spelling())
            if kind == "number":
                return self._numbers(numerals)
        if kind == "date" or (
            kind is None and self._mostly(dates.date_like(self.texts).to_numpy())
        ):
            return self._dates()
        return Column(_category(self.codes, self.texts, self.cells))

    def _mostly(self, fits: Flags) -> bool:
        """Whether the misfits are slips, and not levels such as the 4+ of 1, 2, 4+."""
        misfits = self.present & ~fits
        good, bad = self.counts[self.present & fits].sum(), self.counts[misfits].sum()
        if good and bad <= max(1, 0.01 * good) and bad < good:
            return True
        return bool(fits.sum() > FEW_LEVELS and (misfits.sum() <= FEW_WORDS or bad <= 0.1 * good))

    def _numbers(self, numerals: numbers.Numerals) -> Column:
        evident, open_cells = numerals.evident_mark(), numerals.two_faced()
        mark = self.stated.decimal or evident or self.usual.decimal
        commas = numerals.bare[open_cells].str.contains(",").any()
        if (
            mark is None
            and open_cells.any()
            and (commas or self.table.separator not in (",", None))
        ):
            self._ask(open_cells, "a decimal or thousands", "--decimal . or --decimal ,")
        return self._column(pd.Series(numerals.values(mark or ".")), Spelling(evident))

    def _dates(self) -> Column:
        evident = dates.evident_order(self.texts)
        order = self.stated.date_order or evident or self.usual.date_order
        if order is None and (open_cells := dates.two_faced(self.texts)).any():
            self._ask(
                open_cells, "day first or month first", "--date-order dmy or --date-order mdy"
            )
        values = dates.parse_dates(self.texts, order or "dmy")
        return self._column(values, Spelling(date_order=evident))

    def _column(self, distinct: "pd.Series[Any]", shown: Spelling) -> Column:
        stray = (self.present & distinct.isna().to_numpy())[self.codes]
        strays = self.texts.iloc[self.codes[stray]].set_axis(self.cells.index[stray])
        column = Column(distinct.iloc[self.codes].set_axis(self.cells.index), shown, strays)
        if kind_of(distinct) == "date":
            return column
        return replace(column, values=_finite(column.values.to_numpy(), self.cells))

    def _ask(self, open_cells: "pd.Series[bool]", readings: str, options: str) -> None:
        row = int(open_cells.to_numpy()[self.codes].argmax())
        raise AmbiguousError(
            f"{self.table.unit.capitalize()} {self.cells.index[row]}, column {self.cells.name!r}: "
            f"{self.texts.iloc[self.codes[row]]!r} may be {readings}. Pass {options}"
        )
