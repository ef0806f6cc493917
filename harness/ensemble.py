"""`Ensemble`, which users subclass, and the estimator that its pipeline and its export hold."""

import importlib.util
import sys
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self, TypeGuard

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin

from harness.arrays import Bools, Floats, Ints
from harness.data.frames import as_frame
from harness.errors import StrategyError, StrategyWarning, did_you_mean
from harness.locations import BUNDLED_STRATEGIES
from harness.steps.assemble import history_of
from harness.steps.ensemble import LARGE_ROWS, WeightedMean, fit_name, inner_folds
from harness.steps.estimators import clone_any
from harness.steps.history import HistoryFeatures
from harness.steps.pipeline import StrategyPipeline, fit_inputs
from harness.steps.predict import predict_scores
from harness.steps.search import get_search, without_search
from harness.steps.training import FoldTrainer, ReusePolicy
from harness.strategy import DEFINED, Strategy, has_model


class Ensemble(Strategy):
    """A strategy that learns a weighted mean of other strategies' calibrated scores.

    The weights are learnt inside each training fold. A member that fails, or lacks a library, is
    left out with a warning.

    Attributes:
        members: Strategy classes, or the names of bundled strategies and of your own. An ensemble
            among them stands for its members.

    Example:
        >>> class Mine(Ensemble):
        ...     members = ["baseline-lr", "undersample-forest", MyBoosting]
    """

    members: Sequence[str | type[Strategy]] | None = None

    def pipeline(self) -> StrategyPipeline:
        """A new pipeline whose one step, "model", is an `EnsembleClassifier` of the members."""
        members = []
        for name, cls in _member_classes(type(self)).items():
            try:
                members.append((name, pipeline_of(cls, self.seed)))
            except ImportError as error:
                _warn_left_out(name, error)
        history = HistoryFeatures.union(each.history for _, each in members)
        model = EnsembleClassifier(members, self.seed)
        return StrategyPipeline([("model", model)], history=history)


def pipeline_of(cls: type[Strategy], seed: int) -> StrategyPipeline:
    """A strategy's pipeline, also if the class builds its own."""
    strategy = cls(seed)
    built = strategy.pipeline()
    pipeline = built if isinstance(built, StrategyPipeline) else StrategyPipeline(built.steps)
    pipeline.history = pipeline.history or history_of(strategy)
    return pipeline


def is_runnable(item: object) -> TypeGuard[type[Strategy]]:
    """Whether this is a strategy class with a model or members, and so is not only a base."""
    if not (isinstance(item, type) and issubclass(item, Strategy)):
        return False
    return has_model(item) or (issubclass(item, Ensemble) and item.members is not None)


def listed_members(cls: Any) -> list[str | type[Strategy]]:
    """An ensemble's members, with those of a nested ensemble in its place."""
    if not isinstance(cls.members, list | tuple) or not cls.members:
        raise StrategyError("`members` must be a list of strategy classes or names.")
    found: list[str | type[Strategy]] = []
    for number, member in enumerate(cls.members, 1):
        if isinstance(member, str) and member:
            found.append(member)
        elif is_runnable(member):
            found += listed_members(member) if issubclass(member, Ensemble) else [member]
        else:
            raise StrategyError(
                f"Member {number} is not a strategy. Give a strategy's name, or a subclass of "
                "Strategy that has a model."
            )
    return found


def _member_classes(cls: type[Strategy]) -> dict[str, type[Strategy]]:
    """The members by name, for use outside a run, where nothing has been collected."""
    waiting, found, seen = listed_members(cls), dict[str, type[Strategy]](), {cls.name}
    known: dict[str, type[Strategy]] = {}
    if any(isinstance(member, str) for member in waiting):
        for each in filter(is_runnable, _known_classes()):
            known |= {each.__name__: each, each.name: each, **each.variants()}
    for member in waiting:
        if isinstance(member, str) and member not in known:
            raise StrategyError(f"No strategy is called {member!r}. {did_you_mean(member, known)}")
        named = known[member] if isinstance(member, str) else member
        if not issubclass(named, Ensemble):
            found |= named.variants()
        elif named.name not in seen:
            seen.add(named.name)
            waiting += listed_members(named)
    return found


def _known_classes() -> Iterator[type[Strategy]]:
    """The strategies of the bundled files, of ./strategies, and then those that are in memory."""
    start, path = len(DEFINED), list(sys.path)
    for folder in (BUNDLED_STRATEGIES, Path("strategies").resolve()):
        sys.path.append(str(folder))
        for file in sorted(folder.glob("[!_.]*.py")):
            spec = importlib.util.spec_from_file_location(f"harness_member_{file.stem}", file)
            assert spec is not None
            assert spec.loader is not None
            sys.modules[spec.name] = importlib.util.module_from_spec(spec)
            with suppress(Exception):  # a broken file matters only if it holds a member
                spec.loader.exec_module(sys.modules[spec.name])
    sys.path[:] = path
    loaded = DEFINED[start:]
    del DEFINED[start:]
    yield from (*loaded, *DEFINED)


def _warn_left_out(name: str, error: Exception) -> None:
    text = f"The ensemble leaves out {name}: {type(error).__name__}"
    warnings.warn(text, StrategyWarning, stacklevel=1)


class EnsembleClassifier(ClassifierMixin, BaseEstimator):
    """A weighted mean of several pipelines' calibrated scores.

    `fit` learns the weights on inner folds, whose fits are averaged to score new rows. By time or
    on large data, the members are refitted instead. The folds keep duplicates together, and respect
    `groups`, or `times` and the label delay `gap`, if given.

    Args:
        members: (name, pipeline) pairs, where each pipeline is a strategy's.
        random_state: The seed of the inner folds.

    Attributes:
        members_: The fitted pipelines of the members with weight, as "name", "name, fit 2", ...
        weights_: Those members' weights, which sum to 1.
        mean_: The weights with each member's calibration, and the threshold of `predict`.
    """

    def __init__(
        self, members: Sequence[tuple[str, StrategyPipeline]] = (), random_state: int = 0
    ) -> None:
        self.members = members
        self.random_state = random_state

    @classmethod
    def of_fitted(cls, members: Mapping[str, StrategyPipeline], mean: WeightedMean) -> Self:
        """An ensemble of members that were fitted on 0/1 labels, with weights learnt elsewhere."""
        ensemble = cls(list(members.items()))
        ensemble.classes_, ensemble.members_, ensemble.mean_ = np.arange(2), dict(members), mean
        return ensemble

    def fit(self, X: ArrayLike, y: ArrayLike, **params: Any) -> Self:
        table, seed = as_frame(X), self.random_state
        self.classes_, labels = np.unique(np.asarray(y), return_inverse=True)

        def fitted(member: StrategyPipeline, rows: Ints) -> StrategyPipeline:
            member, trainer = clone_any(member), FoldTrainer(table, rows, labels[rows], None, seed)
            weight = without_search(member).weight
            given = {k: v for k, v in params.items() if weight or k != "sample_weight"}
            fit_params = fit_inputs(table, labels, weight, seed, **given)[1].subset(rows)
            if search := get_search(member):
                search.train(trainer, fit_params, ReusePolicy())
            else:
                trainer.fit(member, fit_params, ReusePolicy())
            return member

        splitting = {k: v for k, v in params.items() if k != "sample_weight"}
        rules = fit_inputs(table, labels, None, seed, **splitting)[1].rules
        folds = inner_folds(rules, labels, seed)
        averaged = bool(folds) and len(table) <= LARGE_ROWS and rules.times is None
        fits, scores, errors = {}, {}, []
        for name, member in self.members:
            try:
                own = [fitted(member, fold.train) for fold in folds]
                parts = list(map(predict_scores, own, (table.iloc[fold.test] for fold in folds)))
            except Exception as error:
                _warn_left_out(name, error)
                errors.append(error)
            else:
                fits[name] = own if averaged else []
                scores[name] = np.concatenate([[], *parts]), hasattr(member, "decision_function")
        if not scores:
            raise StrategyError("No member could be fitted.") from next(iter(errors), None)
        tested = np.concatenate([labels[:0], *(labels[fold.test] for fold in folds)])
        self.mean_ = WeightedMean.fit(scores, tested).over_fits(len(folds) if averaged else 1)
        self.members_ = {
            fit_name(name, number): each
            for name, member in self.members
            if name in self.weights_
            for number, each in enumerate(fits[name] or [fitted(member, np.arange(len(table)))])
        }
        return self

    @property
    def weights_(self) -> dict[str, float]:
        return self.mean_.weights

    def predict_proba(self, X: ArrayLike) -> Floats:
        positive = self.mean_({n: predict_scores(each, X) for n, each in self.members_.items()})
        return np.column_stack([1 - positive, positive])

    def predict(self, X: ArrayLike) -> Ints:
        labels: Ints = self.classes_[self.answer(X)[1].astype(int)]
        return labels

    def answer(self, X: ArrayLike) -> tuple[Floats, Bools, Floats]:
        """The scores, the 0/1 labels and the probabilities, from one pass over the members."""
        scores = self.predict_proba(X)[:, 1]
        return scores, scores >= self.mean_.threshold, scores
