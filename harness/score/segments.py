"""The rates of alerts and errors for each level of a column (`--by`), at one threshold."""

from collections.abc import Sequence

import numpy as np

from harness.arrays import Bools, Floats
from harness.formats.results.thresholds import Confusion, Interval, Segment, SegmentTable
from harness.predictions import SegmentCodes
from harness.score.cross_validation import CrossValidation
from harness.score.fold_scores import as_count, ratio
from harness.score.inference import critical_value, wilson
from harness.score.strategy_scores import StrategyScores
from harness.score.thresholds import stored

MIN_ROWS = 20  # a smaller level could identify a person
MAX_NAMED = 40


class Segmenter:
    """The counted folds' rows, grouped by one column, ready to break any strategy's counts down."""

    def __init__(self, cv: CrossValidation, column: str, segments: SegmentCodes) -> None:
        self._cv, self._column = cv, column
        folds = [cv.folds[number] for number in cv.counted]
        in_test = np.zeros(len(segments.codes), bool)
        for fold in folds:
            in_test[fold.rows] = True
        codes = np.where(segments.codes < 0, len(segments.names), segments.codes)
        sizes = np.bincount(codes[in_test], minlength=len(segments.names) + 1)
        largest = np.argsort(-sizes[:-1], kind="stable")[:MAX_NAMED]
        named = np.sort(largest[sizes[largest] >= MIN_ROWS])
        self._unnamed = int(np.count_nonzero(sizes)) - len(named)
        self._names = [segments.names[code] for code in named] + [None] * bool(self._unnamed)
        segment = np.full(len(sizes), len(named), np.int32)
        segment[named] = np.arange(len(named))
        self._shape = len(self._names), cv.n_blocks, 2
        self._bins = [segment[codes[f.rows]] * (2 * cv.n_blocks) + f.bins for f in folds]
        self._weights = [fold.weights for fold in folds]
        self._sizes = self._count([slice(None)] * len(folds))
        totals, squares = self._sizes.sum(axis=1), self._count([slice(None)] * len(folds), 2)
        # As `cv.row_weights`, for each segment and label.
        self._row_weights = np.tile(cv.row_weights, (len(totals), 1))
        np.divide(squares.sum(axis=1), totals, out=self._row_weights, where=totals > 0)

    def _count(self, chosen: Sequence[Bools | slice], power: int = 1) -> Floats:
        """The sum of each fold's `chosen` rows' weights, by segment, block and label."""
        table = np.zeros(int(np.prod(self._shape)))
        for bins, weights, rows in zip(self._bins, self._weights, chosen, strict=True):
            values = None if weights is None else weights[rows] ** power
            table += np.bincount(bins[rows], values, len(table))
        return table.reshape(self._shape)

    def table(self, scores: StrategyScores, threshold: float) -> SegmentTable:
        """A strategy's results in each segment."""
        alerted = self._count([fold.alerts(threshold) for fold in scores.counted])
        segments = list(map(self._segment, self._names, alerted, self._sizes, self._row_weights))
        return SegmentTable(self._column, stored(threshold), segments, self._unnamed)

    def _segment(self, name: str | None, alerts: Floats, sizes: Floats, row: Floats) -> Segment:
        """One segment's results, from its alerts and rows by block and label."""
        (fp, tp), (tn, fn) = alerts.sum(axis=0), (sizes - alerts).sum(axis=0)
        negative, positive = row.tolist()
        # The variance of a precision near 1 comes from the negatives, and near 0 from positives.
        mixed = positive + (negative - positive) * ratio(tp, tp + fp)
        return Segment(
            name,
            Confusion(*map(as_count, (tp, fp, fn, tn))),
            *self._rate(alerts[:, 1], alerts.sum(axis=1), mixed),
            *self._rate(alerts[:, 1], sizes[:, 1], positive),
            *self._rate(alerts[:, 0], sizes[:, 0], negative),
            *self._rate(alerts.sum(axis=1), sizes.sum(axis=1), max(negative, positive)),
        )

    def _rate(
        self, hits: Floats, sizes: Floats, row_weight: float
    ) -> tuple[float | None, Interval | None]:
        """A rate and its confidence interval, from each block's counts.

        Dependence within the blocks lowers the effective sample size.
        """
        total, blocks = float(sizes.sum()), int(np.count_nonzero(sizes))
        if not total:
            return None, None
        rate, n = float(hits.sum()) / total, self._cv.sample_size(total, row_weight)
        if not 0 < rate < 1:
            n = min(n, blocks)
        elif blocks > 1 and (squares := float(np.square(hits - rate * sizes).sum())):
            n = min(n, rate * (1 - rate) * total**2 / squares * (blocks - 1) / blocks)
        return rate, wilson(rate, n, critical_value(np.inf))
