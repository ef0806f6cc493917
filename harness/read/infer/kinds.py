"""Infer what a column is from its cells and its name: its kind, and whether it is an ID."""

import re

import numpy as np
import pandas as pd

from harness.arrays import Bools, Floats
from harness.data.schema import ColumnSchema, Kind, kind_of
from harness.read.infer import dates, numbers
from harness.read.infer.cells import RawColumn
from harness.read.infer.free_text import is_free_text
from harness.read.infer.texts import BOOLEAN_WORDS, MISSING, TextCells

FEW_LEVELS = 20
MAX_STRAY_WORDS = 3
# Every number has this shape, and few names or references do.
NUMBER_SHAPE = r"[^a-z0-9]*(?:[a-z]{0,3}\$|usd|eur|gbp|chf|jpy|inr|cad|aud|kr|zł)?[^a-z]*\d(?s:.*)"
# Such as V50, E812.1, 2A41 or 85123C. A last letter that may be a unit, as in 10k, makes no code.
LETTER_CODE = r"[a-z]{1,3}-?\d[a-z\d.]*|\d+[a-z]{1,2}\d+|\d+[abcefijnp-r]"
MIN_LETTER_CODES = 3  # rows; fewer may be typos
NEARLY_UNIQUE = 0.8  # distinct values for each row
MAX_EXACT_FLOAT = 2**53  # past this, a float cannot hold every whole number
PEEK_ROWS = 200
SAMPLE_ROWS = 50_000
ID_WORDS = {"id", "uid", "uuid", "guid", "udi", "idx", "index", "key", "unnamed", "rowid"}
# An index or a key may be a measure too, such as a price index or a song's pitch.
SURE_ID_WORDS = {"id", "uid", "uuid", "guid"}
SERIAL_WORDS = {"row", "no", "nr", "num", "number", "serial", "seq"}
ENTITY_NUMBER = re.compile(
    r"(account|acct|agent|card|cc|client|cust|customer|device|employee|item|member|merchant|order"
    r"|patient|policy|product|seller|session|shop|store|supplier|terminal|transaction|user|vendor)"
    r"_?(id|idx|key|no|nr|nbr|num|number)$"
)
CODE_WORDS = {
    *("code", "cd", "mcc", "zip", "zipcode", "postcode", "postal", "plz", "sic", "naics", "fips"),
    *("iin", "sku", "type", "category", "region", "branch", "department", "dept", "country"),
}
DATE_WORDS = {"date", "datetime", "day", "dob", "timestamp", "birthdate", "birthday"}
BIRTH_WORDS = {"dob", "birth", "born", "birthdate", "birthday", "dateofbirth"}
TIME_WORDS = {
    *("time", "timestamp", "ts", "date", "datetime", "dt", "epoch", "step", "second", "seconds"),
    *("sec", "minute", "minutes", "hour", "hours", "day", "days", "week", "month", "year"),
}
MEASURE_WORDS = TIME_WORDS | {
    *("age", "amount", "amt", "price", "balance", "cost", "income", "cents", "duration"),
}
QUANTITY_WORDS = MEASURE_WORDS | {
    *("n", "count", "cnt", "total", "sum", "mean", "avg", "max", "min", "size", "length", "bytes"),
    *("pop", "population", "salary", "limit", "fee", "value", "score", "weight", "qty", "quantity"),
    *("spend", "spent", "sales", "revenue", "volume", "steps", "views", "visits"),
}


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
        only_yes_or_blank = bool(np.isnan(booleans).any() and 0 not in booleans)
        return ColumnSchema(kind, blank_is_false=only_yes_or_blank)
    if kind == "date" and cells.native_datetimes is None:
        if cells.is_plain_numeric:
            serials = bool(np.isnat(dates.from_yyyymmdd(cells.numbers())).all())
            return ColumnSchema(kind, serial_dates=serials)
        if years := cells.date_parser.short_years():
            last_year = dates.choose_last_year(years, suggests_birth_date(cells.name))
            return ColumnSchema(kind, last_year=last_year)
    return ColumnSchema(kind)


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
    if _mostly_fit(texts, dates.look_like_dates(texts), texts.matching(dates.PLACEHOLDER_DATE)):
        return "date"
    if _is_duration(texts):
        return "number"
    if _mostly_fit(texts, texts.matching(NUMBER_SHAPE)) and _mostly_fit(
        texts, cells.number_parser.fits
    ):
        if _has_letter_codes(cells):
            return "category"
        return _kind_of_numbers(cells.name, cells.numbers())
    return "text" if is_free_text(texts) else "category"


def _has_letter_codes(cells: RawColumn) -> bool:
    """Whether the cells that are not numbers are codes like the others, as V50 is beside 107."""
    texts = cells.texts
    coded = texts.matching(LETTER_CODE) & ~cells.number_parser.fits
    if texts.counts[coded].sum() < MIN_LETTER_CODES or QUANTITY_WORDS & {*name_words(cells.name)}:
        return False
    return not nearly_unique(int(texts.filled.sum()), int(texts.counts[texts.filled].sum()))


def _kind_of_numbers(name: str, values: Floats) -> Kind:
    start = values[:PEEK_ROWS]
    if ((start == 1) | np.isnan(start)).all():  # a column of 1 or blank is a flag
        missing = np.isnan(values)
        if missing.any() and not missing.all() and (values[~missing] == 1).all():
            return "flag"
    if suggests_date(name) and _are_days(values, suggests_birth_date(name)):
        return "date"
    return "category" if is_repeating_id(name, values) else "number"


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
    answers = ~texts.subset(MISSING | {"na", "-"})
    worded = texts.subset(BOOLEAN_WORDS)
    # F or N alone is a letter, such as a sex or a direction.
    if not worded.any() or set(texts.lowercase.filter(worded).to_pylist()) in ({"f"}, {"n"}, {"t"}):
        return False
    return not (answers & np.isnan(texts.booleans())).any()


def _is_duration(texts: TextCells) -> bool:
    return _mostly_fit(texts, texts.matching(numbers.DURATION))


def _mostly_fit(texts: TextCells, fits: Bools, placeholders: Bools | None = None) -> bool:
    """Whether the cells that do not fit are typos, and not levels such as the 4+ of 1, 2, 4+."""
    filled = texts.filled if placeholders is None else texts.filled & ~placeholders
    invalid, fits = filled & ~fits, filled & fits
    good, bad = int(texts.counts[fits].sum()), int(texts.counts[invalid].sum())
    if _few(bad, good):
        return True
    return bool(fits.sum() > FEW_LEVELS and (invalid.sum() <= MAX_STRAY_WORDS or bad <= 0.1 * good))


def _few(bad: int, good: int) -> bool:
    return bad <= max(1, 0.01 * good) and bad < good


def nearly_unique(levels: int, rows: int) -> bool:
    """Whether too few of a column's values repeat for a model to learn from them."""
    return levels > NEARLY_UNIQUE * rows


def is_repeating_id(name: str, numbers: Floats) -> bool:
    """Whether a column of numbers names customers, shops or the like, and so is a category."""
    if not suggests_id(name):
        return False
    present = numbers[np.isfinite(numbers)]
    if not len(present) or not _whole(present):
        return False
    distinct = np.unique(present)
    if distinct[0] >= 0 and distinct[-1] <= 1:  # such as has_id
        return False
    return bool(distinct[-1] >= MAX_EXACT_FLOAT) or not nearly_unique(len(distinct), len(present))


def reason_to_leave_out(name: str, values: pd.Series) -> str | None:
    """Why a typed column is not a feature, in words to follow "left out as", or None."""
    kind = kind_of(values)
    if kind == "number":  # the first rows clear most columns
        start = values.to_numpy()[:PEEK_ROWS]
        start = start[~np.isnan(start)]
        if not _whole(start) and start.min() < start.max():
            return None
    present = values.dropna() if values.hasnans else values
    if present.empty:
        return "empty"
    # One value beside missing values still tells rows apart.
    if len(present) == len(values) and (present == present.iloc[0]).all():
        return "constant"
    if kind == "category" and (levels := present.nunique()) > FEW_LEVELS:
        return "an identifier" if nearly_unique(levels, len(present)) else None
    return _number_reason(name, present.to_numpy()) if kind == "number" else None


def _number_reason(name: str, numbers: Floats) -> str | None:
    words = name_words(name)
    id_name = suggests_id(name) or bool({*words[:1], *words[-1:]} & ID_WORDS)
    if (MEASURE_WORDS.intersection(words) and not id_name) or not _whole(numbers):
        return None
    distinct = np.unique(numbers)
    unique = len(distinct) > 0.95 * len(numbers)
    if unique and len(distinct) > FEW_LEVELS and _counts_rows(numbers, distinct):
        return "a row number"
    # The index of frames that were joined end to end starts again with each of them.
    if words in (["unnamed"], ["idx"], ["rowid"]) and len(distinct) > max(50, 0.05 * len(numbers)):
        return "a row number"
    if suggests_id(name) and nearly_unique(len(distinct), len(numbers)):
        return "an identifier"
    return "an identifier" if unique and (id_name or SERIAL_WORDS & {*words}) else None


def _counts_rows(numbers: Floats, distinct: Floats) -> bool:
    """Whole numbers that fill a range in any order, or that only ever rise or only fall."""
    earlier, later = numbers[:-1], numbers[1:]
    ordered = bool((later >= earlier).all() or (later <= earlier).all())
    span = float(distinct[-1]) - float(distinct[0]) + 1
    return span <= 1.2 * len(distinct) or (ordered and span <= 20 * len(distinct))


def _whole(numbers: Floats) -> bool:
    return bool((numbers == np.rint(numbers)).all())


def likely_codes(frame: pd.DataFrame) -> list[str]:
    """The number columns that look like codes, such as postcodes, by name or by their values."""
    sample = frame.iloc[:: max(1, len(frame) // SAMPLE_ROWS)]
    return [
        str(name)
        for name, values in sample.items()
        if kind_of(values) == "number" and _looks_coded(str(name), values.to_numpy(float))
    ]


def _looks_coded(name: str, numbers: Floats) -> bool:
    numbers = numbers[~np.isnan(numbers)]
    words = name_words(name)
    if QUANTITY_WORDS.intersection(words) or not _whole(numbers):
        return False
    levels, counts = np.unique(numbers, return_counts=True)
    if not 3 <= len(levels) <= len(numbers) / 2:
        return False
    if words and words[-1] in CODE_WORDS:
        return True
    # A quantity is about as often 5411 as 5412, unless it is small, round or priced to end in 9.
    padded = np.concatenate([[0], counts, [0]])
    adjacent = np.diff(levels, prepend=-np.inf, append=np.inf) == 1
    beside = np.minimum(padded[:-2] * adjacent[:-1], padded[2:] * adjacent[1:])
    peaks = (counts >= 8) & (counts > 8 * beside) & (levels >= 100)
    odd = peaks & (levels % 5 != 0) & (levels % 10 != 9) & (levels % 8 != 0)
    if odd.sum() < 3 or counts[peaks].sum() < 0.5 * len(numbers):
        return False
    # A measurement on a coarse scale has even steps.
    steps = np.diff(levels)
    even = len(levels) > 4 and np.mean(abs(steps - np.median(steps)) <= 1) > 0.5 and steps.min() > 1
    return not even and bool(counts[odd].sum() > 0.25 * counts[peaks].sum())


def name_words(name: str) -> list[str]:
    """The words of a name such as `customerID` or `TX_AMOUNT`, in lower case."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]


def suggests_id(name: str) -> bool:
    """True for names like `merchant_id` or `card_no`. `month_id` is a time, whose order matters."""
    parts = name_words(name)
    if not parts or TIME_WORDS.intersection(parts):
        return False
    if parts[-1] in SURE_ID_WORDS and (len(parts) > 1 or not name[-1].isdigit()):
        return True
    if ENTITY_NUMBER.fullmatch("_".join(parts[-2:])) or ENTITY_NUMBER.fullmatch(parts[-1]):
        return True
    # id_02 is one of a numbered series of features, and id_age is an age.
    return parts[0] in SURE_ID_WORDS and not name[-1].isdigit() and not QUANTITY_WORDS & {*parts}


def suggests_date(name: str) -> bool:
    """True for names like `open_date` or `day`, but not `spend_per_day` or `paid_to_date`."""
    parts = name_words(name)
    if not DATE_WORDS.intersection(parts) or {"per", "since"}.intersection(parts):
        return False
    if parts[-2:] == ["to", "date"] and len(parts) > 2:
        return False
    if DATE_WORDS.intersection(parts) != {"day"}:
        return True
    return not (QUANTITY_WORDS - TIME_WORDS).intersection(parts)


def suggests_birth_date(name: str) -> bool:
    """True for names like `dob` or `birth_date`."""
    return bool(BIRTH_WORDS.intersection(name_words(name)))
