"""Turn a strategy's attributes into a seeded pipeline."""

import difflib
from typing import Any

import numpy as np
from imblearn.pipeline import Pipeline
from sklearn.base import RegressorMixin, clone
from sklearn.metrics import get_scorer
from sklearn.model_selection import ParameterGrid
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from harness.steps.prepare import Prepare
from harness.steps.resample import Resample
from harness.steps.search import Search, configured
from harness.strategy import Strategy


def assemble(strategy: Strategy) -> Any:
    _check_spelling(type(strategy))
    scaler, sampler = strategy.scaler, strategy.sampler
    if isinstance(scaler, str) and scaler in ("standard", "passthrough"):
        scaler = StandardScaler() if scaler == "standard" else None
    samplers = (
        sampler if isinstance(sampler, list | tuple) else [] if sampler is None else [sampler]
    )
    if scaler is not None:
        scaler = _part(scaler, "scaler", "fit_transform")
    steps = [("prepare", Prepare(scaler))]
    for number, each in enumerate(samplers, 1):
        name = "sampler" if number == 1 else f"sampler{number}"
        steps.append((name, Resample(_part(each, "sampler", "fit_resample"))))
    steps.append(("array", FunctionTransformer(np.asarray)))
    steps.append(("model", _part(strategy.model, "model", "predict")))
    pipeline = Pipeline(steps)
    _seed(pipeline, strategy.seed)
    if not strategy.grid:
        return pipeline
    grid = clone(strategy.grid, safe=False)
    _seed(grid, strategy.seed)
    get_scorer(strategy.scoring)
    for choice in ParameterGrid(grid):
        configured(pipeline, choice)
    return Pipeline([("search", Search(pipeline, grid, strategy.scoring, strategy.seed))])


def _part(part: Any, role: str, method: str) -> Any:
    if isinstance(part, type):
        raise TypeError(f"{role} must be an instance: write {part.__name__}(), with brackets.")
    if not hasattr(type(part), method) or isinstance(part, RegressorMixin):
        wanted = "a classifier" if role == "model" else f"an object with {method}"
        raise TypeError(f"{role} must be {wanted}, not {type(part).__name__}.")
    return clone(part, safe=False)


def _seed(part: Any, seed: int) -> None:
    """Give `seed` to every `random_state` left at None, in estimators and splitters alike."""
    if isinstance(part, type):
        return
    inner: Any = ()
    if isinstance(part, list | tuple):
        inner = part
    elif isinstance(part, dict):
        inner = part.values()
    elif hasattr(part, "get_params"):
        parameters = part.get_params(deep=False)
        if parameters.get("random_state", 0) is None:
            part.set_params(random_state=seed)
        inner = parameters.values()
    elif getattr(part, "random_state", 0) is None and getattr(part, "shuffle", True):
        part.random_state = seed
    for each in inner:
        _seed(each, seed)


def _check_spelling(cls: type[Strategy]) -> None:
    """A misspelt `sampler` would otherwise be scored, silently, as no resampling."""
    unset = [
        name
        for name in ("sampler", "scaler", "grid")
        if getattr(cls, name) is getattr(Strategy, name)
    ]
    for name in set(dir(cls)) - set(dir(Strategy)):
        value = getattr(cls, name)
        fits = isinstance(value, dict | list | tuple) or hasattr(value, "fit")
        close = difflib.get_close_matches(name.lower().removeprefix("param_"), unset, 1, 0.8)
        if fits and close and not name.startswith("_"):
            raise TypeError(
                f"{cls.__name__} sets {name!r}, which nothing reads. Is it {close[0]!r}?"
            )
