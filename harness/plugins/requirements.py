"""Skip a strategy, with a hint, when a module that it `requires` is missing."""

import ast
import importlib.util
import sys
from typing import Any

from harness.description import Failure, StrategyDescription
from harness.errors import StrategyError
from harness.locations import published
from harness.plugins.bundle import ModuleSource
from harness.plugins.spec import StrategySpec
from harness.plugins.syntax import class_nodes
from harness.strategy import kebab_case

PIP_NAMES = {"sklearn": "scikit-learn", "imblearn": "imbalanced-learn", "cv2": "opencv-python"}


def words(value: Any) -> tuple[str, ...]:
    """One word or several, as a tuple."""
    found = (value,) if isinstance(value, str) else tuple(value)
    if not all(isinstance(word, str) for word in found):
        raise StrategyError("`marks` and `requires` hold text.")
    return found


def unmet(modules: tuple[str, ...]) -> Failure | None:
    """The skip for the first of these modules that is not installed."""
    for module in modules:
        top = module.partition(".")[0]
        if top not in sys.modules and importlib.util.find_spec(top) is None:
            return Failure("skipped", f"needs {module}: pip install {PIP_NAMES.get(top, top)}")
    return None


def awaiting(source: ModuleSource, file: str, error: ModuleNotFoundError) -> list[StrategySpec]:
    """Skips for a file that cannot load without a module that one of its classes `requires`."""
    missing = (error.name or "").partition(".")[0]
    stated: dict[str, dict[str, Any]] = {}
    for name, node in class_nodes(source).items():
        bases = [ast.unparse(base).rpartition(".")[2] for base in node.bases]
        if "Strategy" not in bases and not stated.keys() & set(bases):
            continue
        values = {k: v for base in bases for k, v in stated.get(base, {}).items() if k != "name"}
        for line in node.body:
            if isinstance(line, ast.Assign):
                try:
                    values[ast.unparse(line.targets[0])] = ast.literal_eval(line.value)
                except ValueError:
                    values[ast.unparse(line.targets[0])] = ()
        stated[name] = values
    required = {w.partition(".")[0] for v in stated.values() for w in words(v.get("requires", ()))}
    skip = unmet((missing,)) if missing in required else None
    specs = []
    for name, values in stated.items():
        if skip and "model" in values:
            title, marks = (
                str(values.get("name") or kebab_case(name)),
                words(values.get("marks", ())),
            )
            about = StrategyDescription(title, published(source.path), marks=marks)
            specs.append(StrategySpec(about, file, name, failure=skip))
    return specs
