"""Logistic regression from first principles, in NumPy."""

from typing import Any, Self

import numpy as np

from harness.arrays import Floats
from harness.models.blocks import in_equal_blocks
from harness.models.logit import LogitClassifier, sigmoid


class ScratchLogisticRegression(LogitClassifier):
    """Full-batch gradient descent on the cross-entropy, from zero weights.

    `loss_curve_` holds the loss before each step.

    Parameters:
        learning_rate: The size of a step.
        steps: The number of steps.

    Example:
        >>> ScratchLogisticRegression().fit([[-2], [-1], [1], [2]], [0, 0, 1, 1]).predict([[3]])
        array([1])
    """

    def __init__(self, learning_rate: float = 0.01, steps: int = 1000) -> None:
        self.learning_rate = learning_rate
        self.steps = steps

    def fit(self, X: Any, y: Any) -> Self:
        X, y = self._training_data(X, y)
        self.coef_, self.intercept_ = np.zeros(X.shape[1]), 0.0
        self.loss_curve_ = []
        for _ in range(self.steps):
            logits = X @ self.coef_ + self.intercept_
            # -y log p - (1 - y) log(1 - p), in a form that stays finite when p rounds to 0 or 1
            self.loss_curve_.append(float(np.mean(np.logaddexp(0, logits) - y * logits)))
            errors = sigmoid(logits) - y
            self.coef_ -= self.learning_rate * (errors @ X) / len(X)
            self.intercept_ -= self.learning_rate * float(errors.mean())
        return self

    def _logits(self, X: Floats) -> Floats:
        return in_equal_blocks(lambda rows: rows @ self.coef_, X) + self.intercept_
