"""The compiled training loop, and `KerasMLP`'s own network in it.

That network takes Keras's steps, bit for bit, but in TensorFlow's operations. So Keras's backend
and float type, which are the user's to set for the whole process, cannot change it.
"""

import math
import os
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from harness.arrays import Floats, chunks
from harness.models.keras.dense_layers import forward, logits

# oneDNN changes the weights and hides a loss that is NaN, so it is pinned before the import.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")

import tensorflow as tf

BETA_1, BETA_2, EPSILON = 0.9, 0.999, 1e-7  # the defaults of keras.optimizers.Adam

Shapes = tuple[tuple[int, ...], ...]
Step = Callable[[Any, Any, Any], tuple[Any, Any]]


def compiled(function: Callable[..., Any], jit: bool = True) -> Any:
    """The function as a TensorFlow graph, compiled by XLA if `jit`."""
    return tf.function(function, autograph=False, jit_compile=jit)


def block_loop(step: Step) -> Step:
    """A function of (state, block, count) to compile, which takes `step` on each batch.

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

    return run


class DefaultNetwork:
    """Its state is one vector, as TensorFlow takes long over each argument of a call."""

    dtype = "float32"

    def __init__(self, weights: list[Floats], rate: float) -> None:
        self._shapes = tuple(each.shape for each in weights)
        zeros = [np.zeros_like(each) for each in weights]
        self._state = _packed((weights, zeros, zeros, np.float32(rate), np.float32(0)))
        self._loop = _default_loop(self._shapes)

    def train(self, block: Floats, count: int) -> float:
        self._state, total = self._loop(self._state, block, np.array(count, np.int32))
        return float(total)

    def weights(self) -> list[Floats]:
        return [each.numpy() for each in _unpacked(self._state, self._shapes)[0]]

    def losses(self, X: Any, y: Floats) -> Floats:
        scores = logits(self.weights(), X)
        losses: Floats = np.logaddexp(0, scores) - y * scores
        return losses


@lru_cache(maxsize=8)
def _default_loop(shapes: Shapes) -> Any:
    """Compiled once for each shape, and shared by its fits: the function holds no state."""
    loop = block_loop(_adam_step)

    def run(vector: Any, block: Any, count: Any) -> tuple[Any, Any]:
        state, total = loop(_unpacked(vector, shapes), block, count)
        return _packed(state), total

    return compiled(run)


def _packed(state: Any) -> Any:
    return tf.concat([tf.reshape(each, [-1]) for each in tf.nest.flatten(state)], 0)


def _unpacked(vector: Any, shapes: Shapes) -> Any:
    """The weights, Adam's two moments of each, its rate and its count of steps."""
    every = [*shapes * 3, (), ()]
    parts = list(map(tf.reshape, tf.split(vector, [math.prod(each) for each in every]), every))
    return *(parts[part] for part in chunks(3 * len(shapes), len(shapes))), *parts[-2:]


def _adam_step(state: Any, rows: Any, real: Any) -> tuple[Any, Any]:
    weights, means, squares, rate, steps = state
    with tf.GradientTape() as tape:
        tape.watch(weights)
        scores = forward(weights, rows[:, :-2], tf.nn.relu)
        losses = tf.nn.sigmoid_cross_entropy_with_logits(rows[:, -2:-1], scores)[:, 0]
        summed = tf.reduce_sum(losses * rows[:, -1])
        mean = summed / real
    gradients = tape.gradient(mean, weights)
    time = steps + 1
    alpha = rate * tf.sqrt(1 - BETA_2**time) / (1 - BETA_1**time)
    means = [m + (g - m) * (1 - BETA_1) for m, g in zip(means, gradients, strict=True)]
    squares = [v + (g * g - v) * (1 - BETA_2) for v, g in zip(squares, gradients, strict=True)]
    weights = [
        w - m * alpha / (tf.sqrt(v) + EPSILON)
        for w, m, v in zip(weights, means, squares, strict=True)
    ]
    return (weights, means, squares, rate, time), summed
