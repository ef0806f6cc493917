"""Check a strategy's attributes, and build its seeded pipeline from them."""

from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any, ClassVar, Protocol

import numpy as np
from sklearn.base import BaseEstimator, OutlierMixin, RegressorMixin
from sklearn.metrics import get_scorer
from sklearn.model_selection import ParameterGrid, ParameterSampler
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    OneHotEncoder,
    OrdinalEncoder,
    StandardScaler,
    TargetEncoder,
)

from harness.errors import StrategyError
from harness.steps.columns import ColumnSelector, Selection
from harness.steps.estimators import (
    clone_any,
    is_catboost,
    packages_of,
    set_catboost_defaults,
    set_random_states,
    walk,
    with_params,
)
from harness.steps.history import HistoryFeatures
from harness.steps.native import NativePreparation, given_same_columns
from harness.steps.pipeline import StrategyPipeline
from harness.steps.prepare import DefaultPreparation
from harness.steps.search import Grid, GridSearch
from harness.steps.wrappers import CustomPreparation, OutlierClassifier, SamplerStep

BOOSTING = {"catboost", "lightgbm", "xgboost"}


class StrategyAttributes(Protocol):
    """The attributes of a `harness.Strategy` that make its pipeline. That class documents them."""

    model: BaseEstimator
    sampler: Any
    prepare: Any
    scaler: Any
    weight: str | None
    validation: float | None
    grid: Any
    trials: int | None
    seed: int
    _axes: ClassVar[Mapping[str, Any]]
    _choice: ClassVar[Mapping[str, Any]]


def assemble(strategy: StrategyAttributes) -> StrategyPipeline:
    """Build a strategy's unfitted pipeline. With a `grid`, its only step is the search."""
    _check_attributes(strategy)
    model, sampler, seed = _classifier(strategy.model), strategy.sampler, strategy.seed
    samplers = sampler if isinstance(sampler, list | tuple) else [sampler] * (sampler is not None)
    named = strategy.prepare if isinstance(strategy.prepare, str) else None
    default = named == "default"
    if not default and strategy.scaler not in (None, "standard"):
        raise StrategyError("Only the default preparation reads `scaler`. Scale inside `prepare`.")
    steps = (_named_preparation if named else _custom_preparation)(strategy, model)
    for number, each in enumerate(samplers, 1):
        name = "sampler" if number == 1 else f"sampler{number}"
        steps.append((name, SamplerStep(_checked_clone(each, "sampler", "fit_resample"))))
    if default:
        steps.append(("array", FunctionTransformer(np.asarray)))
    pipeline = StrategyPipeline(
        [*steps, ("model", model)],
        weight=strategy.weight, validation=strategy.validation, random_state=seed,
    )  # fmt: skip
    if parametrized := {key: value for key, value in strategy._choice.items() if "__" in key}:
        pipeline = with_params(pipeline, parametrized)
    set_random_states(pipeline, seed)
    set_catboost_defaults(pipeline)
    if not strategy.grid:
        pipeline.history = history_of(strategy)
        return pipeline
    grid = _candidates(strategy.grid, strategy.trials, seed)
    set_random_states(grid, seed)
    set_catboost_defaults(grid)
    scoring = _plain_attribute(strategy, "scoring")
    get_scorer(scoring)  # an unknown scorer or hyperparameter should raise before any fit
    for params in ParameterGrid(grid):
        with_params(pipeline, params)
    search = GridSearch(pipeline, grid, scoring, seed, _distribution_keys(strategy.grid))
    return StrategyPipeline([("search", search)], history=history_of(strategy))


def history_of(strategy: Any) -> HistoryFeatures | None:
    """A strategy's `history_features`, if its class or a base of the user's defines them."""
    method = strategy.history_features
    if method is None or getattr(method, "__module__", None) == "harness.strategy":
        return None
    if not callable(method):
        raise StrategyError("`history_features` must be a method that takes the log.")
    return HistoryFeatures(method)


def _named_preparation(
    strategy: StrategyAttributes, model: BaseEstimator
) -> list[tuple[str, BaseEstimator]]:
    scaler, columns = strategy.scaler, _selection(strategy)
    steps = [] if columns is None else [("columns", ColumnSelector(columns))]
    if strategy.prepare == "native":
        catboosts = list(filter(is_catboost, walk([model, strategy.grid])))
        # The columns that the user names as categories have to stay so.
        unnamed = all(each.get_params().get("cat_features") is None for each in catboosts)
        native = NativePreparation(bool(catboosts), strategy.seed, bool(catboosts) and unnamed)
        return [*steps, ("prepare", native)]
    if strategy.prepare != "default":
        raise StrategyError('`prepare` must be "default", "native", a transformer or None.')
    if isinstance(scaler, str) and scaler in ("standard", "passthrough"):
        scaler = StandardScaler() if scaler == "standard" else None
    if scaler is not None:
        scaler = _checked_clone(scaler, "scaler", "fit_transform")
    return [*steps, ("prepare", DefaultPreparation(scaler, strategy.seed))]


def _custom_preparation(
    strategy: StrategyAttributes, model: BaseEstimator
) -> list[tuple[str, BaseEstimator]]:
    prepare = strategy.prepare
    prepare = None if prepare is None else _checked_clone(prepare, "prepare", "transform")
    handles_unseen = any(
        isinstance(each, OneHotEncoder | OrdinalEncoder | TargetEncoder)
        or packages_of(each) & {"catboost", "category_encoders", "skrub"}
        for each in walk([prepare, model])
    )
    # CatBoost takes its categories only as text with no missing values.
    fed = filter(is_catboost, given_same_columns(model)) if prepare is None else ()
    as_text = tuple(name for each in fed for name in each.get_params().get("cat_features") or ())
    selector = ColumnSelector(
        _selection(strategy),
        raw=True,
        keep_unseen=handles_unseen,
        as_text=as_text,
        drop_text=prepare is None and _refuses_text(model),
    )
    steps = [] if prepare is None else [("prepare", CustomPreparation(prepare))]
    return [("columns", selector), *steps]


def _refuses_text(model: BaseEstimator) -> bool:
    """Whether a boosting model that would raise on free text gets the columns as they are."""
    return any(
        (packages_of(each) & BOOSTING or type(each).__name__ == "HistGradientBoostingClassifier")
        and hasattr(each, "fit")
        and not each.get_params().get("text_features")
        for each in given_same_columns(model)
    )


def _plain_attribute(strategy: StrategyAttributes, name: str) -> Any:
    """An attribute as the class wrote it: Python would bind a function there as a method."""
    value = getattr(strategy, name)
    return value.__func__ if getattr(value, "__self__", None) is strategy else value


def _selection(strategy: StrategyAttributes) -> Selection:
    columns: Selection = _plain_attribute(strategy, "columns")
    if columns is None or callable(columns) or isinstance(columns, str):
        return columns
    return sorted(columns) if isinstance(columns, set | frozenset) else list(columns)


def _classifier(model: BaseEstimator) -> BaseEstimator:
    """A clone of the model, wrapped as a classifier if it is an outlier detector."""
    final = model
    while isinstance(final, Pipeline):
        final = final[-1]
    if isinstance(final, OutlierMixin) and getattr(final, "novelty", True) is False:
        raise StrategyError(f"{type(final).__name__} scores new rows only with novelty=True.")
    model = _checked_clone(model, "model", "predict")
    return OutlierClassifier(model) if isinstance(final, OutlierMixin) else model


def _checked_clone(value: object, role: str, method: str) -> BaseEstimator:
    """A clone of an attribute's value, which must be an instance with this method."""
    if isinstance(value, type):
        raise StrategyError(f"{role} must be an instance: write {value.__name__}(), with brackets.")
    if not hasattr(type(value), method) or isinstance(value, RegressorMixin):
        expected = "a classifier" if role == "model" else f"an object with {method}"
        raise StrategyError(f"{role} must be {expected}, not {type(value).__name__}.")
    return clone_any(value)


def _distribution_keys(grid: Grid) -> tuple[str, ...]:
    grids: Sequence[Mapping[str, object]] = [grid] if isinstance(grid, Mapping) else grid
    return tuple(key for each in grids for key, values in each.items() if hasattr(values, "rvs"))


def _candidates(grid: Grid, trials: int | None, seed: int) -> Grid:
    """The whole grid, or `trials` candidates sampled from it."""
    if trials is None:
        if _distribution_keys(grid):
            raise StrategyError("`grid` holds a distribution: set `trials` to the number to draw.")
        return clone_any(grid)
    sampled = ParameterSampler(grid, trials, random_state=seed)
    return [{key: [clone_any(value)] for key, value in params.items()} for params in sampled]


def _check_attributes(strategy: StrategyAttributes) -> None:
    fraction, trials, name = strategy.validation, strategy.trials, type(strategy).__name__
    if strategy._axes:
        raise StrategyError(f"{name} makes several strategies. Take one from {name}.variants().")
    if fraction is not None and not (isinstance(fraction, Real) and 0 < float(fraction) < 1):
        raise StrategyError("`validation` must be a fraction between 0 and 1, such as 0.2.")
    if trials is not None and not (isinstance(trials, Integral) and trials > 0 and strategy.grid):
        raise StrategyError("`trials` must be a number of candidates to draw, and needs a `grid`.")
    if not isinstance(strategy.weight, str | None):
        raise StrategyError("`weight` must be the name of a column.")
