"""What a model's `fit` gets besides rows and labels: weights, and rows for early stopping."""

import inspect
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from harness.arrays import Floats, Ints
from harness.errors import StrategyError
from harness.steps.estimators import library_of
from harness.steps.step_cache import FittedStep


def checked_weights(values: Any) -> Floats:
    """The weights as floats, if each is a number from 0."""
    weights = np.asarray(values, dtype=float)
    if bad := np.count_nonzero(~(np.isfinite(weights) & (weights >= 0))):
        raise StrategyError(f"`weight` is missing or negative in {bad:,} training row(s).")
    return weights


def weight_argument(model: Any, weights: Floats, stages: list[FittedStep]) -> dict[str, Any]:
    """The weights of the rows that are left after the samplers among `stages`."""
    if not _takes(model, "sample_weight") and not _takes_anything(model):
        raise StrategyError(f"`weight` is set, but {type(model).__name__}.fit takes no weights.")
    for before, after in pairwise(stages):
        if hasattr(after.step, "fit_resample"):
            weights = _following(weights, before, after)
    return {"sample_weight": weights}


def _following(weights: Floats, before: FittedStep, after: FittedStep) -> Floats:
    old, new = _row_hashes(before), _row_hashes(after)
    if after.indices is not None and np.array_equal(old[after.indices], new):
        return weights[after.indices]
    name = type(getattr(after.step, "sampler", after.step)).__name__
    by_row = pd.Series(weights).groupby(old).agg(["min", "max"]).reindex(new)
    if by_row["min"].isna().any():
        raise StrategyError(
            f"{name} invents rows, which have no `weight`. Use a sampler that only keeps or "
            "repeats rows, or the model's class_weight."
        )
    if (by_row["min"] != by_row["max"]).any():
        raise StrategyError(
            f"Equal rows have different weights, so {name} must say in `sample_indices_` which "
            "it kept."
        )
    return by_row["min"].to_numpy()


def _row_hashes(stage: FittedStep) -> Ints:
    X = stage.X
    if hasattr(X, "toarray"):  # a random projection tells sparse rows apart
        X = X.tocsr().sorted_indices() @ np.random.default_rng(0).random(X.shape[1])
    hashes: Ints = pd.util.hash_pandas_object(pd.DataFrame(X), index=False).to_numpy()
    return hashes + stage.y.astype(np.uint64)


def validation_argument(model: Any, X: Any, y: Ints) -> dict[str, Any]:
    """The held-out rows, under the name by which this model's `fit` takes them."""
    if _takes(model, "X_val"):
        return {"X_val": X, "y_val": y}
    if _takes(model, "eval_X"):
        return {"eval_X": X, "eval_y": y}
    if _takes(model, "eval_set"):
        return {"eval_set": [(X, y)]}
    if "keras" in library_of(model):  # its wrapper encodes only the training labels
        return {"validation_data": (X, np.eye(2)[y])}
    if _takes(model, "validation_data"):
        return {"validation_data": (X, y)}
    raise StrategyError(
        f"`validation` is set, but {type(model).__name__}.fit takes no X_val, eval_X, eval_set or "
        "validation_data."
    )


def _takes(model: object, name: str) -> bool:
    """Whether `fit` has this parameter, or passes its keywords on to a base's that has it."""
    for fit in (vars(cls)["fit"] for cls in type(model).__mro__ if "fit" in vars(cls)):
        taken = inspect.signature(fit).parameters
        if name in taken or all(each.kind is not each.VAR_KEYWORD for each in taken.values()):
            return name in taken
    return False


def _takes_anything(model: Any) -> bool:
    return any(p.kind is p.VAR_KEYWORD for p in inspect.signature(model.fit).parameters.values())
