"""One strategy's scores on one test fold, sorted once for every metric and threshold."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from harness.arrays import Flags, Floats, Ints
from harness.score.counts import Counts
from harness.score.cross_validation import ScoringFold
from harness.sorted_scores import SortedScores


@dataclass(frozen=True)
class FoldScores:
    """`scores` are for the rows of `fold`, in their order."""

    fold: ScoringFold
    scores: Floats

    @cached_property
    def ranked(self) -> SortedScores:
        return SortedScores.of(self.fold.truth, self.scores)

    @cached_property
    def levels(self) -> Floats:
        """The positives' distinct scores, rising."""
        return np.unique(self.ranked.positives)

    @cached_property
    def steps(self) -> Ints:
        """Each row's place among `levels`: 2n + 1 if it equals level n, and 2n if just below it."""
        edges = np.column_stack([self.levels, np.nextafter(self.levels, np.inf)]).ravel()
        return np.searchsorted(edges, self.scores, "right")

    @cached_property
    def _missed(self) -> Floats:
        """What it costs to miss no positive, the lowest one, the lowest two, and so on."""
        order = np.argsort(self.scores[self.fold.positives], kind="stable")
        return np.concatenate([[0.0], np.cumsum(self.fold.losses[order])])

    def alerts(self, threshold: float) -> Flags:
        # As float64, or NumPy would round the threshold to float32 scores' precision.
        return self.scores >= np.float64(threshold)

    def sweep(self, thresholds: Floats | float) -> Floats:
        """Rows of true alerts, false alerts, misses, true negatives and the cost of the misses."""
        tp, fp = self.ranked.alerts(thresholds)
        fn = len(self.ranked.positives) - tp
        return np.array([tp, fp, fn, len(self.ranked.negatives) - fp, self._missed[fn]])

    def outcome(self, alerts: Flags) -> Floats:
        """The same five figures as `sweep` gives, for any alerts."""
        missed = self.fold.losses[~alerts[self.fold.positives]].sum()
        return np.array([*Counts.of(self.fold.truth, alerts), missed])

    def without(self, rows: Ints) -> "FoldScores":
        """The same, less these rows of the data."""
        fold = self.fold
        kept = ~np.isin(fold.rows, rows)
        parts = fold.rows[kept], fold.truth[kept], fold.cells[kept], fold.losses[kept[fold.truth]]
        return FoldScores(ScoringFold(*parts, fold.width), self.scores[kept])
