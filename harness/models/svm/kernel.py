"""Weighted sums of a kernel over many centres (the support vectors), as matrix products.

The RBF kernel here is exp(-|x - z|²): the caller scales the rows by the root of gamma. Its rows
and centres are augmented (see `augment`), so that one product gives every exponent.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular
from scipy.linalg.lapack import dpstrf
from scipy.special import gammainc

from harness.arrays import Floats, Ints, chunks
from harness.models.numerics import (
    TILE_CENTRES,
    TILE_ROWS,
    as_float32,
    kmeans_clusters,
    score_in_fixed_blocks,
    squared_norms,
)

ALL_ROWS = slice(None)
# A float32 exponent is off by about 1e-7 times the squared norms that cancel in it.
FLOAT32_NORM_LIMIT = 16.0
FLOAT32_WEIGHT_LIMIT = 500.0
UNCLIPPED_NORM_LIMIT = 1e4  # in float64
REDUCE_MIN_CENTRES = 4000
CLUSTER_ROWS = 160
MAX_CLUSTERS = 1024
MAX_GROUP_ROWS = 512
TRIAL_GROUPS = 10  # a class with no dependency in this many is given up
CHOLESKY_TOLERANCE = 1e-13
MAX_REDUCED_WEIGHT = 20.0  # a centre's approximation error is multiplied by its weight
FLOAT64_COST = 3  # a float64 centre costs about this many in float32
MAX_TAYLOR_CLUSTERS = 512
MAX_USEFUL_ERROR = 3.0  # in margins; a looser bound proves almost no row optimal


def tiled_sums(
    rows: Floats,
    centres: Floats,
    weights: Floats,
    kernel_function: Callable[[Floats], object],
    batch_invariant: bool = False,
) -> Floats:
    """`kernel_function(rows @ centres.T) @ weights`, in tiles that stay in the CPU cache.

    `kernel_function` works in place. `weights` may have a column for each of several sums. With
    `batch_invariant`, a row's sum has the same bits whatever rows come with it.
    """
    if not len(rows) or not len(centres):
        return np.zeros((len(rows), *weights.shape[1:]))
    height = TILE_ROWS * min(8, max(1, TILE_CENTRES // len(centres)))
    buffer = np.empty(height * min(TILE_CENTRES, len(centres)), rows.dtype)
    tiles = [
        (np.ascontiguousarray(centres[part].T), weights[part].astype(rows.dtype))
        for part in chunks(len(centres), TILE_CENTRES)
    ]

    def block_sums(block: Floats) -> Floats:
        total = np.zeros((len(block), *weights.shape[1:]))
        for columns, tile_weights in tiles:
            tile = buffer[: len(block) * len(tile_weights)].reshape(len(block), -1)
            kernel_function(np.matmul(block, columns, out=tile))
            total += tile @ tile_weights
        return total

    if batch_invariant:
        return score_in_fixed_blocks(block_sums, rows, height)
    return np.concatenate([block_sums(rows[part]) for part in chunks(len(rows), height)])


def augment(points: Floats) -> Floats:
    """Append the columns (-|x|², 1), so that a product with `_right_factor` is -|x - z|²."""
    return np.column_stack([points, -squared_norms(points), np.ones(len(points))])


def _right_factor(augmented: Floats) -> Floats:
    return np.column_stack([2 * augmented[:, :-2], augmented[:, -1], augmented[:, -2]])


def _exp(tile: Floats) -> Floats:
    return np.exp(tile, out=tile)


def _exp_clipped(tile: Floats) -> Floats:
    return _exp(np.minimum(tile, 0, out=tile))


def _exp_for(centres: Floats) -> Callable[[Floats], Floats]:
    """Clipping takes as long as `exp`, and only large norms can round an exponent far above 0."""
    return _exp if centres[:, -2].min(initial=0) > -UNCLIPPED_NORM_LIMIT else _exp_clipped


def rbf_between(augmented: Floats, others: Floats) -> Floats:
    """The RBF kernel between two sets of augmented rows."""
    return _exp_clipped(augmented @ _right_factor(others).T)


def rbf_matrix(augmented: Floats) -> Floats:
    """The RBF kernel among augmented rows, with an exact diagonal."""
    matrix = rbf_between(augmented, augmented)
    np.fill_diagonal(matrix, 1.0)
    return matrix


class RbfEvaluator:
    """An evaluator of weighted RBF kernel sums at fixed augmented rows."""

    def __init__(
        self, augmented: Floats, allow_float32: bool = True, batch_invariant: bool = False
    ) -> None:
        self.augmented, self._batch_invariant = augmented, batch_invariant
        self._weight_limit = FLOAT32_WEIGHT_LIMIT if allow_float32 else -1
        self._far = np.flatnonzero(augmented[:, -2] < -FLOAT32_NORM_LIMIT)
        self._float32 = as_float32(augmented)
        self._float32[self._far, :-1] = 0

    def sums(self, centres: Floats, weights: Floats) -> Floats:
        """Each row's sum over the centres, in float32 where that is accurate enough."""
        if np.linalg.norm(weights) > self._weight_limit:
            return self.exact_sums(centres, weights)
        # Beyond this norm a centre's kernel with every near row is under 1e-60.
        in_range = centres[:, -2] > -16 * FLOAT32_NORM_LIMIT
        factors = as_float32(_right_factor(centres[in_range]))
        sums = tiled_sums(self._float32, factors, weights[in_range], _exp, self._batch_invariant)
        if len(self._far):
            sums[self._far] = self.exact_sums(centres, weights, self._far)
        return sums

    def exact_sums(self, centres: Floats, weights: Floats, rows: Ints | slice = ALL_ROWS) -> Floats:
        """The sums in float64."""
        at, factors = self.augmented[rows], _right_factor(centres)
        return tiled_sums(at, factors, weights, _exp_for(centres), self._batch_invariant)


@dataclass(frozen=True)
class ReducedSet:
    """An RBF kernel sum that is written with fewer centres.

    `unchanged` centres keep their weights. The `basis` centres, with new `weights`, replace all the
    others.
    """

    unchanged: Ints
    basis: Ints
    weights: Floats

    def sums(self, rows: RbfEvaluator, centres: Floats, weights: Floats) -> Floats:
        """`rows.sums(centres, weights)`, for the centres and weights that were reduced."""
        # The new weights are large and cancel, which float32 would not survive.
        exact = rows.exact_sums(centres[self.basis], self.weights)
        return exact + rows.sums(centres[self.unchanged], weights[self.unchanged])


def reduce_centres(centres: Floats, weights: Floats) -> ReducedSet | None:
    """Drop the centres that are linear combinations of others. None if that saves little."""
    if len(centres) < REDUCE_MIN_CENTRES:
        return None
    unchanged = np.ones(len(centres), bool)
    bases, new_weights = [], []
    signs = np.sign(weights) * (np.abs(weights) <= MAX_REDUCED_WEIGHT)
    for basis, rest, combinations in linear_dependencies(centres, signs):
        bases.append(basis)
        new_weights.append(weights[basis] + combinations @ weights[rest])
        unchanged[basis] = unchanged[rest] = False
    if unchanged.sum() + FLOAT64_COST * sum(map(len, bases)) > 0.9 * len(centres):
        return None
    return ReducedSet(np.flatnonzero(unchanged), np.concatenate(bases), np.concatenate(new_weights))


def linear_dependencies(augmented: Floats, signs: Floats) -> Iterator[tuple[Ints, Ints, Floats]]:
    """A few rows, many that they span in the kernel's feature space, and the combinations that do.

    SMOTE's rows lie on lines, and a few on a line span the rest. A pivoted Cholesky factor finds
    those few in each cluster. What they leave of a row is shorter than the root of
    `CHOLESKY_TOLERANCE`. Often only one class lies on lines, so clusters do not mix `signs`.
    """
    for sign in (-1, 1):
        rows = np.flatnonzero((signs == sign) & (augmented[:, -2] > -FLOAT32_NORM_LIMIT))
        count = min(MAX_CLUSTERS, len(rows) // CLUSTER_ROWS)
        clusters = kmeans_clusters(augmented[:, :-2], count, rows) if count else []
        groups = (each[part] for _, each in clusters for part in chunks(len(each), MAX_GROUP_ROWS))
        found = False
        for number, group in enumerate(groups):
            factor, pivots, rank, _ = dpstrf(rbf_matrix(augmented[group]), tol=CHOLESKY_TOLERANCE)
            if FLOAT64_COST * rank < len(group):
                found, (basis, rest) = True, np.split(group[pivots - 1], [rank])
                yield basis, rest, solve_triangular(factor[:rank, :rank], factor[:rank, rank:])
            elif number >= TRIAL_GROUPS and not found:
                break


class TaylorApproximation:
    """A cheap estimator of RBF kernel sums at fixed rows, with a proven bound on its error.

    About a cluster's centre c, with u = x - c and v = z - c, the kernel is the product of
    exp(-|u|²), exp(-|v|²) and exp(2 u·v). Truncating the last factor after its quadratic term turns
    the sum over every z into one quadratic form. The remainder is an inner product in the kernel's
    feature space, so by Cauchy-Schwarz it is at most |w| times the root of P(Poisson(2|u|²) > 2),
    where |w| is the norm there of the whole sum, less the terms that were kept.
    """

    def __init__(self, augmented: Floats) -> None:
        self._points = augmented[:, :-2]
        count, width = self._points.shape
        # One cluster costs about as much as the exact sums of this many rows.
        self._min_rows = 3 * width + 20
        clusters = min(MAX_TAYLOR_CLUSTERS, count // (8 * self._min_rows))
        self._clusters = (
            kmeans_clusters(self._points, clusters, np.arange(count)) if clusters > 1 else []
        )
        self._tail = np.ones(count)
        for centre, members in self._clusters:
            self._tail[members] = gammainc(3, 2 * squared_norms(self._points[members] - centre))

    def sums(self, centres: Floats, weights: Floats, norm: float) -> tuple[Floats, Floats]:
        """Each row's estimate, and a bound of its error or inf. `norm` is that of the whole sum."""
        estimate, error = np.zeros(len(self._points)), np.full(len(self._points), np.inf)
        useful = norm * np.sqrt(self._tail) < MAX_USEFUL_ERROR
        clusters = [each for each in self._clusters if useful[each[1]].sum() >= self._min_rows]
        if not clusters:
            return estimate, error
        moments = _moments(augment(np.array([centre for centre, _ in clusters])), centres, weights)
        for (centre, rows), moment in zip(clusters, moments, strict=True):
            to_v = np.column_stack([np.eye(len(centre)), -centre])  # maps (z, 1) to v
            constant, linear, quadratic = moment[-1, -1], to_v @ moment[-1], to_v @ moment @ to_v.T
            kept = constant**2 + 2 * (linear @ linear + np.square(quadratic).sum())
            u = self._points[rows] - centre
            series = constant + 2 * np.einsum("ij,ij->i", u @ quadratic + linear, u)
            estimate[rows] = np.exp(-squared_norms(u)) * series
            error[rows] = np.sqrt(max(norm**2 - kept, 0) * self._tail[rows])
        return estimate, np.where(error < MAX_USEFUL_ERROR, error, np.inf)


def _moments(clusters: Floats, centres: Floats, weights: Floats) -> Floats:
    """For each augmented cluster centre, the sum of weight exp(-|v|²) (z, 1)(z, 1)ᵀ over all z."""
    width = centres.shape[1] - 1
    first, second = np.triu_indices(width)
    sums = np.zeros((len(clusters), len(first)))
    for part in chunks(len(centres), TILE_ROWS):
        damped = _exp_for(clusters)(clusters @ _right_factor(centres[part]).T)
        damped *= weights[part]
        z = np.ascontiguousarray(np.delete(centres[part], -2, axis=1).T)
        for pairs in chunks(len(first), TILE_ROWS):
            sums[:, pairs] += damped @ (z[first[pairs]] * z[second[pairs]]).T
    moments = np.empty((len(clusters), width, width))
    moments[:, first, second] = moments[:, second, first] = sums
    return moments
