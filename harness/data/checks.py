"""Named checks for data that would make a leaderboard mislead."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from harness.arrays import Flags, Floats
from harness.data.dataset import Dataset
from harness.data.frames import level_numbers
from harness.data.notes import Note
from harness.data.schema import kind_of
from harness.data.times import as_numbers
from harness.errors import listing
from harness.options import SplitOptions

STABLE_POSITIVES_PER_FOLD = 10
HARMLESS_COPIES = 0.001  # as a share of the rows, and of the positives


def check_data(dataset: Dataset, splitting: SplitOptions) -> list[Note]:
    """What the user should know of the data before trusting a score."""
    positive = dataset.y == 1
    columns = {str(name): _ordinal(values) for name, values in dataset.X.items()}
    repeated = np.zeros(len(positive), bool)
    if dataset.duplicates is not None:
        repeated = pd.Series(dataset.duplicates).duplicated().to_numpy()
    return [
        *_giveaways(dataset, columns, positive),
        *_missing(dataset),
        *_repeats(dataset, repeated, splitting),
        *_oversampled(columns, repeated, positive),
        *_few_positives(int(positive.sum()), splitting.folds),
    ]


def _ordinal(values: "pd.Series[Any]") -> Floats:
    if kind_of(values) == "category":
        return np.asarray(values.cat.codes, dtype=np.float64)
    return as_numbers(values)


def _giveaways(dataset: Dataset, columns: dict[str, Floats], positive: Flags) -> Iterator[Note]:
    names = [
        name
        for name, values in columns.items()
        if name in dataset.schema.columns  # history features hold only what was known
        and _gives_away(values, positive, ordered=kind_of(dataset.X[name]) != "category")
    ]
    if names:
        yield Note(
            "giveaway",
            f"{listing(names)} may give the answer away: some values are found only, or almost "
            "only, among the positives. If a column is not known before the outcome, every score "
            f"here is too high. Leave it out with --drop {','.join(names)}",
            "warning",
        )


def _gives_away(values: Floats, positive: Flags, ordered: bool) -> bool:
    """Whether one value, or everything beyond the negatives, picks out many positives alone."""
    rare = values[positive]
    # Fewer rows than this could all be positive by chance.
    enough = max(5, np.log(1e-9) / np.log(positive.mean()))
    levels, counts = np.unique(rare, return_counts=True)
    common = counts >= max(enough, 0.1 * len(rare))
    for level, count in zip(levels[common], counts[common], strict=True):
        if count >= 0.98 * np.count_nonzero(
            np.isnan(values) if np.isnan(level) else values == level
        ):
            return True
    others = values[~positive & ~np.isnan(values)]
    if not len(others):
        return bool(np.count_nonzero(~np.isnan(rare)) >= enough)
    if ordered:
        spared = min(len(rare) // 50, len(others) - 1)  # a few mislabelled rows must not hide it
        edges = np.partition(others, [spared, -1 - spared])
        beyond = max((rare < edges[spared]).sum(), (rare > edges[-1 - spared]).sum())
    else:
        beyond = counts[(counts > 2) & ~np.isin(levels, others)].sum()
    return bool(beyond >= max(enough, 0.9 * len(rare)))


def _missing(dataset: Dataset) -> Iterator[Note]:
    counts = len(dataset.y) - dataset.X.count()
    read = (name for name in dataset.X.columns if name in dataset.schema.columns)
    if gaps := [f"{name} ({counts[name]:,})" for name in read if counts[name]]:
        yield Note("missing", f"Missing or infinite cells, marked as such: {listing(gaps)}.")


def _repeats(dataset: Dataset, repeated: Flags, splitting: SplitOptions) -> Iterator[Note]:
    if not repeated.any():
        return
    text = (
        f"{repeated.sum():,} rows repeat an earlier one, "
        f"{dataset.y[repeated].sum():,} of them positive."
    )
    parted = "a model may be scored on copies of rows that it trained on."
    if splitting.split_copies:
        yield Note("repeated-rows", f"{text} With --split-copies, {parted}", "warning")
    elif dataset.split == "stratified":
        yield Note("repeated-rows", f"{text} Copies stay in one fold, unless they would swamp it.")
    elif dataset.split == "group" and not _straddle(dataset):
        yield Note("repeated-rows", f"{text} Each row's copies are in its own group.")
    else:
        roles = dataset.roles
        decider = roles.fold_column or roles.time or roles.group or "cv"
        text = f"{text} {decider} decides the folds, so {parted}"
        matters = max(repeated.mean(), repeated[dataset.y == 1].mean()) > HARMLESS_COPIES
        yield Note("repeated-rows", text, "warning" if matters else "info")


def _straddle(dataset: Dataset) -> bool:
    """Whether the copies of some row lie in different groups."""
    assert dataset.roles.group is not None
    assert dataset.duplicates is not None
    groups = pd.Series(level_numbers(dataset.column(dataset.roles.group)))
    return bool(groups.groupby(dataset.duplicates).nunique().max() > 1)


def _oversampled(columns: dict[str, Floats], repeated: Flags, positive: Flags) -> Iterator[Note]:
    signs = []
    if positive.mean() >= 0.48 and positive.mean() <= 0.52:
        signs.append("the classes are all but equal in size")
    if repeated[positive].mean() > 0.25 + repeated[~positive].mean():
        signs.append(f"{repeated[positive].mean():.0%} of the positives are copies")
    blended = [
        name
        for name, values in columns.items()
        if not (values[:200][~positive[:200]] % 1 > 0).any()
        and (values[positive] % 1 > 0).mean() > 0.1
        and not (values[~positive] % 1 > 0).any()
    ]
    if blended:
        signs.append(f"only positives have fractions in {listing(blended, 3)}, as after SMOTE")
    if signs:
        yield Note(
            "over-sampled",
            f"The file looks already over-sampled: {'; '.join(signs)}. Scores on such rows are far "
            "above those on real ones. Use the data as it was collected.",
            "warning",
        )


def _few_positives(positives: int, folds: int) -> Iterator[Note]:
    if positives < STABLE_POSITIVES_PER_FOLD * folds:
        yield Note(
            "few-positives",
            f"Too few positives for a stable ranking: {positives} in all, about "
            f"{positives / folds:.0f} per fold. Read the intervals, and consider --repeats.",
            "warning",
        )
