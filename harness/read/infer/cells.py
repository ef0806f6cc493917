"""One column's raw cells, parsed as numbers, booleans or dates."""

from functools import cached_property

import numpy as np
import pandas as pd
from pandas.api import types

from harness.arrays import Bools, Floats
from harness.data.schema import ColumnSchema, Kind
from harness.read.infer import dates, numbers
from harness.read.infer.dates import DateParser, Datetimes
from harness.read.infer.numbers import FormattedNumberParser, PlainNumberParser
from harness.read.infer.texts import MISSING_NUMBER, TextCells

Parser = PlainNumberParser | FormattedNumberParser | DateParser
NUMBER_OBJECTS = ("floating", "integer", "mixed-integer-float", "decimal", "empty")


class RawColumn:
    """One column before type inference, with lazily cached ways to parse it."""

    def __init__(self, raw: pd.Series) -> None:
        self.name = str(raw.name)
        only_strings = raw.dtype == object and types.infer_dtype(raw) == "string"
        self.raw: pd.Series = raw.astype("str") if only_strings else raw
        self.is_text = isinstance(self.raw.dtype, pd.StringDtype)

    @cached_property
    def texts(self) -> TextCells:
        """The cells as clean text."""
        return TextCells(self.raw)

    @cached_property
    def native_numbers(self) -> Floats | None:
        """The values, if the cells are numbers, booleans or durations and not text."""
        raw = self.raw.dt.total_seconds() if self.raw.dtype.kind == "m" else self.raw
        if raw.dtype == np.float64:
            return np.asarray(raw)
        if raw.dtype == object:
            words = np.array([isinstance(cell, str) for cell in raw], dtype=bool)
            all_missing = all(word.strip().lower() in MISSING_NUMBER for word in raw[words])
            raw = raw.mask(words)
            if not all_missing or types.infer_dtype(raw) not in NUMBER_OBJECTS:
                return None
        elif raw.dtype.kind not in "biuf":
            return None
        return np.asarray(raw.to_numpy(float, na_value=np.nan))

    @cached_property
    def native_datetimes(self) -> Datetimes | None:
        """The values, if the cells are dates that can be read in only one way."""
        if self.raw.dtype.kind == "M":
            return dates.in_utc(self.raw)
        return dates.parse_iso(self.raw) if self.is_text else None

    @cached_property
    def plain_parser(self) -> PlainNumberParser | None:
        """The fast parser, if the text holds only digits and one decimal mark."""
        return PlainNumberParser.of(self.raw) if self.is_text else None

    @cached_property
    def number_parser(self) -> FormattedNumberParser:
        """The parser for numbers in any format."""
        return FormattedNumberParser(self.texts)

    @cached_property
    def date_parser(self) -> DateParser:
        """The parser for dates in any format."""
        return DateParser(self.texts)

    @property
    def is_plain_numeric(self) -> bool:
        """Whether every cell is missing, or a number with no symbol or thousands separator."""
        return self.native_numbers is not None or self.plain_parser is not None

    def parser(self, kind: Kind) -> Parser | None:
        """The parser for `kind`, if the cells are text that needs a format to be read."""
        if kind == "number" and self.native_numbers is None:
            return self.plain_parser or self.number_parser
        if kind == "date" and self.native_datetimes is None and not self.is_plain_numeric:
            return self.date_parser
        return None

    def numbers(self, mark: str | None = None) -> Floats:
        """Each cell's number, or NaN. `mark` decides cells such as 1,234."""
        if self.native_numbers is not None:
            return self.native_numbers
        values = (self.plain_parser or self.number_parser).read(mark or ".")
        if self.raw.dtype == object:  # a float among texts has no thousands to group
            stored = np.array([isinstance(cell, float) for cell in self.raw], dtype=bool)
            values[stored] = self.raw[stored].to_numpy(float)
        return values

    def as_numbers(self, column: ColumnSchema) -> tuple[Floats, Bools | None]:
        """The values, and which cells could not be read."""
        values = self.numbers(column.decimal)
        if self.is_plain_numeric:
            return numbers.finite(values), None
        no_statistics = column.missing_rate is None  # the schema of a model of format 1
        if column.clock or no_statistics:
            values = np.where(np.isnan(values), numbers.duration_seconds(self.texts), values)
        if no_statistics or {column.low, column.high} <= {0, 1}:
            values = np.where(np.isnan(values), self.texts.booleans()[self.texts.codes], values)
        return numbers.finite(values), np.isnan(values) & self.texts.filled[self.texts.codes]

    def as_booleans(self) -> tuple[Floats, Bools]:
        """1, 0 or NaN for each row, and which cells could not be read."""
        if (values := self.native_numbers) is not None:
            unparsed = (values != 0) & (values != 1) & ~np.isnan(values)
            return np.where(unparsed, np.nan, values), unparsed
        values = self.texts.booleans()[self.texts.codes]
        return values, np.isnan(values) & self.texts.filled[self.texts.codes]

    def as_datetimes(self, column: ColumnSchema) -> tuple[Datetimes, Bools | None]:
        """The values, and which cells could not be read. A placeholder such as 0 is missing."""
        if self.native_datetimes is not None:
            return self.native_datetimes, None
        if self.is_plain_numeric:
            counts = self.numbers()
            datetimes = _from_numbers(counts, column)
            filled = ~np.isnan(counts) & ~np.isin(counts, dates.PLACEHOLDER_NUMBERS)
            return datetimes, np.isnat(datetimes) & filled
        datetimes = self.date_parser.read(
            column.date_order or "dmy", column.last_year or dates.LAST_YEAR
        )
        placeholders = self.texts.matching(dates.PLACEHOLDER_DATE)
        filled = (self.texts.filled & ~placeholders)[self.texts.codes]
        if (rest := np.isnat(datetimes) & filled).any():
            datetimes[rest] = _from_numbers(RawColumn(self.raw[rest]).numbers(), column)
        return datetimes, np.isnat(datetimes) & filled


def _from_numbers(counts: Floats, column: ColumnSchema) -> Datetimes:
    days = dates.from_yyyymmdd(counts)
    return np.where(np.isnat(days), dates.from_excel_serials(counts, column.serial_dates), days)
