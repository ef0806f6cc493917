"""scikit-learn's SVC, with a faster way to the same optimum on many rows."""

import contextlib
from typing import Any, Self

import numpy as np
from sklearn import svm
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from harness.arrays import Floats, chunks
from harness.models.kernel import RbfRows, lift, middle, tiled_sums
from harness.models.merging import Merged, merge
from harness.models.smo import OverBudgetError
from harness.models.svm_solver import solve

FAST_FROM_ROWS = 2500
PIECE = 4096


class FastSVC(ClassifierMixin, BaseEstimator):
    """The results of `sklearn.svm.SVC`, to its tolerance, on every row and with the exact kernel.

    The parameters are SVC's. Two-class RBF problems on thousands of rows are solved by
    decomposition. All others are fitted by scikit-learn itself.
    """

    _merged: Merged | None = None  # models that 0.1 exported lack it

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: str = "rbf",
        degree: int = 3,
        gamma: str | float = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        class_weight: str | dict[Any, float] | None = None,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.tol = tol
        self.class_weight = class_weight

    def fit(self, X: Any, y: Any) -> Self:
        plain = svm.SVC(**self.get_params())
        plain._validate_params()
        X, y = validate_data(self, X, y, dtype=np.float64, order="C")
        check_classification_targets(y)
        self.classes_ = np.unique(y)
        self.gamma_ = self._resolve_gamma(X)
        self.libsvm_, self._merged = None, None
        binary = len(self.classes_) == 2
        if binary and self.kernel == "rbf" and len(X) >= FAST_FROM_ROWS:
            with contextlib.suppress(OverBudgetError):
                if self._decompose(X, y):
                    return self
        self.libsvm_ = plain.fit(X, y)
        self.support_, self.support_vectors_ = plain.support_, plain.support_vectors_
        self.dual_coef_, self.intercept_ = plain.dual_coef_, plain.intercept_
        return self

    def decision_function(self, X: Any) -> Floats:
        check_is_fitted(self)
        X = validate_data(self, X, dtype=np.float64, order="C", reset=False)
        vectors, weights = self.support_vectors_, self.dual_coef_[0]
        sums: Floats
        if len(self.classes_) > 2 or self.kernel not in ("rbf", "linear", "poly", "sigmoid"):
            assert self.libsvm_ is not None
            sums = self.libsvm_.decision_function(X)
            return sums
        if self.kernel == "rbf":
            centre = middle(vectors)
            terms = self._lift(vectors, centre), weights
            # float32 pays only on a large job.
            rows = RbfRows(self._lift(X, centre), single=self.libsvm_ is None, alone=True)
            sums = self._merged.sums(rows, *terms) if self._merged else rows.sums(*terms)
        elif self.kernel == "linear":
            sums = np.einsum("ij,j->i", X, weights @ vectors)
        else:
            sums = tiled_sums(X, self.gamma_ * vectors, weights, self._link, alone=True)
        return sums + float(self.intercept_[0])

    def predict(self, X: Any) -> Any:
        return self.answer(X)[1]

    def answer(self, X: Any) -> tuple[Floats, Any, None]:
        """`decision_function` and `predict` from one pass, and None for the probabilities."""
        scores = self.decision_function(X)
        if self.libsvm_ is not None and len(self.classes_) > 2:
            return scores, self.libsvm_.predict(validate_data(self, X, reset=False)), None
        return scores, self.classes_[(scores >= 0).astype(int)], None

    def _resolve_gamma(self, X: Floats) -> float:
        if self.gamma == "scale":
            mean = X.mean()  # X.var() would copy X
            squares = (np.square(X[part] - mean).sum() for part in chunks(len(X), PIECE))
            variance = float(sum(squares)) / X.size
            return 1 / (X.shape[1] * variance) if variance else 1.0
        return 1 / X.shape[1] if self.gamma == "auto" else float(self.gamma)

    def _lift(self, X: Floats, centre: Floats) -> Floats:
        lifted = np.empty((len(X), X.shape[1] + 2))
        for part in chunks(len(X), PIECE):  # no temporary array is as large as X
            lifted[part] = lift((X[part] - centre) * np.sqrt(self.gamma_))
        return lifted

    def _link(self, tile: Floats) -> None:
        tile += self.coef0
        if self.kernel == "sigmoid":
            np.tanh(tile, out=tile)
            return
        base = tile.copy()
        tile.fill(1)
        for _ in range(self.degree):  # many times quicker than np.power
            tile *= base

    def _decompose(self, X: Floats, y: Any) -> bool:
        costs = self.C * compute_sample_weight(self.class_weight, y)
        if not (np.isfinite(costs) & (costs > 0)).all():
            return False
        lifted = self._lift(X, middle(X))
        signs = np.where(y == self.classes_[1], 1.0, -1.0)
        machine = solve(lifted, signs, costs, self.tol)
        self.support_, self.support_vectors_ = machine.support, X[machine.support]
        self.dual_coef_, self.intercept_ = machine.weights[None], np.array([machine.intercept])
        vectors = self.support_vectors_
        self._merged = merge(self._lift(vectors, middle(vectors)), machine.weights)
        return True
