"""Influence functions, from which a metric's sampling variance is estimated.

A row's influence is the derivative of the metric with respect to that row's weight. It is derived
by hand for the built-in metrics of scores, for speed. The block jackknife serves any other.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np

from harness.arrays import Bools, Floats, Ints
from harness.errors import UsageError
from harness.predictions import CustomMetric
from harness.score.cross_validation import CrossValidation, ScoringFold
from harness.score.fold_scores import FoldScores
from harness.score.inference import NADEAU_BENGIO, Estimate
from harness.sorted_scores import ROUNDING

JACKKNIFE_BLOCKS = 20


@dataclass(frozen=True)
class FoldEstimate:
    """A metric's value in one fold, with its rows' influences summed by block and label."""

    value: float
    influence: Floats
    weight: float = 1.0
    bias: float = 0.0


def mean_of_folds(cv: CrossValidation, folds: Sequence[FoldEstimate]) -> Estimate:
    """The weighted mean of a metric over all the folds."""
    weights, values = np.array([[each.weight, each.value] for each in folds]).T
    centred = [cv.centred(f, each.influence) for f, each in zip(cv.folds, folds, strict=True)]
    value, influence = (np.average(each, axis=0, weights=weights) for each in (values, centred))
    bias = float(np.average([each.bias for each in folds], weights=weights))
    return replace(cv.estimate(float(value), values, influence), bias=bias)


def leaving_blocks_out(function: Callable[..., float]) -> CustomMetric:
    """A function of (y, scores) or (y, scores, weights) in the form that `jackknife` calls."""

    def values(y: Ints, scores: Floats, blocks: Ints, /, *weights: Floats) -> Floats:
        parts = [slice(None), *(blocks != block for block in range(blocks.max() + 1))]
        return np.array([function(*(each[p] for each in (y, scores, *weights))) for p in parts])

    return values


def jackknife(
    cv: CrossValidation, folds: Sequence[FoldScores], name: str, metric: CustomMetric, ranks: bool
) -> Estimate:
    """The mean of any metric over the folds, with influences from leaving out each block in turn.

    That takes many calls, so it is done only if the metric `ranks` the strategies or there is one
    fold. Otherwise the variance comes from the folds alone.
    """
    values, influence, used = [], np.zeros(JACKKNIFE_BLOCKS), set()
    for test in folds:
        y = test.fold.y
        present, blocks = np.unique(test.fold.bins // 2 % JACKKNIFE_BLOCKS, return_inverse=True)
        # Most metrics are undefined without a block that holds all of a class.
        if not (ranks or len(folds) < 2) or min(np.ptp(blocks[y]), np.ptp(blocks[~y])) == 0:
            present, blocks = present[:0], np.full(len(y), -1)
        weights = () if test.fold.weights is None else (test.fold.weights,)
        found = metric(y.astype(int), test.scores, blocks, *weights)
        if not np.isfinite(found).all():
            raise UsageError(f"The metric {name} must give a finite number for every fold.")
        values.append(found[0])
        if n := len(present):
            influence[present] += (np.mean(found[1:]) - found[1:]) * np.sqrt((n - 1) / n)
            used |= set(present.tolist())
    estimate = cv.estimate(float(np.mean(values)), np.array(values), influence / len(values))
    dof = min(cv.dof, max(len(used) - 1, 0))
    return replace(estimate, dof=dof, training=estimate.training if used else NADEAU_BENGIO)


def _block_sums(test: FoldScores, of_negative: Floats, of_positive: Floats) -> Floats:
    """Sum the influences, given a negative's at each `cut_index` and a positive's at each cut."""
    index, positives = test.cut_index, test.fold.positives
    influences = of_negative[index]
    influences[positives] = of_positive[index[positives] // 2]
    return test.fold.block_sums(influences)


def average_precision(cv: CrossValidation, test: FoldScores) -> FoldEstimate:
    """A fold's average precision."""
    value, (tp, fp) = test.sorted.average_precision(), test.sorted.tp_fp(test.cuts)
    alerts, recall_steps = tp + fp, -np.diff(tp, append=0) / tp[0]
    # A row changes the precision at each cut that its score reaches.
    loss, gain = (np.cumsum(recall_steps * count / alerts**2.0) for count in (tp, fp))
    sums = _block_sums(test, np.r_[0, -loss.repeat(2)], (tp / alerts - value) / tp[0] + gain)
    # Each positive counts itself among its alerts, which biases a fold that has few upwards.
    positives = test.sorted.positives
    own = -np.diff(tp, append=0) / np.unique(positives.scores, return_counts=True)[1]
    runner_up = test.sorted.positives_in_top(2 * own[-1]) / own[-1] - 1
    others = alerts - own
    unbiased = np.where(others > ROUNDING, (tp - own) / np.maximum(others, ROUNDING), runner_up)
    return FoldEstimate(value, sums, bias=value - float(recall_steps @ unbiased))


def roc_auc(cv: CrossValidation, test: FoldScores) -> FoldEstimate:
    """A fold's ROC AUC."""
    value = test.sorted.roc_auc()
    positives, negatives = test.sorted.positives.total, test.sorted.negatives.total
    tp, fp = test.sorted.tp_fp(test.cuts)
    tp_above, fp_above = test.sorted.tp_fp(test.cuts, strictly=True)
    # The share of positives above a negative, and of negatives below a positive.
    above = np.r_[positives, np.column_stack([(tp + tp_above) / 2, tp_above]).ravel()] / positives
    below = 1 - (fp + fp_above) / 2 / negatives
    sums = _block_sums(test, (above - value) / negatives, (below - value) / positives)
    return FoldEstimate(value, sums)


def top_k(cv: CrossValidation, test: FoldScores) -> FoldEstimate:
    """A fold's precision in its share of the top k, so the folds' scores need no common scale."""
    n, in_top = test.fold.size, test.sorted.positives_in_top
    k = min(cv.options.top_k * cv.repeats, cv.size) * n / cv.size
    cut = test.sorted.kth_highest(k)
    above, tied = (test.fold.block_sums(where=r) for r in (test.scores > cut, test.scores == cut))
    inside = above + tied * (k - above.sum()) / tied.sum()
    # A row that enters the top pushes out one near the cut, which is positive at this rate.
    near, far = k / 2, min(3 * k / 2, n)
    marginal = (in_top(far) - in_top(near)) / (far - near)
    return FoldEstimate(in_top(k) / k, inside * [-marginal, 1 - marginal] / k, weight=k)


def recall_at_fpr(cv: CrossValidation, test: FoldScores) -> FoldEstimate:
    """A fold's highest recall within the false positive rate."""
    fold, max_fpr, recall_within = test.fold, cv.options.max_fpr, test.sorted.recall_within
    allowed = max_fpr * test.sorted.negatives.total
    value, cut = recall_within(allowed)
    # One more false positive raises the cut, which loses recall at the ROC curve's slope there.
    row = cv.row_weights[0]
    near, far = row * int(allowed / row / 2), row * (int(3 * allowed / row / 2) + 1)
    slope = (recall_within(far)[0] - recall_within(near)[0]) / (far - near)
    surplus = fold.block_sums(where=test.scores > cut) - fold.block_sizes * [max_fpr, value]
    return FoldEstimate(value, surplus * [-slope, 1 / test.sorted.positives.total])


@dataclass(frozen=True)
class AccountDays:
    """A fold's rows, grouped into one entry for each account on each day.

    Attributes:
        order: The rows, sorted by day and account.
        starts: Where each entry starts in that order.
        days: The entries of each day.
    """

    order: Ints
    starts: Ints
    accounts: Ints
    positive: Bools
    days: Sequence[Ints]

    @classmethod
    def of(cls, cv: CrossValidation, fold: ScoringFold) -> "AccountDays":
        """Group a fold. With no days it is one day, and a row with no account stands alone."""
        assert cv.oof.accounts is not None
        given = cv.oof.accounts[fold.rows]
        accounts = np.unique(np.where(given < 0, -1 - fold.rows, given), return_inverse=True)[1]
        days = np.zeros(len(given), int) if cv.oof.days is None else cv.oof.days[fold.rows]
        order = np.lexsort((accounts, days))
        accounts, days = accounts[order], days[order]
        starts = np.flatnonzero(np.r_[True, (np.diff(accounts) != 0) | (np.diff(days) != 0)])
        by_day = np.split(np.arange(len(starts)), np.flatnonzero(np.diff(days[starts])) + 1)
        positive = np.maximum.reduceat(fold.y[order], starts)
        return cls(order, starts, accounts[starts], positive, by_day)


# A fold is grouped once for all the strategies.
_account_days: WeakKeyDictionary[ScoringFold, AccountDays] = WeakKeyDictionary()


def account_precision(cv: CrossValidation, test: FoldScores) -> FoldEstimate:
    """A fold's precision among each day's top k accounts. Ties are taken in a fixed order."""
    fold, k = test.fold, cv.options.top_k
    if fold not in _account_days:
        _account_days[fold] = AccountDays.of(cv, fold)
    entries = _account_days[fold]
    scores = np.maximum.reduceat(test.scores[entries.order], entries.starts)
    caught = np.zeros(entries.accounts.max() + 1, bool)
    hits, sums = 0, np.zeros_like(fold.block_sizes)
    for day in entries.days:
        waiting = day[~caught[entries.accounts[day]]]
        queue = waiting[np.argsort(-scores[waiting], kind="stable")]
        found = entries.positive[queue[:k]]
        caught[entries.accounts[queue[:k][found]]] = True
        hits += int(found.sum())
        # As in `top_k`, an account that enters the top pushes out one near the cut.
        marginal = entries.positive[queue[k // 2 : 3 * k // 2 + 1]].mean() if len(queue) > k else 0
        sums += fold.block_sums(found - float(marginal), entries.order[entries.starts[queue[:k]]])
    reviews = k * len(entries.days)
    return FoldEstimate(hits / reviews, sums / reviews)
