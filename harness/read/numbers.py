"""Numbers as people write them: decimal commas, grouped thousands, currency and percent signs."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from harness.arrays import Floats

# "None" and "NA" are often real categories, so they mean missing only among numbers or dates.
MISSING = frozenset({"", "?", "nan", "null", "<null>", "n/a", "#n/a", "<na>", "\\n", "nat"})
MISSING_NUMBER = MISSING | {
    *("na", "none", "nil", "n.a.", "missing", "-", "--", "\u2013", "\u2014", "."),
    *("#div/0!", "#value!", "#num!", "#ref!", "#null!"),
}
CURRENCY = r"(?:(?:US|[ACR])?\$|[€£¥₹₩₽₺]|USD|EUR|GBP|CHF|JPY|INR|CAD|AUD|kr\.?|zł)"
CLOCK = r"^(\d{1,2}):(\d\d)(?::(\d\d(?:\.\d+)?))?$"


def _grammar(decimal: str, thousands: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands}]\d{{2,3}})*[{thousands}]\d{{3}}"
    digits = rf"(?:(?:{grouped}|\d+)(?:[{decimal}]\d*)?|[{decimal}]\d+)"
    return rf"-?(?:{digits}(?:[eE][+-]?\d+)?|(?i:inf|infinity))"


GRAMMARS = {".": _grammar(".", ","), ",": _grammar(",", ".")}


def as_text(value: Any) -> str:
    """A cell as text, the same whether its file stored 1 or 1.0."""
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def tidy(cells: "pd.Series[str]") -> "pd.Series[str]":
    """Cells without padding, invisible or full-width characters, or quotes around the whole."""
    plain = cells.str.normalize("NFKC").str.replace("[\u200b\ufeff]", "", regex=True).str.strip()
    return plain.str.replace(r"""^=?"(.*)"$|^'(.*)'$""", r"\1\2", regex=True).str.strip()


def plain_numbers(cells: "pd.Series[str]") -> Floats | None:
    """The values, correctly rounded, if each cell is written as a program would write it."""
    try:
        values: Floats = pa.array(cells).cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None
    return values


@dataclass(frozen=True)
class Numerals:
    """Cells without their signs and symbols, and which of them each decimal mark can read."""

    bare: "pd.Series[str]"
    fits: dict[str, "pd.Series[bool]"]

    def evident_mark(self) -> str | None:
        """The decimal mark, if some cells can be read with only one."""
        point, comma = self.fits["."], self.fits[","]
        lead = int((point & ~comma).sum() - (comma & ~point).sum())
        return None if (point == comma).all() else "." if lead >= 0 else ","

    def two_faced(self) -> "pd.Series[bool]":
        """Cells such as 1,234, whose value depends on the decimal mark."""
        return self.fits["."] & self.fits[","] & self.bare.str.contains("[.,]")

    def values(self, mark: str) -> Floats:
        text = self.bare.where(self.fits[mark]).str.replace("." if mark == "," else ",", "")
        values = plain_numbers(text.str.replace(",", "."))
        assert values is not None, "the grammar admits only what Arrow can read"
        return values


def numerals(cells: "pd.Series[str]") -> Numerals:
    bare = cells.str.replace("\u2212", "-")
    for pattern, replacement in (
        (rf"^([-+(']?) ?{CURRENCY} ?| ?{CURRENCY}(\)?)$", r"\1\2"),
        (r"^\((.+)\)$|^(.+)-$", r"-\1\2"),
        (r"^[+']", ""),
        *[("(\\d)[ '\u2019](\\d{3})", r"\1\2")] * 2,
        (r" ?%$", "e-2"),
    ):
        bare = bare.str.replace(pattern, replacement, regex=True)
    return Numerals(bare, {mark: bare.str.fullmatch(rule) for mark, rule in GRAMMARS.items()})


def clock_seconds(cells: "pd.Series[str]") -> Floats:
    """Times of day as seconds after midnight, and NaN for any other cell."""
    parts = cells.str.extract(CLOCK).astype(float).fillna({2: 0})
    seconds: Floats = parts.to_numpy() @ np.array([3600.0, 60.0, 1.0])
    return seconds
