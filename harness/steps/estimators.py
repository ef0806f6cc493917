"""Clone, seed and set the hyperparameters of estimators from any library."""

import copy
import inspect
from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias, TypeVar, cast

from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline

from harness.errors import StrategyError, did_you_mean

# What passes between a user's steps: a DataFrame, an array, a sparse matrix or a type of their own.
Matrix: TypeAlias = Any
Steps: TypeAlias = list[tuple[str, BaseEstimator]]
T = TypeVar("T")

SEED_PARAMS = ("random_state", "random_seed", "seed")


def packages_of(estimator: object) -> set[str]:
    """The packages that define an object's class and its bases."""
    return {cls.__module__.partition(".")[0] for cls in type(estimator).__mro__}


def walk(estimator: object) -> Iterator[Any]:
    """Yield an estimator, and every value among its parameters at any depth."""
    yield estimator
    children: list[object] = []
    if isinstance(estimator, list | tuple):
        children += estimator
    elif isinstance(estimator, dict):
        children += estimator.values()
    elif hasattr(estimator, "get_params") and not isinstance(estimator, type):
        children += estimator.get_params(deep=False).values()
    for child in children:
        yield from walk(child)


def clone_any(estimator: T) -> T:
    """scikit-learn's `clone`, extended to CatBoost and to objects that are no estimators."""
    try:
        return cast(T, clone(estimator, safe=False))
    except RuntimeError:  # CatBoost returns copies of its lists, which fails `clone`'s own check
        copied = copy.deepcopy(estimator)
    for each in walk(copied):
        if "catboost" in packages_of(each):
            lists = {k: tuple(v) for k, v in each.get_params().items() if isinstance(v, list)}
            each.set_params(**lists)  # so that scikit-learn can clone it from now on
    return copied


def set_random_states(estimator: object, seed: int) -> None:
    """Set every `random_state` that is None to `seed`, in nested estimators and splitters too."""
    for each in walk(estimator):
        if isinstance(each, type):
            continue
        if hasattr(each, "get_params"):
            params = each.get_params(deep=False)
            # CatBoost lists only the parameters that were set.
            is_random = "random_state" in params or "catboost" in packages_of(each)
            if is_random and all(params.get(name) is None for name in SEED_PARAMS):
                each.set_params(random_state=seed)
        elif getattr(each, "random_state", 0) is None and getattr(each, "shuffle", True):
            each.random_state = seed


def with_params(pipeline: Pipeline, params: Mapping[str, object]) -> Pipeline:
    """A clone of `pipeline` with these hyperparameters, keyed as in a grid or `parametrize`."""
    cloned = clone_any(pipeline)
    for key, value in sorted(params.items(), key=lambda item: item[0].count("__")):
        cloned.set_params(**{_full_param_name(cloned, key): clone_any(value)})
    return cloned


def _full_param_name(pipeline: Pipeline, key: str) -> str:
    """The name that `set_params` takes for a user's key, which omits the harness's wrappers."""
    known = pipeline.get_params()
    prefixes = {name: name for name in pipeline.named_steps} | {"scaler": "prepare__scaler"}
    for name, step in pipeline.named_steps.items():
        if wrapped := getattr(step, "wraps", None):
            prefixes[name] = f"{name}__{wrapped}"
    first, _, rest = key.partition("__")
    model_prefix = prefixes["model"] + "__"
    full_names = [model_prefix + key]
    if first in prefixes:
        full_names.insert(0, "__".join(filter(None, [prefixes[first], rest])))
    for full_name in full_names:
        owner, _, last = full_name.rpartition("__")
        if full_name in known or _init_accepts(known.get(owner), last):
            return full_name
    names = [name.removeprefix(model_prefix) for name in known if name.startswith(model_prefix)]
    raise StrategyError(
        f"{key!r} is not a parameter of the model. Write sampler__NAME, scaler__NAME or "
        f"prepare__NAME for a parameter of those. {did_you_mean(key, names) if names else ''}"
    )


def _init_accepts(estimator: object, name: str) -> bool:
    """Whether its constructor takes a parameter that `get_params` lists only once it is set."""
    if not hasattr(estimator, "set_params"):
        return False
    params = inspect.signature(type(estimator).__init__).parameters
    return name in params or any(each.kind is each.VAR_KEYWORD for each in params.values())
