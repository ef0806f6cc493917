"""What two-class models that give one logit per row have in common."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import check_is_fitted, validate_data

from harness.arrays import Floats


def sigmoid(logits: Floats) -> Floats:
    """1 / (1 + exp(-z)), written so that exp never overflows."""
    small = np.exp(-np.abs(logits))
    probabilities: Floats = np.where(logits >= 0, 1, small) / (1 + small)
    return probabilities


class LogitClassifier(ClassifierMixin, BaseEstimator):
    """Input checks, probabilities and labels for a subclass that has `fit` and `_logits`."""

    accepts_sparse = False

    def decision_function(self, X: Any) -> Floats:
        check_is_fitted(self)
        return self._logits(self._checked(X))

    def predict_proba(self, X: Any) -> Floats:
        logits = self.decision_function(X)
        return np.column_stack([sigmoid(-logits), sigmoid(logits)])

    def predict(self, X: Any) -> Any:
        return self._labels(self.decision_function(X))

    def answer(self, X: Any) -> tuple[Floats, Any, Floats]:
        """`decision_function`, `predict` and the positive class's probability, in one pass."""
        logits = self.decision_function(X)
        return logits, self._labels(logits), sigmoid(logits)

    def _labels(self, logits: Floats) -> Any:
        return self.classes_[(logits > 0).astype(int)]

    def _logits(self, X: Floats) -> Floats:
        raise NotImplementedError

    def _checked(self, X: Any, y: Any = "no_validation", reset: bool = False) -> Any:
        formats = "csr" if self.accepts_sparse else False
        return validate_data(self, X, y, dtype=np.float64, accept_sparse=formats, reset=reset)

    def _training_data(self, X: Any, y: Any) -> tuple[Floats, Floats]:
        """The checked rows, and the labels as 0.0 and 1.0."""
        X, y = self._checked(X, y, reset=True)
        check_classification_targets(y)
        if type_of_target(y, input_name="y") != "binary":
            raise ValueError("Only binary classification is supported.")
        self.classes_ = np.unique(y)
        if len(self.classes_) < 2:
            raise ValueError("The training rows hold only one class.")
        return X, (y == self.classes_[1]).astype(np.float64)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.sparse = self.accepts_sparse
        return tags
