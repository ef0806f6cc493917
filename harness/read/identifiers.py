"""Which columns are no features: identifiers, row numbers, and those that never vary."""

import re
from typing import Any

import numpy as np
import pandas as pd

from harness.data.schema import kind_of

ID_WORDS = {"id", "uid", "uuid", "guid", "udi", "idx", "index", "key", "unnamed", "rowid"}
SERIAL_WORDS = {"row", "no", "nr", "num", "number", "serial", "seq"}
MEASURE_WORDS = {
    *("time", "timestamp", "ts", "date", "datetime", "dt", "epoch", "step", "second", "seconds"),
    *("sec", "minute", "minutes", "hour", "hours", "day", "days", "week", "month", "year", "age"),
    *("amount", "amt", "price", "balance", "cost", "income", "cents", "duration"),
}
MANY_LEVELS = 50


def reason_to_leave_out(name: str, values: "pd.Series[Any]") -> str | None:
    present = values.dropna() if values.hasnans else values
    if present.empty:
        return "empty"
    # One value beside blanks is a flag when it is a category, as blanks are a level there.
    flag = kind_of(values) == "category" and len(present) < len(values)
    if (present == present.iloc[0]).all() and not flag:
        return "constant"
    words = [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]
    id_name = bool(words) and bool({words[0], words[-1]} & ID_WORDS)
    if kind_of(values) == "category":
        levels = present.nunique()
        unique = levels > 0.5 * len(present) and levels > 20
        return "an identifier" if unique or (id_name and _many(levels, len(values))) else None
    if kind_of(values) == "date" or (MEASURE_WORDS.intersection(words) and not id_name):
        return None
    numbers = present.to_numpy()
    if (numbers[:100] % 1).any() or (numbers % 1).any():
        return None
    distinct = np.unique(numbers)
    if len(distinct) > 20 and _counts_rows(numbers, distinct):
        return "a row number"
    unique = len(distinct) > 0.95 * len(numbers)
    # "index" also names measures, such as a price index, so that name alone is not enough.
    labelled = id_name and _many(len(distinct), len(values)) and "index" not in words
    if labelled or (unique and (id_name or bool(SERIAL_WORDS.intersection(words)))):
        return "an identifier"
    return None


def _many(levels: int, rows: int) -> bool:
    return levels > max(MANY_LEVELS, 0.05 * rows)


def _counts_rows(numbers: Any, distinct: Any) -> bool:
    """Whole numbers that fill a range in any order, or that only ever rise or only fall."""
    if len(distinct) < 0.95 * len(numbers):
        return False
    steps = np.diff(numbers)
    ordered = bool((steps >= 0).all() or (steps <= 0).all())
    span = float(distinct[-1] - distinct[0] + 1)
    return span <= 1.2 * len(distinct) or (ordered and span <= 20 * len(distinct))
