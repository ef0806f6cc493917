"""Shuffled epochs and early stopping, for any network that can train on a block of batches."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from scipy import sparse

from harness.arrays import Floats, chunks
from harness.models.blocks import dense

# XLA compiles once per shape, so batches travel in blocks of one shape, whatever the row count.
BLOCK_BATCHES = 64


class Network(Protocol):
    """What the loop over epochs needs of a network."""

    dtype: str

    def train(self, block: Floats, count: int) -> float:
        """Step through the batches that hold the first `count` rows, and sum those rows' losses.

        A row of the block holds its features, its label and its weight.
        """

    def weights(self) -> list[Floats]: ...

    def losses(self, X: Any, y: Floats) -> Floats:
        """Each row's loss, without training."""


@dataclass(frozen=True)
class WeightedRows:
    """Features, with each row's label and weight."""

    X: Any
    y: Floats
    weight: Floats


@dataclass(frozen=True)
class TrainingHistory:
    """The weights of the `epoch` that was kept, and every epoch's losses."""

    weights: list[Floats]
    epoch: int
    losses: list[float]
    validation_losses: list[float]


def shuffled_epoch(
    network: Network, rows: WeightedRows, batch: int, random: np.random.Generator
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
        # The padding is real rows of no weight: zeros would mislead batch normalisation.
        order = np.resize(random.permutation(count), -(-count // size) * size)
        total = 0.0
        for part in chunks(count, size):
            chosen, real = order[part], min(size, count - part.start)
            block = dense(table[chosen]) if sparse.issparse(table) else table.take(chosen, axis=0)
            block[real:, -1] = 0
            total += network.train(block.reshape(BLOCK_BATCHES, batch, -1), real)
        return total / int(count)

    return run


def train(
    network: Network,
    epoch: Callable[[], float],
    most: int,
    held_out: WeightedRows | None,
    patience: int,
) -> TrainingHistory:
    """The weights after `most` epochs or, with `held_out` rows, after the best epoch for those."""
    losses: list[float] = []
    checks: list[float] = []
    best, best_weights = 0, network.weights()
    for number in range(1, most + 1):
        losses.append(_finite(epoch()))
        if held_out is None:
            continue
        row_losses = network.losses(held_out.X, held_out.y)
        checks.append(_finite(float(np.mean(row_losses * held_out.weight))))
        if not best or checks[-1] < checks[best - 1]:
            best, best_weights = number, network.weights()
        elif number - best >= patience:
            break
    if held_out is None:
        best, best_weights = most, network.weights()
    return TrainingHistory(best_weights, best, losses, checks)


def _finite(loss: float) -> float:
    if not np.isfinite(loss):
        raise ValueError("The loss is not finite. Scale the features or lower learning_rate.")
    return loss
