"""Compare folds whose models score on different scales, as tuning or few rows may cause.

A threshold on one such fold's scores means nothing on another's, but a false positive rate does.
An exported model is given the pooled folds' false positive rate at every score, so that is the
scale on which a threshold to deploy and its probability are stated. An alert rate would not serve:
it rises with the prevalence, so holding it fixed loses the recall that the exported model keeps.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import scipy

from harness.arrays import Ints
from harness.data.splits import SplitRules
from harness.predictions import FitInfo, Predictions, SplitKind
from harness.score.fold_scores import FoldScores
from harness.sorted_scores import ClassScores, SortedScores

ALPHA = 0.001
CLEAR_FACTOR = 1.3  # counts differ clearly if by this factor, and by more than chance
GROSS = 2.5  # a fold has this many times more, or fewer, high scores than its share
QUANTILES = (0.5, 0.9, 0.99)  # of the negatives' scores, at which the folds are compared
QUANTILE_ROWS = 2000  # this many of a fold's sorted scores are enough to place them
FEWEST_FOR_TIES = 30
COMMON = 0.05  # a score that this share of the negatives have will be found on new rows too


def scales_differ(
    predictions: Sequence[Predictions], folds: Sequence[SortedScores], split: SplitKind
) -> bool:
    """Whether the folds clearly score unalike, and their models rather than their rows are why.

    Only stratified folds are known to hold like rows. Elsewhere, if folds that were fitted alike
    differ too, the groups or periods do, and a deployed threshold will suffer from that as well.
    Under a split by time the latest two are compared, as the first may have had little to train on.
    """
    if predictions[0].info == FitInfo():  # nothing was fitted: a column of scores has one scale
        return False
    params = [each.info.params for each in predictions]
    distinct = [each for number, each in enumerate(params) if each not in params[:number]]
    if not _score_unalike(folds, grossly=len(distinct) == 1):
        return False
    alike = ([f for f, p in zip(folds, params, strict=True) if p == each] for each in distinct)
    return split == "stratified" or not any(
        _score_unalike(same[-2:] if split == "time" else same, grossly=True) for same in alike
    )


def _score_unalike(folds: Sequence[SortedScores], grossly: bool) -> bool:
    """Whether a chi-square test finds that the folds' negatives have unlike scores."""
    negatives = [fold.negatives.scores for fold in folds]
    step = 1 + min(map(len, negatives)) // QUANTILE_ROWS
    sample = np.concatenate([scores[step // 2 :: step] for scores in negatives])
    edges = np.r_[-np.inf, np.quantile(sample, QUANTILES), np.inf]
    found = np.diff([fold.negatives.rows_below(np.nextafter(edges, np.inf)) for fold in folds])
    found = found[:, found.any(axis=0)]
    expected = np.outer(found.sum(axis=1), found.sum(axis=0)) / found.sum()
    gross = (found > GROSS * expected) | (GROSS * found < expected)
    if grossly and not gross.any():
        return False
    dof = (found.shape[0] - 1) * (found.shape[1] - 1)
    return dof > 0 and bool(
        scipy.special.chdtrc(dof, ((found - expected) ** 2 / expected).sum()) < ALPHA
    )


def clearly_more(rate: float, than: float, rows: float) -> bool:
    """Whether `rate` exceeds `than` by `CLEAR_FACTOR`, and by more than chance on so many rows."""
    by_chance = 1.25 / math.sqrt(rows)  # 2.5 standard errors of the root of a rate
    return rate > CLEAR_FACTOR * than and math.sqrt(rate) - math.sqrt(than) > by_chance


def scores_tie(folds: Sequence[SortedScores], count: int) -> bool:
    """Whether each fold's `count` highest negatives share few scores, as those of one tree do."""
    tops = [fold.negatives.scores[-max(count, FEWEST_FOR_TIES) :] for fold in folds]
    return 2 * sum(len(np.unique(top)) for top in tops) < sum(map(len, tops))


def hold_out(rows: Ints, y: Ints, rules: SplitRules, share: float, seed: int) -> tuple[Ints, Ints]:
    """Split `rows` by the rules into those to fit on, and those that then measure the fit's scale.

    Only negatives are needed for that, but only independent rows can spare their positives.
    """
    # Every training label is known by now, so no label delay applies.
    fold = replace(rules.subset(rows), label_delay=0).set_aside(y[rows], share, seed)
    if rules.times is not None or rules.groups is not None:
        return rows[fold.train], rows[fold.test]
    held = fold.test[y[rows[fold.test]] == 0]
    return np.delete(rows, held), rows[held]


def by_false_positive_rate(test: FoldScores) -> FoldScores:
    """The fold with each score replaced by minus the false positive rate there."""
    negatives = test.sorted.negatives
    return FoldScores(test.fold, -negatives.above(test.scores) / negatives.total)


def at_false_positive_rate(scores: SortedScores, rate: float) -> float:
    """The threshold that raises alerts on this share of the negatives, or on the highest one.

    It is a negative's own score. Just above one, it would catch every positive down to there while
    that negative is never counted, which no threshold that was set beforehand could do.
    """
    if rate < 0:
        return np.inf
    negatives = scores.negatives
    beyond = negatives.first_beyond(rate * negatives.total)
    tied = negatives.above(beyond) - negatives.above(beyond, strictly=True)
    if tied > COMMON * negatives.total:
        rows = np.concatenate([scores.positives.scores, negatives.scores]).astype(float)
        return float(rows[rows > beyond].min(initial=np.inf))
    return float(negatives.scores[negatives.scores > beyond].min(initial=negatives.scores[-1]))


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
