"""Refuse an attribute that nothing reads: a misspelt `sampler` would be scored as no resampling."""

import ast
import difflib
from collections.abc import Iterator, Sequence
from types import CodeType, FunctionType

from harness.errors import StrategyError
from harness.plugins.syntax import names_read
from harness.steps.estimators import walk
from harness.strategy import Strategy

REAL = [name for name in Strategy.__annotations__ if not name.startswith("_") and name != "seed"]
MEANT = {
    **dict.fromkeys(("sample_weight", "sample_weights", "class_weight"), "weight"),
    **dict.fromkeys(("features", "cols", "drop", "feature_names"), "columns"),
    **dict.fromkeys(("preprocess", "preprocessor", "preprocessing", "transformer"), "prepare"),
    **dict.fromkeys(("estimator", "classifier", "clf", "pipeline", "fit"), "model"),
    **dict.fromkeys(("eval_set", "early_stopping", "validation_fraction"), "validation"),
    "params": "grid",
    "param_grid": "grid",
    "n_iter": "trials",
    "resampler": "sampler",
}


def check_attributes(cls: type[Strategy], trees: Sequence[ast.AST]) -> None:
    """`trees` holds the parsed source of the class and of the modules around it, if any."""
    values = {name: getattr(cls, name) for name in dir(cls) if not name.startswith("_")}
    extra = {name: value for name, value in values.items() if name not in (*REAL, *dir(Strategy))}
    if not callable(values["pipeline"]):
        extra["pipeline"] = values["pipeline"]
    if not extra:
        return
    read = _read_by_methods(cls) | {name for tree in trees for name in _read_in(tree, cls)}
    # Without a class's source, a value that is part of a real attribute must have been read.
    written = {
        node.name for tree in trees for node in ast.walk(tree) if isinstance(node, ast.ClassDef)
    }
    unseen = {name for base in cls.__mro__ if base.__name__ not in written for name in vars(base)}
    parts = [each for name in REAL for each in walk(values[name])]
    read |= {name for name in extra.keys() & unseen if any(_same(extra[name], p) for p in parts)}
    for name in sorted(extra.keys() - read):
        [meant] = [MEANT[name]] if name in MEANT else difflib.get_close_matches(name, REAL, 1, 0)
        advice = "Start a helper's name with an underscore."
        if "threshold" in name or "cutoff" in name:
            meant, advice = "model", "Wrap that in FixedThresholdClassifier to fix its threshold."
        raise StrategyError(
            f"{cls.__name__} sets {name!r}, which nothing reads. Is it {meant!r}? {advice}"
        )


def _read_by_methods(cls: type[Strategy]) -> set[str]:
    members = (each for base in cls.__mro__ if base is not Strategy for each in vars(base).values())
    functions = (getattr(each, "__func__", getattr(each, "fget", each)) for each in members)
    codes, names = (
        [each.__code__ for each in functions if isinstance(each, FunctionType)],
        set[str](),
    )
    for code in codes:
        names |= {*code.co_names, *(text for text in code.co_consts if isinstance(text, str))}
        codes += [inner for inner in code.co_consts if isinstance(inner, CodeType)]
    return names


def _read_in(tree: ast.AST, cls: type[Strategy]) -> Iterator[str]:
    """The names that the class's body reads, and those read anywhere as `Class.name`."""
    family = {base.__name__ for base in cls.__mro__}
    for node in ast.walk(tree):
        if isinstance(node, ast.ClassDef) and node.name in family:
            yield from names_read(node)
        elif isinstance(node, ast.Attribute) and getattr(node.value, "id", None) in family:
            yield node.attr


def _same(value: object, part: object) -> bool:
    simple = isinstance(value, str | int | float) and type(part) is type(value)
    return value is part or (simple and value == part)  # pickling copies numbers and words
