"""Every private name of another library that the harness uses.

A new version may move any of them, and tests/test_compat.py then says which. Importing this module
loads only the standard library.
"""

from __future__ import annotations

import os
import sys
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence
    from pickle import Unpickler

    from imblearn.over_sampling import SMOTE
    from imblearn.under_sampling import NearMiss
    from numpy.typing import ArrayLike
    from sklearn.base import BaseEstimator
    from sklearn.tree import DecisionTreeClassifier

    from harness.arrays import Floats, Ints

Table = TypeVar("Table")

Environ = os._Environ  # the class of `os.environ`
get_frame = sys._getframe
exit_now = os._exit  # ends the process with no clean-up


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
