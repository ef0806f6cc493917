"""A logistic regression on a few terms, for code that must not load scikit-learn or SciPy."""

import numpy as np

from harness.arrays import Floats, Ints

MAX_STEPS = 100
TOLERANCE = 1e-10  # the share of the loss that a further step must promise to save


def expit(logits: Floats) -> Floats:
    """The probabilities that have these log-odds."""
    return np.exp(-np.logaddexp(0, -logits))


def fit_logistic(
    terms: Floats,
    positives: Floats | Ints,
    rows: Floats | Ints,
    ridge: Floats | float = 0.0,
) -> Floats:
    """The coefficients of a logistic regression on counts, by Newton's method with step halving.

    Args:
        terms: One row for each term, and one column for each observation. The first is all ones.
        positives: How many of each observation's `rows` are positive. Both classes must occur.
        rows: How many rows each observation stands for.
        ridge: The L2 penalty, for all terms or for each. It pulls the fit towards the overall rate.
    """
    penalty, flat = np.broadcast_to(ridge, len(terms)), np.zeros(len(terms))
    flat[0] = np.log(positives.sum() / (rows - positives).sum())

    def loss(coef: Floats) -> float:
        logits = coef @ terms
        fit = rows @ np.logaddexp(0, logits) - positives @ logits
        return float(fit + penalty @ (coef - flat) ** 2 / 2)

    coef, lowest = flat, loss(flat)
    for _ in range(MAX_STEPS):
        p = expit(coef @ terms)
        gradient = terms @ (rows * p - positives) + penalty * (coef - flat)
        hessian = (terms * (rows * p * (1 - p))) @ terms.T + np.diag(penalty)
        step = np.linalg.lstsq(hessian, gradient, rcond=None)[0]
        if gradient @ step < TOLERANCE * lowest:
            break
        while (value := loss(coef - step)) > lowest:
            step /= 2
        coef, lowest = coef - step, value
    return coef
