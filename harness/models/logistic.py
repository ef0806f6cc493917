"""Logistic regression in NumPy, and the base class that it shares with `KerasMLP`."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import check_is_fitted, validate_data

from harness.arrays import Floats
from harness.models.numerics import Labels, score_in_fixed_blocks


class LogitClassifier(ClassifierMixin, BaseEstimator):
    """Base class of binary classifiers that compute one logit for each row.

    It validates input and derives probabilities and labels. A subclass defines `fit` and `_logits`.
    """

    accepts_sparse = False

    def decision_function(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        return self._logits(self._validate(X))

    def predict_proba(self, X: ArrayLike) -> Floats:
        logits = self.decision_function(X)
        return np.column_stack([expit(-logits), expit(logits)])

    def predict(self, X: ArrayLike) -> Labels:
        return self._labels(self.decision_function(X))

    def answer(self, X: ArrayLike) -> tuple[Floats, Labels, Floats]:
        """`decision_function`, `predict` and the positive class's probability, in one pass."""
        logits = self.decision_function(X)
        return logits, self._labels(logits), expit(logits)

    def _labels(self, logits: Floats) -> Labels:
        return self.classes_.take((logits > 0).astype(int))

    def _logits(self, X: Floats) -> Floats:
        raise NotImplementedError

    def _validate(self, X: ArrayLike, y: ArrayLike = "no_validation", reset: bool = False) -> Any:
        formats = "csr" if self.accepts_sparse else False
        return validate_data(self, X, y, dtype=np.float64, accept_sparse=formats, reset=reset)

    def _validate_training_data(self, X: ArrayLike, y: ArrayLike) -> tuple[Floats, Floats]:
        """Set `classes_`, and return the validated features and the labels as 0.0 and 1.0."""
        features, y = self._validate(X, y, reset=True)
        check_classification_targets(y)
        if type_of_target(y, input_name="y") != "binary":
            raise ValueError("Only binary classification is supported.")
        self.classes_: Labels = np.unique(y)
        if len(self.classes_) < 2:
            raise ValueError("The training rows hold only one class.")
        return features, (y == self.classes_[1]).astype(np.float64)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.sparse = self.accepts_sparse
        return tags


class ScratchLogisticRegression(LogitClassifier):
    """A logistic regression classifier, fitted by full-batch gradient descent from zero weights.

    `loss_curve_` holds the log loss before each step.

    Parameters:
        learning_rate: The step size.
        steps: The number of gradient descent steps.

    Example:
        >>> ScratchLogisticRegression().fit([[-2], [-1], [1], [2]], [0, 0, 1, 1]).predict([[3]])
        array([1])
    """

    def __init__(self, learning_rate: float = 0.01, steps: int = 1000) -> None:
        self.learning_rate = learning_rate
        self.steps = steps

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        X, y = self._validate_training_data(X, y)
        self.coef_, self.intercept_ = np.zeros(X.shape[1]), 0.0
        self.loss_curve_ = []
        for _ in range(self.steps):
            logits = X @ self.coef_ + self.intercept_
            # -y log p - (1 - y) log(1 - p), in a form that stays finite when p rounds to 0 or 1
            self.loss_curve_.append(float(np.mean(np.logaddexp(0, logits) - y * logits)))
            errors = expit(logits) - y
            self.coef_ -= self.learning_rate * (errors @ X) / len(X)
            self.intercept_ -= self.learning_rate * float(errors.mean())
        return self

    def _logits(self, X: Floats) -> Floats:
        return score_in_fixed_blocks(lambda rows: rows @ self.coef_, X) + self.intercept_
