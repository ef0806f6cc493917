"""Parse dates in their common formats, each cell alone, given the order and the century."""

import calendar
import re
import warnings
from datetime import date, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from harness.arrays import Bools, Floats
from harness.errors import UsageError
from harness.read.infer.texts import TextCells

Datetimes = NDArray[np.datetime64]

TIME_OF_DAY = r"(?:(?:[t_:-]|,? +(?:- |at )?)(\d{1,2}[:.]\d\d.*))?"
MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
DAY = r"\d{1,2}(?:st|nd|rd|th|\.)?"
YEAR = r"(\d{4}|\d\d)"
YEAR_FIRST = rf"(\d{{4}}[-/.](?:\d{{1,2}}|{MONTH})[-/.]\d{{1,2}}){TIME_OF_DAY}"
YEAR_LAST = rf"(\d{{1,2}})[-/.] ?(\d{{1,2}})[-/.] ?{YEAR}{TIME_OF_DAY}"
WEEKDAY = r"(?:[a-z]+,? )?"
DAY_AND_MONTH = rf"({DAY}[ /-]?{MONTH}|{MONTH}(?: +|[/-]){DAY})"
NAMED_MONTH = rf"{WEEKDAY}{DAY_AND_MONTH}[ ,/-]*{YEAR}{TIME_OF_DAY}"
# Forms with one reading, which pandas parses: 20240131T1030, 2024-01-31 10, 2024-01, Jan-2024, and
# Wed Jan 31 10:30:00 2024.
MONTH_ONLY = rf"(?:19|20)\d\d-(?:0[1-9]|1[0-2])|{MONTH}[ ,/-]+\d{{4}}"
TIME_AFTER_MONTH = rf"{WEEKDAY}{DAY_AND_MONTH} \d\d:\d\d.*"
UNAMBIGUOUS = (
    rf"\d{{8}}t\d{{4,6}}z?|\d{{4}}-\d\d-\d\d[t ]\d\d|{MONTH_ONLY}|{TIME_AFTER_MONTH} \d{{4}}"
)
# Periods, which are read as their first days: 2024Q1, Q1 2024, 2024-W05 and Jan-24.
QUARTER_OR_WEEK = r"((?:19|20)\d\d)[-/ ]?(q[1-4]|w[0-4]?\d|w5[0-3])"
QUARTER_FIRST = r"(q[1-4])[-/ ]?((?:19|20)\d\d)"
MONTH_NAMES = [name.lower() for name in calendar.month_name[1:]]
SHORT_MONTH = rf"({'|'.join(f'{n[:3]}(?:{n[3:]})?' for n in MONTH_NAMES)}|sept)[-/ ](\d\d)"
MOST_SHORT_YEARS = 20  # a longer run of numbers under 32 may be the days of a month
PLACEHOLDER_DATE = r"[0\W]+|-1(?:\.0)?|-?9{4,}(?:\.0)?|9999(?:1231|0101)(?:\.0)?"
NAMED_ZONE = r" ?\(?([a-z]{3,4})\)?(?: ?([-+])(\d\d?):?(\d\d)?)?$"
# Hours ahead of UTC. The North American names mean what they do in e-mail (RFC 5322).
ZONES = {
    "utc": 0, "gmt": 0, "wet": 0, "west": 1, "bst": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3,
    "est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7,
    "akst": -9, "akdt": -8, "hst": -10, "brt": -3, "wat": 1, "sast": 2, "eat": 3, "msk": 3,
    "pkt": 5, "wib": 7, "sgt": 8, "hkt": 8, "jst": 9, "kst": 9, "nzst": 12, "nzdt": 13,
    "awst": 8, "acst": 9.5, "acdt": 10.5, "aest": 10, "aedt": 11,
}  # fmt: skip
AMBIGUOUS_ZONES = {"ist", "ast", "gst"}
# Tried in turn. "mixed" reads them all, but 20 times as slowly.
PANDAS_FORMATS = ("ISO8601", "%Y-%m-%d %I:%M:%S %p", "%Y-%m-%d %I:%M %p", "mixed")
LAST_YEAR = 2068  # as the C library reads two digits

UNIX_SERIAL, LAST_SERIAL = 25_569, 73_050  # 1970 and 2099, as a spreadsheet counts days
PLACEHOLDER_NUMBERS = [-1, 0, 1, 9999, 99_999, 2_958_465, 99_990_101, 99_991_231, 99_999_999]


def look_like_dates(texts: TextCells) -> Bools:
    """Which distinct texts have the form of a date with a year."""
    forms = [YEAR_FIRST, YEAR_LAST, UNAMBIGUOUS, QUARTER_OR_WEEK, QUARTER_FIRST]
    forms += [SHORT_MONTH] * _are_months(texts)
    return texts.matching("|".join(forms)) | _have_named_month(texts)


def _are_months(texts: TextCells) -> bool:
    """Whether texts such as Jan-24 are a run of months, and not codes or days with no year."""
    if texts.matching(SHORT_MONTH).sum() < 4:
        return False
    parts = _parts(texts, SHORT_MONTH, ["month", "year"])
    years = parts["year"].to_numpy(int)
    if years.max() > 31 and len(years) >= 12:
        return True
    if years.max() <= 31 and len(set(years)) > MOST_SHORT_YEARS:
        return False
    months = parts["month"].str[:3].map([name[:3] for name in MONTH_NAMES].index).to_numpy(int)
    steps = np.diff(np.unique(12 * (years + 100 * (years < 40)) + months))
    usual = np.median(steps) if len(steps) else np.inf
    return bool(usual <= 6 and np.mean(steps == usual) >= 0.7 and steps.mean() <= 1.5 * usual)


def _have_named_month(texts: TextCells) -> Bools:
    # Otherwise Jan-2024 would be 20 January of 24, and Jan 5 10:15:00 a day of the year 10.
    return texts.matching(NAMED_MONTH) & ~texts.matching(f"{MONTH_ONLY}|{TIME_AFTER_MONTH}")


def parse_iso(cells: "pd.Series[str]") -> Datetimes | None:
    """The fast path: parse a column that is all ISO 8601 with no time zone, or give None."""
    text = pa.array(cells.array)
    try:
        text[:1].cast(pa.timestamp("us"))  # a cast that fails is slow
        datetimes = text.cast(pa.timestamp("us"))
    except pa.ArrowInvalid:
        return None
    return np.array(datetimes) if datetimes.null_count < len(datetimes) else None


class DateParser:
    """A parser for a column of dates as text, which may hold other words too.

    `votes` counts the rows that only "dmy" or only "mdy" can read. `ambiguous` marks the rows that
    both can read, with different results.
    """

    def __init__(self, texts: TextCells) -> None:
        self._texts = texts
        self._numeric = _parts(texts, YEAR_LAST, ["first", "second", "year", "time"])
        named_month = _parts(texts, NAMED_MONTH, ["day", "year", "time"])
        self._named_month = named_month[_have_named_month(texts)[named_month.index]]
        self._months = _parts(texts, SHORT_MONTH, ["month", "year"])
        first, second = (self._numeric[part].to_numpy(int) for part in ("first", "second"))
        self._day_first = (first > 12) & (second <= 12)
        self._month_first = (second > 12) & (first <= 12)
        counts = texts.counts[self._numeric.index]
        self.votes = {
            "dmy": int(counts[self._day_first].sum()),
            "mdy": int(counts[self._month_first].sum()),
        }
        either = (np.maximum(first, second) <= 12) & (first != second) & (first * second > 0)
        self.ambiguous: Bools = np.isin(texts.codes, self._numeric.index[either])

    def short_years(self) -> set[int]:
        """The years that are written with two digits."""
        forms = self._numeric, self._named_month, self._months
        years = {year for parts in forms for year in parts["year"].unique()}
        return {int(year) for year in years if len(year) == 2}

    def read(self, order: str, last_year: int) -> Datetimes:
        """Parse each row, or give NaT. `order` decides only the ambiguous cells."""
        numeric, named = self._numeric, self._named_month
        day_first = ~self._month_first if order == "dmy" else self._day_first
        day = numeric["first"].where(day_first, numeric["second"])
        month = numeric["second"].where(day_first, numeric["first"])
        iso = _parts(self._texts, YEAR_FIRST, ["day", "time"])
        days = [
            (iso["day"], iso),
            (_full_years(numeric["year"], last_year) + "-" + month + "-" + day, numeric),
            (_iso_days(named["day"] + " " + _full_years(named["year"], last_year)), named),
        ]
        whole = [day + " " + _normalize_time(parts["time"]) for day, parts in days if len(parts)]
        if (positions := self._texts.matching(UNAMBIGUOUS)).any():
            plain = self._texts.distinct[positions].str.lower()
            year_first = plain.str.replace(r" (\d\d:.*) (\d{4})$", r" \2 \1", regex=True)
            whole.append(_normalize_time(year_first))
        if len(months := self._months):
            whole.append(
                _iso_days(months["month"] + " 1 " + _full_years(months["year"], last_year))
            )
        for form, names in ((QUARTER_OR_WEEK, ["year", "part"]), (QUARTER_FIRST, ["part", "year"])):
            if self._texts.matching(form).any():
                whole.append(_first_days(_parts(self._texts, form, names)))
        text = pd.concat([self._texts.distinct[:0], *whole])
        datetimes = np.full(len(self._texts.distinct), np.datetime64("NaT", "us"))
        datetimes[text.index] = _parse(text.str.strip().str.upper())
        return datetimes[self._texts.codes]


def _parts(texts: TextCells, pattern: str, names: list[str]) -> pd.DataFrame:
    """The pattern's groups, for the texts that match it, by their position."""
    positions = np.flatnonzero(texts.matching(pattern))
    matching = texts.lowercase.take(positions)
    groups = {
        name: pc.replace_substring_regex(matching, f"^{pattern}$", rf"\{number}")
        for number, name in enumerate(names, 1)
    }
    return pd.DataFrame({n: pd.array(group, dtype="str") for n, group in groups.items()}, positions)


def _full_years(years: "pd.Series[str]", last_year: int) -> "pd.Series[str]":
    full = {f"{year % 100:02}": str(year) for year in range(last_year - 99, last_year + 1)}
    return years.map(full).astype("str").fillna(years)


def _iso_days(days: "pd.Series[str]") -> "pd.Series[str]":
    """31 jan 2024 as 2024-01-31. Each distinct day is parsed once, as a month's name is slow."""
    if days.empty:
        return days
    codes, distinct = pd.factorize(days)
    iso = np.datetime_as_string(_parse(pd.Series(distinct)), "D")
    return pd.Series(iso[codes], days.index, dtype="str")


def _first_days(periods: pd.DataFrame) -> "pd.Series[str]":
    """The first day of each `year`'s `part`: a quarter such as q2, or an ISO week such as w05."""

    def first_day(year: int, unit: str, number: int) -> date:
        if unit == "q":
            return date(year, 3 * number - 2, 1)
        return date.fromisocalendar(year, 1, 1) + timedelta(weeks=number - 1)

    pairs = zip(periods["year"], periods["part"], strict=True)
    days = [str(first_day(int(year), part[0], int(part[1:]))) for year, part in pairs]
    return pd.Series(days, periods.index, dtype="str")


def _offset(zone: re.Match[str]) -> str:
    """A named time zone as +02:00. pandas knows few names, and reverses the sign of GMT+2."""
    name, sign, hours, minutes = zone.groups()
    if name in AMBIGUOUS_ZONES:
        raise UsageError(
            f"The time zone {name.upper()} has several meanings. Replace it by its offset from "
            "UTC, such as +05:30."
        )
    if name not in ZONES or (sign and ZONES[name]):
        return zone[0]
    if sign:
        return f"{sign}{int(hours):02}:{minutes or '00'}"
    return f"{int(ZONES[name]):+03}:{round(abs(ZONES[name]) % 1 * 60):02}"


def _normalize_time(times: "pd.Series[str]") -> "pd.Series[str]":
    if times.str.contains("[a-z]{3}").any():
        # JavaScript and Java add the zone's long name after its offset.
        times = times.str.replace(r"([-+][\d:]+) ?[(\[].*[)\]]$", r"\1", regex=True)
        times = times.str.replace(NAMED_ZONE, _offset, regex=True)
    dotted = times.str.replace(r"^(\d+)\.(\d\d)\.(\d\d)", r"\1:\2:\3", regex=True)
    dotted = dotted.str.replace(r"^(\d+)\.(\d\d)", r"\1:\2", regex=True)
    # One cell with nanoseconds would narrow the years that pandas can hold for all the others.
    return dotted.str.replace(r"(\.\d{6})\d+", r"\1", regex=True)


def _parse(text: "pd.Series[str]") -> Datetimes:
    if (datetimes := parse_iso(text)) is not None:
        return datetimes
    datetimes = np.full(len(text), np.datetime64("NaT", "us"))
    # The "mixed" parser would take a month of 13 for the day.
    possible = ~text.str.contains(r"^\d{4}[-/.](?:1[3-9]|[2-9]\d)").to_numpy()
    for form in PANDAS_FORMATS:
        if (rest := possible & np.isnat(datetimes)).any():
            with warnings.catch_warnings(action="ignore"):
                parsed = pd.to_datetime(text[rest], format=form, errors="coerce", utc=True)
            datetimes[rest] = in_utc(parsed)
    return datetimes


def in_utc(datetimes: pd.Series) -> Datetimes:
    """Convert to UTC, in microseconds. A value with no time zone is taken to be in UTC."""
    if not isinstance(datetimes.dtype, np.dtype):
        datetimes = pd.to_datetime(datetimes, utc=True).dt.tz_localize(None)
    return datetimes.to_numpy().astype("datetime64[us]", copy=False)


def choose_last_year(short_years: set[int], births: bool) -> int:
    """Where to cut the century: in a run of years that no cell names, soon after today if any."""
    now = date.today().year
    if births:
        return now
    named = [year for year in range(now + 1, now + 100) if year % 100 in short_years]
    for before, after in zip([now, *named], [*named, now + 100], strict=True):
        if after - before > 5 and before < now + 40:
            return max(before, min((before + after) // 2, LAST_YEAR))
    return next((year for year in range(now, now - 50, -1) if year % 100 not in short_years), now)


def from_yyyymmdd(numbers: Floats) -> Datetimes:
    """Days written as 20240131, and NaT for any other number."""
    fits = (numbers >= 18_000_101) & (numbers <= 22_001_231) & (numbers == np.rint(numbers))
    codes, days = pd.factorize(np.where(fits, numbers, 0).astype(np.int64))
    parsed = pd.to_datetime(pd.Series(days.astype(str)), format="%Y%m%d", errors="coerce")
    return in_utc(parsed)[codes]


def from_excel_serials(numbers: Floats, early: bool) -> Datetimes:
    """A spreadsheet's counts of days, and NaT for any other number. `early` admits 1901 to 1969."""
    fits = (numbers >= (367 if early else UNIX_SERIAL)) & (numbers <= LAST_SERIAL)
    fits &= ~np.isin(numbers, PLACEHOLDER_NUMBERS)
    seconds = np.rint((np.where(fits, numbers, np.nan) - UNIX_SERIAL) * 86_400)
    datetimes: Datetimes = seconds.astype("datetime64[s]").astype("datetime64[us]")
    return datetimes
