"""A typed data set, with each column in its role."""

import hashlib
import json
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from harness.arrays import Floats, Ints
from harness.data.notes import Note
from harness.data.schema import Kind, Spelling, kind_of
from harness.errors import UsageError, listing
from harness.options import Options
from harness.read.columns import type_columns
from harness.read.identifiers import reason_to_leave_out
from harness.read.table import Table
from harness.read.target import find_target, read_labels


@dataclass(frozen=True)
class Dataset:
    """`X` holds the features, and `y` is 1 for the positive label.

    `places` holds each row's line or row number in its file, and `width` is the file's number of
    columns. `origin` is its path, the name of a known data set, or None for data from memory.
    """

    name: str
    origin: str | None
    X: pd.DataFrame
    y: Ints
    target: str
    positive: str
    places: Ints
    width: int
    spelling: Spelling
    notes: list[Note]
    groups: Ints | None = None
    times: "pd.Series[Any] | None" = None
    amounts: Floats | None = None

    @cached_property
    def digest(self) -> str:
        """A hash of the features and labels, the same however the file was saved."""
        digest = hashlib.sha256(self.y.astype("<i1").tobytes())
        for name, values in self.X.items():
            levels = list(values.cat.categories) if kind_of(values) == "category" else None
            digest.update(json.dumps([name, kind_of(values), levels]).encode())
            cells = values.to_numpy() if levels is None else values.cat.codes.to_numpy("<i8")
            digest.update(cells.tobytes())
        return digest.hexdigest()

    @cached_property
    def copies(self) -> Ints:
        return copy_numbers(self.X, self.y)


def copy_numbers(X: pd.DataFrame, y: Ints) -> Ints:
    """A number for each distinct row, in order of first appearance, which its copies share."""
    hashes = pd.util.hash_pandas_object(X, index=False).to_numpy()
    return pd.factorize(hashes + y.astype(np.uint64))[0]


def build_dataset(table: Table, name: str, origin: str | None, options: Options) -> Dataset:
    target = find_target(table, options.target)
    labels = read_labels(table.frame[target], options.positive)
    notes = list(table.notes)
    if unlabelled := int((~labels.labelled).sum()):
        places = listing(table.frame.index[~labels.labelled], 5)
        text = f"Left out {unlabelled:,} row(s) with no label: {table.unit} {places}."
        notes.append(Note("unlabelled", text, "warning"))
        table = Table(table.frame[labels.labelled], table.unit, table.separator)

    def named(option: str, wanted: object) -> str | None:
        if not isinstance(wanted, str):
            return None
        if (column := table.column(wanted, option)) == target:
            raise UsageError(f"{option}: {column!r} is the target.")
        return column

    keep, drop, coded = (
        {
            named(f"--{option}", part)
            for text in getattr(options, option)
            for part in _parts(text, table)
        }
        for option in ("keep", "drop", "categorical")
    )
    if keep & drop:
        raise UsageError(f"Both --keep and --drop name {listing(keep & drop)}.")
    group, time = named("--group", options.group), named("--time", options.time)
    cost = named("--cost-fn", options.cost_fn)
    kinds: dict[str, Kind | None] = {
        column: "category" if column in coded or (column == group and column not in keep) else None
        for column in table.frame.columns
        if column != target and (column not in drop or column in (group, time, cost))
    }
    typed = type_columns(table, kinds, Spelling(options.decimal, options.date_order), Spelling())
    frame = typed.frame.reset_index(drop=True)

    roles = {group: "the group", time: "the time of the split"}
    left_out: dict[str, list[str]] = defaultdict(list)
    features = []
    for column in table.frame.columns.drop(target):
        if column in drop:
            left_out["by --drop"].append(column)
        elif column in keep or not (
            reason := roles.get(column) or reason_to_leave_out(column, frame[column])
        ):
            features.append(column)
        else:
            left_out[f"as {reason}"].append(column)
    for why, columns in left_out.items():
        undo = "" if why == "by --drop" else " --keep uses a column all the same."
        notes.append(Note("left-out", f"Left out {why}: {listing(columns)}.{undo}"))
    if not features:
        raise UsageError("No column is left to learn from. " + " ".join(n.text for n in notes))

    return Dataset(
        name, origin, frame[features], labels.y, target, labels.positive,
        table.frame.index.to_numpy(), table.frame.shape[1], typed.spelling, notes + typed.notes,
        groups=None if group is None else _group_numbers(frame[group]),
        times=None if time is None else _complete(frame[time], table, "--time", None),
        amounts=None if cost is None else _amounts(frame[cost], table, labels.y),
    )  # fmt: skip


def _parts(text: str, table: Table) -> list[str]:
    return [text] if text in table.frame.columns else text.split(",")


def _group_numbers(values: "pd.Series[Any]") -> Ints:
    """A row with no group is a group of its own."""
    codes, _ = pd.factorize(values)
    return np.where(codes < 0, codes.max() + np.cumsum(codes < 0), codes)


def _complete(values: "pd.Series[Any]", table: Table, option: str, y: Any) -> "pd.Series[Any]":
    """`values`, if they are ordered and none is missing (among the positives, given `y`)."""
    if kind_of(values) == "category":
        raise UsageError(f"{option}: column {values.name!r} holds neither numbers nor dates.")
    gaps = values.isna().to_numpy() & (True if y is None else y == 1)
    if gaps.any():
        places = listing(table.frame.index[gaps], 5)
        raise UsageError(f"{option}: column {values.name!r} has no value in {table.unit} {places}.")
    return values


def _amounts(values: "pd.Series[Any]", table: Table, y: Ints) -> Floats:
    _complete(values, table, "--cost-fn", y)
    if kind_of(values) != "number" or (values[y == 1] < 0).any():
        raise UsageError(f"--cost-fn: column {values.name!r} must hold amounts of 0 or more.")
    return values.to_numpy(float)
