"""A small neural network as a scikit-learn classifier. TensorFlow loads at the first fit."""

import warnings
from collections.abc import Callable
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.utils import check_consistent_length, check_random_state, check_scalar, column_or_1d
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.validation import _check_sample_weight

from harness.arrays import Floats
from harness.models.keras import dense_layers
from harness.models.keras.epochs import Network, WeightedRows, shuffled_epoch, train
from harness.models.logit import LogitClassifier

LARGE_FROM_ROWS = 10_000
PATIENCE = 5


class KerasMLP(LogitClassifier):
    """A network with one logit, trained by Adam in shuffled epochs.

    By default it has a ReLU layer as wide as the input and a ReLU layer of `hidden` units. It never
    cuts its own validation rows: those from a sampler's output would be all positives.

    Parameters:
        hidden: The width of the default network's second layer.
        build: A function from the input's width to a new Keras model that ends in `Dense(1)`.
        loss: A Keras loss with `from_logits=True`, or a function from a column of labels and a
            column of logits to each row's loss. By default, cross-entropy.
        class_weight: "balanced", or a weight for each label.
        epochs: The most passes over the rows.
        patience: With validation rows, stop after this many epochs with no lower loss on them (5
            by default), and go back to the best epoch.
        batch_size: By default 32 under 10,000 training rows, and 256 from there on.
        learning_rate: Adam's step size.
        random_state: The seed of the weights, the shuffling and any dropout.

    Attributes:
        loss_curve_, validation_loss_curve_: Each epoch's mean loss.
        best_epoch_: The epoch whose weights were kept, counting from 1.

    Example:
        >>> X = np.random.default_rng(0).normal(size=(600, 3))
        >>> y = X[:, 0] > 1
        >>> model = KerasMLP(class_weight="balanced", epochs=50, patience=3, random_state=0)
        >>> model.fit(X[:400], y[:400], X_val=X[400:], y_val=y[400:]).predict([[3, 0, 0]])
        array([ True])
    """

    requires = ("tensorflow", "keras")
    accepts_sparse = True
    # Models that 0.1 exported lack these.
    build: Callable[[int], Any] | None = None
    loss: Any = None
    class_weight: str | dict[Any, float] | None = None
    patience: int | None = None

    def __init__(
        self,
        hidden: int = 32,
        *,
        build: Callable[[int], Any] | None = None,
        loss: Any = None,
        class_weight: str | dict[Any, float] | None = None,
        epochs: int = 20,
        patience: int | None = None,
        batch_size: int | None = None,
        learning_rate: float = 1e-3,
        random_state: Any = None,
    ) -> None:
        self.hidden = hidden
        self.build = build
        self.loss = loss
        self.class_weight = class_weight
        self.epochs = epochs
        self.patience = patience
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.random_state = random_state

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, X_val: Any = None, y_val: Any = None
    ) -> Self:
        """Train on `X`, and stop early by the loss on `X_val`, if that is given."""
        for name, least in {"hidden": 1, "epochs": 0, "patience": 1, "batch_size": 1}.items():
            if getattr(self, name) is not None:
                check_scalar(getattr(self, name), name, Integral, min_val=least)
        X, y = self._training_data(X, y)
        weight = _check_sample_weight(sample_weight, X, dtype=np.float64, ensure_non_negative=True)
        codes = y.astype(np.intp)
        by_class = np.ones(2)
        if self.class_weight is not None:
            by_class = compute_class_weight(
                self.class_weight,
                classes=self.classes_,
                y=self.classes_[codes],
                sample_weight=weight,
            )
        held_out = self._held_out(X_val, y_val, by_class)
        self.seed_ = int(check_random_state(self.random_state).randint(2**31))
        random = np.random.default_rng(self.seed_)
        network = self._network(random)
        batch = self.batch_size or (32 if len(y) < LARGE_FROM_ROWS else 256)
        epoch = shuffled_epoch(network, WeightedRows(X, y, weight * by_class[codes]), batch, random)
        trained = train(network, epoch, self.epochs, held_out, self.patience or PATIENCE)
        self.weights_, self.best_epoch_ = trained.weights, trained.epoch
        self.loss_curve_, self.validation_loss_curve_ = trained.losses, trained.validation_losses
        return self

    def _held_out(self, X: Any, y: Any, by_class: Floats) -> WeightedRows | None:
        if (X is None) != (y is None):
            raise ValueError("Give both X_val and y_val, or neither.")
        if X is None:
            if self.patience is not None:
                advice = "set validation on the strategy, or give fit X_val and y_val"
                warnings.warn(f"patience has no effect here: {advice}.", stacklevel=3)
            return None
        X, y = self._checked(X), column_or_1d(y)
        check_consistent_length(X, y)
        if not np.isin(y, self.classes_).all():
            raise ValueError("y_val holds a label that y does not.")
        codes = (y == self.classes_[1]).astype(np.intp)
        return WeightedRows(X, codes.astype(np.float64), by_class[codes])

    def _network(self, random: np.random.Generator) -> Network:
        from harness.models.keras.network import DefaultNetwork

        width, start = self.n_features_in_, []
        if self.build is None:
            start = dense_layers.initial_weights(width, self.hidden, random)
            if self.loss is None:
                return DefaultNetwork(start, self.learning_rate)
        from harness.models.keras.custom_network import KerasNetwork, default_layers

        build = default_layers(start) if self.build is None else self.build
        return KerasNetwork(build, width, self.loss, self.learning_rate, self.seed_)

    def _logits(self, X: Floats) -> Floats:
        if self.build is None:
            return dense_layers.logits(self.weights_, X)
        from harness.models.keras.custom_network import built, logits

        # Each call has a model of its own, so threads share nothing and only arrays are pickled.
        model = built(self.build, self.n_features_in_, self.seed_)
        model.set_weights(self.weights_)
        return logits(model, X)
