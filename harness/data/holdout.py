"""The holdout: rows kept out of ranking, tuning and thresholds, and scored once at the end."""

import re
from dataclasses import replace

import numpy as np

from harness.data.dataset import Dataset
from harness.data.folds import last_block_edges, skip_known_accounts, split_rules, time_scale_of
from harness.data.frames import concat_rows
from harness.data.splits import TEST, Fold, SplitRules
from harness.errors import UsageError
from harness.options import SplitOptions


def is_file_name(text: str) -> bool:
    """Whether the value of --holdout is neither a share nor a span."""
    return not re.fullmatch(r"\d*\.?\d+ ?(%|[dDwWhs]|days?|hours?|min)?", text)


def set_aside(dataset: Dataset, options: SplitOptions) -> Dataset:
    """Move the last time span, or a share of the rows, to the data set's `holdout`."""
    text, rules = str(options.holdout), split_rules(dataset, options)
    if dataset.split == "given" and rules.groups is None and rules.times is None:
        raise UsageError(
            f"--holdout {text} cannot tell which rows your own folds keep together. Name them with "
            "--group or --time, or give the holdout as a file."
        )
    share = float(text.rstrip("%")) if re.fullmatch(r"[\d.]+ ?%?", text) else 1.0
    share /= 100 if text.endswith("%") else 1
    if 0 < share < 1:
        fold = rules.set_aside(dataset.y, share, options.seed)
    elif rules.times is not None and not text.endswith("%"):
        scale = time_scale_of(dataset)
        [fold] = rules.blocks(last_block_edges(rules, scale, scale.span(text, "--holdout"), 1))
    else:
        raise UsageError(
            f"--holdout takes a file, a share such as 0.2, or a span with --time, not {text!r}."
        )
    kept = dataset.take(np.flatnonzero(fold.sides != TEST))
    return replace(kept, holdout=dataset.take(fold.test))


def join_holdout(dataset: Dataset, options: SplitOptions) -> tuple[Dataset, SplitRules, Fold]:
    """Append the holdout to the data. Return it, its rules and the fold that tests it."""
    held = dataset.holdout
    assert held is not None
    unlabelled = dataset.unlabelled
    if held.unlabelled is not None and held.unlabelled is not unlabelled:  # from a holdout file
        parts = [] if unlabelled is None else [unlabelled[held.unlabelled.columns]]
        unlabelled = concat_rows([*parts, held.unlabelled])
    blocks = dataset.blocks
    if blocks is not None:  # each row of a holdout file is a block of its own
        alone = blocks.max() + 1 + np.arange(len(held.y))
        blocks = np.append(blocks, alone if held.blocks is None else held.blocks)
    whole = replace(
        dataset,
        X=concat_rows([dataset.X, held.X]),
        non_features=concat_rows(
            [dataset.non_features[held.non_features.columns], held.non_features]
        ),
        y=np.concatenate([dataset.y, held.y]),
        unlabelled=unlabelled,
        blocks=blocks,
        roles=replace(dataset.roles, by=(), carry=()),
        holdout=None,
        like_holdout=None,
    )
    rules = split_rules(whole, options)
    test = np.arange(len(whole.y)) >= len(dataset.y)
    train = ~test
    if dataset.like_holdout is not None:
        train[: len(dataset.y)] = ~dataset.like_holdout
    if rules.times is not None:
        start = rules.times[test].min(initial=np.inf)
        span = time_scale_of(dataset).span(options.train_span, "--train-span") or np.inf
        train &= (rules.times < start - rules.label_delay) & (
            rules.times >= start - rules.label_delay - span
        )
    # A holdout file has no blocks, which otherwise cover the duplicates too.
    for together in (rules.groups, rules.duplicates if blocks is None else whole.duplicates):
        if together is not None:
            train &= ~np.isin(together, together[test])
    fold = skip_known_accounts(Fold.of(train, test), whole, rules, options)
    if not fold.has_both_classes(whole.y):
        raise UsageError(
            f"--holdout: {fold.sizes[1]:,} rows would be tested after training on "
            f"{fold.sizes[0]:,}, and one side lacks a class. Training leaves out the holdout's "
            "groups and duplicates, and under a split by time all rows that are not earlier. "
            + dataset.split_reason
        )
    return whole, rules, fold
