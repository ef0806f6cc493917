"""A pytest-style evaluation harness and leaderboard for rare-class problems."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from harness.errors import UsageError
from harness.strategy import Strategy

if TYPE_CHECKING:
    from harness.api import Evaluation, evaluate, load

__version__ = "0.1.0"
__all__ = ["Evaluation", "Strategy", "UsageError", "evaluate", "load"]


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that --help and the pytest plugin import no numeric library.
    if name in __all__:
        return getattr(import_module("harness.api"), name)
    raise AttributeError(f"module 'harness' has no attribute {name!r}")
