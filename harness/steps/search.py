"""A grid search inside the training fold, with resampling inside each inner fold."""

import warnings
from collections.abc import Callable
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.metrics import get_scorer
from sklearn.model_selection import ParameterGrid
from sklearn.utils.metaestimators import available_if

from harness.arrays import Floats, Ints
from harness.data.dataset import copy_numbers
from harness.data.splits import Fold, Scheme
from harness.ranking import Ranked
from harness.read.sources import as_frame
from harness.steps.chain import Chain
from harness.steps.respond import scores_of

INNER_FOLDS = 3


def _has(method: str) -> Callable[[Any], Any]:
    only_then: Callable[[Any], Any] = available_if(
        lambda self: hasattr(getattr(self, "best_", self.pipeline), method)
    )
    return only_then


def configured(pipeline: Any, choice: dict[str, Any]) -> Any:
    """A copy of `pipeline` with one choice from a grid, keyed as a strategy writes it."""
    copy = clone(pipeline)
    for key, value in sorted(choice.items(), key=lambda item: item[0].count("__")):
        copy.set_params(**{_address(copy, key): clone(value, safe=False)})
    return copy


def untuned(pipeline: Any) -> Any:
    """A strategy's pipeline without its search, so with its model's own parameters."""
    return pipeline[-1].pipeline if isinstance(pipeline[-1], Search) else pipeline


def _address(pipeline: Any, key: str) -> str:
    samplers = [name for name in pipeline.named_steps if name.startswith("sampler")]
    step, *rest = key.split("__", 1)
    if step in samplers:
        return "__".join([step, "sampler", *rest])
    known = pipeline.get_params()
    for address in (key, f"prepare__{key}", f"model__{key}"):
        if address in known:
            return address
    raise ValueError(
        f"The grid's {key!r} is not a parameter of the model. Write sampler__NAME or scaler__NAME "
        "for a parameter of those."
    )


class Search(ClassifierMixin, BaseEstimator):
    """Fits `pipeline` with the choice from `grid` that scores best on inner folds.

    Choices that differ only in the model share each inner fold's preparation and resampling. A
    choice that fails is warned about and cannot win. The inner folds keep copies together, and
    respect `groups` or `times` if `fit` is given them.
    """

    def __init__(
        self, pipeline: Any, grid: Any, scoring: Any = "average_precision", random_state: int = 0
    ) -> None:
        self.pipeline = pipeline
        self.grid = grid
        self.scoring = scoring
        self.random_state = random_state

    def fit(
        self,
        X: Any,
        y: Any,
        groups: Ints | None = None,
        times: Floats | None = None,
        gap: float = 0,
    ) -> Self:
        X = as_frame(X)
        self.classes_, codes = np.unique(y, return_inverse=True)
        scheme = Scheme(copy_numbers(X, codes), groups, times, gap)
        splits = (scheme.split(codes, count, self.random_state) for count in (INNER_FOLDS, 2))
        folds = next(filter(None, splits), None)
        if folds is None:
            raise ValueError("This training fold has too few positives to be split for the search.")
        choices = list(ParameterGrid(self.grid))
        scores = self._score_choices(choices, X, codes, folds)
        self.best_params_ = choices[int(np.nanargmax(scores))]
        self.best_ = configured(self.pipeline, self.best_params_).fit(X, y)
        return self

    @_has("decision_function")
    def decision_function(self, X: Any) -> Any:
        return self.best_.decision_function(X)

    @_has("predict_proba")
    def predict_proba(self, X: Any) -> Any:
        return self.best_.predict_proba(X)

    def predict(self, X: Any) -> Any:
        return self.best_.predict(X)

    def _score_choices(
        self, choices: list[dict[str, Any]], X: pd.DataFrame, y: Ints, folds: list[Fold]
    ) -> Floats:
        heads = [
            repr([item for item in choice.items() if item[0].startswith(("sampler", "scaler"))])
            for choice in choices
        ]
        scores = np.zeros(len(choices))
        errors: dict[int, Exception] = {}
        for fold in folds:
            chain = Chain(X.iloc[fold.train], y[fold.train], X.iloc[fold.test], self.random_state)
            for number in sorted(set(range(len(choices))) - set(errors), key=heads.__getitem__):
                try:
                    *head, model = configured(self.pipeline, choices[number]).named_steps.values()
                    stage = chain.run(head, heads[number])
                    # Only the winner's warnings matter, and its last fit repeats them.
                    with warnings.catch_warnings(action="ignore"):
                        model.fit(stage.X, stage.y)
                    scores[number] += self._score(model, stage.test, y[fold.test])
                except Exception as error:
                    errors[number], scores[number] = error, np.nan
        if len(errors) == len(choices):
            raise ValueError(
                f"Every choice in the grid failed. The first: {errors[0]}"
            ) from errors[0]
        for number, reason in sorted(errors.items()):
            warnings.warn(f"The choice {choices[number]} failed: {reason}", stacklevel=1)
        return scores

    def _score(self, model: Any, X: Any, y: Ints) -> float:
        if self.scoring == "average_precision":
            return Ranked.of(y, scores_of(model, X)).average_precision()
        if not np.isfinite(score := get_scorer(self.scoring)(model, X, y)):
            raise ValueError("Its score is not finite.")
        return float(score)
