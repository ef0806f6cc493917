"""Infer a column's kind (number, flag, date or category) from all of its cells."""

from dataclasses import replace

import numpy as np
import pandas as pd

from harness.arrays import Flags, Floats
from harness.data.schema import ColumnSchema, Kind
from harness.read.infer import dates, identifiers, names, numbers
from harness.read.infer.cells import RawColumn
from harness.read.infer.texts import BOOLEAN_WORDS, MISSING, TextCells

FEW_LEVELS = 20
MAX_STRAY_WORDS = 3
# Every number has this shape, and few names or references do.
NUMBER_SHAPE = r"[^a-z0-9]*(?:[a-z]{0,3}\$|usd|eur|gbp|chf|jpy|inr|cad|aud|kr|zł)?[^a-z]*\d(?s:.*)"


def infer_column(cells: RawColumn, kind: Kind | None) -> ColumnSchema:
    """The schema for reading the cells as `kind`, or as the inferred kind if that is None."""
    kind = kind or _infer_kind(cells)
    if kind == "number":
        clock = cells.raw.dtype.kind == "m" or (
            not cells.is_plain_numeric and _is_duration(cells.texts)
        )
        # With statistics set, `as_numbers` does not fall back on durations and booleans.
        return ColumnSchema(kind, clock=clock, missing_rate=0.0, low=-np.inf, high=np.inf)
    if kind == "flag":
        booleans, _ = cells.as_booleans()
        return ColumnSchema(
            kind, blank_is_false=bool(np.isnan(booleans).any() and 0 not in booleans)
        )
    column = ColumnSchema(kind)
    if kind != "date" or cells.native_datetimes is not None:
        return column
    if cells.is_plain_numeric:
        return replace(
            column, serial_dates=bool(np.isnat(dates.from_yyyymmdd(cells.numbers())).all())
        )
    if years := cells.date_parser.short_years():
        return replace(
            column, last_year=dates.choose_last_year(years, names.suggests_birth_date(cells.name))
        )
    return column


def _infer_kind(cells: RawColumn) -> Kind:
    if isinstance(cells.raw.dtype, pd.CategoricalDtype):
        return "category"
    if cells.raw.dtype.kind == "b":
        return "flag"
    if cells.is_plain_numeric:
        return _kind_of_numbers(cells.name, cells.numbers())
    if cells.native_datetimes is not None:
        return "date"
    texts = cells.texts
    if not texts.filled.any():
        return "number"
    if _is_flag(texts):
        return "flag"
    if _mostly_fit(texts, texts.matching(dates.DATE), texts.matching(dates.PLACEHOLDER_DATE)):
        return "date"
    if _is_duration(texts):
        return "number"
    if _mostly_fit(texts, texts.matching(NUMBER_SHAPE)) and _mostly_fit(
        texts, cells.number_parser.fits
    ):
        return _kind_of_numbers(cells.name, cells.numbers())
    return "category"


def _kind_of_numbers(name: str, values: Floats) -> Kind:
    start = values[:FEW_LEVELS]
    if ((start == 1) | np.isnan(start)).all():
        missing = np.isnan(values)
        if missing.any() and not missing.all() and (values[~missing] == 1).all():
            return "flag"
    if names.suggests_date(name) and _are_days(values, names.suggests_birth_date(name)):
        return "date"
    return "category" if identifiers.is_repeating_id(name, values) else "number"


def _are_days(values: Floats, births: bool) -> bool:
    """Whether nearly all are days as 20240131, or as a spreadsheet counts them."""
    present = values[np.isfinite(values) & ~np.isin(values, dates.PLACEHOLDER_NUMBERS)]
    if not len(present):
        return False
    readings = [dates.from_yyyymmdd(present)]
    if births or np.median(present) >= dates.UNIX_SERIAL:
        readings.append(dates.from_excel_serials(present, early=True))
    invalid = min(int(np.isnat(datetimes).sum()) for datetimes in readings)
    return _few(invalid, len(present) - invalid)


def _is_flag(texts: TextCells) -> bool:
    # "None" beside yes and no is a third answer, not a missing value.
    answers = ~texts.among(MISSING | {"na", "-"})
    worded = texts.among(BOOLEAN_WORDS)
    # F or N alone is a letter, such as a sex or a direction.
    if not worded.any() or set(texts.lowercase.filter(worded).to_pylist()) in ({"f"}, {"n"}, {"t"}):
        return False
    others = answers & np.isnan(texts.booleans())
    return not others.any()


def _is_duration(texts: TextCells) -> bool:
    return _mostly_fit(texts, texts.matching(numbers.DURATION))


def _mostly_fit(texts: TextCells, fits: Flags, placeholders: Flags | None = None) -> bool:
    """Whether the cells that do not fit are typos, and not levels such as the 4+ of 1, 2, 4+."""
    filled = texts.filled if placeholders is None else texts.filled & ~placeholders
    invalid, fits = filled & ~fits, filled & fits
    good, bad = int(texts.counts[fits].sum()), int(texts.counts[invalid].sum())
    if _few(bad, good):
        return True
    return bool(fits.sum() > FEW_LEVELS and (invalid.sum() <= MAX_STRAY_WORDS or bad <= 0.1 * good))


def _few(bad: int, good: int) -> bool:
    return bad <= max(1, 0.01 * good) and bad < good
