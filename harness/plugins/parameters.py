"""Parameters as text that may be published: as the source spells them, never as a `repr`."""

import ast
import inspect
import math
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from numbers import Integral, Real
from typing import Any

from harness.predictions import Parameter

HIDDEN = "…"
LONGEST = 600
UNSHOWN = ("random_state", "seed")


class ParameterFormatter:
    """Spells values by a strategy's published `source`.

    Any other text may be a secret, unless the estimator's own documentation offers it. Any other
    number may be one too, if the file read `outside` input as it loaded.
    """

    def __init__(self, source: str = "", outside: bool = False) -> None:
        self._outside = outside
        self._literals: set[object] = set()
        self._arguments: dict[tuple[str, str | None], set[str]] = defaultdict(set)
        self._offered = ""
        with suppress(SyntaxError):
            for node in ast.walk(ast.parse(source)):
                if isinstance(node, ast.Constant):
                    self._literals.add(node.value)
                for each in node.keywords if isinstance(node, ast.Call) else ():
                    callee = ast.unparse(getattr(node, "func", node)).rpartition(".")[2]
                    self._arguments[callee, each.arg].add(ast.unparse(each.value))

    def offer(self, *parts: object) -> None:
        """Allow the words that these estimators' libraries document."""
        for cls in {base for part in parts for base in type(part).__mro__}:
            if hasattr(cls, "get_params") and not cls.__module__.startswith("harness_plugin"):
                self._offered += f"{cls.__doc__} {cls.__init__.__doc__}"  # type: ignore[misc]

    def plain(self, value: Any, drawn: bool = False) -> Parameter:
        """A value as JSON can hold it. A `drawn` number came from a distribution."""
        value = value.item() if getattr(value, "shape", None) == () else value
        if value is None or isinstance(value, bool):
            return value
        if isinstance(value, str):
            quoted = (f"{mark}{value}{mark}" for mark in "'\"`")
            known = value in self._literals or any(text in self._offered for text in quoted)
            return value if known else HIDDEN
        if not isinstance(value, Real):
            return self.text(value)
        number = int(value) if isinstance(value, Integral) else float(value)
        if self._outside and not drawn and abs(number) not in self._literals:
            return HIDDEN
        return number if math.isfinite(number) else str(number)

    def text(self, value: Any) -> str:
        """A value as it could be typed, with … for what cannot be shown."""
        if isinstance(value, Mapping):
            items = (f"{self.text(key)}: {self.text(item)}" for key, item in value.items())
            return f"{{{', '.join(items)}}}"[:LONGEST]
        if isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) == 1:
            return f"[{', '.join(map(self.text, list(value[:50])))}]"[:LONGEST]
        if isinstance(value, str | Real | None) or getattr(value, "shape", None) == ():
            shown = self.plain(value)
            if isinstance(shown, float):
                return f"{shown:.6g}"
            return repr(shown) if isinstance(value, str) and shown != HIDDEN else str(shown)
        if isinstance(value, type) or inspect.isroutine(value):
            return str(value.__name__)
        name = type(value).__name__
        if not hasattr(value, "get_params"):
            return f"{name}({HIDDEN})"
        listed = (f"{key}={text}" for key, text in self.parameters(value).items())
        return f"{name}({', '.join(listed)})"[:LONGEST]

    def parameters(self, estimator: Any) -> dict[str, str]:
        """The text of each parameter that is not at its default."""
        self.offer(estimator)
        defaults = inspect.signature(type(estimator).__init__).parameters
        texts = {}
        for key, value in estimator.get_params(deep=False).items():
            default = defaults[key].default if key in defaults else None
            if key in UNSHOWN or value is default or _equal(value, default):
                continue
            texts[key], written = self.text(value), self._arguments[type(estimator).__name__, key]
            if HIDDEN in texts[key] and len(written) == 1:
                [texts[key]] = written
        return texts


def _equal(value: object, default: object) -> bool:
    simple = (str, Real, tuple)
    if isinstance(value, float) and math.isnan(value):  # as a mark for gaps, it is the default
        return True
    return isinstance(value, simple) and isinstance(default, simple) and str(value) == str(default)
