"""Turn scores into chances at the true share of positives, from the out-of-fold scores."""

from collections.abc import Callable

import numpy as np

from harness.arrays import Floats, Ints, stratified_sample
from harness.formats.model import ProbabilityTable

MOST_ROWS = 500_000  # of each class
SUREST = 1e-7
STEPS = 1000


def calibrate(y: Ints, scores: Floats, margin: bool) -> ProbabilityTable:
    """Platt's curve is smooth but may be the wrong shape. Isotonic steps fit any, but are coarse.

    Each has the true rate as its mean, and so has their average.
    """
    from sklearn.isotonic import IsotonicRegression
    from sklearn.linear_model import LogisticRegression

    rows = stratified_sample(y, (MOST_ROWS, MOST_ROWS), 0)
    weights = (np.bincount(y) / np.bincount(y[rows]))[y[rows]]
    y, margins = y[rows], _as_margins(scores[rows], margin)
    low, high = (float(np.median(margins[y == label])) for label in (0, 1))
    centre, spread = (low + high) / 2, abs(high - low) / 2 or float(margins.std()) or 1.0
    places = np.linspace(-1, 1, STEPS + 1).clip(SUREST - 1, 1 - SUREST)
    seen, grid = (margins - centre) / spread, places / (1 - np.abs(places))
    steps = IsotonicRegression(out_of_bounds="clip").fit(seen, y, weights).predict(grid)
    platt = LogisticRegression(C=100, tol=1e-8, max_iter=1000).fit(seen[:, None], y, weights)
    curve = platt.predict_proba(grid[:, None])[:, 1]
    if platt.coef_[0, 0] < 0:  # a higher score must never get a lower chance
        curve[:] = np.average(y, weights=weights)
    return ProbabilityTable(margin, centre, spread, ((steps + curve) / 2).tolist())


def chance_function(calibration: ProbabilityTable) -> Callable[[Floats], Floats]:
    """From scores to the chance that a row is positive. Equal steps spare it any search."""
    table = np.array(calibration.chances)
    rises, half = np.diff(table, append=table[-1]), (len(table) - 1) / 2

    def chances(scores: Floats) -> Floats:
        places = _as_margins(scores, calibration.margin) - calibration.centre
        places /= np.abs(places) + calibration.spread
        places += 1
        places *= half
        below = places.astype(np.intp)
        places -= below
        places *= rises[below]
        places += table[below]
        return places

    return chances


def _as_margins(scores: Floats, margin: bool) -> Floats:
    if margin:
        return scores
    shares = np.clip(scores, SUREST, 1 - SUREST)
    logits: Floats = np.log(shares / (1 - shares))
    return logits
