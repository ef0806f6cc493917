"""A support vector classifier that reaches `SVC`'s optimum sooner on many rows."""

import warnings
from collections.abc import Callable
from typing import Self, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import SVC
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from harness._compat import (
    validate_params,
)
from harness.arrays import Floats, chunks, stratified_sample
from harness.models.numerics import (
    ClassWeight,
    Labels,
    approximate_median,
)
from harness.models.svm.kernel import RbfEvaluator, ReducedSet, augment, reduce_centres, tiled_sums
from harness.models.svm.linear import solve_linear
from harness.models.svm.rbf import TooManyStepsError, solve_rbf

FAST_MIN_ROWS = 2500
CHUNK_ROWS = 4096
MIN_ROWS_PER_FEATURE = 25  # on wider data, libsvm solves the linear kernel sooner
KERNELS = ("rbf", "linear", "poly", "sigmoid")
MAX_PRECOMPUTED_ROWS = 9000  # 650 MB
TRIAL_ROWS = 400
# libsvm computes kernel rows only for support vectors, which is faster where those are few.
MIN_SUPPORT_SHARE = 0.4


class FastSVC(ClassifierMixin, BaseEstimator):
    """A faster `sklearn.svm.SVC`, with the same results to within `tol`.

    It uses every row and the exact kernel. Binary problems of 2,500 rows or more go to its own
    solvers, and scikit-learn fits all the others.

    Parameters:
        C: The inverse of the regularisation strength.
        kernel: "rbf", "linear", "poly" or "sigmoid".
        degree, gamma, coef0: The kernel's parameters, as for `SVC`.
        tol: The tolerance of the stopping criterion.
        class_weight: "balanced", or a factor of `C` for each label.

    Example:
        >>> FastSVC(C=10).fit([[0], [1], [2], [3]], [0, 0, 1, 1]).predict([[2.5]])
        array([1])
    """

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: str = "rbf",
        degree: int = 3,
        gamma: str | float = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        class_weight: ClassWeight = None,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.tol = tol
        self.class_weight = class_weight

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        libsvm = SVC(**self.get_params())
        validate_params(libsvm)
        X, y = cast(tuple[Floats, Labels], validate_data(self, X, y, dtype=np.float64, order="C"))
        check_classification_targets(y)
        self.classes_: Labels = np.unique(y)
        self.gamma_ = self._resolve_gamma(X)
        self.libsvm_: SVC | None = None
        self._reduced_set: ReducedSet | None = None
        if (
            len(self.classes_) == 2
            and len(X) >= FAST_MIN_ROWS
            and (found := self._solve(libsvm, X, y))
        ):
            self._set_solution(X, *found)
            return self
        self.libsvm_ = libsvm.fit(X, y)
        self.support_, self.support_vectors_ = libsvm.support_, libsvm.support_vectors_
        self.dual_coef_, self.intercept_ = libsvm.dual_coef_, libsvm.intercept_
        return self

    def decision_function(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        X = cast(Floats, validate_data(self, X, dtype=np.float64, order="C", reset=False))
        vectors, weights = self.support_vectors_, self.dual_coef_[0]
        sums: Floats
        if len(self.classes_) > 2 or self.kernel not in KERNELS:
            assert self.libsvm_ is not None
            sums = self.libsvm_.decision_function(X)
            return sums
        if self.kernel == "rbf":
            centre = approximate_median(vectors)
            terms = self._augment(vectors, centre), weights
            # float32 is worth its rounding only for a large model.
            rows = RbfEvaluator(
                self._augment(X, centre), allow_float32=self.libsvm_ is None, batch_invariant=True
            )
            sums = self._reduced_set.sums(rows, *terms) if self._reduced_set else rows.sums(*terms)
        elif self.kernel == "linear":
            sums = np.einsum("ij,j->i", X, weights @ vectors)
        else:
            sums = tiled_sums(
                X, self.gamma_ * vectors, weights, self._apply_kernel, batch_invariant=True
            )
        return sums + float(self.intercept_[0])

    def predict(self, X: ArrayLike) -> Labels:
        return self.answer(X)[1]

    def answer(self, X: ArrayLike) -> tuple[Floats, Labels, None]:
        """`decision_function` and `predict` from one pass, and None for the probabilities."""
        scores = self.decision_function(X)
        if self.libsvm_ is not None and len(self.classes_) > 2:
            return scores, self.libsvm_.predict(validate_data(self, X, reset=False)), None
        return scores, self.classes_[(scores >= 0).astype(int)], None

    def _resolve_gamma(self, X: Floats) -> float:
        if self.gamma == "scale":
            mean = X.mean()  # X.var() would copy X
            squares = (np.square(X[part] - mean).sum() for part in chunks(len(X), CHUNK_ROWS))
            variance = float(sum(squares)) / X.size
            return 1 / (X.shape[1] * variance) if variance else 1.0
        return 1 / X.shape[1] if self.gamma == "auto" else float(self.gamma)

    def _augment(self, X: Floats, centre: Floats) -> Floats:
        augmented = np.empty((len(X), X.shape[1] + 2))
        for part in chunks(len(X), CHUNK_ROWS):  # no temporary array is as large as X
            augmented[part] = augment((X[part] - centre) * np.sqrt(self.gamma_))
        return augmented

    def _apply_kernel(self, tile: Floats) -> None:
        """Turn gamma times the dot products into the polynomial or sigmoid kernel, in place."""
        tile += self.coef0
        if self.kernel == "sigmoid":
            np.tanh(tile, out=tile)
            return
        base = tile.copy()
        if not self.degree:
            tile.fill(1)
        for _ in range(self.degree - 1):  # many times faster than np.power
            tile *= base

    def _solve(self, libsvm: SVC, X: Floats, y: Labels) -> tuple[Floats, float] | None:
        """Each row's coefficient and the intercept, or None to leave the problem to libsvm."""
        costs = self.C * compute_sample_weight(self.class_weight, y)
        if self.kernel not in KERNELS or not (np.isfinite(costs) & (costs > 0)).all():
            return None
        signs = np.where(y == self.classes_[1], 1.0, -1.0)
        if self.kernel == "rbf":
            try:
                solution = solve_rbf(
                    self._augment(X, approximate_median(X)), signs, costs, self.tol
                )
            except TooManyStepsError:
                return None
            coef = np.zeros(len(X))
            coef[solution.support] = solution.weights
            return coef, solution.intercept
        if self.kernel != "linear":
            return _solve_precomputed(libsvm, X, y, self.gamma_, self._apply_kernel)
        narrow = len(X) >= MIN_ROWS_PER_FEATURE * X.shape[1]
        return solve_linear(X, signs, costs, self.tol) if narrow else None

    def _set_solution(self, X: Floats, coef: Floats, intercept: float) -> None:
        self.support_ = np.flatnonzero(coef)
        self.support_vectors_ = vectors = X[self.support_]
        self.dual_coef_, self.intercept_ = coef[None, self.support_], np.array([intercept])
        if self.kernel == "rbf":
            self._reduced_set = reduce_centres(
                self._augment(vectors, approximate_median(vectors)), self.dual_coef_[0]
            )


def _solve_precomputed(
    libsvm: SVC, X: Floats, y: Labels, scale: float, kernel_function: Callable[[Floats], object]
) -> tuple[Floats, float] | None:
    """Each row's dual coefficient and the intercept, from libsvm on a precomputed kernel matrix.

    The kernel is `kernel_function` of `scale` times the dot products. None means that plain libsvm
    is the better choice. libsvm takes the same steps either way, which matters for the sigmoid
    kernel: its problem has many optima, and another solver would find another.
    """
    if len(X) > MAX_PRECOMPUTED_ROWS or _support_share(libsvm, X, y) < MIN_SUPPORT_SHARE:
        return None
    matrix, columns = np.empty((len(X), len(X))), np.ascontiguousarray(scale * X.T)
    with np.errstate(over="ignore", invalid="ignore"):
        for part in chunks(len(X), max(16, X.shape[1])):
            kernel_function(np.matmul(X[part], columns, out=matrix[part]))
    if not np.isfinite(matrix.diagonal()).all():
        return None
    with config_context(assume_finite=True):
        fitted = clone(libsvm).set_params(kernel="precomputed").fit(matrix, y)
    coef = np.zeros(len(X))
    coef[fitted.support_] = fitted.dual_coef_[0]
    return coef, float(fitted.intercept_[0])


def _support_share(libsvm: SVC, X: Floats, y: Labels) -> float:
    """The share of rows that are support vectors, estimated on a small subsample."""
    codes = np.unique(y, return_inverse=True)[1]
    sizes = -(-np.bincount(codes) * TRIAL_ROWS // len(y))
    sample = stratified_sample(codes, (sizes[0], sizes[1]), seed=0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        trial = clone(libsvm).set_params(max_iter=5 * TRIAL_ROWS).fit(X[sample], y[sample])
    return len(trial.support_) / len(sample)
