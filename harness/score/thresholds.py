"""Choose thresholds for goals, and count what they would do. Infinity raises no alert."""

from collections.abc import Callable, Mapping, Sequence
from decimal import ROUND_FLOOR, Context, Decimal

import numpy as np

from harness.arrays import Floats
from harness.formats.results.thresholds import ThresholdCurve
from harness.options import Goal
from harness.score.cross_validation import CrossValidation
from harness.score.fold_scores import FoldScores

SLIDER_STOPS = 60
DIGITS = [Context(prec=digits, rounding=ROUND_FLOOR) for digits in range(4, 17, 2)]

# How good each threshold is, from a sweep.
Worth = Callable[[Floats], Floats]
Choice = dict[Goal, float]


def goals_of(design: CrossValidation) -> dict[Goal, Worth]:
    """For each goal, what a threshold is worth to it."""
    settings = design.settings
    rows = sum(len(design.folds[number].rows) for number in design.counted)
    budget = settings.top_k * design.repeats / rows

    def most_recall(within: Worth, limit: float, of: Worth) -> Worth:
        return lambda sweep: np.where(within(sweep) <= limit * of(sweep) + 1e-9, sweep[0], -1)

    goals: dict[Goal, Worth] = {
        "f1": lambda s: 2 * s[0] / np.maximum(2 * s[0] + s[1] + s[2], 1),
        "precision": most_recall(lambda s: s[1], 1 - settings.min_precision, lambda s: s[0] + s[1]),
        "fpr": most_recall(lambda s: s[1], settings.max_fpr, lambda s: s[1] + s[3]),
        "budget": most_recall(lambda s: s[0] + s[1], budget, lambda s: s[:4].sum(axis=0)),
    }
    if (false_alarm := settings.cost_fp) is not None:
        goals["cost"] = lambda s: -(false_alarm * s[1] + s[4])
    return goals


def _candidates(folds: Sequence[FoldScores]) -> Floats:
    """Falling, so that of two equally good thresholds the higher is taken."""
    return np.unique(np.concatenate([*(fold.levels for fold in folds), [np.inf]]))[::-1]


def _best(candidates: Floats, sweep: Floats, goals: Mapping[Goal, Worth]) -> Choice:
    return {name: float(candidates[worth(sweep).argmax()]) for name, worth in goals.items()}


def pooled_sweep(folds: Sequence[FoldScores], thresholds: Floats | float) -> Floats:
    """The folds' counts at these thresholds, added up."""
    return sum((fold.sweep(thresholds) for fold in folds[1:]), folds[0].sweep(thresholds))


def choose(folds: Sequence[FoldScores], goals: Mapping[Goal, Worth]) -> Choice:
    """The best threshold for each goal on these folds together."""
    candidates = _candidates(folds)
    return _best(candidates, pooled_sweep(folds, candidates), goals)


def choose_apart(
    design: CrossValidation, folds: Sequence[FoldScores], goals: Mapping[Goal, Worth]
) -> dict[int, Choice]:
    """For each fold that has choosers, the thresholds chosen without any of its own rows."""
    overlap = design.oof.split == "given" and design.passes > 1
    return {
        number: choose(
            [folds[n].without(folds[number].fold.rows) if overlap else folds[n] for n in others],
            goals,
        )
        for number, others in enumerate(design.choosers)
        if others
    }


def shortened(thresholds: Floats, folds: Sequence[FoldScores]) -> list[float]:
    """Each threshold rounded down to few digits, but never so far that it passes another score."""
    below = np.full(len(thresholds), -np.inf)
    for side in (side for f in folds for side in (f.ranked.positives, f.ranked.negatives)):
        places = np.searchsorted(side, thresholds.astype(side.dtype))
        below = np.maximum(below, np.where(places > 0, side[places - 1], -np.inf))
    # A reader may compare in the scores' own precision, so the gap must hold there too.
    floors = np.nextafter(below.astype(folds[0].scores.dtype), np.inf)
    return list(map(_short, thresholds.tolist(), floors.tolist()))


def _short(threshold: float, floor: float) -> float:
    written = Decimal(repr(threshold))
    rounded = (float(context.plus(written)) for context in DIGITS)
    return next((short for short in rounded if short >= floor), threshold)


def slider(folds: Sequence[FoldScores], also: Sequence[float]) -> ThresholdCurve:
    """Counts at a bounded number of thresholds, spaced by recall and by false alerts."""
    positives = np.concatenate([fold.ranked.positives for fold in folds])
    negatives = folds[0].ranked.negatives
    by_recall = np.quantile(positives, np.linspace(0, 1, SLIDER_STOPS), method="nearest")
    by_alerts = negatives[-np.geomspace(1, len(negatives), SLIDER_STOPS // 2).astype(int)]
    scores = np.unique(np.concatenate([by_recall, by_alerts, also]))
    stops = shortened(scores[np.isfinite(scores)], folds)
    tp, fp, _, _, missed = pooled_sweep(folds, np.array(stops))
    return ThresholdCurve(
        stops,
        tp.astype(int).tolist(),
        fp.astype(int).tolist(),
        missed.round(6).tolist(),
        at_stake=float(sum(fold.fold.losses.sum() for fold in folds)),
        positives=len(positives),
        negatives=sum(len(fold.ranked.negatives) for fold in folds),
    )
