"""A hash of an estimator's classes and parameters, with no `repr` and no path in it."""

import hashlib
import io
import pickle
import sys
import sysconfig
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any


@dataclass(frozen=True)
class Fingerprint:
    """`complete` is false if the object holds a user's own code, which the digest only names."""

    digest: str
    packages: frozenset[str]
    complete: bool


@cache
def is_library(path: str) -> bool:
    """Whether a file belongs to Python, an installed package or the harness, not to the user."""
    parts = Path(path).parts
    if "_bundled" in parts:
        return False
    homes = (sysconfig.get_path("stdlib"), Path(__file__).parent)
    installed = "site-packages" in parts or "dist-packages" in parts or path.startswith("<frozen")
    return installed or any(Path(path).is_relative_to(home) for home in homes)


class _Pickler(pickle.Pickler):
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file, protocol=4)
        self.fast = True  # without a memo, equal objects hash alike whether or not they are shared
        self.packages: set[str] = set()
        self.complete = True

    def persistent_id(self, item: Any) -> str | None:
        if not isinstance(item, type | FunctionType):
            return None
        module = item.__module__ or "__main__"
        path = getattr(sys.modules.get(module), "__file__", None)
        if module in sys.builtin_module_names or (
            module != "__main__" and path and is_library(path)
        ):
            self.packages.add(module.partition(".")[0])
            self.complete &= "<" not in item.__qualname__  # a closure's values are out of sight
        else:
            self.complete = False
        if module.startswith("harness."):
            self.packages.update(getattr(item, "requires", ()))
        line = item.__code__.co_firstlineno if item.__name__ == "<lambda>" else ""  # type: ignore[union-attr]
        return f"{module}:{item.__qualname__}{line}"


def fingerprint(item: Any) -> Fingerprint:
    written = io.BytesIO()
    pickler = _Pickler(written)
    try:
        pickler.dump(item)
    except Exception:  # a parameter may be any object, with any way to refuse pickling
        pickler.complete = False
    digest = hashlib.sha256(written.getvalue()).hexdigest()
    return Fingerprint(digest, frozenset(pickler.packages), pickler.complete)
