"""Exact nearest-neighbour search that skips the clusters which a distance bound rules out.

float32 products only propose candidates, allowing for their rounding. Candidates are ranked by
float64 distance, and exact ties by row order, so no result depends on the number of threads.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from harness.arrays import Bools, Floats, Ints, chunks
from harness.models.numerics import (
    VALUES_PER_CHUNK,
    approximate_median,
    as_float32,
    kmeans_clusters,
    rounding_factor,
    squared_norms,
)

CLUSTER_ROWS = 800
MAX_CLUSTERS = 768
TILE_VALUES = 1 << 18
QUERY_CHUNK = 1 << 15
SLACK = 1e-9  # far above the float64 rounding in a bound
MAX_PENDING = 1 << 16
UNFILLED = complex(np.inf, np.inf)


@dataclass(frozen=True)
class _Cluster:
    """A cluster of the indexed rows, with its factor of the float32 distance product."""

    rows: Ints
    centre: Floats
    radius: float
    columns: Floats  # float32 (-2x, |x|², 1) of the rows, measured from the centre
    label: int = -1  # the class of all its rows; -1 in a saved model whose clusters mix classes


class NeighborIndex:
    """A search index that finds the `k` nearest of `points`, of the classes `labels`."""

    def __init__(self, points: Floats, labels: Ints, k: int) -> None:
        self.k = k
        self._points = points
        self._origin = approximate_median(points)
        kept = _without_surplus_duplicates(points, k)
        # A power of two keeps the squares inside float32's range without rounding anything.
        self._scale = 2.0 ** -np.frexp(max(points.max(), -points.min()))[1]
        self._rounding = rounding_factor(points.shape[1])
        self._clusters = []
        # Each cluster costs every query a bound, so on large data they grow in size too.
        total = min(MAX_CLUSTERS, len(kept) // CLUSTER_ROWS, int(0.6 * len(kept) ** 0.5))
        for label in np.unique(labels[kept]):
            members = kept[labels[kept] == label]
            for centre, rows in kmeans_clusters(points, total * len(members) // len(kept), members):
                self._clusters.append(self._cluster(rows, self._normalised(centre), label))
        self._centres = np.array([cluster.centre for cluster in self._clusters])

    def query(self, queries: Floats, labels: Ints | None = None) -> tuple[Floats, Ints]:
        """The distances to, and the positions of, each query's k nearest rows, nearest first.

        With the `labels` of the points, a query whose k nearest are all of one class may get any k
        of that class. They vote alike, and are found much sooner.
        """
        parts = chunks(len(queries), QUERY_CHUNK)
        entries = np.vstack([self._search(queries[part], labels) for part in parts])
        return np.sqrt(entries.real), entries.imag.astype(np.intp)

    def _cluster(self, rows: Ints, centre: Floats, label: int) -> _Cluster:
        local = self._normalised(self._points.take(rows, axis=0)) - centre
        norms = squared_norms(local)
        columns = np.ones((len(centre) + 2, len(rows)), np.float32)
        columns[:-2], columns[-2] = -2 * local.T, self._rounding * norms
        return _Cluster(rows, centre, float(np.sqrt(norms.max())), columns, label)

    def _normalised(self, rows: Floats) -> Floats:
        normalised: Floats = (rows - self._origin) * self._scale
        return normalised

    @cached_property
    def _boundaries(self) -> tuple[Floats, Floats]:
        """For centres i and j, where cluster j ends on the line towards i.

        With d the squared distance to a centre, no row of cluster j is nearer to a query than
        `(d[j] - d[i] + offset[i, j]) * slope[i, j]`.
        """
        offset, slope = np.zeros((2, len(self._clusters), len(self._clusters)))
        for number, cluster in enumerate(self._clusters):
            towards = self._centres - cluster.centre
            apart = np.sqrt(squared_norms(towards))
            back = (towards.astype(np.float32) @ cluster.columns[:-2]).min(axis=1)
            rounding = (1 - self._rounding) * apart * cluster.radius + SLACK * apart**2 + 1e-36
            offset[:, number] = apart**2 + back - rounding
            np.divide(0.5, apart, out=slope[:, number], where=apart > 0)
        return offset, slope

    def _lower_bounds(self, normalised: Floats) -> tuple[Ints, Floats]:
        """Each query's nearest cluster, and a lower bound of its distance to every cluster."""
        offset, slope = self._boundaries
        norms, columns = squared_norms(self._centres), -2 * self._centres.T
        nearest_cluster = np.empty(len(normalised), np.intp)
        lower_bounds = np.empty((len(norms), len(normalised)), np.float32)
        for part in chunks(len(normalised), max(1, TILE_VALUES // 4 // len(norms))):
            bound = normalised[part] @ columns
            bound += norms
            nearest_cluster[part] = nearest = bound.argmin(axis=1)
            slack = SLACK * (squared_norms(normalised[part]) + norms[nearest])
            bound -= (bound[np.arange(len(bound)), nearest] + slack)[:, None]
            bound += offset[nearest]
            bound *= slope[nearest]
            lower_bounds[:, part] = as_float32(bound).T
        return nearest_cluster, lower_bounds

    def _search(self, queries: Floats, labels: Ints | None) -> NDArray[np.complex128]:
        """Each query's entries of `_RunningNeighbors`.

        Its nearest cluster is scanned first, and then those of other classes. If none of their rows
        is among the k nearest so far, the vote is decided. Otherwise the remaining clusters follow.
        """
        best = _RunningNeighbors(self._points, queries, self.k)
        normalised = self._normalised(queries)
        nearest_cluster, lower_bounds = self._lower_bounds(normalised)
        nearest_label = np.array([cluster.label for cluster in self._clusters])[nearest_cluster]
        for number, cluster in enumerate(self._clusters):
            self._scan(cluster, np.flatnonzero(nearest_cluster == number), normalised, best)
        best.flush()
        undecided = np.ones(len(queries), bool)
        for own_class in (False, True):
            for number, cluster in enumerate(self._clusters):
                if number % 16 == 0:  # the k-th distances change slowly
                    radius = as_float32(
                        np.sqrt(best.kth_squared) * self._scale * (1 + 1e-6) + 1e-30
                    )
                ids = np.flatnonzero(undecided & ((nearest_label == cluster.label) == own_class))
                ids = ids[~(lower_bounds[number, ids] > radius[ids])]
                self._scan(cluster, ids[nearest_cluster[ids] != number], normalised, best)
            best.flush()
            if labels is not None:
                undecided = ~best.all_of_class(labels, nearest_label)
        return best.entries

    def _scan(
        self, cluster: _Cluster, query_ids: Ints, normalised: Floats, best: "_RunningNeighbors"
    ) -> None:
        """Add to `best` each row of the cluster that may be as near as a query's k-th so far."""
        size = len(cluster.rows)
        for part in chunks(len(query_ids), max(1, TILE_VALUES // size)):
            ids = query_ids[part]
            local = normalised[ids] - cluster.centre
            augmented = np.column_stack(
                [local, np.ones(len(ids)), self._rounding * squared_norms(local)]
            )
            limit = best.kth_squared[ids] * self._scale**2
            with np.errstate(over="ignore", invalid="ignore"):
                lower = augmented.astype(np.float32) @ cluster.columns
                if size >= self.k and np.isinf(limit).any():
                    # The k-th lower bound, plus all that rounding can have taken off it.
                    kth_squared = np.partition(lower, self.k - 1, axis=1)[:, self.k - 1]
                    lost = 8 * (1 - self._rounding)
                    limit = np.fmin(
                        limit, kth_squared + lost * (augmented[:, -1] + np.abs(kth_squared))
                    )
                ceiling = (limit * (1 + 1e-6) + 1e-30).astype(np.float32)
            # A query so far out that float32 overflows must see every row.
            far = ~(augmented[:, -1] < 1e30)
            lower[far], ceiling[far] = 0, 0
            hits = np.flatnonzero(lower <= ceiling[:, None])
            best.add(ids[hits // size], cluster.rows[hits % size])


def _without_surplus_duplicates(points: Floats, k: int) -> Ints:
    """The positions of all rows but a row's duplicates after the k-th, which never win a tie."""
    digest = np.einsum("ij,j->i", points, np.random.default_rng(0).normal(size=points.shape[1]))
    order = np.argsort(digest, kind="stable")
    late = k + np.flatnonzero(digest[order[k:]] == digest[order[:-k]])
    same = np.ones(len(late), bool)
    for back in range(1, k + 1):
        same &= (points[order[late]] == points[order[late - back]]).all(axis=1)
    return np.delete(np.arange(len(points)), order[late[same]])


class _RunningNeighbors:
    """The k nearest rows found so far for each query, and candidates yet to be measured.

    An entry is the complex number `squared distance + row * 1j`, which sorts by distance, then by
    row.
    """

    def __init__(self, points: Floats, queries: Floats, k: int) -> None:
        self._points, self._queries = points, queries
        self.entries = np.full((len(queries), k), UNFILLED)
        self.kth_squared = np.full(len(queries), np.inf)
        self._pending: list[tuple[Ints, Ints]] = []
        self._n_pending = 0

    def add(self, ids: Ints, rows: Ints) -> None:
        self._pending.append((ids, rows))
        self._n_pending += len(ids)
        if self._n_pending > MAX_PENDING:
            self.flush()

    def all_of_class(self, labels: Ints, wanted: Ints) -> Bools:
        """Whether each query has k rows, all with its `wanted` label."""
        rows = np.nan_to_num(self.entries.imag, posinf=0).astype(np.intp)
        alike: Bools = np.isfinite(self.kth_squared) & (wanted == labels[rows].T).all(axis=0)
        return alike

    def flush(self) -> None:
        """Measure the pending candidates exactly, and merge them into `entries`."""
        if not self._pending:
            return
        ids, rows = (np.concatenate(parts) for parts in zip(*self._pending, strict=True))
        self._pending, self._n_pending = [], 0
        order = np.argsort(ids, kind="stable")
        ids, rows = ids[order], rows[order]
        entries = self._squared_distances(ids, rows) + rows * 1j
        k = self.entries.shape[1]
        take = k
        while len(ids):  # each round merges twice as many candidates a query as the last
            first = np.concatenate([[True], ids[1:] != ids[:-1]])
            starts, group = np.flatnonzero(first), np.cumsum(first) - 1
            rank, touched = np.arange(len(ids)) - starts[group], ids[starts]
            now = rank < take
            merged = np.full((len(touched), k + take), UNFILLED)
            merged[:, :k] = self.entries[touched]
            merged[group[now], k + rank[now]] = entries[now]
            merged.sort(axis=1)
            self.entries[touched], self.kth_squared[touched] = merged[:, :k], merged[:, k - 1].real
            later = ~now & (entries.real <= self.kth_squared[ids])
            ids, entries, take = ids[later], entries[later], 2 * take

    def _squared_distances(self, ids: Ints, rows: Ints) -> Floats:
        squared = np.empty(len(ids))
        for part in chunks(len(ids), max(1, VALUES_PER_CHUNK // self._points.shape[1])):
            differences = self._queries.take(ids[part], axis=0)
            differences -= self._points.take(rows[part], axis=0)
            squared[part] = np.square(differences, out=differences).sum(axis=1)
        return squared
