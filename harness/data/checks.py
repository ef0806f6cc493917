"""Checks for data that would make scores mislead: target leakage, duplicates and the like."""

import shlex
from collections.abc import Iterator

import numpy as np
import pandas as pd

from harness.arrays import Bools, Floats, together
from harness.data.dataset import Dataset
from harness.data.frames import group_codes, ordinal_encode
from harness.data.interpolation import counts_with_fractions, interpolated_share
from harness.data.notes import Note
from harness.data.schema import is_missing, kind_of
from harness.errors import join_names
from harness.options import SplitOptions

ORDERED = ("number", "flag", "date")
QUICK_ROWS = 10_000
STABLE_POSITIVES_PER_FOLD = 10
HARMLESS_DUPLICATE_RATE = 0.001  # as a share of the rows, and of the positives


def check_data(dataset: Dataset, options: SplitOptions) -> list[Note]:
    """Run every check, and return a note for each finding."""
    positive = dataset.y == 1
    of_columns, of_rows = together(
        lambda: [*_check_target_leakage(dataset, positive), *_check_missing_values(dataset)],
        lambda: list(_check_rows(dataset, positive, options)),
    )
    return of_columns + of_rows


def _check_rows(dataset: Dataset, positive: Bools, options: SplitOptions) -> Iterator[Note]:
    repeated = np.zeros(len(positive), bool)
    if dataset.duplicates is not None:
        repeated = pd.Series(dataset.duplicates).duplicated().to_numpy()
    yield from _check_duplicates(dataset, repeated, options)
    yield from _check_oversampling(dataset.X, repeated, positive)
    yield from _check_positive_count(int(positive.sum()), options.folds)


def _check_target_leakage(dataset: Dataset, positive: Bools) -> Iterator[Note]:
    names = [
        str(name)
        for name, values in dataset.X.items()
        if name in dataset.schema.columns  # history features hold only what was known
        and _leaks_target(ordinal_encode(values), positive, ordered=kind_of(values) in ORDERED)
    ]
    if names:
        yield Note(
            "giveaway",
            f"{join_names(names)} may be target leakage: some values are found only, or almost "
            "only, among the positives. If a column is not known before the outcome, every score "
            f"here is too high. Leave it out with --drop {shlex.quote(','.join(names))}",
            "warning",
        )


def _leaks_target(values: Floats, positive: Bools, ordered: bool) -> bool:
    """Whether a value, having one at all, or any that the negatives lack marks the positives."""
    of_positives = values[positive]
    # Fewer rows than this could all be positive by chance.
    enough = max(5, np.log(1e-9) / np.log(positive.mean()))
    levels, counts = np.unique(of_positives, return_counts=True)
    common = counts >= max(enough, 0.1 * len(of_positives))
    for level, count in zip(levels[common], counts[common], strict=True):
        matches = np.isnan(values) if np.isnan(level) else values == level
        if count >= 0.98 * np.count_nonzero(matches):
            return True
    missing = np.isnan(values)
    if missing.any() and any(
        _marks_positives(rows, positive, enough) for rows in (missing, ~missing)
    ):
        return True
    known, needed = ~positive & ~missing, max(enough, 0.9 * len(of_positives))
    if not known.any():
        return bool(np.count_nonzero(~np.isnan(of_positives)) >= enough)
    if ordered:  # More negatives can only widen their range, so a few of them mostly settle it.
        parts = slice(None, None, 1 + len(values) // QUICK_ROWS), slice(None)
        return all(_beyond(of_positives, values[p][known[p]], known.sum()) >= needed for p in parts)
    seen, times = np.unique(values[known], return_counts=True)
    # A rare level that no negative has is no surprise if many of theirs are rare too.
    least = 3 if (times == 1).sum() > 0.1 * (~positive).sum() else 1
    unseen = (counts >= least) & ~np.isin(levels, seen) & ~np.isnan(levels)
    return bool(counts[unseen].sum() >= needed)


def _beyond(of_positives: Floats, of_negatives: Floats, negatives: int) -> int:
    """How many positives lie to one side of these values, which are some of all the `negatives`."""
    # A few mislabelled rows must not hide it.
    ignored = min(len(of_positives) // 50, negatives - 1)
    if ignored >= len(of_negatives):
        return len(of_positives)
    edges = np.partition(of_negatives, [ignored, -1 - ignored])
    return int(
        max(np.sum(of_positives < edges[ignored]), np.sum(of_positives > edges[-1 - ignored]))
    )


def _marks_positives(rows: Bools, positive: Bools, enough: float) -> bool:
    """Whether the rows are nearly all positive, or are nearly all the positives and few others."""
    hits, others = np.count_nonzero(rows & positive), np.count_nonzero(rows & ~positive)
    recall = hits / positive.sum()
    alone = recall >= 0.1 and hits >= 0.98 * (hits + others)
    nearly_all = recall >= 0.98 and others <= min(hits, 0.05 * (~positive).sum())
    return bool(hits >= enough and (alone or nearly_all))


def _check_missing_values(dataset: Dataset) -> Iterator[Note]:
    read = (name for name in dataset.X.columns if name in dataset.schema.columns)
    counts = {name: is_missing(dataset.X[name]).sum() for name in read}
    if incomplete := [f"{name} ({count:,})" for name, count in counts.items() if count]:
        yield Note("missing", f"Missing or infinite values: {join_names(incomplete)}.")


def _check_duplicates(dataset: Dataset, repeated: Bools, options: SplitOptions) -> Iterator[Note]:
    if not repeated.any():
        return
    text = (
        f"{repeated.sum():,} rows are duplicates of an earlier one, "
        f"{dataset.y[repeated].sum():,} of them positive."
    )
    risk = "a model may be scored on duplicates of rows that it trained on."
    if options.split_copies:
        yield Note("repeated-rows", f"{text} With --split-copies, {risk}", "warning")
    elif dataset.split == "stratified":
        yield Note("repeated-rows", f"{text} Duplicates stay in one fold if they fit it.")
    elif dataset.split == "group" and not _duplicates_span_groups(dataset):
        yield Note("repeated-rows", f"{text} Each row's duplicates are in its own group.")
    else:
        roles = dataset.roles
        split_by = roles.fold_column or roles.time or roles.group or "cv"
        text = f"{text} {split_by} decides the folds, so {risk}"
        matters = max(repeated.mean(), repeated[dataset.y == 1].mean()) > HARMLESS_DUPLICATE_RATE
        yield Note("repeated-rows", text, "warning" if matters else "info")


def _duplicates_span_groups(dataset: Dataset) -> bool:
    """Whether the duplicates of some row lie in different groups."""
    assert dataset.roles.group is not None
    assert dataset.duplicates is not None
    groups = pd.Series(group_codes(dataset.column(dataset.roles.group)))
    return bool(groups.groupby(dataset.duplicates).nunique().max() > 1)


def _check_oversampling(X: pd.DataFrame, repeated: Bools, positive: Bools) -> Iterator[Note]:
    signs = []
    if 0.48 <= positive.mean() <= 0.52:
        signs.append("the classes are almost equal in size")
    if repeated[positive].mean() > 0.25 + repeated[~positive].mean():
        signs.append(f"{repeated[positive].mean():.0%} of the positives are duplicates")
    if interpolated := counts_with_fractions(X, positive):
        signs.append(
            f"only positives have fractions in {join_names(interpolated, 3)}, as after SMOTE"
        )
    elif share := interpolated_share(X, positive):
        signs.append(
            f"{share:.0%} of the positives lie on a line between two others, as after SMOTE"
        )
    if signs:
        yield Note(
            "over-sampled",
            f"The file looks already over-sampled: {'; '.join(signs)}. Scores on such rows are far "
            "above those on real ones. Use the data as it was collected.",
            "warning",
        )


def _check_positive_count(positives: int, folds: int) -> Iterator[Note]:
    if positives < STABLE_POSITIVES_PER_FOLD * folds:
        yield Note(
            "few-positives",
            f"Too few positives for a stable ranking: {positives} in all, about "
            f"{positives / folds:.0f} per fold. Read the confidence intervals, and consider "
            "--repeats.",
            "warning",
        )
