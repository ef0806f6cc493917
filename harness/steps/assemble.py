"""Turn a strategy's attributes into a seeded pipeline."""

from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.base import OutlierMixin, RegressorMixin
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
from harness.steps.columns import ColumnSelector
from harness.steps.estimators import configured, copy_of, give_seed, library_of, walk
from harness.steps.pipeline import StrategyPipeline
from harness.steps.prepare import DefaultPreparation
from harness.steps.resample import SamplerStep
from harness.steps.search import GridSearch
from harness.steps.wrappers import CustomPreparation, OutlierClassifier
from harness.strategy import Strategy


def assemble(strategy: Strategy) -> StrategyPipeline:
    """The pipeline of one row."""
    _check_settings(strategy)
    model, sampler = _model(strategy.model), strategy.sampler
    samplers = sampler if isinstance(sampler, list | tuple) else [sampler] * (sampler is not None)
    default = isinstance(strategy.prepare, str) and strategy.prepare == "default"
    steps = _default_steps(strategy) if default else _own_steps(strategy, model)
    for number, each in enumerate(samplers, 1):
        name = "sampler" if number == 1 else f"sampler{number}"
        steps.append((name, SamplerStep(_part(each, "sampler", "fit_resample"))))
    if default:
        steps.append(("array", FunctionTransformer(np.asarray)))
    seed = strategy.seed
    pipeline = StrategyPipeline(
        [*steps, ("model", model)],
        weight=strategy.weight, validation=strategy.validation, random_state=seed,
    )  # fmt: skip
    if chosen := {key: value for key, value in strategy._choice.items() if "__" in key}:
        pipeline = configured(pipeline, chosen)
    give_seed(pipeline, seed)
    if not strategy.grid:
        return pipeline
    grid = _choices(strategy)
    give_seed(grid, seed)
    scoring = _unbound(strategy.scoring)
    get_scorer(scoring)
    for choice in ParameterGrid(grid):
        configured(pipeline, choice)
    search = GridSearch(pipeline, grid, scoring, seed, _drawn(strategy.grid))
    return StrategyPipeline([("search", search)])


def _default_steps(strategy: Strategy) -> list[tuple[str, Any]]:
    scaler = strategy.scaler
    if isinstance(scaler, str) and scaler in ("standard", "passthrough"):
        scaler = StandardScaler() if scaler == "standard" else None
    if scaler is not None:
        scaler = _part(scaler, "scaler", "fit_transform")
    selection = [] if strategy.columns is None else [("columns", ColumnSelector(_wanted(strategy)))]
    return [*selection, ("prepare", DefaultPreparation(scaler, strategy.seed))]


def _own_steps(strategy: Strategy, model: Any) -> list[tuple[str, Any]]:
    if strategy.scaler is not None and strategy.scaler is not Strategy.scaler:
        raise StrategyError("Only the default preparation reads `scaler`. Scale inside `prepare`.")
    own = None if strategy.prepare is None else _part(strategy.prepare, "prepare", "transform")
    parts = list(walk([own, model]))
    by_value = any(
        isinstance(part, OneHotEncoder | OrdinalEncoder | TargetEncoder)
        or library_of(part) & {"catboost", "category_encoders", "skrub"}
        for part in parts
    )
    # CatBoost takes its categories only as text with no gaps.
    direct = own is None and "catboost" in library_of(model)
    as_text = tuple(model.get_params().get("cat_features", ())) if direct else ()
    columns = ColumnSelector(_wanted(strategy), raw=True, keep_unseen=by_value, as_text=as_text)
    return [("columns", columns), *([] if own is None else [("prepare", CustomPreparation(own))])]


def _unbound(value: Any) -> Any:
    """A function that is set as an attribute is no method of the strategy."""
    return value.__func__ if isinstance(getattr(value, "__self__", None), Strategy) else value


def _wanted(strategy: Strategy) -> Any:
    wanted = _unbound(strategy.columns)
    if isinstance(wanted, set | frozenset):
        return sorted(wanted)
    return wanted if wanted is None or callable(wanted) or isinstance(wanted, str) else list(wanted)


def _model(given: Any) -> Any:
    last = given
    while isinstance(last, Pipeline):
        last = last[-1]
    if isinstance(last, OutlierMixin) and getattr(last, "novelty", True) is False:
        raise StrategyError(f"{type(last).__name__} scores new rows only with novelty=True.")
    model = _part(given, "model", "predict")
    return OutlierClassifier(model) if isinstance(last, OutlierMixin) else model


def _part(part: Any, role: str, method: str) -> Any:
    if isinstance(part, type):
        raise StrategyError(f"{role} must be an instance: write {part.__name__}(), with brackets.")
    if not hasattr(type(part), method) or isinstance(part, RegressorMixin):
        wanted = "a classifier" if role == "model" else f"an object with {method}"
        raise StrategyError(f"{role} must be {wanted}, not {type(part).__name__}.")
    return copy_of(part)


def _drawn(grid: Any) -> tuple[str, ...]:
    grids = [grid] if isinstance(grid, Mapping) else grid
    return tuple(key for each in grids for key, values in each.items() if hasattr(values, "rvs"))


def _choices(strategy: Strategy) -> Any:
    """The grid as it is, or the choices that are drawn from it."""
    grid: Any = strategy.grid
    if strategy.trials is None:
        if _drawn(grid):
            raise StrategyError("`grid` holds a distribution: set `trials` to the number to draw.")
        return copy_of(grid)
    drawn = ParameterSampler(grid, strategy.trials, random_state=strategy.seed)
    return [{key: [copy_of(value)] for key, value in choice.items()} for choice in drawn]


def _check_settings(strategy: Strategy) -> None:
    share, trials = strategy.validation, strategy.trials
    if strategy._axes:
        name = type(strategy).__name__
        raise StrategyError(f"{name} makes several rows. Take one from {name}.variants().")
    if share is not None and not (isinstance(share, Real) and 0 < float(share) < 1):
        raise StrategyError("`validation` must be a share between 0 and 1, such as 0.2.")
    if trials is not None and not (isinstance(trials, Integral) and trials > 0 and strategy.grid):
        raise StrategyError("`trials` must be a number of choices to draw, and needs a `grid`.")
    if not isinstance(strategy.weight, str | None):
        raise StrategyError("`weight` must be the name of a column.")
