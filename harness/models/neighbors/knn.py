"""scikit-learn's nearest-neighbour vote, on a faster exact search."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, check_scalar, validate_data

from harness.arrays import Floats, Ints
from harness.models.neighbors.index import NeighborIndex


class FastKNN(ClassifierMixin, BaseEstimator):
    """The results of `KNeighborsClassifier` with Euclidean distance.

    Of rows at the same distance, the earlier is nearer.

    Parameters:
        n_neighbors: The number of rows that vote.
        weights: "uniform", or "distance" to weigh each vote by the inverse of its distance.

    Example:
        >>> FastKNN(2).fit([[0], [1], [2], [3]], [0, 0, 1, 1]).predict_proba([[1.4]])
        array([[0.5, 0.5]])
    """

    def __init__(self, n_neighbors: int = 5, *, weights: str = "uniform") -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights

    def fit(self, X: Any, y: Any) -> Self:
        check_scalar(self.n_neighbors, "n_neighbors", Integral, min_val=1)
        if self.weights not in ("uniform", "distance"):
            raise ValueError(f"weights must be 'uniform' or 'distance', not {self.weights!r}")
        X, y = validate_data(self, X, y, dtype=np.float64, order="C")
        check_classification_targets(y)
        if len(X) < self.n_neighbors:
            raise ValueError(f"n_neighbors={self.n_neighbors} is more than n_samples={len(X)}")
        self.classes_, self.labels_ = np.unique(y, return_inverse=True)
        self.index_ = NeighborIndex(X, self.n_neighbors)
        return self

    def kneighbors(self, X: Any) -> tuple[Floats, Ints]:
        check_is_fitted(self)
        return self.index_.query(validate_data(self, X, dtype=np.float64, order="C", reset=False))

    def predict_proba(self, X: Any) -> Floats:
        distances, rows = self.kneighbors(X)
        weights = np.ones_like(distances)
        if self.weights == "distance":
            touching = distances == 0
            inverse = 1 / np.where(touching, 1, distances)
            weights = np.where(touching.any(axis=1, keepdims=True), touching, inverse)
        labels = self.labels_[rows]
        votes = [(weights * (labels == label)).sum(axis=1) for label in range(len(self.classes_))]
        shares: Floats = np.column_stack(votes) / weights.sum(axis=1, keepdims=True)
        return shares

    def predict(self, X: Any) -> Any:
        winners = self.predict_proba(X).argmax(axis=1)
        return self.classes_[winners]

    def answer(self, X: Any) -> tuple[Floats, Any, Floats]:
        """The positive class's share as the score, `predict`, and that share, from one search."""
        shares = self.predict_proba(X)
        return shares[:, 1], self.classes_[shares.argmax(axis=1)], shares[:, 1]
