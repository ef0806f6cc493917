"""A user's own Keras network or loss in `KerasMLP`, on whichever backend Keras has."""

import random
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from harness.arrays import Floats
from harness.models.blocks import in_equal_blocks
from harness.models.keras.network import block_loop, compiled

# isort: split
import keras  # after `network`, whose settings must come before TensorFlow's import

from harness.models.keras.checks import check_network, row_loss

Build = Callable[[int], Any]

SCORE_ROWS = 2048
_seeding = threading.Lock()


def built(build: Build, width: int, seed: int) -> Any:
    """`build(width)`, with its layers' seeds drawn from `seed`."""
    if isinstance(build, keras.Layer) or not callable(build):
        raise TypeError("build must be a function that takes the width and returns a new model.")
    with _seeding:
        # Layers draw their seeds from the global generators, which are put back as they were.
        states = random.getstate(), np.random.get_state()  # noqa: NPY002
        try:
            keras.utils.set_random_seed(seed)
            model = build(width)
            if not isinstance(model, keras.Model):
                raise TypeError(f"build must return a Keras model, not {type(model).__name__}.")
            model(np.zeros((2, width), keras.config.floatx()))  # makes any weights left for later
        finally:
            random.setstate(states[0])
            np.random.set_state(states[1])  # noqa: NPY002
    return model


def default_layers(weights: list[Floats]) -> Build:
    """The default network in Keras's layers, to train it with a loss written for Keras."""

    def build(width: int) -> Any:
        hidden = [keras.layers.Dense(len(bias), "relu") for bias in weights[1:4:2]]
        model = keras.Sequential([keras.Input((width,)), *hidden, keras.layers.Dense(1)])
        model.set_weights(weights)
        return model

    return build


def logits(model: Any, X: Any) -> Floats:
    """A Keras model's output for each row, whatever the batch."""

    def score(rows: Floats) -> Floats:
        column = model(rows.astype(_dtype()), training=False)
        return np.ravel(keras.ops.convert_to_numpy(column))

    return in_equal_blocks(score, X, SCORE_ROWS)


class KerasNetwork:
    """A network from the user's `build`, as the loop over epochs drives it."""

    def __init__(self, build: Build, width: int, loss: Any, rate: float, seed: int) -> None:
        self.dtype = _dtype()
        self._loss = row_loss(loss)
        spare = built(build, width, seed)
        self._model = built(build, width, seed)
        check_network(spare, self._model, width)
        self._model.compile(keras.optimizers.Adam(rate), self._loss)
        self._loop = None
        if keras.backend.backend() == "tensorflow":
            self._model.optimizer.build(self._model.trainable_variables)
            jit = all(layer.supports_jit for layer in self._model.layers)
            self._loop = compiled(block_loop(self._step), jit)

    def train(self, block: Floats, count: int) -> float:
        if self._loop is not None:
            return float(self._loop((), block, np.array(count, np.int32))[1])
        starts = range(0, count, block.shape[1])
        return sum(
            float(self._step((), rows, min(len(rows), count - start))[1])
            for rows, start in zip(block, starts, strict=False)
        )

    def weights(self) -> list[Floats]:
        return list(self._model.get_weights())

    def losses(self, X: Any, y: Floats) -> Floats:
        columns = (each[:, None].astype(self.dtype) for each in (y, logits(self._model, X)))
        losses = self._loss(*map(keras.ops.convert_to_tensor, columns))
        return np.asarray(keras.ops.convert_to_numpy(losses), np.float64)

    def _step(self, state: Any, rows: Any, real: Any) -> tuple[Any, Any]:
        # Keras divides by the whole batch, padding included.
        batch = rows[:, :-2], rows[:, -2:-1], rows[:, -1] * (rows.shape[0] / real)
        self._model.reset_metrics()
        if self._loop is None:
            logs = self._model.train_on_batch(*batch, return_dict=True)
        else:
            logs = self._model.train_step(batch)
        return state, keras.ops.cast(logs["loss"], self.dtype) * real


def _dtype() -> str:
    return "float64" if keras.config.floatx() == "float64" else "float32"
