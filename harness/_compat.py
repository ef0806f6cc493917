"""Every private name or detail of Python or a library that the harness uses.

A new version may move any of them, and tests/test_compat.py then says which. Importing this module
loads only the standard library.
"""

from __future__ import annotations

import os
import sys
import threading
from contextlib import contextmanager
from functools import wraps
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator, Mapping, Sequence
    from pickle import Unpickler

    from imblearn.over_sampling import SMOTE
    from imblearn.under_sampling import NearMiss
    from numpy.typing import ArrayLike
    from sklearn.base import BaseEstimator
    from sklearn.tree import DecisionTreeClassifier

    from harness.arrays import Floats, Ints

    # From the labels and a `validation_fraction`: the rows to fit on and those to validate on.
    Draw = Callable[[ArrayLike, float], tuple[Ints, Ints] | None]

Table = TypeVar("Table")
Result = TypeVar("Result")

Environ = os._Environ  # the class of `os.environ`
get_frame = sys._getframe
exit_now = os._exit  # ends the process with no clean-up


def on_large_stack(function: Callable[[], Result]) -> Result:
    """Call the function with room for all its frames in one block of memory.

    CPython keeps frames in blocks of 16 kB, and frees each as soon as it is empty. A loop that
    happens to sit at a block's edge then maps a new one for every call, which can add a third to
    the time of importing SciPy. A frame of 256 kB gets a block of twice its size.
    """
    return function()


on_large_stack.__code__ = on_large_stack.__code__.replace(co_stacksize=1 << 15)


def raw_environ() -> dict[bytes, bytes]:
    """The live dict of encoded variables behind `os.environ`. Reading it calls no method there."""
    return os.environ._data  # type: ignore[attr-defined, no-any-return]


def decode_environ(encoded: bytes) -> str:
    """A name or a value of `raw_environ()`, as `os.environ` gives it."""
    return os.environ.decodekey(encoded)  # type: ignore[arg-type]


def environ_name(environ: Environ[str], name: str) -> str:
    """A variable's name as `environ` lists it, which on Windows is in upper case."""
    return environ.decodekey(environ.encodekey(name))


def unpickled_objects(unpickler: Unpickler) -> list[object]:
    """Every object that the unpickler has made, from its undocumented memo."""
    return list(unpickler.memo.copy().values())


def safe_indexing(X: Table, rows: ArrayLike) -> Table:
    """The rows at these positions of an array, a sparse matrix or a DataFrame."""
    from sklearn.utils import _safe_indexing

    return _safe_indexing(X, rows)  # type: ignore[no-any-return]


def check_sample_weight(sample_weight: ArrayLike | None, X: ArrayLike) -> Floats:
    """One non-negative float64 weight for each row of `X`: ones, if none are given."""
    from sklearn.utils.validation import _check_sample_weight

    weights: Floats = _check_sample_weight(sample_weight, X, dtype=float, ensure_non_negative=True)
    return weights


def validate_params(estimator: BaseEstimator) -> None:
    """Raise scikit-learn's own error for an invalid hyperparameter, without fitting."""
    estimator._validate_params()


_draws: list[tuple[int, Draw]] = []  # those in force, each with its thread
_draws_lock = threading.Lock()


@contextmanager
def validation_drawn_by(draw: Draw) -> Iterator[None]:
    """Let `draw` pick the `validation_fraction` of scikit-learn's classifiers, in this thread.

    They have no parameter for that, and all call `StratifiedShuffleSplit.split`, so it is wrapped
    meanwhile. Any other caller gets the usual split, as does a model for which `draw` gives None.
    """
    from sklearn.model_selection import StratifiedShuffleSplit

    def split(self: object, X: ArrayLike, y: ArrayLike, groups: object = None) -> Any:
        caller = get_frame(1)
        while "self" not in caller.f_locals and caller.f_back:  # past `train_test_split`
            caller = caller.f_back
        size = getattr(caller.f_locals.get("self"), "validation_fraction", None)
        own = dict(_draws).get(threading.get_ident())
        by_library = caller.f_globals.get("__name__", "").startswith("sklearn.")
        rows = own(y, size) if own and size and by_library else None
        return iter([rows]) if rows else original(self, X, y, groups)

    with _draws_lock:
        if not _draws:  # the first to begin wraps it, and the last to end unwraps it
            original = StratifiedShuffleSplit.split
            StratifiedShuffleSplit.split = wraps(original)(split)
        _draws.append(entry := (threading.get_ident(), draw))
    try:
        yield
    finally:
        with _draws_lock:
            _draws.remove(entry)
            if not _draws:
                StratifiedShuffleSplit.split = StratifiedShuffleSplit.split.__wrapped__


def replace_tree_nodes(
    model: DecisionTreeClassifier, nodes: Sequence[Mapping[str, float]], values: Floats, depth: int
) -> None:
    """Give a fitted tree other nodes, through the state that scikit-learn pickles."""
    import numpy as np

    tree_type, arguments, state = model.tree_.__reduce__()
    table = np.zeros(len(nodes), state["nodes"].dtype)
    for field in nodes[0]:
        table[field] = [node[field] for node in nodes]
    model.tree_ = tree_type(*arguments)  # only a new tree may be given a state
    model.tree_.__setstate__(
        {"max_depth": depth, "node_count": len(table), "nodes": table, "values": values}
    )


def init_neighbors(sampler: SMOTE | NearMiss) -> None:
    """Make a sampler's unfitted neighbour search: `nn_k_` of SMOTE, or `nn_` of NearMiss."""
    sampler._validate_estimator()


def smote_interpolate(
    smote: SMOTE, X: Floats, neighbors: Ints, rows: Ints, ranks: Ints, steps: Floats
) -> Floats:
    """New rows, each a share `steps` of the way from `X[rows]` to `X[neighbors[rows, ranks]]`."""
    return smote._generate_samples(X, X, neighbors, rows, ranks, steps)  # type: ignore[no-any-return]


class ResampleMixin:
    """A mixin that makes an imbalanced-learn sampler call `_resample` on its validated input."""

    def _fit_resample(self, X: Floats, y: Ints) -> tuple[Floats, Ints]:
        return self._resample(X, y)

    def _resample(self, X: Floats, y: Ints) -> tuple[Floats, Ints]:
        raise NotImplementedError

    def _library_resample(self, X: Floats, y: Ints) -> tuple[Floats, Ints]:
        """Resample as the imbalanced-learn base class does."""
        return super()._fit_resample(X, y)  # type: ignore[misc, no-any-return]


class RowFilterMixin(ResampleMixin):
    """A mixin for a `BaseSampler` that picks its own rows, and so takes no class ratio."""

    _sampling_type = "bypass"
    _parameter_constraints: ClassVar[dict[str, Any]] = {}
    sampling_strategy = "auto"
