"""Intervals and tests that allow for the overlap between training folds.

Folds share most of their training rows, so their scores are not independent. Nadeau and Bengio's
correction widens the variance of a mean over J folds from s²/J to s²(1/J + n_test/n_train).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special, stats

LEVEL = 0.05


@dataclass(frozen=True)
class Corrected:
    """`overlap` is n_test / n_train."""

    overlap: float

    def _error(self, values: Any) -> float:
        return float(np.std(values, ddof=1) * np.sqrt(1 / len(values) + self.overlap))

    def interval(self, centre: float, values: Any, low: float = 0.0) -> list[float]:
        half = float(special.stdtrit(len(values) - 1, 1 - LEVEL / 2)) * self._error(values)
        return [max(low, centre - half), min(1.0, centre + half)]

    def paired(self, ours: Sequence[float], theirs: Sequence[float]) -> dict[str, Any]:
        """The mean difference over the folds, its interval, and the two-sided p-value."""
        differences = np.subtract(ours, theirs)
        mean, error = float(differences.mean()), self._error(differences)
        if error > 1e-12:
            p = 2 * float(special.stdtr(len(differences) - 1, -abs(mean) / error))
        else:
            p = float(abs(mean) <= 1e-12)
        return {"difference": mean, "interval": self.interval(mean, differences, -1.0), "p": p}


def holm(p_values: Sequence[float]) -> list[float]:
    order = np.argsort(p_values)
    stepped = np.maximum.accumulate(np.take(p_values, order) * np.arange(len(order), 0, -1))
    return [float(p) for p in np.minimum(stepped, 1)[np.argsort(order)]]


def mean_ranks(scores: dict[str, dict[str, float]]) -> dict[str, Any] | None:
    """Mean ranks and Nemenyi's critical difference, from each data set's score per strategy.

    Ranks need a full table, so this takes the data sets and strategies that fill the largest one.
    """
    best: tuple[list[str], list[str]] = [], []
    for anchor in scores.values():
        sets: list[str] = []
        shared = set(anchor)
        for name in sorted(scores, key=lambda name: -len(anchor.keys() & scores[name].keys())):
            sets, shared = [*sets, name], shared & scores[name].keys()
            if min(len(sets), len(shared)) > 1 and len(sets) * len(shared) > len(best[0]) * len(
                best[1]
            ):
                best = sets, sorted(shared)
    sets, names = best
    if not sets:
        return None
    table = np.array([[scores[each][name] for name in names] for each in sets])
    ranks = stats.rankdata(-table, axis=1).mean(axis=0)
    k = len(names)
    q = stats.studentized_range.ppf(1 - LEVEL, k, np.inf) / np.sqrt(2)
    return {
        "sets": sets,
        "ranks": sorted(zip(names, ranks.tolist(), strict=True), key=lambda pair: pair[1]),
        "critical": float(q * np.sqrt(k * (k + 1) / (6 * len(sets)))),
    }
