"""Compare strategies over several data sets, by the Friedman and Nemenyi tests."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import scipy

from harness.score.inference import ALPHA

ScoreTable = Mapping[str, Mapping[str, float]]


@dataclass(frozen=True)
class MeanRanks:
    """Each strategy's mean rank on the data `sets`, the best first.

    `p` is Friedman's test that all rank alike. Nemenyi's `critical` difference is None unless that
    test finds a difference, and two mean ranks could be that far apart.
    """

    sets: list[str]
    ranks: list[tuple[str, float]]
    p: float
    critical: float | None


def mean_ranks(scores: ScoreTable) -> MeanRanks | None:
    """The mean ranks, from each strategy's score on each data set, where higher is better.

    Ranks need a full table, so this takes the data sets and strategies that fill the largest one.
    It is None if no two data sets share two strategies.
    """
    sets, names = _largest_table(scores)
    if not sets:
        return None
    table = np.array([[scores[each][name] for name in names] for each in sets])
    count, k = table.shape
    # Each rank minus the middle rank: half of (those ahead - those behind). Ties share a rank.
    centred = np.sign(table[:, None, :] - table[:, :, None]).sum(axis=2) / 2
    ranks = centred.mean(axis=0) + (k + 1) / 2
    friedman = (k - 1) * np.square(centred.sum(axis=0)).sum() / (np.square(centred).sum() or 1)
    p, critical = float(scipy.special.chdtrc(k - 1, friedman)), None
    if p < ALPHA:
        from scipy.stats import studentized_range  # slow to import, and seldom needed

        q = studentized_range.ppf(1 - ALPHA, k, np.inf)
        critical = float(q * np.sqrt(k * (k + 1) / (12 * count)))
        critical = critical if critical < k - 1 else None
    ordered = sorted(zip(names, ranks.tolist(), strict=True), key=lambda pair: pair[1])
    return MeanRanks(sets, ordered, p, critical)


def _largest_table(scores: ScoreTable) -> tuple[list[str], list[str]]:
    best: tuple[list[str], list[str]] = [], []
    for anchor in scores.values():
        sets: list[str] = []
        shared = set(anchor)
        for name in sorted(scores, key=lambda name: -len(anchor.keys() & scores[name].keys())):
            sets, shared = [*sets, name], shared & scores[name].keys()
            cells = len(sets) * len(shared)
            if min(len(sets), len(shared)) > 1 and cells > len(best[0]) * len(best[1]):
                best = sets, sorted(shared)
    return best
