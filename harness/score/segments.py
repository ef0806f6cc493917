"""The rates of alerts and errors for each level of a column (`--by`), at one threshold."""

from collections.abc import Sequence

import numpy as np

from harness.arrays import Floats, Ints
from harness.formats.results.thresholds import Confusion, Interval, Segment, SegmentTable
from harness.predictions import SegmentCodes
from harness.score.cross_validation import CrossValidation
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
        self._sizes = self._count(self._bins)

    def _count(self, bins: Sequence[Ints]) -> Floats:
        """The number of rows by segment, block and label."""
        counts = [np.bincount(each, minlength=int(np.prod(self._shape))) for each in bins]
        table: Floats = np.sum(counts, axis=0).reshape(self._shape)
        return table

    def table(self, scores: StrategyScores, threshold: float) -> SegmentTable:
        """A strategy's results in each segment."""
        pairs = zip(self._bins, scores.counted, strict=True)
        alerted = self._count([bins[fold.alerts(threshold)] for bins, fold in pairs])
        segments = []
        for name, alerts, sizes in zip(self._names, alerted, self._sizes, strict=True):
            (fp, tp), (tn, fn) = alerts.sum(axis=0).tolist(), (sizes - alerts).sum(axis=0).tolist()
            precision = self._rate(alerts[:, 1], alerts.sum(axis=1))
            recall = self._rate(alerts[:, 1], sizes[:, 1])
            fpr = self._rate(alerts[:, 0], sizes[:, 0])
            alert_rate = self._rate(alerts.sum(axis=1), sizes.sum(axis=1))
            counts = Confusion(tp, fp, fn, tn)
            segments.append(Segment(name, counts, *precision, *recall, *fpr, *alert_rate))
        return SegmentTable(self._column, stored(threshold), segments, self._unnamed)

    def _rate(self, hits: Floats, sizes: Floats) -> tuple[float | None, Interval | None]:
        """A rate and its confidence interval, from each block's counts.

        Dependence within the blocks lowers the effective sample size.
        """
        total, blocks = float(sizes.sum()), int(np.count_nonzero(sizes))
        if not total:
            return None, None
        rate, n = float(hits.sum()) / total, total / self._cv.tests_per_row
        if not 0 < rate < 1:
            n = min(n, blocks)
        elif blocks > 1 and (squares := float(np.square(hits - rate * sizes).sum())):
            n = min(n, rate * (1 - rate) * total**2 / squares * (blocks - 1) / blocks)
        return rate, wilson(rate, n, critical_value(np.inf))
