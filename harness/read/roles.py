"""From the columns that the options name to the job of each column in a table."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from harness.data.notes import Note
from harness.data.schema import Kind, kind_of
from harness.errors import UsageError, listing
from harness.options import ColumnRoles
from harness.read.infer.identifiers import reason_to_leave_out
from harness.read.table import RawTable

# Options that name one column, and options that name any number.
SINGLE = ("baseline_score", "group", "time", "fold_column", "amount", "account", "cost_fn")
SEVERAL = ("keep", "drop", "categorical", "entity", "by", "carry")


def exact_roles(roles: ColumnRoles, table: RawTable, target: str) -> ColumnRoles:
    """`roles` with each name, position or pattern replaced by the columns that it means."""
    found: dict[str, Any] = {"target": target}
    for role in (*SINGLE, *SEVERAL):
        option, wanted = "--" + role.replace("_", "-"), getattr(roles, role)
        if role in SEVERAL:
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
        raise UsageError(f"Both --keep and --drop name {listing(sorted(both))}.")
    return replace(roles, **found)


def named_columns(roles: ColumnRoles) -> list[str]:
    """The columns that have a job other than being a feature, or not being one."""
    single = (getattr(roles, role) for role in SINGLE)
    names = [*roles.entity, *roles.by, *roles.carry, *(n for n in single if isinstance(n, str))]
    return list(dict.fromkeys(names))


def stated_kinds(roles: ColumnRoles, table: RawTable) -> dict[str, Kind | None]:
    """Each column that must be typed, with its kind if an option settles that."""
    identifiers = {roles.group, *roles.entity} - {*roles.keep, roles.time}
    coded = {*roles.categorical, *identifiers, roles.fold_column, roles.account}
    unused = {roles.target, *roles.drop} - set(named_columns(roles))
    return {n: "category" if n in coded else None for n in table.frame.columns if n not in unused}


def choose_features(frame: pd.DataFrame, roles: ColumnRoles) -> dict[str, str | None]:
    """For each column, why it is no feature, or None if it is one."""
    jobs: dict[str | None, str] = {
        **dict.fromkeys([*roles.entity], "an entity"),
        roles.group: "the group",
        roles.time: "the time of the split",
        roles.fold_column: "the fold",
        roles.baseline_score: "the baseline's score",
    }

    def reason(name: str) -> str | None:
        if name in roles.drop:
            return "by --drop"
        job = (
            None if name in roles.keep else jobs.get(name) or reason_to_leave_out(name, frame[name])
        )
        return job and f"as {job}"

    return {name: reason(name) for name in frame.columns}


def left_out_notes(reasons: dict[str, str | None]) -> list[Note]:
    """One note for each reason why columns are no features."""
    left_out: dict[str, list[str]] = defaultdict(list)
    for name, reason in reasons.items():
        if reason:
            left_out[reason].append(name)
    undo = " --keep uses a column all the same."
    return [
        Note("left-out", f"Left out {why}: {listing(names)}.{undo * (why != 'by --drop')}")
        for why, names in left_out.items()
    ]


def check_roles(frame: pd.DataFrame, labels: Any, roles: ColumnRoles, unit: str) -> None:
    """Refuse a column that cannot do its job. `frame`'s index holds the rows' places."""
    cost = roles.cost_fn if isinstance(roles.cost_fn, str) else None
    labelled = ~np.isnan(labels)
    for option, name, needed in (
        ("--time", roles.time, labelled),
        ("--amount", roles.amount, False),
        ("--cost-fn", cost, labels == 1),
        ("--baseline-score", roles.baseline_score, labelled),
    ):
        if name is None:
            continue
        timed = option == "--time"
        if kind_of(frame[name]) not in ("number", "date" if timed else "flag"):
            wanted = "neither numbers nor dates" if timed else "no numbers"
            raise UsageError(f"{option}: column {name!r} holds {wanted}.")
        if (gaps := frame[name].isna().to_numpy() & needed).any():
            places = listing(frame.index[gaps], 5)
            raise UsageError(f"{option}: column {name!r} has no value in {unit} {places}.")
    if cost is not None and (frame[cost][labels == 1] < 0).any():
        raise UsageError(f"--cost-fn: column {cost!r} must hold amounts of 0 or more.")
