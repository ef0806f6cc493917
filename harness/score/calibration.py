"""Calibrate scores into probabilities at the true prevalence, from the out-of-fold scores."""

from collections.abc import Callable, Sequence

import numpy as np

from harness.arrays import Floats
from harness.logistic import expit, fit_logistic
from harness.predictions import CalibrationTable, Predictions, SplitKind
from harness.score.scales import on_pooled_scale, scales_differ, scores_tie
from harness.sorted_scores import SortedScores

EPSILON = 1e-7
CLIPPED_LOGIT = 16  # just under the logit of 1 - EPSILON
TABLE_STEPS = 1000
QUANTILES = 100  # of each class: evenly spaced, and as many again towards each end
RIDGE = 0.01  # on the sigmoid's slope, which would be infinite if the classes did not overlap


def calibrate(folds: Sequence[SortedScores], margin: bool) -> CalibrationTable:
    """Tabulate the mean of a sigmoid (Platt) and an isotonic calibration of these folds' scores.

    The sigmoid is smooth but may be the wrong shape; isotonic steps fit any shape, but are coarse.
    Each has the prevalence as its mean, and so has their average. Both are fitted to a few hundred
    bins, so the time does not grow with the rows. `margin` says that the scores come from
    `decision_function`, and are not probabilities.
    """
    margins, positives, negatives = _binned(folds, margin)
    rows = positives + negatives
    low, high = (_median(margins, counts) for counts in (negatives, positives))
    centre, spread = (low + high) / 2, abs(high - low) / 2
    spread = spread or float(np.sqrt(np.average((margins - centre) ** 2, weights=rows))) or 1.0
    # The table's points are evenly spaced in s / (1 + |s|), which maps any score s into (-1, 1).
    x = np.linspace(-1, 1, TABLE_STEPS + 1).clip(EPSILON - 1, 1 - EPSILON)
    scaled, grid = (margins - centre) / spread, x / (1 - np.abs(x))
    isotonic = np.interp(grid, scaled, _isotonic(positives, rows))
    if not margin and len(inner := scaled[np.abs(margins) < CLIPPED_LOGIT]):
        # A tree's probability of 0 or 1 has an infinite logit, which would flatten the sigmoid.
        ends = inner[0] - 1 / spread, inner[-1] + 1 / spread
        scaled, grid = scaled.clip(*ends), grid.clip(*ends)
    terms = np.array([np.ones(len(scaled)), scaled])
    intercept, slope = fit_logistic(terms, positives, rows, ridge=np.array([0, RIDGE]))
    # A higher score must never get a lower probability.
    sigmoid = expit(intercept + slope * grid) if slope > 0 else positives.sum() / rows.sum()
    return CalibrationTable(margin, centre, spread, ((isotonic + sigmoid) / 2).tolist())


def calibrate_folds(
    predictions: Sequence[Predictions], folds: Sequence[SortedScores], split: SplitKind
) -> CalibrationTable:
    """A strategy's calibration, after putting its folds on one scale if theirs differ.

    Scores that tie stay as they are: a tree's leaf spans too many ranks to be moved to one.
    """
    top = len(folds[0].negatives.scores) // 10
    if scales_differ(predictions, folds, split) and not scores_tie(folds, top):
        folds = on_pooled_scale(folds)
    return calibrate(folds, any(each.margin for each in predictions))


def _binned(folds: Sequence[SortedScores], margin: bool) -> tuple[Floats, Floats, Floats]:
    """Each bin's margin, positives and negatives, in ascending order.

    There is a bin for each quantile's own score, which keeps ties exact, and one for the scores
    between two quantiles.
    """
    quantiles = []
    for classes in ([fold.positives for fold in folds], [fold.negatives for fold in folds]):
        # The folds take turns, so that each one's range is covered.
        for turn, each in enumerate(classes):
            ends = np.geomspace(each.step, each.total, QUANTILES)
            ranks = np.r_[ends, each.total - ends, np.linspace(0, each.total, QUANTILES)]
            quantiles += [each.highest(ranks[turn :: len(folds)]), each.scores[[0, -1]]]
    edges = np.unique(np.concatenate(quantiles))
    above = np.zeros((2, 2 * len(edges)))
    for fold in folds:
        above[:, ::2] += fold.tp_fp(edges)
        above[:, 1::2] += fold.tp_fp(edges, strictly=True)
    positives, negatives = -np.diff(above)
    at_edges = _as_margins(edges.astype(float), margin).repeat(2)
    # Probabilities that are clipped share a margin, and so must share a bin.
    used = positives + negatives > 0
    margins, bins = np.unique(((at_edges[1:] + at_edges[:-1]) / 2)[used], return_inverse=True)
    sums = np.array([np.bincount(bins, each[used]) for each in (positives, negatives)], float)
    return margins, sums[0], sums[1]


def _median(values: Floats, counts: Floats) -> float:
    return float(values[np.searchsorted(np.cumsum(counts), counts.sum() / 2)])


def _isotonic(positives: Floats, rows: Floats) -> Floats:
    """Each bin's positive rate, after pooling adjacent bins until the rates never fall.

    SciPy has this too, but importing `scipy.optimize` takes longer than scoring a whole run.
    """
    starts = np.arange(len(rows))
    while True:
        rates = np.add.reduceat(positives, starts) / np.add.reduceat(rows, starts)
        rising = np.concatenate([[True], rates[1:] > rates[:-1]])
        if rising.all():
            return np.repeat(rates, np.diff(starts, append=len(rows)))
        starts = starts[rising]


def probability_function(calibration: CalibrationTable) -> Callable[[Floats], Floats]:
    """A function from scores to probabilities, which interpolates the table without a search."""
    table = np.array(calibration.chances)
    slopes, half = np.diff(table, append=table[-1]), (len(table) - 1) / 2

    def to_probabilities(scores: Floats) -> Floats:
        x = _as_margins(scores, calibration.margin) - calibration.centre
        x /= np.abs(x) + calibration.spread
        x += 1
        x *= half
        below = x.astype(np.intp)
        x -= below
        x *= slopes[below]
        x += table[below]
        return x

    return to_probabilities


def _as_margins(scores: Floats, margin: bool) -> Floats:
    if margin:
        return scores
    clipped = np.clip(scores, EPSILON, 1 - EPSILON)
    logits: Floats = np.log(clipped / (1 - clipped))
    return logits
