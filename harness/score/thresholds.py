"""Tune a decision threshold for each goal. A threshold of infinity raises no alert."""

import math
from collections.abc import Sequence
from decimal import ROUND_FLOOR, Context, Decimal

import numpy as np

from harness.arrays import Floats
from harness.errors import UsageError
from harness.formats.results.thresholds import GoalThreshold, ThresholdCurve
from harness.options import Goal
from harness.score.cross_validation import CrossValidation, check_daily_alerts
from harness.score.fold_scores import FoldScores, Sweep, as_count
from harness.sorted_scores import ROUNDING, ClassScores

SLIDER_STOPS = 60
ROUNDINGS = [Context(prec=digits, rounding=ROUND_FLOOR) for digits in range(4, 17, 2)]

Thresholds = dict[Goal, float]


def stored(threshold: float) -> float | None:
    """A threshold as results.json holds it."""
    return threshold if math.isfinite(threshold) else None


def from_stored(goal: GoalThreshold) -> float:
    """A goal's threshold as a number that scores can be compared with."""
    return math.inf if goal.threshold is None else goal.threshold


def alert_budget(cv: CrossValidation, folds: Sequence[FoldScores]) -> float:
    """The most alerts that these folds may raise together."""
    size, daily = sum(test.fold.size for test in folds), cv.options.daily_alerts
    if daily is None:
        return cv.options.top_k * cv.repeats / sum(cv.folds[n].size for n in cv.counted) * size
    check_daily_alerts(cv.options, cv.oof.split)
    rows_a_day = cv.size / sum(fold.days for fold in cv.folds)
    if daily >= rows_a_day and not cv.oof.dated:
        raise UsageError(
            f"--daily-alerts {daily} would raise an alert on every row, as the time column is a "
            f"number whose unit is taken for a day, and each has {rows_a_day:,.1f} rows. Give the "
            "time as a date, or as a number of days."
        )
    return daily * sum(test.fold.days for test in folds)


def pooled_sweep(folds: Sequence[FoldScores], thresholds: Floats | float) -> Sweep:
    """The folds' counts at these thresholds, added up."""
    return Sweep.pooled(fold.sweep(thresholds) for fold in folds)


def _candidates(folds: Sequence[FoldScores]) -> Floats:
    """The thresholds at which recall changes. They descend, so the higher of two equals wins."""
    return np.unique(np.concatenate([*(fold.cuts for fold in folds), [np.inf]]))[::-1]


def false_positive_limits(cv: CrossValidation, counts: Sweep) -> dict[Goal, Floats]:
    """For each goal that limits them, the most false positives allowed beside these counts."""
    return {
        "precision": (1 - cv.options.min_precision) * (counts.tp + counts.fp),
        "fpr": cv.options.max_fpr * (counts.fp + counts.tn),
    }


def tune(cv: CrossValidation, folds: Sequence[FoldScores]) -> Thresholds:
    """The best threshold on these folds together, for each goal that the run's options allow."""
    options, candidates, budget = cv.options, _candidates(folds), alert_budget(cv, folds)
    tp, fp, fn, tn, fn_cost = sweep = pooled_sweep(folds, candidates)

    def tp_within(count: Floats, limit: Floats | float) -> Floats:
        return np.where(count <= limit + ROUNDING, tp, -1)

    objectives: dict[Goal, Floats] = {
        "f1": 2 * tp / np.maximum(2 * tp + fp + fn, ROUNDING),
        **{goal: tp_within(fp, most) for goal, most in false_positive_limits(cv, sweep).items()},
        "budget": tp_within(tp + fp, budget),
    }
    if options.cost_fp is not None:
        objectives["cost"] = -(options.cost_fp * fp + fn_cost)
    best = {goal: float(candidates[values.argmax()]) for goal, values in objectives.items()}
    # Tied top scores that outnumber the budget are still the rows to review first.
    if best["budget"] == math.inf and len(candidates) > 1 and fn[1] + tn[1] > 0:
        higher = sum(test.sorted.negatives.above(candidates[1], strictly=True) for test in folds)
        if higher < budget:
            best["budget"] = float(candidates[1])
    return best


def nearest(folds: Sequence[FoldScores], goal: Goal) -> float:
    """The threshold that catches a positive and comes nearest to a goal that none meets."""
    candidates = _candidates(folds)[1:]
    if goal != "precision":
        return float(candidates[0])
    sweep = pooled_sweep(folds, candidates)
    return float(candidates[::-1][(sweep.tp / (sweep.tp + sweep.fp))[::-1].argmax()])


def tune_out_of_fold(cv: CrossValidation, folds: Sequence[FoldScores]) -> dict[int, Thresholds]:
    """For each fold that has tuning folds, the thresholds tuned without any of its own rows."""
    overlap = cv.oof.split == "given" and cv.tests_per_row > 1
    return {
        number: tune(
            cv,
            [folds[n].without(folds[number].fold.rows) if overlap else folds[n] for n in others],
        )
        for number, others in enumerate(cv.tuning_folds)
        if others
    }


def with_false_positives(folds: Sequence[FoldScores], false_positives: float) -> float:
    """The lowest score with at most so many false positives, or else the highest score."""
    beyond = ClassScores.pooled([f.sorted.negatives for f in folds]).first_beyond(false_positives)
    scores = np.concatenate([fold.scores for fold in folds])
    return float(scores[scores > beyond].min(initial=scores.max()))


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
    positives = ClassScores.pooled([fold.sorted.positives for fold in folds])
    negatives = folds[0].sorted.negatives
    missed = np.around(np.linspace(0, positives.total / positives.step - 1, SLIDER_STOPS))
    raised = np.floor(np.geomspace(1, negatives.total / negatives.step, SLIDER_STOPS // 2))
    by_recall = positives.highest(positives.total - missed * positives.step)
    by_fp = negatives.highest(raised * negatives.step)
    scores = np.unique(np.concatenate([by_recall, by_fp, include]))
    stops = rounded(scores[np.isfinite(scores)], folds)
    sweep = pooled_sweep(folds, np.array(stops))
    return ThresholdCurve(
        stops,
        list(map(as_count, sweep.tp.tolist())),
        list(map(as_count, sweep.fp.tolist())),
        sweep.fn_cost.round(6).tolist(),
        at_stake=float(sum(test.fold.at_stake.sum() for test in folds)),
        positives=as_count(sum(fold.sorted.positives.total for fold in folds)),
        negatives=as_count(sum(fold.sorted.negatives.total for fold in folds)),
    )
