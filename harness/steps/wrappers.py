"""Thin shells that fit a user's transformer or outlier detector into a pipeline."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin

from harness.arrays import Floats, Ints


def fit_transform(transformer: Any, X: Any, y: Any) -> Any:
    """Fit a step and transform its training rows, as a pipeline would."""
    if hasattr(transformer, "fit_transform"):
        return transformer.fit_transform(X, y)
    return transformer.fit(X, y).transform(X)


class CustomPreparation(TransformerMixin, BaseEstimator):
    """A strategy's `prepare`. imbalanced-learn allows no pipeline as a bare step of another.

    Args:
        transformer: It is fitted in place, as a pipeline's steps are.

    Example:
        >>> CustomPreparation(make_pipeline(SimpleImputer(), StandardScaler()))
    """

    wraps = "transformer"

    def __init__(self, transformer: Any) -> None:
        self.transformer = transformer

    def fit(self, X: Any, y: Any = None) -> Self:
        self.fit_transform(X, y)
        return self

    def fit_transform(self, X: Any, y: Any = None, **_: Any) -> Any:
        self.fitted_ = True
        return fit_transform(self.transformer, X, y)

    def transform(self, X: Any) -> Any:
        return self.transformer.transform(X)

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        return self.transformer.get_feature_names_out()


class OutlierClassifier(ClassifierMixin, BaseEstimator):
    """An outlier detector as a classifier. Its own sign and labels favour the ordinary rows.

    Args:
        detector: Such as `IsolationForest`, or a pipeline that ends in one.

    Example:
        >>> OutlierClassifier(IsolationForest()).fit(X, y).predict(X)  # 1 for an outlier
    """

    wraps = "detector"

    def __init__(self, detector: Any) -> None:
        self.detector = detector

    def fit(self, X: Any, y: Any, **extras: Any) -> Self:
        self.classes_ = np.unique(y)
        self.detector.fit(X, y, **extras)  # detectors ignore y, but steps before one may need it
        return self

    def decision_function(self, X: Any) -> Floats:
        return -np.asarray(self.detector.decision_function(X))

    def predict(self, X: Any) -> Ints:
        labels: Ints = self.classes_[(self.detector.predict(X) == -1).astype(int)]
        return labels
