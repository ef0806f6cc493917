"""Migrations for the models that earlier releases exported. Each keeps its own answers."""

import io
import pickle
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from harness.steps.categorical import level_codes
from harness.steps.numeric import gather, number_columns
from harness.steps.prepare import DefaultPreparation

# Each class that a pickle of format 1 or 2 can name, with its present path under `harness`.
MOVED_SINCE_2 = {
    "models.knn.FastKNN": "models.FastKNN",
    "models.merging.Merged": "models.svm.reduced_set.ReducedSet",
    "models.mlp.KerasMLP": "models.KerasMLP",
    "models.neighbours.NeighbourIndex": "models.neighbors.index.NeighborIndex",
    "models.neighbours._Cell": "models.neighbors.index._Cell",
    "models.samplers.CappedRandomUnderSampler": "models.CappedRandomUnderSampler",
    "models.samplers.ChunkedNearMiss": "models.ChunkedNearMiss",
    "models.samplers.HardNegatives": "models.HardNegatives",
    "models.samplers.IQROutlierRemover": "models.IQROutlierRemover",
    "models.smote.FastSMOTE": "models.FastSMOTE",
    "models.svc.FastSVC": "models.FastSVC",
    "models.tree.FastTree": "models.FastTree",
    "steps.categories.Categories": "steps.categorical.CategoryEncoder",
    "steps.columns.Columns": "steps.columns.ColumnSelector",
    "steps.numbers.Numbers": "steps.numeric.NumericEncoder",
    "steps.prepare.Layout": "steps.prepare.DiscreteColumns",
    "steps.prepare.Prepare": "steps.prepare.DefaultPreparation",
    "steps.resample.Resample": "steps.resample.SamplerStep",
    "steps.search.Search": "steps.search.GridSearch",
    "steps.wrappers.OutliersArePositive": "steps.wrappers.OutlierClassifier",
    "steps.wrappers.OwnPreparation": "steps.wrappers.CustomPreparation",
}
REPLACED_SINCE_1 = {
    "data.columns.Spelling": "data.schema.TextFormat",
    "steps.prepare.Prepare": "formats.model.migrations.PrepareOfFormat1",
}


def migrated_manifest(stored: dict[str, Any], version: int) -> dict[str, Any]:
    """A manifest in today's form."""
    if version == 1:
        kinds = stored.pop("features")
        columns = {name: {"kind": kind} for name, kind in kinds.items()}
        stored["schema"] = {"columns": columns, "spelling": stored.pop("spelling")}
        stored |= {"features": list(kinds), "negatives": [], "goal": "", "log": None}
        stored["calibration"] = None
        del stored["main"]
    if version == 2:
        for column in stored["schema"]["columns"].values():
            column["missing_rate"] = column.pop("gap_share")
    return stored


def load_pipeline(pickled: bytes, version: int) -> Any:
    """The pipeline, with today's classes in place of those that have changed or moved."""
    if version > 2:
        return pickle.loads(pickled)
    pipeline = _Migrating(pickled, version).load()
    for step in _steps_of(pipeline):
        if isinstance(step, DefaultPreparation):
            step.has_missing_ = step.__dict__.pop("gappy_")
            step.numbers_.has_missing = step.numbers_.__dict__.pop("gappy")
    return pipeline


def _steps_of(pipeline: Any) -> list[Any]:
    """The fitted steps, which under a grid search are those of its best pipeline."""
    return [step for _, step in getattr(pipeline[-1], "best_", pipeline).steps]


class PrepareOfFormat1(BaseEstimator):
    """Format 1's fitted preparation: it marks no gaps, and merges all but the commonest levels.

    Among `levels_`, "" stands for a gap and None for every other level.
    """

    kinds_: dict[str, Any]
    levels_: dict[str, list[str | None]]
    medians_: Any
    scaler_: Any

    def fit(self, X: Any, y: Any = None) -> Self:
        raise TypeError(
            "A model of format 1 can only score. Export the strategy again to refit it."
        )

    def transform(self, X: pd.DataFrame) -> pd.DataFrame:
        blocks = []
        if columns := [column.values for column in number_columns(X, self.kinds_)]:
            numbers = gather(columns, np.arange(len(X)))
            np.copyto(numbers, self.medians_, where=np.isnan(numbers))
            numbers = numbers if self.scaler_ is None else self.scaler_.transform(numbers)
            blocks.append(numbers.toarray() if hasattr(numbers, "toarray") else numbers)
        for name, levels in self.levels_.items():
            codes = level_codes(X[name], pd.Index([level for level in levels if level is not None]))
            other = len(levels) - 1 if None in levels else -1
            blocks.append(np.where(codes < 0, other, codes)[:, None] == np.arange(len(levels)))
        return pd.DataFrame(np.ascontiguousarray(np.hstack(blocks), dtype=float))


class _Migrating(pickle.Unpickler):
    """An unpickler that finds each class of an earlier format where it is now."""

    def __init__(self, pickled: bytes, version: int) -> None:
        super().__init__(io.BytesIO(pickled))
        self._moved = MOVED_SINCE_2 | (REPLACED_SINCE_1 if version == 1 else {})

    def find_class(self, module: str, name: str) -> Any:
        if moved := self._moved.get(f"{module}.{name}".removeprefix("harness.")):
            module, _, name = f"harness.{moved}".rpartition(".")
        return super().find_class(module, name)
