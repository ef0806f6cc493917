"""Ask a fitted model for its scores, labels and probabilities, and check what comes back."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.pipeline import Pipeline

from harness.arrays import Floats
from harness.errors import StrategyError
from harness.locations import is_library
from harness.predictions import Predictions

METHODS = ("decision_function", "predict_proba", "predict")
# Slow models whose labels and probabilities are known to follow from their scores.
BY_LOGIT = {"HistGradientBoostingClassifier", "GradientBoostingClassifier"}
BY_PROBABILITY = {
    *("RandomForestClassifier", "ExtraTreesClassifier", "BalancedRandomForestClassifier"),
    *("VotingClassifier", "KNeighborsClassifier", "LGBMClassifier", "XGBClassifier"),
}


def transformed(steps: Iterable[Any], X: Any) -> Any:
    """Rows to be scored, after these fitted steps. Samplers leave them alone."""
    for step in steps:
        if step not in (None, "passthrough") and not hasattr(step, "fit_resample"):
            X = step.transform(X)
    return X


def scores_of(model: Any, X: Any) -> Floats:
    """`decision_function`, else `predict_proba`: probabilities can saturate and lose the order."""
    for method in METHODS[:2]:
        if hasattr(model, method):
            return _checked(getattr(model, method)(X), np.shape(X)[0], method)
    raise StrategyError(f"{type(model).__name__} has neither decision_function nor predict_proba.")


def predictions_of(model: Any, X: Any) -> Predictions:
    """All that the model says of these rows, in one pass over them where it offers that."""
    if isinstance(model, Pipeline) and _unaltered(model):
        *head, last = (step for _, step in model.steps)
        return predictions_of(last, transformed(head, X))
    rows, margin = np.shape(X)[0], hasattr(model, "decision_function")
    known = type(model).__name__ if _unaltered(model) else None
    if known and type(model).__module__.startswith("harness.") and hasattr(model, "answer"):
        scores, labels, probabilities = model.answer(X)
        scores = _checked(scores, rows, "The model")
    elif known in BY_LOGIT and model.loss == "log_loss":
        scores = scores_of(model, X)
        labels, probabilities = scores > 0, expit(scores)
    else:
        scores = scores_of(model, X)
        probabilities = None if margin else scores
        if margin and hasattr(model, "predict_proba"):
            probabilities = _checked(model.predict_proba(X), rows, "predict_proba")
        if known in BY_PROBABILITY and probabilities is not None:
            labels = _over_half(model, X, probabilities)
        else:
            labels = _checked(model.predict(X), rows, "predict")
    if not ((labels == 0) | (labels == 1)).all():
        raise StrategyError("predict returned labels other than 0 and 1.")
    return Predictions(scores, labels == 1, probabilities, margin)


def _over_half(model: Any, X: Any, probabilities: Floats) -> Any:
    """The labels. Where rounding could decide, the model itself is asked."""
    labels, close = probabilities > 0.5, np.flatnonzero(np.abs(probabilities - 0.5) < 1e-6)
    if len(close):
        labels[close] = model.predict(X.iloc[close] if hasattr(X, "iloc") else X[close]) == 1
    return labels


def _unaltered(model: object) -> bool:
    """Whether the model's ways of answering are all its library's own."""
    found = (vars(cls).get(name) for cls in type(model).__mro__ for name in METHODS)
    own = any(name in getattr(model, "__dict__", ()) for name in METHODS)
    codes = (getattr(getattr(method, "fn", method), "__code__", None) for method in found)
    return not own and all(is_library(code.co_filename) for code in codes if code)


def _checked(answer: Any, rows: int, method: str) -> Floats:
    values = np.asarray(answer, dtype=np.float64)
    if method == "decision_function" and values.shape == (rows, 2):
        values = values[:, 1] - values[:, 0]  # one output for each class, as Keras gives
    wanted = [(rows, 2)] if method == "predict_proba" else [(rows,), (rows, 1)]
    if values.shape not in wanted:
        raise StrategyError(f"{method} returned the shape {values.shape}, not {wanted[0]}.")
    values = np.ascontiguousarray(values.reshape(rows, -1)[:, -1])
    if bad := np.count_nonzero(~np.isfinite(values)):
        raise StrategyError(f"{method} returned NaN or infinity for {bad:,} of {rows:,} rows.")
    return values
