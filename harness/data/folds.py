"""A run's folds. The harness owns them, and every strategy gets the same ones."""

from dataclasses import replace

import numpy as np

from harness.data.dataset import Dataset
from harness.data.frames import level_numbers
from harness.data.given_folds import given_folds
from harness.data.splits import TEST, TRAIN, Fold, SplitRules
from harness.data.times import TimeScale, as_numbers
from harness.errors import UsageError
from harness.options import SplitOptions


def rules_for(dataset: Dataset, splitting: SplitOptions) -> SplitRules:
    """What every split of these rows must respect."""
    group, time = dataset.roles.group, dataset.roles.time
    groups = None if group is None else level_numbers(dataset.column(group))
    if time is None:
        together = groups is None and not splitting.split_copies
        return SplitRules(dataset.duplicates if together else None, groups)
    gap = time_scale_of(dataset).span(splitting.gap, "--gap", may_be_zero=True)
    return SplitRules(None, groups, as_numbers(dataset.column(time)), gap)


def time_scale_of(dataset: Dataset) -> TimeScale:
    """The scale of the data's time column."""
    assert dataset.roles.time is not None
    return TimeScale.of(dataset.column(dataset.roles.time))


def make_folds(dataset: Dataset, rules: SplitRules, splitting: SplitOptions) -> list[Fold]:
    """The folds, or a refusal that says how many would work."""
    y = dataset.y
    if dataset.split == "given":
        return [
            without_known(f, dataset, rules, splitting) for f in given_folds(dataset, splitting)
        ]

    def attempt(count: int) -> list[Fold] | None:
        if count > np.bincount(y, minlength=2).min():
            return None
        cut = _cut(dataset, rules, replace(splitting, folds=count))
        folds = [without_known(fold, dataset, rules, splitting) for fold in cut]
        return folds if all(fold.has_both_classes(y) for fold in folds) else None

    if folds := attempt(splitting.folds):
        return folds
    works = next(filter(attempt, range(min(splitting.folds - 1, int(y.sum())), 1, -1)), None)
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
        kept = f" ({distinct:,} distinct; --split-copies would part the copies)"
    why = "" if dataset.split == "stratified" else f" {dataset.split_reason}"
    raise UsageError(
        f"{dataset.name}: with {y.sum():,} positive(s){kept}, one of {splitting.folds} folds would "
        f"lack a class to train or to test on. {advice}{why}"
    )


def _cut(dataset: Dataset, rules: SplitRules, splitting: SplitOptions) -> list[Fold]:
    count = splitting.folds
    if rules.times is None:
        return rules.folds(dataset.y, count, splitting.seed, splitting.repeats)
    clock = time_scale_of(dataset)
    edges = rules.equal_edges(count)
    if span := clock.span(splitting.test_span, "--test-span"):
        edges = last_spans(rules, clock, span, count)
    return rules.blocks(edges, clock.span(splitting.train_span, "--train-span") or np.inf)


def last_spans(rules: SplitRules, clock: TimeScale, span: float, count: int) -> list[float]:
    """The edges of the last `count` blocks. Whole days run from midnight to midnight."""
    assert rules.times is not None
    last = rules.times.max()
    if span % clock.day == 0:
        return [clock.midnight(last) + clock.day - span * back for back in range(count, -1, -1)]
    return [np.nextafter(last - span * back, np.inf) for back in range(count, -1, -1)]


def without_known(fold: Fold, dataset: Dataset, rules: SplitRules, splitting: SplitOptions) -> Fold:
    """Under --skip-known, the fold without test rows of accounts that would be blocked by then."""
    if not splitting.skip_known or not fold.sizes[0]:
        return fold
    assert dataset.roles.account is not None
    assert rules.times is not None
    times, accounts = rules.times, level_numbers(dataset.column(dataset.roles.account))
    clock, train = time_scale_of(dataset), fold.sides == TRAIN
    reported = (dataset.y == 1) & (times >= times[train].min())
    first_positive = np.full(accounts.max() + 1, np.inf)
    np.minimum.at(first_positive, accounts[reported], times[reported])
    blocked = first_positive[accounts] < clock.midnight(times) - rules.gap
    return Fold.of(train, (fold.sides == TEST) & ~blocked, fold.repeat)
