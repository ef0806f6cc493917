"""From an option's text to its value. A `ValueError` says what was wanted."""

import math
import re
from collections.abc import Callable

BYTES_FROM = 10_000_000


def number(
    kind: type[float], accepts: Callable[[float], bool], wanted: str
) -> Callable[[str], float]:
    """A parser of finite numbers of this `kind` for which `accepts` is true."""

    def parse(text: str) -> float:
        try:
            if math.isfinite(value := kind(text)) and accepts(value):
                return value
        except ValueError:
            pass
        raise ValueError(wanted)

    return parse


def whole(least: int) -> Callable[[str], float]:
    """A parser of whole numbers from `least`."""
    return number(int, lambda value: least <= value < 2**31, f"a whole number from {least}")


positive = number(float, lambda value: value > 0, "a number above 0")
amount = number(float, lambda value: value >= 0, "a number from 0")
share = number(float, lambda value: 0 < value <= 1, "a number above 0 and at most 1")


def choice(*choices: str) -> Callable[[str], str]:
    """A parser of one of these words."""

    def parse(text: str) -> str:
        if text not in choices:
            raise ValueError("one of " + " ".join(map(repr, choices)))
        return text

    return parse


def size(text: str) -> int:
    """A size such as 4G, in bytes."""
    match = re.fullmatch(r"(\d+\.?\d*) ?(?:([KMGT])i?B?|(B))?", text.strip(), re.IGNORECASE)
    if not match or not float(match[1]):
        raise ValueError("a size such as 4G or 500M")
    # A bare number is in megabytes, unless no machine has that many.
    unit = match[2] or match[3] or ("B" if float(match[1]) >= BYTES_FROM else "M")
    return int(float(match[1]) * 1000 ** "BKMGT".index(unit.upper()))


def duration(text: str) -> float:
    """A parser of a running time such as 90s, 10min or 2h, in seconds. A bare number is seconds."""
    match = re.fullmatch(
        r"(\d*\.?\d+) ?(?:(s)(?:ec|econd)?|(m)(?:in|inute)?|(h)(?:our)?)?s?(?<!ms)", text.strip()
    )
    if not match or not float(match[1]):
        raise ValueError("a length of time such as 90s, 10min or 2h")
    return float(match[1]) * (3600 if match[4] else 60 if match[3] else 1)


def separator(text: str) -> str:
    """One character, or the name of one."""
    text = {"tab": "\t", "\\t": "\t", "space": " "}.get(text, text)
    if len(text) != 1 or text in '"\r\n':
        raise ValueError("one character, 'tab' or 'space'")
    return text


def cost(text: str) -> float | str:
    """An amount, or else the name of a column."""
    try:
        float(text)
    except ValueError:
        return text
    return float(amount(text))
