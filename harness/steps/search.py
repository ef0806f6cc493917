"""A grid search inside the training fold, with resampling inside each inner fold."""

import time
import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import get_scorer
from sklearn.model_selection import ParameterGrid
from sklearn.utils.metaestimators import available_if

from harness.arrays import Floats, Ints
from harness.data.frames import as_frame
from harness.data.splits import Fold, SplitRules
from harness.errors import StrategyError, StrategyWarning
from harness.sorted_scores import SortedScores
from harness.steps.estimators import configured
from harness.steps.fingerprint import fingerprint
from harness.steps.pipeline import fit_params_for
from harness.steps.predict import scores_of
from harness.steps.step_cache import ReusePolicy
from harness.steps.training import FitParams, FittedPipeline, FoldTrainer

INNER_FOLDS = 3
LATEST_SHARES = (0.3, 0.2, 0.1)


class FailedCandidateWarning(UserWarning):
    """One `choice` of a grid raised an `error`, and cannot win."""

    def __init__(self, choice: Mapping[str, Any], error: Exception) -> None:
        super().__init__(f"The choice {choice} failed: {error}")
        self.choice, self.error = choice, error


def _has(method: str) -> Callable[[Any], Any]:
    only_then: Callable[[Any], Any] = available_if(
        lambda self: hasattr(getattr(self, "best_", self.pipeline), method)
    )
    return only_then


def search_in(pipeline: Any) -> "GridSearch | None":
    """A strategy's search, if its pipeline has one."""
    return pipeline[-1] if isinstance(pipeline[-1], GridSearch) else None


def untuned(pipeline: Any) -> Any:
    """A strategy's pipeline without its search, so with its model's own parameters."""
    search = search_in(pipeline)
    return pipeline if search is None else search.pipeline


class GridSearch(ClassifierMixin, BaseEstimator):
    """Fits `pipeline` with the choice from `grid` that scores best on inner folds.

    Choices that differ only in the model share each inner fold's preparation and resampling. A
    choice that fails is warned about and cannot win. The inner folds keep copies together, and
    respect `groups`, or `times` and `gap`, if `fit` is given them.

    Args:
        pipeline: A strategy's pipeline.
        grid: Values by parameter, or a list of such dicts. A bare key is the model's.
        scoring: A scikit-learn scorer or its name.
        random_state: The seed of the inner folds.
        drawn: The parameters whose values in `grid` were drawn from a distribution.

    Example:
        >>> GridSearch(SmoteLR().pipeline(), {"C": [0.1, 1]}).fit(data.X, data.y).best_params_
    """

    def __init__(
        self,
        pipeline: Any,
        grid: Any,
        scoring: Any = "average_precision",
        random_state: int = 0,
        drawn: tuple[str, ...] = (),
    ) -> None:
        self.pipeline = pipeline
        self.grid = grid
        self.scoring = scoring
        self.random_state = random_state
        self.drawn = drawn

    def fit(self, X: Any, y: Any, **params: Any) -> Self:
        X = as_frame(X)
        training = FoldTrainer(X, np.arange(len(X)), np.asarray(y), None, self.random_state)
        self.train(training, fit_params_for(X, self.pipeline.weight, **params), ReusePolicy())
        return self

    def train(
        self, training: FoldTrainer, fit_params: FitParams, reuse: ReusePolicy
    ) -> FittedPipeline:
        """Search within the training rows, then fit the best choice on all of them."""
        start, choices = time.perf_counter(), list(ParameterGrid(self.grid))
        self.classes_ = np.unique(training.y)
        scores = self._score_choices(choices, training, fit_params, reuse)
        self.best_params_ = choices[int(np.nanargmax(scores))]
        self.best_, searched = configured(self.pipeline, self.best_params_), time.perf_counter()
        trained = training.fit(self.best_, fit_params, reuse)
        return replace(trained, seconds=trained.seconds + searched - start)

    @_has("decision_function")
    def decision_function(self, X: Any) -> Any:
        return self.best_.decision_function(X)

    @_has("predict_proba")
    def predict_proba(self, X: Any) -> Any:
        return self.best_.predict_proba(X)

    def predict(self, X: Any) -> Any:
        return self.best_.predict(X)

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        return self.best_.get_feature_names_out()

    def _score_choices(
        self,
        choices: list[dict[str, Any]],
        outer: FoldTrainer,
        fit_params: FitParams,
        reuse: ReusePolicy,
    ) -> Floats:
        heads = [fingerprint(configured(self.pipeline, each).steps[:-1]).digest for each in choices]
        positive = (outer.y == self.classes_[-1]).astype(int)
        scores = np.zeros(len(choices))
        errors: dict[int, Exception] = {}
        for fold in inner_folds(fit_params.rules, positive, self.random_state):
            train, test = fold.train, fold.test
            inner = FoldTrainer(
                outer.table, outer.train[train], positive[train], outer.train[test], outer.seed
            )
            among = fit_params.among(train)
            for number in sorted(set(range(len(choices))) - set(errors), key=heads.__getitem__):
                try:
                    # Only the winner's warnings matter, and its last fit repeats them.
                    with warnings.catch_warnings(action="ignore"):
                        pipeline = configured(self.pipeline, choices[number])
                        trained = inner.fit(pipeline, among, reuse)
                        scores[number] += self._score(trained, positive[test])
                except Exception as error:
                    errors[number], scores[number] = error, np.nan
        if len(errors) == len(choices):
            cause = errors[0] if isinstance(errors[0], StrategyError) else type(errors[0]).__name__
            raise StrategyError(f"Every choice in the grid failed. The first: {cause}") from errors[
                0
            ]
        for number, reason in sorted(errors.items()):
            warnings.warn(FailedCandidateWarning(choices[number], reason), stacklevel=1)
        if len(choices) > 1 and np.ptp(scores) == 0:
            text = "Every choice in the grid scored the same. Check its keys for a misspelling."
            warnings.warn(text, StrategyWarning, stacklevel=1)
        return scores

    def _score(self, trained: FittedPipeline, y: Ints) -> float:
        if self.scoring == "average_precision":
            return SortedScores.of(y, scores_of(trained.model, trained.test)).average_precision()
        if not np.isfinite(score := get_scorer(self.scoring)(trained.model, trained.test, y)):
            raise StrategyError("Its score is not finite.")
        return float(score)


def inner_folds(rules: SplitRules, y: Ints, seed: int) -> list[Fold]:
    """Three folds, or else two. In time, a gap may leave only some, or one on the latest rows."""
    layouts = [rules.folds(y, INNER_FOLDS, seed)]
    if not all(fold.has_both_classes(y) for fold in layouts[0]):
        layouts.append(rules.folds(y, 2, seed))
        if rules.times is not None:
            layouts.append([fold for fold in layouts[0] if fold.has_both_classes(y)])
            layouts += [[rules.set_aside(y, share, seed)] for share in LATEST_SHARES]
    for folds in filter(None, layouts):
        if all(fold.has_both_classes(y) for fold in folds):
            return folds
    if rules.gap:
        folds = inner_folds(replace(rules, gap=0), y, seed)
        text = "The training fold is too short for --gap, so the search's own folds leave none."
        warnings.warn(text, StrategyWarning, stacklevel=1)
        return folds
    cause = f"has too few positives ({y.sum():,})"
    if rules.times is not None or rules.groups is not None:
        cause = f"has its {y.sum():,} positives in too few groups or moments"
    raise StrategyError(f"This training fold {cause} to be split for the search.")
