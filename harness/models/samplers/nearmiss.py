"""NearMiss under-sampling that computes exact distances only for the rows that may be kept."""

from collections.abc import Callable, Hashable
from functools import partial
from numbers import Integral

import numpy as np
from imblearn.under_sampling import NearMiss
from scipy import sparse
from sklearn.neighbors import NearestNeighbors

from harness._compat import ResampleMixin, init_neighbors
from harness.arrays import Bools, Floats, Ints, chunks
from harness.models.numerics import (
    TILE_CENTRES,
    TILE_ROWS,
    approximate_median,
    rounding_factor,
    squared_norms,
)

PAIRS_PER_CHUNK = 1 << 19
BATCH_ROWS = 8192
# Rows are screened from this many for each one kept. With fewer, most would be measured anyway.
SCREEN_MIN_RATIO = 10
OUTERMOST = 32  # the minority rows that NearMiss-2 screens against
DistanceSum = Callable[[Floats], Floats]  # each row's exact sum of distances
Screen = Callable[[Floats, float], Bools]  # true for each row whose sum may be within a limit


class ChunkedNearMiss(ResampleMixin, NearMiss):
    """A faster `NearMiss` under-sampler that keeps the same rows, in bounded memory.

    Versions 1 and 2 rule most negatives out by a distance bound. Version 3, sparse input and a
    neighbours object of your own are left to imbalanced-learn.

    Parameters:
        version: Keep the negatives nearest to their nearest positives (1), or to their farthest
            (2), or choose among each positive's `n_neighbors_ver3` nearest negatives (3).
        n_neighbors: The number of positives to which a negative's distances are summed.
        sampling_strategy, n_neighbors_ver3, n_jobs: As for `NearMiss`.

    Example:
        >>> X, y = np.arange(100.0)[:, None], np.arange(100) >= 97
        >>> ChunkedNearMiss().fit_resample(X, y)[0].ravel()
        array([96., 95., 94., 97., 98., 99.])
    """

    def _resample(self, X: Floats, y: Ints) -> tuple[Floats, Ints]:
        if self.version == 3 or not isinstance(self.n_neighbors, Integral) or sparse.issparse(X):
            return self._library_resample(X, y)
        members: dict[Hashable, Ints] = {
            label: np.flatnonzero(y == label) for label in np.unique(y)
        }
        minority = X[min(members.values(), key=lambda rows: (len(rows), rows[0]))]
        init_neighbors(self)
        if self.version == 1:
            functions = _nearmiss_1(self.nn_, minority, approximate_median(X))
        else:
            functions = _nearmiss_2(minority, min(int(self.n_neighbors), len(minority)))
        for label, count in self.sampling_strategy_.items():
            members[label] = _select_rows(X, members[label], count, *functions)
        self.sample_indices_ = np.concatenate(list(members.values()))
        return X[self.sample_indices_], y[self.sample_indices_]


def _nearmiss_1(
    search: NearestNeighbors, minority: Floats, origin: Floats
) -> tuple[DistanceSum, Screen]:
    """The sum of distances to the nearest minority rows, by `search`, and its screen."""
    search.fit(minority)
    radius_filter = _RadiusFilter(minority, origin)
    return (
        lambda rows: search.kneighbors(rows)[0].sum(axis=1),
        lambda rows, limit: radius_filter.may_be_within(rows, limit / search.n_neighbors),
    )


def _nearmiss_2(minority: Floats, k: int) -> tuple[DistanceSum, Screen]:
    """The sum of distances to the `k` farthest minority rows, and its screen."""
    minority = minority.astype(np.float64)
    # The farthest of a few minority rows are no farther than the farthest of all.
    outer = minority[
        np.argsort(-squared_norms(minority - approximate_median(minority)))[: OUTERMOST + k]
    ]
    return (
        partial(_sum_to_farthest, minority=minority, k=k),
        lambda rows, limit: _sum_to_farthest(rows, outer, k) <= limit * (1 + 1e-6),
    )


def _select_rows(
    X: Floats, rows: Ints, count: int, distance_sum: DistanceSum, screen: Screen
) -> Ints:
    """The `count` rows with the lowest `distance_sum`, in order. The earlier row wins a tie."""
    if not count:
        return rows[:0]
    batches = (
        max(1, len(rows) // max(BATCH_ROWS, count)) if len(rows) > SCREEN_MIN_RATIO * count else 1
    )
    kept, sums = rows[:0], np.empty(0)
    # Each batch spans the table, so the limit falls quickly however the rows are sorted.
    for first in range(batches):
        batch = rows[first::batches]
        if first:
            batch = batch[screen(X[batch], float(sums[-1]))]
        if len(batch):
            kept, sums = np.append(kept, batch), np.append(sums, distance_sum(X[batch]))
            best = np.lexsort((kept, sums))[:count]
            kept, sums = kept[best], sums[best]
    return kept


def _sum_to_farthest(rows: Floats, minority: Floats, k: int) -> Floats:
    """Each row's sum of distances to its `k` farthest minority rows."""
    rows = np.asarray(rows, np.float64)
    sums, minority_norms, columns = np.empty(len(rows)), squared_norms(minority), -2 * minority.T
    for part in chunks(len(rows), max(1, PAIRS_PER_CHUNK // len(minority))):
        squared = rows[part] @ columns
        squared += minority_norms
        squared.partition(-k, axis=1)
        top = np.sort(squared[:, -k:], axis=1) + squared_norms(rows[part])[:, None]
        sums[part] = np.sqrt(np.maximum(top, 0)).sum(axis=1)
    return sums


class _RadiusFilter:
    """A cheap float32 test that rules out the rows which are far from all of `points`.

    It rules out most when `origin` is near the median of the rows that it tests.
    """

    def __init__(self, points: Floats, origin: Floats) -> None:
        self._origin = origin.astype(np.float64)
        centred = points - self._origin
        self._points = centred[np.argsort(squared_norms(centred))]
        self._radii = np.sqrt(squared_norms(self._points))

    def may_be_within(self, rows: Floats, distance: float) -> Bools:
        """True for every row within `distance` of a point, and for few others."""
        # Distances that were found from float64 products, far from zero, are off by this much.
        distance = distance * (1 + 1e-5) + 1e-6 * float(np.linalg.norm(self._origin)) + 1e-100
        centred = rows - self._origin
        radii = np.sqrt(squared_norms(centred))
        order = np.argsort(radii)
        within = np.zeros(len(rows), bool)
        with np.errstate(over="ignore", invalid="ignore"):  # a NaN rules nothing out
            queries = _augmented_float32(centred, radii, distance, 1.0)[order]
            points = _augmented_float32(self._points, self._radii, distance, -2.0)
            points[:, -2:] = points[:, :-3:-1]
            for part in chunks(len(rows), TILE_ROWS):
                ids, block = order[part], np.ascontiguousarray(queries[part].T)
                # Only a point about as far from the origin as a row can be near it.
                ends = radii[ids[0]] * (1 - 1e-6) - distance, radii[ids[-1]] * (1 + 1e-6) + distance
                shell = points[slice(*self._radii.searchsorted(ends))]
                lowest = np.full(len(ids), np.inf, np.float32)
                for tile in chunks(len(shell), TILE_CENTRES):
                    np.minimum(lowest, (shell[tile] @ block).min(axis=0), out=lowest)
                within[ids] = ~(lowest > 1)
        return within


def _augmented_float32(centred: Floats, radii: Floats, unit: float, factor: float) -> Floats:
    """float32 (factor x, |x|², 1) in `unit`s, with the norm cut by what rounding could add."""
    augmented = np.ones((len(centred), centred.shape[1] + 2), np.float32)
    np.multiply(centred, factor / unit, out=augmented[:, :-2], casting="same_kind")
    augmented[:, -2] = rounding_factor(centred.shape[1]) * np.square(radii / unit)
    return augmented
