"""Typed rows with their labels, and the parts of a data set that are cut from them."""

from dataclasses import dataclass
from typing import Any, TypedDict

import numpy as np
import pandas as pd

from harness.arrays import Floats, Ints
from harness.data.history import LogFeatures
from harness.data.schema import kind_of
from harness.options import ColumnRoles
from harness.read.roles import named_columns
from harness.read.table import RawTable

EXACT_BELOW = 2.0**53


@dataclass(frozen=True)
class TypedRows:
    """`frame`'s index holds places in the file. `labels` is 1, 0, or NaN where there is none."""

    frame: pd.DataFrame
    labels: Floats
    positions: Ints


class RowFields(TypedDict):
    """The fields of `Dataset` that have a value for each row."""

    X: pd.DataFrame
    y: Ints
    places: Ints
    positions: Ints
    aside: pd.DataFrame
    carried: pd.DataFrame


def keep_labelled(
    rows: TypedRows,
    table: RawTable,
    features: list[str],
    roles: ColumnRoles,
    log: LogFeatures | None,
    past: TypedRows | None = None,
) -> RowFields:
    """The labelled rows, with the features that `log` derives from them and their `past`."""
    frame, labelled = rows.frame, ~np.isnan(rows.labels)
    X = frame[features]
    if log is not None:
        X = log.extend(X, frame, rows.labels, None if past is None else (past.frame, past.labels))
    carried = {n: _as_given(table.frame[n], frame[n]) for n in (*named_columns(roles), *roles.keep)}
    X, aside, exact = (
        (part if labelled.all() else part[labelled]).reset_index(drop=True)
        for part in (X, frame.drop(columns=features), pd.DataFrame(carried, frame.index))
    )
    return RowFields(
        X=X, y=rows.labels[labelled].astype(np.int64), places=frame.index.to_numpy()[labelled],
        positions=rows.positions[labelled], aside=aside, carried=exact,
    )  # fmt: skip


def _as_given(cells: "pd.Series[Any]", values: "pd.Series[Any]") -> "pd.Series[Any]":
    """A column as the user would join on it: typed where it was text, but with every digit."""
    if cells.dtype != "str" or kind_of(values) == "category":
        return cells
    if kind_of(values) != "number":
        return values
    if values.abs().max() >= EXACT_BELOW:
        return cells
    return values if (values % 1 > 0).any() else values.astype("Int64")
