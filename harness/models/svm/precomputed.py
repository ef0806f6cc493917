"""libsvm on a kernel matrix that one product has made, instead of a value at a time.

libsvm takes the same steps either way. That matters for the sigmoid kernel, whose problem has many
optima: another solver would find another.
"""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from harness.arrays import Floats, chunks, stratified_sample

MOST_ROWS = 9000  # 650 MB
TRIAL_ROWS = 400
# libsvm makes the matrix's rows only for support vectors, which is quicker where those are few.
LEAST_SUPPORT = 0.4


def solve_on_matrix(
    plain: Any, X: Floats, y: Any, scale: float, link: Callable[[Floats], object]
) -> tuple[Floats, float] | None:
    """Each row's coefficient and the intercept for the SVC `plain`, or None if it is quicker.

    Its kernel must be `link` of `scale` times a product of rows.
    """
    if len(X) > MOST_ROWS or _support_share(plain, X, y) < LEAST_SUPPORT:
        return None
    matrix, columns = np.empty((len(X), len(X))), np.ascontiguousarray(scale * X.T)
    with np.errstate(over="ignore", invalid="ignore"):
        for part in chunks(len(X), max(16, X.shape[1])):
            link(np.matmul(X[part], columns, out=matrix[part]))
    if not np.isfinite(matrix.diagonal()).all():
        return None
    with config_context(assume_finite=True):
        fitted = clone(plain).set_params(kernel="precomputed").fit(matrix, y)
    coef = np.zeros(len(X))
    coef[fitted.support_] = fitted.dual_coef_[0]
    return coef, float(fitted.intercept_[0])


def _support_share(plain: Any, X: Floats, y: Any) -> float:
    codes = np.unique(y, return_inverse=True)[1]
    sizes = -(-np.bincount(codes) * TRIAL_ROWS // len(y))
    sample = stratified_sample(codes, (sizes[0], sizes[1]), seed=0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        trial = clone(plain).set_params(max_iter=5 * TRIAL_ROWS).fit(X[sample], y[sample])
    return len(trial.support_) / len(sample)
