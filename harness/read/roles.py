"""Column roles: resolve the options that name columns, and split a table's columns by role."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, TypedDict

import numpy as np
import pandas as pd

from harness.arrays import Floats, Ints
from harness.data.history import LogFeatures
from harness.data.notes import Note
from harness.data.schema import Kind, kind_of
from harness.data.times import as_numbers
from harness.errors import UsageError, join_names
from harness.options import ColumnRoles
from harness.read.infer.kinds import MAX_EXACT_FLOAT, reason_to_leave_out
from harness.read.table import RawTable

# Options that name one column, and options that name any number.
ONE_COLUMN_ROLES = (
    "baseline_score", "group", "time", "fold_column", "amount", "account", "cost_fn", "weight",
)  # fmt: skip
MANY_COLUMN_ROLES = ("keep", "drop", "categorical", "entity", "by", "carry")


def resolve_roles(roles: ColumnRoles, table: RawTable, target: str) -> ColumnRoles:
    """Replace each name, position or pattern in `roles` by exact column names."""
    found: dict[str, Any] = {"target": target}
    for role in (*ONE_COLUMN_ROLES, *MANY_COLUMN_ROLES):
        option, wanted = "--" + role.replace("_", "-"), getattr(roles, role)
        if role in MANY_COLUMN_ROLES:
            if role == "entity":
                lists = [[name] for each in entity_columns(wanted, table) for name in each]
            else:
                lists = [table.columns(text, option) for text in wanted]
            found[role] = tuple(dict.fromkeys(n for each in lists for n in each if n != target))
        elif isinstance(wanted, str):
            found[role] = table.column(wanted, option)
            lists = [[found[role]]]
        else:
            continue
        if [target] in lists:
            raise UsageError(f"{option}: {target!r} is the target.")
    if both := set(found["keep"]) & set(found["drop"]):
        raise UsageError(f"Both --keep and --drop name {join_names(sorted(both))}.")
    return replace(roles, **found)


def entity_columns(wanted: Iterable[str], table: RawTable) -> list[list[str]]:
    """The columns of each entity that `--entity` names: one, or several for A+B."""
    entities = []
    for text in wanted:
        for part in [text] if text in table.frame or "+" not in text else text.split(","):
            if "+" in part and part.strip() not in table.frame:
                names = (table.column(name.strip(), "--entity") for name in part.split("+"))
                entities.append(list(dict.fromkeys(names)))
            else:
                entities += [[name] for name in table.columns(part.strip(), "--entity")]
    return entities


def named_columns(roles: ColumnRoles) -> list[str]:
    """The columns that have a role, such as the group, the time or an entity."""
    single = (getattr(roles, role) for role in ONE_COLUMN_ROLES)
    names = [*roles.entity, *roles.by, *roles.carry, *(n for n in single if isinstance(n, str))]
    return list(dict.fromkeys(names))


def stated_kinds(roles: ColumnRoles, table: RawTable) -> dict[str, Kind | None]:
    """Each column that must be typed, with its kind if an option settles that."""
    identifiers = {roles.group, *roles.entity} - {*roles.keep, roles.time}
    coded = {*roles.categorical, *identifiers, roles.fold_column, roles.account}
    unused = {roles.target, *roles.drop} - set(named_columns(roles))
    return {n: "category" if n in coded else None for n in table.frame.columns if n not in unused}


def exclusion_reasons(frame: pd.DataFrame, roles: ColumnRoles) -> dict[str, str | None]:
    """For each column, why it is not a feature, or None if it is one."""
    role_of: dict[str | None, str] = {
        **dict.fromkeys(roles.entity, "an entity"),
        roles.group: "the group",
        roles.time: "the time of the split",
        roles.fold_column: "the fold",
        roles.baseline_score: "the baseline's score",
        roles.weight: "the weight",
    }

    def reason(name: str) -> str | None:
        if name in roles.drop:
            return "by --drop"
        if name in roles.keep:
            return None
        why = role_of.get(name) or reason_to_leave_out(name, frame[name])
        return why and f"as {why}"

    return {name: reason(name) for name in frame.columns}


def left_out_notes(reasons: dict[str, str | None]) -> list[Note]:
    """One note for each reason why columns are left out of the features."""
    notes = []
    for why in dict.fromkeys(filter(None, reasons.values())):
        names = join_names(name for name, reason in reasons.items() if reason == why)
        undo = "" if why == "by --drop" else " --keep uses a column all the same."
        notes.append(Note("left-out", f"Left out {why}: {names}.{undo}"))
    return notes


def check_roles(frame: pd.DataFrame, labels: Floats, roles: ColumnRoles, unit: str) -> None:
    """Raise if a column does not suit its role. `frame`'s index holds line or row numbers."""
    cost = roles.cost_fn if isinstance(roles.cost_fn, str) else None
    labelled = ~np.isnan(labels)
    for option, name, needed in (
        ("--time", roles.time, labelled),
        ("--amount", roles.amount, False),
        ("--cost-fn", cost, labels == 1),
        ("--baseline-score", roles.baseline_score, labelled),
        ("--weight", roles.weight, labelled),
    ):
        if name is None:
            continue
        timed = option == "--time"
        if kind_of(frame[name]) not in ("number", "date" if timed else "flag"):
            wanted = "neither numbers nor dates" if timed else "no numbers"
            raise UsageError(f"{option}: column {name!r} holds {wanted}.")
        if (missing := frame[name].isna().to_numpy() & needed).any():
            lines = join_names(frame.index[missing], 5)
            raise UsageError(f"{option}: column {name!r} has no value in {unit} {lines}.")
    if cost is not None and (frame[cost][labels == 1] < 0).any():
        raise UsageError(f"--cost-fn: column {cost!r} must hold amounts of 0 or more.")
    if roles.weight is not None:
        weights = as_numbers(frame[roles.weight])
        if (wrong := labelled & ~(np.isfinite(weights) & (weights > 0))).any():
            raise UsageError(
                f"--weight: column {roles.weight!r} must hold finite numbers above 0, and does not "
                f"in {unit} {join_names(frame.index[wrong], 5)}."
            )


@dataclass(frozen=True)
class TypedRows:
    """Typed rows with their labels, unlabelled rows included.

    `frame`'s index holds line or row numbers, and `positions` counts the given rows from 0.
    `labels` is 1, 0, or NaN where there is none.
    """

    frame: pd.DataFrame
    labels: Floats
    positions: Ints


class RowFields(TypedDict):
    """The fields of `Dataset` that have a value for each row."""

    X: pd.DataFrame
    y: Ints
    lines: Ints
    positions: Ints
    non_features: pd.DataFrame
    saved_columns: pd.DataFrame
    unlabelled: pd.DataFrame | None


def labelled_fields(
    rows: TypedRows,
    table: RawTable,
    features: list[str],
    roles: ColumnRoles,
    log: LogFeatures | None,
    past: TypedRows | None = None,
) -> RowFields:
    """Split the labelled rows' columns by role, and add the features that `log` derives."""
    frame, labelled = rows.frame, ~np.isnan(rows.labels)
    X = frame[features]
    if log is not None:
        X = log.extend(X, frame, rows.labels, None if past is None else (past.frame, past.labels))
    saved_columns = {
        n: _as_given(table.frame[n], frame[n]) for n in (*named_columns(roles), *roles.keep)
    }
    X, non_features, exact = (
        (part if labelled.all() else part[labelled]).reset_index(drop=True)
        for part in (X, frame.drop(columns=features), pd.DataFrame(saved_columns, frame.index))
    )
    return RowFields(
        X=X, y=rows.labels[labelled].astype(np.int64), lines=frame.index.to_numpy()[labelled],
        positions=rows.positions[labelled], non_features=non_features, saved_columns=exact,
        unlabelled=None if labelled.all() else frame[~labelled],
    )  # fmt: skip


def _as_given(cells: pd.Series, values: pd.Series) -> pd.Series:
    """A column as the user would join on it: typed where it was text, but with every digit."""
    if cells.dtype != "str" or kind_of(values) == "category":
        return cells
    if kind_of(values) != "number":
        return values
    if values.abs().max() >= MAX_EXACT_FLOAT:
        return cells
    return values if (values % 1 > 0).any() else values.astype("Int64")
