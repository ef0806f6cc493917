"""Read new rows by the training schema: a holdout file, or rows to predict."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from harness.arrays import Bools, Floats
from harness.data.compute import Compute
from harness.data.dataset import Dataset
from harness.data.duplicates import find_duplicates
from harness.data.frames import concat_rows
from harness.data.implied_keys import implied_codes
from harness.data.near_duplicates import Tolerances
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


def with_holdout_file(
    path: str, first: Dataset, past: TypedRows, linked_by: Tolerances | str | None,
    reading: ReadOptions, compute: Compute,
) -> Dataset:  # fmt: skip
    """`first`, with a holdout that is read by its schema. History features also see the `past`.

    `linked_by` is as in `SplitChoice`.
    """
    roles = replace(first.roles, fold_column=None, by=(), carry=(), keep=())
    features = [name for name in first.X.columns if name in first.schema.columns]
    # An implied key is named after the columns that hold it.
    keys = [n for n in first.schema.columns if isinstance(linked_by, str) and n in linked_by]
    with errors_prefixed(path):
        table = read_table(Path(os.path.expanduser(path)), reading)
        # A dropped column may still be a strategy's `weight`.
        extra = [n for n in (*roles.drop, *keys) if n in first.schema.columns and n in table.frame]
        schema = first.schema.only(dict.fromkeys([*features, *named_columns(roles), *extra]))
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
    like_holdout = None
    if linked_by is not None:
        like_holdout = _like_holdout(linked_by, keys, past, rows, compute)
        if like_holdout is None:
            text = f"The holdout does not give {linked_by}, so the refit may train on its groups."
            first.notes.append(Note("holdout", text, "warning"))
    return replace(first, holdout=replace(first, blocks=None, **held), like_holdout=like_holdout)


def _like_holdout(
    linked_by: Tolerances | str, keys: list[str], data: TypedRows, holdout: TypedRows,
    compute: Compute,
) -> Bools | None:  # fmt: skip
    """Which of the data's labelled rows are linked to a holdout row. None if that is unknown."""
    names = [n for n in keys if n in holdout.frame] if keys else list(holdout.frame)
    frame = concat_rows([each.frame.loc[~np.isnan(each.labels), names] for each in (data, holdout)])
    ours, theirs = (each.labels[~np.isnan(each.labels)] for each in (data, holdout))
    if isinstance(linked_by, str):
        codes = implied_codes(linked_by, frame, compute)
    else:
        codes = linked_by.link(frame, np.append(ours, theirs).astype(np.int64), compute)
    if codes is None:
        return None
    own, held = np.split(codes, [len(ours)])
    return np.isin(own, held[held >= 0])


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
