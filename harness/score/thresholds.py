"""Tune a decision threshold for each goal. A threshold of infinity raises no alert."""

import math
from collections.abc import Callable, Mapping, Sequence
from decimal import ROUND_FLOOR, Context, Decimal

import numpy as np

from harness.arrays import Floats
from harness.formats.results.thresholds import GoalThreshold, ThresholdCurve
from harness.options import Goal
from harness.score.cross_validation import CrossValidation
from harness.score.fold_scores import FoldScores, Sweep

SLIDER_STOPS = 60
ROUNDINGS = [Context(prec=digits, rounding=ROUND_FLOOR) for digits in range(4, 17, 2)]

Objective = Callable[[Sweep], Floats]  # the value to maximize, at each threshold
Thresholds = dict[Goal, float]


def stored(threshold: float) -> float | None:
    """A threshold as results.json holds it."""
    return threshold if math.isfinite(threshold) else None


def from_stored(goal: GoalThreshold) -> float:
    """A goal's threshold as a number that scores can be compared with."""
    return math.inf if goal.threshold is None else goal.threshold


def objectives(cv: CrossValidation) -> dict[Goal, Objective]:
    """What the threshold maximizes, for each goal that the run's options allow."""
    options = cv.options
    budget = options.top_k * cv.repeats / sum(len(cv.folds[n].rows) for n in cv.counted)

    def tp_within(sweep: Sweep, count: Floats, limit: Floats) -> Floats:
        return np.where(count <= limit + 1e-9, sweep.tp, -1)

    goals: dict[Goal, Objective] = {
        "f1": lambda s: 2 * s.tp / np.maximum(2 * s.tp + s.fp + s.fn, 1),
        "precision": lambda s: tp_within(s, s.fp, (1 - options.min_precision) * (s.tp + s.fp)),
        "fpr": lambda s: tp_within(s, s.fp, options.max_fpr * (s.fp + s.tn)),
        "budget": lambda s: tp_within(s, s.tp + s.fp, budget * (s.tp + s.fp + s.fn + s.tn)),
    }
    if (cost_fp := options.cost_fp) is not None:
        goals["cost"] = lambda s: -(cost_fp * s.fp + s.fn_cost)
    return goals


def pooled_sweep(folds: Sequence[FoldScores], thresholds: Floats | float) -> Sweep:
    """The folds' counts at these thresholds, added up."""
    return Sweep.pooled(fold.sweep(thresholds) for fold in folds)


def tune(folds: Sequence[FoldScores], goals: Mapping[Goal, Objective]) -> Thresholds:
    """The best threshold for each goal on these folds together."""
    # Descending, so that of two equally good thresholds the higher is taken.
    candidates = np.unique(np.concatenate([*(fold.cuts for fold in folds), [np.inf]]))[::-1]
    sweep = pooled_sweep(folds, candidates)
    return {goal: float(candidates[value(sweep).argmax()]) for goal, value in goals.items()}


def tune_out_of_fold(
    cv: CrossValidation, folds: Sequence[FoldScores], goals: Mapping[Goal, Objective]
) -> dict[int, Thresholds]:
    """For each fold that has tuning folds, the thresholds tuned without any of its own rows."""
    overlap = cv.oof.split == "given" and cv.tests_per_row > 1
    return {
        number: tune(
            [folds[n].without(folds[number].fold.rows) if overlap else folds[n] for n in others],
            goals,
        )
        for number, others in enumerate(cv.tuning_folds)
        if others
    }


def rounded(thresholds: Floats, folds: Sequence[FoldScores]) -> list[float]:
    """Each threshold rounded down to few digits, but never so far that it passes another score."""
    below = np.full(len(thresholds), -np.inf)
    for scores in (each.scores for f in folds for each in (f.sorted.positives, f.sorted.negatives)):
        places = np.searchsorted(scores, thresholds.astype(scores.dtype))
        below = np.maximum(below, np.where(places > 0, scores[places - 1], -np.inf))
    # A user may compare in the scores' own dtype, so it must stay above the next score there too.
    floors = np.nextafter(below.astype(folds[0].scores.dtype), np.inf)
    return list(map(_round_down, thresholds.tolist(), floors.tolist()))


def _round_down(threshold: float, floor: float) -> float:
    candidates = (float(context.plus(Decimal(repr(threshold)))) for context in ROUNDINGS)
    return next((each for each in candidates if each >= floor), threshold)


def threshold_curve(folds: Sequence[FoldScores], include: Sequence[float]) -> ThresholdCurve:
    """Counts for the page's slider, at thresholds spaced by recall and by false positives."""
    positives = np.concatenate([fold.sorted.positives.scores for fold in folds])
    negatives = folds[0].sorted.negatives.scores
    by_recall = np.quantile(positives, np.linspace(0, 1, SLIDER_STOPS), method="nearest")
    by_fp = negatives[-np.geomspace(1, len(negatives), SLIDER_STOPS // 2).astype(int)]
    scores = np.unique(np.concatenate([by_recall, by_fp, include]))
    stops = rounded(scores[np.isfinite(scores)], folds)
    sweep = pooled_sweep(folds, np.array(stops))
    return ThresholdCurve(
        stops,
        sweep.tp.astype(int).tolist(),
        sweep.fp.astype(int).tolist(),
        sweep.fn_cost.round(6).tolist(),
        at_stake=float(sum(test.fold.fn_costs.sum() for test in folds)),
        positives=len(positives),
        negatives=sum(len(fold.sorted.negatives.scores) for fold in folds),
    )
