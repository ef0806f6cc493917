"""scikit-learn's SVC, with a faster way to the same optimum on many rows."""

from typing import Any, Self

import numpy as np
from sklearn import svm
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from harness.arrays import Floats, chunks
from harness.models.kernel import RbfRows, lift, middle, tiled_sums
from harness.models.svm.linear import solve_linear
from harness.models.svm.precomputed import solve_on_matrix
from harness.models.svm.reduced_set import ReducedSet, merge
from harness.models.svm.smo import OverBudgetError
from harness.models.svm.solver import solve

FAST_FROM_ROWS = 2500
PIECE = 4096
ROWS_PER_COLUMN = 25  # on wider data, libsvm finds a plane sooner
KERNELS = ("rbf", "linear", "poly", "sigmoid")


class FastSVC(ClassifierMixin, BaseEstimator):
    """The results of `sklearn.svm.SVC`, to its tolerance, on every row and with the exact kernel.

    Two-class problems take a quicker way from 2,500 rows on. scikit-learn fits all the others.

    Parameters:
        C: The cost of a row on the wrong side of its margin.
        kernel: "rbf", "linear", "poly" or "sigmoid".
        degree, gamma, coef0: The kernel's parameters, as for `SVC`.
        tol: How nearly the optimum's conditions must hold.
        class_weight: "balanced", or a factor of `C` for each label.

    Example:
        >>> FastSVC(C=10).fit([[0], [1], [2], [3]], [0, 0, 1, 1]).predict([[2.5]])
        array([1])
    """

    _merged: ReducedSet | None = None  # models that 0.1 exported lack it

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
        if (
            len(self.classes_) == 2
            and len(X) >= FAST_FROM_ROWS
            and (found := self._solve(plain, X, y))
        ):
            self._keep(X, *found)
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
        if len(self.classes_) > 2 or self.kernel not in KERNELS:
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
        if not self.degree:
            tile.fill(1)
        for _ in range(self.degree - 1):  # many times quicker than np.power
            tile *= base

    def _solve(self, plain: Any, X: Floats, y: Any) -> tuple[Floats, float] | None:
        """Each row's coefficient and the intercept, or None to leave the problem to libsvm."""
        costs = self.C * compute_sample_weight(self.class_weight, y)
        if self.kernel not in KERNELS or not (np.isfinite(costs) & (costs > 0)).all():
            return None
        signs = np.where(y == self.classes_[1], 1.0, -1.0)
        if self.kernel == "rbf":
            try:
                machine = solve(self._lift(X, middle(X)), signs, costs, self.tol)
            except OverBudgetError:
                return None
            coef = np.zeros(len(X))
            coef[machine.support] = machine.weights
            return coef, machine.intercept
        if self.kernel != "linear":
            return solve_on_matrix(plain, X, y, self.gamma_, self._link)
        narrow = len(X) >= ROWS_PER_COLUMN * X.shape[1]
        return solve_linear(X, signs, costs, self.tol) if narrow else None

    def _keep(self, X: Floats, coef: Floats, intercept: float) -> None:
        self.support_ = np.flatnonzero(coef)
        self.support_vectors_ = vectors = X[self.support_]
        self.dual_coef_, self.intercept_ = coef[None, self.support_], np.array([intercept])
        if self.kernel == "rbf":
            self._merged = merge(self._lift(vectors, middle(vectors)), self.dual_coef_[0])
