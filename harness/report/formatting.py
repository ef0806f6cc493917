"""Numbers as the pages spell them. Rounding never turns a value into a plain 0 or 1."""

import math
from collections.abc import Callable
from decimal import Decimal
from functools import wraps
from typing import Concatenate, ParamSpec

NO_VALUE = "\N{EN DASH}"
MINUS = "\N{MINUS SIGN}"
PLAIN = 1e-6, 1e15  # the sizes that are written without an exponent
MOST_DECIMALS = 9

Rest = ParamSpec("Rest")


def _optional(
    spell: Callable[Concatenate[float, Rest], str],
) -> Callable[Concatenate[float | None, Rest], str]:
    @wraps(spell)
    def spelt(value: float | None, /, *args: Rest.args, **kwargs: Rest.kwargs) -> str:
        if value is None or not math.isfinite(value):
            return NO_VALUE
        return spell(value, *args, **kwargs)

    return spelt


def _fixed(value: float, decimals: int, whole: float = 1) -> str:
    """At least `decimals`, and more where fewer would read as nothing or as the `whole`."""
    if 0 < round(abs(value), MOST_DECIMALS) < whole:
        while round(abs(value), decimals) in (0, whole) and decimals < MOST_DECIMALS:
            decimals += 1
    return f"{value:z,.{decimals}f}".replace("-", MINUS)


def _decimals(size: float, digits: int) -> int:
    return max(0, digits - 1 - math.floor(math.log10(size)))


@_optional
def short(value: float, spread: float = 0.0) -> str:
    """Four significant digits, or enough to show three of the `spread` of the values beside it."""
    size = abs(value)
    if size and not PLAIN[0] <= size < PLAIN[1]:
        return MINUS * (value < 0) + f"{size:.4g}"
    decimals = _decimals(size or 1, 4)
    if 0 < spread < size:
        decimals = min(max(decimals, _decimals(spread, 3)), _decimals(size, 15))
    text = _fixed(value, decimals)
    return text.rstrip("0").rstrip(".") if "." in text else text


@_optional
def score(value: float) -> str:
    """A metric. A cost or a user's metric may be of any size."""
    return _fixed(value, 3) if abs(value) < 100 else short(value)


@_optional
def signed(value: float) -> str:
    """A score with its sign, for a difference."""
    return ("+" if value > 0 else "") + score(value)


@_optional
def count(value: float) -> str:
    """A count, which has a fraction if it is a mean over repeats."""
    return _fixed(value, 0 if value == round(value) else 1)


@_optional
def percent(value: float, decimals: int = 1) -> str:
    """A share as a percentage."""
    return _fixed(100 * value, decimals, whole=100) + "%"


@_optional
def exact(value: float) -> str:
    """Every digit, so that the number can be typed in again. For thresholds and options."""
    text = repr(float(value))
    if PLAIN[0] <= abs(value) < PLAIN[1]:
        text = format(Decimal(text), "f")
    return text.removesuffix(".0")
