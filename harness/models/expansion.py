"""Cheap estimates of an RBF kernel sum, each with a proven bound on its error.

About a cell's centre c, with u = x - c and v = z - c,

    exp(-|x - z|²) = exp(-|u|²) exp(-|v|²) exp(2 u·v).

Cutting the last factor after its quadratic term turns the sum over every z into one quadratic
form. What is cut is an inner product in the kernel's feature space, so by Cauchy-Schwarz it is at
most |w| times the root of P(Poisson(2|u|²) > 2), where |w| is the norm of the whole sum there.
"""

import numpy as np
from scipy.special import gammainc

from harness.arrays import Floats
from harness.models.cells import Cells, partition
from harness.models.kernel import squared_norms

MOST_CELLS = 512
USEFUL_ERROR = 3.0  # in margins; a looser bound clears almost no row


class Expansion:
    def __init__(self, lifted: Floats) -> None:
        self._points = lifted[:, :-2]
        count, width = self._points.shape
        # One cell costs about as much as the exact sums of this many rows.
        self._worth = 3 * width + 20
        cells = min(MOST_CELLS, count // (8 * self._worth))
        self._cells = partition(self._points, cells) if cells > 1 else Cells(lifted[:0], [])
        self._tail = np.ones(count)
        for centre, members in zip(self._cells.centres, self._cells.members, strict=True):
            self._tail[members] = gammainc(3, 2 * squared_norms(self._points[members] - centre))

    def sums(self, centres: Floats, weights: Floats, norm: float) -> tuple[Floats, Floats]:
        """Each row's estimate and its largest possible error, which is inf where there is none."""
        estimate, error = np.zeros(len(self._points)), np.full(len(self._points), np.inf)
        bound = norm * np.sqrt(self._tail)
        sources = np.ascontiguousarray(centres[:, :-2].T)
        v, weighted = np.empty_like(sources), np.empty_like(sources)
        for centre, members in zip(self._cells.centres, self._cells.members, strict=True):
            rows = members[bound[members] < USEFUL_ERROR]
            if len(rows) < self._worth:
                continue
            np.subtract(sources, centre[:, None], out=v)
            damped = weights * np.exp(-squared_norms(v.T))
            np.multiply(v, damped, out=weighted)
            u = self._points[rows] - centre
            slope = u @ (weighted @ v.T) + v @ damped
            series = damped.sum() + 2 * np.einsum("ij,ij->i", slope, u)
            estimate[rows], error[rows] = np.exp(-squared_norms(u)) * series, bound[rows]
        return estimate, error
