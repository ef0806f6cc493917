"""Detect columns that identify and do not measure: IDs, row numbers and codes."""

import numpy as np
import pandas as pd

from harness.arrays import Floats
from harness.data.schema import kind_of
from harness.read.infer import names

FEW_LEVELS = 20
NEARLY_UNIQUE = 0.8  # distinct values for each row
MAX_EXACT_FLOAT = 2**53  # past this, a float cannot hold every whole number
PEEK_ROWS = 200
SAMPLE_ROWS = 50_000


def nearly_unique(levels: int, rows: int) -> bool:
    """Whether too few of a column's values repeat for a model to learn from them."""
    return levels > NEARLY_UNIQUE * rows


def is_repeating_id(name: str, numbers: Floats) -> bool:
    """Whether a column of numbers names customers, shops or the like, and so is a category."""
    if not names.suggests_id(name):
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
    if kind == "category":
        return _category_reason(values)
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
    return _number_reason(name, present.to_numpy()) if kind == "number" else None


def _category_reason(values: pd.Series) -> str | None:
    levels, present = values.nunique(), values.count()
    if not present:
        return "empty"
    if levels == 1 and present == len(values):
        return "constant"
    return "an identifier" if levels > FEW_LEVELS and nearly_unique(levels, present) else None


def _number_reason(name: str, numbers: Floats) -> str | None:
    words = names.words(name)
    id_name = names.suggests_id(name) or bool({*words[:1], *words[-1:]} & names.ID_WORDS)
    if (names.MEASURE_WORDS.intersection(words) and not id_name) or not _whole(numbers):
        return None
    distinct = np.unique(numbers)
    unique = len(distinct) > 0.95 * len(numbers)
    if unique and len(distinct) > FEW_LEVELS and _counts_rows(numbers, distinct):
        return "a row number"
    # The index of frames that were joined end to end starts again with each of them.
    if words in (["unnamed"], ["idx"], ["rowid"]) and len(distinct) > max(50, 0.05 * len(numbers)):
        return "a row number"
    if names.suggests_id(name) and nearly_unique(len(distinct), len(numbers)):
        return "an identifier"
    return "an identifier" if unique and (id_name or names.SERIAL_WORDS & {*words}) else None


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
    words = names.words(name)
    if names.QUANTITY_WORDS.intersection(words) or not _whole(numbers):
        return False
    levels, counts = np.unique(numbers, return_counts=True)
    if not 3 <= len(levels) <= len(numbers) / 2:
        return False
    if words and words[-1] in names.CODE_WORDS:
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
