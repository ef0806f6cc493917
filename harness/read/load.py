"""From a source to a checked data set: labels, types, roles, the split and derived features."""

import os
import shlex
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from harness.arrays import Floats
from harness.data import holdout
from harness.data.checks import check_data
from harness.data.choose_split import choose_split, history_hint
from harness.data.dataset import Dataset
from harness.data.history import log_features
from harness.data.notes import Note
from harness.data.schema import Kind
from harness.errors import UsageError, listing
from harness.options import ColumnRoles, ReadOptions, SplitOptions
from harness.read import roles as role
from harness.read.infer.identifiers import likely_codes
from harness.read.infer.typed import TypedTable, infer_types
from harness.read.new_rows import read_holdout
from harness.read.rows import TypedRows, keep_labelled
from harness.read.sources import SAMPLE, DataSource, about_file, open_source, source_notes
from harness.read.table import RawTable
from harness.read.target import find_target, read_labels


@dataclass(frozen=True)
class Loading:
    """Everything that decides what a source becomes."""

    reading: ReadOptions
    roles: ColumnRoles
    splitting: SplitOptions
    name: str | None = None


def load_dataset(given: Any, loading: Loading, y: Any = None) -> Dataset:
    """A checked data set from a path or known name, a DataFrame, or features and `y`."""
    if given is None or isinstance(given, os.PathLike):
        given = SAMPLE if given is None else os.fspath(given)
    if y is not None:
        loading = replace(loading, roles=replace(loading.roles, target=None))
    with about_file(given):
        dataset, rows = _build(open_source(given, y, loading.reading), loading)
    if (wanted := loading.splitting.holdout) is not None and holdout.names_a_file(wanted):
        dataset = replace(dataset, holdout=read_holdout(wanted, dataset, rows, loading.reading))
    elif wanted is not None:
        dataset = holdout.set_aside(dataset, loading.splitting)
    dataset.notes[:0] = source_notes(dataset)
    dataset.notes.extend(check_data(dataset, loading.splitting))
    return dataset


def _build(source: DataSource, loading: Loading) -> tuple[Dataset, TypedRows]:
    table, splitting = source.table, loading.splitting
    target = find_target(table, loading.roles.target)
    roles = role.exact_roles(loading.roles, table, target)
    found = read_labels(table.frame[target], roles.positive, table.unit)
    labels: Floats = np.full(len(table.frame), np.nan)
    labels[found.labelled] = found.y
    notes = [*table.notes, *_unlabelled(table, labels)]
    # A row that has no label yet still counts in its entity's history.
    positions = np.flatnonzero(found.labelled | bool(roles.entity))
    if len(positions) < len(labels):
        table, labels = replace(table, frame=table.frame.iloc[positions]), labels[positions]
    typed = _typed(table, roles, loading.reading)
    frame = typed.frame
    role.check_roles(frame, labels, roles, table.unit)

    reasons = role.choose_features(frame, roles)
    features = [name for name, reason in reasons.items() if reason is None]
    choice = choose_split(frame, features, found.y, roles, splitting)
    roles = replace(roles, group=choice.group, time=choice.time)
    reasons |= role.choose_features(frame[list({choice.group, choice.time} - {None})], roles)
    features = [name for name, reason in reasons.items() if reason is None]
    notes += role.left_out_notes(reasons | dict.fromkeys(roles.drop, "by --drop")) + typed.notes
    notes += _codes_hint(frame[features])
    if roles.time is not None and not roles.entity:
        notes += history_hint(frame, found.y, roles.time)

    log = log_features(frame, roles, splitting)
    rows = TypedRows(frame, labels, positions)
    if not features and log is None:
        raise UsageError("No column is left to learn from. " + " ".join(n.text for n in notes))
    dataset = Dataset(
        name=loading.name or source.name, origin=source.origin, target=target,
        positive=found.positive, negatives=found.negatives,
 shape=source.table.frame.shape, schema=typed.schema, notes=notes,
        roles=roles, split=choice.split, split_reason=choice.reason, log=log,
        **keep_labelled(rows, table, features, roles, log),
    )  # fmt: skip
    return dataset, rows


def _typed(table: RawTable, roles: ColumnRoles, reading: ReadOptions) -> TypedTable:
    """The typed columns. A dropped one may still hold weights, or show that rows go together."""
    kinds = role.stated_kinds(roles, table)
    typed = infer_types(table, kinds, reading)
    frame, columns = typed.frame, dict(typed.schema.columns)
    for name in (name for name in roles.drop if name not in kinds):
        kind: Kind | None = "category" if name in roles.categorical else None
        with suppress(UsageError):  # it may have been dropped because it cannot be read
            extra = infer_types(table, {name: kind}, reading)
            frame, columns = frame.join(extra.frame), columns | dict(extra.schema.columns)
    return TypedTable(frame, replace(typed.schema, columns=columns), typed.notes)


def _unlabelled(table: RawTable, labels: Floats) -> list[Note]:
    places = table.frame.index[np.isnan(labels)]
    text = f"Left out {len(places):,} row(s) with no label: {table.unit} {listing(places, 5)}."
    return [Note("unlabelled", text, "warning")] if len(places) else []


def _codes_hint(features: pd.DataFrame) -> list[Note]:
    if not (codes := likely_codes(features)):
        return []
    text = (
        f"{listing(codes)} look(s) like codes, but would be used as quantities. To read them as "
        f"categories, add: --categorical {shlex.quote(','.join(codes))}"
    )
    return [Note("codes", text, "warning")]
