"""The pipeline that `Strategy.pipeline()` returns."""

from typing import Any, Self

import numpy as np
import pandas as pd
from imblearn.pipeline import Pipeline
from numpy.typing import ArrayLike

from harness.data.duplicates import find_duplicates
from harness.data.frames import as_frame
from harness.data.splits import SplitRules
from harness.errors import StrategyError
from harness.steps.estimators import Steps
from harness.steps.history import HistoryFeatures
from harness.steps.prepare import DefaultPreparation, learns_from_labels
from harness.steps.training import FitParams, FoldTrainer, ReusePolicy, is_native

# Each is the only step of its pipeline, and takes the same fit parameters for those that it holds.
FITS_PIPELINES = ("GridSearch", "EnsembleClassifier")


def fit_inputs(
    X: ArrayLike,
    y: ArrayLike | None,
    weight: str | None,
    seed: int,
    /,
    groups: ArrayLike | None = None,
    times: ArrayLike | None = None,
    gap: float = 0,
    sample_weight: ArrayLike | None = None,
) -> tuple[FoldTrainer, FitParams]:
    """Convert the arguments of a user's call to `fit`. `weight` is the strategy's column."""
    table = as_frame(X)
    if weight is None and sample_weight is not None:
        raise StrategyError("sample_weight would be ignored, as the strategy sets no `weight`.")
    if weight is not None and sample_weight is None:
        if weight not in table:
            raise StrategyError("`weight` names no column of X. Pass sample_weight to fit.")
        sample_weight = table[weight].to_numpy(float)
    stamps, weights = (None if a is None else np.asarray(a, float) for a in (times, sample_weight))
    codes = None if groups is None else pd.factorize(np.asarray(groups))[0]
    duplicates = find_duplicates(table) if groups is None and times is None else None
    trainer = FoldTrainer(table, np.arange(len(table)), np.asarray(y), None, seed)
    return trainer, FitParams(SplitRules(duplicates, codes, stamps, gap), weights)


class StrategyPipeline(Pipeline):
    """An imbalanced-learn pipeline that passes sample weights and validation rows to its model.

    Args:
        steps: As for any pipeline; so are `transform_input`, `memory` and `verbose`.
        weight: The column of training weights.
        validation: The fraction of rows to hold out for early stopping, before the first step.
        random_state: The seed of that split.
        history: The strategy's `history_features`. The pipeline takes them as columns of `X`, so
            fit it on `history.extend(data)`.

    That split, a search and the preparation's cross-fitting keep duplicates together. They, and any
    estimator's own `cv`, respect `groups`, or `times` and the label delay `gap`, if `fit` is given
    them.

    Example:
        >>> MyStrategy().pipeline().fit(data.X, data.y).get_feature_names_out()
    """

    def __init__(
        self,
        steps: Steps,
        *,
        weight: str | None = None,
        validation: float | None = None,
        random_state: int = 0,
        history: HistoryFeatures | None = None,
        transform_input: list[str] | None = None,
        memory: object = None,
        verbose: bool = False,
    ) -> None:
        super().__init__(steps, transform_input=transform_input, memory=memory, verbose=verbose)
        self.weight = weight
        self.validation = validation
        self.random_state = random_state
        self.history = history

    def fit(self, X: ArrayLike, y: ArrayLike | None = None, **params: Any) -> Self:
        name, first = self.steps[0]
        if type(first).__name__ in FITS_PIPELINES:
            first.fit(X, y, **{key.removeprefix(f"{name}__"): v for key, v in params.items()})
            return self
        if self.weight is None and not self.validation and not self._follows_split(X, y, params):
            super().fit(X, y, **params)
            return self
        trainer, fit_params = fit_inputs(X, y, self.weight, self.random_state, **params)
        trainer.fit(self, fit_params, ReusePolicy())
        return self

    def _follows_split(self, X: ArrayLike, y: ArrayLike | None, params: dict[str, Any]) -> bool:
        """Whether this fit needs more than `Pipeline.fit` does, and has no parameter for that."""
        if y is None or params.keys() - {"groups", "times", "gap"}:
            return False
        prepares = any(isinstance(step, DefaultPreparation) for _, step in self.steps)
        encodes = prepares and isinstance(X, pd.DataFrame) and learns_from_labels(X)
        return bool(params) or encodes or is_native(self)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> ArrayLike:
        """The names of the columns that reach the model."""
        for name in ("search", "prepare", "columns"):
            if name in self.named_steps:
                return np.asarray(self[name].get_feature_names_out())
        return np.asarray(super().get_feature_names_out(input_features))
