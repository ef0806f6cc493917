"""Choose thresholds without a fold's own labels, and count what they would do."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from harness.arrays import Floats, Ints
from harness.ranking import Ranked
from harness.score.metrics import Counts

SLIDER_STOPS = 60


@dataclass(frozen=True)
class Scored:
    """A test fold's ranked scores, and what a miss costs for each of its positives, in order."""

    ranked: Ranked
    losses: Floats

    @classmethod
    def of(cls, y: Ints, scores: Floats, losses: Floats) -> "Scored":
        """`losses` has a value for each positive, in row order."""
        return cls(Ranked.of(y, scores), losses[np.argsort(scores[y == 1], kind="stable")])

    def sweep(self, thresholds: Any) -> Floats:
        """Rows of true alerts, false alerts, misses and the cost of those misses."""
        tp, fp = self.ranked.alerts(thresholds)
        fn = len(self.losses) - tp
        return np.array([tp, fp, fn, np.concatenate([[0], np.cumsum(self.losses)])[fn]])

    def counts(self, threshold: float) -> Counts:
        tp, fp, fn = (int(count) for count in self.sweep(threshold)[:3])
        return Counts(tp, fp, fn, len(self.ranked.negatives) - fp)


# The worth of each threshold, from a sweep.
Goal = Callable[[Floats], Floats]


def best_f1(sweep: Floats) -> Floats:
    tp, fp, fn, _ = sweep
    f1: Floats = 2 * tp / (2 * tp + fp + fn)
    return f1


def most_recall(precision: float) -> Goal:
    return lambda sweep: np.where(
        sweep[0] >= precision * (sweep[0] + sweep[1]) - 1e-9, sweep[0], -1
    )


def least_cost(false_alarm: float) -> Goal:
    return lambda sweep: -(false_alarm * sweep[1] + sweep[3])


def choose(folds: Sequence[Scored], goals: Sequence[Goal]) -> list[float]:
    """The best threshold for each goal on these folds together. Infinity raises no alert."""
    candidates = np.unique(np.concatenate([*(fold.ranked.positives for fold in folds), [np.inf]]))[
        ::-1
    ]
    sweep = np.sum([fold.sweep(candidates) for fold in folds], axis=0)
    return [float(candidates[goal(sweep).argmax()]) for goal in goals]


def teachers(repeats: Sequence[int], timed: bool) -> list[list[int]]:
    """For each fold, the folds that may choose its threshold.

    Another repeat holds the fold's own rows, and a later fold holds the future.
    """
    return [
        [
            other
            for other, its_repeat in enumerate(repeats)
            if its_repeat == repeat and (other < number if timed else other != number)
        ]
        for number, repeat in enumerate(repeats)
    ]


def hits_in_top(ranked: Ranked, k: float) -> float:
    """The positives among the `k` highest scores. Rows tied at the cut count pro rata."""
    whole = int(np.ceil(k))
    cut = np.sort(np.concatenate([ranked.positives[-whole:], ranked.negatives[-whole:]]))[-whole]
    (tp, fp), (sure_tp, sure_fp) = ranked.alerts(cut), ranked.alerts(cut, strictly=True)
    return float(sure_tp + (tp - sure_tp) * (k - sure_tp - sure_fp) / (tp + fp - sure_tp - sure_fp))


def slider(folds: Sequence[Scored]) -> dict[str, Any]:
    """Counts at a fixed number of thresholds, spaced by recall and by false alerts."""
    positives = np.concatenate([fold.ranked.positives for fold in folds])
    negatives = folds[0].ranked.negatives
    by_recall = np.quantile(positives, np.linspace(0, 1, SLIDER_STOPS), method="nearest")
    by_alerts = negatives[-np.geomspace(1, len(negatives), SLIDER_STOPS // 2).astype(int)]
    stops = np.unique(np.concatenate([by_recall, by_alerts, choose(folds, [best_f1])]))
    tp, fp, _, missed = np.sum([fold.sweep(stops) for fold in folds], axis=0)
    return {
        "threshold": [float(f"{stop:.5g}") for stop in stops],
        "tp": tp.astype(int).tolist(),
        "fp": fp.astype(int).tolist(),
        "missed": missed.round(2).tolist(),
        "at_stake": float(sum(fold.losses.sum() for fold in folds)),
    }
