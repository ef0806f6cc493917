"""New rows and their history, read by a model's schema into its pipeline's features."""

import os
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from harness.data.frames import as_frame, stacked
from harness.errors import UsageError, listing
from harness.formats.model import Manifest
from harness.options import ReadOptions
from harness.read.formats.files import from_frame, read_table
from harness.read.infer.typed import apply_schema
from harness.read.new_rows import with_columns
from harness.read.sources import about_file
from harness.read.table import RawTable
from harness.read.target import known_labels


def name_of(given: object) -> str | None:
    """The path, if the rows are given by one."""
    return os.fspath(given) if isinstance(given, str | os.PathLike) else None


def open_rows(given: Any, manifest: Manifest, reading: ReadOptions) -> RawTable:
    """A DataFrame, or a file. That is read as the training file was, if it is of the same kind."""
    if (name := name_of(given)) is None:
        return from_frame(as_frame(given))
    if Path(name).suffix.lower() == manifest.suffix:
        stated = {key: value for key, value in asdict(reading).items() if value}
        reading = ReadOptions(**manifest.reading | stated)
    table = read_table(Path(name).expanduser(), reading)
    if not (reading.no_header and manifest.reading["no_header"]):
        return table
    width, trained = table.frame.shape[1], manifest.columns
    if width not in (trained, trained - 1):
        raise UsageError(f"It has {width} columns, where the training file had {trained}.")
    names = [f"c{number + 1}" for number in range(trained)]
    if width < trained:  # the target is absent, so the later columns have moved up
        names.remove(manifest.target)
    return replace(table, frame=table.frame.set_axis(names, axis=1))


def features_of(
    rows: pd.DataFrame, history: Any, manifest: Manifest, reading: ReadOptions
) -> pd.DataFrame:
    """The typed `rows` as the pipeline takes them, with what training would have derived."""
    log = manifest.log
    if history is not None and not (log and log.entities):
        raise UsageError("This model has no history features, so it takes no history.")
    if log is None:
        return rows
    X, unknown = rows[manifest.features], np.full(len(rows), np.nan)
    if not log.entities:
        return log.extend(X, rows, unknown)
    if history is None:
        raise UsageError(
            f"This model needs the labelled past of each {listing(log.entities)}. Pass --history "
            "FILE, or history= from Python."
        )
    if (undated := rows[log.time].isna()).any():
        raise UsageError(
            f"Column {log.time!r} has no value in row {listing(rows.index[undated], 5)}."
        )
    with about_file(name_of(history)):
        table = open_rows(history, manifest, reading)
        table = with_columns(table, [*log.inputs, manifest.target], "The history")
        past = apply_schema(table, manifest.schema.only(log.inputs), reading).frame
        labels = known_labels(
            table.frame[manifest.target], manifest.positive, manifest.negatives, table.unit
        )
    relevant = np.any([past[name].isin(rows[name]) for name in log.entities], axis=0)
    past, labels = past[relevant], labels[relevant]
    if (places := _places_in(past, rows[log.inputs])) is not None:  # they must not count twice
        others = np.setdiff1d(np.arange(len(past)), places)
        return log.extend(X, rows, labels[places], (past.iloc[others], labels[others]))
    return log.extend(X, rows, unknown, (past, labels))


def _places_in(past: pd.DataFrame, rows: pd.DataFrame) -> Any:
    """Where each row stands in the history, if that holds them all."""
    if rows.empty or past.empty or not rows.iloc[:, 0].isin(past.iloc[:, 0]).all():
        return None
    hashes = pd.util.hash_pandas_object(stacked([past, rows]), index=False)
    old, new = (
        pd.MultiIndex.from_arrays([part, part.groupby(part).cumcount()])
        for part in (hashes[: len(past)], hashes[len(past) :])
    )
    places = old.get_indexer(new)
    return places if (places >= 0).all() else None
