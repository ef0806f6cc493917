"""Numbers as people write them: decimal commas, grouped thousands, currency and percent signs."""

import re
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from harness.arrays import Bools, Floats
from harness.read.infer.texts import MISSING_NUMBER, TextCells

CURRENCY = r"(?:(?:US|[ACR])?\$|[€£¥₹₩₽₺]|USD|EUR|GBP|CHF|JPY|INR|CAD|AUD|kr\.?|zł)"
DURATION = r"(?:(-?\d+) days?,? \+?)?(\d{1,3}):(\d\d)(?::(\d\d(?:\.\d+)?))?(?: ?([ap])m)?"
ONE_GROUP = r"^[-+]?[1-9]\d{0,2}\.\d{3}$"  # its point may group thousands
MISSING_TEXTS = pa.array(sorted(MISSING_NUMBER), pa.large_string())
PEEK_ROWS = 20


def _grammar(decimal: str, thousands: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands}]\d{{2,3}})*[{thousands}]\d{{3}}(?:[{decimal}]\d*)?"
    bare = rf"(?:\d+(?:[{decimal}]\d*)?|[{decimal}]\d+)"
    return rf"-?(?:{grouped}%?|{bare}(?:%|[eE][+-]?\d+)?|(?i:inf|infinity))"


GRAMMARS = {".": _grammar(".", ","), ",": _grammar(",", ".")}


class PlainNumberParser:
    """A fast parser for a column of digits with one decimal mark, and missing values."""

    def __init__(self, with_points: pa.Array, mark: str) -> None:
        self._with_points, self.mark = with_points, mark
        self._values = _floats(with_points)

    @classmethod
    def of(cls, cells: "pd.Series[str]") -> "PlainNumberParser | None":
        """A parser for the cells, or None if some cell is written in another way."""
        text = pa.array(cells.array)
        start = [cell or "" for cell in text[:PEEK_ROWS].to_pylist()]
        if any(cell[:1].isalpha() and cell.lower() not in MISSING_NUMBER for cell in start):
            return None
        mark = "," if "," in "".join(start) else "."
        if mark == ",":
            if pc.any(pc.match_substring(text, ".")).as_py():
                return None
            text = pc.replace_substring(text, ",", ".")
        try:
            return cls(text, mark)
        except pa.ArrowInvalid:
            text = pc.ascii_trim_whitespace(text)
        try:
            return cls(pc.if_else(pc.is_in(pc.ascii_lower(text), MISSING_TEXTS), None, text), mark)
        except pa.ArrowInvalid:
            return None

    @cached_property
    def votes(self) -> dict[str, int]:
        """The number of cells that only this mark can read. Two in the first rows suffice."""
        start = self._with_points[:PEEK_ROWS].drop_null().to_pylist()
        count = sum("." in cell and not re.match(ONE_GROUP, cell) for cell in start)
        if count < 2 and (points := pc.sum(pc.match_substring(self._with_points, ".")).as_py()):
            count = points - int(self.ambiguous.sum())
        return {self.mark: count}

    @cached_property
    def ambiguous(self) -> Bools:
        """Which rows are such as 1.234, whose value depends on the decimal mark."""
        return np.asarray(pc.match_substring_regex(self._with_points, ONE_GROUP).fill_null(False))

    def read(self, mark: str) -> Floats:
        """Parse each row. The decimal `mark` decides only the ambiguous cells."""
        if mark == self.mark or not self.ambiguous.any():
            return self._values
        return np.where(self.ambiguous, np.rint(self._values * 1000), self._values)


class FormattedNumberParser:
    """A parser for numbers with currency, percent signs or thousands separators.

    `fits` marks the distinct texts that are numbers. `votes` counts the rows that only one decimal
    mark can read, and `ambiguous` marks those whose value depends on the mark.
    """

    def __init__(self, texts: TextCells) -> None:
        bare = texts.distinct.str.replace("\u2212", "-")
        for pattern, replacement in (
            (rf"^([-+(']?) ?{CURRENCY} ?| ?{CURRENCY}(\)?)$", r"\1\2"),
            (r"^\((.+)\)$|^(.+)-$", r"-\1\2"),  # an accountant's negatives, (5) and 5-
            (r"^[+']", ""),
            *[("(\\d)[ '\u2019](\\d{3})", r"\1\2")] * 2,  # 1 234 567; twice, as matches overlap
            (r" %$", "%"),
        ):
            bare = bare.str.replace(pattern, replacement, regex=True)
        self._bare, self._codes = bare, texts.codes
        self._fits = {mark: bare.str.fullmatch(GRAMMARS[mark]).to_numpy() for mark in GRAMMARS}
        point, comma = self._fits.values()
        self.fits = point | comma
        self.votes = {
            ".": int(texts.counts[point & ~comma].sum()),
            ",": int(texts.counts[comma & ~point].sum()),
        }
        self.ambiguous = (point & comma & bare.str.contains("[.,]").to_numpy())[texts.codes]

    def read(self, mark: str) -> Floats:
        """Parse each row, or give NaN. The decimal `mark` decides only the ambiguous cells."""
        with_comma = self._fits[","] if mark == "," else ~self._fits["."]
        text = self._bare.where(self.fits).str.replace("%", "e-2")
        swapped = text.str.replace(".", "").str.replace(",", ".")
        return _floats(pa.array(swapped.where(with_comma, text.str.replace(",", ""))))[self._codes]


def _floats(text: pa.Array) -> Floats:
    """Arrow rounds correctly, which pandas' own parser does not."""
    values: Floats = text.cast(pa.float64()).to_numpy(zero_copy_only=False) + 0.0
    return values


def finite(values: Floats) -> Floats:
    """`values` with NaN for infinity, and 0 for -0 so that equal rows hash alike.

    They are copied only if that changes any.
    """
    minus_zero = np.float64(-0.0).view(np.int64)
    if np.isinf(values).any() or (values.view(np.int64) == minus_zero).any():
        return np.where(np.isinf(values), np.nan, values + 0.0)
    return values


def duration_seconds(texts: TextCells) -> Floats:
    """Each row's time of day or duration in seconds, and NaN for any other cell."""
    parts = texts.distinct.str.lower().str.extract(f"^{DURATION}$")
    half_day = parts[4]  # "a" or "p"
    parts = parts.iloc[:, :4].astype(float).fillna({0: 0, 3: 0})
    parts[1] = parts[1].where(half_day.isna(), parts[1] % 12 + 12 * (half_day == "p"))
    seconds: Floats = parts.to_numpy() @ np.array([86_400.0, 3600.0, 60.0, 1.0])
    return seconds[texts.codes]
