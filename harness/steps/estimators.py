"""Copy, seed and configure other people's estimators, whatever their library."""

import copy
import inspect
from collections.abc import Iterator, Mapping
from typing import Any

from sklearn.base import clone

from harness.errors import StrategyError, nearest

SEEDS = ("random_state", "random_seed", "seed")


def library_of(part: object) -> set[str]:
    """The packages that define an object's class and its bases."""
    return {cls.__module__.partition(".")[0] for cls in type(part).__mro__}


def walk(part: Any) -> Iterator[Any]:
    """An estimator, and everything among its parameters at any depth."""
    yield part
    inner: Any = ()
    if isinstance(part, list | tuple):
        inner = part
    elif isinstance(part, dict):
        inner = part.values()
    elif hasattr(part, "get_params") and not isinstance(part, type):
        inner = part.get_params(deep=False).values()
    for each in inner:
        yield from walk(each)


def copy_of(part: Any) -> Any:
    """An unfitted copy."""
    try:
        return clone(part, safe=False)
    except RuntimeError:  # CatBoost hands out copies of its lists, which `clone` takes for a fault
        copied = copy.deepcopy(part)
    for each in walk(copied):
        if "catboost" in library_of(each):
            lists = {k: tuple(v) for k, v in each.get_params().items() if isinstance(v, list)}
            each.set_params(**lists)  # so that scikit-learn can clone it from now on
    return copied


def give_seed(part: Any, seed: int) -> None:
    """Give `seed` to every `random_state` left at None, in estimators and splitters alike."""
    for each in walk(part):
        if isinstance(each, type):
            continue
        if hasattr(each, "get_params"):
            given = each.get_params(deep=False)
            unlisted = "catboost" in library_of(each)  # it lists only what was given
            if ("random_state" in given or unlisted) and all(given.get(n) is None for n in SEEDS):
                each.set_params(random_state=seed)
        elif getattr(each, "random_state", 0) is None and getattr(each, "shuffle", True):
            each.random_state = seed


def configured(pipeline: Any, choice: Mapping[str, Any]) -> Any:
    """A copy of `pipeline` with these values, keyed as a grid or `parametrize` writes them."""
    copied = copy_of(pipeline)
    for key, value in sorted(choice.items(), key=lambda item: item[0].count("__")):
        copied.set_params(**{_address(copied, key): copy_of(value)})
    return copied


def _address(pipeline: Any, key: str) -> str:
    """Where a key leads, past the wrappers that the harness puts around a strategy's parts."""
    known = pipeline.get_params()
    roots = {name: name for name in pipeline.named_steps} | {"scaler": "prepare__scaler"}
    for name, step in pipeline.named_steps.items():
        if wrapped := getattr(step, "wraps", None):
            roots[name] = f"{name}__{wrapped}"
    first, _, rest = key.partition("__")
    addresses = [f"{roots['model']}__{key}"]
    if first in roots:
        addresses.insert(0, "__".join(filter(None, [roots[first], rest])))
    for address in addresses:
        owner, _, last = address.rpartition("__")
        if address in known or _accepts(known.get(owner), last):
            return address
    model = roots["model"] + "__"
    names = [name.removeprefix(model) for name in known if name.startswith(model)]
    raise StrategyError(
        f"{key!r} is not a parameter of the model. Write sampler__NAME, scaler__NAME or "
        f"prepare__NAME for a parameter of those. {nearest(key, names) if names else ''}"
    )


def _accepts(estimator: object, name: str) -> bool:
    """Whether its constructor takes a parameter that `get_params` lists only once it is set."""
    if not hasattr(estimator, "set_params"):
        return False
    taken = inspect.signature(type(estimator).__init__).parameters
    return name in taken or any(each.kind is each.VAR_KEYWORD for each in taken.values())
