"""What the parent process knows of a strategy. It never runs the strategy's code."""

import importlib
import os
import pickle
import sys
import warnings
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from dataclasses import dataclass
from typing import Literal

from harness.description import Failure, Part
from harness.plugins.bundle import Bundle, importable
from harness.strategy import DEFINED, Strategy


@dataclass(frozen=True)
class Ref:
    """How a worker gets the class: by its place in a file, or pickled if it has no file."""

    bundle: Bundle | None = None
    place: int = 0
    pickled: bytes = b""


@dataclass(frozen=True)
class Spec:
    """`key` stands for everything in the strategy that bears on its scores.

    Scores are stored only if it is `storable`. A `broken` spec stands for a file that did not load.
    `own_keras` says that it may call Keras itself, and not only through `KerasMLP`.
    """

    name: str
    file: str
    class_name: str = ""
    ref: Ref = Ref()
    failure: Failure | None = None
    broken: bool = False
    marks: tuple[str, ...] = ()
    timeout: float | None = None
    doc: str = ""
    source: str = ""
    steps: tuple[str, ...] = ()
    sampler: Part = Part()
    model: Part = Part()
    resizes: Literal["up", "down"] | None = None
    tuned: bool = False
    key: str = ""
    storable: bool = False
    own_keras: bool = False
    packages: frozenset[str] = frozenset()

    @property
    def node(self) -> str:
        return f"{self.file}::{self.class_name}" if self.class_name else self.file


@contextmanager
def settings_restored() -> Iterator[None]:
    """Undo the global settings that plugins are apt to change, for the next one's sake."""
    import numpy as np
    import sklearn

    streams, environment = (sys.stdout, sys.stderr), dict(os.environ)
    try:
        with chdir("."), warnings.catch_warnings(), sklearn.config_context(), np.errstate():
            yield
    finally:
        sys.stdout, sys.stderr = streams
        for name in os.environ.keys() - environment.keys():
            del os.environ[name]
        os.environ.update(environment)


def classes_in(bundle: Bundle) -> list[type[Strategy]]:
    """The strategies that an importable bundle's own file defines."""
    start = len(DEFINED)
    try:
        with settings_restored():
            module = importlib.import_module(bundle.main)
        own = [cls for cls in DEFINED[start:] if cls.__module__ == bundle.main]
    finally:
        del DEFINED[start:]
    found: list[type[Strategy]] = vars(module).setdefault("__strategies__", own)
    return [cls for cls in found if cls.model is not None]


@contextmanager
def strategy_class(ref: Ref, by_value: bool = True) -> Iterator[type[Strategy]]:
    if ref.bundle is None:
        yield pickle.loads(ref.pickled)
        return
    with importable(ref.bundle, by_value=False):
        cls = classes_in(ref.bundle)[ref.place]
    with importable(ref.bundle, by_value):
        yield cls
