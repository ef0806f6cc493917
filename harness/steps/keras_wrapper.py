"""Keras's scikit-learn wrapper, mended. It is imported only for a strategy that uses that."""

import copy
from typing import Any, Self

import keras

from harness.steps.estimators import Matrix


class SKLearnClassifier(keras.wrappers.SKLearnClassifier):
    """A wrapper whose `fit_kwargs` survive `clone`, and do not keep the validation rows."""

    requires = ("keras",)
    fit_kwargs: dict[str, Any] | None

    def __sklearn_clone__(self) -> Self:
        cloned: Self = super().__sklearn_clone__()
        cloned.fit_kwargs = copy.deepcopy(self.fit_kwargs)
        return cloned

    def fit(self, X: Matrix, y: Matrix, **kwargs: Any) -> Self:
        given, self.fit_kwargs = self.fit_kwargs, dict(self.fit_kwargs or {})
        try:
            super().fit(X, y, **kwargs)  # which adds `kwargs` to `fit_kwargs`
        finally:
            self.fit_kwargs = given
        return self
