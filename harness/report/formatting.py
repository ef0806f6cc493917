"""Format numbers and text for display. Rounding never turns a value into a plain 0 or 1."""

import math
import re
from collections.abc import Callable
from decimal import Decimal
from functools import wraps
from typing import Concatenate, ParamSpec

from harness.formats.results.run import format_fixed, format_score

NO_VALUE = "\N{EN DASH}"
MINUS = "\N{MINUS SIGN}"
MIN_FIXED, MAX_FIXED = 1e-6, 1e15  # the magnitudes that are written without an exponent
# Escape sequences, control characters but the tab and the line break, and changes of direction.
CONTROL = re.compile(
    "\x1b\\[[0-9;]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"
)

P = ParamSpec("P")


def printable(text: str) -> str:
    """The text without control characters, which could steer a terminal."""
    return CONTROL.sub("", text)


def _number_format(
    function: Callable[Concatenate[float, P], str],
) -> Callable[Concatenate[float | None, P], str]:
    """Make a format show a dash for a missing value, and a true minus sign for a negative one."""

    @wraps(function)
    def wrapper(value: float | None, /, *args: P.args, **kwargs: P.kwargs) -> str:
        if value is None or not math.isfinite(value):
            return NO_VALUE
        text = function(value, *args, **kwargs)
        return MINUS + text[1:] if text[0] == "-" else text

    return wrapper


def _decimals(magnitude: float, significant_digits: int) -> int:
    return max(0, significant_digits - 1 - math.floor(math.log10(magnitude)))


@_number_format
def short(value: float, spread: float = 0.0) -> str:
    """Four significant digits, or enough to show three of the `spread` of the values beside it."""
    magnitude = abs(value)
    if magnitude and not MIN_FIXED <= magnitude < MAX_FIXED:
        return f"{value:.4g}"
    decimals = _decimals(magnitude or 1, 4)
    if 0 < spread < magnitude:
        decimals = min(max(decimals, _decimals(spread, 3)), _decimals(magnitude, 15))
    text = format_fixed(value, decimals)
    return text.rstrip("0").rstrip(".") if "." in text else text


score = _number_format(format_score)


@_number_format
def signed(value: float) -> str:
    """A difference between scores, with its sign."""
    return ("+" if value > 0 else "") + format_score(value)


@_number_format
def count(value: float) -> str:
    """A count, with a decimal if it is small and not whole, as a mean over repeats may be."""
    return format_fixed(value, 0 if value == round(value) or value >= 1000 else 1)


def plural(number: float, one: str, many: str = "") -> str:
    """A count and its noun, such as "1 row" or "2 rows"."""
    return f"{count(number)} {one if number == 1 else many or one + 's'}"


@_number_format
def percent(value: float, decimals: int = 1) -> str:
    """A fraction as a percentage."""
    return format_fixed(100 * value, decimals, whole=100) + "%"


@_number_format
def rate(value: float) -> str:
    """A probability or an alert rate, as a percentage with two digits or more."""
    return percent(value, 0 if value >= 0.1 or not value else 1 if value >= 0.01 else 2)


@_number_format
def per_day(alerts: float) -> str:
    """A mean number of alerts a day."""
    return short(float(f"{alerts:.2g}")) if alerts < 10 else count(round(alerts))


def exact(value: float | None) -> str:
    """Every digit, so that the number can be typed in again. For thresholds and options."""
    if value is None or not math.isfinite(value):
        return NO_VALUE
    text = repr(float(value))
    if MIN_FIXED <= abs(value) < MAX_FIXED:
        text = format(Decimal(text), "f")
    return text.removesuffix(".0")


def p_value(p: float) -> str:
    """A p-value, with its "p =" or "p <". One just under 5% does not round to that."""
    return "p < 0.001" if p < 0.001 else "p < 0.05" if 0.0495 <= p < 0.05 else f"p = {p:.3f}"
