"""Which columns name things and measure nothing: identifiers, row numbers and codes."""

import re
from typing import Any

import numpy as np
import pandas as pd

from harness.arrays import Floats
from harness.data.schema import kind_of

ID_WORDS = {"id", "uid", "uuid", "guid", "udi", "idx", "index", "key", "unnamed", "rowid"}
# An index or a key may be a measure too, such as a price index or a song's pitch.
SURE_ID_WORDS = {"id", "uid", "uuid", "guid"}
SERIAL_WORDS = {"row", "no", "nr", "num", "number", "serial", "seq"}
CODE_WORDS = {
    *("code", "cd", "mcc", "zip", "zipcode", "postcode", "postal", "plz", "sic", "naics", "fips"),
    *("iin", "sku", "type", "category", "region", "branch", "department", "dept", "country"),
}
MEASURE_WORDS = {
    *("time", "timestamp", "ts", "date", "datetime", "dt", "epoch", "step", "second", "seconds"),
    *("sec", "minute", "minutes", "hour", "hours", "day", "days", "week", "month", "year", "age"),
    *("amount", "amt", "price", "balance", "cost", "income", "cents", "duration"),
}
QUANTITY_WORDS = MEASURE_WORDS | {
    *("n", "count", "cnt", "total", "sum", "mean", "avg", "max", "min", "size", "length", "bytes"),
    *("pop", "population", "salary", "limit", "fee", "value", "score", "weight", "qty", "quantity"),
}
FEW_LEVELS = 20
NEARLY_UNIQUE = 0.9  # distinct values for each row
GLANCE = 200
SAMPLE_ROWS = 50_000


def name_words(name: str) -> list[str]:
    """The words of a name such as `customerID` or `TX_AMOUNT`, in lower case."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]


def named_as_id(name: str) -> bool:
    words = name_words(name)
    if not words or words[-1] in SURE_ID_WORDS:
        return bool(words)
    # id_02 is one of a numbered series of features, and id_age is an age.
    return words[0] in SURE_ID_WORDS and not name[-1].isdigit() and not QUANTITY_WORDS & {*words}


def reason_to_leave_out(name: str, values: "pd.Series[Any]") -> str | None:
    """Why a typed column is no feature, in words that follow "left out as". None if it is one."""
    kind = kind_of(values)
    if kind == "category":
        return _category_reason(values)
    start = values.iloc[:GLANCE].dropna()
    if kind == "number" and start.nunique() > 1 and not _whole(start.to_numpy()):
        return None
    present = values.dropna() if values.hasnans else values
    if present.empty:
        return "empty"
    # One value beside gaps still tells rows apart.
    if len(present) == len(values) and (present == present.iloc[0]).all():
        return "constant"
    return _number_reason(name, present.to_numpy()) if kind == "number" else None


def _category_reason(values: "pd.Series[Any]") -> str | None:
    levels, present = values.nunique(), values.count()
    if not present:
        return "empty"
    if levels == 1 and present == len(values):
        return "constant"
    return "an identifier" if levels > max(FEW_LEVELS, NEARLY_UNIQUE * present) else None


def _number_reason(name: str, numbers: Floats) -> str | None:
    words = name_words(name)
    id_name = bool(words) and bool({words[0], words[-1]} & ID_WORDS)
    if (MEASURE_WORDS.intersection(words) and not id_name) or not _whole(numbers):
        return None
    distinct = np.unique(numbers)
    if len(distinct) <= 0.95 * len(numbers):
        return None
    if len(distinct) > FEW_LEVELS and _counts_rows(numbers, distinct):
        return "a row number"
    return "an identifier" if id_name or SERIAL_WORDS.intersection(words) else None


def _counts_rows(numbers: Floats, distinct: Floats) -> bool:
    """Whole numbers that fill a range in any order, or that only ever rise or only fall."""
    steps = np.diff(numbers)
    ordered = bool((steps >= 0).all() or (steps <= 0).all())
    span = float(distinct[-1] - distinct[0] + 1)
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
