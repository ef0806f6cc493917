"""Curves of a fixed size. Each is averaged over the folds, whose scores need not share a scale."""

from collections.abc import Iterable, Sequence

import numpy as np

from harness.arrays import Flags, Floats
from harness.formats.results.strategy import CalibrationCurve, Points
from harness.sorted_scores import SortedScores

RECALLS = np.linspace(0, 1, 101)
CALIBRATION_BINS = 10
SMALLEST_BIN = 5


def _points(x: Floats, y: Floats) -> Points:
    return list(zip(np.round(x, 4).tolist(), np.round(y, 4).tolist(), strict=True))


def _reaching(ranked: SortedScores) -> Floats:
    """The highest threshold that reaches each recall."""
    needed = np.ceil(RECALLS * len(ranked.positives) - 1e-9).astype(int).clip(1)
    cuts: Floats = ranked.positives[-needed]
    return cuts


def precision_recall(folds: Sequence[SortedScores]) -> Points:
    """Steps, like average precision: a straight line between two points would overstate it."""
    alerts = [fold.alerts(_reaching(fold)) for fold in folds]
    return _points(RECALLS, np.mean([tp / (tp + fp) for tp, fp in alerts], axis=0))


def roc(folds: Sequence[SortedScores]) -> Points:
    """The mean false-alarm rate at each recall."""
    rates = []
    for fold in folds:
        cuts = _reaching(fold)
        (tp, fp), (tp_above, fp_above) = fold.alerts(cuts), fold.alerts(cuts, strictly=True)
        through_ties = (RECALLS * len(fold.positives) - tp_above) / (tp - tp_above)
        rates.append((fp_above + through_ties * (fp - fp_above)) / len(fold.negatives))
    return [(0.0, 0.0), *_points(np.mean(rates, axis=0), RECALLS), (1.0, 1.0)]


def calibration(folds: Iterable[tuple[Flags, Floats]]) -> CalibrationCurve:
    """From each fold's labels and probabilities."""
    sums, squares = np.zeros((3, CALIBRATION_BINS)), 0.0
    for truth, given in folds:
        bins = (given * CALIBRATION_BINS - 1e-9).astype(np.intp).clip(0, CALIBRATION_BINS - 1)
        sums[0] += np.bincount(bins, minlength=CALIBRATION_BINS)
        sums[1] += np.bincount(bins, given, CALIBRATION_BINS)
        sums[2] += np.bincount(bins[truth], minlength=CALIBRATION_BINS)
        squares += float(np.square(given - truth).sum(dtype=float))
    rows, claimed, _ = sums.sum(axis=1).tolist()
    sizes, *shares = sums[:, sums[0] >= SMALLEST_BIN]
    return CalibrationCurve(squares / rows, claimed / rows, _points(*(shares / sizes)))
