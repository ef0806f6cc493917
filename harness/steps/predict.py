"""Get a fitted model's scores, labels and probabilities, and check their shapes and values."""

from collections.abc import Iterable

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline

from harness.arrays import Bools, Floats
from harness.errors import StrategyError
from harness.locations import is_library
from harness.predictions import Predictions
from harness.steps.estimators import Matrix, is_catboost

METHODS = ("decision_function", "predict_proba", "predict")
# Slow models whose labels and probabilities are known to follow from their scores.
LOGIT_MODELS = {"HistGradientBoostingClassifier", "GradientBoostingClassifier"}
PROBABILITY_MODELS = {
    *("RandomForestClassifier", "ExtraTreesClassifier", "BalancedRandomForestClassifier"),
    *("VotingClassifier", "KNeighborsClassifier", "LGBMClassifier", "XGBClassifier"),
}


def transformed(steps: Iterable[BaseEstimator], X: Matrix) -> Matrix:
    """Pass rows through fitted steps, skipping samplers as a pipeline does when it predicts."""
    for step in steps:
        if step not in (None, "passthrough") and not hasattr(step, "fit_resample"):
            X = step.transform(X)
    return X


def predict_scores(model: BaseEstimator, X: Matrix) -> Floats:
    """Scores from `decision_function`, else from `predict_proba`, which can saturate into ties."""
    for method in METHODS[:2]:
        if hasattr(model, method):
            return _checked(_call(model, method, X), np.shape(X)[0], method)
    raise StrategyError(f"{type(model).__name__} has neither decision_function nor predict_proba.")


def predict_all(model: BaseEstimator, X: Matrix) -> Predictions:
    """The model's scores, labels and probabilities, in one pass over the rows where possible."""
    if isinstance(model, Pipeline) and _uses_library_methods(model):
        *steps, last = (step for _, step in model.steps)
        return predict_all(last, transformed(steps, X))
    rows, margin = np.shape(X)[0], hasattr(model, "decision_function")
    name = type(model).__name__ if _uses_library_methods(model) else None
    if name and type(model).__module__.startswith("harness.") and hasattr(model, "answer"):
        scores, labels, probabilities = model.answer(X)
        scores = _checked(scores, rows, "The model")
    elif name in LOGIT_MODELS and model.loss == "log_loss":
        scores = predict_scores(model, X)
        labels, probabilities = scores > 0, expit(scores)
    else:
        scores = predict_scores(model, X)
        probabilities = None if margin else scores
        if margin and hasattr(model, "predict_proba"):
            probabilities = _checked(model.predict_proba(X), rows, "predict_proba")
        if name in PROBABILITY_MODELS and probabilities is not None:
            labels = _labels_from(model, X, probabilities)
        else:
            labels = _checked(_call(model, "predict", X), rows, "predict")
    if not ((labels == 0) | (labels == 1)).all():
        raise StrategyError("predict returned labels other than 0 and 1.")
    return Predictions(scores, labels == 1, probabilities, margin)


def _call(model: BaseEstimator, method: str, X: Matrix) -> object:
    if is_catboost(model) and _uses_library_methods(model):  # it would predict on every core
        return getattr(model, method)(X, thread_count=model.get_params().get("thread_count", -1))
    return getattr(model, method)(X)


def _labels_from(model: BaseEstimator, X: Matrix, probabilities: Floats) -> Bools:
    """Threshold the probabilities at 0.5. Where rounding could decide, call `predict`."""
    labels, close = probabilities > 0.5, np.flatnonzero(np.abs(probabilities - 0.5) < 1e-6)
    if len(close):
        labels[close] = model.predict(X.iloc[close] if hasattr(X, "iloc") else X[close]) == 1
    return labels


def _uses_library_methods(model: object) -> bool:
    """Whether the user has overridden none of the model's prediction methods."""
    found = (vars(cls).get(name) for cls in type(model).__mro__ for name in METHODS)
    patched = any(name in getattr(model, "__dict__", ()) for name in METHODS)
    # `available_if` hides a method in a descriptor, which has it as `__wrapped__`.
    functions = (m if hasattr(m, "__code__") else getattr(m, "__wrapped__", None) for m in found)
    codes = (getattr(function, "__code__", None) for function in functions)
    return not patched and all(is_library(code.co_filename) for code in codes if code)


def _checked(output: object, rows: int, method: str) -> Floats:
    values = np.asarray(output, dtype=np.float64)
    if method == "decision_function" and values.shape == (rows, 2):
        values = values[:, 1] - values[:, 0]  # one output for each class, as Keras gives
    expected = [(rows, 2)] if method == "predict_proba" else [(rows,), (rows, 1)]
    if values.shape not in expected:
        raise StrategyError(f"{method} returned the shape {values.shape}, not {expected[0]}.")
    values = np.ascontiguousarray(values.reshape(rows, -1)[:, -1])
    if bad := np.count_nonzero(~np.isfinite(values)):
        raise StrategyError(f"{method} returned NaN or infinity for {bad:,} of {rows:,} rows.")
    return values
