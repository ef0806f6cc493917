"""A hyperparameter search inside the training fold, with resampling inside each inner fold."""

import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import get_scorer
from sklearn.model_selection import ParameterGrid
from sklearn.pipeline import Pipeline
from sklearn.utils.metaestimators import available_if

from harness.arrays import Floats, Ints
from harness.data.splits import Fold, SplitRules
from harness.errors import StrategyError, StrategyWarning
from harness.models.svm.svc import FastSVC
from harness.sorted_scores import SortedScores
from harness.steps.estimators import Matrix, with_params
from harness.steps.fingerprint import fingerprint
from harness.steps.pipeline import fit_inputs
from harness.steps.predict import predict_scores
from harness.steps.training import (
    FitParams,
    FittedPipeline,
    FoldTrainer,
    ReusePolicy,
    step_positions,
)

Grid: TypeAlias = Mapping[str, object] | Sequence[Mapping[str, object]]

INNER_FOLDS = 3
HOLDOUT_FRACTIONS = (0.3, 0.2, 0.1)  # to try in turn, if no split by time into folds is usable


class FailedCandidateWarning(UserWarning):
    """A warning that the candidate with the hyperparameters in `params` raised an `error`."""

    def __init__(self, params: Mapping[str, object], error: Exception) -> None:
        super().__init__(f"The candidate {params} failed: {error}")
        self.params, self.error = params, error


def _if_pipeline_has(method: str) -> Callable[[Any], Any]:
    decorator: Callable[[Any], Any] = available_if(
        lambda self: hasattr(getattr(self, "best_", self.pipeline), method)
    )
    return decorator


def get_search(pipeline: Pipeline) -> "GridSearch | None":
    """A strategy's search, if its pipeline has one."""
    return pipeline[-1] if isinstance(pipeline[-1], GridSearch) else None


def without_search(pipeline: Pipeline) -> Pipeline:
    """A strategy's pipeline without its search, so with the hyperparameters as it declares them."""
    search = get_search(pipeline)
    return pipeline if search is None else search.pipeline


class GridSearch(ClassifierMixin, BaseEstimator):
    """A search like `GridSearchCV`, whose inner folds follow the rules of the outer split.

    Candidates that differ only in the model share each inner fold's preparation and resampling. One
    that fails gives a warning and cannot win. The inner folds keep duplicates together, and respect
    `groups`, or `times` and the label delay `gap`, if `fit` is given them.

    Args:
        pipeline: A strategy's pipeline.
        grid: Values by hyperparameter, or a list of such dicts. A bare key is the model's.
        scoring: A scikit-learn scorer or its name.
        random_state: The seed of the inner folds.
        drawn: The hyperparameters whose values in `grid` were drawn from a distribution.

    Attributes:
        best_params_: The hyperparameters of the best candidate.
        best_: The pipeline with those, refitted on all the rows.

    Example:
        >>> GridSearch(SmoteLR().pipeline(), {"C": [0.1, 1]}).fit(data.X, data.y).best_params_
    """

    def __init__(
        self,
        pipeline: Pipeline,
        grid: Grid,
        scoring: str | Callable[..., float] = "average_precision",
        random_state: int = 0,
        drawn: tuple[str, ...] = (),
    ) -> None:
        self.pipeline = pipeline
        self.grid = grid
        self.scoring = scoring
        self.random_state = random_state
        self.drawn = drawn

    def fit(self, X: ArrayLike, y: ArrayLike, **params: Any) -> Self:
        trainer, fit_params = fit_inputs(X, y, self.pipeline.weight, self.random_state, **params)
        self.train(trainer, fit_params, ReusePolicy())
        return self

    def train(
        self, trainer: FoldTrainer, fit_params: FitParams, reuse: ReusePolicy
    ) -> FittedPipeline:
        """Search within the trainer's training rows, then refit the best candidate on them all."""
        start, candidates = time.perf_counter(), list(ParameterGrid(self.grid))
        self.classes_ = np.unique(trainer.y)
        scores = self._cross_validate(candidates, trainer, fit_params, reuse)
        self.best_params_ = candidates[int(np.nanargmax(scores))]
        self.best_ = with_params(self.pipeline, self.best_params_)
        search_seconds = time.perf_counter() - start
        fitted = trainer.fit(self.best_, fit_params, reuse)
        return replace(fitted, seconds=fitted.seconds + search_seconds)

    @_if_pipeline_has("decision_function")
    def decision_function(self, X: ArrayLike) -> Matrix:
        return self.best_.decision_function(X)

    @_if_pipeline_has("predict_proba")
    def predict_proba(self, X: ArrayLike) -> Matrix:
        return self.best_.predict_proba(X)

    def predict(self, X: ArrayLike) -> Matrix:
        return self.best_.predict(X)

    def get_feature_names_out(self, input_features: object = None) -> ArrayLike:
        return np.asarray(self.best_.get_feature_names_out())

    def _cross_validate(
        self,
        candidates: list[dict[str, object]],
        outer: FoldTrainer,
        fit_params: FitParams,
        reuse: ReusePolicy,
    ) -> Floats:
        """Each candidate's score, summed over the inner folds, or NaN if it failed."""
        y = (outer.y == self.classes_[-1]).astype(int)
        scores = np.zeros(len(candidates))
        errors: dict[int, Exception] = {}
        groups = self._groups(candidates, reuse)
        for fold in tuning_folds(fit_params.rules, y, self.random_state):
            train, test = outer.train[fold.train], outer.train[fold.test]
            inner = FoldTrainer(outer.table, train, y[fold.train], test, outer.seed)
            inputs = inner, fit_params.subset(fold.train), reuse, y[fold.test]
            waiting = [[number for number in group if number not in errors] for group in groups]
            for group in filter(None, waiting):
                try:
                    # Only the best candidate's warnings matter, and its refit repeats them.
                    with warnings.catch_warnings(action="ignore"):
                        pipelines = [with_params(self.pipeline, candidates[n]) for n in group]
                        scores[group] += self._scores(pipelines, *inputs)
                except Exception as error:
                    if len(group) > 1:  # to find which of them fail
                        waiting += [[number] for number in group]
                    else:
                        errors[group[0]], scores[group] = error, np.nan
        if len(errors) == len(candidates):
            first = errors[0]
            why = first if isinstance(first, StrategyError) else type(first).__name__
            raise StrategyError(f"Every candidate in the grid failed. The first: {why}") from first
        for number, reason in sorted(errors.items()):
            warnings.warn(FailedCandidateWarning(candidates[number], reason), stacklevel=1)
        if len(candidates) > 1 and np.ptp(scores) == 0:
            text = "Every candidate in the grid scored the same. Check its keys for a misspelling."
            warnings.warn(text, StrategyWarning, stacklevel=1)
        return scores

    def _groups(self, candidates: list[dict[str, object]], reuse: ReusePolicy) -> list[list[int]]:
        """The candidates' numbers, with the support vector machines that differ only in C together.

        Those with equal steps before the model come in a row, so that the steps stay in the cache.
        """
        may_share = self.scoring == "average_precision" and reuse.libraries_unpatched
        may_share &= not (self.pipeline.weight or self.pipeline.validation)
        groups: dict[tuple[str, str], list[int]] = {}
        for number, candidate in enumerate(candidates):
            pipeline, key = with_params(self.pipeline, candidate), f"{number:09}"
            if may_share and type(pipeline[-1]) is FastSVC:
                without_c = fingerprint([pipeline.steps[:-1], pipeline[-1].set_params(C=None)])
                key = without_c.digest if without_c.lossless else key
            groups.setdefault((fingerprint(pipeline.steps[:-1]).digest, key), []).append(number)
        return [groups[key] for key in sorted(groups)]

    def _scores(
        self, group: list[Pipeline], inner: FoldTrainer, fit: FitParams, reuse: ReusePolicy, y: Ints
    ) -> list[float]:
        """The score of each of a group's pipelines on an inner fold's test rows, labelled `y`."""
        if len(group) > 1:
            positions, model = step_positions(group[0])
            before = [steps[n][1] for steps, n in positions]
            last = inner.fit_steps(before, reuse, rules=fit.rules)[-1]
            path = model.decision_path(last.X, last.y, [p[-1].C for p in group], last.held_out[0])
            if not np.isfinite(path).all():
                raise StrategyError("Its scores are not finite.")
            return [SortedScores.of(y, scores).average_precision() for scores in path]
        fitted = inner.fit(group[0], fit, reuse)
        if self.scoring == "average_precision":
            scores = predict_scores(fitted.model, fitted.test)
            return [SortedScores.of(y, scores).average_precision()]
        if not np.isfinite(score := get_scorer(self.scoring)(fitted.model, fitted.test, y)):
            raise StrategyError("Its score is not finite.")
        return [float(score)]


def tuning_folds(rules: SplitRules, y: Ints, seed: int) -> list[Fold]:
    """The search's folds: three, or two if one of three would lack a class.

    A split by time then falls back on those of the three that have both classes, on one holdout of
    the latest rows, and lastly on all of these again without the label delay.
    """
    splits = [rules.folds(y, INNER_FOLDS, seed)]
    if not all(fold.has_both_classes(y) for fold in splits[0]):
        splits.append(rules.folds(y, 2, seed))
        if rules.times is not None:
            splits.append([fold for fold in splits[0] if fold.has_both_classes(y)])
            splits += [[rules.set_aside(y, fraction, seed)] for fraction in HOLDOUT_FRACTIONS]
    for folds in filter(None, splits):
        if all(fold.has_both_classes(y) for fold in folds):
            return folds
    if rules.label_delay:
        folds = tuning_folds(replace(rules, label_delay=0), y, seed)
        text = "The training fold is too short for --gap, so the search ignores the label delay."
        warnings.warn(text, StrategyWarning, stacklevel=1)
        return folds
    cause = f"has too few positives ({y.sum():,})"
    if rules.times is not None or rules.groups is not None:
        cause = f"has its {y.sum():,} positives in too few groups or timestamps"
    raise StrategyError(f"This training fold {cause} to be split for the search.")
