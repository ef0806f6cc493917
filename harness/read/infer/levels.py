"""A categorical column's levels: infer them, and match new cells to them."""

import re
from collections import Counter
from decimal import Decimal
from functools import lru_cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from harness.arrays import Ints
from harness.data.schema import MOST_LEVELS, ColumnSchema
from harness.read.infer.texts import (
    MISSING,
    MISSING_NUMBER,
    TEXT,
    TextCells,
    as_text,
    clean,
    factorize,
    matching,
)

WHOLE = r"-?\d+"
WHOLE_AS_FLOAT = r"-?\d+[.,]0{1,2}|\d(?:[.,]\d+)?e\+\d\d"
DECIMAL = r"-?(?:\d+\.?\d*|\.\d+)"
NUMBER = re.compile(rf"(?:\+(?!-))?{DECIMAL}(?:e[-+]?\d\d?)?")
GROUPED = re.compile(r"[1-9]\d{0,2}(?:[, ']\d{3})+(?:\.0+)?")
FULL_STOP = r".*[a-z]\."
FLOAT_DIGITS = 15


def infer_levels(texts: TextCells, declared: bool) -> "pd.Categorical[str]":
    """Encode as a category, merging texts that differ only in case or a last full stop.

    The commonest variant names the level. Levels that a file or a DataFrame has `declared` stay as
    they are.
    """
    original = keys = texts.original
    if not declared:
        keys = texts.lowercase
        if (stopped := texts.matching(FULL_STOP)).any():
            keys = pc.if_else(stopped, pc.utf8_rtrim(keys, "."), keys)
    absent = texts.subset([""] if declared else MISSING)
    floats, filled = texts.matching(WHOLE_AS_FLOAT), texts.filled
    if not declared and filled.any() and (texts.matching(WHOLE) | floats)[filled].all():
        absent, digits = ~filled, map(_digits, original.filter(floats).to_pylist())
        original = keys = pc.replace_with_mask(original, floats, pa.array(digits, TEXT))
    positions = np.flatnonzero(~absent)
    merged = np.full(len(original), -1)
    merged[positions] = np.asarray(keys.take(positions).dictionary_encode().indices)
    if merged.max() + 1 < len(positions):
        by_text = np.asarray(pc.rank(original.take(positions)))
        positions = positions[np.lexsort((by_text, -texts.counts[positions], merged[positions]))]
        positions = positions[np.diff(merged[positions], prepend=-1) > 0]
    return _sorted_category(merged[texts.codes], original.take(positions))


def _digits(text: str) -> str:
    """5411.0 or 5.411E+03 as 5411. Zeros at the front stay."""
    if "e" not in text.lower():
        return re.split("[.,]", text)[0]
    return f"{Decimal(text.replace(',', '.')).normalize():f}"


def _sorted_category(codes: Ints, levels: pa.Array) -> "pd.Categorical[str]":
    """Levels in the order of their numbers if all are numbers, or else of their text."""
    order = np.asarray(pc.array_sort_indices(levels))
    if matching(levels, DECIMAL).all():
        order = order[np.argsort(np.asarray(levels.cast(pa.float64()))[order], kind="stable")]
    ranks = np.full(len(order) + 1, -1)
    ranks[order] = np.arange(len(order))
    return pd.Categorical.from_codes(
        ranks[codes], pd.Index(levels.take(order), dtype="str"), validate=False
    )


def match_levels(cells: pd.Series, column: ColumnSchema) -> "pd.Categorical[str]":
    """Match each cell to a training level. One that matches none is a level of its own."""
    codes, values = factorize(cells)
    known = column.level_set
    texts = values.tolist() if values.dtype.name == "str" else map(as_text, values)
    found = [text if text in known else _level(text, column) for text in texts]
    positions = {level: place for place, level in enumerate({*found} - {None})}
    merged = np.array([*(positions.get(level, -1) for level in found), -1])
    return _sorted_category(merged[codes], pa.array(positions, TEXT))


def _level(text: str, column: ColumnSchema) -> str | None:
    text = clean(text)
    if text in column.level_set:
        return text
    if column.levels is None:
        return None if text.lower() in MISSING else text
    if level := _aliases(column.level_set).get(_key(text)):
        return level
    if text.lower() in MISSING_NUMBER:
        return None
    return _digits(text) if re.fullmatch(WHOLE_AS_FLOAT, text.lower()) else text


def _key(text: str) -> str:
    """What stays the same when a spreadsheet or pandas reformats a code."""
    key = " ".join(text.casefold().split())
    if key[:1].isalpha() and key[-1] != ".":  # most levels, which need none of the patterns
        return key
    number = re.sub("[, ']", "", key) if GROUPED.fullmatch(key) else key.replace(",", ".")
    if not NUMBER.fullmatch(number):
        return key[:-1] if re.fullmatch(FULL_STOP, key) else key
    if re.fullmatch(r"\d+(?:\.0*)?", number):
        return number.partition(".")[0].lstrip("0") or "0"
    return as_text(float(number))


@lru_cache(maxsize=256)
def _aliases(levels: frozenset[str]) -> dict[str, str]:
    """Each level under its keys. A key that two levels share finds neither."""
    pairs = {(_key(level), level) for level in levels}
    long = (level for level in levels if len(level) > FLOAT_DIGITS and level.isdecimal())
    pairs |= {(as_text(float(level)), level) for level in long}
    uses = Counter(key for key, _ in pairs)
    return {key: level for key, level in pairs if uses[key] == 1}


def expected_unseen_rate(values: "pd.Categorical[str]") -> float:
    """The share of further rows that may be expected to have a level that these rows lack."""
    codes = values.codes[values.codes >= 0]
    if not len(codes):
        return 1.0
    counts = np.bincount(codes)
    once = float((counts == 1).sum() / len(codes))  # Good and Turing's estimate
    if len(counts) <= MOST_LEVELS:
        return once
    # Where levels come and go, as accounts do, the last rows show it.
    cut = len(codes) * 4 // 5
    earlier = np.bincount(codes[:cut], minlength=len(counts))
    return max(once, float((earlier[codes[cut:]] == 0).mean()))
