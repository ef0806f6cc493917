"""Read new rows by the training schema: a holdout file, or rows to predict."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from harness.arrays import Floats
from harness.data.dataset import Dataset
from harness.data.duplicates import find_duplicates
from harness.data.frames import concat_rows
from harness.data.notes import Note
from harness.errors import UsageError, join_names
from harness.options import ReadOptions
from harness.read.drift import check_drift
from harness.read.formats.files import read_table
from harness.read.infer.typed import apply_schema
from harness.read.roles import TypedRows, check_roles, labelled_fields, named_columns
from harness.read.sources import errors_prefixed
from harness.read.table import RawTable
from harness.read.target import encode_known_labels

OVERLAP_SHARE, OVERLAP_ROWS = 0.01, 3  # of a holdout, that may repeat the data by chance


def require_columns(table: RawTable, wanted: Iterable[str], needed_by: str) -> RawTable:
    """Rename columns to the `wanted` names, ignoring case. Raise if one is absent."""
    names, needed = table.frame.columns, set(wanted)
    absent = {name.casefold(): name for name in sorted(needed.difference(names))}
    if not absent:
        return table
    renamed = [name if name in needed else absent.pop(name.casefold(), name) for name in names]
    if absent:
        missing = join_names(map(repr, absent.values()))
        raise UsageError(f"{needed_by} needs the missing column(s) {missing}.")
    return replace(table, frame=table.frame.set_axis(renamed, axis=1))


def read_holdout(path: str, first: Dataset, past: TypedRows, reading: ReadOptions) -> Dataset:
    """Read a holdout file by the schema of `first`. History features also see the `past`."""
    roles = replace(first.roles, fold_column=None, by=(), carry=(), keep=())
    features = [name for name in first.X.columns if name in first.schema.columns]
    with errors_prefixed(path):
        table = read_table(Path(os.path.expanduser(path)), reading)
        # A dropped column may still be a strategy's `weight`.
        dropped = (n for n in roles.drop if n in first.schema.columns and n in table.frame)
        schema = first.schema.only(dict.fromkeys([*features, *named_columns(roles), *dropped]))
        table = require_columns(table, [*schema.columns, first.target], "The holdout")
        labels: Floats = encode_known_labels(
            table.frame[first.target], first.positive, first.negatives, table.unit
        )
        typed = apply_schema(table, schema, reading)
        check_roles(typed.frame, labels, roles, table.unit)
        _check_no_overlap(past.frame, typed.frame)
    drift = check_drift(typed.frame[features], schema.only(features))
    for text in (*drift.refusals, *(note.text for note in typed.notes)):
        first.notes.append(Note("holdout", f"In the holdout: {text}", "warning"))
    rows = TypedRows(typed.frame, labels, np.arange(len(labels)))
    held = labelled_fields(rows, table, features, roles, first.log, past)
    return replace(first, blocks=None, **held)


def _check_no_overlap(data: pd.DataFrame, holdout: pd.DataFrame) -> None:
    """Refuse a holdout that repeats the data's rows far more often than the data does itself."""
    if (ids := find_duplicates(concat_rows([data[holdout.columns], holdout]))) is None:
        return
    ours, theirs = np.split(ids, [len(data)])
    shared, usual = np.isin(theirs, ours), (np.bincount(ours)[ours] > 1).mean()
    if shared.sum() > OVERLAP_ROWS + len(theirs) * (OVERLAP_SHARE + 2 * usual):
        raise UsageError(
            f"{shared.sum():,} of the holdout's {len(theirs):,} rows are also in the data, where "
            "they would take part in the ranking. Remove them from the data, or give --holdout a "
            "share or a span."
        )
