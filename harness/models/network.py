"""The Keras model behind `KerasMLP`, traced once per process and reset for each fit."""

import os
import threading
from functools import lru_cache, partial
from typing import Any

import numpy as np

from harness.arrays import Floats, chunks

# oneDNN changes the weights and hides a loss that is NaN, so it is pinned before the import.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
os.environ.setdefault("KERAS_BACKEND", "tensorflow")

import keras
import tensorflow as tf

# XLA compiles once per shape, so batches travel in blocks of one shape, whatever the row count.
BLOCK_BATCHES = 64
SCORE_ROWS = 1 << 15


def _layers(width: int, hidden: int, dtype: str) -> Any:
    dense = partial(keras.layers.Dense, kernel_initializer="zeros", dtype=dtype)
    layers = [dense(width, "relu"), dense(hidden, "relu"), dense(1)]
    return keras.Sequential([keras.Input((width,), dtype=dtype), *layers])


class Network:
    def __init__(self, width: int, hidden: int) -> None:
        self._model = _layers(width, hidden, "float32")
        # In float32, a row's score would depend on the rows that are scored with it.
        self._scorer = _layers(width, hidden, "float64")
        self._loss = keras.losses.BinaryCrossentropy(from_logits=True, reduction=None)
        self._optimizer = keras.optimizers.Adam()
        self._optimizer.build(self._model.trainable_variables)
        signature = [tf.TensorSpec([BLOCK_BATCHES, None, width + 2]), tf.TensorSpec([], tf.int32)]
        self._run_block = tf.function(self._block, signature, autograph=False, jit_compile=True)
        self._lock = threading.Lock()

    def train(
        self,
        X: Floats,
        y: Floats,
        epochs: int,
        batch: int,
        rate: float,
        random: np.random.Generator,
    ) -> tuple[list[Floats], list[float]]:
        """The weights after training from a fresh start, and each epoch's mean loss."""
        count, width = X.shape
        # Each row carries its label and a weight of 1. The last row, all zeros, is padding.
        table = np.zeros((count + 1, width + 2), np.float32)
        table[:-1, :width], table[:-1, -2], table[:-1, -1] = X, y, 1
        size = BLOCK_BATCHES * batch
        order = np.full(-(-count // size) * size, count)
        losses = []
        with self._lock:
            self._reset(rate, random)
            for _ in range(epochs):
                order[:count] = random.permutation(count)
                total = 0.0
                for part in chunks(count, size):
                    block = table.take(order[part], axis=0).reshape(BLOCK_BATCHES, batch, -1)
                    steps = -(-min(size, count - part.start) // batch)
                    total += float(self._run_block(block, np.int32(steps)))
                losses.append(total / count)
            return self._model.get_weights(), losses

    def logits(self, weights: list[Floats], X: Floats) -> Floats:
        with self._lock:
            self._scorer.set_weights(weights)
            parts = [self._scorer(X[part]) for part in chunks(len(X), SCORE_ROWS)]
        logits: Floats = np.concatenate(parts)[:, 0]
        return logits

    def _reset(self, rate: float, random: np.random.Generator) -> None:
        """Keras's default start, drawn from `random` so that no global seed is involved."""
        for layer in self._model.layers:
            limit = np.sqrt(6 / sum(layer.kernel.shape))  # Glorot uniform
            kernel = random.uniform(-limit, limit, layer.kernel.shape)
            layer.set_weights([kernel, np.zeros(layer.bias.shape)])
        for variable in self._optimizer.variables:
            variable.assign(np.zeros(variable.shape, variable.dtype))
        self._optimizer.learning_rate = rate

    def _block(self, block: Any, steps: Any) -> Any:
        def step(number: Any, total: Any) -> tuple[Any, Any]:
            rows = block[number]
            with tf.GradientTape() as tape:
                losses = self._loss(rows[:, -2:-1], self._model(rows[:, :-2], training=True))
                summed = tf.reduce_sum(losses * rows[:, -1])
                mean = summed / tf.reduce_sum(rows[:, -1])
            variables = self._model.trainable_variables
            self._optimizer.apply(tape.gradient(mean, variables), variables)
            return number + 1, total + summed

        return tf.while_loop(lambda number, _: number < steps, step, (0, 0.0))[1]


@lru_cache(maxsize=8)
def shared_network(width: int, hidden: int) -> Network:
    return Network(width, hidden)
