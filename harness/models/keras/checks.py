"""Refuse a network or a loss that would train without complaint, and give wrong scores.

Both are tried rather than inspected, as a sigmoid can hide in any function or layer.
"""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np

MARGINS = np.arange(-3.0, 2.0)  # no higher, as a smoothed label has a best logit
# A logit is negative for about half of all random weights.
WEIGHT_DRAWS = 30


def row_loss(loss: Any) -> Callable[[Any, Any], Any]:
    """A checked function from a column of labels and a column of logits to each row's loss."""
    if isinstance(loss, type):
        raise TypeError(f"loss must be an instance: write {loss.__name__}(from_logits=True).")
    chosen = keras.losses.BinaryCrossentropy(from_logits=True) if loss is None else loss
    chosen = keras.losses.get(chosen)
    unreduced = chosen.call if isinstance(chosen, keras.losses.Loss) else chosen

    def each_row(labels: Any, logits: Any) -> Any:
        losses = unreduced(labels, logits)
        rows, shape = labels.shape[0], tuple(losses.shape)
        if shape not in ((rows,), (rows, 1)):
            raise ValueError(
                f"loss must give one value for each row, so that rows can be weighted. For {rows} "
                f"rows it gave the shape {shape}. Leave out any mean or sum over the batch."
            )
        return keras.ops.reshape(losses, (-1,))

    for label in (0, 1):
        columns = np.full((len(MARGINS), 1), label), (2 * label - 1) * MARGINS[:, None]
        tried = each_row(*(keras.ops.cast(each, keras.config.floatx()) for each in columns))
        falls = -np.diff(keras.ops.convert_to_numpy(tried))
        # A loss of probabilities is NaN, clipped flat or rising outside 0 to 1.
        if not ((falls >= 0).all() and falls[MARGINS[1:] == 0] > 0):
            raise ValueError(
                "loss gets logits, and must fall as a logit moves towards its label. This one "
                "seems to expect probabilities: give a Keras loss from_logits=True, or apply "
                "keras.ops.sigmoid to the logits in your function."
            )
    return each_row


def check_network(spare: Any, model: Any, width: int) -> None:
    """Check two results of one `build`. The weights of `spare` are overwritten."""
    if set(map(id, spare.trainable_variables)) & set(map(id, model.trainable_variables)):
        raise ValueError(
            "build must make new layers each time. These would carry what they learnt in one "
            "fold into the next."
        )
    random = np.random.default_rng(0)
    rows = random.normal(size=(16, width)).astype(keras.config.floatx())
    for _ in range(WEIGHT_DRAWS):
        output = spare(rows, training=False)
        if tuple(getattr(output, "shape", ())) != (len(rows), 1):
            raise ValueError("The network must give one logit for each row: end it in Dense(1).")
        if not (keras.ops.convert_to_numpy(output) >= 0).all():
            return
        for variable in spare.trainable_variables:
            variable.assign(random.normal(size=variable.shape).astype(variable.dtype))
    raise ValueError(
        "The network's output is never negative, so it is no logit. End it in Dense(1), with no "
        "sigmoid or other activation: KerasMLP applies the sigmoid."
    )
