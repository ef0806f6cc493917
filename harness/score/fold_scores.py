"""One strategy's scores on one test fold, and their confusion counts at any threshold."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, SupportsFloat

import numpy as np

from harness.arrays import Bools, Floats, Ints
from harness.formats.results.thresholds import Count
from harness.score.cross_validation import ScoringFold
from harness.sorted_scores import SortedScores


def ratio(part: float, whole: float) -> float:
    """`part / whole`, or zero when there is nothing to divide by, as in scikit-learn."""
    return float(part / whole) if whole else 0.0


def as_count(value: SupportsFloat) -> Count:
    """A number of rows, as an integer unless fractional weights make it none."""
    count = float(value)
    return int(count) if count.is_integer() else count


class Counts(NamedTuple):
    """A confusion matrix, with the rates that most metrics are made of."""

    tp: Count
    fp: Count
    fn: Count
    tn: Count

    @classmethod
    def of(cls, y: Bools, alerts: Bools, weights: Floats | None = None) -> "Counts":
        """The counts of predicted labels against true ones."""
        if weights is not None:
            tn, fp, fn, tp = map(as_count, np.bincount(2 * y + alerts, weights, 4))
            return cls(tp, fp, fn, tn)
        tp, predicted, positives = (int(np.count_nonzero(x)) for x in (y & alerts, alerts, y))
        return cls(tp, predicted - tp, positives - tp, len(y) - predicted - positives + tp)

    @classmethod
    def pooled(cls, folds: Iterable["Counts"]) -> "Counts":
        """The sum of several folds' counts."""
        return cls(*map(sum, zip(*folds, strict=True)))

    def precision(self) -> float:
        """The share of alerts that are positive."""
        return ratio(self.tp, self.tp + self.fp)

    def recall(self) -> float:
        """The share of positives that raise an alert."""
        return ratio(self.tp, self.tp + self.fn)

    def specificity(self) -> float:
        """The share of negatives that raise no alert."""
        return ratio(self.tn, self.tn + self.fp)

    def f1(self) -> float:
        """The harmonic mean of precision and recall."""
        return ratio(2 * self.tp, 2 * self.tp + self.fp + self.fn)


class Sweep(NamedTuple):
    """Confusion counts, and the cost of the false negatives, at each of some thresholds."""

    tp: Floats
    fp: Floats
    fn: Floats
    tn: Floats
    fn_cost: Floats

    @classmethod
    def pooled(cls, folds: Iterable["Sweep"]) -> "Sweep":
        """The sum of several folds' sweeps."""
        return cls(*np.asarray(sum(np.array(fold, float) for fold in folds)))


@dataclass(frozen=True)
class FoldScores:
    """One strategy's scores for the rows of a test fold, sorted once for all the metrics."""

    fold: ScoringFold
    scores: Floats

    @cached_property
    def sorted(self) -> SortedScores:
        """The scores, sorted within each class."""
        return SortedScores.of(self.fold.y, self.scores, self.fold.weights)

    @cached_property
    def cuts(self) -> Floats:
        """The positives' distinct scores, ascending: the thresholds at which recall changes."""
        return np.unique(self.sorted.positives.scores)

    @cached_property
    def cut_index(self) -> Ints:
        """Each row's place among `cuts`: 2n + 1 if it equals cut n, and 2n if just below it."""
        edges = np.column_stack([self.cuts, np.nextafter(self.cuts, np.inf)]).ravel()
        return np.searchsorted(edges, self.scores, "right")

    @cached_property
    def _cumulative_fn_cost(self) -> Floats:
        """The cost of missing no positive, the lowest one, the lowest two, and so on."""
        order = np.argsort(self.scores[self.fold.positives], kind="stable")
        return np.concatenate([[0.0], np.cumsum(self.fold.at_stake[order])])

    def alerts(self, threshold: float) -> Bools:
        """Whether each score is at or above the threshold."""
        # As float64, or NumPy would round the threshold to float32 scores' precision.
        return self.scores >= np.float64(threshold)

    def sweep(self, thresholds: Floats | float) -> Sweep:
        """The counts at each threshold."""
        tp, fp = self.sorted.tp_fp(thresholds)
        fn, tn = self.sorted.positives.total - tp, self.sorted.negatives.total - fp
        fn_cost = self._cumulative_fn_cost[self.sorted.positives.rows_below(thresholds)]
        return Sweep(*np.array([tp, fp, fn, tn, fn_cost]))

    def without(self, rows: Ints) -> "FoldScores":
        """A copy that leaves out these rows of the data."""
        fold = self.fold
        kept = ~np.isin(fold.rows, rows)
        fewer = replace(
            fold,
            rows=fold.rows[kept],
            y=fold.y[kept],
            bins=fold.bins[kept],
            fn_costs=fold.fn_costs[kept[fold.y]],
            weights=None if fold.weights is None else fold.weights[kept],
        )
        return FoldScores(fewer, self.scores[kept])
