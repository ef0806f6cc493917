"""One strategy's scores on all the folds: its thresholds, and the counts and costs at each."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property

import numpy as np

from harness.arrays import Bools, Floats
from harness.formats.results.thresholds import (
    Costs,
    ExpectedMetrics,
    GoalThreshold,
    ThresholdMetrics,
)
from harness.options import Goal
from harness.predictions import Predictions
from harness.score import scales, thresholds
from harness.score.calibration import calibrate_folds, probability_function
from harness.score.cross_validation import CrossValidation
from harness.score.fold_scores import Counts, FoldScores, Sweep, as_count
from harness.score.inference import AT_THRESHOLD, Estimate
from harness.score.thresholds import Thresholds, stored
from harness.sorted_scores import ROUNDING


class StrategyScores:
    """One strategy's scores on every test fold.

    Args:
        fixed: Thresholds that were tuned on other rows, as for a holdout.
    """

    def __init__(
        self,
        cv: CrossValidation,
        predictions: Sequence[Predictions],
        fixed: Thresholds | None = None,
    ) -> None:
        self.cv, self.predictions, self._fixed = cv, list(predictions), fixed
        pairs = zip(cv.folds, self.predictions, strict=True)
        self.folds = [FoldScores(fold, _as_floats(each.scores)) for fold, each in pairs]
        self.counted = [self.folds[number] for number in cv.counted]

    @cached_property
    def scales_differ(self) -> bool:
        """Whether thresholds must be carried from fold to fold as false positive rates."""
        folds = [fold.sorted for fold in self.folds]
        return scales.scales_differ(self.predictions, folds, self.cv.oof.split)

    @cached_property
    def _comparable(self) -> list[FoldScores]:
        """The folds with scores on one scale: their own, or else their false positive rates."""
        return (
            list(map(scales.by_false_positive_rate, self.folds))
            if self.scales_differ
            else self.folds
        )

    @cached_property
    def fold_thresholds(self) -> dict[int, Thresholds]:
        """For each fold that can have them, thresholds that other folds tuned."""
        if self._fixed is not None:
            return dict.fromkeys(range(len(self.folds)), self._fixed)
        tuned = thresholds.tune_out_of_fold(self.cv, self._comparable)
        if not self.scales_differ:
            return tuned
        return {
            n: {
                goal: scales.at_false_positive_rate(self.folds[n].sorted, -cut)
                for goal, cut in cuts.items()
            }
            for n, cuts in tuned.items()
        }

    @cached_property
    def _tuning_set(self) -> list[FoldScores]:
        return [self._comparable[number] for number in self.cv.counted]

    @cached_property
    def _tuned(self) -> Thresholds:
        return thresholds.tune(self.cv, self._tuning_set)

    @cached_property
    def final_thresholds(self) -> Thresholds:
        """The thresholds to deploy, tuned on all the counted folds."""
        final = dict(self._tuned)
        for goal, cut in self._tuned.items():
            if self.scales_differ and cut < math.inf:
                false_positives = float(thresholds.pooled_sweep(self._tuning_set, cut).fp)
                final[goal] = thresholds.with_false_positives(self.counted, false_positives)
                found = thresholds.pooled_sweep(self.counted, final[goal])
                limit = thresholds.false_positive_limits(self.cv, found).get(goal)
                # If the highest scores tie, even they may hold too many false positives.
                if limit is not None and (
                    not found.tp or found.fp > max(false_positives, float(limit)) + ROUNDING
                ):
                    final[goal] = math.inf
        return final

    @cached_property
    def labels(self) -> list[Bools]:
        """Each fold's predicted labels: the model's own, or else at the threshold tuned for F1."""
        return [
            fold.alerts(self.fold_thresholds.get(number, self.final_thresholds)["f1"])
            if given.labels is None
            else given.labels.astype(bool, copy=False)
            for number, (fold, given) in enumerate(zip(self.folds, self.predictions, strict=True))
        ]

    @cached_property
    def fold_counts(self) -> list[Counts]:
        """Each fold's confusion matrix for `labels`."""
        pairs = zip(self.cv.folds, self.labels, strict=True)
        return [Counts.of(fold.y, labels, fold.weights) for fold, labels in pairs]

    @cached_property
    def counts(self) -> Counts:
        """The confusion matrix of all the folds."""
        return Counts.pooled(self.fold_counts)

    @cached_property
    def _influence_on_counts(self) -> Floats:
        """Each block's influence on tp, fp, fn and tn."""
        influence = np.zeros((4, self.cv.n_blocks))
        for fold, labels in zip(self.cv.folds, self.labels, strict=True):
            alerts = fold.block_sums(where=labels)
            others = fold.block_sizes - alerts
            sums = alerts * [0, 1], alerts * [1, 0], others * [0, 1], others * [1, 0]
            influence += [self.cv.centred(fold, each) for each in sums]
        return influence

    def count_estimate(self, metric: Callable[[Counts], float]) -> Estimate:
        """Any metric of the pooled counts, by the delta method with a numerical gradient."""
        counts, gradient = self.counts, []
        negative, positive = self.cv.row_weights
        steps = positive, negative, positive, negative
        for name, count, step in zip(counts._fields, counts, steps, strict=True):
            more, fewer = count + step, max(count - step, 0)
            high, low = (metric(counts._replace(**{name: n})) for n in (more, fewer))
            gradient.append((high - low) / (more - fewer))
        by_fold = np.array([metric(each) for each in self.fold_counts])
        influence = np.array(gradient) @ self._influence_on_counts
        return self.cv.estimate(metric(counts), by_fold, influence, AT_THRESHOLD)

    def cost_estimate(self) -> Estimate:
        """The cost of one pass over the counted rows. A fold's is scaled up to as many rows."""
        cv, cost_fp = self.cv, self.cv.options.cost_fp or 0.0
        costs, sizes, influence = [], [], np.zeros(cv.n_blocks)
        for number, test in zip(cv.counted, self.counted, strict=True):
            fold, tuned = test.fold, self.fold_thresholds.get(number)
            alerts = self.labels[number] if tuned is None else test.alerts(tuned["cost"])
            sums = fold.block_sums(where=alerts) * [cost_fp, 0]
            sums += fold.block_sums(fold.fn_costs * ~alerts[fold.positives], fold.positives)
            influence += cv.centred(fold, sums) / cv.repeats
            costs.append(sums.sum() / cv.repeats)
            sizes.append(fold.size)
        # Even where no fold raises an alert, one row of each class might have.
        one_each = np.multiply([cost_fp, self.counted[0].fold.fn_costs.mean()], cv.row_weights)
        influence = np.append(influence, math.hypot(*one_each))
        scaled = np.array(costs) * sum(sizes) / sizes
        return cv.estimate(float(sum(costs)), scaled, influence, AT_THRESHOLD)

    def at(self, threshold: float) -> ThresholdMetrics:
        """The counts, rates and cost of the counted folds at one threshold."""
        return self._pooled_metrics(fold.sweep(threshold) for fold in self.counted)

    @cached_property
    def at_default_threshold(self) -> ThresholdMetrics:
        """The counts, rates and cost of the counted folds' `labels`."""
        folds = [(self.cv.folds[n], self.labels[n]) for n in self.cv.counted]
        fn_cost = sum(fold.at_stake[~labels[fold.positives]].sum() for fold, labels in folds)
        return self._metrics(Counts.pooled(self.fold_counts[n] for n in self.cv.counted), fn_cost)

    @cached_property
    def goals(self) -> dict[Goal, GoalThreshold]:
        """The threshold to deploy for each goal, and what to expect of it."""
        final = self.final_thresholds
        rounded = thresholds.rounded(np.array(list(final.values())), self.counted)
        return {goal: self._goal(goal, shown) for goal, shown in zip(final, rounded, strict=True)}

    def _goal(self, goal: Goal, shown: float) -> GoalThreshold:
        exact, counts, expected = self.final_thresholds[goal], self.at(shown), self._expected(goal)
        low, high = sorted(each.false_positive_rate for each in (counts, expected or counts))
        negatives = self.cv.sample_size(counts.fp + counts.tn, self.cv.row_weights[0])
        return GoalThreshold(
            stored(shown), stored(exact), counts, expected, self._probability(exact),
            self._nearest(goal), unstable=scales.clearly_more(high / 2, low, negatives),
        )  # fmt: skip

    @cached_property
    def margin(self) -> bool:
        """Whether the scores are margins, and not probabilities."""
        return any(each.margin for each in self.predictions)

    @cached_property
    def _to_probabilities(self) -> Callable[[Floats], Floats]:
        """The calibration of the counted folds, which is the one that `export` saves."""
        predictions = [self.predictions[number] for number in self.cv.counted]
        folds = [fold.sorted for fold in self.counted]
        return probability_function(calibrate_folds(predictions, folds, self.cv.oof.split))

    def _probability(self, score: float) -> float | None:
        return float(self._to_probabilities(np.array([score]))[0]) if score < math.inf else None

    def costs(self, tuned: float) -> Costs:
        """The `tuned` cost, beside the costs of no alerts and of the default threshold."""
        nothing, default = self.at(math.inf).cost, self.at_default_threshold.cost
        return Costs(nothing or 0.0, default or 0.0, tuned, self.goals["cost"].expected)

    def _nearest(self, goal: Goal) -> ThresholdMetrics | None:
        """What it can reach, if no threshold that catches a positive meets the goal."""
        cut = self.final_thresholds[goal]
        folds = self._tuning_set if goal == "budget" else self.counted
        if goal in ("f1", "cost") or (cut < math.inf and goal != "budget"):
            return None
        nearest = thresholds.nearest(folds, goal)
        found = self._pooled_metrics(fold.sweep(nearest) for fold in folds)
        fits = found.tp + found.fp <= thresholds.alert_budget(self.cv, folds) + ROUNDING
        return None if goal == "budget" and fits else found

    def _expected(self, goal: Goal) -> ExpectedMetrics | None:
        if not self.fold_thresholds:
            return None
        cuts = {number: tuned[goal] for number, tuned in self.fold_thresholds.items()}
        metrics = self._pooled_metrics(self.folds[n].sweep(cut) for n, cut in cuts.items())
        by_fold = [stored(cuts.get(number, math.inf)) for number in range(len(self.folds))]
        return ExpectedMetrics(**vars(metrics), thresholds=by_fold)

    def _pooled_metrics(self, sweeps: Iterable[Sweep]) -> ThresholdMetrics:
        *counts, fn_cost = Sweep.pooled(sweeps)
        return self._metrics(Counts(*map(as_count, counts)), float(fn_cost))

    def _metrics(self, counts: Counts, fn_cost: float) -> ThresholdMetrics:
        cost_fp = self.cv.options.cost_fp
        cost = None if cost_fp is None else float(cost_fp * counts.fp + fn_cost) / self.cv.repeats
        days = sum(test.fold.days for test in self.counted)
        rates = counts.precision(), counts.recall(), counts.f1()
        daily = (counts.tp + counts.fp) / days if days else None
        return ThresholdMetrics(*counts, *rates, cost, daily_alerts=daily)


def _as_floats(scores: Floats) -> Floats:
    return scores if scores.dtype in (np.float32, np.float64) else scores.astype(float)
