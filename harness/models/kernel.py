"""Kernel sums as matrix products, in tiles that stay in the processor's cache."""

from collections.abc import Callable

import numpy as np

from harness.arrays import Floats, Ints, chunks
from harness.models.blocks import in_equal_blocks

ALL = slice(None)
TILE_ROWS = 512
TILE_CENTRES = 256
# A float32 exponent is off by about 1e-7 times the squared norms that cancel in it.
SINGLE_NORM_LIMIT = 16.0
SINGLE_WEIGHT_LIMIT = 500.0


def tiled_sums(
    rows: Floats,
    centres: Floats,
    weights: Floats,
    link: Callable[[Floats], object],
    alone: bool = False,
) -> Floats:
    """`link(rows @ centres.T) @ weights`, where `link` works in place.

    With `alone`, a row's sum has the same bits whatever rows come with it.
    """
    if not len(rows) or not len(centres):
        return np.zeros(len(rows))
    height = TILE_ROWS * min(8, max(1, TILE_CENTRES // len(centres)))
    space = np.empty(height * min(TILE_CENTRES, len(centres)), rows.dtype)
    tiles = [
        (np.ascontiguousarray(centres[part].T), weights[part].astype(rows.dtype))
        for part in chunks(len(centres), TILE_CENTRES)
    ]

    def block_sums(block: Floats) -> Floats:
        total = np.zeros(len(block))
        for columns, tile_weights in tiles:
            tile = space[: len(block) * len(tile_weights)].reshape(len(block), -1)
            link(np.matmul(block, columns, out=tile))
            total += tile @ tile_weights
        return total

    if alone:
        return in_equal_blocks(block_sums, rows, height)
    return np.concatenate([block_sums(rows[part]) for part in chunks(len(rows), height)])


def squared_norms(rows: Floats) -> Floats:
    """The squared length of each row."""
    norms: Floats = np.einsum("ij,ij->i", rows, rows)
    return norms


def middle(rows: Floats) -> Floats:
    """A point in the thick of the rows, from which products lose the least to rounding."""
    median: Floats = np.median(rows[:: max(1, len(rows) // 1000)], axis=0)
    return median


def shrinkage(width: int) -> float:
    """Norms times this make a squared distance from a float32 product a lower bound."""
    return 1 - 4 * (width + 8) * float(np.finfo(np.float32).eps)


def lift(points: Floats) -> Floats:
    """Append (-|x|², 1), so that a product with `_partner` gives -|x - z|²."""
    return np.column_stack([points, -squared_norms(points), np.ones(len(points))])


def _partner(lifted: Floats) -> Floats:
    return np.column_stack([2 * lifted[:, :-2], lifted[:, -1], lifted[:, -2]])


def _exp(tile: Floats) -> Floats:
    return np.exp(tile, out=tile)


def _exp_clipped(tile: Floats) -> Floats:
    return _exp(np.minimum(tile, 0, out=tile))


def rbf_between(lifted: Floats, others: Floats) -> Floats:
    """The RBF kernel between two sets of lifted rows."""
    return _exp_clipped(lifted @ _partner(others).T)


def rbf_matrix(lifted: Floats) -> Floats:
    """The RBF kernel among lifted rows, with an exact diagonal."""
    matrix = rbf_between(lifted, lifted)
    np.fill_diagonal(matrix, 1.0)
    return matrix


class RbfRows:
    """Lifted rows at which sums of exp(-|x - z|²) are taken, in float32 where that is safe."""

    def __init__(self, lifted: Floats, single: bool = True, alone: bool = False) -> None:
        self.lifted, self._alone = lifted, alone
        self._weight_limit = SINGLE_WEIGHT_LIMIT if single else -1
        self._far = np.flatnonzero(lifted[:, -2] < -SINGLE_NORM_LIMIT)
        self._single = _as_single(lifted)
        self._single[self._far, :-1] = 0

    def sums(self, centres: Floats, weights: Floats) -> Floats:
        if np.linalg.norm(weights) > self._weight_limit:
            return self.exact_sums(centres, weights)
        # Beyond this norm a centre's kernel with every near row is under 1e-60.
        reach = centres[:, -2] > -16 * SINGLE_NORM_LIMIT
        partners = _as_single(_partner(centres[reach]))
        sums = tiled_sums(self._single, partners, weights[reach], _exp, self._alone)
        if len(self._far):
            sums[self._far] = self.exact_sums(centres, weights, self._far)
        return sums

    def exact_sums(self, centres: Floats, weights: Floats, of: Ints | slice = ALL) -> Floats:
        return tiled_sums(self.lifted[of], _partner(centres), weights, _exp_clipped, self._alone)


def _as_single(values: Floats) -> Floats:
    with np.errstate(over="ignore"):  # only far rows overflow, and they are summed in float64
        return values.astype(np.float32)
