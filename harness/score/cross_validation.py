"""The test folds that all the strategies of a run share, and their blocks of dependent rows.

Rows are assigned to a bounded number of blocks, so that rows which depend on each other share one.
A metric's sampling variance then needs only each block's influence on it: a short vector, however
many rows there are, from which two strategies can be compared once their scores are out of memory.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from harness.arrays import Bools, Floats, Ints
from harness.errors import UsageError
from harness.formats.results.run import FoldRecord
from harness.options import ScoreOptions
from harness.predictions import FoldRows, OutOfFold, SplitKind
from harness.score.inference import THRESHOLD_FREE, Estimate, TrainingVariance

# Positives cause most of the variance, so each unit with one gets its own block while they last.
POSITIVE_BLOCKS, NEGATIVE_BLOCKS = 1000, 200
TIME_BLOCKS = 10  # in one fold
MIN_DAYS = 4  # in a fold, for consecutive days to serve as blocks


@dataclass(frozen=True, eq=False)
class ScoringFold:
    """A test fold, with each row's label and block.

    Attributes:
        y: Whether each row is positive.
        bins: Twice each row's block, plus its label.
        fn_costs: The cost of missing each positive, in row order.
        n_blocks: The number of blocks in the whole run.
        weights: How many rows of the population each row stands for, or None for one each.
        days: The number of days that it covers, or 0 if that is not known.
    """

    rows: Ints
    y: Bools
    bins: Ints
    fn_costs: Floats
    n_blocks: int
    weights: Floats | None = None
    days: float = 0.0

    def block_sums(self, values: Floats | None = None, where: Bools | Ints | None = None) -> Floats:
        """The weighted sum of `values` (or 1) over the rows `where`, by block and label."""
        bins = self.bins if where is None else self.bins[where]
        if self.weights is not None:
            weights = self.weights if where is None else self.weights[where]
            values = weights if values is None else values * weights
        return np.bincount(bins, values, 2 * self.n_blocks).astype(float).reshape(-1, 2)

    @cached_property
    def block_sizes(self) -> Floats:
        """The population's rows, by block and label."""
        return self.block_sums()

    @cached_property
    def block_rows(self) -> Floats:
        """The rows that were sampled, by block and label."""
        return self.block_sizes if self.weights is None else replace(self, weights=None).block_sizes

    @cached_property
    def size(self) -> float:
        """The population's rows."""
        return float(self.block_sizes.sum())

    @cached_property
    def at_stake(self) -> Floats:
        """The cost of missing all the rows that each positive stands for."""
        return self.fn_costs * (1 if self.weights is None else self.weights[self.positives])

    @cached_property
    def positives(self) -> Ints:
        """The positives' positions in the fold."""
        return np.flatnonzero(self.y)


class CrossValidation:
    """A run's test folds and scoring options, on which any strategy can be scored."""

    def __init__(self, oof: OutOfFold, options: ScoreOptions) -> None:
        self.oof, self.options = oof, options
        self.repeats = len({fold.repeat for fold in oof.folds})
        blocks = _assign_blocks(oof)
        self.n_blocks = int(blocks.max()) + 1
        self.folds = [self._fold(fold.rows, blocks) for fold in oof.folds]
        self.size = sum(fold.size for fold in self.folds)

    def _fold(self, rows: Ints, blocks: Ints) -> ScoringFold:
        y, amounts, cost = self.oof.y[rows] == 1, self.oof.amounts, self.options.cost_fn
        if y.all() or not y.any():
            raise UsageError("A set of test rows holds only one class, so it cannot be scored.")
        fixed = np.full(y.sum(), cost if isinstance(cost, int | float) else 1, float)
        fn_costs = fixed if amounts is None else amounts[rows[y]].astype(float)
        days = 0.0 if self._day_shares is None else float(self._day_shares[rows].sum())
        weights = self.oof.weights_of(rows)
        return ScoringFold(rows, y, 2 * blocks[rows] + y, fn_costs, self.n_blocks, weights, days)

    @cached_property
    def _day_shares(self) -> Floats | None:
        """Each row's share of its day, so that a day which two folds divide counts once."""
        oof = self.oof
        if oof.days is None or oof.split != "time" or not (oof.dated or self.options.daily_alerts):
            return None
        _, day, rows = np.unique(oof.days, return_inverse=True, return_counts=True)
        tested = np.bincount(day[np.concatenate([f.rows for f in oof.folds])], minlength=len(rows))
        # The first day may begin before the first fold. Later rows go untested by `--skip-known`.
        later = np.arange(len(rows)) > np.flatnonzero(tested)[0]
        shares: Floats = 1 / np.where(later, tested.clip(1), rows)[day]
        return shares

    def centred(self, fold: ScoringFold, block_sums: Floats) -> Floats:
        """Each block's influence, minus that of as many average rows of its fold.

        Stratified folds fix the share of positives, so there each class is centred by itself. With
        groups or time, that share varies from sample to sample too.
        """
        axis, sizes = None if self.oof.split in ("group", "time") else 0, fold.block_rows
        centred: Floats = (block_sums - sizes * (block_sums.sum(axis) / sizes.sum(axis))).sum(1)
        return centred

    @cached_property
    def tuning_folds(self) -> list[list[int]]:
        """For each fold, the other folds on which its threshold may be tuned.

        A later fold holds the future. Another repeat holds the fold's own rows, so it serves only a
        fold that is alone in its repeat, and then without those rows.
        """
        folds, by_time = self.oof.folds, self.oof.split == "time" or self.oof.forward
        repeats = [fold.repeat for fold in folds]
        tuning = []
        for number, repeat in enumerate(repeats):
            others = [n for n in range(number if by_time else len(repeats)) if n != number]
            if self.oof.split == "given":
                others = [n for n in others if not _is_later(folds[n], folds[number])]
            tuning.append([n for n in others if repeats[n] == repeat] or others)
        if not (by_time and self.oof.has_history):
            return tuning
        # History features are nearly empty at the start of a log. A model that learnt from little
        # else says nothing of a later one, so it is neither counted nor asked for a threshold.
        half = [fold.train_rows / 2 for fold in folds]
        return [
            ([n for n in others if folds[n].train_rows >= half[number]] or others[-1:])
            if folds[number].train_rows >= half[-1]
            else []
            for number, others in enumerate(tuning)
        ]

    @cached_property
    def counted(self) -> list[int]:
        """The folds behind every figure at a threshold: those with tuning folds, or else all."""
        tunable = [number for number, others in enumerate(self.tuning_folds) if others]
        return tunable or list(range(len(self.folds)))

    @cached_property
    def tests_per_row(self) -> float:
        """How many times a test row is tested, on average."""
        in_test = np.zeros(len(self.oof.y), bool)
        for fold in self.folds:
            in_test[fold.rows] = True
        return sum(len(fold.rows) for fold in self.folds) / int(in_test.sum())

    @cached_property
    def row_weights(self) -> tuple[float, float]:
        """What one sampled negative and one sampled positive typically stand for.

        A class's total weight divided by this is its effective sample size, by Kish's formula.
        """
        if self.oof.weights is None:
            return 1.0, 1.0
        squares = np.sum([fold.block_sums(fold.weights) for fold in self.folds], axis=(0, 1))
        negative, positive = squares / np.sum([f.block_sizes for f in self.folds], axis=(0, 1))
        return float(negative), float(positive)

    def sample_size(self, count: float, row_weight: float) -> float:
        """How many sampled rows are behind a count over all the folds, each counted once."""
        return count / row_weight / self.tests_per_row

    @cached_property
    def n_positives(self) -> float:
        """The effective number of positives tested."""
        positives = sum(float(fold.block_sizes[:, 1].sum()) for fold in self.folds)
        return self.sample_size(positives, self.row_weights[1])

    @cached_property
    def dof(self) -> float:
        """The degrees of freedom of the blocks' influences."""
        used = np.count_nonzero(sum(fold.block_sizes.sum(axis=1) for fold in self.folds))
        return max(0.0, int(used) - len(self.folds) / self.tests_per_row)

    def estimate(
        self,
        value: float,
        folds: Floats,
        influence: Floats,
        training: TrainingVariance = THRESHOLD_FREE,
    ) -> Estimate:
        """A metric's estimate on these folds, with the positives as its sample size."""
        return Estimate(
            value, folds, influence, self.dof, self.tests_per_row, self.n_positives, training
        )

    def records(self) -> list[FoldRecord]:
        """The folds as results.json describes them."""
        return [
            FoldRecord(
                len(fold.rows),
                len(fold.positives),
                int(given.train_rows),
                int(given.train_positives),
                given.repeat,
                given.train_period,
                given.test_period,
                counted=number in self.counted,
                population=None if fold.weights is None else fold.size,
            )
            for number, (fold, given) in enumerate(zip(self.folds, self.oof.folds, strict=True))
        ]


def check_daily_alerts(options: ScoreOptions, split: SplitKind) -> None:
    """Refuse `--daily-alerts` unless the split is by time."""
    if options.daily_alerts is not None and split != "time":
        raise UsageError(
            "--daily-alerts needs a split by time, to count the days. Pass --time COL without "
            "folds of your own, or set the budget for all the tested rows with --top-k."
        )


def _is_later(other: FoldRows, fold: FoldRows) -> bool:
    """Whether one of the user's folds holds another's future. Shuffled folds span the same time."""
    if other.test_times is None or fold.test_times is None:
        return False
    (first, last), end = other.test_times, fold.test_times[1]
    return last > end and (fold.trained_on_past or first >= end)


def _assign_blocks(oof: OutOfFold) -> Ints:
    """Each row's block, from 0. It never depends on the strategies."""
    by_day = _day_blocks(oof, oof.days) if oof.split == "time" and oof.days is not None else None
    return _random_blocks(oof) if by_day is None else by_day


def _random_blocks(oof: OutOfFold) -> Ints:
    """Blocks drawn at random, which keep each group or set of duplicates whole."""
    random = np.random.default_rng(0)
    units = np.arange(len(oof.y)) if oof.units is None else oof.units
    if units.min() < 0 or units.max() >= len(units):
        units = np.unique(units, return_inverse=True)[1]
    positive = np.unique(units[oof.y == 1])
    blocks = random.integers(NEGATIVE_BLOCKS, size=int(units.max()) + 1, dtype=np.int16)
    if len(blocks) - len(positive) <= NEGATIVE_BLOCKS:  # few groups: no two need share a block
        others = np.setdiff1d(np.arange(len(blocks)), positive)
        blocks[others] = np.arange(len(others))
    blocks[positive] = NEGATIVE_BLOCKS + random.permutation(len(positive)) % POSITIVE_BLOCKS
    return blocks[units]


def _day_blocks(oof: OutOfFold, days: Ints) -> Ints | None:
    """Blocks of consecutive days, as positives come in bursts. None if the days are too few."""
    blocks, used = np.zeros(len(days), np.int32), 0
    for fold in oof.folds:
        distinct, day = np.unique(days[fold.rows], return_inverse=True)
        count = min(len(distinct), TIME_BLOCKS)
        blocks[fold.rows] = used + day * count // len(distinct)
        used += count
    return blocks if used >= MIN_DAYS * len(oof.folds) else None
