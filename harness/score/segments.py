"""Results for each level of a column, at one threshold."""

from collections.abc import Sequence

import numpy as np

from harness.arrays import Floats, Ints
from harness.formats.results.thresholds import Confusion, Interval, Segment, SegmentTable
from harness.predictions import Segments
from harness.score.cross_validation import CrossValidation
from harness.score.inference import quantile, wilson
from harness.score.strategy_scores import StrategyScores, finite

FEWEST_ROWS = 20  # a smaller level could point to a person
MOST_NAMED = 40


class Segmenter:
    """Gives each strategy's breakdown by one column, on the counted folds."""

    def __init__(self, design: CrossValidation, column: str, segments: Segments) -> None:
        self._design, self._column = design, column
        folds = [design.folds[number] for number in design.counted]
        tested = np.zeros(len(segments.codes), bool)
        for fold in folds:
            tested[fold.rows] = True
        codes = np.where(segments.codes < 0, len(segments.names), segments.codes)
        sizes = np.bincount(codes[tested], minlength=len(segments.names) + 1)
        largest = np.argsort(-sizes[:-1], kind="stable")[:MOST_NAMED]
        named = np.sort(largest[sizes[largest] >= FEWEST_ROWS])
        self._unnamed = int(np.count_nonzero(sizes)) - len(named)
        self._names = [segments.names[code] for code in named] + [None] * bool(self._unnamed)
        places = np.full(len(sizes), len(named), np.int32)
        places[named] = np.arange(len(named))
        self._shape = len(self._names), folds[0].width, 2
        self._cells = [places[codes[f.rows]] * (2 * f.width) + f.cells for f in folds]
        self._sizes = self._count(self._cells)

    def _count(self, cells: Sequence[Ints]) -> Floats:
        """By segment, block and label."""
        counts = [np.bincount(each, minlength=int(np.prod(self._shape))) for each in cells]
        table: Floats = np.sum(counts, axis=0).reshape(self._shape)
        return table

    def breakdown(self, trial: StrategyScores, threshold: float) -> SegmentTable:
        pairs = zip(self._cells, trial.counted, strict=True)
        raised = self._count([cells[fold.alerts(threshold)] for cells, fold in pairs])
        segments = []
        for name, alerts, sizes in zip(self._names, raised, self._sizes, strict=True):
            (fp, tp), (tn, fn) = alerts.sum(axis=0).tolist(), (sizes - alerts).sum(axis=0).tolist()
            precision = self._rate(alerts[:, 1], alerts.sum(axis=1))
            recall = self._rate(alerts[:, 1], sizes[:, 1])
            segments.append(Segment(name, Confusion(tp, fp, fn, tn), *precision, *recall))
        return SegmentTable(self._column, finite(threshold), segments, self._unnamed)

    def _rate(self, hits: Floats, tries: Floats) -> tuple[float | None, Interval | None]:
        """From each block's counts. Rows that go together count as fewer cases."""
        total, blocks = float(tries.sum()), int(np.count_nonzero(tries))
        if not total:
            return None, None
        rate, cases = float(hits.sum()) / total, total / self._design.passes
        if not 0 < rate < 1:
            cases = min(cases, blocks)
        elif blocks > 1 and (spread := float(np.square(hits - rate * tries).sum())):
            cases = min(cases, rate * (1 - rate) * total**2 / spread * (blocks - 1) / blocks)
        return rate, wilson(rate, cases, quantile(np.inf))
