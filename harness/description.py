"""Descriptions of a strategy and of its failure that are safe to publish.

Nothing numeric is imported here.
"""

import ast
import inspect
import math
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Literal

Status = Literal["failed", "timeout", "skipped"]
# The message of a strategy that was skipped for lack of time.
NOT_REACHED = "not reached within --time-limit: run again to go on"


@dataclass(frozen=True)
class Failure:
    """The reason why a strategy has no score.

    `message` and `traceback` may be published. `detail` is the whole error and `output` is what the
    strategy printed: they may hold anything, so they are for the terminal alone.
    """

    status: Status
    message: str
    traceback: str = ""
    output: str = ""
    detail: str = ""

    @property
    def full_text(self) -> str:
        """The whole error, for the terminal."""
        return self.detail.strip() or self.message


@dataclass(frozen=True)
class Component:
    """A sampler or a model: a short label, its source text, and a key that equal ones share."""

    label: str = ""
    text: str = ""
    key: str = ""


@dataclass(frozen=True)
class StrategyDescription:
    """A strategy as the page shows it. All of it may be published.

    `model.key` identifies everything but the sampler, so the strategy with that key and no sampler
    is this one's control. `version` is the same on any data, and changes when the strategy does.
    """

    name: str
    file: str = ""
    doc: str = ""
    source: str = ""
    marks: tuple[str, ...] = ()
    steps: tuple[str, ...] = ()
    sampler: Component = Component()
    model: Component = Component()
    version: str = ""


@dataclass(frozen=True)
class NegativesLimit:
    """How many negatives an under-sampler keeps, which it gives as its `negatives_limit`."""

    least: float = 0
    per_positive: float = 1
    per_root_row: float = 0

    def at(self, rows: int, positives: int) -> int:
        """The limit for training rows of this size."""
        growing = self.per_positive * positives, self.per_root_row * math.sqrt(rows)
        return int(max(self.least, *growing))


HIDDEN = "…"
MAX_TEXT_LENGTH = 600
SEED_PARAMETERS = ("random_state", "seed")


class ParameterFormatter:
    """A formatter of hyperparameters that hides any value that might be a secret.

    It never calls an estimator's `repr`. A string is shown if it is in the strategy's published
    `source`, or in the estimator's documentation. A number is shown unless the file `reads_outside`
    input as it loads and the number is not in the source.
    """

    def __init__(self, source: str = "", reads_outside: bool = False) -> None:
        self._reads_outside = reads_outside
        self._literals: set[object] = set()
        self._arguments: dict[tuple[str, str | None], set[str]] = defaultdict(set)
        self._documentation = ""
        with suppress(SyntaxError):
            for node in ast.walk(ast.parse(source)):
                if isinstance(node, ast.Constant):
                    self._literals.add(node.value)
                for each in node.keywords if isinstance(node, ast.Call) else ():
                    callee = ast.unparse(getattr(node, "func", node)).rpartition(".")[2]
                    self._arguments[callee, each.arg].add(ast.unparse(each.value))

    def allow_documented(self, *parts: object) -> None:
        """Allow the strings that these estimators' docstrings quote."""
        for cls in {base for part in parts for base in type(part).__mro__}:
            if hasattr(cls, "get_params") and not cls.__module__.startswith("harness_plugin"):
                self._documentation += f"{cls.__doc__} {cls.__init__.__doc__}"  # type: ignore[misc]

    def json_value(self, value: Any, drawn: bool = False) -> str | float | None:
        """A value as JSON can hold it. A `drawn` number came from a distribution."""
        value = value.item() if getattr(value, "shape", None) == () else value
        if value is None or isinstance(value, bool):
            return value
        if isinstance(value, str):
            quoted = (f"{mark}{value}{mark}" for mark in "'\"`")
            known = value in self._literals or any(text in self._documentation for text in quoted)
            return value if known else HIDDEN
        if not isinstance(value, Real):
            return self.text(value)
        number = int(value) if isinstance(value, Integral) else float(value)
        if self._reads_outside and not drawn and abs(number) not in self._literals:
            return HIDDEN
        return number if math.isfinite(number) else str(number)

    def text(self, value: Any) -> str:
        """A value as it could be typed, with … for what cannot be shown."""
        if isinstance(value, Mapping):
            items = (f"{self.text(key)}: {self.text(item)}" for key, item in value.items())
            return f"{{{', '.join(items)}}}"[:MAX_TEXT_LENGTH]
        if isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) == 1:
            return f"[{', '.join(map(self.text, list(value[:50])))}]"[:MAX_TEXT_LENGTH]
        if isinstance(value, str | Real | None) or getattr(value, "shape", None) == ():
            shown = self.json_value(value)
            if isinstance(shown, float):
                return f"{shown:.6g}"
            return repr(shown) if isinstance(value, str) and shown != HIDDEN else str(shown)
        if isinstance(value, type) or inspect.isroutine(value):
            return str(value.__name__)
        name = type(value).__name__
        if not hasattr(value, "get_params"):
            return f"{name}({HIDDEN})"
        listed = (f"{key}={text}" for key, text in self.parameters(value).items())
        return f"{name}({', '.join(listed)})"[:MAX_TEXT_LENGTH]

    def parameters(self, estimator: Any) -> dict[str, str]:
        """The text of each parameter that is not at its default."""
        self.allow_documented(estimator)
        defaults = inspect.signature(type(estimator).__init__).parameters
        texts = {}
        for key, value in estimator.get_params(deep=False).items():
            default = defaults[key].default if key in defaults else None
            if key in SEED_PARAMETERS or value is default or _equal(value, default):
                continue
            texts[key], written = self.text(value), self._arguments[type(estimator).__name__, key]
            if HIDDEN in texts[key] and len(written) == 1:
                [texts[key]] = written
        return texts


def _equal(value: object, default: object) -> bool:
    simple = (str, Real, tuple)
    if isinstance(value, float) and math.isnan(value):
        return True  # as the mark of a missing value, it is the default
    return isinstance(value, simple) and isinstance(default, simple) and str(value) == str(default)
