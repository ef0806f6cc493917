"""Choose the split by measuring what shuffling would add, and say what was tested.

`candidates` finds the columns to test, `dependence` compares the scores, and `findings` runs each
comparison. docs/splits.md gives the method.
"""

import re
import shlex
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from harness.arrays import Bools, Ints
from harness.data.candidates import (
    Identifier,
    TimeColumn,
    find_identifiers,
    find_time_columns,
    rate_over_time,
)
from harness.data.compute import Compute
from harness.data.dependence import SplitComparer, own_codes
from harness.data.duplicates import find_duplicates
from harness.data.findings import (
    CLEARLY_LOWER,
    ROW_BLOCKS,
    Finding,
    Link,
    compare_by_identifiers,
    compare_by_near_duplicates,
    compare_by_periods,
    compare_by_row_order,
    compare_by_time_columns,
)
from harness.data.frames import group_codes
from harness.data.implied_keys import find_implied_keys
from harness.data.interpolation import interpolated_rows
from harness.data.near_duplicates import Tolerances
from harness.data.notes import Note
from harness.data.schema import MOST_LEVELS, kind_of
from harness.data.splits import Fold, SplitRules
from harness.data.times import TimeScale, young_labels_start
from harness.errors import UsageError, join_names
from harness.options import ColumnRoles, SplitOptions
from harness.predictions import SplitKind

AMOUNT_NAME = re.compile("amount|amt|price|value|total", re.IGNORECASE)
OVERRIDE = "--shuffle gives stratified k-fold all the same."
# Only a guess says that a file's order is its time, so a small loss of skill is only reported.
MOST_KEPT_BY_BLOCKS = 0.8
MOST_BLOCKS = 1000  # More groups are merged, as `StratifiedGroupKFold` takes them one by one.
TRAINING_KEPT = 0.5  # of the rows, for a split by both a time and an ID


@dataclass(frozen=True)
class SplitChoice:
    """The split, and the sentences that explain it.

    Attributes:
        gap: The label delay, as `--gap` takes it.
        blocks: Each row's group, if no column names the groups that must stay in one fold.
        links: What finds the rows of such groups in a holdout file.
        untrusted: The rows to treat as unlabelled.
        keep: The time, if it stays a feature.
    """

    split: SplitKind
    reason: str
    group: str | None = None
    time: str | None = None
    gap: str | None = None
    blocks: Ints | None = None
    links: tuple[Link, ...] = ()
    untrusted: Bools | None = None
    keep: tuple[str, ...] = ()
    notes: list[Note] = field(default_factory=list)


def choose_split(
    frame: pd.DataFrame, features: list[str], clocks: list[str], y: Ints, roles: ColumnRoles,
    options: SplitOptions, compute: Compute,
) -> SplitChoice:  # fmt: skip
    """The split that was asked for, or else the one that the measurements point to.

    Args:
        frame: The labelled rows, with the columns that are not features too.
        clocks: The columns that hold times of day.
    """
    if roles.fold_column is not None or options.cv is not None:
        source = "cv" if roles.fold_column is None else f"the column {roles.fold_column}"
        reason = f"The folds are your own, from {source}, and were not tested for leakage."
        return SplitChoice("given", reason, roles.group, roles.time, options.gap)
    made = np.zeros(len(y), bool)
    if not options.shuffles:
        made = interpolated_rows(frame[features], y == 1, compute)
    if made.any():
        frame, y = frame[~made], y[~made]
    choice = _tested_split(frame, features, y, roles, options, compute)
    if choice.time in clocks and roles.time is None:  # times of day come round again
        choice = replace(choice, keep=(choice.time,))
    if not made.any():
        return choice
    text = (
        f"The file looks already over-sampled: {made.sum():,} positives lie between two others, as "
        "after SMOTE. They are left out, since they would inflate the scores. --shuffle keeps them."
    )
    if choice.untrusted is not None:
        made[~made] = choice.untrusted
    notes = [Note("over-sampled", text, "warning"), *choice.notes]
    return replace(choice, untrusted=made, notes=notes)


def _tested_split(
    frame: pd.DataFrame, features: list[str], y: Ints, roles: ColumnRoles, options: SplitOptions,
    compute: Compute,
) -> SplitChoice:  # fmt: skip
    """Test each candidate, and take the stated split or the strictest that is called for."""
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
    duplicates = find_duplicates(X) if features else None
    if duplicates is not None:
        rows = rows[~pd.Series(duplicates[rows]).duplicated().to_numpy()]
    groups = None if roles.group is None else group_codes(frame[roles.group])
    known = [*roles.entity, roles.account, *(column.name for column in time_columns)]
    others = others[[name for name in others if name not in known]]
    keys = {key.name: key for key in find_implied_keys(others)}
    while any(name in frame for name in keys):  # a real column has the made-up name
        keys = {f"{name}'": key for name, key in keys.items()}
    codes = {name: key.codes(others, compute) for name, key in keys.items()}
    implied = pd.DataFrame({n: _as_category(each) for n, each in codes.items()}, frame.index)
    texts = [n for n, key in keys.items() if key.kind == "wording" and key.columns[0] in features]
    identifiers = find_identifiers(others.join(implied), y, rows)
    comparer = SplitComparer(X, y, rows, groups, options.seed, compute)
    near = [*compare_by_near_duplicates(comparer)]
    # The quick model reads no text, so it is told which texts are alike.
    with_texts = replace(comparer, X=X.join(implied[texts]))
    findings = [*compare_by_identifiers(with_texts, identifiers, implied, keys, near), *near]
    if not time_columns or time_columns[0].spans_decades:
        findings += compare_by_periods(comparer, others)
    if options.gap is None or any(finding.inflated for finding in findings):
        findings[:0] = compare_by_time_columns(comparer, time_columns, identifiers)
    # Near-duplicates may be only the closest rows of a burst, so they do not end the search.
    explained = any(each.inflated and each.kind != "near" for each in findings)
    if not explained and not any(column.in_order for column in time_columns):
        for order in compare_by_row_order(comparer):
            kept = min([MOST_KEPT_BY_BLOCKS, *(each.skill_kept for each in near)])
            findings.insert(0 if order.skill_kept < kept else len(findings), order)

    choice = _stated(findings, comparer, roles, options) or _measured(
        findings, comparer, roles, options
    )
    if choice.blocks is not None and duplicates is not None:
        # Each duplicate joins the block of its first copy.
        units = SplitRules(duplicates).unit_ids(len(y), 1 / options.folds)
        first_copy = np.unique(units, return_index=True)[1][units]
        choice = replace(choice, blocks=choice.blocks[first_copy])
    shuffled = choice.split == "stratified" and choice.blocks is None
    if shuffled and not options.shuffles:
        choice = replace(
            choice, reason=choice.reason + _assumptions(time_columns, identifiers, features)
        )
    elif choice.split == "group" and time_columns and not any(f.column for f in findings):
        untested = f" A split by {time_columns[0].name} was not tested."
        choice = replace(choice, reason=choice.reason + untested)
    if young.any() and (
        _fell_before(time_columns[0], y, young) or (features and comparer.features_explain(young))
    ):
        young = np.zeros_like(young)
    return _with_untrusted_rows(choice, time_columns, young)


def _as_category(codes: Ints) -> "pd.Categorical[int]":
    return pd.Categorical.from_codes(codes, pd.RangeIndex(codes.max() + 1))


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


def _fell_before(column: TimeColumn, y: Ints, young: Bools) -> bool:
    """Whether the rate was already falling in an unsorted file, where the date may be an age."""
    earlier = ~young & ~np.isnan(column.times)
    seconds = column.times[earlier] * column.scale.seconds
    return not column.in_order and rate_over_time(seconds, y[earlier]).falls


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
    blocks = None if choice.blocks is None else choice.blocks[~untrusted]
    return replace(
        choice, notes=notes, blocks=blocks, untrusted=untrusted if untrusted.any() else None
    )


def _stated(
    findings: list[Finding], comparer: SplitComparer, roles: ColumnRoles, options: SplitOptions
) -> SplitChoice | None:
    """The split that an option asks for, with a warning if it leaves the score inflated."""
    group, time = roles.group, roles.time
    inflated, folds = [finding for finding in findings if finding.inflated], "shuffled folds"
    if time is not None:
        reason, gap = f"The folds follow {time}, as --time asks.", options.gap
        if gap is None:
            gap = _delay_for_stated_time(inflated, comparer, options)
            reason += f" {_delay_sentence(gap)}; state yours with --gap G."
        choice = SplitChoice("time", reason, group, time, gap)
        kept = min((each.skill_kept for each in findings if each.kind == "time"), default=1.0)
        inflated = [each for each in inflated if each.skill_kept < kept - CLEARLY_LOWER]
    elif group is not None:
        reason = f"Rows of one {group} stay in one fold, as --group asks."
        choice, folds = SplitChoice("group", reason, group), f"folds by {group}"
    elif options.shuffles:
        option = "--shuffle" if options.shuffle else "--split-copies"
        choice = SplitChoice("stratified", f"The folds are stratified, as {option} asks.")
    else:
        return None
    if inflated:
        choice.notes.append(_inflation_warning(_strictest(inflated), folds))
    return choice


def _delay_for_stated_time(
    inflated: list[Finding], comparer: SplitComparer, options: SplitOptions
) -> str | None:
    """A cautious label delay, if rows close in time are alike and every fold can spare it."""
    column = next((each.column for each in inflated if each.column), None)
    if column is None or column.scale.code:
        return None
    gap = column.scale.cautious_delay(column.times)
    folds = _usable_folds(column, gap, comparer, options, comparer.groups)
    return gap if gap != "0" and len(folds) == options.folds else None


def _usable_folds(
    column: TimeColumn, gap: str, comparer: SplitComparer, options: SplitOptions,
    groups: Ints | None = None,
) -> list[Fold]:  # fmt: skip
    """The folds by this time that have both classes to train and to test on."""
    rows = comparer.rows[~np.isnan(column.times[comparer.rows])]
    delay, y = column.scale.delay_length(gap), comparer.y[rows]
    rules = SplitRules(None, groups, column.times, delay).subset(rows)
    return [fold for fold in rules.folds(y, options.folds, 0) if fold.has_both_classes(y)]


def _delay_sentence(gap: str | None) -> str:
    if gap is None or gap == "0":
        return "No label delay is assumed"
    unit = "" if gap[-1].isalpha() else ", in the column's units,"
    return f"A label delay of {gap}{unit} is assumed"


def _strictest(inflated: list[Finding]) -> Finding:
    """The finding with the lowest honest score. Time goes first, then IDs, unless clearly not."""
    lowest = min(finding.skill_kept for finding in inflated)
    return next(each for each in inflated if each.skill_kept <= lowest + CLEARLY_LOWER)


def _inflation_warning(finding: Finding, folds: str = "shuffled folds") -> Note:
    cure = "With no option for the split, the run keeps such rows together."
    if finding.kind == "order":
        cure = "If the rows are in time order, add their time or number, and name it with --time."
    elif finding.kind in ("time", "group"):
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
    named = [
        each
        for each in inflated
        if (each.name in kept and (each.kind == "group" or each.may_be_feature))
        or (each.may_be_feature and options.repeats > 1)
    ]
    if named:
        notes.append(_inflation_warning(_strictest(named)))
        inflated = [each for each in inflated if not any(map(each.repeats, named))]
    fair = [each for each in findings if each.features and not each.inflated]
    inflated = [each for each in inflated if not any(map(each.repeats, fair))]
    if not inflated:
        return SplitChoice("stratified", _stratified_reason(findings), notes=notes)
    best = _strictest(inflated)
    if both := _by_time_and_group(inflated, comparer, options):
        return replace(both, notes=notes)
    if best.kind == "time":
        return replace(_by_time(best, comparer, options), notes=notes)
    if best.kind == "order" and best.skill_kept > MOST_KEPT_BY_BLOCKS:
        reason = "The folds are stratified, as no column gives the time."
        return SplitChoice("stratified", reason, notes=[*notes, _inflation_warning(best)])
    if best.kind == "order":
        reason = (
            f"The folds are stratified, with the file cut into {ROW_BLOCKS} blocks that each stay "
            f"in one fold: {best.evidence()}. {OVERRIDE}"
        )
        links = tuple(each.link for each in inflated if each.link)
        return SplitChoice("stratified", reason, blocks=best.codes, links=links, notes=notes)
    if inflated[0].kind == "time":
        text = f"The folds ignore time, though {inflated[0].evidence()}. To follow it, pass "
        notes.append(Note("dependence", text + inflated[0].option, "warning"))
    if best.link is not None:
        reason, codes = f"Rows that share {best.name} stay in one fold", best.codes
        if isinstance(best.link, Tolerances):  # only a sample has been linked so far
            reason = "The folds are stratified, with near-duplicates in one fold"
            codes = best.link.link(comparer.X, comparer.y, comparer.compute)
        assert codes is not None
        reason, blocks = f"{reason}: {best.evidence()}. {OVERRIDE}", _merged(codes)
        return SplitChoice("stratified", reason, blocks=blocks, links=(best.link,), notes=notes)
    reason = (
        f"Rows of one {best.name} stay in one fold: {best.evidence()}. If new rows will have known "
        f"values of it, {OVERRIDE}"
    )
    return SplitChoice("group", reason, group=best.name, notes=notes)


def _merged(groups: Ints) -> Ints:
    """At most `MOST_BLOCKS` blocks, each of whole groups."""
    return own_codes(groups) % MOST_BLOCKS


def _by_time_and_group(
    inflated: list[Finding], comparer: SplitComparer, options: SplitOptions
) -> SplitChoice | None:
    """A split that respects both a time and an ID, if both inflate the score and IDs come and go.

    If IDs last, leaving out the tested ones' past would leave too little to train on.
    """
    timed, ids = inflated[0], [each for each in inflated if each.kind == "group"]
    if timed.column is None or not ids or options.repeats > 1:
        return None
    group = _strictest(ids)
    assert group.codes is not None
    gap = timed.column.scale.cautious_delay(timed.column.times)
    plain, grouped = (
        _usable_folds(timed.column, gap, comparer, options, groups)
        for groups in (None, own_codes(group.codes))
    )
    trained = [sum(fold.sizes[0] for fold in folds) for folds in (plain, grouped)]
    if len(grouped) < 2 or trained[1] < TRAINING_KEPT * trained[0]:
        return None
    choice = _by_time(timed, comparer, options)
    reason = f"{choice.reason} No {group.name} is on both sides of a fold: {group.evidence()}."
    return replace(choice, reason=reason, group=group.name)


def _by_time(finding: Finding, comparer: SplitComparer, options: SplitOptions) -> SplitChoice:
    """A split by the finding's time with a cautious label delay, or an error if none is honest."""
    assert finding.column is not None
    name, column = finding.name, finding.column
    leak = f"Shuffling these rows would leak: {finding.evidence()}."
    if options.repeats > 1:
        raise UsageError(f"{leak} A split by time cannot be repeated: drop --repeats. {OVERRIDE}")
    gap = column.scale.cautious_delay(column.times)
    usable = len(_usable_folds(column, gap, comparer, options))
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
    delay = _delay_sentence(gap)
    skipped = " A block that lacks a class is not tested." * (usable < options.folds)
    doubt = f"It stays a feature. If new rows will not have later values of {name}, "
    reason = (
        f"The folds follow {name}: {finding.evidence()}.{skipped} {delay}; state yours with "
        f"{finding.option} --gap G. {doubt * finding.may_be_feature}{OVERRIDE}"
    )
    return SplitChoice("time", reason, time=name, gap=gap, keep=(name,) * finding.may_be_feature)


def _stratified_reason(findings: list[Finding]) -> str:
    figures = [
        f"{each.comparison.shuffled:.2f} against {each.comparison.blocked:.2f} {each.tested_on}"
        + (f" ({each.features.strip()})" if each.features else "")
        + " (a difference that chance could give)" * each.comparison.matters
        for each in findings
        if each.comparison and not each.inflated
    ]
    if not figures:
        return (
            "The folds are stratified. No other split was tested: no time, ID or near-duplicates "
            "were found, or the positives are too few to compare splits."
        )
    return (
        "The folds are stratified, as shuffling was not shown to inflate the score: in a quick "
        f"test on a sample, shuffled folds would claim average precision {', and '.join(figures)}."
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
