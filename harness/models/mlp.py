"""A small Keras network as a scikit-learn classifier. TensorFlow loads at the first fit."""

from typing import Any, Self

import numpy as np
from sklearn.utils import check_random_state

from harness.arrays import Floats
from harness.models.logit import LogitClassifier

LARGE_FROM_ROWS = 10_000


class KerasMLP(LogitClassifier):
    """A ReLU layer as wide as the input, a ReLU layer of `hidden` units and one logit.

    Adam trains it for a fixed number of shuffled epochs: a hold-out cut from a sampler's output
    would be all positives. Without `batch_size`, batches hold 32 rows under 10,000 training rows
    and 256 from there on. `loss_curve_` holds each epoch's mean loss.
    """

    requires = ("tensorflow", "keras")

    def __init__(
        self,
        hidden: int = 32,
        *,
        epochs: int = 20,
        batch_size: int | None = None,
        learning_rate: float = 1e-3,
        random_state: Any = None,
    ) -> None:
        self.hidden = hidden
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        from harness.models.network import shared_network

        X, y = self._training_data(X, y)
        batch = self.batch_size or (32 if len(X) < LARGE_FROM_ROWS else 256)
        random = np.random.default_rng(check_random_state(self.random_state).randint(2**31))
        self.weights_, self.loss_curve_ = shared_network(X.shape[1], self.hidden).train(
            X, y, self.epochs, batch, self.learning_rate, random
        )
        if not np.isfinite(self.loss_curve_).all():
            raise ValueError("The loss is not finite. Scale the features or lower learning_rate.")
        return self

    def _logits(self, X: Floats) -> Floats:
        from harness.models.network import shared_network

        return shared_network(X.shape[1], self.hidden).logits(self.weights_, X)
