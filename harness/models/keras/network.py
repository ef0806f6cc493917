"""The compiled training loop, and `KerasMLP`'s default network.

That network makes Keras's updates, bit for bit, in plain TensorFlow operations. So Keras's backend
and float type, which the user sets for the whole process, cannot change it.
"""

import math
import os
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from harness.arrays import Floats, chunks
from harness.models.keras.training import Tensor, default_logits, forward
from harness.models.numerics import Matrix

# oneDNN changes the weights and hides a loss that is NaN, so it is pinned before the import.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")

import tensorflow as tf

BETA_1, BETA_2, EPSILON = 0.9, 0.999, 1e-7  # the defaults of keras.optimizers.Adam

Shapes = tuple[tuple[int, ...], ...]
State = tuple[Tensor, ...]  # the tensors, or lists of them, that training updates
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

    Its state is one flat vector, as TensorFlow has a large overhead for each argument of a call.
    """

    dtype = "float32"

    def __init__(self, weights: list[Floats], learning_rate: float) -> None:
        self._shapes = tuple(each.shape for each in weights)
        zeros = [np.zeros_like(each) for each in weights]
        self._state = _flatten((weights, zeros, zeros, np.float32(learning_rate), np.float32(0)))
        self._loop = _default_loop(self._shapes)

    def train(self, block: Floats, count: int) -> float:
        self._state, total = self._loop(self._state, block, np.array(count, np.int32))
        return float(total)

    def weights(self) -> list[Floats]:
        return [each.numpy() for each in _unflatten(self._state, self._shapes)[0]]

    def losses(self, X: Matrix, y: Floats) -> Floats:
        scores = default_logits(self.weights(), X)
        losses: Floats = np.logaddexp(0, scores) - y * scores
        return losses


@lru_cache(maxsize=8)
def _default_loop(shapes: Shapes) -> Step:
    """Compiled once for each shape, and shared by its fits: the function holds no state."""
    loop = loop_over_batches(_adam_step)

    def run(vector: Tensor, block: Tensor, count: Tensor) -> tuple[Tensor, Tensor]:
        state, total = loop(_unflatten(vector, shapes), block, count)
        return _flatten(state), total

    return compiled(run)


def _flatten(state: State) -> Tensor:
    return tf.concat([tf.reshape(each, [-1]) for each in tf.nest.flatten(state)], 0)


def _unflatten(vector: Tensor, shapes: Shapes) -> State:
    """The weights, Adam's two moments of each, the learning rate and the number of steps."""
    all_shapes = [*shapes * 3, (), ()]
    parts = list(
        map(tf.reshape, tf.split(vector, [math.prod(each) for each in all_shapes]), all_shapes)
    )
    return *(parts[part] for part in chunks(3 * len(shapes), len(shapes))), *parts[-2:]


def _adam_step(state: State, rows: Tensor, n_real: Tensor) -> tuple[State, Tensor]:
    weights, means, squares, learning_rate, steps = state
    with tf.GradientTape() as tape:
        tape.watch(weights)
        scores = forward(weights, rows[:, :-2], tf.nn.relu)
        losses = tf.nn.sigmoid_cross_entropy_with_logits(rows[:, -2:-1], scores)[:, 0]
        summed = tf.reduce_sum(losses * rows[:, -1])
        mean = summed / n_real
    gradients = tape.gradient(mean, weights)
    time = steps + 1
    alpha = learning_rate * tf.sqrt(1 - BETA_2**time) / (1 - BETA_1**time)
    means = [m + (g - m) * (1 - BETA_1) for m, g in zip(means, gradients, strict=True)]
    squares = [v + (g * g - v) * (1 - BETA_2) for v, g in zip(squares, gradients, strict=True)]
    weights = [
        w - m * alpha / (tf.sqrt(v) + EPSILON)
        for w, m, v in zip(weights, means, squares, strict=True)
    ]
    return (weights, means, squares, learning_rate, time), summed
