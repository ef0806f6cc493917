"""Ask a fitted model for its scores, labels and probabilities, and check what comes back."""

from typing import Any

import numpy as np

from harness.arrays import Flags, Floats
from harness.models import FastKNN, FastSVC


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
    scores = scores_of(model, X)
    probabilities = probabilities_of(model, X, scores)
    # Only these exact classes: a subclass may have a `predict` of its own.
    inner = getattr(model, "best_model_", model)
    if type(inner) is FastSVC:
        labels = inner.labels_from(scores)
    elif type(inner) is FastKNN:
        labels = inner.labels_from(np.column_stack([1 - scores, scores]))
    else:
        labels = _checked(model.predict(X), len(X), "predict")
    if not np.isin(labels, (0, 1)).all():
        raise ValueError("predict returned labels other than 0 and 1.")
    return scores, labels == 1, probabilities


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
