"""The weights of `KerasMLP`'s own network. Scoring with them needs NumPy alone."""

from itertools import pairwise
from typing import Any

import numpy as np

from harness.arrays import Floats
from harness.models.blocks import in_equal_blocks


def initial_weights(width: int, hidden: int, random: np.random.Generator) -> list[Floats]:
    """Each layer's kernel and bias as Keras starts them, but with no global seed involved."""
    weights: list[Floats] = []
    for shape in pairwise((width, width, hidden, 1)):
        limit = np.sqrt(6 / sum(shape))  # Glorot uniform
        weights += [random.uniform(-limit, limit, shape), np.zeros(shape[1])]
    return [each.astype(np.float32) for each in weights]


def forward(weights: list[Any], rows: Any, relu: Any) -> Any:
    """A column of logits, for NumPy's arrays or TensorFlow's."""
    for kernel, bias in (weights[:2], weights[2:4]):
        rows = relu(rows @ kernel + bias)
    return rows @ weights[4] + weights[5]


def logits(weights: list[Floats], X: Any) -> Floats:
    """The default network's output for these weights, in float64."""
    exact = [each.astype(np.float64) for each in weights]
    return in_equal_blocks(lambda rows: forward(exact, rows, lambda z: z.clip(0))[:, 0], X)
