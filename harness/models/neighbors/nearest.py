"""Keep each query's nearest rows as a search offers them."""

import numpy as np

from harness.arrays import Floats, Ints, chunks

CELLS_AT_ONCE = 1 << 15
SETTLE_AFTER = 1 << 16
UNFILLED = complex(np.inf, np.inf)


class Nearest:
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
        for part in chunks(len(who), max(1, CELLS_AT_ONCE // self._points.shape[1])):
            gaps = self._queries.take(who[part], axis=0)
            gaps -= self._points.take(rows[part], axis=0)
            squared[part] = np.square(gaps, out=gaps).sum(axis=1)
        return squared
