"""From a raw table to scaled float64 columns, learning from the training rows alone."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.utils.validation import check_is_fitted

from harness.arrays import Floats
from harness.data.schema import Kind, Spelling, kind_of
from harness.errors import listing
from harness.read.columns import type_columns
from harness.read.files import from_frame
from harness.read.sources import as_frame

MOST_LEVELS = 30
DATE_PARTS = ("month", "day", "dayofweek", "hour")


class Prepare(TransformerMixin, BaseEstimator):
    """Impute, encode and scale.

    A missing number becomes its column's median. A date becomes its moment, month, day, weekday
    and hour. A category becomes a 0/1 column for each of its commonest levels, missing included,
    and one for all the others; these are not scaled. The result's `attrs["levels"]` holds each
    category's range of columns.
    """

    def __init__(self, scaler: Any = None) -> None:
        self.scaler = scaler

    def fit(self, X: Any, y: Any = None) -> Self:
        self.fit_transform(X, y)
        return self

    def fit_transform(self, X: Any, y: Any = None, **_: Any) -> pd.DataFrame:
        table = from_frame(as_frame(X))
        typed = type_columns(table, dict.fromkeys(table.frame.columns), Spelling(), Spelling())
        self.spelling_ = typed.spelling
        self.kinds_: dict[str, Kind] = {str(n): kind_of(v) for n, v in typed.frame.items()}
        self.levels_ = {
            name: _common_levels(typed.frame[name])
            for name, kind in self.kinds_.items()
            if kind == "category"
        }
        names, numbers = self._numbers(typed.frame)
        self.medians_ = np.array([_median(column) for column in numbers.T])
        numbers = self._filled(numbers)
        self.scaler_ = clone(self.scaler, safe=False) if names else None
        if self.scaler_ is not None:
            numbers = self.scaler_.fit_transform(numbers, y)
        return self._joined(names, numbers, typed.frame)

    def transform(self, X: Any) -> pd.DataFrame:
        check_is_fitted(self)
        table = from_frame(as_frame(X))
        if missing := [name for name in self.kinds_ if name not in table.frame]:
            raise ValueError(f"These columns are missing: {listing(missing)}")
        frame = type_columns(table, self.kinds_, Spelling(), self.spelling_).frame
        names, numbers = self._numbers(frame)
        numbers = self._filled(numbers)
        if self.scaler_ is not None:
            numbers = self.scaler_.transform(numbers)
        return self._joined(names, numbers, frame)

    def _numbers(self, frame: pd.DataFrame) -> tuple[list[str], Floats]:
        columns: list[tuple[str, Any]] = []
        for name, kind in self.kinds_.items():
            values = frame[name]
            if kind == "number":
                columns.append((name, values))
            elif kind == "date":
                columns.append((name, (values - pd.Timestamp(0)).dt.total_seconds()))
                columns += [(f"{name}.{part}", getattr(values.dt, part)) for part in DATE_PARTS]
        numbers = np.array([values.to_numpy(float) for _, values in columns])
        return [name for name, _ in columns], numbers.reshape(len(columns), len(frame)).T

    def _filled(self, numbers: Floats) -> Floats:
        np.copyto(numbers, self.medians_, where=np.isnan(numbers))
        return numbers

    def _joined(self, names: list[str], numbers: Any, frame: pd.DataFrame) -> pd.DataFrame:
        numbers = numbers.toarray() if hasattr(numbers, "toarray") else np.asarray(numbers)
        if numbers.shape[1] != len(names):
            names = [f"scaled{number}" for number in range(numbers.shape[1])]
        width = len(names) + sum(map(len, self.levels_.values()))
        out = np.zeros((len(frame), width))
        out[:, : len(names)] = numbers
        blocks = []
        for name, levels in self.levels_.items():
            places = {level: place for place, level in enumerate(levels)}
            other = places.get(None, -1)
            values = frame[name].cat
            place = np.array([places.get(v, other) for v in [*values.categories, ""]])[values.codes]
            out[np.flatnonzero(place >= 0), len(names) + place[place >= 0]] = 1
            blocks.append((len(names), len(names) + len(levels)))
            names = names + [f"{name}={'(other)' if v is None else v}" for v in levels]
        prepared = pd.DataFrame(out, columns=names, copy=False)
        prepared.attrs["levels"] = blocks
        return prepared


def _median(values: Floats) -> float:
    present = values[~np.isnan(values)]
    if not len(present):
        return 0.0
    middle = len(present) // 2
    present.partition(middle)  # np.median asks for several ranks, which forgoes the fast selection
    return float(present[middle] + present[: len(present) - middle].max()) / 2


def _common_levels(values: "pd.Series[Any]") -> list[str | None]:
    """Levels by falling count, then first appearance, so that their spelling changes nothing.

    "" stands for missing, and None for every level past the commonest.
    """
    codes, seen = pd.factorize(values.cat.codes)
    spelt = [*values.cat.categories, ""]
    levels = [spelt[seen[place]] for place in np.argsort(-np.bincount(codes), kind="stable")]
    return levels if len(levels) <= MOST_LEVELS else [*levels[: MOST_LEVELS - 1], None]
