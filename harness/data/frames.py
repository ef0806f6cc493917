"""DataFrame helpers that several stages share."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from harness.arrays import Floats, Ints
from harness.data.schema import is_missing, kind_of
from harness.data.times import as_numbers
from harness.errors import UsageError


def as_frame(X: object) -> pd.DataFrame:
    """Any table as a DataFrame.

    A polars frame or an Arrow table keeps its names and types. An array's columns are named x0, x1
    and so on.
    """
    if isinstance(X, pd.DataFrame):
        return X
    if hasattr(X, "__arrow_c_stream__") and hasattr(X, "schema"):  # a single column has no schema
        return _arrow_frame(X)
    if hasattr(X, "collect"):
        raise UsageError("The table is a lazy one. Pass the result of its collect().")
    values = X.toarray() if hasattr(X, "toarray") else np.asarray(X)
    if values.ndim != 2:
        raise UsageError(f"The features must be a table, but their shape is {values.shape}.")
    return pd.DataFrame(values, copy=False).add_prefix("x").infer_objects()


def _arrow_frame(X: Any) -> pd.DataFrame:
    table = pa.table(X.to_arrow() if hasattr(X, "to_arrow") else X)
    kept = [n for n, name in enumerate(table.column_names) if not name.startswith("__index_level_")]
    frame = pd.DataFrame({n: from_arrow(table.column(n)) for n in kept}, copy=False)
    return frame.set_axis([table.column_names[n] for n in kept], axis=1)


def from_arrow(column: pa.ChunkedArray) -> Any:
    """An Arrow column as a pandas array. Whole numbers keep every digit, also beside nulls."""
    kind = column.type
    if pa.types.is_float64(kind):
        return column.to_numpy() + 0.0  # with no -0.0, typing need not copy it
    if pa.types.is_string_view(kind):
        column = column.cast(pa.large_string())
    if pa.types.is_dictionary(kind):  # polars' codes are unsigned, and pandas' are not
        column = column.cast(pa.dictionary(pa.int32(), kind.value_type, kind.ordered))
    if pa.types.is_decimal(kind):
        column = column.cast(pa.large_string())  # by way of text, it is rounded correctly
        column = column if kind.scale <= 0 else column.cast(pa.float64())
    if column.null_count and (pa.types.is_integer(kind) or pa.types.is_boolean(kind)):
        return column.to_pandas(types_mapper=_nullable).array
    return column.to_pandas(date_as_object=False).array


def _nullable(kind: pa.DataType) -> object:
    name = "boolean" if pa.types.is_boolean(kind) else str(kind).title().replace("Uint", "UInt")
    return pd.api.types.pandas_dtype(name)


def group_codes(values: pd.Series) -> Ints:
    """Integer codes for a column's values. Each missing value gets a code of its own."""
    codes, _ = pd.factorize(values)
    return np.where(codes < 0, codes.max() + np.cumsum(codes < 0), codes)


def ordinal_encode(values: pd.Series) -> Floats:
    """A typed column as floats: a code for each level or text, and NaN for a missing value."""
    if kind_of(values) == "category":
        return np.where(values.cat.codes < 0, np.nan, values.cat.codes)
    if kind_of(values) == "text":
        return np.where(is_missing(values), np.nan, pd.factorize(values)[0])
    return as_numbers(values)


def concat_rows(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Concatenate the frames' rows. A categorical column gets the union of their levels."""
    whole = pd.concat(frames, ignore_index=True)
    for name, values in frames[0].items():
        if kind_of(values) == "category":
            levels = pd.unique(np.concatenate([frame[name].cat.categories for frame in frames]))
            whole[name] = whole[name].astype(pd.CategoricalDtype(pd.Index(levels, dtype="str")))
    return whole
