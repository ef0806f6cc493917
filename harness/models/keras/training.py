"""The parts of `KerasMLP` that need only NumPy: the epoch loop and the default network's layers."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Protocol, TypeAlias

import numpy as np
from scipy import sparse

from harness.arrays import Floats, chunks
from harness.models.numerics import Matrix, score_in_fixed_blocks, to_dense

Tensor: TypeAlias = Any  # an array of NumPy, or of whichever backend Keras uses
# XLA compiles once per shape, so batches travel in blocks of one shape, whatever the row count.
BLOCK_BATCHES = 64


class TrainableNetwork(Protocol):
    """The interface through which the epoch loop trains a network."""

    dtype: str

    def train(self, block: Floats, count: int) -> float:
        """Take a gradient step on each batch, and return the summed loss.

        `block` has the shape (batches, batch size, features + 2): a row ends in its label and its
        sample weight. Rows after the first `count` are padding.
        """

    def weights(self) -> list[Floats]: ...

    def losses(self, X: Matrix, y: Floats) -> Floats:
        """Each row's loss, without training."""


@dataclass(frozen=True)
class WeightedRows:
    """A training or validation set: features, labels and sample weights."""

    X: Matrix
    y: Floats
    weight: Floats


@dataclass(frozen=True)
class TrainingHistory:
    """The result of training: the network weights of the kept `epoch`, and every epoch's losses."""

    weights: list[Floats]
    epoch: int
    losses: list[float]
    validation_losses: list[float]


def shuffled_epoch(
    network: TrainableNetwork, rows: WeightedRows, batch: int, random: np.random.Generator
) -> Callable[[], float]:
    """A function that trains for one more epoch, and gives its mean loss."""
    count, width = rows.X.shape
    if sparse.issparse(rows.X):
        table = sparse.hstack([rows.X, np.c_[rows.y, rows.weight]], "csr", network.dtype)
    else:
        table = np.empty((count, width + 2), network.dtype)
        table[:, :width], table[:, -2], table[:, -1] = rows.X, rows.y, rows.weight
    size = BLOCK_BATCHES * batch

    def run() -> float:
        # The padding is real rows of zero weight: zeros would mislead batch normalisation.
        order = np.resize(random.permutation(count), -(-count // size) * size)
        total = 0.0
        for part in chunks(count, size):
            chosen, n_real = order[part], min(size, count - part.start)
            block = (
                to_dense(table[chosen]) if sparse.issparse(table) else table.take(chosen, axis=0)
            )
            block[n_real:, -1] = 0
            total += network.train(block.reshape(BLOCK_BATCHES, batch, -1), n_real)
        return total / int(count)

    return run


def train(
    network: TrainableNetwork,
    epoch: Callable[[], float],
    max_epochs: int,
    validation: WeightedRows | None,
    patience: int,
) -> TrainingHistory:
    """Train for `max_epochs` or, with a `validation` set, stop early and keep the best epoch."""
    losses: list[float] = []
    validation_losses: list[float] = []
    best, best_weights = 0, network.weights()
    for number in range(1, max_epochs + 1):
        losses.append(_check_finite(epoch()))
        if validation is None:
            continue
        row_losses = network.losses(validation.X, validation.y)
        validation_losses.append(_check_finite(float(np.mean(row_losses * validation.weight))))
        if not best or validation_losses[-1] < validation_losses[best - 1]:
            best, best_weights = number, network.weights()
        elif number - best >= patience:
            break
    if validation is None:
        best, best_weights = max_epochs, network.weights()
    return TrainingHistory(best_weights, best, losses, validation_losses)


def _check_finite(loss: float) -> float:
    if not np.isfinite(loss):
        raise ValueError("The loss is not finite. Scale the features or lower learning_rate.")
    return loss


def initial_weights(width: int, hidden: int, random: np.random.Generator) -> list[Floats]:
    """Each layer's kernel and bias, initialised as in Keras but without a global seed."""
    weights: list[Floats] = []
    for shape in pairwise((width, width, hidden, 1)):
        limit = np.sqrt(6 / sum(shape))  # Glorot uniform
        weights += [random.uniform(-limit, limit, shape), np.zeros(shape[1])]
    return [each.astype(np.float32) for each in weights]


def forward(weights: list[Tensor], rows: Tensor, relu: Callable[[Tensor], Tensor]) -> Tensor:
    """The default network's forward pass to a column of logits, in NumPy or TensorFlow."""
    for kernel, bias in (weights[:2], weights[2:4]):
        rows = relu(rows @ kernel + bias)
    return rows @ weights[4] + weights[5]


def default_logits(weights: list[Floats], X: Matrix) -> Floats:
    """The default network's output for these weights, in float64."""
    exact = [each.astype(np.float64) for each in weights]
    return score_in_fixed_blocks(lambda rows: forward(exact, rows, lambda z: z.clip(0))[:, 0], X)
