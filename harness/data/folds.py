"""The cross-validation folds of a run, made or user-given. Every strategy gets the same ones."""

import shlex
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from harness.arrays import Bools
from harness.data.compute import Compute, compute_here
from harness.data.dataset import Dataset
from harness.data.frames import group_codes
from harness.data.splits import TEST, TRAIN, Fold, SplitRules
from harness.data.times import TimeScale, as_numbers
from harness.errors import UsageError
from harness.options import SplitOptions

MAX_USER_FOLDS = 100


def split_rules(dataset: Dataset, options: SplitOptions) -> SplitRules:
    """The groups, duplicates, times and label delay that every split must respect."""
    group, time = dataset.roles.group, dataset.roles.time
    groups = dataset.blocks if group is None else group_codes(dataset.column(group))
    if time is None:
        together = groups is None and not options.split_copies
        return SplitRules(dataset.duplicates if together else None, groups)
    delay = time_scale_of(dataset).span(dataset.gap, "--gap", may_be_zero=True)
    return SplitRules(None, groups, as_numbers(dataset.column(time)), delay)


def time_scale_of(dataset: Dataset) -> TimeScale:
    """The scale of the data's time column."""
    assert dataset.roles.time is not None
    return TimeScale.detect(dataset.column(dataset.roles.time))


def make_folds(
    dataset: Dataset, rules: SplitRules, options: SplitOptions, compute: Compute = compute_here
) -> list[Fold]:
    """Make the folds. If one would lack a class, raise and say how many folds would work."""
    y = dataset.y
    if dataset.split == "given":
        given = (_with_label_delay(fold, dataset, rules) for fold in _user_folds(dataset, options))
        return [skip_known_accounts(fold, dataset, rules, options) for fold in given]

    def attempt(count: int) -> list[Fold] | None:
        if count > np.bincount(y, minlength=2).min():
            return None
        split = _split(dataset, rules, replace(options, folds=count), compute)
        folds = [skip_known_accounts(fold, dataset, rules, options) for fold in split]
        usable = [fold for fold in folds if fold.has_both_classes(y)]
        # Where the run itself chose the delay, it leaves out a block of one class, and has said so.
        needed = 2 if dataset.gap != options.gap else len(folds)
        return usable if len(usable) >= needed else None

    if folds := attempt(options.folds):
        return folds
    works = next(filter(attempt, range(min(options.folds - 1, int(y.sum())), 1, -1)), None)
    # Groups that the run itself chose, such as four quarters, may be fewer than the default folds.
    if works and dataset.blocks is not None and options.folds == SplitOptions.folds:
        return make_folds(dataset, rules, replace(options, folds=works), compute)
    advice = (
        f"{works} folds would work: pass --folds {works}." if works else "No number would work."
    )
    kept = ""
    if rules.times is not None:
        kept = " in time order"
    elif rules.groups is not None:
        kept = f" in {len(np.unique(rules.groups[y == 1])):,} group(s)"
    elif (
        rules.duplicates is not None
        and (distinct := len(np.unique(rules.duplicates[y == 1]))) < y.sum()
    ):
        kept = f" ({distinct:,} distinct; --split-copies would separate duplicates)"
    why = (
        "" if dataset.split == "stratified" and rules.groups is None else f" {dataset.split_reason}"
    )
    raise UsageError(
        f"{dataset.name}: with {y.sum():,} positive(s){kept}, one of {options.folds} folds would "
        f"lack a class to train or to test on. {advice}{why}"
    )


def _split(
    dataset: Dataset, rules: SplitRules, options: SplitOptions, compute: Compute
) -> list[Fold]:
    count = options.folds
    if rules.times is None:
        return rules.folds(dataset.y, count, options.seed, options.repeats, compute)
    scale = time_scale_of(dataset)
    edges = rules.equal_block_edges(count)
    if span := scale.span(options.test_span, "--test-span"):
        edges = last_block_edges(rules, scale, span, count)
    return rules.blocks(edges, scale.span(options.train_span, "--train-span") or np.inf)


def last_block_edges(rules: SplitRules, scale: TimeScale, span: float, count: int) -> list[float]:
    """The edges of the last `count` blocks. Whole days run from midnight to midnight."""
    assert rules.times is not None
    last = rules.times.max()
    if span % scale.day == 0:
        return [scale.midnight(last) + scale.day - span * back for back in range(count, -1, -1)]
    return [np.nextafter(last - span * back, np.inf) for back in range(count, -1, -1)]


def skip_known_accounts(
    fold: Fold, dataset: Dataset, rules: SplitRules, options: SplitOptions
) -> Fold:
    """Under --skip-known, drop the test rows of accounts that would be blocked by then."""
    if not options.skip_known or not fold.sizes[0]:
        return fold
    assert dataset.roles.account is not None
    assert rules.times is not None
    times, accounts = rules.times, group_codes(dataset.column(dataset.roles.account))
    scale, train = time_scale_of(dataset), fold.sides == TRAIN
    reported = (dataset.y == 1) & (times >= times[train].min())
    first_positive = np.full(accounts.max() + 1, np.inf)
    np.minimum.at(first_positive, accounts[reported], times[reported])
    blocked = first_positive[accounts] < scale.midnight(times) - rules.label_delay
    return Fold.of(train, (fold.sides == TEST) & ~blocked, fold.repeat)


def _with_label_delay(fold: Fold, dataset: Dataset, rules: SplitRules) -> Fold:
    """A user's fold, trained only on labels that were known when its first test row came.

    That is needed under a label delay, and with history features, which carry earlier labels.
    """
    if rules.times is None or not (rules.label_delay or dataset.roles.entity):
        return fold
    test = fold.sides == TEST
    known = rules.times < rules.times[test].min() - rules.label_delay
    fold = Fold.of((fold.sides == TRAIN) & known, test, fold.repeat)
    if not fold.has_both_classes(dataset.y):
        raise UsageError(
            "With --gap or --entity, a fold may train only on rows from before its test rows and "
            "the label delay, and one of your folds then lacks a class. Give folds that move "
            "forward in time, or let --time make them."
        )
    return fold


def _user_folds(dataset: Dataset, options: SplitOptions) -> list[Fold]:
    """The folds of `--fold-column` or `cv=`. One that tests a row again starts a repeat."""
    column = dataset.roles.fold_column
    option = "cv" if column is None else "--fold-column"
    pairs = _from_cv(dataset, options.cv) if column is None else _from_column(dataset, column)
    folds: list[Fold] = []
    tested, repeat = np.zeros(len(dataset.y), bool), 0
    for number, (train, test) in enumerate(pairs, 1):
        if shared := np.count_nonzero(train & test):
            raise UsageError(f"{option}: fold {number} trains on {shared:,} of its own test rows.")
        if (tested & test).any():
            tested[:], repeat = False, repeat + 1
        tested |= test
        folds.append(Fold.of(train, test, repeat))
        if not folds[-1].has_both_classes(dataset.y):
            raise UsageError(f"{option}: fold {number} lacks a class to train or to test on.")
    if not folds:
        raise UsageError(f"{option} gives no fold.")
    return folds


def _from_column(dataset: Dataset, name: str) -> Iterator[tuple[Bools, Bools]]:
    """Each value is a test fold. As in `PredefinedSplit`, -1 is never tested; nor is a blank."""
    values = dataset.column(name)
    codes, levels = pd.factorize(values.mask(values == "-1"), sort=True)
    if len(levels) > MAX_USER_FOLDS:
        raise UsageError(
            f"--fold-column: {name!r} has {len(levels):,} values, and each would be a fold. To "
            f"keep the rows of a value together, pass --group {shlex.quote(name)}"
        )
    return ((codes != number, codes == number) for number in range(len(levels)))


def _from_cv(dataset: Dataset, cv: Any) -> Iterator[tuple[Bools, Bools]]:
    """Yield train and test masks from a splitter, or from pairs of positions.

    A splitter sees the labelled rows. Positions count all the rows that the user passed.
    """
    positions, group = dataset.positions, dataset.roles.group
    try:
        if hasattr(cv, "split"):
            groups = None if group is None else group_codes(dataset.column(group))
            cv, positions = cv.split(dataset.X, dataset.y, groups), np.arange(len(dataset.y))
            given = len(positions)
        else:
            given = dataset.shape[0]
        for train, test in cv:
            yield _as_mask(train, given)[positions], _as_mask(test, given)[positions]
    except (TypeError, ValueError, IndexError) as error:
        raise UsageError(
            f"cv must be a scikit-learn splitter, or pairs of train and test positions: {error}"
        ) from None


def _as_mask(rows: ArrayLike, count: int) -> Bools:
    mask = np.zeros(count, bool)
    rows = np.asarray(rows)
    mask[rows] = True
    if rows.dtype != bool and mask.sum() < len(rows):
        raise ValueError("a fold names a row twice")
    return mask
