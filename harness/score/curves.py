"""Curves of a fixed size. Each is averaged over the folds, whose scores need not share a scale."""

from collections.abc import Sequence

import numpy as np

from harness.arrays import Floats, Ints
from harness.ranking import Ranked

RECALLS = np.linspace(0, 1, 101)
CALIBRATION_BINS = 10
SMALLEST_BIN = 5

Points = list[list[float]]


def _points(x: Floats, y: Floats) -> Points:
    points: Points = np.column_stack([x, y]).round(4).tolist()
    return points


def _reaching(ranked: Ranked) -> Floats:
    """The highest threshold that reaches each recall."""
    needed = np.ceil(RECALLS * len(ranked.positives) - 1e-9).astype(int).clip(1)
    cuts: Floats = ranked.positives[-needed]
    return cuts


def precision_recall(folds: Sequence[Ranked]) -> Points:
    """Steps, like average precision: a straight line between two points would overstate it."""
    alerts = [fold.alerts(_reaching(fold)) for fold in folds]
    return _points(RECALLS, np.mean([tp / (tp + fp) for tp, fp in alerts], axis=0))


def roc(folds: Sequence[Ranked]) -> Points:
    rates = []
    for fold in folds:
        cuts = _reaching(fold)
        (tp, fp), (tp_above, fp_above) = fold.alerts(cuts), fold.alerts(cuts, strictly=True)
        through_ties = (RECALLS * len(fold.positives) - tp_above) / (tp - tp_above)
        rates.append((fp_above + through_ties * (fp - fp_above)) / len(fold.negatives))
    return [[0.0, 0.0], *_points(np.mean(rates, axis=0), RECALLS), [1.0, 1.0]]


def calibration(y: Ints, probabilities: Floats) -> Points:
    """The share of positives against the mean probability, in tenths."""
    bins = (probabilities * CALIBRATION_BINS - 1e-9).astype(np.intp).clip(0, CALIBRATION_BINS - 1)
    sizes = np.bincount(bins)
    used = sizes >= SMALLEST_BIN
    claimed = np.bincount(bins, probabilities)[used]
    found = np.bincount(bins[y == 1], minlength=len(sizes))[used]
    return _points(claimed / sizes[used], found / sizes[used])
