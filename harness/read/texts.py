"""A column's cells as tidy text, with each distinct text held once."""

import re
import unicodedata
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api import types

from harness.arrays import Flags, Floats, Ints
from harness.errors import UsageError

# "None" and "NA" are often real categories, so they mean missing only among numbers or dates.
MISSING = frozenset({"", "?", "nan", "null", "<null>", "n/a", "#n/a", "<na>", "\\n", "nat"})
MISSING_NUMBER = MISSING | {
    *("na", "none", "nil", "n.a.", "missing", "-", "--", "\u2013", "\u2014", "."),
    *("#div/0!", "#value!", "#num!", "#ref!", "#null!"),
}
TRUTHS = {"true": 1, "false": 0, "yes": 1, "no": 0, "t": 1, "f": 0, "y": 1, "n": 0}
BITS = {"1": 1, "0": 0, "1.0": 1, "0.0": 0, "1,0": 1, "0,0": 0}
QUOTED = re.compile(r"""=?"(.*)"|'(.*)'""")
MAYBE_UNTIDY = r"""[^ -~]|^[ ="']| $"""


def as_text(value: object) -> str:
    """A cell as text, the same whether its file stored 1 or 1.0."""
    if isinstance(value, float | np.floating) and value.is_integer():
        return str(int(value))
    return str(value)


def tidy(text: str) -> str:
    """A cell without padding, invisible or full-width characters, or quotes around the whole."""
    plain = unicodedata.normalize("NFKC", text).replace("\u200b", "").replace("\ufeff", "").strip()
    quoted = QUOTED.fullmatch(plain)
    return (quoted[1] or quoted[2] or "").strip() if quoted else plain


def factorize(cells: "pd.Series[Any]") -> tuple[Ints, Any]:
    """Each cell's position among the distinct values, or -1 for a gap, and those values."""
    try:
        return pd.factorize(cells.array)
    except (TypeError, pa.ArrowNotImplementedError):
        raise UsageError(f"Column {cells.name!r} holds lists or records. --drop it.") from None


class Texts:
    """`distinct[codes[row]]` is a row's tidy text. The last distinct text, "", is for no value."""

    def __init__(self, cells: "pd.Series[Any]") -> None:
        codes, values = factorize(cells)
        if isinstance(values.dtype, pd.StringDtype) or types.is_integer_dtype(values.dtype):
            found = pa.chunked_array(pa.array(values)).cast(pa.large_string()).combine_chunks()
        else:
            found = pa.array(map(as_text, values), pa.large_string())
        untidy = pc.match_substring_regex(found, MAYBE_UNTIDY)
        if untidy.true_count:
            mended = pa.array(map(tidy, found.filter(untidy).to_pylist()), found.type)
            found = pc.replace_with_mask(found, untidy, mended)
        codes[codes < 0] = len(found)
        self.codes = codes
        self.distinct = pd.Series(
            pa.concat_arrays([found, pa.array([""], found.type)]), dtype="str"
        )

    @cached_property
    def folded(self) -> "pd.Series[str]":
        return self.distinct.str.lower()

    @cached_property
    def counts(self) -> Ints:
        return np.bincount(self.codes, minlength=len(self.distinct))

    @cached_property
    def filled(self) -> Flags:
        """Which texts are not a way to write a missing number or date."""
        return ~self.among(MISSING_NUMBER)

    def among(self, words: frozenset[str]) -> Flags:
        return _flags(pc.is_in(pa.array(self.folded), pa.array(words, pa.large_string())))

    def matching(self, pattern: str) -> Flags:
        """Which texts match as a whole, in any case."""
        return _flags(pc.match_substring_regex(pa.array(self.folded), f"^(?:{pattern})$"))

    def truths(self) -> Floats:
        """1 or 0 for each text that is a yes or a no, and NaN for any other."""
        known = TRUTHS | BITS
        places = pc.index_in(pa.array(self.folded), pa.array(known, pa.large_string()))
        return np.array([*known.values(), np.nan])[np.asarray(places.fill_null(-1))]


def _flags(answers: Any) -> Flags:
    return np.array(answers, dtype=bool)
