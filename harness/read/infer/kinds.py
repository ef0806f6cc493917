"""Work out a column's kind, and how its cells are written, from all of them."""

from dataclasses import replace

import numpy as np
import pandas as pd

from harness.arrays import Flags, Floats
from harness.data.schema import ColumnSchema, Kind
from harness.read.infer import dates, identifiers, names, numbers
from harness.read.infer.cells import RawColumn
from harness.read.infer.texts import MISSING, TRUTHS, TextCells

FEW_LEVELS = 20
FEW_WORDS = 3
# Every number has this shape, and few names or references do.
NUMBER_SHAPE = r"[^a-z0-9]*(?:[a-z]{0,3}\$|usd|eur|gbp|chf|jpy|inr|cad|aud|kr|zł)?[^a-z]*\d(?s:.*)"


def describe(cells: RawColumn, kind: Kind | None) -> ColumnSchema:
    """How to read the cells as `kind`, or as the kind that they turn out to be."""
    kind = kind or _kind(cells)
    if kind == "number":
        clock = cells.raw.dtype.kind == "m" or (
            not cells.plainly_numbers and _is_clock(cells.texts)
        )
        # With its gaps known, a column no longer takes clocks and words on trust.
        return ColumnSchema(kind, clock=clock, missing_rate=0.0, low=-np.inf, high=np.inf)
    if kind == "flag":
        truths, _ = cells.as_truths()
        return ColumnSchema(kind, blank_is_false=bool(np.isnan(truths).any() and 0 not in truths))
    column = ColumnSchema(kind)
    if kind != "date" or cells.stored_moments is not None:
        return column
    if cells.plainly_numbers:
        return replace(
            column, serial_dates=bool(np.isnat(dates.from_digits(cells.numbers())).all())
        )
    if years := cells.written_dates.short_years():
        return replace(column, last_year=dates.choose_last_year(years, names.of_birth(cells.name)))
    return column


def _kind(cells: RawColumn) -> Kind:
    if isinstance(cells.raw.dtype, pd.CategoricalDtype):
        return "category"
    if cells.raw.dtype.kind == "b":
        return "flag"
    if cells.plainly_numbers:
        return _kind_of_numbers(cells.name, cells.numbers())
    if cells.stored_moments is not None:
        return "date"
    texts = cells.texts
    if not texts.filled.any():
        return "number"
    if _is_flag(texts):
        return "flag"
    if _mostly(texts, texts.matching(dates.DATE), texts.matching(dates.NO_DATE)):
        return "date"
    if _is_clock(texts):
        return "number"
    if _mostly(texts, texts.matching(NUMBER_SHAPE)) and _mostly(texts, cells.written_numbers.fits):
        return _kind_of_numbers(cells.name, cells.numbers())
    return "category"


def _kind_of_numbers(name: str, values: Floats) -> Kind:
    start = values[:FEW_LEVELS]
    if ((start == 1) | np.isnan(start)).all():
        gaps = np.isnan(values)
        if gaps.any() and not gaps.all() and (values[~gaps] == 1).all():
            return "flag"
    if names.of_date(name) and _are_days(values, names.of_birth(name)):
        return "date"
    return "category" if identifiers.is_repeating_id(name, values) else "number"


def _are_days(values: Floats, births: bool) -> bool:
    """Whether nearly all are days as 20240131, or as a spreadsheet counts them."""
    present = values[np.isfinite(values) & ~np.isin(values, dates.NO_DATE_NUMBERS)]
    if not len(present):
        return False
    readings = [dates.from_digits(present)]
    if births or np.median(present) >= dates.UNIX_SERIAL:
        readings.append(dates.from_serials(present, early=True))
    misfits = min(int(np.isnat(moments).sum()) for moments in readings)
    return _few(misfits, len(present) - misfits)


def _is_flag(texts: TextCells) -> bool:
    # "None" beside yes and no is a third answer, not a gap.
    answers = ~texts.among(MISSING | {"na", "-"})
    worded = texts.among(TRUTHS)
    # F or N alone is a letter, such as a sex or a direction.
    if not worded.any() or set(texts.folded.filter(worded).to_pylist()) in ({"f"}, {"n"}, {"t"}):
        return False
    others = answers & np.isnan(texts.truths())
    return not others.any()


def _is_clock(texts: TextCells) -> bool:
    return _mostly(texts, texts.matching(numbers.CLOCK))


def _mostly(texts: TextCells, fits: Flags, gaps: Flags | None = None) -> bool:
    """Whether the misfits are slips, and not levels such as the 4+ of 1, 2, 4+."""
    filled = texts.filled if gaps is None else texts.filled & ~gaps
    misfits, fits = filled & ~fits, filled & fits
    good, bad = int(texts.counts[fits].sum()), int(texts.counts[misfits].sum())
    if _few(bad, good):
        return True
    return bool(fits.sum() > FEW_LEVELS and (misfits.sum() <= FEW_WORDS or bad <= 0.1 * good))


def _few(bad: int, good: int) -> bool:
    return bad <= max(1, 0.01 * good) and bad < good
