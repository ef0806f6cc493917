"""Migrations that open a model of an earlier format, with the predictions that it always gave."""

import io
import pickle
from typing import Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin

from harness._compat import unpickled_objects
from harness.arrays import Floats
from harness.data.schema import Kind
from harness.steps.pipeline import StrategyPipeline
from harness.steps.prepare import gather, level_codes, number_columns

# Each class that a pickle of format 1 or 2 can name, with its present path under `harness`.
MOVED_SINCE_2 = {
    "models.knn.FastKNN": "models.FastKNN",
    "models.merging.Merged": "models.svm.kernel.ReducedSet",
    "models.mlp.KerasMLP": "models.KerasMLP",
    "models.neighbours.NeighbourIndex": "models.neighbors.index.NeighborIndex",
    "models.neighbours._Cell": "models.neighbors.index._Cluster",
    "models.samplers.CappedRandomUnderSampler": "models.CappedRandomUnderSampler",
    "models.samplers.ChunkedNearMiss": "models.ChunkedNearMiss",
    "models.samplers.HardNegatives": "models.HardNegatives",
    "models.samplers.IQROutlierRemover": "models.IQROutlierRemover",
    "models.smote.FastSMOTE": "models.FastSMOTE",
    "models.svc.FastSVC": "models.FastSVC",
    "models.tree.FastTree": "models.FastTree",
    "steps.categories.Categories": "steps.prepare.CategoryEncoder",
    "steps.columns.Columns": "steps.columns.ColumnSelector",
    "steps.numbers.Numbers": "steps.prepare.NumericEncoder",
    "steps.prepare.Layout": "steps.prepare.DiscreteColumns",
    "steps.prepare.Prepare": "steps.prepare.DefaultPreparation",
    "steps.resample.Resample": "steps.wrappers.SamplerStep",
    "steps.search.Search": "steps.search.GridSearch",
    "steps.wrappers.OutliersArePositive": "steps.wrappers.OutlierClassifier",
    "steps.wrappers.OwnPreparation": "steps.wrappers.CustomPreparation",
}
REPLACED_SINCE_1 = {
    "data.columns.Spelling": "data.schema.TextFormat",
    "steps.prepare.Prepare": "formats.model.migrations.PrepareOfFormat1",
}
# By the name of today's class: attributes that had other names in formats 1 and 2.
RENAMED_SINCE_2 = {
    "DefaultPreparation": {"gappy_": "has_missing_"},
    "FastSVC": {"_merged": "_reduced_set"},
    "NeighborIndex": {"_cells": "_clusters", "_shrink": "_rounding", "_walls": "_boundaries"},
    "NumericEncoder": {"gappy": "has_missing"},
    "ReducedSet": {"untouched": "unchanged", "standing": "basis"},
}
# By the name of today's class: attributes that format 1 or 2 lacks, with their values there.
ADDED_SINCE_1: dict[str, dict[str, object]] = {
    "ColumnSelector": {"drop_text": False},
    "DefaultPreparation": {"date_pairs_": (), "texts_": ()},
    "FastSVC": {"_reduced_set": None},
    "KerasMLP": dict.fromkeys(["build", "class_weight", "loss", "patience"]),
    "StrategyPipeline": {"history": None},
}


def load_pipeline(pickled: bytes, version: int) -> StrategyPipeline:
    """Unpickle a pipeline of format `version`, with today's classes and attributes."""
    unpickler = _MigratingUnpickler(pickled, version)
    pipeline: StrategyPipeline = unpickler.load()
    if version <= 2:
        # Every object, since a model may lie at any depth in a user's ensemble or class.
        for instance in unpickled_objects(unpickler):
            _migrate_attributes(instance)
    return pipeline


def _migrate_attributes(instance: object) -> None:
    ours = [cls.__name__ for cls in type(instance).__mro__ if cls.__module__.startswith("harness.")]
    for name in ours:
        for old, new in RENAMED_SINCE_2.get(name, {}).items():
            if old in vars(instance):
                vars(instance)[new] = vars(instance).pop(old)
        for attribute, value in ADDED_SINCE_1.get(name, {}).items():
            vars(instance).setdefault(attribute, value)


class PrepareOfFormat1(BaseEstimator):
    """The fitted preprocessing of format 1: no missing-value indicators, and rare levels merged.

    Among `levels_`, "" stands for a missing value and None for every other level.
    """

    kinds_: dict[str, Kind]
    levels_: dict[str, list[str | None]]
    medians_: Floats
    scaler_: TransformerMixin | None

    def fit(self, X: object, y: object = None) -> Self:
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


class _MigratingUnpickler(pickle.Unpickler):
    """An unpickler that finds each class of an earlier format where it is now."""

    def __init__(self, pickled: bytes, version: int) -> None:
        super().__init__(io.BytesIO(pickled))
        self._moved = {1: MOVED_SINCE_2 | REPLACED_SINCE_1, 2: MOVED_SINCE_2}.get(version, {})

    def find_class(self, module: str, name: str) -> object:
        if moved := self._moved.get(f"{module}.{name}".removeprefix("harness.")):
            module, _, name = f"harness.{moved}".rpartition(".")
        return super().find_class(module, name)
