"""Exact nearest neighbours that skip the cells a bound rules out.

float32 products only propose candidates, with room for their rounding. Candidates are settled by
float64 differences, and exact ties by row order, so no result depends on the number of threads.
"""

from dataclasses import dataclass

import numpy as np

from harness.arrays import Floats, Ints, chunks
from harness.models.cells import partition
from harness.models.kernel import shrinkage, squared_norms

CELL_ROWS = 800
MOST_CELLS = 768
TILE = 1 << 18
QUERY_CHUNK = 1 << 15
SETTLE_AFTER = 1 << 16
UNFILLED = complex(np.inf, np.inf)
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
        self._shrink = shrinkage(points.shape[1])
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
            reach = np.minimum(np.sqrt(best.kth) * self._scale * (1 + SLACK), 1e150)
            apart = np.sqrt(squared_norms(self._centres - cell.centre))
            past_wall = to_centres[number] - to_own - slack <= 2 * apart[own] * reach
            in_ball = to_centres[number] + norms - slack <= (cell.radius + reach) ** 2
            self._scan(cell, np.flatnonzero(past_wall & in_ball & (own != number)), placed, best)
        best.settle()
        return best.found.real, best.found.imag.astype(np.intp)

    def _scan(self, cell: _Cell, asking: Ints, placed: Floats, best: "_Best") -> None:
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


class _Best:
    """The k nearest rows so far for each query, with offers that wait to be measured in bulk.

    An entry is the complex number `squared distance + row * 1j`, which sorts by both in turn.
    """

    def __init__(self, points: Floats, queries: Floats, k: int) -> None:
        self._points, self._queries = points, queries
        self.found = np.full((len(queries), k), UNFILLED)
        self.kth = np.full(len(queries), np.inf)
        self._offers: list[tuple[Ints, Ints]] = []
        self._waiting = 0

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
        order = np.argsort(who, kind="stable")
        who, rows = who[order], rows[order]
        entries = self._measure(who, rows) + rows * 1j
        k = self.found.shape[1]
        take = k
        while len(who):  # each round merges a query's next few offers, and more than the last
            first = np.concatenate([[True], who[1:] != who[:-1]])
            starts, line = np.flatnonzero(first), np.cumsum(first) - 1
            place, touched = np.arange(len(who)) - starts[line], who[starts]
            now = place < take
            merged = np.full((len(touched), k + take), UNFILLED)
            merged[:, :k] = self.found[touched]
            merged[line[now], k + place[now]] = entries[now]
            merged.sort(axis=1)
            self.found[touched], self.kth[touched] = merged[:, :k], merged[:, k - 1].real
            later = ~now & (entries.real <= self.kth[who])
            who, entries, take = who[later], entries[later], 2 * take

    def _measure(self, who: Ints, rows: Ints) -> Floats:
        squared = np.empty(len(who))
        for part in chunks(len(who), max(1, TILE // 8 // self._points.shape[1])):
            gaps = self._queries.take(who[part], axis=0)
            gaps -= self._points.take(rows[part], axis=0)
            squared[part] = np.square(gaps, out=gaps).sum(axis=1)
        return squared


def _first_copies(points: Floats, k: int) -> Ints:
    """All rows but the copies after a row's k-th, which can never win a tie."""
    digest = np.einsum("ij,j->i", points, np.random.default_rng(0).normal(size=points.shape[1]))
    order = np.argsort(digest, kind="stable")
    late = k + np.flatnonzero(digest[order[k:]] == digest[order[:-k]])
    same = np.ones(len(late), bool)
    for back in range(1, k + 1):
        same &= (points[order[late]] == points[order[late - back]]).all(axis=1)
    return np.delete(np.arange(len(points)), order[late[same]])
