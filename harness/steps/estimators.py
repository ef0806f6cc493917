"""Clone, seed and set the hyperparameters of estimators from any library."""

import copy
import inspect
from collections.abc import Iterator, Mapping
from typing import Any, Self, TypeAlias, TypeVar, cast

import numpy as np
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


def is_catboost(estimator: object) -> bool:
    """Whether this is one of CatBoost's models, which follow scikit-learn's rules only in part."""
    return "catboost" in packages_of(estimator) and hasattr(estimator, "get_params")


def parameters_of(estimator: object) -> list[Any]:
    """An estimator's parameter values, or the items of a list or a dict."""
    if isinstance(estimator, list | tuple):
        return list(estimator)
    if isinstance(estimator, dict):
        return list(estimator.values())
    if hasattr(estimator, "get_params") and not isinstance(estimator, type):
        return list(estimator.get_params(deep=False).values())
    return []


def walk(estimator: object) -> Iterator[Any]:
    """Yield an estimator, and every value among its parameters at any depth."""
    yield estimator
    for child in parameters_of(estimator):
        yield from walk(child)


class UncopiedList(list[Any]):
    """A list that is its own copy, so that `clone` finds in CatBoost the list that it gave."""

    def __deepcopy__(self, memo: object) -> Self:
        return self


class UncopiedDict(dict[Any, Any]):
    """A dict that is its own copy, for the same reason as `UncopiedList`."""

    def __deepcopy__(self, memo: object) -> Self:
        return self


def clone_any(estimator: T) -> T:
    """scikit-learn's `clone` for any object, even one whose own clone fails or drops parameters."""
    try:
        lossy = any(map(_clone_drops_parameters, walk(estimator)))
        copied = copy.deepcopy(estimator) if lossy else cast(T, clone(estimator, safe=False))
    except RuntimeError:  # CatBoost returns copies of its lists, which fails `clone`'s own check
        copied = copy.deepcopy(estimator)
    _make_clonable(copied)
    return copied


def _clone_drops_parameters(estimator: Any) -> bool:
    default = BaseEstimator.__sklearn_clone__
    if getattr(type(estimator), "__sklearn_clone__", default) is default:
        return False
    given, kept = (parameters_of(each) for each in (estimator, clone(estimator)))
    return any(a is not None and b is None for a, b in zip(given, kept, strict=False))


def _make_clonable(estimator: object) -> None:
    """Let scikit-learn clone each part from now on, as a vote or a calibration will."""
    for each in walk(estimator):
        if is_catboost(each):
            _share_lists(each)
        elif type(each).__name__ == "SKLearnClassifier" and each.__module__.startswith("keras."):
            from harness.steps.keras_wrapper import SKLearnClassifier

            each.__class__ = SKLearnClassifier


def _share_lists(catboost: BaseEstimator) -> None:
    for name, value in catboost.get_params().items():
        if type(value) is dict:
            catboost.set_params(**{name: UncopiedDict(value)})
        elif type(value) is list or isinstance(value, np.ndarray):
            items = value.tolist() if isinstance(value, np.ndarray) else value
            catboost.set_params(**{name: UncopiedList(items)})


def set_catboost_defaults(estimator: object) -> None:
    """Give CatBoost one thread and no log files, unless it is told otherwise.

    It ignores the environment variables that hold each worker's other libraries to one thread.
    """
    for each in filter(is_catboost, walk(estimator)):
        params = each.get_params()
        if "thread_count" not in params:
            each.set_params(thread_count=1)
        if not params.keys() & {"allow_writing_files", "train_dir", "save_snapshot"}:
            each.set_params(allow_writing_files=False)


def set_random_states(estimator: object, seed: int) -> None:
    """Set every `random_state` that is None to `seed`, in nested estimators and splitters too."""
    for each in walk(estimator):
        if isinstance(each, type):
            continue
        if hasattr(each, "get_params"):
            params = each.get_params(deep=False)
            if any(params.get(name) is not None for name in SEED_PARAMS):
                continue
            if is_catboost(each):  # it lists only the parameters that were set
                each.set_params(random_seed=seed)
            elif "random_state" in params:
                each.set_params(random_state=seed)
        elif getattr(each, "random_state", 0) is None and getattr(each, "shuffle", True):
            each.random_state = seed


def with_params(pipeline: Pipeline, params: Mapping[str, object]) -> Pipeline:
    """A clone of `pipeline` with these hyperparameters, keyed as in a grid or `parametrize`."""
    cloned = clone_any(pipeline)
    for key, value in sorted(params.items(), key=lambda item: item[0].count("__")):
        name = _full_param_name(cloned, key)
        owner, _, last = name.rpartition("__")
        if last in SEED_PARAMS and is_catboost(model := cloned.get_params().get(owner)):
            # It refuses two synonyms at once, and has no way to unset one.
            last = next((each for each in SEED_PARAMS if each in model.get_params()), last)
            name = f"{owner}__{last}"
        cloned.set_params(**{name: clone_any(value)})
    _make_clonable(cloned)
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
