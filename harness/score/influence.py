"""The metrics that need only a fold's scores, each with every row's influence on it.

A row's influence is how much the metric would move if that row weighed a little more.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from harness.arrays import Floats
from harness.score.cross_validation import CrossValidation
from harness.score.fold_scores import FoldScores
from harness.score.inference import Estimate
from harness.sorted_scores import SortedScores


@dataclass(frozen=True)
class FoldValue:
    """A metric in one fold. `sums` is the rows' influence, summed by block and label."""

    value: float
    sums: Floats
    weight: float = 1.0
    bias: float = 0.0


def averaged(
    design: CrossValidation, parts: Sequence[FoldValue], cases: float | None = None
) -> Estimate:
    """The weighted mean of a metric over all the folds."""
    weights, values = np.array([[part.weight, part.value] for part in parts]).T
    centred = [design.centred(f, part.sums) for f, part in zip(design.folds, parts, strict=True)]
    value, influence = (np.average(each, axis=0, weights=weights) for each in (values, centred))
    bias = float(np.average([part.bias for part in parts], weights=weights))
    return replace(design.estimate(float(value), values, influence, cases), bias=bias)


def _spread(tested: FoldScores, of_negative: Floats, of_positive: Floats) -> Floats:
    """Sum the influence of a negative at each step, and of a positive at each level."""
    steps, positives = tested.steps, tested.fold.positives
    weights = of_negative[steps]
    weights[positives] = of_positive[steps[positives] // 2]
    return tested.fold.sums(weights)


def average_precision(design: CrossValidation, tested: FoldScores) -> FoldValue:
    """A fold's average precision, with its rows' influences."""
    ranked, value = tested.ranked, tested.ranked.average_precision()
    tp, fp = ranked.alerts(tested.levels)
    alerts, shares = tp + fp, -np.diff(tp, append=0) / tp[0]
    # A row changes the precision at each level that it reaches.
    harm, aid = (np.cumsum(shares * count / alerts**2.0) for count in (tp, fp))
    sums = _spread(tested, np.r_[0, -harm.repeat(2)], (tp / alerts - value) / tp[0] + aid)
    # Each positive counts itself among its alerts, which flatters a fold that has few.
    runner_up = hits_in_top(ranked, 2) - 1
    fair = np.where(alerts > 1, (tp - 1) / np.maximum(alerts - 1, 1), runner_up)
    return FoldValue(value, sums, bias=value - float(shares @ fair))


def roc_auc(design: CrossValidation, tested: FoldScores) -> FoldValue:
    """A fold's ROC AUC, with its rows' influences."""
    ranked, value = tested.ranked, tested.ranked.roc_auc()
    positives, negatives = len(ranked.positives), len(ranked.negatives)
    tp, fp = ranked.alerts(tested.levels)
    tp_above, fp_above = ranked.alerts(tested.levels, strictly=True)
    ahead = np.r_[positives, np.column_stack([(tp + tp_above) / 2, tp_above]).ravel()] / positives
    behind = 1 - (fp + fp_above) / 2 / negatives
    return FoldValue(
        value, _spread(tested, (ahead - value) / negatives, (behind - value) / positives)
    )


def _kth_highest(ranked: SortedScores, k: float) -> float:
    whole = int(np.ceil(k))
    tops = np.concatenate([ranked.positives[-whole:], ranked.negatives[-whole:]])
    return float(np.sort(tops)[-whole])


def hits_in_top(ranked: SortedScores, k: float) -> float:
    """The positives among the `k` highest scores. Rows tied at the cut count pro rata."""
    cut = _kth_highest(ranked, k)
    (tp, fp), (sure_tp, sure_fp) = ranked.alerts(cut), ranked.alerts(cut, strictly=True)
    return float(sure_tp + (tp - sure_tp) * (k - sure_tp - sure_fp) / (tp + fp - sure_tp - sure_fp))


def top_k(design: CrossValidation, tested: FoldScores) -> FoldValue:
    """Each fold raises its share of the alerts, so no scale is shared between folds."""
    ranked, fold, rows = tested.ranked, tested.fold, len(tested.scores)
    k = min(design.settings.top_k * design.repeats, design.rows) * rows / design.rows
    cut = _kth_highest(ranked, k)
    sure, tied = (fold.sums(where=rows) for rows in (tested.scores > cut, tested.scores == cut))
    inside = sure + tied * (k - sure.sum()) / tied.sum()
    # A row that enters the top pushes out one from its edge.
    near, far = k / 2, min(3 * k / 2, rows)
    edge = (hits_in_top(ranked, far) - hits_in_top(ranked, near)) / (far - near)
    return FoldValue(hits_in_top(ranked, k) / k, inside * [-edge, 1 - edge] / k, weight=k)


def recall_within(ranked: SortedScores, false_alerts: float) -> tuple[float, float]:
    """The most recall with at most so many false alerts, and the score that an alert must pass."""
    allowed = int(false_alerts + 1e-9)
    bar = float(ranked.negatives[-allowed - 1]) if allowed < len(ranked.negatives) else -np.inf
    return float(ranked.alerts(bar, strictly=True)[0] / len(ranked.positives)), bar


def recall_at_fpr(design: CrossValidation, tested: FoldScores) -> FoldValue:
    """A fold's recall within the false-alarm rate, with its rows' influences."""
    ranked, fold = tested.ranked, tested.fold
    allowed = design.settings.max_fpr * len(ranked.negatives)
    value, bar = recall_within(ranked, allowed)
    # One more false alert raises the bar, which costs the recall that is found near it.
    near, far = int(allowed / 2), int(3 * allowed / 2) + 1
    slope = (recall_within(ranked, far)[0] - recall_within(ranked, near)[0]) / (far - near)
    surplus = fold.sums(where=tested.scores > bar) - fold.sizes * [design.settings.max_fpr, value]
    return FoldValue(value, surplus * [-slope, 1 / len(ranked.positives)])
