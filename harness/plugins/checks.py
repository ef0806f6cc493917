"""Check a strategy class before any fit: for misspelt attributes, and for missing modules."""

import ast
import difflib
import importlib.util
import re
import sys
import traceback
from collections.abc import Iterable, Iterator, Sequence
from types import CodeType, FunctionType
from typing import Any

from harness.description import Failure, StrategyDescription
from harness.ensemble import Ensemble
from harness.errors import StrategyError
from harness.locations import public_path
from harness.machine import CORE_LIBRARIES
from harness.plugins.bundle import ModuleSource
from harness.plugins.spec import StrategySpec
from harness.plugins.syntax import class_nodes, names_read
from harness.steps.estimators import walk
from harness.strategy import Strategy, kebab_case

SHARED_LIBRARY = re.compile(r"[\w.+-]+\.(?:dylib|dll|so)\b")
ATTRIBUTES = [
    name for name in Strategy.__annotations__ if not name.startswith("_") and name != "seed"
]
LIKELY_MEANT = {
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
    """Refuse an attribute that nothing reads: a misspelt `sampler` would mean no resampling.

    `trees` holds the parsed source of the class and of the modules around it, if any.
    """
    values = {name: getattr(cls, name) for name in dir(cls) if not name.startswith("_")}
    known = {*ATTRIBUTES, *dir(Ensemble if issubclass(cls, Ensemble) else Strategy)}
    extra = {name: value for name, value in values.items() if name not in known}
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
    parts = [each for name in ATTRIBUTES for each in walk(values[name])]
    read |= {name for name in extra.keys() & unseen if any(_same(extra[name], p) for p in parts)}
    for name in sorted(extra.keys() - read):
        meant = LIKELY_MEANT.get(name) or difflib.get_close_matches(name, ATTRIBUTES, 1, 0)[0]
        advice = "Start a helper's name with an underscore."
        if "threshold" in name or "cutoff" in name:
            meant, advice = "model", "Wrap that in FixedThresholdClassifier to fix its threshold."
        raise StrategyError(
            f"{cls.__name__} sets {name!r}, which nothing reads. Is it {meant!r}? {advice}"
        )


def check_ensemble(cls: type[Ensemble]) -> None:
    """Refuse an attribute that only a member can have."""
    for name in (name for name in ATTRIBUTES if name not in ("name", "marks", "requires")):
        if getattr(cls, name) is not getattr(Ensemble, name):
            raise StrategyError(f"An ensemble has no `{name}` of its own. Set it on a member.")


def _read_by_methods(cls: type[Strategy]) -> set[str]:
    members = (each for base in cls.__mro__ if base is not Strategy for each in vars(base).values())
    functions = (getattr(each, "__func__", getattr(each, "fget", each)) for each in members)
    codes = [each.__code__ for each in functions if isinstance(each, FunctionType)]
    names: set[str] = set()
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
    return value is part or (simple and value == part)  # pickling copies numbers and strings


PIP_NAMES = {**CORE_LIBRARIES, "cv2": "opencv-python"}


def as_strings(value: str | Iterable[str]) -> tuple[str, ...]:
    """One string or several, as a tuple."""
    found = (value,) if isinstance(value, str) else tuple(value)
    if not all(isinstance(word, str) for word in found):
        raise StrategyError("`marks` and `requires` hold text.")
    return found


def skip_if_missing(modules: tuple[str, ...]) -> Failure | None:
    """A skip, with a hint, for the first of these modules that is not installed."""
    for module in modules:
        top = module.partition(".")[0]
        if top not in sys.modules and importlib.util.find_spec(top) is None:
            return Failure("skipped", f"needs {module}: pip install {PIP_NAMES.get(top, top)}")
    return None


def skip_if_broken(modules: Iterable[str]) -> Failure | None:
    """A skip, with the reason, for the first of these installed modules that cannot be imported."""
    for top in (module.partition(".")[0] for module in modules):
        try:
            importlib.import_module(top)
        except Exception as error:
            return _broken(top, error)
    return None


def _broken(module: str, error: Exception) -> Failure:
    # The error's own text holds paths, so only the names of shared libraries are taken from it.
    named = ", ".join(dict.fromkeys(SHARED_LIBRARY.findall(str(error))[:2]))
    reason = type(error).__name__ + f" about {named}" * bool(named)
    text = f'needs {module}, which cannot be imported ({reason}): try python -c "import {module}"'
    return Failure("skipped", text)


def _failed_imports(error: Exception) -> Iterator[str]:
    """The top-level packages that were being imported when the error was raised."""
    for frame, _ in traceback.walk_tb(error.__traceback__):
        if frame.f_code.co_name == "<module>":
            yield frame.f_globals.get("__name__", "").partition(".")[0]
    if isinstance(error, ModuleNotFoundError) and error.name:
        yield from (top for top in error.name.split(".")[:1] if top not in sys.modules)


def skipped_specs(source: ModuleSource, file: str, error: Exception) -> list[StrategySpec]:
    """The skipped strategies of a file that cannot load without a module that it `requires`."""
    if isinstance(error, SyntaxError):
        return []
    declared: dict[str, dict[str, Any]] = {}
    for name, node in class_nodes(source).items():
        bases = [ast.unparse(base).rpartition(".")[2] for base in node.bases]
        if not {"Strategy", "Ensemble", *declared} & set(bases):
            continue
        values = {k: v for base in bases for k, v in declared.get(base, {}).items() if k != "name"}
        for line in node.body:
            if isinstance(line, ast.Assign):
                try:
                    values[ast.unparse(line.targets[0])] = ast.literal_eval(line.value)
                except ValueError:
                    values[ast.unparse(line.targets[0])] = ()
        declared[name] = values
    required = {
        w.partition(".")[0] for v in declared.values() for w in as_strings(v.get("requires", ()))
    }
    if (module := next((m for m in _failed_imports(error) if m in required), None)) is None:
        return []
    skip = skip_if_missing((module,)) or _broken(module, error)
    specs = []
    for name, values in declared.items():
        if values.keys() & {"model", "members"}:
            title = str(values.get("name") or kebab_case(name))
            marks = as_strings(values.get("marks", ()))
            description = StrategyDescription(title, public_path(source.path), marks=marks)
            specs.append(StrategySpec(description, file, name, failure=skip))
    return specs
