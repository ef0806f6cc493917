"""Calibrate scores into probabilities at the true prevalence, from the out-of-fold scores."""

from collections.abc import Callable

import numpy as np

from harness.arrays import Floats, Ints, stratified_sample
from harness.formats.model import CalibrationTable

MAX_ROWS_PER_CLASS = 500_000
EPSILON = 1e-7
TABLE_STEPS = 1000


def calibrate(y: Ints, scores: Floats, margin: bool) -> CalibrationTable:
    """Tabulate the mean of a sigmoid (Platt) and an isotonic calibration.

    The sigmoid is smooth but may be the wrong shape; isotonic steps fit any shape, but are coarse.
    Each has the prevalence as its mean, and so has their average. `margin` says that the scores
    come from `decision_function`, and are not probabilities.
    """
    from sklearn.isotonic import IsotonicRegression
    from sklearn.linear_model import LogisticRegression

    rows = stratified_sample(y, (MAX_ROWS_PER_CLASS, MAX_ROWS_PER_CLASS), 0)
    weights = (np.bincount(y) / np.bincount(y[rows]))[y[rows]]
    y, margins = y[rows], _as_margins(scores[rows], margin)
    low, high = (float(np.median(margins[y == label])) for label in (0, 1))
    centre, spread = (low + high) / 2, abs(high - low) / 2 or float(margins.std()) or 1.0
    # The table's points are evenly spaced in s / (1 + |s|), which maps any score s into (-1, 1).
    x = np.linspace(-1, 1, TABLE_STEPS + 1).clip(EPSILON - 1, 1 - EPSILON)
    scaled, grid = (margins - centre) / spread, x / (1 - np.abs(x))
    isotonic = IsotonicRegression(out_of_bounds="clip").fit(scaled, y, weights).predict(grid)
    platt = LogisticRegression(C=100, tol=1e-8, max_iter=1000).fit(scaled[:, None], y, weights)
    sigmoid = platt.predict_proba(grid[:, None])[:, 1]
    if platt.coef_[0, 0] < 0:  # a higher score must never get a lower probability
        sigmoid[:] = np.average(y, weights=weights)
    return CalibrationTable(margin, centre, spread, ((isotonic + sigmoid) / 2).tolist())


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
