"""The default preparation's numbers, flags and dates: filled with medians, then scaled."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.preprocessing import StandardScaler

from harness.arrays import Floats, Ints, chunks
from harness.data.schema import Kind, kind_of
from harness.data.times import as_numbers
from harness.errors import StrategyError
from harness.steps.estimators import copy_of

DATE_PARTS = {"month": "month", "day": "day", "dayofweek": "day_of_week", "hour": "hour"}
REAL_YEARS = 1000, 2999
BLOCK_CELLS = 1 << 19


class NumberColumn(NamedTuple):
    """Of the columns that come from one date, only the first `leads`."""

    name: str
    values: Floats
    flag: bool = False
    leads: bool = True


def number_columns(table: pd.DataFrame, kinds: Mapping[Any, Kind]) -> list[NumberColumn]:
    """Each column that is no category, as floats. A date gives five."""
    columns = []
    for name, kind in kinds.items():
        if kind == "category":
            continue
        values = table[name]
        if (kind_of(values) == "date") != (kind == "date") or kind_of(values) == "category":
            if values.notna().any():
                raise StrategyError(
                    f"Column {name!r} held {kind}s in training, but its dtype is {values.dtype}. "
                    "Read new rows with harness.load, or score them with harness.load_model."
                )
            values = pd.Series(None, values.index, "datetime64[us]" if kind == "date" else float)
        if kind == "date":  # 9999-12-31 stands for "never", and would flatten the real dates
            values = values.where(values.dt.year.between(*REAL_YEARS))
        columns.append(NumberColumn(str(name), as_numbers(values), kind == "flag"))
        for label, part in DATE_PARTS.items() if kind == "date" else ():
            numbers = as_numbers(getattr(values.dt, part))
            columns.append(NumberColumn(f"{name}.{label}", numbers, leads=False))
    return columns


def gather(columns: Sequence[NDArray[Any]], rows: Ints) -> Any:
    """A new matrix of these rows, in which each column lies together. Infinity is a gap."""
    block = np.empty((len(columns), len(rows)), columns[0].dtype)
    rows = rows.astype(np.intp, copy=False)
    for values, place in zip(columns, block, strict=True):
        place[:] = values[rows]
    if block.dtype.kind == "f":
        np.copyto(block, np.nan, where=np.isinf(block))
    return block.T


class NumericEncoder:
    """Median imputation and a scaler.

    `SimpleImputer` sorts masked arrays, which takes ten times as long as all the rest. And
    `StandardScaler` learns each column apart, so it is given a few at a time and no whole copy.
    """

    def __init__(self, scaler: Any) -> None:
        self.scaler = copy_of(scaler)

    def learn(self, columns: list[Floats], rows: Ints, y: Any) -> Floats | None:
        """Fit on these rows. If the scaler needs them all at once, return them scaled."""
        self.medians, self.has_missing = np.zeros(len(columns)), np.zeros(len(columns), bool)
        if not columns:
            return None
        standard = type(self.scaler) is StandardScaler
        if self.scaler is not None and not standard:
            return _dense(self.scaler.fit_transform(self._filled(columns, rows, slice(None)), y))
        parts = []
        for part in chunks(len(columns), max(1, BLOCK_CELLS // len(rows))):
            block = self._filled(columns, rows, part)
            parts += [copy_of(self.scaler).fit(block)] if standard else []
        if standard:
            self.scaler = parts[0]
            self.scaler.n_features_in_ = len(columns)
            for name in ("mean_", "var_", "scale_"):
                if getattr(self.scaler, name) is not None:
                    setattr(self.scaler, name, np.concatenate([getattr(p, name) for p in parts]))
        return None

    def transform(self, block: Floats) -> Floats:
        """Fill and scale a matrix from `gather`."""
        np.copyto(block, self.medians, where=np.isnan(block))
        return block if self.scaler is None else _dense(self.scaler.transform(block))

    def _filled(self, columns: list[Floats], rows: Ints, part: slice) -> Floats:
        block: Floats = gather(columns[part], rows)
        gaps = np.isnan(block)
        self.has_missing[part] = gaps.any(axis=0)
        self.medians[part] = [_median(v[~gap]) for v, gap in zip(block.T, gaps.T, strict=True)]
        np.copyto(block, self.medians[part], where=gaps)
        return block


def _median(present: Floats) -> float:
    if not len(present):
        return 0.0
    middle = len(present) // 2
    present.partition(middle)  # np.median asks for several ranks, which forgoes the fast selection
    return float(present[middle] + present[: len(present) - middle].max()) / 2


def _dense(numbers: Any) -> Floats:
    return np.asarray(numbers.toarray() if hasattr(numbers, "toarray") else numbers)
