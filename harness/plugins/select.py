"""Which strategies a run takes: by `-k`, `-m`, path, `file.py::Class` or name."""

import ast
import re
from collections.abc import Callable
from pathlib import PurePath

from harness.errors import NothingCollectedError, UsageError, nearest
from harness.options import SelectOptions
from harness.plugins.spec import StrategySpec

WORD = re.compile(r"[^\s()]+")
OPERATORS = ("and", "or", "not")


def matches(expression: str, holds: Callable[[str], bool]) -> bool:
    """The value of words joined by and, or, not and brackets."""

    def value(node: ast.AST) -> bool:
        match node:
            case ast.Constant(value=truth):
                return bool(truth)
            case ast.UnaryOp(operand=operand):
                return not value(operand)
            case ast.BoolOp(op=operator, values=parts):
                return (all if isinstance(operator, ast.And) else any)([value(p) for p in parts])
        raise SyntaxError

    truths = WORD.sub(
        lambda word: word[0] if word[0] in OPERATORS else str(holds(word[0])), expression
    )
    try:
        return value(ast.parse(" ".join(truths.split()) or "True", mode="eval").body)
    except SyntaxError:
        raise UsageError(f"{expression!r} is not words joined by and, or, not.") from None


def select(
    specs: list[StrategySpec], named: list[StrategySpec] | None, options: SelectOptions
) -> list[StrategySpec]:
    """The `named` strategies, or all, narrowed by `-k` and `-m`."""
    candidates = specs if named is None else named
    chosen = [
        spec for spec in candidates if (spec.broken and named is not None) or _wanted(spec, options)
    ]
    if chosen:
        return chosen
    hints = []
    marks = sorted({mark for spec in specs for mark in spec.marks})
    for expression, names in ((options.k, [spec.name for spec in specs]), (options.m, marks)):
        for word in WORD.findall(expression or ""):
            if word not in OPERATORS and not any(word.lower() in name.lower() for name in names):
                hints.append(f"Nothing is called {word!r}. {nearest(word, names)}")
    hints += [
        f"{s.file} did not load: {s.failure.message}" for s in specs if s.broken and s.failure
    ]
    if not candidates:
        hints.append("A strategy is a subclass of harness.Strategy that has a model.")
    raise NothingCollectedError(" ".join(["No strategy was selected.", *hints]))


def _wanted(spec: StrategySpec, options: SelectOptions) -> bool:
    names = f"{spec.name}\n{spec.class_name}\n{PurePath(spec.file).name}".lower()
    return matches(options.k or "", lambda word: word.lower() in names) and matches(
        options.m or "", spec.marks.__contains__
    )
