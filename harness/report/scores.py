"""Out-of-fold scores as a table. They describe single rows, so they never go in the site."""

from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from pandas.api.extensions import ExtensionArray

from harness.arrays import Floats, Ints
from harness.data.dataset import Dataset
from harness.errors import UsageError
from harness.files import check_overwritable
from harness.predictions import OutOfFold

METADATA_KEY = b"imbalance-harness"


def scores_frame(dataset: Dataset, oof: OutOfFold) -> pd.DataFrame:
    """One row for each test row and repeat, with a column of scores for each strategy.

    `row` counts the rows of `dataset` from 0, and `line` is the row's position in its file. The
    columns that the options named, and the split's time and group, are included.
    """
    test_rows = np.concatenate([fold.rows for fold in oof.folds])
    sizes, repeats = [len(fold.rows) for fold in oof.folds], [fold.repeat for fold in oof.folds]
    fold_numbers = [repeats[:index].count(repeat) for index, repeat in enumerate(repeats)]
    columns: dict[str, Ints | Floats | ExtensionArray] = {
        "row": test_rows,
        "line": dataset.lines[test_rows],
        "repeat": np.repeat(repeats, sizes),
        "fold": np.repeat(fold_numbers, sizes),
        "y": dataset.y[test_rows],
    }

    def add(name: str, values: Floats | ExtensionArray) -> None:
        while name in (*columns, "data"):
            name += "_"
        columns[name] = values

    for each in (each for each in oof.strategies if each.failure is None):
        add(each.about.name, np.concatenate([predictions.scores for predictions in each.folds]))
    for name in (name for name in dataset.saved_columns if name != dataset.roles.baseline_score):
        add(str(name), dataset.saved_columns[name].array[test_rows])
    return pd.DataFrame(columns).sort_values(["repeat", "row"], ignore_index=True)


def as_parquet(frame: pd.DataFrame) -> bytes:
    """The frame as Parquet, marked as the harness's own."""
    table, written = pa.Table.from_pandas(frame, preserve_index=False), pa.BufferOutputStream()
    pq.write_table(table.replace_schema_metadata({METADATA_KEY: b"1"}), written)
    return bytes(written.getvalue())


def check_parquet(path: Path, option: str) -> None:
    """Refuse to overwrite anything but a Parquet file that `as_parquet` made."""
    with suppress(OSError, pa.ArrowException):
        if METADATA_KEY in (pq.read_schema(path).metadata or {}):
            return
    check_overwritable(path, None, option)


def check_path(path: Path, site: Path) -> None:
    """Refuse a `--save-scores` path that is in the site, or has a file of the user's."""
    if path.resolve().is_relative_to(site.resolve()):
        raise UsageError(f"--save-scores: choose a place outside {site}, which is for publishing.")
    check_parquet(path, "--save-scores")
