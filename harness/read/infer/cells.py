"""One column's raw cells, and their values once it is known how to read them."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from harness.arrays import Flags, Floats
from harness.data.schema import ColumnSchema, Kind
from harness.read.infer import dates, numbers
from harness.read.infer.dates import Moments, WrittenDates
from harness.read.infer.numbers import BareNumbers, WrittenNumbers
from harness.read.infer.texts import MISSING_NUMBER, TextCells

Written = BareNumbers | WrittenNumbers | WrittenDates
NUMBER_OBJECTS = ("floating", "integer", "mixed-integer-float", "decimal", "empty")


class RawColumn:
    """Each view of the cells is worked out at most once, and only if it is needed."""

    def __init__(self, raw: "pd.Series[Any]") -> None:
        self.name = str(raw.name)
        self.raw = _without_objects(raw) if raw.dtype == object else raw
        self.is_text = isinstance(self.raw.dtype, pd.StringDtype)

    @cached_property
    def texts(self) -> TextCells:
        """The cells as tidy text."""
        return TextCells(self.raw)

    @cached_property
    def stored_numbers(self) -> Floats | None:
        """The values, if the cells are numbers, truths or durations and not text."""
        raw = self.raw.dt.total_seconds() if self.raw.dtype.kind == "m" else self.raw
        if raw.dtype == np.float64:
            return np.asarray(raw)
        if raw.dtype == object:
            words = np.array([isinstance(cell, str) for cell in raw], dtype=bool)
            gaps = all(word.strip().lower() in MISSING_NUMBER for word in raw[words])
            raw = raw.mask(words)
            if not gaps or types.infer_dtype(raw) not in NUMBER_OBJECTS:
                return None
        elif raw.dtype.kind not in "biuf":
            return None
        return np.asarray(raw.to_numpy(float, na_value=np.nan))

    @cached_property
    def stored_moments(self) -> Moments | None:
        """The values, if the cells are dates that can be read in only one way."""
        if self.raw.dtype.kind == "M":
            return dates.in_utc(self.raw)
        return dates.iso_moments(self.raw) if self.is_text else None

    @cached_property
    def bare_numbers(self) -> BareNumbers | None:
        """The text as plain digits, if that is all it holds."""
        return BareNumbers.of(self.raw) if self.is_text else None

    @cached_property
    def written_numbers(self) -> WrittenNumbers:
        """The text as numbers in any spelling."""
        return WrittenNumbers(self.texts)

    @cached_property
    def written_dates(self) -> WrittenDates:
        """The text as dates in any spelling."""
        return WrittenDates(self.texts)

    @property
    def plainly_numbers(self) -> bool:
        """Whether every cell is a gap or a number with no ornament."""
        return self.stored_numbers is not None or self.bare_numbers is not None

    def written(self, kind: Kind) -> Written | None:
        """The text whose reading depends on a decimal mark or a date order, if there is any."""
        if kind == "number" and self.stored_numbers is None:
            return self.bare_numbers or self.written_numbers
        if kind == "date" and self.stored_moments is None and not self.plainly_numbers:
            return self.written_dates
        return None

    def numbers(self, mark: str | None = None) -> Floats:
        """Each cell's number, or NaN. `mark` decides cells such as 1,234."""
        if self.stored_numbers is not None:
            return self.stored_numbers
        values = (self.bare_numbers or self.written_numbers).read(mark or ".")
        if self.raw.dtype == object:  # a float among texts has no thousands to group
            stored = np.array([isinstance(cell, float) for cell in self.raw], dtype=bool)
            values[stored] = self.raw[stored].to_numpy(float)
        return values

    def as_numbers(self, column: ColumnSchema) -> tuple[Floats, Flags | None]:
        """The values, and which cells could not be read."""
        values = self.numbers(column.decimal)
        if self.plainly_numbers:
            return numbers.finite(values), None
        unknown = column.missing_rate is None
        if column.clock or unknown:
            values = np.where(np.isnan(values), numbers.clock_seconds(self.texts), values)
        if unknown or {column.low, column.high} <= {0, 1}:
            values = np.where(np.isnan(values), self.texts.truths()[self.texts.codes], values)
        return numbers.finite(values), np.isnan(values) & self.texts.filled[self.texts.codes]

    def as_truths(self) -> tuple[Floats, Flags]:
        """1, 0 or NaN for each row, and which cells could not be read."""
        if (values := self.stored_numbers) is not None:
            strays = (values != 0) & (values != 1) & ~np.isnan(values)
            return np.where(strays, np.nan, values), strays
        values = self.texts.truths()[self.texts.codes]
        return values, np.isnan(values) & self.texts.filled[self.texts.codes]

    def as_moments(self, column: ColumnSchema) -> tuple[Moments, Flags | None]:
        """The values, and which cells could not be read. A stand-in such as 0 is a plain gap."""
        if self.stored_moments is not None:
            return self.stored_moments, None
        if self.plainly_numbers:
            counts = self.numbers()
            moments = _from_numbers(counts, column)
            filled = ~np.isnan(counts) & ~np.isin(counts, dates.NO_DATE_NUMBERS)
            return moments, np.isnat(moments) & filled
        moments = self.written_dates.read(
            column.date_order or "dmy", column.last_year or dates.LAST_YEAR
        )
        filled = (self.texts.filled & ~self.texts.matching(dates.NO_DATE))[self.texts.codes]
        if (rest := np.isnat(moments) & filled).any():
            moments[rest] = _from_numbers(RawColumn(self.raw[rest]).numbers(), column)
        return moments, np.isnat(moments) & filled


def _without_objects(raw: "pd.Series[Any]") -> "pd.Series[Any]":
    return raw.astype("str") if types.infer_dtype(raw) == "string" else raw


def _from_numbers(counts: Floats, column: ColumnSchema) -> Moments:
    days = dates.from_digits(counts)
    return np.where(np.isnat(days), dates.from_serials(counts, column.serial_dates), days)
