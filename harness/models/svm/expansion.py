"""Cheap estimates of an RBF kernel sum, each with a proven bound on its error.

About a cell's centre c, with u = x - c and v = z - c,

    exp(-|x - z|²) = exp(-|u|²) exp(-|v|²) exp(2 u·v).

Cutting the last factor after its quadratic term turns the sum over every z into one quadratic
form. What is cut is an inner product in the kernel's feature space, so by Cauchy-Schwarz it is at
most |w| times the root of P(Poisson(2|u|²) > 2), where |w| is the norm of the whole sum there.
"""

import numpy as np
from scipy.special import gammainc

from harness.arrays import Floats, chunks
from harness.models.cells import KMeansCells, partition
from harness.models.kernel import TILE_ROWS, lift, rbf_between, squared_norms

MOST_CELLS = 512
USEFUL_ERROR = 3.0  # in margins; a looser bound clears almost no row


class Expansion:
    """Estimates kernel sums at these rows, one cell at a time."""

    def __init__(self, lifted: Floats) -> None:
        self._points = lifted[:, :-2]
        count, width = self._points.shape
        # One cell costs about as much as the exact sums of this many rows.
        self._worth = 3 * width + 20
        cells = min(MOST_CELLS, count // (8 * self._worth))
        self._cells = partition(self._points, cells) if cells > 1 else KMeansCells(lifted[:0], [])
        self._tail = np.ones(count)
        for centre, members in zip(self._cells.centres, self._cells.members, strict=True):
            self._tail[members] = gammainc(3, 2 * squared_norms(self._points[members] - centre))

    def sums(self, centres: Floats, weights: Floats, norm: float) -> tuple[Floats, Floats]:
        """Each row's estimate and its largest possible error, which is inf where there is none."""
        estimate, error = np.zeros(len(self._points)), np.full(len(self._points), np.inf)
        bound = norm * np.sqrt(self._tail)
        cells = [
            (centre, rows)
            for centre, members in zip(self._cells.centres, self._cells.members, strict=True)
            if len(rows := members[bound[members] < USEFUL_ERROR]) >= self._worth
        ]
        if not cells:
            return estimate, error
        moments = _moments(lift(np.array([centre for centre, _ in cells])), centres, weights)
        for (centre, rows), moment in zip(cells, moments, strict=True):
            u = self._points[rows] - centre
            against = np.column_stack([u, -u @ centre])  # its product with (z, 1) is u·v
            slope = against @ moment + moment[-1]
            series = moment[-1, -1] + 2 * np.einsum("ij,ij->i", slope, against)
            estimate[rows], error[rows] = np.exp(-squared_norms(u)) * series, bound[rows]
        return estimate, error


def _moments(cells: Floats, centres: Floats, weights: Floats) -> Floats:
    """For each lifted cell centre, the sum of weight exp(-|v|²) (z, 1)(z, 1)ᵀ over every z."""
    width = centres.shape[1] - 1
    first, second = np.triu_indices(width)
    sums = np.zeros((len(cells), len(first)))
    for part in chunks(len(centres), TILE_ROWS):
        damped = rbf_between(cells, centres[part]) * weights[part]
        z = np.ascontiguousarray(np.delete(centres[part], -2, axis=1).T)
        for pairs in chunks(len(first), TILE_ROWS):
            sums[:, pairs] += damped @ (z[first[pairs]] * z[second[pairs]]).T
    moments = np.empty((len(cells), width, width))
    moments[:, first, second] = moments[:, second, first] = sums
    return moments
