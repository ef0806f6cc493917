"""Array routines and types that the estimators and samplers share."""

import warnings
from collections.abc import Callable, Hashable
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from harness.arrays import Floats, Ints, chunks

Matrix: TypeAlias = Floats | sparse.csr_array | sparse.csr_matrix
Labels: TypeAlias = NDArray[np.generic]  # of any type that `classes_` may have
ClassWeight: TypeAlias = str | dict[Hashable, float] | None
RandomState: TypeAlias = int | np.random.RandomState | None

# Large products are computed in pieces of these sizes, which stay in the CPU cache.
TILE_ROWS = 512
TILE_CENTRES = 256
VALUES_PER_CHUNK = 1 << 15


def to_dense(rows: Matrix) -> Floats:
    """The rows as an array, if they were sparse."""
    values: Floats = rows.toarray() if sparse.issparse(rows) else rows  # type: ignore[union-attr]
    return values


def score_in_fixed_blocks(score: Callable[[Floats], Floats], X: Matrix, size: int = 512) -> Floats:
    """Apply `score` so that a row's result has the same bits whatever rows come with it.

    A matrix product picks its order of addition by the shape, so every block is C-ordered and has
    exactly `size` rows. The last is padded.
    """
    scores = []
    for part in chunks(X.shape[0], size):
        block = np.ascontiguousarray(to_dense(X[part]))
        count = len(block)
        if count < size:
            block = block[np.minimum(np.arange(size), count - 1)]
        scores.append(np.array(score(block)[:count], float))
    return np.concatenate(scores or [np.empty(0)])


def squared_norms(rows: Floats) -> Floats:
    """The squared length of each row."""
    norms: Floats = np.einsum("ij,ij->i", rows, rows)
    return norms


def as_float32(values: Floats) -> Floats:
    """The values as float32, with no warning for those that become infinite."""
    with np.errstate(over="ignore"):
        return values.astype(np.float32)


def approximate_median(rows: Floats) -> Floats:
    """Each column's median on a subsample. Centring on it reduces rounding error in products."""
    median: Floats = np.median(rows[:: max(1, len(rows) // 1000)], axis=0)
    return median


def rounding_factor(width: int) -> float:
    """A factor just under 1 that allows for float32 rounding in |x|² - 2 x·z + |z|².

    With both squared norms multiplied by it, the result is a lower bound of the squared distance.
    """
    return 1 - 4 * (width + 8) * float(np.finfo(np.float32).eps)


def kmeans_clusters(points: Floats, count: int, rows: Ints) -> list[tuple[Floats, Ints]]:
    """The centre and the rows of at most `count` non-empty clusters of `rows`, by rough k-means.

    One distance bound can then rule out a whole cluster. A row goes to the centre that is nearest
    in float32, so a bound may not assume that its centre is exactly the nearest.
    """
    sample = points[np.random.default_rng(0).permutation(rows)[: 30 * max(1, count)]]
    origin = np.median(sample, axis=0)
    if count <= 1:
        return [(origin, rows)]
    unit = float(np.abs(sample - origin).max()) or 1.0

    def normalised(values: Floats) -> Floats:
        augmented = np.ones((len(values), values.shape[1] + 1), np.float32)
        np.divide(values - origin, unit, out=augmented[:, :-1], casting="same_kind")
        return augmented

    kmeans = KMeans(count, init="random", n_init=1, max_iter=6, random_state=0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        centres = kmeans.fit(normalised(sample)[:, :-1]).cluster_centers_
    columns = np.vstack([-2 * centres.T, squared_norms(centres)])
    labels = np.empty(len(rows), np.int16)
    with np.errstate(over="ignore", invalid="ignore"):
        for part in chunks(len(rows), TILE_ROWS):
            labels[part] = (normalised(points[rows[part]]) @ columns).argmin(axis=1)
    sizes = np.bincount(labels, minlength=count)
    members = np.split(rows[np.argsort(labels, kind="stable")], np.cumsum(sizes[sizes > 0])[:-1])
    return list(zip(origin + unit * centres[sizes > 0].astype(np.float64), members, strict=True))


def float_matrix(X: ArrayLike | pd.DataFrame) -> Floats:
    """A table as float64, with each category as its code and NaN for a missing value."""
    if not isinstance(X, pd.DataFrame):
        return np.asarray(to_dense(X), dtype=float)
    columns = (c.cat.codes if c.dtype == "category" else c for _, c in X.items())
    values = [column.to_numpy(float, na_value=np.nan) for column in columns]
    return np.reshape(values, X.shape[::-1]).T
