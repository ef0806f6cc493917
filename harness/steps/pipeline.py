"""The pipeline that a strategy becomes."""

from typing import Any, Self

import numpy as np
import pandas as pd
from imblearn.pipeline import Pipeline

from harness.arrays import Floats, Ints
from harness.data.duplicates import find_duplicates
from harness.data.frames import as_frame
from harness.data.splits import SplitRules
from harness.errors import StrategyError
from harness.steps.step_cache import ReusePolicy
from harness.steps.training import FitParams, FoldTrainer


def fit_params_for(
    X: pd.DataFrame,
    weight: str | None,
    groups: Ints | None = None,
    times: Floats | None = None,
    gap: float = 0,
    sample_weight: Floats | None = None,
) -> FitParams:
    """The guidance that a caller's fit parameters give, with weights from `X` by default."""
    if weight is not None and sample_weight is None:
        if weight not in X:
            raise StrategyError("`weight` names no column of X. Pass sample_weight to fit.")
        sample_weight = X[weight].to_numpy(float)
    times, weights = (None if a is None else np.asarray(a, float) for a in (times, sample_weight))
    groups = None if groups is None else pd.factorize(np.asarray(groups))[0]
    duplicates = find_duplicates(X) if groups is None and times is None else None
    return FitParams(SplitRules(duplicates, groups, times, gap), weights)


class StrategyPipeline(Pipeline):
    """An imbalanced-learn pipeline that also carries weights and early-stopping rows to its model.

    Args:
        steps: As for any pipeline; so are `transform_input`, `memory` and `verbose`.
        weight: The column of training weights.
        validation: The share of the rows to hold out before the first step. It keeps copies
            together, and respects the `groups`, or the `times` and `gap`, that `fit` is given.
        random_state: The seed of that split.

    Example:
        >>> MyStrategy().pipeline().fit(data.X, data.y).get_feature_names_out()
    """

    def __init__(
        self,
        steps: list[tuple[str, Any]],
        *,
        weight: str | None = None,
        validation: float | None = None,
        random_state: int = 0,
        transform_input: Any = None,
        memory: Any = None,
        verbose: bool = False,
    ) -> None:
        super().__init__(steps, transform_input=transform_input, memory=memory, verbose=verbose)
        self.weight = weight
        self.validation = validation
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        if self.weight is None and not self.validation:
            super().fit(X, y, **params)
            return self
        X = as_frame(X)
        training = FoldTrainer(X, np.arange(len(X)), np.asarray(y), None, self.random_state)
        training.fit(self, fit_params_for(X, self.weight, **params), ReusePolicy())
        return self

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """The names of the columns that reach the model."""
        for name in ("search", "prepare", "columns"):
            if name in self.named_steps:
                return self[name].get_feature_names_out()
        return super().get_feature_names_out(input_features)
