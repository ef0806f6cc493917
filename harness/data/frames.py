"""DataFrame helpers that several stages share."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from harness.arrays import Ints
from harness.data.schema import kind_of
from harness.errors import UsageError


def as_frame(X: object) -> pd.DataFrame:
    """A DataFrame as it is, or any other table with its columns named x0, x1 and so on."""
    if isinstance(X, pd.DataFrame):
        return X
    values = X.toarray() if hasattr(X, "toarray") else np.asarray(X)
    if values.ndim != 2:
        raise UsageError(f"The features must be a table, but their shape is {values.shape}.")
    return pd.DataFrame(values, copy=False).add_prefix("x").infer_objects()


def group_codes(values: pd.Series) -> Ints:
    """Integer codes for a column's values. Each missing value gets a code of its own."""
    codes, _ = pd.factorize(values)
    return np.where(codes < 0, codes.max() + np.cumsum(codes < 0), codes)


def concat_rows(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Concatenate the frames' rows. A categorical column gets the union of their levels."""
    whole = pd.concat(frames, ignore_index=True)
    for name, values in frames[0].items():
        if kind_of(values) == "category":
            levels = pd.unique(np.concatenate([frame[name].cat.categories for frame in frames]))
            whole[name] = whole[name].astype(pd.CategoricalDtype(pd.Index(levels, dtype="str")))
    return whole
