"""A user's own Keras network or loss in `KerasMLP`, on whichever backend Keras has.

A network or loss that would train without error but give wrong scores is refused. Both are tried
rather than inspected, as a sigmoid can hide in any function or layer.
"""

import random
import threading
from collections.abc import Callable

import numpy as np

from harness.arrays import Floats
from harness.models.keras.network import compiled, loop_over_batches
from harness.models.keras.training import Tensor
from harness.models.numerics import Matrix, score_in_fixed_blocks

# isort: split
import keras  # after `network`, whose settings must come before TensorFlow's import

Build = Callable[[int], keras.Model]
Loss = str | Callable[[Tensor, Tensor], Tensor] | None
SCORE_ROWS = 2048
_seed_lock = threading.Lock()
PROBE_MARGINS = np.arange(-3.0, 2.0)  # no higher: with label smoothing, the loss rises again
# A logit is negative for about half of all random weights.
WEIGHT_DRAWS = 30


def build_seeded(build: Build, width: int, seed: int) -> keras.Model:
    """`build(width)`, with its layers' seeds drawn from `seed`."""
    if isinstance(build, keras.Layer) or not callable(build):
        raise TypeError("build must be a function that takes the width and returns a new model.")
    with _seed_lock:
        # Layers draw their seeds from the global generators, which are put back as they were.
        states = random.getstate(), np.random.get_state()  # noqa: NPY002
        try:
            keras.utils.set_random_seed(seed)
            model = build(width)
            if not isinstance(model, keras.Model):
                raise TypeError(f"build must return a Keras model, not {type(model).__name__}.")
            model(np.zeros((2, width), keras.config.floatx()))  # creates the weights of lazy layers
        finally:
            random.setstate(states[0])
            np.random.set_state(states[1])  # noqa: NPY002
    return model


def default_layers(weights: list[Floats]) -> Build:
    """The default network in Keras's layers, to train it with a loss written for Keras."""

    def build(width: int) -> keras.Model:
        hidden = [keras.layers.Dense(len(bias), "relu") for bias in weights[1:4:2]]
        model = keras.Sequential([keras.Input((width,)), *hidden, keras.layers.Dense(1)])
        model.set_weights(weights)
        return model

    return build


def custom_logits(model: keras.Model, X: Matrix) -> Floats:
    """A Keras model's output for each row, whatever the batch."""

    def score(rows: Floats) -> Floats:
        column = model(rows.astype(_dtype()), training=False)
        return np.ravel(keras.ops.convert_to_numpy(column))

    return score_in_fixed_blocks(score, X, SCORE_ROWS)


class CustomNetwork:
    """A Keras model from the user's `build` or with the user's `loss`, while it trains."""

    def __init__(
        self, build: Build, width: int, loss: Loss, learning_rate: float, seed: int
    ) -> None:
        self.dtype = _dtype()
        self._loss = per_row_loss(loss)
        probe = build_seeded(build, width, seed)
        self._model = build_seeded(build, width, seed)
        check_network(probe, self._model, width)
        self._model.compile(keras.optimizers.Adam(learning_rate), self._loss)
        self._loop = None
        if keras.backend.backend() == "tensorflow":
            self._model.optimizer.build(self._model.trainable_variables)
            jit = all(layer.supports_jit for layer in self._model.layers)
            self._loop = compiled(loop_over_batches(self._step), jit)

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

    def losses(self, X: Matrix, y: Floats) -> Floats:
        columns = (each[:, None].astype(self.dtype) for each in (y, custom_logits(self._model, X)))
        losses = self._loss(*map(keras.ops.convert_to_tensor, columns))
        return np.asarray(keras.ops.convert_to_numpy(losses), np.float64)

    def _step(self, state: Tensor, rows: Tensor, n_real: Tensor) -> tuple[Tensor, Tensor]:
        # Keras divides by the whole batch, padding included.
        batch = rows[:, :-2], rows[:, -2:-1], rows[:, -1] * (rows.shape[0] / n_real)
        self._model.reset_metrics()
        if self._loop is None:
            logs = self._model.train_on_batch(*batch, return_dict=True)
        else:
            logs = self._model.train_step(batch)
        return state, keras.ops.cast(logs["loss"], self.dtype) * n_real


def _dtype() -> str:
    return "float64" if keras.config.floatx() == "float64" else "float32"


def per_row_loss(loss: Loss) -> Callable[[Tensor, Tensor], Tensor]:
    """Validate `loss`, and return it as a function from labels and logits to each row's loss."""
    if isinstance(loss, type):
        raise TypeError(f"loss must be an instance: write {loss.__name__}(from_logits=True).")
    chosen = keras.losses.BinaryCrossentropy(from_logits=True) if loss is None else loss
    chosen = keras.losses.get(chosen)
    unreduced = chosen.call if isinstance(chosen, keras.losses.Loss) else chosen

    def each_row(labels: Tensor, logits: Tensor) -> Tensor:
        losses = unreduced(labels, logits)
        rows, shape = labels.shape[0], tuple(losses.shape)
        if shape not in ((rows,), (rows, 1)):
            raise ValueError(
                f"loss must give one value for each row, so that rows can be weighted. For {rows} "
                f"rows it gave the shape {shape}. Leave out any mean or sum over the batch."
            )
        return keras.ops.reshape(losses, (-1,))

    for label in (0, 1):
        columns = np.full((len(PROBE_MARGINS), 1), label), (2 * label - 1) * PROBE_MARGINS[:, None]
        tried = each_row(*(keras.ops.cast(each, keras.config.floatx()) for each in columns))
        decreases = -np.diff(keras.ops.convert_to_numpy(tried))
        # A loss of probabilities is NaN, clipped flat or rising outside 0 to 1.
        if not ((decreases >= 0).all() and decreases[PROBE_MARGINS[1:] == 0] > 0):
            raise ValueError(
                "loss gets logits, and must fall as a logit moves towards its label. This one "
                "seems to expect probabilities: give a Keras loss from_logits=True, or apply "
                "keras.ops.sigmoid to the logits in your function."
            )
    return each_row


def check_network(probe: keras.Model, model: keras.Model, width: int) -> None:
    """Raise unless two results of one `build` are separate networks that output a logit.

    The weights of `probe` are overwritten.
    """
    if set(map(id, probe.trainable_variables)) & set(map(id, model.trainable_variables)):
        raise ValueError(
            "build must make new layers each time. These would carry what they learnt in one "
            "fold into the next."
        )
    random = np.random.default_rng(0)
    rows = random.normal(size=(16, width)).astype(keras.config.floatx())
    for _ in range(WEIGHT_DRAWS):
        output = probe(rows, training=False)
        if tuple(getattr(output, "shape", ())) != (len(rows), 1):
            raise ValueError("The network must give one logit for each row: end it in Dense(1).")
        if not (keras.ops.convert_to_numpy(output) >= 0).all():
            return
        for variable in probe.trainable_variables:
            variable.assign(random.normal(size=variable.shape).astype(variable.dtype))
    raise ValueError(
        "The network's output is never negative, so it is no logit. End it in Dense(1), with no "
        "sigmoid or other activation: KerasMLP applies the sigmoid."
    )
