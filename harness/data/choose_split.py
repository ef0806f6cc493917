"""Choose the split that suits the rows, and say why in one sentence."""

import re
import shlex
from dataclasses import dataclass

import numpy as np
import pandas as pd

from harness.arrays import Floats, Ints
from harness.data import dependence
from harness.data.dependence import Bursts, SharedLabels
from harness.data.duplicates import find_duplicates
from harness.data.notes import Note
from harness.data.schema import MOST_LEVELS, kind_of
from harness.errors import UsageError
from harness.options import ColumnRoles, SplitOptions
from harness.predictions import SplitKind

AMOUNT_NAME = re.compile("amount|amt|price|value|total", re.IGNORECASE)
OVERRIDE = "--shuffle gives stratified k-fold all the same."


@dataclass(frozen=True)
class SplitChoice:
    """The split, the sentence that explains it, and its columns."""

    split: SplitKind
    reason: str
    group: str | None = None
    time: str | None = None


def choose_split(
    frame: pd.DataFrame, features: list[str], y: Ints, roles: ColumnRoles, splitting: SplitOptions
) -> SplitChoice:
    """The split that was asked for, or else the one that the tests of dependence point to."""
    if stated := _stated(roles, splitting):
        return stated
    columns, times = dependence.repeating_columns(frame), dependence.time_columns(frame)
    bursts = dependence.find_bursts(columns, times, y)
    shared = dependence.find_shared_labels(columns, y)
    # Copies are kept together anyway, and would pass for groups or for bursts.
    if (bursts or shared) and (duplicates := find_duplicates(frame[features])) is not None:
        rows = np.unique(duplicates, return_index=True)[1]
        columns, y = {name: codes[rows] for name, codes in columns.items()}, y[rows]
        times = {name: moments[rows] for name, moments in times.items()}
        bursts = dependence.find_bursts(columns, times, y)
        shared = dependence.find_shared_labels(columns, y)
    # If each account has one label, its rows make bursts in other columns too.
    if bursts and not (shared and shared[0].share > 0.95 and shared[0].column not in times):
        return _by_time(bursts, times, splitting)
    if shared:
        return _by_group(shared, columns)
    return SplitChoice(
        "stratified", "The folds are stratified, as no row seems to depend on another."
    )


def _stated(roles: ColumnRoles, splitting: SplitOptions) -> SplitChoice | None:
    group, time = roles.group, roles.time
    if roles.fold_column is not None or splitting.cv is not None:
        source = "cv" if roles.fold_column is None else f"the column {roles.fold_column}"
        return SplitChoice("given", f"The folds are your own, from {source}.", group, time)
    if time is not None:
        return SplitChoice("time", f"The folds follow {time}, as --time asks.", group, time)
    if group is not None:
        return SplitChoice(
            "group", f"Rows of one {group} stay in one fold, as --group asks.", group
        )
    if splitting.shuffle or splitting.split_copies:
        option = "--shuffle" if splitting.shuffle else "--split-copies"
        return SplitChoice("stratified", f"The folds are stratified, as {option} asks.")
    return None


def _by_time(found: list[Bursts], times: dict[str, Floats], splitting: SplitOptions) -> SplitChoice:
    best = found[0]
    evidence = (
        f"within one {best.column}, a positive follows a positive {best.pairs:,} times where "
        f"chance gives {best.expected:,.0f}"
    )
    ask = (
        f"These rows are a log, and shuffling them would leak: in order of {best.time}, {evidence}."
    )
    ranks = pd.DataFrame({each.time: times[each.time] for each in found}).corr("spearman")
    if rivals := list(ranks.index[ranks[best.time] < 0.9]):
        raise UsageError(
            f"{ask} {rivals[0]} shows bursts too, in another order. Name the one that says when a "
            f"row happened with --time. {OVERRIDE}"
        )
    if gaps := int(np.isnan(times[best.time]).sum()):
        raise UsageError(
            f"{ask} But {gaps:,} row(s) have no {best.time}: mend or remove them. {OVERRIDE}"
        )
    if splitting.repeats > 1:
        raise UsageError(f"{ask} A split by time cannot be repeated: drop --repeats. {OVERRIDE}")
    reason = f"The folds follow {best.time}, as positives come in bursts: {evidence}; {OVERRIDE}"
    return SplitChoice("time", reason, time=best.time)


def _by_group(found: list[SharedLabels], columns: dict[str, Ints]) -> SplitChoice:
    best, *others = found
    evidence = (
        f"{best.share:.0%} of the positives lie in {best.levels:,} values of {best.column} whose "
        "rows are nearly all positive"
    )
    for other in others:
        pairs = pd.DataFrame({"best": columns[best.column], "other": columns[other.column]})
        straddling = pairs[pairs.other >= 0].groupby("other").best.transform("nunique") > 1
        if straddling.mean() > 0.5 and other.share >= best.share - 0.05:
            raise UsageError(
                f"Shuffling these rows would leak: {evidence}, and {other.column} ties other rows "
                f"together likewise. Name the one to keep together with --group. {OVERRIDE}"
            )
    reason = f"Rows of one {best.column} stay in one fold, as {evidence}; {OVERRIDE}"
    return SplitChoice("group", reason, group=best.column)


def history_hint(frame: pd.DataFrame, y: Ints, time: str) -> list[Note]:
    """For a log with no history features, the options that would add them."""
    columns = dependence.repeating_columns(frame.drop(columns=time))
    times = dependence.time_columns(frame[[time]])
    bursting = {each.column for each in dependence.find_bursts(columns, times, y)}
    entities = [
        name
        for name, codes in columns.items()
        if name in bursting or (kind_of(frame[name]) == "category" and codes.max() >= MOST_LEVELS)
    ]
    if not entities:
        return []
    words = ["--time", time, *(word for name in entities[:3] for word in ("--entity", name))]
    amounts = [n for n in frame if AMOUNT_NAME.search(str(n)) and kind_of(frame[n]) == "number"]
    words += ["--amount", str(amounts[0])] if amounts else []
    words += ["--gap", "7d"] if kind_of(frame[time]) == "date" else ["--gap", "G", "--windows", "W"]
    text = (
        "In a log, the signal often lies in each card's or terminal's past. For history features, "
        f"with the gap set to how late your labels arrive, add: {shlex.join(words)}"
    )
    return [Note("history", text)]
