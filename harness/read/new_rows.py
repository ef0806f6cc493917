"""Rows that come after the first ones and are read by their schema: a holdout, or rows to score."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from harness.arrays import Floats
from harness.data.dataset import Dataset
from harness.data.notes import Note
from harness.errors import UsageError, listing
from harness.options import ReadOptions
from harness.read.drift import check_drift
from harness.read.formats.files import read_table
from harness.read.infer.typed import apply_schema
from harness.read.roles import check_roles, named_columns
from harness.read.rows import TypedRows, keep_labelled
from harness.read.sources import about_file
from harness.read.table import RawTable
from harness.read.target import known_labels


def with_columns(table: RawTable, wanted: Iterable[str], needer: str) -> RawTable:
    """The table with the `wanted` columns under their own names, whatever their case here."""
    names, needed = table.frame.columns, set(wanted)
    absent = {name.casefold(): name for name in sorted(needed.difference(names))}
    if not absent:
        return table
    renamed = [name if name in needed else absent.pop(name.casefold(), name) for name in names]
    if absent:
        missing = listing(map(repr, absent.values()))
        raise UsageError(f"{needer} needs the missing column(s) {missing}.")
    return replace(table, frame=table.frame.set_axis(renamed, axis=1))


def read_holdout(path: str, first: Dataset, past: TypedRows, reading: ReadOptions) -> Dataset:
    """A second file, read as the `first` was. Its history features look back into the `past`."""
    roles = replace(first.roles, fold_column=None, by=(), carry=(), keep=())
    features = [name for name in first.X.columns if name in first.schema.columns]
    schema = first.schema.only(dict.fromkeys([*features, *named_columns(roles)]))
    with about_file(path):
        table = read_table(Path(path).expanduser(), reading)
        table = with_columns(table, [*schema.columns, first.target], "The holdout")
        labels: Floats = known_labels(
            table.frame[first.target], first.positive, first.negatives, table.unit
        )
        typed = apply_schema(table, schema, reading)
        check_roles(typed.frame, labels, roles, table.unit)
    remarks = check_drift(typed.frame[features], schema.only(features))
    for text in (*remarks.refusals, *(note.text for note in typed.notes)):
        first.notes.append(Note("holdout", f"In the holdout: {text}", "warning"))
    rows = TypedRows(typed.frame, labels, np.arange(len(labels)))
    return replace(first, **keep_labelled(rows, table, features, roles, first.log, past))
