"""Tell quickly whether a DataFrame or a file is still as it was, to reuse what was made from it."""

import os
import time
from pathlib import Path

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray

from harness.arrays import Ints

FEW_ROWS = 50_000  # so few are simply compared in full
CLOCK_TICK_NS = 2 * 10**9  # a file system may give two writes within this time the same stamp


class FileSnapshot:
    """A file's identity, size and times of change."""

    def __init__(self, path: str) -> None:
        stamp = _stamp(path)
        self._stamp = stamp if stamp and time.time_ns() - stamp[-1] > CLOCK_TICK_NS else None

    def matches(self, source: object, rows: Ints | None = None) -> bool:
        """Whether `source` is the path of the same file, unchanged."""
        is_path = isinstance(source, str | os.PathLike)
        return is_path and self._stamp is not None and _stamp(str(source)) == self._stamp


def _stamp(path: str) -> tuple[int, ...] | None:
    try:
        found = Path(os.path.expanduser(path)).stat()
    except OSError:
        return None
    return found.st_dev, found.st_ino, found.st_size, max(found.st_mtime_ns, found.st_ctime_ns)


class FrameSnapshot:
    """A copy of the `names` columns of a DataFrame, with the places of their memory.

    While a view of a frame exists, pandas copies a column before it changes it. So a column that
    is still in the same memory need not be compared.
    """

    def __init__(self, frame: pd.DataFrame, names: set[str]) -> None:
        self._view = frame.copy(deep=False)
        wanted = {name.casefold() for name in names}
        kept = {name for name in frame.columns if str(name).casefold() in wanted}
        self._columns = {
            name: (_memory(values.array), values.array.copy())
            for name, values in self._view.items()
            if name in kept or len(kept) < len(wanted)  # the reader may find one by another name
        }

    def matches(self, source: object, rows: Ints | None = None) -> bool:
        """Whether `source` is a frame with the same values.

        Given `rows`, it compares only those, but in any case, as NumPy can write to a column
        unknown to pandas.
        """
        if not isinstance(source, pd.DataFrame) or source.shape != self._view.shape:
            return False
        if not (source.columns.is_unique and source.columns.equals(self._view.columns)):
            return False
        for name, (memory, copy) in self._columns.items():
            values = source[name].array
            if rows is not None:
                same = _is_arrow(values) or values.take(rows).equals(copy.take(rows))
            else:
                unmoved = (
                    len(source) > FEW_ROWS and memory is not None and _memory(values) == memory
                )
                same = unmoved or values.equals(copy)
            if not same:
                return False
        return True


def _is_arrow(values: ExtensionArray) -> bool:
    return isinstance(values, pd.arrays.ArrowExtensionArray)


def _memory(values: ExtensionArray) -> object:
    """Where a column's values lie, or None if that is not known."""
    if isinstance(values, pd.Categorical):
        return values.codes.__array_interface__, id(values.categories)
    if _is_arrow(values):  # Arrow's arrays never change, so pandas replaces them
        return id(values.__arrow_array__())  # type: ignore[attr-defined]
    if isinstance(values, pd.arrays.NumpyExtensionArray | pd.arrays.DatetimeArray):
        plain = values.view("i8") if values.dtype.kind == "M" else values
        return np.asarray(plain).__array_interface__, values.dtype
    return None
