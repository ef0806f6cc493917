"""A small neural network as a scikit-learn classifier. TensorFlow loads at the first fit."""

import warnings
from collections.abc import Callable
from numbers import Integral
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_consistent_length, check_random_state, check_scalar, column_or_1d
from sklearn.utils.class_weight import compute_class_weight

from harness._compat import check_sample_weight
from harness.arrays import Floats
from harness.models.keras.training import (
    Tensor,
    TrainableNetwork,
    WeightedRows,
    default_logits,
    initial_weights,
    shuffled_epoch,
    train,
)
from harness.models.logistic import LogitClassifier
from harness.models.numerics import ClassWeight, RandomState

LARGE_BATCH_MIN_ROWS = 10_000
DEFAULT_PATIENCE = 5


class KerasMLP(LogitClassifier):
    """A multi-layer perceptron for binary classification, trained by Adam in shuffled epochs.

    By default it has a ReLU layer as wide as the input and a ReLU layer of `hidden` units. It never
    splits off its own validation set: the last rows of a sampler's output are all positives.

    Parameters:
        hidden: The width of the default network's second layer.
        build: A function from the input's width to a new Keras model that ends in `Dense(1)`.
        loss: A Keras loss with `from_logits=True`, or a function from a column of labels and a
            column of logits to each row's loss. By default, cross-entropy.
        class_weight: "balanced", or a weight for each label.
        epochs: The maximum number of passes over the training rows.
        patience: With validation rows, stop after this many epochs with no lower loss on them (5
            by default), and go back to the best epoch.
        batch_size: By default 32 under 10,000 training rows, and 256 from there on.
        learning_rate: Adam's learning rate.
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

    def __init__(
        self,
        hidden: int = 32,
        *,
        build: Callable[[int], object] | None = None,
        loss: str | Callable[[Tensor, Tensor], Tensor] | None = None,
        class_weight: ClassWeight = None,
        epochs: int = 20,
        patience: int | None = None,
        batch_size: int | None = None,
        learning_rate: float = 1e-3,
        random_state: RandomState = None,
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
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        X_val: ArrayLike | None = None,
        y_val: ArrayLike | None = None,
    ) -> Self:
        """Train on `X`, and stop early by the loss on `X_val`, if that is given."""
        for name, minimum in {"hidden": 1, "epochs": 0, "patience": 1, "batch_size": 1}.items():
            if getattr(self, name) is not None:
                check_scalar(getattr(self, name), name, Integral, min_val=minimum)
        X, y = self._validate_training_data(X, y)
        weight = check_sample_weight(sample_weight, X)
        codes = y.astype(np.intp)
        labels, class_weights = self.classes_[codes], np.ones(2)
        if self.class_weight is not None:
            class_weights = compute_class_weight(
                self.class_weight, classes=self.classes_, y=labels, sample_weight=weight
            )
        validation = self._validation_set(X_val, y_val, class_weights)
        self.seed_ = int(check_random_state(self.random_state).randint(2**31))
        random = np.random.default_rng(self.seed_)
        network = self._network(random)
        batch = self.batch_size or (32 if len(y) < LARGE_BATCH_MIN_ROWS else 256)
        epoch = shuffled_epoch(
            network, WeightedRows(X, y, weight * class_weights[codes]), batch, random
        )
        trained = train(network, epoch, self.epochs, validation, self.patience or DEFAULT_PATIENCE)
        self.weights_, self.best_epoch_ = trained.weights, trained.epoch
        self.loss_curve_, self.validation_loss_curve_ = trained.losses, trained.validation_losses
        return self

    def _validation_set(
        self, X: ArrayLike | None, y: ArrayLike | None, class_weights: Floats
    ) -> WeightedRows | None:
        if (X is None) != (y is None):
            raise ValueError("Give both X_val and y_val, or neither.")
        if X is None:
            if self.patience is not None:
                advice = "set validation on the strategy, or give fit X_val and y_val"
                warnings.warn(f"patience has no effect here: {advice}.", stacklevel=3)
            return None
        features, labels = self._validate(X), column_or_1d(y)
        check_consistent_length(features, labels)
        if not np.isin(labels, self.classes_).all():
            raise ValueError("y_val holds a label that y does not.")
        codes = (labels == self.classes_[1]).astype(np.intp)
        return WeightedRows(features, codes.astype(np.float64), class_weights[codes])

    def _network(self, random: np.random.Generator) -> TrainableNetwork:
        from harness.models.keras.network import DefaultNetwork

        width, weights = self.n_features_in_, []
        if self.build is None:
            weights = initial_weights(width, self.hidden, random)
            if self.loss is None:
                return DefaultNetwork(weights, self.learning_rate)
        from harness.models.keras.custom_network import CustomNetwork, default_layers

        build = default_layers(weights) if self.build is None else self.build
        return CustomNetwork(build, width, self.loss, self.learning_rate, self.seed_)

    def _logits(self, X: Floats) -> Floats:
        if self.build is None:
            return default_logits(self.weights_, X)
        from harness.models.keras.custom_network import build_seeded, custom_logits

        # Each call has a model of its own, so threads share nothing and only arrays are pickled.
        model = build_seeded(self.build, self.n_features_in_, self.seed_)
        model.set_weights(self.weights_)
        return custom_logits(model, X)
