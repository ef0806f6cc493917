"""Exact nearest neighbours that skip the cells a bound rules out.

float32 products only propose candidates, with room for their rounding. Candidates are settled by
float64 differences, and exact ties by row order, so no result depends on the number of threads.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from harness.arrays import Floats, Ints, chunks
from harness.models.cells import partition
from harness.models.kernel import middle, shrinkage, squared_norms
from harness.models.neighbors.nearest import Nearest

CELL_ROWS = 800
MOST_CELLS = 768
TILE = 1 << 18
QUERY_CHUNK = 1 << 15
SLACK = 1e-9  # far above the float64 rounding in a bound


@dataclass(frozen=True)
class _Cell:
    rows: Ints
    centre: Floats
    radius: float
    columns: Floats  # float32 (-2x, |x|², 1) of the rows, measured from the centre


class NeighborIndex:
    """Finds the `k` nearest of these points to any query."""

    def __init__(self, points: Floats, k: int) -> None:
        self.k = k
        self._points = points
        self._origin = middle(points)
        kept = _first_copies(points, k)
        # A power of two keeps the squares inside float32's range without rounding anything.
        self._scale = 2.0 ** -np.frexp(max(points.max(), -points.min()))[1]
        self._shrink = shrinkage(points.shape[1])
        cells = partition(points, min(MOST_CELLS, len(kept) // CELL_ROWS), kept)
        self._centres = self._placed(cells.centres)
        self._cells = []
        for centre, rows in zip(self._centres, cells.members, strict=True):
            local = self._placed(points.take(rows, axis=0)) - centre
            norms = squared_norms(local)
            columns = np.ones((points.shape[1] + 2, len(rows)), np.float32)
            columns[:-2], columns[-2] = -2 * local.T, self._shrink * norms
            self._cells.append(_Cell(rows, centre, float(np.sqrt(norms.max())), columns))

    def query(self, queries: Floats) -> tuple[Floats, Ints]:
        """The distances to, and the positions of, each query's k nearest rows, nearest first."""
        found = [self._search(queries[part]) for part in chunks(len(queries), QUERY_CHUNK)]
        squared, rows = (np.vstack(parts) for parts in zip(*found, strict=True))
        return np.sqrt(squared), rows

    def _placed(self, rows: Floats) -> Floats:
        placed: Floats = (rows - self._origin) * self._scale
        return placed

    @cached_property
    def _walls(self) -> tuple[Floats, Floats]:
        """For centres i and j, where cell j ends on the line towards i.

        With d the squared distance to a centre, no row of cell j is nearer to a query than
        `(d[j] - d[i] + gap[i, j]) * slope[i, j]`.
        """
        gap, slope = np.zeros((2, len(self._cells), len(self._cells)))
        for number, cell in enumerate(self._cells):
            towards = self._centres - cell.centre
            apart = np.sqrt(squared_norms(towards))
            back = (towards.astype(np.float32) @ cell.columns[:-2]).min(axis=1)
            rounding = (1 - self._shrink) * apart * cell.radius + SLACK * apart**2 + 1e-36
            gap[:, number] = apart**2 + back - rounding
            np.divide(0.5, apart, out=slope[:, number], where=apart > 0)
        return gap, slope

    def _clearances(self, placed: Floats) -> tuple[Ints, Floats]:
        """Each query's nearest cell, and a floor under its distance to each cell's rows."""
        gap, slope = self._walls
        norms, columns = squared_norms(self._centres), -2 * self._centres.T
        own = np.empty(len(placed), np.intp)
        clear = np.empty((len(norms), len(placed)), np.float32)
        for part in chunks(len(placed), max(1, TILE // 4 // len(norms))):
            bound = placed[part] @ columns
            bound += norms
            own[part] = nearest = bound.argmin(axis=1)
            slack = SLACK * (squared_norms(placed[part]) + norms[nearest])
            bound -= (bound[np.arange(len(bound)), nearest] + slack)[:, None]
            bound += gap[nearest]
            bound *= slope[nearest]
            with np.errstate(over="ignore"):
                clear[:, part] = bound.T
        return own, clear

    def _search(self, queries: Floats) -> tuple[Floats, Ints]:
        best = Nearest(self._points, queries, self.k)
        placed = self._placed(queries)
        own, clear = self._clearances(placed)
        for number, cell in enumerate(self._cells):
            self._scan(cell, np.flatnonzero(own == number), placed, best)
        best.settle()
        for number, cell in enumerate(self._cells):
            if number % 16 == 0:  # the k-th distances fall only now and then
                with np.errstate(over="ignore"):
                    reach = (np.sqrt(best.kth) * self._scale * (1 + 1e-6) + 1e-30).astype("f4")
            asking = np.flatnonzero(~(clear[number] > reach))
            self._scan(cell, asking[own[asking] != number], placed, best)
        best.settle()
        return best.found.real, best.found.imag.astype(np.intp)

    def _scan(self, cell: _Cell, asking: Ints, placed: Floats, best: Nearest) -> None:
        """Offer `best` every row of the cell that may be as near as a query's k-th so far."""
        size = len(cell.rows)
        for part in chunks(len(asking), max(1, TILE // size)):
            who = asking[part]
            local = placed[who] - cell.centre
            lifted = np.column_stack(
                [local, np.ones(len(who)), self._shrink * squared_norms(local)]
            )
            limit = best.kth[who] * self._scale**2
            with np.errstate(over="ignore", invalid="ignore"):
                lower = lifted.astype(np.float32) @ cell.columns
                if size >= self.k and np.isinf(limit).any():
                    # The k-th lower bound, plus all that rounding can have taken off it.
                    kth = np.partition(lower, self.k - 1, axis=1)[:, self.k - 1]
                    lost = 8 * (1 - self._shrink)
                    limit = np.fmin(limit, kth + lost * (lifted[:, -1] + np.abs(kth)))
                ceiling = (limit * (1 + 1e-6) + 1e-30).astype(np.float32)
            # A query so far out that float32 overflows must see every row.
            far = ~(lifted[:, -1] < 1e30)
            lower[far], ceiling[far] = 0, 0
            hits = np.flatnonzero(lower <= ceiling[:, None])
            best.offer(who[hits // size], cell.rows[hits % size])


def _first_copies(points: Floats, k: int) -> Ints:
    """All rows but the copies after a row's k-th, which can never win a tie."""
    digest = np.einsum("ij,j->i", points, np.random.default_rng(0).normal(size=points.shape[1]))
    order = np.argsort(digest, kind="stable")
    late = k + np.flatnonzero(digest[order[k:]] == digest[order[:-k]])
    same = np.ones(len(late), bool)
    for back in range(1, k + 1):
        same &= (points[order[late]] == points[order[late - back]]).all(axis=1)
    return np.delete(np.arange(len(points)), order[late[same]])
