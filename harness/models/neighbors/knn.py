"""A k-nearest-neighbours classifier on a faster exact search than scikit-learn's."""

from numbers import Integral
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_scalar
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from harness.arrays import Floats, Ints
from harness.models.neighbors.index import NeighborIndex
from harness.models.numerics import Labels


class FastKNN(ClassifierMixin, BaseEstimator):
    """A faster `KNeighborsClassifier` for Euclidean distance, with the same results.

    Of training rows at the same distance, the earlier counts as nearer.

    Parameters:
        n_neighbors: The number of neighbours that vote.
        weights: "uniform", or "distance" to weigh each vote by the inverse of its distance.

    Example:
        >>> FastKNN(2).fit([[0], [1], [2], [3]], [0, 0, 1, 1]).predict_proba([[1.4]])
        array([[0.5, 0.5]])
    """

    def __init__(self, n_neighbors: int = 5, *, weights: str = "uniform") -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        check_scalar(self.n_neighbors, "n_neighbors", Integral, min_val=1)
        if self.weights not in ("uniform", "distance"):
            raise ValueError(f"weights must be 'uniform' or 'distance', not {self.weights!r}")
        points, y = validate_data(self, X, y, dtype=np.float64, order="C")
        check_classification_targets(y)
        if len(points) < self.n_neighbors:
            raise ValueError(f"n_neighbors={self.n_neighbors} is more than n_samples={len(points)}")
        self.classes_, self.labels_ = np.unique(y, return_inverse=True)
        self.index_ = NeighborIndex(points, self.labels_, self.n_neighbors)
        return self

    def kneighbors(self, X: ArrayLike) -> tuple[Floats, Ints]:
        check_is_fitted(self)
        return self._query(X, None)

    def _query(self, X: ArrayLike, labels: Ints | None) -> tuple[Floats, Ints]:
        queries = validate_data(self, X, dtype=np.float64, order="C", reset=False)
        return self.index_.query(queries, labels)

    def predict_proba(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        distances, rows = self._query(X, self.labels_)
        weights = np.ones_like(distances)
        if self.weights == "distance":
            exact_match = distances == 0
            inverse = 1 / np.where(exact_match, 1, distances)
            weights = np.where(exact_match.any(axis=1, keepdims=True), exact_match, inverse)
        labels = self.labels_[rows]
        votes = [(weights * (labels == label)).sum(axis=1) for label in range(len(self.classes_))]
        probabilities: Floats = np.column_stack(votes) / weights.sum(axis=1, keepdims=True)
        return probabilities

    def predict(self, X: ArrayLike) -> Labels:
        winners = self.predict_proba(X).argmax(axis=1)
        labels: Labels = self.classes_[winners]
        return labels

    def answer(self, X: ArrayLike) -> tuple[Floats, Labels, Floats]:
        """The scores, labels and positive-class probabilities (the scores again), in one pass."""
        probabilities = self.predict_proba(X)
        return probabilities[:, 1], self.classes_[probabilities.argmax(axis=1)], probabilities[:, 1]
