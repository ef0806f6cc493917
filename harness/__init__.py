"""A pytest-style evaluation harness and leaderboard for rare-class problems."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from harness.errors import UsageError
from harness.strategy import Strategy, parametrize

if TYPE_CHECKING:
    from harness.api import Evaluation, Evaluations, evaluate, load
    from harness.ensemble import Ensemble
    from harness.serving.model import Model, load_model

__version__ = "0.3.0"
__all__ = [
    "Ensemble",
    "Evaluation",
    "Evaluations",
    "Model",
    "Strategy",
    "UsageError",
    "evaluate",
    "load",
    "load_model",
    "parametrize",
]


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that --help and the pytest plugin import no numeric library.
    if name in __all__:
        from harness.machine import check_libraries

        check_libraries()
        homes = {"Ensemble": "ensemble", "Model": "serving.model", "load_model": "serving.model"}
        return getattr(import_module(f"harness.{homes.get(name, 'api')}"), name)
    raise AttributeError(f"module 'harness' has no attribute {name!r}")
