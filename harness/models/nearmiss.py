"""NearMiss that measures exactly only the rows that may be among those kept."""

from collections.abc import Callable
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from imblearn.under_sampling import NearMiss
from scipy import sparse

from harness.arrays import Flags, Floats, Ints, chunks
from harness.models.kernel import squared_norms
from harness.models.reach import Reach

PAIRS_AT_ONCE = 1 << 19
BATCH_ROWS = 8192
SCREEN_FROM = 10  # rows for each one kept; with fewer, most would be measured anyway
OUTERMOST = 32

Measure = Callable[[Floats], Floats]
Screen = Callable[[Floats, float], Flags]


class ChunkedNearMiss(NearMiss):
    """imbalanced-learn's `NearMiss`, with the same rows, sooner and in bounded memory.

    Versions 1 and 2 rule most negatives out by a bound. Version 3, sparse rows and a neighbours
    object of your own are left to imbalanced-learn.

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

    def _fit_resample(self, X: Any, y: Any) -> tuple[Any, Any]:
        if self.version == 3 or not isinstance(self.n_neighbors, Integral) or sparse.issparse(X):
            return super()._fit_resample(X, y)  # type: ignore[no-any-return]
        members: dict[Any, Ints] = {label: np.flatnonzero(y == label) for label in np.unique(y)}
        rare = X[min(members.values(), key=lambda rows: (len(rows), rows[0]))]
        measures = self._to_nearest(X, rare) if self.version == 1 else self._to_farthest(rare)
        for label, count in self.sampling_strategy_.items():
            members[label] = _lowest(X, members[label], count, *measures)
        self.sample_indices_ = np.concatenate(list(members.values()))
        return X[self.sample_indices_], y[self.sample_indices_]

    def _to_nearest(self, X: Floats, rare: Floats) -> tuple[Measure, Screen]:
        self._validate_estimator()
        self.nn_.fit(rare)
        reach = Reach(rare, np.median(X[:: len(X) // 1000 + 1], axis=0))
        return (
            lambda rows: self.nn_.kneighbors(rows)[0].sum(axis=1),
            lambda rows, limit: reach.may_touch(rows, limit / self.n_neighbors),
        )

    def _to_farthest(self, rare: Floats) -> tuple[Measure, Screen]:
        rare, k = rare.astype(np.float64), min(self.n_neighbors, len(rare))
        # The farthest of a few positives are no farther than the farthest of all.
        outer = rare[np.argsort(-squared_norms(rare - np.median(rare, axis=0)))[: OUTERMOST + k]]
        return (
            partial(_farthest, rare=rare, k=k),
            lambda rows, limit: _farthest(rows, outer, k) <= limit * (1 + 1e-6),
        )


def _lowest(X: Floats, rows: Ints, count: int, measure: Measure, screen: Screen) -> Ints:
    """The `count` rows of lowest measure, in order, and of equals the earliest.

    `screen` is true for every row whose measure may be within a limit.
    """
    if not count:
        return rows[:0]
    batches = max(1, len(rows) // max(BATCH_ROWS, count)) if len(rows) > SCREEN_FROM * count else 1
    kept, sums = rows[:0], np.empty(0)
    # Each batch spans the table, so the limit falls quickly however the rows are sorted.
    for first in range(batches):
        batch = rows[first::batches]
        if first:
            batch = batch[screen(X[batch], float(sums[-1]))]
        if len(batch):
            kept, sums = np.append(kept, batch), np.append(sums, measure(X[batch]))
            best = np.lexsort((kept, sums))[:count]
            kept, sums = kept[best], sums[best]
    return kept


def _farthest(rows: Floats, rare: Floats, k: int) -> Floats:
    """Each row's summed distance to its `k` farthest rare rows."""
    rows = np.asarray(rows, np.float64)
    sums, rare_norms, columns = np.empty(len(rows)), squared_norms(rare), -2 * rare.T
    for part in chunks(len(rows), max(1, PAIRS_AT_ONCE // len(rare))):
        squared = rows[part] @ columns
        squared += rare_norms
        squared.partition(-k, axis=1)
        top = np.sort(squared[:, -k:], axis=1) + squared_norms(rows[part])[:, None]
        sums[part] = np.sqrt(np.maximum(top, 0)).sum(axis=1)
    return sums
