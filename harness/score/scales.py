"""Compare folds whose models score on unlike scales, as tuning or little training data may cause.

A threshold on one such fold's scores means nothing on another's, but a false positive rate does.
An exported model is given the pooled folds' false positive rate at every score, so that is the
scale on which a threshold to deploy and its probability are stated. An alert rate would not serve:
it rises with the prevalence, so holding it fixed loses the recall that the exported model keeps.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import special

from harness.predictions import FitInfo, Predictions
from harness.score.fold_scores import FoldScores
from harness.sorted_scores import ClassScores, SortedScores

ALPHA = 0.001
GROSS = 2.5  # a fold has this many times more, or fewer, high scores than its share
QUANTILES = (0.5, 0.9, 0.99)  # of the negatives' scores, at which the folds are compared


def scales_differ(predictions: Sequence[Predictions], folds: Sequence[SortedScores]) -> bool:
    """Whether the folds' negatives clearly score unalike, and grossly so if none was tuned."""
    if predictions[0].info == FitInfo():  # nothing was fitted: a column of scores has one scale
        return False
    negatives = [fold.negatives.scores for fold in folds]
    edges = np.r_[-np.inf, np.quantile(np.concatenate(negatives), QUANTILES), np.inf]
    found = np.diff([np.searchsorted(scores, edges, "right") for scores in negatives])
    found = found[:, found.any(axis=0)]
    expected = np.outer(found.sum(axis=1), found.sum(axis=0)) / found.sum()
    gross = (found > GROSS * expected) | (GROSS * found < expected)
    if _same_hyperparameters(predictions) and not gross.any():
        return False
    dof = (found.shape[0] - 1) * (found.shape[1] - 1)
    return dof > 0 and bool(special.chdtrc(dof, ((found - expected) ** 2 / expected).sum()) < ALPHA)


def still_drifting(predictions: Sequence[Predictions], folds: Sequence[SortedScores]) -> bool:
    """Whether even the last two folds in time score unalike, though they were fitted alike.

    Then the rows themselves are changing, and a deployed threshold will suffer from that too.
    """
    return _same_hyperparameters(predictions[-2:]) and scales_differ(predictions[-2:], folds[-2:])


def _same_hyperparameters(predictions: Sequence[Predictions]) -> bool:
    return all(each.info.params == predictions[0].info.params for each in predictions)


def by_false_positive_rate(test: FoldScores) -> FoldScores:
    """The fold with each score replaced by minus the false positive rate there."""
    negatives = test.sorted.negatives
    return FoldScores(test.fold, -negatives.above(test.scores) / negatives.total)


def at_false_positive_rate(scores: SortedScores, rate: float) -> float:
    """The lowest threshold that raises alerts on at most this share of the negatives."""
    if rate < 0:
        return np.inf
    rows = ClassScores.pooled([scores.positives, scores.negatives])
    beyond = scores.negatives.first_beyond(rate * scores.negatives.total)
    return float(rows.scores[rows.scores > beyond].astype(float).min(initial=np.inf))


def on_pooled_scale(folds: Sequence[SortedScores]) -> list[SortedScores]:
    """The folds with each score replaced by the pooled score of the same false positive rate."""
    pooled = ClassScores.pooled([fold.negatives for fold in folds])

    def moved(scores: ClassScores, negatives: ClassScores) -> ClassScores:
        rates = negatives.above(scores.scores) / negatives.total
        return replace(scores, scores=pooled.highest(rates * pooled.total))

    return [
        SortedScores(moved(fold.positives, fold.negatives), moved(fold.negatives, fold.negatives))
        for fold in folds
    ]
