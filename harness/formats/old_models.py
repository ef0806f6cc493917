"""Migrations for the models that earlier releases exported. Each keeps its own answers."""

import io
import pickle
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from harness.data.schema import Spelling
from harness.steps.categories import level_codes
from harness.steps.numbers import gather, number_columns


def migrated_manifest(stored: dict[str, Any], version: int) -> dict[str, Any]:
    """A manifest in today's form."""
    if version == 1:
        kinds = stored.pop("features")
        columns = {name: {"kind": kind} for name, kind in kinds.items()}
        stored["schema"] = {"columns": columns, "spelling": stored.pop("spelling")}
        stored |= {"features": list(kinds), "negatives": [], "goal": "", "log": None}
        stored["calibration"] = None
        del stored["main"]
    return stored


def load_pipeline(pickled: bytes, version: int) -> Any:
    """The pipeline, with today's classes in place of those that have changed or moved."""
    return (_Format1 if version == 1 else pickle.Unpickler)(io.BytesIO(pickled)).load()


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


class _Format1(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        changed = {
            ("harness.data.columns", "Spelling"): Spelling,
            ("harness.steps.prepare", "Prepare"): PrepareOfFormat1,
        }
        return changed.get((module, name)) or super().find_class(module, name)
