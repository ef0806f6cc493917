"""Keep a plugin's monkey patches to itself, though workers are shared."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

WATCHED = ("sklearn", "imblearn", "harness")
WATCHED_AT_THE_TOP = ("builtins", "numpy", "numpy.random", "pandas")
ABSENT = object()

Patch = tuple[Any, str, Any]


def _owners() -> Iterator[Any]:
    for name, module in list(sys.modules.items()):
        if module is not None and name in WATCHED_AT_THE_TOP:
            yield module
        elif module is not None and name.partition(".")[0] in WATCHED:
            yield module
            values = list(vars(module).values())
            yield from (v for v in values if isinstance(v, type) and v.__module__ == name)


@contextmanager
def contained(patches: list[Patch]) -> Iterator[None]:
    """Apply `patches`. At the end, note in it every function or class replaced, and undo them."""
    before = [(owner, dict(vars(owner))) for owner in _owners()]
    for owner, name, value in patches:
        setattr(owner, name, value)
    try:
        yield
    finally:
        patches.clear()
        for owner, old in before:
            for name, value in list(vars(owner).items()):
                was = old.get(name, ABSENT)
                # A new name in a module is only a late import. In a class, it hides a base's.
                if was is value or not callable(value if isinstance(owner, type) else was):
                    continue
                patches.append((owner, name, value))
                if was is ABSENT:
                    delattr(owner, name)
                else:
                    setattr(owner, name, was)
