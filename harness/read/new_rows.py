"""Read new rows by the training schema: a holdout file, or rows to predict."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from harness.arrays import Floats, Ints
from harness.data.compute import Compute
from harness.data.dataset import Dataset
from harness.data.duplicates import find_duplicates
from harness.data.findings import Link
from harness.data.frames import concat_rows
from harness.data.implied_keys import ImpliedKey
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
    path: str, first: Dataset, past: TypedRows, links: Sequence[Link], reading: ReadOptions,
    compute: Compute,
) -> Dataset:  # fmt: skip
    """`first`, with a holdout that is read by its schema. History features also see the `past`.

    `links` find the rows that the folds keep together, though no column names their group.
    """
    roles = replace(first.roles, fold_column=None, by=(), carry=(), keep=())
    features = [name for name in first.X.columns if name in first.schema.columns]
    keys = [name for link in links if isinstance(link, ImpliedKey) for name in link.columns]
    with errors_prefixed(path):
        table = read_table(Path(os.path.expanduser(path)), reading)
        used, given = list(dict.fromkeys([*features, *named_columns(roles)])), table.frame.columns
        unknown = {name.casefold() for name in given if name not in first.schema.columns}
        # A dropped column may still be a strategy's `weight`.
        extra = [name for name in roles.drop if name in first.schema.columns and name in given]
        extra += [name for name in keys if name in given or name.casefold() in unknown]
        schema = first.schema.only(dict.fromkeys([*used, *extra]))
        table = require_columns(table, [*schema.columns, first.target], "The holdout")
        labels: Floats = encode_known_labels(
            table.frame[first.target], first.positive, first.negatives, table.unit
        )
        typed = apply_schema(table, schema, reading)
        check_roles(typed.frame, labels, roles, table.unit)
        _check_no_overlap(past.frame, typed.frame[used])
    rows = TypedRows(typed.frame, labels, np.arange(len(labels)))
    fields = labelled_fields(rows, table, features, roles, first.log, past)
    held, related = replace(first, blocks=None, **fields), np.zeros(len(first.y), bool)
    drift = check_drift(typed.frame[features], schema.only(features))
    warnings = [*drift.refusals, *(note.text for note in typed.notes)]
    for columns, ours, theirs in _group_codes(first, held, links, (past, rows), compute):
        related |= np.isin(ours, theirs[theirs >= 0])
        if (theirs < 0).all():
            names = join_names(columns)
            warnings.append(f"There is no usable {names}, so the refit may train on its groups.")
    first.notes.extend(Note("holdout", f"In the holdout: {text}", "warning") for text in warnings)
    if related.any():
        text = (
            f"{related.sum():,} rows share a group with the holdout, so its refit leaves them out."
        )
        first.notes.append(Note("holdout", text, "warning" if related.mean() > 0.5 else "info"))
    return replace(first, holdout=held, like_holdout=related)


def _group_codes(
    first: Dataset, held: Dataset, links: Sequence[Link], rows: Sequence[TypedRows],
    compute: Compute,
) -> Iterator[tuple[tuple[str, ...], Ints, Ints]]:  # fmt: skip
    """Each kind of group's columns, and its codes in the data and in the holdout: -1 for none."""
    y, count = np.append(first.y, held.y), len(first.y)
    if (group := first.roles.group) is not None:
        codes = pd.factorize(pd.concat([first.column(group), held.column(group)]))[0]
        yield (group,), codes[:count], codes[count:]
    for link in links:
        codes, names = np.full(len(y), -1), list(link.columns)
        if all(name in rows[1].frame and rows[1].frame[name].notna().any() for name in names):
            frame = concat_rows([each.frame.loc[~np.isnan(each.labels), names] for each in rows])
            codes = (
                link.codes(frame, compute)
                if isinstance(link, ImpliedKey)
                else link.link(frame, y, compute)
            )
        yield link.columns, codes[:count], codes[count:]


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
