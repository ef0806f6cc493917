"""Kernel sums as matrix products, in tiles that stay in the processor's cache."""

from collections.abc import Callable

import numpy as np

from harness.arrays import Floats, chunks

TILE_ROWS = 512
TILE_CENTRES = 256
# A float32 exponent is off by about 1e-7 times the squared norms that cancel in it.
SINGLE_NORM_LIMIT = 16.0
SINGLE_WEIGHT_LIMIT = 500.0


def tiled_sums(
    rows: Floats, centres: Floats, weights: Floats, link: Callable[[Floats], object]
) -> Floats:
    """`link(rows @ centres.T) @ weights`, where `link` works in place."""
    sums = np.zeros(len(rows))
    height = TILE_ROWS * max(1, TILE_CENTRES // max(1, len(centres)))
    space = np.empty(height * min(TILE_CENTRES, len(centres)), rows.dtype)
    tiles = [
        (np.ascontiguousarray(centres[part].T), weights[part].astype(rows.dtype))
        for part in chunks(len(centres), TILE_CENTRES)
    ]
    for part in chunks(len(rows), height):
        block, total = rows[part], sums[part]
        for columns, tile_weights in tiles:
            tile = space[: len(block) * len(tile_weights)].reshape(len(block), -1)
            link(np.matmul(block, columns, out=tile))
            total += tile @ tile_weights
    return sums


def squared_norms(rows: Floats) -> Floats:
    norms: Floats = np.einsum("ij,ij->i", rows, rows)
    return norms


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


def rbf_matrix(lifted: Floats) -> Floats:
    matrix = _exp_clipped(lifted @ _partner(lifted).T)
    np.fill_diagonal(matrix, 1.0)
    return matrix


class RbfRows:
    """Lifted rows at which sums of exp(-|x - z|²) are taken, in float32 where that is safe."""

    def __init__(self, lifted: Floats, single: bool = True) -> None:
        self.lifted = lifted
        self._weight_limit = SINGLE_WEIGHT_LIMIT if single else -1
        self._far = np.flatnonzero(lifted[:, -2] < -SINGLE_NORM_LIMIT)
        self._single = _as_single(lifted)
        self._single[self._far, :-1] = 0

    def sums(self, centres: Floats, weights: Floats) -> Floats:
        partners = _partner(centres)
        if np.linalg.norm(weights) > self._weight_limit:
            return tiled_sums(self.lifted, partners, weights, _exp_clipped)
        # Beyond this norm a centre's kernel with every near row is under 1e-60.
        reach = centres[:, -2] > -16 * SINGLE_NORM_LIMIT
        sums = tiled_sums(self._single, _as_single(partners[reach]), weights[reach], _exp)
        if len(self._far):
            sums[self._far] = tiled_sums(self.lifted[self._far], partners, weights, _exp_clipped)
        return sums


def _as_single(values: Floats) -> Floats:
    with np.errstate(over="ignore"):  # only far rows overflow, and they are summed in float64
        return values.astype(np.float32)
