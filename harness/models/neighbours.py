"""Exact nearest neighbours that skip the cells a bound rules out.

float32 products only propose candidates, with room for their rounding. Candidates are settled by
float64 differences, and exact ties by row order, so no result depends on the number of threads.
"""

from dataclasses import dataclass

import numpy as np

from harness.arrays import Floats, Ints, chunks
from harness.models.cells import partition
from harness.models.kernel import squared_norms

CELL_ROWS = 800
MOST_CELLS = 768
TILE = 1 << 18
QUERY_CHUNK = 1 << 15
SETTLE_AFTER = 1 << 16
SLACK = 1e-9  # far above the float64 rounding in a bound


@dataclass(frozen=True)
class _Cell:
    rows: Ints
    centre: Floats
    radius: float
    columns: Floats  # float32 (-2x, |x|², 1) of the rows, measured from the centre


class NeighbourIndex:
    def __init__(self, points: Floats, k: int) -> None:
        self.k = k
        self._points = points
        self._origin = np.median(points[:: max(1, len(points) // 1000)], axis=0)
        kept = _first_copies(points, k)
        placed = points[kept] - self._origin
        # A power of two keeps the squares inside float32's range without rounding anything.
        self._scale = 2.0 ** -np.frexp(max(placed.max(), -placed.min()))[1]
        placed *= self._scale
        # Taking this share off the norms makes each float32 distance a lower bound.
        self._shrink = 1 - 4 * (points.shape[1] + 8) * float(np.finfo(np.float32).eps)
        cells = partition(placed, min(MOST_CELLS, len(kept) // CELL_ROWS))
        self._centres = cells.centres
        self._cells = []
        for centre, members in zip(cells.centres, cells.members, strict=True):
            local = placed[members] - centre
            norms = squared_norms(local)
            columns = np.vstack([-2 * local.T, self._shrink * norms, np.ones(len(local))])
            radius = float(np.sqrt(norms.max()))
            self._cells.append(_Cell(kept[members], centre, radius, columns.astype(np.float32)))

    def query(self, queries: Floats) -> tuple[Floats, Ints]:
        """The distances to, and the positions of, each query's k nearest rows, nearest first."""
        found = [self._search(queries[part]) for part in chunks(len(queries), QUERY_CHUNK)]
        squared, rows = (np.vstack(parts) for parts in zip(*found, strict=True))
        return np.sqrt(squared), rows

    def _search(self, queries: Floats) -> tuple[Floats, Ints]:
        best = _Best(self._points, queries, self.k)
        placed = (queries - self._origin) * self._scale
        norms, centre_norms = squared_norms(placed), squared_norms(self._centres)
        to_centres = -2 * self._centres @ placed.T
        to_centres += centre_norms[:, None]  # squared distances, less the query's own norm
        own = to_centres.argmin(axis=0)
        to_own = to_centres[own, np.arange(len(own))]
        slack = SLACK * (norms + centre_norms.max())
        for number, cell in enumerate(self._cells):
            self._scan(cell, np.flatnonzero(own == number), placed, best)
        best.settle()
        for number, cell in enumerate(self._cells):
            reach = np.sqrt(best.squared[:, -1]) * self._scale * (1 + SLACK)
            apart = np.sqrt(squared_norms(self._centres - cell.centre))
            past_wall = to_centres[number] - to_own - slack <= 2 * apart[own] * reach
            in_ball = to_centres[number] + norms - slack <= (cell.radius + reach) ** 2
            self._scan(cell, np.flatnonzero(past_wall & in_ball & (own != number)), placed, best)
        best.settle()
        return best.squared, best.rows

    def _scan(self, cell: _Cell, asking: Ints, placed: Floats, best: "_Best") -> None:
        """Offer `best` every row of the cell that may be as near as a query's k-th so far."""
        size = len(cell.rows)
        for part in chunks(len(asking), max(1, TILE // size)):
            who = asking[part]
            local = placed[who] - cell.centre
            lifted = np.column_stack(
                [local, np.ones(len(who)), self._shrink * squared_norms(local)]
            )
            limit = best.squared[who, -1]
            with np.errstate(over="ignore", invalid="ignore"):
                lower = lifted.astype(np.float32) @ cell.columns
                if size >= self.k and np.isinf(limit).any():
                    likely = np.argpartition(lower, self.k - 1, axis=1)[:, : self.k]
                    exact = best.measure(np.repeat(who, self.k), cell.rows[likely.ravel()])
                    limit = np.minimum(limit, exact.reshape(-1, self.k).max(axis=1))
                ceiling = (limit * self._scale**2 * (1 + 1e-6) + 1e-30).astype(np.float32)
            # A query so far out that float32 overflows must see every row.
            lower[~(lifted[:, -1] < 1e30)] = 0
            hits = np.flatnonzero(lower <= ceiling[:, None])
            best.offer(who[hits // size], cell.rows[hits % size])


class _Best:
    """The k nearest rows so far for each query, with offers that wait to be measured in bulk."""

    def __init__(self, points: Floats, queries: Floats, k: int) -> None:
        self._points, self._queries = points, queries
        self.squared = np.full((len(queries), k), np.inf)
        self.rows = np.full((len(queries), k), len(points))
        self._offers: list[tuple[Ints, Ints]] = []
        self._waiting = 0

    def measure(self, who: Ints, rows: Ints) -> Floats:
        squared = np.empty(len(who))
        for part in chunks(len(who), max(1, TILE // 4 // self._points.shape[1])):
            gaps = self._queries[who[part]] - self._points[rows[part]]
            squared[part] = np.square(gaps, out=gaps).sum(axis=1)
        return squared

    def offer(self, who: Ints, rows: Ints) -> None:
        self._offers.append((who, rows))
        self._waiting += len(who)
        if self._waiting > SETTLE_AFTER:
            self.settle()

    def settle(self) -> None:
        if not self._offers:
            return
        who, rows = (np.concatenate(parts) for parts in zip(*self._offers, strict=True))
        self._offers, self._waiting = [], 0
        squared = self.measure(who, rows)
        touched, k = np.unique(who), self.rows.shape[1]
        who = np.concatenate([who, np.repeat(touched, k)])
        rows = np.concatenate([rows, self.rows[touched].ravel()])
        squared = np.concatenate([squared, self.squared[touched].ravel()])
        order = np.lexsort((rows, squared, who))
        top = order[np.searchsorted(who[order], touched)[:, None] + np.arange(k)]
        self.squared[touched], self.rows[touched] = squared[top], rows[top]


def _first_copies(points: Floats, k: int) -> Ints:
    """All rows but the copies after a row's k-th, which can never win a tie."""
    digest = np.einsum("ij,j->i", points, np.random.default_rng(0).normal(size=points.shape[1]))
    order = np.argsort(digest, kind="stable")
    late = k + np.flatnonzero(digest[order[k:]] == digest[order[:-k]])
    same = np.ones(len(late), bool)
    for back in range(1, k + 1):
        same &= (points[order[late]] == points[order[late - back]]).all(axis=1)
    return np.delete(np.arange(len(points)), order[late[same]])
