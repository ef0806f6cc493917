"""ROC, precision-recall and calibration curves of a fixed size, averaged over the folds."""

from collections.abc import Iterable, Sequence

import numpy as np

from harness.arrays import Bools, Floats
from harness.formats.results.strategy import CalibrationCurve, Points
from harness.sorted_scores import SortedScores

RECALLS = np.linspace(0, 1, 101)
CALIBRATION_BINS = 10
MIN_BIN_ROWS = 5


def _points(x: Floats, y: Floats) -> Points:
    return list(zip(np.round(x, 4).tolist(), np.round(y, 4).tolist(), strict=True))


def _thresholds_by_recall(fold: SortedScores) -> Floats:
    """The highest threshold that reaches each recall."""
    return fold.positives.highest(RECALLS * fold.positives.total)


def precision_recall(folds: Sequence[SortedScores]) -> Points:
    """The mean precision at each recall. It is not interpolated, which would overstate it."""
    counts = [fold.tp_fp(_thresholds_by_recall(fold)) for fold in folds]
    return _points(RECALLS, np.mean([tp / (tp + fp) for tp, fp in counts], axis=0))


def roc(folds: Sequence[SortedScores]) -> Points:
    """The mean false positive rate at each recall."""
    rates = []
    for fold in folds:
        cuts = _thresholds_by_recall(fold)
        (tp, fp), (tp_above, fp_above) = fold.tp_fp(cuts), fold.tp_fp(cuts, strictly=True)
        share_of_ties = (RECALLS * fold.positives.total - tp_above) / (tp - tp_above)
        rates.append((fp_above + share_of_ties * (fp - fp_above)) / fold.negatives.total)
    return [(0.0, 0.0), *_points(np.mean(rates, axis=0), RECALLS), (1.0, 1.0)]


def calibration(folds: Iterable[tuple[Bools, Floats, Floats | None]]) -> CalibrationCurve:
    """The calibration curve and Brier score, from each fold's labels, probabilities and weights."""
    sums, squares = np.zeros((4, CALIBRATION_BINS)), 0.0
    for y, probabilities, weights in folds:
        bins = (probabilities * CALIBRATION_BINS - 1e-9).astype(np.intp)
        bins.clip(0, CALIBRATION_BINS - 1, out=bins)
        errors, sampled = np.square(probabilities - y), np.bincount(bins, None, CALIBRATION_BINS)
        if weights is not None:
            errors, probabilities = errors * weights, probabilities * weights
        sums[0] += sampled
        sums[1] += sampled if weights is None else np.bincount(bins, weights, CALIBRATION_BINS)
        sums[2] += np.bincount(bins, probabilities, CALIBRATION_BINS)
        sums[3] += np.bincount(bins[y], None if weights is None else weights[y], CALIBRATION_BINS)
        squares += float(errors.sum(dtype=float))
    _, rows, predicted, _ = sums.sum(axis=1).tolist()
    sizes, *shares = sums[1:, sums[0] >= MIN_BIN_ROWS]
    return CalibrationCurve(squares / rows, predicted / rows, _points(*(shares / sizes)))
