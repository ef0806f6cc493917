"""The rows that `parametrize` makes of one class."""

from collections import Counter
from collections.abc import Mapping
from itertools import product
from typing import Any

from harness.errors import StrategyError, nearest
from harness.plugins.parameters import HIDDEN, ParameterFormatter
from harness.strategy import Strategy, kebab_case

PARTS = ("model", "sampler", "prepare", "scaler")
SETTINGS = (*PARTS, "columns", "weight", "validation", "grid", "trials", "scoring", "timeout")


def variants(
    cls: type[Strategy], formatter: ParameterFormatter | None = None
) -> list[type[Strategy]]:
    """A subclass for each combination of values, or else the class itself."""
    if not cls._axes:
        return [cls]
    axes = [_labelled(key, values, formatter or _Candid()) for key, values in cls._axes.items()]
    rows = []
    for combination in product(*axes):
        labels, values = zip(*combination, strict=True)
        choice = dict(zip(cls._axes, values, strict=True))
        attributes = {key: value for key, value in choice.items() if "__" not in key}
        rows.append(type(cls.__name__, (cls,), {
            **attributes,
            "name": f"{cls.name}[{'-'.join(labels)}]", "_axes": {}, "_choice": choice,
            "__module__": cls.__module__, "__doc__": cls.__doc__,
        }))  # fmt: skip
    return rows


class _Candid(ParameterFormatter):
    """For names that stay in the user's own process."""

    def plain(self, value: Any, drawn: bool = False) -> Any:
        return value if isinstance(value, str) else super().plain(value, drawn)


def _labelled(key: str, values: Any, formatter: ParameterFormatter) -> list[tuple[str, Any]]:
    root, _, parameter = key.partition("__")
    if root.rstrip("0123456789") not in (PARTS if parameter else SETTINGS):
        hint = nearest(root, SETTINGS)
        raise StrategyError(
            f"parametrize: nothing reads {key!r}. Write model__NAME for one. {hint}"
        )
    if not isinstance(values, list | Mapping) or not values:
        raise StrategyError(f"parametrize: {key} must be a list of values, or a dict of them.")
    if isinstance(values, Mapping):
        return [(str(label), value) for label, value in values.items()]
    word = key.rpartition("__")[2]
    short = [_label(word, value, formatter, key in PARTS) for value in values]
    labels = [
        "-".join([label, *(f"{k}={v}" for k, v in formatter.parameters(value).items())])
        if short.count(label) > 1 and hasattr(value, "get_params")
        else label
        for label, value in zip(short, values, strict=True)
    ]
    counts = Counter(labels)
    return [
        (label.replace("'", "") if counts[label] == 1 and _readable(label) else f"{word}{n}", value)
        for n, (label, value) in enumerate(zip(labels, values, strict=True), 1)
    ]


def _label(word: str, value: Any, formatter: ParameterFormatter, is_part: bool) -> str:
    if is_part and isinstance(value, list | tuple):
        return "+".join(_label(word, each, formatter, is_part) for each in value) or "none"
    if is_part and not isinstance(value, str):
        return "none" if value is None else kebab_case(type(value).__name__)
    return f"{word}={formatter.text(value).replace(', ', '+').strip('[]')}"


def _readable(label: str) -> bool:
    return HIDDEN not in label and len(label) <= 60
