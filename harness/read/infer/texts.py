"""A column's cells as clean text, with each distinct text held once."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api import types
from pandas.api.extensions import ExtensionArray

from harness.arrays import Bools, Floats, Ints
from harness.errors import UsageError

# "None" and "NA" are often real categories, so they mean missing only among numbers or dates.
MISSING = frozenset({"", "?", "nan", "null", "<null>", "n/a", "#n/a", "<na>", "\\n", "nat"})
MISSING_NUMBER = MISSING | {
    *("na", "none", "nil", "n.a.", "missing", "-", "--", "\u2013", "\u2014", "."),
    *("#div/0!", "#value!", "#num!", "#ref!", "#null!"),
}
BOOLEAN_WORDS = {"true": 1, "false": 0, "yes": 1, "no": 0, "t": 1, "f": 0, "y": 1, "n": 0}
BOOLEAN_DIGITS = {"1": 1, "0": 0, "1.0": 1, "0.0": 0, "1,0": 1, "0,0": 0}
QUOTED = re.compile(r"""=?"(.*)"|'(.*)'""")
SURELY_CLEAN = r"[!#-&(-<>-~](?:[ -~]*[!-~])?"  # ASCII, with no padding and no quote or = first
MAX_TEXTS_FOR_RE = 50
TEXT = pa.large_string()


def as_text(value: object) -> str:
    """A cell as text, the same whether its file stored 1 or 1.0."""
    if isinstance(value, float | np.floating) and value.is_integer():
        return str(int(value))
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


def clean(text: str) -> str:
    """A cell without padding, invisible or full-width characters, or quotes around the whole."""
    plain = unicodedata.normalize("NFKC", text).replace("\u200b", "").replace("\ufeff", "").strip()
    quoted = QUOTED.fullmatch(plain)
    return (quoted[1] or quoted[2] or "").strip() if quoted else plain


def factorize(cells: pd.Series) -> tuple[Ints, ExtensionArray]:
    """Each cell's position among the distinct values, or -1 if missing, and those values."""
    try:
        codes, values = cells.array.factorize()
    except (TypeError, pa.ArrowNotImplementedError):
        raise UsageError(f"Column {cells.name!r} holds lists or records. --drop it.") from None
    return codes, values


def matching(texts: pa.Array, pattern: str) -> Bools:
    """Which of Arrow's `texts` match as a whole."""
    if len(texts) <= MAX_TEXTS_FOR_RE:  # Arrow compiles the pattern anew at each call
        fits = re.compile(pattern, re.ASCII).fullmatch
        return np.array([fits(text) is not None for text in texts.to_pylist()], dtype=bool)
    return np.array(pc.match_substring_regex(texts, f"^(?:{pattern})$"), dtype=bool)


class TextCells:
    """A column as dictionary-encoded, cleaned text.

    `distinct[codes[row]]` is a row's text, and the last distinct text, the empty one, stands for a
    missing value. `original` and `lowercase` hold the distinct texts as Arrow arrays.
    """

    def __init__(self, cells: pd.Series) -> None:
        codes, values = factorize(cells)
        if isinstance(values.dtype, pd.StringDtype) or types.is_integer_dtype(values.dtype):
            found = pa.chunked_array(pa.array(values)).cast(TEXT).combine_chunks()
        else:
            found = pa.array(map(as_text, values), TEXT)
        unclean = ~matching(found, SURELY_CLEAN)
        if unclean.any():
            fixed = pa.array(map(clean, found.filter(unclean).to_pylist()), TEXT)
            merged = pc.replace_with_mask(found, unclean, fixed).dictionary_encode()
            found, codes = merged.dictionary, np.append(merged.indices, -1)[codes]
        codes[codes < 0] = len(found)
        self.codes = codes
        self.original = pa.concat_arrays([found, pa.array([""], TEXT)])
        self.lowercase = pc.utf8_lower(self.original)

    @cached_property
    def distinct(self) -> "pd.Series[str]":
        """`original`, for pandas."""
        return pd.Series(self.original, dtype="str")

    @cached_property
    def counts(self) -> Ints:
        """How many rows have each text."""
        return np.bincount(self.codes, minlength=len(self.original))

    @cached_property
    def filled(self) -> Bools:
        """Which texts are not a way to write a missing number or date."""
        return ~self.subset(MISSING_NUMBER)

    def subset(self, words: Iterable[str]) -> Bools:
        """Which texts are one of these lower-case words, in any case."""
        return np.array(pc.is_in(self.lowercase, pa.array(words, TEXT)), dtype=bool)

    def matching(self, pattern: str) -> Bools:
        """Which texts match as a whole, once in lower case."""
        return matching(self.lowercase, pattern)

    def booleans(self) -> Floats:
        """1 or 0 for each text that is a yes or a no, and NaN for any other."""
        known = BOOLEAN_WORDS | BOOLEAN_DIGITS
        positions = np.asarray(pc.index_in(self.lowercase, pa.array(known, TEXT)).fill_null(-1))
        booleans: Floats = np.array([*known.values(), np.nan])[positions]
        return booleans
