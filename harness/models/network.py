"""The compiled training loop, and `KerasMLP`'s own network in it.

That network takes Keras's steps, bit for bit, but in TensorFlow's operations. So Keras's backend
and float type, which are the user's to set for the whole process, cannot change it.
"""

import os
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from harness.arrays import Floats
from harness.models.dense_layers import forward, logits

# oneDNN changes the weights and hides a loss that is NaN, so it is pinned before the import.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")

import tensorflow as tf

BETA_1, BETA_2, EPSILON = 0.9, 0.999, 1e-7  # the defaults of keras.optimizers.Adam

Step = Callable[[Any, Any, Any], tuple[Any, Any]]


def compiled_loop(step: Step, jit: bool = True) -> Any:
    """A function of (state, block, count) that takes `step` on each batch without leaving XLA.

    `step` gets the state, a batch and its number of real rows. It gives the new state and those
    rows' summed loss, as the function does for the block.
    """

    def run(state: Any, block: Any, count: Any) -> Any:
        size = block.shape[1]

        def body(number: Any, state: Any, total: Any) -> tuple[Any, Any, Any]:
            real = tf.cast(tf.minimum(size, count - number * size), block.dtype)
            state, summed = step(state, block[number], real)
            return number + 1, state, total + tf.cast(summed, block.dtype)

        start = (0, state, tf.zeros([], block.dtype))
        return tf.while_loop(lambda number, *_: number * size < count, body, start)[1:]

    return tf.function(run, autograph=False, jit_compile=jit)


class DefaultNetwork:
    dtype = "float32"

    def __init__(self, weights: list[Floats], rate: float) -> None:
        zeros = [np.zeros_like(each) for each in weights]
        state = (weights, zeros, zeros, np.float32(rate), np.int64(0))
        self._state = tf.nest.map_structure(tf.constant, state)
        self._loop = _default_loop(*weights[2].shape)

    def train(self, block: Floats, count: int) -> float:
        self._state, total = self._loop(self._state, block, tf.constant(count))
        return float(total)

    def weights(self) -> list[Floats]:
        return [each.numpy() for each in self._state[0]]

    def losses(self, X: Any, y: Floats) -> Floats:
        scores = logits(self.weights(), X)
        losses: Floats = np.logaddexp(0, scores) - y * scores
        return losses


@lru_cache(maxsize=8)
def _default_loop(width: int, hidden: int) -> Any:
    """Compiled once for each shape, and shared by its fits: the function holds no state."""
    return compiled_loop(_adam_step)


def _adam_step(state: Any, rows: Any, real: Any) -> tuple[Any, Any]:
    weights, means, squares, rate, steps = state
    with tf.GradientTape() as tape:
        tape.watch(weights)
        scores = forward(weights, rows[:, :-2], tf.nn.relu)
        losses = tf.nn.sigmoid_cross_entropy_with_logits(rows[:, -2:-1], scores)[:, 0]
        summed = tf.reduce_sum(losses * rows[:, -1])
        mean = summed / real
    gradients = tape.gradient(mean, weights)
    time = tf.cast(steps + 1, tf.float32)
    alpha = rate * tf.sqrt(1 - BETA_2**time) / (1 - BETA_1**time)
    means = [m + (g - m) * (1 - BETA_1) for m, g in zip(means, gradients, strict=True)]
    squares = [v + (g * g - v) * (1 - BETA_2) for v, g in zip(squares, gradients, strict=True)]
    weights = [
        w - m * alpha / (tf.sqrt(v) + EPSILON)
        for w, m, v in zip(weights, means, squares, strict=True)
    ]
    return (weights, means, squares, rate, steps + 1), summed
