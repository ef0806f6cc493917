"""Choose the split by measuring what shuffling would add, and say what was tested.

`candidates` finds the columns to test and `dependence` compares the scores. docs/splits.md gives
the method.
"""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import pandas as pd

from harness.arrays import Bools, Ints
from harness.data.candidates import (
    TimeColumn,
    Identifier,
    RateOverTime,
    are_nested,
    find_time_columns,
    find_identifiers,
    rate_over_time,
)
from harness.data.compute import Compute
from harness.data.dependence import FEWEST_POSITIVES, SAMPLE_ROWS, Comparison, SplitComparer
from harness.data.duplicates import find_duplicates
from harness.data.frames import group_codes
from harness.data.near_duplicates import MOST_POSITIVES, Tolerances, find_tolerances
from harness.data.notes import Note
from harness.data.schema import MOST_LEVELS, kind_of
from harness.data.splits import SplitRules
from harness.data.times import TimeScale, young_labels_start
from harness.errors import UsageError, join_names
from harness.options import ColumnRoles, SplitOptions
from harness.predictions import SplitKind

AMOUNT_NAME = re.compile("amount|amt|price|value|total", re.IGNORECASE)
OVERRIDE = "--shuffle gives stratified k-fold all the same."
MOST_TIME_COLUMNS, MOST_IDENTIFIERS = 2, 3  # that are tested
DATE_ALONE = 0.1  # a date gives the label away if it alone adds this much average precision
CLEARLY_LOWER = 0.15  # of `Comparison.skill_kept`
NEAR_DUPLICATES = "near-duplicates"


@dataclass(frozen=True)
class SplitChoice:
    """The split, and the sentences that explain it.

    Attributes:
        gap: The label delay, as `--gap` takes it.
        tolerances: What makes rows near-duplicates, if those must stay in one fold.
        untrusted: The rows to treat as unlabelled.
    """

    split: SplitKind
    reason: str
    group: str | None = None
    time: str | None = None
    gap: str | None = None
    tolerances: Tolerances | None = None
    untrusted: Bools | None = None
    notes: list[Note] = field(default_factory=list)


@dataclass(frozen=True)
class Finding:
    """The result of testing one time column, one ID or the near-duplicates.

    `comparison` is None where a date gives the label away so fully that nothing can be compared.
    """

    name: str
    kind: Literal["time", "group", "near"]
    comparison: Comparison | None
    column: TimeColumn | None = None
    rate: RateOverTime | None = None  # only if the date alone gives the label away
    tolerances: Tolerances | None = None

    @property
    def inflated(self) -> bool:
        """Whether shuffled folds would claim too much."""
        return self.rate is not None or bool(self.comparison and self.comparison.inflated)

    @property
    def skill_kept(self) -> float:
        """As for `Comparison`."""
        return 0.0 if self.rate or not self.comparison else self.comparison.skill_kept

    @property
    def tested_on(self) -> str:
        """The rows on which the honest score was measured, in words."""
        return {
            "time": f"on other periods of {self.name}",
            "group": f"on new values of {self.name}",
            "near": "with near-duplicates kept together",
        }[self.kind]

    def evidence(self, folds: str = "shuffled folds") -> str:
        """Both figures, as a clause."""
        clauses = []
        if self.rate is not None:
            clauses.append(
                f"{self.name} alone gives the label away, with average precision "
                f"{self.rate.precision:.2f}"
            )
        if (found := self.comparison) and (found.inflated or not clauses):
            clauses.append(
                f"in a quick trial on a sample, {folds} would claim average precision "
                f"{found.shuffled:.2f}, against {found.blocked:.2f} {self.tested_on}"
            )
        return ", and ".join(clauses)

    @property
    def option(self) -> str:
        """The option that asks for this split."""
        return f"--{self.kind} {shlex.quote(self.name)}"


def choose_split(
    frame: pd.DataFrame, features: list[str], y: Ints, roles: ColumnRoles, options: SplitOptions,
    compute: Compute,
) -> SplitChoice:  # fmt: skip
    """The split that was asked for, or else the one that the measurements point to.

    Args:
        frame: The labelled rows, with the columns that are not features too.
    """
    if roles.fold_column is not None or options.cv is not None:
        source = "cv" if roles.fold_column is None else f"the column {roles.fold_column}"
        reason = f"The folds are your own, from {source}, and were not tested for leakage."
        return SplitChoice("given", reason, roles.group, roles.time, options.gap)
    unrelated = [roles.weight, roles.baseline_score, roles.cost_fn, roles.group, roles.time]
    others = frame[[name for name in frame if name not in unrelated]]
    if roles.time is None:
        time_columns = find_time_columns(others, features)
    else:
        scale = TimeScale.detect(frame[roles.time])
        time_columns = [
            TimeColumn(roles.time, scale.numbers(frame[roles.time]), scale, in_order=True)
        ]
    young = _young_rows(time_columns, y, roles, options)

    X, rows = frame[features], np.flatnonzero(~young)
    # Duplicates are kept together anyway, and would pass for groups.
    if features and (duplicates := find_duplicates(X)) is not None:
        rows = rows[~pd.Series(duplicates[rows]).duplicated().to_numpy()]
    groups = None if roles.group is None else group_codes(frame[roles.group])
    comparer = SplitComparer(X, y, rows, groups, options.seed, compute)
    known = [*roles.entity, roles.account, *(column.name for column in time_columns)]
    identifiers = _identifiers(others[[name for name in others if name not in known]], y, rows)
    findings = [*_test_identifiers(comparer, identifiers), *_test_near_duplicates(comparer)]
    if roles.time is None or any(finding.inflated for finding in findings):
        findings[:0] = _test_time_columns(comparer, time_columns, identifiers)

    choice = _stated(findings, roles, options) or _measured(findings, comparer, roles, options)
    if choice.split == "stratified" and not (options.shuffle or options.split_copies):
        choice = replace(
            choice, reason=choice.reason + _assumptions(time_columns, identifiers, features)
        )
    return _with_untrusted_rows(choice, time_columns, young)


def _young_rows(
    time_columns: list[TimeColumn], y: Ints, roles: ColumnRoles, options: SplitOptions
) -> Bools:
    """The last rows of a log, if their positive rate shows that their labels are not in yet."""
    young = np.zeros(len(y), bool)
    if not time_columns or options.shuffle or options.gap == "0":
        return young
    times, dated = time_columns[0].times, ~np.isnan(time_columns[0].times)
    if roles.time is None and (not time_columns[0].scale.seconds or time_columns[0].spans_decades):
        return young
    start = young_labels_start(times[dated], y[dated])
    return young if start is None else times >= start


def _with_untrusted_rows(
    choice: SplitChoice, time_columns: list[TimeColumn], young: Bools
) -> SplitChoice:
    notes, untrusted = [*choice.notes], young
    if young.any():
        text = (
            f"Left out the last {young.sum():,} rows by {time_columns[0].name}: they have so few "
            "positives that their labels seem not to have arrived yet. If they have, pass --time "
            f"{shlex.quote(time_columns[0].name)} --gap 0"
        )
        notes.append(Note("young-labels", text, "warning"))
    for column in time_columns:
        if column.name == choice.time and (undated := np.isnan(column.times)).any():
            text = (
                f"Left out {undated.sum():,} row(s) with no {column.name}, which the split needs."
            )
            notes.append(Note("undated", text, "warning"))
            untrusted = untrusted | undated
    return replace(choice, notes=notes, untrusted=untrusted if untrusted.any() else None)


def _identifiers(frame: pd.DataFrame, y: Ints, rows: Ints) -> list[Identifier]:
    """The possible IDs, judged on these rows, with codes for all rows."""
    if len(rows) == len(y):
        return find_identifiers(frame, y)
    found = []
    for each in find_identifiers(frame.iloc[rows], y[rows]):
        codes = np.full(len(y), -1)
        codes[rows] = each.codes
        found.append(replace(each, codes=codes))
    return found


def _test_time_columns(
    comparer: SplitComparer, time_columns: list[TimeColumn], identifiers: list[Identifier]
) -> Iterator[Finding]:
    codes = identifiers[0].codes if identifiers else None
    for column in time_columns[:MOST_TIME_COLUMNS]:
        if column.spans_decades and not column.in_order:
            continue
        rows, rate = comparer.rows[~np.isnan(column.times[comparer.rows])], None
        y = comparer.y[rows]
        # Only for the likeliest date does the rate count. Any other column may be a feature that
        # predicts the label, as age or tenure does.
        if column is time_columns[0] and column.scale.seconds and not column.spans_decades:
            enough = min(y.sum(), len(y) - y.sum()) >= FEWEST_POSITIVES
            rate = rate_over_time(column.times[rows] * column.scale.seconds, y) if enough else None
        counts = rate is not None and (rate.abrupt or (rate.falls and column.in_order))
        comparison = comparer.by_time(column.name, column.times, codes, counts)
        if (
            comparison
            and not comparison.inflated
            and (ids := [i.name for i in identifiers if i.name in comparer.X])
        ):
            # Other features can hide an ID's bursts from the quick model, though not from all.
            alone = replace(comparer, X=comparer.X[ids[:MOST_IDENTIFIERS]])
            bursts = alone.by_time(column.name, column.times, codes, counts)
            comparison = bursts if bursts and bursts.inflated else comparison
        if not (rate and rate.abrupt and column.name in comparer.X):
            rate = None
        if rate and rate.precision < y.mean() + DATE_ALONE:
            rate = None
        if comparison or rate:
            yield (finding := Finding(column.name, "time", comparison, column, rate))
            if finding.inflated:
                return


def _test_identifiers(comparer: SplitComparer, identifiers: list[Identifier]) -> Iterator[Finding]:
    tested: list[Identifier] = []
    numeric = {each.name: each.codes for each in identifiers}
    for each in identifiers:
        if len(tested) == MOST_IDENTIFIERS:
            return
        tested.append(each)
        without = []
        # A merchant that only carries signal is a fair feature, and so are the codes nested with
        # it. Without them, a difference means that measurements identify the level.
        if not each.is_subject:
            coarser = {n: c for n, c in numeric.items() if 2 * c.max() < each.codes.max()}
            categories = comparer.X.select_dtypes("category")
            coded = coarser | {str(n): v.cat.codes.to_numpy() for n, v in categories.items()}
            without = [each.name, *(n for n, c in coded.items() if are_nested(each.codes, c))]
        if comparison := comparer.by_group(each.codes, without, as_levels=[each.name]):
            yield Finding(each.name, "group", comparison)
            if comparison.inflated and comparison.skill_kept < CLEARLY_LOWER:
                return


def _test_near_duplicates(comparer: SplitComparer) -> Iterator[Finding]:
    rows, y = comparer.rows, comparer.y
    positives = rows[y[rows] == 1][:MOST_POSITIVES]
    if (tolerances := find_tolerances(comparer.X, positives, comparer.compute)) is None:
        return
    if len(rows) > MOST_POSITIVES + SAMPLE_ROWS:
        negatives = np.random.default_rng(comparer.seed).permutation(rows[y[rows] == 0])
        rows = np.concatenate([positives, negatives[:SAMPLE_ROWS]])
    codes = np.full(len(y), -1)
    codes[rows] = tolerances.link(comparer.X.iloc[rows], comparer.compute)
    if comparison := replace(comparer, rows=rows).by_group(codes):
        yield Finding(NEAR_DUPLICATES, "near", comparison, tolerances=tolerances)


def _stated(
    findings: list[Finding], roles: ColumnRoles, options: SplitOptions
) -> SplitChoice | None:
    """The split that an option asks for, with a warning if it leaves the score inflated."""
    group, time = roles.group, roles.time
    inflated, folds = [finding for finding in findings if finding.inflated], "shuffled folds"
    if time is not None:
        choice = SplitChoice("time", f"The folds follow {time}, as --time asks.", group, time)
        kept = min((each.skill_kept for each in findings if each.kind == "time"), default=1.0)
        inflated = [each for each in inflated if each.skill_kept < kept - CLEARLY_LOWER]
    elif group is not None:
        reason = f"Rows of one {group} stay in one fold, as --group asks."
        choice, folds = SplitChoice("group", reason, group), f"folds by {group}"
    elif options.shuffle or options.split_copies:
        option = "--shuffle" if options.shuffle else "--split-copies"
        choice = SplitChoice("stratified", f"The folds are stratified, as {option} asks.")
    else:
        return None
    if inflated:
        choice.notes.append(_inflation_warning(_strictest(inflated), folds))
    return replace(choice, gap=options.gap)


def _strictest(inflated: list[Finding]) -> Finding:
    """The finding with the lowest honest score. Time goes first, then IDs, unless clearly not."""
    lowest = min(finding.skill_kept for finding in inflated)
    return next(each for each in inflated if each.skill_kept <= lowest + CLEARLY_LOWER)


def _inflation_warning(finding: Finding, folds: str = "shuffled folds") -> Note:
    cure = "Without an option for the split, the run keeps them together."
    if finding.kind != "near":
        cure = f"To score such rows, pass {finding.option}"
    text = f"The scores may be too high for new rows: {finding.evidence(folds)}. {cure}"
    return Note("dependence", text, "warning")


def _measured(
    findings: list[Finding], comparer: SplitComparer, roles: ColumnRoles, options: SplitOptions
) -> SplitChoice:
    """The strictest split that the findings call for and that the rows allow."""
    inflated, notes = [finding for finding in findings if finding.inflated], []
    # The user has said that these are features.
    kept = {*roles.categorical, *roles.keep}
    if named := [each for each in inflated if each.kind == "group" and each.name in kept]:
        notes.append(_inflation_warning(_strictest(named)))
        # Rows of one level would otherwise pass for near-duplicates.
        inflated = [
            f for f in inflated if f.kind == "time" or (f.kind == "group" and f.name not in kept)
        ]
    if not inflated:
        return SplitChoice("stratified", _stratified_reason(findings), notes=notes)
    best = _strictest(inflated)
    if best.kind == "time":
        return replace(_by_time(best, comparer, options), notes=notes)
    if inflated[0].kind == "time":
        text = f"The folds ignore time, though {inflated[0].evidence()}. To follow it, pass "
        notes.append(Note("dependence", text + inflated[0].option, "warning"))
    if best.kind == "near":
        reason = f"The folds are stratified, with near-duplicates in one fold: {best.evidence()}."
        return SplitChoice("stratified", reason, tolerances=best.tolerances, notes=notes)
    reason = (
        f"Rows of one {best.name} stay in one fold: {best.evidence()}. If new rows will have known "
        f"values of it, {OVERRIDE}"
    )
    return SplitChoice("group", reason, group=best.name, notes=notes)


def _by_time(finding: Finding, comparer: SplitComparer, options: SplitOptions) -> SplitChoice:
    """A split by the finding's time column with a cautious label delay, or an error if none is honest."""
    assert finding.column is not None
    name, scale = finding.name, finding.column.scale
    rows = comparer.rows[~np.isnan(finding.column.times[comparer.rows])]
    times, y = finding.column.times[rows], comparer.y[rows]
    leak = f"Shuffling these rows would leak: {finding.evidence()}."
    if options.repeats > 1:
        raise UsageError(f"{leak} A split by time cannot be repeated: drop --repeats. {OVERRIDE}")
    gap = scale.cautious_delay(times)
    rules = SplitRules(times=times, label_delay=scale.span(gap, "--gap", may_be_zero=True))
    usable = sum(fold.has_both_classes(y) for fold in rules.folds(y, options.folds, 0))
    one_class = finding.rate is not None and not 0 < finding.rate.latest < 0.9
    if usable < 2 or one_class:
        why = (
            "the latest rows are nearly all of one class"
            if one_class
            else "too few periods have both classes"
        )
        raise UsageError(
            f"{leak} No split by time can show what new rows will give, as {why}. Use rows in "
            "which both classes come from the same period. To score these all the same, pass "
            f"--shuffle --drop {shlex.quote(name)}"
        )
    delay = f"A label delay of {gap} is assumed" if gap != "0" else "No label delay is assumed"
    skipped = " A block that lacks a class is not tested." * (usable < options.folds)
    reason = (
        f"The folds follow {name}: {finding.evidence()}.{skipped} {delay}; state yours with "
        f"{finding.option} --gap G. {OVERRIDE}"
    )
    return SplitChoice("time", reason, time=name, gap=gap)


def _stratified_reason(findings: list[Finding]) -> str:
    figures = [
        f"{each.comparison.shuffled:.2f} against {each.comparison.blocked:.2f} {each.tested_on}"
        for each in findings
        if each.comparison and not each.inflated
    ]
    if not figures:
        return (
            "The folds are stratified. No other split was tested: no time, ID or near-duplicates "
            "were found, with enough positives to compare."
        )
    return (
        "The folds are stratified, as shuffling was not seen to add much: in a quick trial on a "
        f"sample, shuffled folds would claim average precision {', and '.join(figures)}."
    )


def _assumptions(
    time_columns: list[TimeColumn], identifiers: list[Identifier], features: list[str]
) -> str:
    """What stratified folds take for granted, as sentences to append."""
    text = ""
    if births := [
        column.name for column in time_columns if column.spans_decades and not column.in_order
    ]:
        text += f" Dates that span decades were not taken for the time: {join_names(births, 3)}."
    if known := [
        each.name for each in identifiers if not each.is_subject and each.name in features
    ]:
        text += f" The scores are for rows with known values of {join_names(known, 3)}."
    return text


def history_hint(frame: pd.DataFrame, time: str) -> list[Note]:
    """For a log with no history features, the options that would add them."""
    entities = [
        str(name)
        for name, values in frame.items()
        if kind_of(values) == "category" and MOST_LEVELS < values.nunique() <= 0.9 * len(frame)
    ]
    if not entities:
        return []
    words = ["--time", time, *(word for name in entities[:3] for word in ("--entity", name))]
    amounts = [n for n in frame if AMOUNT_NAME.search(str(n)) and kind_of(frame[n]) == "number"]
    words += ["--amount", str(amounts[0])] if amounts else []
    words += ["--gap", "7d"] if kind_of(frame[time]) == "date" else ["--gap", "G", "--windows", "W"]
    text = (
        "In a log, the signal often lies in each card's or terminal's past. For history features, "
        f"with --gap set to how late your labels arrive, add: {shlex.join(words)}"
    )
    return [Note("history", text)]
