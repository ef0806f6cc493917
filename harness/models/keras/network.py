"""The compiled training loop, and `KerasMLP`'s default network.

That network makes Keras's updates, bit for bit, in plain TensorFlow operations. So Keras's backend
and float type, which the user sets for the whole process, cannot change it.
"""

import math
import os
from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np

from harness.arrays import Floats
from harness.models.keras.training import Tensor, default_logits, forward
from harness.models.numerics import Matrix

# oneDNN changes the weights and hides a loss that is NaN, so it is pinned before the import.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")

import tensorflow as tf

BETA_1, BETA_2, EPSILON = 0.9, 0.999, 1e-7  # the defaults of keras.optimizers.Adam

Shapes = tuple[tuple[int, ...], ...]
State = tuple[Tensor, ...]  # the tensors that training updates
Step = Callable[[Tensor, Tensor, Tensor], tuple[Tensor, Tensor]]


def compiled(function: Step, jit: bool = True) -> Step:
    """The function as a TensorFlow graph, compiled by XLA if `jit`."""
    graph: Step = tf.function(function, autograph=False, jit_compile=jit)
    return graph


def loop_over_batches(step: Step) -> Step:
    """Make a function of (state, block, count) that applies `step` to each batch of the block.

    `step` gets the state, a batch and its number of rows that are not padding. It returns the new
    state and those rows' summed loss, as the function does for the whole block.
    """

    def run(state: State, block: Tensor, count: Tensor) -> Tensor:
        size = block.shape[1]

        def body(number: Tensor, state: State, total: Tensor) -> tuple[Tensor, Tensor, Tensor]:
            n_real = tf.cast(tf.minimum(size, count - number * size), block.dtype)
            state, summed = step(state, block[number], n_real)
            return number + 1, state, total + tf.cast(summed, block.dtype)

        start = (0, state, tf.zeros([], block.dtype))
        return tf.while_loop(lambda number, *_: number * size < count, body, start)[1:]

    return run


class DefaultNetwork:
    """The default network of `KerasMLP` while it trains.

    Its weights are one flat vector, as XLA takes long to compile an update for each layer.
    """

    dtype = "float32"

    def __init__(self, weights: list[Floats], learning_rate: float) -> None:
        self._shapes = tuple(each.shape for each in weights)
        flat = np.concatenate([each.ravel() for each in weights])
        start = flat, 0 * flat, 0 * flat, np.float32(learning_rate), np.float32(0)
        self._state = tuple(map(tf.constant, start))

    def train(self, block: Floats, count: int) -> float:
        loop = _default_loop(self._shapes)
        self._state, total = loop(self._state, block, np.array(count, np.int32))
        return float(total)

    def weights(self) -> list[Floats]:
        return [each.numpy() for each in _unflatten(self._state[0], self._shapes)]

    def losses(self, X: Matrix, y: Floats) -> Floats:
        scores = default_logits(self.weights(), X)
        losses: Floats = np.logaddexp(0, scores) - y * scores
        return losses


@lru_cache(maxsize=8)
def _default_loop(shapes: Shapes) -> Step:
    """Compiled once for each shape, and shared by its fits: the function holds no state."""
    return compiled(loop_over_batches(partial(_adam_step, shapes)))


def _unflatten(flat: Tensor, shapes: Shapes) -> list[Tensor]:
    return list(map(tf.reshape, tf.split(flat, [math.prod(each) for each in shapes]), shapes))


def _adam_step(shapes: Shapes, state: State, rows: Tensor, n_real: Tensor) -> tuple[State, Tensor]:
    flat, mean, square, learning_rate, steps = state  # `mean` and `square` are Adam's moments
    weights = _unflatten(flat, shapes)
    with tf.GradientTape() as tape:
        tape.watch(weights)
        scores = forward(weights, rows[:, :-2], tf.nn.relu)
        losses = tf.nn.sigmoid_cross_entropy_with_logits(rows[:, -2:-1], scores)[:, 0]
        summed = tf.reduce_sum(losses * rows[:, -1])
        loss = summed / n_real
    gradient = tf.concat([tf.reshape(each, [-1]) for each in tape.gradient(loss, weights)], 0)
    steps += 1
    alpha = learning_rate * tf.sqrt(1 - BETA_2**steps) / (1 - BETA_1**steps)
    mean += (gradient - mean) * (1 - BETA_1)
    square += (gradient * gradient - square) * (1 - BETA_2)
    flat -= mean * alpha / (tf.sqrt(square) + EPSILON)
    return (flat, mean, square, learning_rate, steps), summed
