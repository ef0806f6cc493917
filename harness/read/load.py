"""Load a data set: read the table, find the target, infer types, choose the split, check."""

import os
import shlex
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from harness.arrays import Floats
from harness.data import holdout
from harness.data.checks import check_data
from harness.data.choose_split import SplitChoice, choose_split, history_hint
from harness.data.compute import Compute, compute_here
from harness.data.dataset import Dataset
from harness.data.history import log_features
from harness.data.notes import Note
from harness.data.schema import Kind
from harness.data.times import TimeScale
from harness.errors import UsageError, join_names
from harness.options import ColumnRoles, Options, ReadOptions
from harness.read.infer.kinds import likely_codes
from harness.read.infer.typed import TypedTable, infer_types
from harness.read.new_rows import with_holdout_file
from harness.read.roles import (
    TypedRows,
    check_roles,
    entity_columns,
    exclusion_reasons,
    labelled_fields,
    left_out_notes,
    resolve_roles,
    stated_kinds,
)
from harness.read.sources import SAMPLE, DataSource, errors_prefixed, open_source, source_notes
from harness.read.table import RawTable
from harness.read.target import find_target, read_labels

ROWS_A_DAY = 3  # with fewer for each whole number, a time is in a finer unit than days


def load_dataset(
    given: object, options: Options, y: object = None, compute: Compute = compute_here
) -> Dataset:
    """Load a data set from a path or known name, a DataFrame, or features and `y`."""
    if given is None or isinstance(given, os.PathLike):
        given = SAMPLE if given is None else os.fspath(given)
    if y is not None:
        options = replace(options, target=None)
    with errors_prefixed(given):
        dataset, rows, choice = _build_dataset(open_source(given, y, options), options, compute)
    if (wanted := options.holdout) is not None and holdout.is_file_name(wanted):
        dataset = with_holdout_file(wanted, dataset, rows, choice.links, options, compute)
    elif wanted is not None:
        dataset = holdout.set_aside(dataset, options)
    dataset.notes[:0] = source_notes(dataset)
    dataset.notes.extend(check_data(dataset, options))
    return dataset


def _build_dataset(
    source: DataSource, options: Options, compute: Compute
) -> tuple[Dataset, TypedRows, SplitChoice]:
    table = source.table
    target = find_target(table, options.target)
    roles = resolve_roles(options.only(ColumnRoles), table, target)
    found = read_labels(table.frame[target], roles.positive, table.unit)
    labels: Floats = np.full(len(table.frame), np.nan)
    labels[found.labelled] = found.y
    notes = [*table.notes, *_unlabelled_note(table, labels)]
    # A row that has no label yet still counts in its entity's history.
    positions = np.flatnonzero(found.labelled | bool(roles.entity))
    if len(positions) < len(labels):
        table, labels = replace(table, frame=table.frame.iloc[positions]), labels[positions]
    typed = _infer_table(table, roles, options)
    frame = typed.frame
    check_roles(frame, labels, roles, table.unit)

    reasons = exclusion_reasons(frame, roles)
    features = [name for name, reason in reasons.items() if reason is None]
    labelled = np.flatnonzero(~np.isnan(labels))
    tested = frame if len(labelled) == len(frame) else frame.iloc[labelled]
    y = labels[labelled].astype(np.int64)
    clocks = [name for name, column in typed.schema.columns.items() if column.clock]
    choice = choose_split(tested, features, clocks, y, roles, options, compute)
    if choice.untrusted is not None:
        labels[labelled[choice.untrusted]] = np.nan
    roles = replace(roles, group=choice.group, time=choice.time, keep=(*roles.keep, *choice.keep))
    if choice.time and (choice.gap or "")[-1:].isalpha():
        typed = _with_days_as_dates(typed, table, choice.time, options)
        frame = typed.frame
    reasons |= exclusion_reasons(frame[list({choice.group, choice.time} - {None})], roles)
    features = [name for name, reason in reasons.items() if reason is None]
    notes += left_out_notes(reasons | dict.fromkeys(roles.drop, "by --drop")) + typed.notes
    notes += _codes_hint(frame[features]) + choice.notes
    if roles.time is not None and not roles.entity:
        notes += history_hint(frame, roles.time)
    _check_days(frame, roles, options)

    log = log_features(frame, roles, options, features, entity_columns(options.entity, table))
    rows = TypedRows(frame, labels, positions)
    if not features and log is None:
        raise UsageError("No column is left to learn from. " + " ".join(n.text for n in notes))
    dataset = Dataset(
        name=options.name or source.name, origin=source.origin, target=target,
        positive=found.positive, negatives=found.negatives,
        shape=source.table.frame.shape, schema=typed.schema, notes=notes,
        roles=roles, split=choice.split, split_reason=choice.reason, log=log,
        gap=choice.gap, blocks=choice.blocks,
        **labelled_fields(rows, table, features, roles, log),
    )  # fmt: skip
    return dataset, rows, choice


def _check_days(frame: pd.DataFrame, roles: ColumnRoles, options: Options) -> None:
    """Refuse to count by the day if the time is a number that plainly does not count days."""
    if roles.time is None or not (roles.account or options.daily_alerts):
        return
    times = frame[roles.time]
    if not TimeScale.detect(times).seconds and len(times) < ROWS_A_DAY * (times // 1).nunique():
        raise UsageError(
            f"{'--account' if roles.account else '--daily-alerts'} counts by the day, but how "
            f"long is a day in {roles.time!r}? Give it as dates, epoch seconds or days."
        )


def _infer_table(table: RawTable, roles: ColumnRoles, reading: ReadOptions) -> TypedTable:
    """Type the columns, dropped ones too: they may hold weights, or reveal groups."""
    kinds = stated_kinds(roles, table)
    typed = infer_types(table, kinds, reading)
    frame, columns = typed.frame, dict(typed.schema.columns)
    for name in (name for name in roles.drop if name not in kinds):
        kind: Kind | None = "category" if name in roles.categorical else None
        with suppress(UsageError):  # it may have been dropped because it cannot be read
            extra = infer_types(table, {name: kind}, reading)
            frame, columns = frame.join(extra.frame), columns | dict(extra.schema.columns)
    return TypedTable(frame, replace(typed.schema, columns=columns), typed.notes)


def _with_days_as_dates(
    typed: TypedTable, table: RawTable, name: str, reading: ReadOptions
) -> TypedTable:
    """Read a time that is written as 20240131 as a date, so that a delay such as 7d applies."""
    if TimeScale.detect(typed.frame[name]).code != "yyyymmdd":
        return typed
    dated = infer_types(table, {name: "date"}, reading)
    schema = replace(typed.schema, columns={**typed.schema.columns, **dated.schema.columns})
    return TypedTable(typed.frame.assign(**{name: dated.frame[name]}), schema, typed.notes)


def _unlabelled_note(table: RawTable, labels: Floats) -> list[Note]:
    lines = table.frame.index[np.isnan(labels)]
    text = f"Left out {len(lines):,} row(s) with no label: {table.unit} {join_names(lines, 5)}."
    return [Note("unlabelled", text, "warning")] if len(lines) else []


def _codes_hint(features: pd.DataFrame) -> list[Note]:
    if not (codes := likely_codes(features)):
        return []
    text = (
        f"{join_names(codes)} look(s) like codes, but would be used as quantities. To read them as "
        f"categories, add: --categorical {shlex.quote(','.join(codes))}"
    )
    return [Note("codes", text, "warning")]
