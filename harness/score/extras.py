"""What the extra fits show: importances, learning curves, and the leak."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from harness.arrays import Floats
from harness.formats.results.strategy import Importance, LearningPoint
from harness.predictions import LabelledPredictions, LearningCurveFit
from harness.score.counts import Counts
from harness.score.cross_validation import CrossValidation
from harness.score.fold_scores import FoldScores
from harness.score.inference import compare
from harness.score.influence import FoldValue, averaged, recall_within
from harness.score.metrics import Metric
from harness.sorted_scores import SortedScores

AREAS = ("roc_auc", "average_precision")
OF_ONE_FIT = {*Counts(0, 0, 0, 0).metrics(), *AREAS, "recall_at_fpr"}


def importances(
    design: CrossValidation, permuted: Sequence[Mapping[str | None, Floats]], metric: Metric
) -> list[Importance]:
    """How far the metric falls with each column shuffled, the furthest first."""
    assert metric.in_fold is not None
    if len(permuted) != len(design.folds):
        return []
    parts: dict[str | None, list[FoldValue]] = defaultdict(list)
    for fold, shuffled in zip(design.folds, permuted, strict=True):
        for column, scores in shuffled.items():
            parts[column].append(metric.in_fold(design, FoldScores(fold, scores)))
    whole = averaged(design, parts[None])
    drops = [
        compare(whole, averaged(design, values), column, metric.record)
        for column, values in parts.items()
        if column is not None
    ]
    drops.sort(key=lambda drop: -drop.difference)
    return [Importance(drop.name, drop.difference, drop.interval) for drop in drops]


def _measure(fit: LabelledPredictions, max_fpr: float) -> tuple[Counts, dict[str, float]]:
    assert fit.predictions.labels is not None
    counts = Counts.of(fit.y == 1, fit.predictions.labels)
    ranked = SortedScores.of(fit.y, fit.predictions.scores)
    return counts, counts.metrics() | {
        "roc_auc": ranked.roc_auc(),
        "average_precision": ranked.average_precision(),
        "recall_at_fpr": recall_within(ranked, max_fpr * len(ranked.negatives))[0],
    }


def learning_curve(
    design: CrossValidation, fits: Sequence[LearningCurveFit], metric: str
) -> list[LearningPoint]:
    """A size at which any fold failed has no score, as with the strategy itself."""
    by_share = defaultdict(list)
    for fit in fits:
        sides = fit.training, fit.validation
        scores = [_measure(side, design.settings.max_fpr)[1][metric] for side in sides]
        by_share[fit.share].append([fit.rows, *scores])
    points = []
    for _, table in sorted(by_share.items()):
        if len(table) == len(design.folds):
            mean = np.mean(table, axis=0).tolist()
            spread = np.std(table, axis=0, ddof=min(1, len(table) - 1)).tolist()
            points.append(LearningPoint(round(mean[0]), (mean[1], spread[1]), (mean[2], spread[2])))
    return points


def leak_claims(
    design: CrossValidation, fits: Sequence[LabelledPredictions]
) -> dict[str, float] | None:
    """What resampling before the split would have claimed, if all its fits ran."""
    measured = [_measure(fit, design.settings.max_fpr) for fit in fits]
    if not measured:
        return None
    areas = {name: float(np.mean([values[name] for _, values in measured])) for name in AREAS}
    pooled = Counts.pooled(counts for counts, _ in measured)
    return pooled.main() | areas | pooled.others()
