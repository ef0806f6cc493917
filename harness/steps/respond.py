"""Ask a fitted model for its scores, labels and probabilities, and check what comes back."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy
from functools import cache
from typing import Any

import numpy as np

from harness.arrays import Flags, Floats

# The last is how scikit-learn's boosting models reach both of the others.
SCORING = ("decision_function", "predict_proba", "_raw_predict")


def scores_of(model: Any, X: Any) -> Floats:
    """`decision_function`, else `predict_proba`: probabilities can saturate and lose the order."""
    if hasattr(model, "decision_function"):
        return _checked(model.decision_function(X), len(X), "decision_function")
    if hasattr(model, "predict_proba"):
        return _checked(model.predict_proba(X), len(X), "predict_proba")
    raise TypeError(f"{type(model).__name__} has neither decision_function nor predict_proba.")


def probabilities_of(model: Any, X: Any, scores: Floats) -> Floats | None:
    if not hasattr(model, "predict_proba"):
        return None
    if not hasattr(model, "decision_function"):
        return scores
    return _checked(model.predict_proba(X), len(X), "predict_proba")


def respond(model: Any, X: Any) -> tuple[Floats, Flags, Floats | None]:
    """The scores, the model's own labels, and the probabilities if it has any."""
    with _one_pass(model, X):
        scores = scores_of(model, X)
        probabilities = probabilities_of(model, X, scores)
        labels = _checked(model.predict(X), len(X), "predict")
    if not np.isin(labels, (0, 1)).all():
        raise ValueError("predict returned labels other than 0 and 1.")
    return scores, labels == 1, probabilities


@contextmanager
def _one_pass(model: Any, X: Any) -> Iterator[None]:
    """Remember the model's scores for `X`, as its own `predict` will most likely ask for them."""

    def remembering(method: Callable[..., Any]) -> Callable[..., Any]:
        first = cache(lambda: method(X))

        def call(rows: Any, *more: Any, **named: Any) -> Any:
            same = rows is X and not more and not named
            return copy(first()) if same else method(rows, *more, **named)

        return call

    attributes = getattr(model, "__dict__", {})
    names = [name for name in SCORING if hasattr(model, name) and name not in attributes]
    attributes.update({name: remembering(getattr(model, name)) for name in names})
    try:
        yield
    finally:
        for name in names:
            del attributes[name]


def _checked(answer: Any, rows: int, method: str) -> Floats:
    values = np.asarray(answer, dtype=np.float64)
    wanted = [(rows, 2)] if method == "predict_proba" else [(rows,), (rows, 1)]
    if values.shape not in wanted:
        raise ValueError(
            f"{method} returned the shape {values.shape}, where {wanted[0]} is needed."
        )
    values = np.ascontiguousarray(values.reshape(rows, -1)[:, -1])
    if bad := np.count_nonzero(~np.isfinite(values)):
        raise ValueError(f"{method} returned NaN or infinity for {bad:,} of {rows:,} rows.")
    return values
