"""Notice when a plugin has changed the process, so that the worker can be replaced."""

import os
import sys
import threading
from collections.abc import Iterator
from types import FunctionType, ModuleType
from typing import Any

import psutil

from harness.locations import is_own_code

# In these, any function or class that is swapped for another counts. In others, only the user's.
WATCHED = {"builtins", "harness", "imblearn", "numpy", "pandas", "random", "scipy", "sklearn"}
ABSENT = object()

_seen_modules: dict[str, ModuleType] = {}
_snapshots: list[tuple[Any, dict[str, Any], bool]] = []


def is_patched(own_modules: set[str]) -> bool:
    """Whether a library has been altered since the last call. The first call only takes stock."""
    patched = False
    for owner, before, watched in _snapshots:
        try:
            if vars(owner) == before:  # identical values are not compared, so this is quick
                continue
        except Exception:  # a new value may refuse comparison in any way
            pass
        for name, value in list(vars(owner).items()):
            was = before.get(name, ABSENT)
            if was is not value:
                swapped = isinstance(was, FunctionType | type | property) and watched
                patched |= swapped or _is_own(value, own_modules)
                before[name] = value
        for name in before.keys() - vars(owner).keys():
            patched |= callable(before.pop(name)) and watched
    for name, owner in _new_owners(own_modules):
        _snapshots.append((owner, dict(vars(owner)), name.partition(".")[0] in WATCHED))
        patched |= any(_is_own(value, own_modules) for value in _snapshots[-1][1].values())
    return patched


def _new_owners(own_modules: set[str]) -> Iterator[tuple[str, Any]]:
    """The library modules that have been imported since the last call, and their classes."""
    for name, module in list(sys.modules.items()):
        if name in _seen_modules or name in own_modules or type(module) is not ModuleType:
            continue
        _seen_modules[name] = module
        if not is_own_code(str(vars(module).get("__file__"))) and name != "__main__":
            yield name, module
            classes = (v for v in list(vars(module).values()) if issubclass(type(v), type))
            yield from ((name, cls) for cls in classes if vars(cls).get("__module__") == name)


def _is_own(value: object, own_modules: set[str]) -> bool:
    if type(value) in (staticmethod, classmethod):
        value = getattr(value, "__func__")  # noqa: B009
    if type(value) is FunctionType:
        return is_own_code(value.__code__.co_filename)
    home = vars(value if issubclass(type(value), type) else type(value)).get("__module__")
    return isinstance(home, str) and home in own_modules


def is_damaged() -> bool:
    """Whether the output is closed, or a thread or a process has been left running."""
    try:
        os.fstat(1), os.fstat(2)
    except OSError:
        return True
    closed = any(stream is None or stream.closed for stream in (sys.stdout, sys.stderr))
    others = set(threading.enumerate()) - {threading.main_thread()}
    return (
        closed or any(not thread.daemon for thread in others) or bool(psutil.Process().children())
    )
