"""A support vector classifier that reaches `SVC`'s optimum sooner on many rows."""

import warnings
from collections.abc import Callable, Iterable
from functools import cache
from typing import Self, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import SVC
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from harness._compat import validate_params
from harness.arrays import Floats, chunks, stratified_sample
from harness.models.numerics import ClassWeight, Labels, approximate_median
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
# Where gamma times the mean squared distance from the centre is less, float32 rounds kernels to 1.
MIN_RBF_SPREAD = 1e-6

KernelMatrix = Callable[[Floats], Floats]  # from the training rows; `decision_path` caches it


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
        return self._fit(X, y, self._kernel_matrix)

    def decision_function(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        X = cast(Floats, validate_data(self, X, dtype=np.float64, order="C", reset=False))
        if len(self.classes_) > 2 or self.kernel not in KERNELS:
            assert self.libsvm_ is not None
            return cast(Floats, self.libsvm_.decision_function(X))
        sums = self._sums(X, self.support_vectors_, self.dual_coef_[0], self._reduced_set)
        return sums + float(self.intercept_[0])

    def decision_path(self, X: Floats, y: ArrayLike, Cs: Iterable[float], test: Floats) -> Floats:
        """For each C, the decision values at `test` of a binary classifier fitted on `X` and `y`.

        The kernel is computed once for them all, which makes a search over C several times faster.
        """
        models = [clone(self).set_params(C=C) for C in Cs]
        if self.kernel not in KERNELS:
            return np.array([model.fit(X, y).decision_function(test) for model in models])
        X, test = (check_array(rows, dtype=np.float64, order="C") for rows in (X, test))
        first = models[0]  # the others have the same kernel
        matrix = cache(lambda: first._kernel_matrix(X))
        coef = np.zeros((len(X), len(models)))
        for column, model in zip(coef.T, models, strict=True):
            model._fit(X, y, lambda _: matrix())
            column[model.support_] = model.dual_coef_[0]
        support = coef.any(axis=1)
        sums = first._sums(test, X[support], coef[support])
        return cast(Floats, sums.T + [model.intercept_ for model in models])

    def predict(self, X: ArrayLike) -> Labels:
        return self.answer(X)[1]

    def answer(self, X: ArrayLike) -> tuple[Floats, Labels, None]:
        """`decision_function` and `predict` from one pass, and None for the probabilities."""
        scores = self.decision_function(X)
        if self.libsvm_ is not None and len(self.classes_) > 2:
            return scores, self.libsvm_.predict(validate_data(self, X, reset=False)), None
        return scores, self.classes_[(scores >= 0).astype(int)], None

    def _fit(self, X: ArrayLike, y: ArrayLike, kernel_matrix: KernelMatrix) -> Self:
        libsvm = SVC(**self.get_params())
        validate_params(libsvm)
        X, y = cast(tuple[Floats, Labels], validate_data(self, X, y, dtype=np.float64, order="C"))
        check_classification_targets(y)
        self.classes_: Labels = np.unique(y)
        self.gamma_ = self._resolve_gamma(X)
        self.libsvm_: SVC | None = None
        self._reduced_set: ReducedSet | None = None
        large = len(self.classes_) == 2 and len(X) >= FAST_MIN_ROWS
        if large and (found := self._solve(libsvm, X, y, kernel_matrix)):
            self._set_solution(X, *found)
            return self
        self.libsvm_ = libsvm.fit(X, y)
        self.support_, self.support_vectors_ = libsvm.support_, libsvm.support_vectors_
        self.dual_coef_, self.intercept_ = libsvm.dual_coef_, libsvm.intercept_
        return self

    def _sums(
        self, X: Floats, vectors: Floats, weights: Floats, reduced: ReducedSet | None = None
    ) -> Floats:
        """The weighted sum of the kernel over `vectors`, or one for each column of `weights`."""
        if self.kernel == "linear":
            return cast(Floats, np.einsum("ij,...j->i...", X, weights.T @ vectors))
        if self.kernel != "rbf":
            scaled = self.gamma_ * vectors
            return tiled_sums(X, scaled, weights, self._apply_kernel, batch_invariant=True)
        centre = approximate_median(vectors)
        terms = self._augment(vectors, centre), weights
        # float32 is worth its rounding only for a large model.
        rows = RbfEvaluator(self._augment(X, centre), self.libsvm_ is None, batch_invariant=True)
        return reduced.sums(rows, *terms) if reduced else rows.sums(*terms)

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
            with np.errstate(over="ignore"):  # 1 - 2 / (exp(2x) + 1) takes half of np.tanh's time
                np.exp(np.add(tile, tile, out=tile), out=tile)
            np.subtract(1, np.divide(2, np.add(tile, 1, out=tile), out=tile), out=tile)
            return
        base = tile.copy()
        if not self.degree:
            tile.fill(1)
        for _ in range(self.degree - 1):  # many times faster than np.power
            tile *= base

    def _kernel_matrix(self, X: Floats) -> Floats:
        matrix, columns = np.empty((len(X), len(X))), np.ascontiguousarray(self.gamma_ * X.T)
        with np.errstate(over="ignore", invalid="ignore"):
            for part in chunks(len(X), max(16, X.shape[1])):
                self._apply_kernel(np.matmul(X[part], columns, out=matrix[part]))
        return matrix

    def _solve(
        self, libsvm: SVC, X: Floats, y: Labels, kernel_matrix: KernelMatrix
    ) -> tuple[Floats, float] | None:
        """Each row's coefficient and the intercept, or None to leave the problem to libsvm."""
        costs = self.C * compute_sample_weight(self.class_weight, y)
        if self.kernel not in KERNELS or not (np.isfinite(costs) & (costs > 0)).all():
            return None
        signs = np.where(y == self.classes_[1], 1.0, -1.0)
        if self.kernel == "rbf":
            augmented = self._augment(X, approximate_median(X))
            if -augmented[:, -2].mean() < MIN_RBF_SPREAD:
                return None
            try:
                solution = solve_rbf(augmented, signs, costs, self.tol)
            except TooManyStepsError:
                return None
            coef = np.zeros(len(X))
            coef[solution.support] = solution.weights
            return coef, solution.intercept
        if self.kernel != "linear":
            return _solve_precomputed(libsvm, X, y, kernel_matrix)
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
    libsvm: SVC, X: Floats, y: Labels, kernel_matrix: KernelMatrix
) -> tuple[Floats, float] | None:
    """Each row's dual coefficient and the intercept, from libsvm on a precomputed kernel matrix.

    None means that plain libsvm is the better choice. libsvm takes the same steps either way, which
    matters for the sigmoid kernel: its problem has many optima, and another solver finds another.
    """
    if len(X) > MAX_PRECOMPUTED_ROWS or _support_share(libsvm, X, y) < MIN_SUPPORT_SHARE:
        return None
    matrix = kernel_matrix(X)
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
