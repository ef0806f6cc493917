"""What all the strategies of a run share: the test folds, and which of their rows go together."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from harness.arrays import Flags, Floats, Ints
from harness.errors import UsageError
from harness.formats.results.run import FoldRecord
from harness.options import ScoreOptions
from harness.predictions import OutOfFold
from harness.score.allowances import OF_SCORES, TrainingVariance
from harness.score.blocks import blocks_of
from harness.score.inference import Estimate


@dataclass(frozen=True, eq=False)
class ScoringFold:
    """A test fold.

    Attributes:
        cells: Twice each row's block, plus its label.
        losses: What it costs to miss each positive, in row order.
        width: The number of blocks in the whole run.
    """

    rows: Ints
    truth: Flags
    cells: Ints
    losses: Floats
    width: int

    def sums(self, weights: Floats | None = None, where: Flags | Ints | None = None) -> Floats:
        """By block and label, the sum of `weights` over the rows `where`. The default counts."""
        cells = self.cells if where is None else self.cells[where]
        return np.bincount(cells, weights, 2 * self.width).astype(float).reshape(-1, 2)

    @cached_property
    def sizes(self) -> Floats:
        return self.sums()

    @cached_property
    def positives(self) -> Ints:
        return np.flatnonzero(self.truth)


class CrossValidation:
    """The folds of `oof`, ready to score any strategy on."""

    def __init__(self, oof: OutOfFold, settings: ScoreOptions) -> None:
        self.oof, self.settings = oof, settings
        self.repeats = len({fold.repeat for fold in oof.folds})
        blocks = blocks_of(oof)
        width = int(blocks.max()) + 1
        self.folds = [self._fold(fold.rows, blocks, width) for fold in oof.folds]
        self.rows = sum(len(fold.rows) for fold in self.folds)

    def _fold(self, rows: Ints, blocks: Ints, width: int) -> ScoringFold:
        truth, amounts, cost = self.oof.y[rows] == 1, self.oof.amounts, self.settings.cost_fn
        if truth.all() or not truth.any():
            raise UsageError("A set of test rows holds only one class, so it cannot be scored.")
        flat = np.full(truth.sum(), cost if isinstance(cost, int | float) else 1, float)
        losses = flat if amounts is None else amounts[rows[truth]].astype(float)
        return ScoringFold(rows, truth, 2 * blocks[rows] + truth, losses, width)

    def centred(self, fold: ScoringFold, sums: Floats) -> Floats:
        """Each block's influence, less what as many typical rows of its fold would have.

        Stratified folds fix the share of positives, so there each class is centred by itself. With
        groups or time, that share is part of the luck.
        """
        axis = None if self.oof.split in ("group", "time") else 0
        left: Floats = (sums - fold.sizes * (sums.sum(axis) / fold.sizes.sum(axis))).sum(axis=1)
        return left

    @cached_property
    def choosers(self) -> list[list[int]]:
        """For each fold, the folds that may choose its threshold.

        A later fold holds the future. Another repeat holds the fold's own rows, so it serves only a
        fold that is alone in its repeat, and then without those rows.
        """
        repeats, timed = [fold.repeat for fold in self.oof.folds], self.oof.split == "time"
        choosers = []
        for number, repeat in enumerate(repeats):
            others = [n for n in range(number if timed else len(repeats)) if n != number]
            choosers.append([n for n in others if repeats[n] == repeat] or others)
        return choosers

    @cached_property
    def counted(self) -> list[int]:
        """The folds behind every figure at a threshold: those with choosers, or else all."""
        chosen = [number for number, others in enumerate(self.choosers) if others]
        return chosen or list(range(len(self.folds)))

    @cached_property
    def passes(self) -> float:
        """How many times a tested row is tested, on average."""
        tested = np.zeros(len(self.oof.y), bool)
        for fold in self.folds:
            tested[fold.rows] = True
        return self.rows / int(tested.sum())

    @cached_property
    def positives(self) -> float:
        """The positives tested, each counted once."""
        return sum(len(fold.positives) for fold in self.folds) / self.passes

    @cached_property
    def freedom(self) -> float:
        """The degrees of freedom in the blocks' influences."""
        used = np.count_nonzero(sum(fold.sizes.sum(axis=1) for fold in self.folds))
        return max(0.0, int(used) - len(self.folds) / self.passes)

    def estimate(
        self,
        value: float,
        folds: Floats,
        influence: Floats,
        cases: float | None = None,
        allowance: TrainingVariance = OF_SCORES,
    ) -> Estimate:
        """A metric on these folds. It rests on the positives, unless `cases` says otherwise."""
        cases = self.positives if cases is None else cases
        return Estimate(value, folds, influence, self.freedom, self.passes, cases, allowance)

    def records(self) -> list[FoldRecord]:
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
            )
            for number, (fold, given) in enumerate(zip(self.folds, self.oof.folds, strict=True))
        ]
