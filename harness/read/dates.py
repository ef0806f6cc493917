"""Dates in their common spellings."""

import warnings
from typing import Any

import pandas as pd

SERIAL_DAYS = 25_569, 73_050  # 1970 to 2099
CLOCK = r"(?:(?:T|,? +)\d{1,2}[:.]\d\d.*)?"
YEAR_FIRST = r"\d{4}[-/.]\d{1,2}[-/.]\d{1,2}" + CLOCK
YEAR_LAST = r"(\d{1,2})[-/.] ?(\d{1,2})[-/.] ?(\d{4}|\d\d)(" + CLOCK + ")"
MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
DAY = r"\d{1,2}(?:st|nd|rd|th|\.)?"
WORDED = rf"(?:[a-z]+,? )?(?:{DAY}[ -]?{MONTH}|{MONTH}[ -]{DAY})[ ,-]*(?:\d{{4}}|\d\d){CLOCK}"


def date_like(cells: "pd.Series[str]") -> "pd.Series[bool]":
    return cells.str.fullmatch(f"(?i)(?:{YEAR_FIRST}|{YEAR_LAST}|{WORDED})")


def _day_and_month(cells: "pd.Series[str]") -> pd.DataFrame:
    return cells[cells.str.fullmatch(YEAR_LAST)].str.extract(YEAR_LAST)


def evident_order(cells: "pd.Series[str]") -> str | None:
    """ "dmy" or "mdy", if some dates can be read in only one order."""
    over = (_day_and_month(cells)[[0, 1]].astype(int) > 12).sum()
    return None if not over.any() else "dmy" if over[0] >= over[1] else "mdy"


def two_faced(cells: "pd.Series[str]") -> "pd.Series[bool]":
    """Cells such as 01/02/2024, whose date depends on the order."""
    parts = _day_and_month(cells)[[0, 1]].astype(int)
    return (parts[0] != parts[1]).reindex(cells.index, fill_value=False)


def parse_dates(cells: "pd.Series[str]", order: str) -> "pd.Series[Any]":
    """Moments in UTC, and NaT for a cell that is not a date."""
    text = cells.where(date_like(cells))
    parts = _day_and_month(cells)
    if len(parts):
        day, month = (parts[0], parts[1]) if order == "dmy" else (parts[1], parts[0])
        year = parts[2].astype(int)
        year = year.where(year > 99, year + 1900 + 100 * (year < 69))  # the C library's pivot
        text[parts.index] = year.astype("str") + "-" + month + "-" + day + parts[3]
    moments = pd.to_datetime(text, format="ISO8601", errors="coerce", utc=True)
    rest = text.notna() & moments.isna() & ~text.str.contains(r"^\d{4}-(?:1[3-9]|[2-9]\d)-")
    with warnings.catch_warnings(action="ignore"):
        others = pd.to_datetime(text[rest], format="mixed", errors="coerce", utc=True)
    return plain_moments(moments).fillna(plain_moments(others))


def plain_moments(moments: "pd.Series[Any]") -> "pd.Series[Any]":
    return pd.to_datetime(moments, utc=True).dt.tz_localize(None).dt.as_unit("us")


def from_numbers(values: "pd.Series[float]") -> "pd.Series[Any] | None":
    """Dates, if every number is a spreadsheet's serial day or a day such as 20240131."""
    present = values.dropna()
    if present.between(*SERIAL_DAYS).all():
        seconds = ((values - SERIAL_DAYS[0]) * 86_400).round()
        return plain_moments(pd.to_datetime(seconds, unit="s"))
    if not (present.between(19_000_101, 21_001_231) & (present % 1 == 0)).all():
        return None
    days = pd.to_datetime(values.astype("Int64").astype("str"), format="%Y%m%d", errors="coerce")
    return plain_moments(days) if days.count() == len(present) else None
