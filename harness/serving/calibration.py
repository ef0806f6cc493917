"""Turn scores into chances at the true share of positives, from the out-of-fold scores."""

import numpy as np
from scipy.special import expit, logit

from harness.arrays import Floats, Ints, stratified_sample
from harness.formats.model import Calibration

MOST_ROWS = 500_000  # of each class
SUREST = 1e-7


def calibrate(y: Ints, scores: Floats, margin: bool) -> Calibration:
    """Platt's curve is smooth but may be the wrong shape. Isotonic steps fit any, but are coarse.

    Each has the true rate as its mean, and so has their average.
    """
    from sklearn.isotonic import IsotonicRegression
    from sklearn.linear_model import LogisticRegression

    rows = stratified_sample(y, (MOST_ROWS, MOST_ROWS), 0)
    weights = (np.bincount(y) / np.bincount(y[rows]))[y[rows]]
    y, scores = y[rows], scores[rows]
    steps = IsotonicRegression().fit(scores, y, weights)
    margins = _as_margins(scores, margin)
    centre, spread = float(margins.mean()), float(margins.std()) or 1.0
    curve = LogisticRegression(C=100, tol=1e-8, max_iter=1000)
    curve.fit((margins[:, None] - centre) / spread, y, weights)
    slope = float(curve.coef_[0, 0]) / spread
    intercept = float(curve.intercept_[0]) - slope * centre
    if slope < 0:  # a higher score must never get a lower chance
        slope, intercept = 0.0, float(logit(np.average(y, weights=weights)))
    knots = steps.X_thresholds_.tolist(), steps.y_thresholds_.tolist()
    return Calibration(margin, slope, intercept, *knots)


def chances(calibration: Calibration, scores: Floats) -> Floats:
    """The chance that a row with each score is positive."""
    margins = _as_margins(scores, calibration.margin)
    curve = expit(calibration.slope * margins + calibration.intercept)
    mean: Floats = (curve + np.interp(scores, calibration.scores, calibration.chances)) / 2
    return mean


def _as_margins(scores: Floats, margin: bool) -> Floats:
    return scores if margin else np.asarray(logit(np.clip(scores, SUREST, 1 - SUREST)))
