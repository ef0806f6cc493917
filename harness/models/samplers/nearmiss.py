"""NearMiss's choice of rows, measuring exactly only those that may be kept."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from harness.arrays import Flags, Floats, Ints, chunks
from harness.models.kernel import middle, squared_norms
from harness.models.samplers.reach import Reach

PAIRS_AT_ONCE = 1 << 19
BATCH_ROWS = 8192
SCREEN_FROM = 10  # rows for each one kept; with fewer, most would be measured anyway
OUTERMOST = 32

Measure = Callable[[Floats], Floats]
Screen = Callable[[Floats, float], Flags]


def to_nearest(search: Any, rare: Floats, origin: Floats) -> tuple[Measure, Screen]:
    """Summed distances to the nearest rare rows, by `search` as in imbalanced-learn."""
    search.fit(rare)
    reach = Reach(rare, origin)
    return (
        lambda rows: search.kneighbors(rows)[0].sum(axis=1),
        lambda rows, limit: reach.may_touch(rows, limit / search.n_neighbors),
    )


def to_farthest(rare: Floats, k: int) -> tuple[Measure, Screen]:
    """Summed distances to the `k` farthest rare rows."""
    rare = rare.astype(np.float64)
    # The farthest of a few rare rows are no farther than the farthest of all.
    outer = rare[np.argsort(-squared_norms(rare - middle(rare)))[: OUTERMOST + k]]
    return (
        partial(_farthest, rare=rare, k=k),
        lambda rows, limit: _farthest(rows, outer, k) <= limit * (1 + 1e-6),
    )


def lowest(X: Floats, rows: Ints, count: int, measure: Measure, screen: Screen) -> Ints:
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
