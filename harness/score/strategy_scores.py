"""One strategy on all the folds: its alerts at each threshold, and what they come to."""

import math
from collections.abc import Sequence
from dataclasses import asdict
from functools import cached_property

import numpy as np

from harness.arrays import Flags, Floats
from harness.formats.results.thresholds import (
    Costs,
    ExpectedMetrics,
    GoalThreshold,
    ThresholdMetrics,
)
from harness.options import Goal
from harness.predictions import Predictions
from harness.score import thresholds
from harness.score.allowances import AT_A_THRESHOLD
from harness.score.counts import Counts
from harness.score.cross_validation import CrossValidation
from harness.score.fold_scores import FoldScores
from harness.score.inference import Estimate
from harness.score.thresholds import Choice


def finite(threshold: float) -> float | None:
    """A threshold as results.json holds it."""
    return threshold if math.isfinite(threshold) else None


class StrategyScores:
    """`given` holds thresholds that were chosen on other rows, as for a holdout."""

    def __init__(
        self,
        design: CrossValidation,
        predictions: Sequence[Predictions],
        given: Choice | None = None,
    ) -> None:
        self.design, self.predictions, self._given = design, list(predictions), given
        pairs = zip(design.folds, self.predictions, strict=True)
        self.folds = [FoldScores(fold, _as_floats(each.scores)) for fold, each in pairs]
        self.counted = [self.folds[number] for number in design.counted]
        self._goals = thresholds.goals_of(design)

    @cached_property
    def apart(self) -> dict[int, Choice]:
        """For each fold that can have them, the thresholds that its own labels had no part in."""
        if self._given is not None:
            return dict.fromkeys(range(len(self.folds)), self._given)
        return thresholds.choose_apart(self.design, self.folds, self._goals)

    @cached_property
    def together(self) -> Choice:
        """The thresholds to use from now on."""
        return thresholds.choose(self.counted, self._goals)

    @cached_property
    def labels(self) -> list[Flags]:
        """The model's own alerts. Scores that came with none take the other folds' best F1."""
        labels = []
        for number, (fold, predictions) in enumerate(
            zip(self.folds, self.predictions, strict=True)
        ):
            if predictions.labels is not None:
                labels.append(predictions.labels.astype(bool, copy=False))
            else:
                labels.append(fold.alerts(self.apart.get(number, self.together)["f1"]))
        return labels

    @cached_property
    def counts(self) -> list[Counts]:
        return list(map(Counts.of, (fold.truth for fold in self.design.folds), self.labels))

    @cached_property
    def count_estimates(self) -> dict[str, Estimate]:
        """Every metric of the counts pooled over the folds."""
        design, pooled = self.design, Counts.pooled(self.counts)
        cells = np.zeros((4, design.folds[0].width))
        for fold, labels in zip(design.folds, self.labels, strict=True):
            raised = fold.sums(where=labels)
            quiet = fold.sizes - raised
            sums = raised * [0, 1], raised * [1, 0], quiet * [0, 1], quiet * [1, 0]
            cells += [design.centred(fold, each) for each in sums]
        by_fold, slopes = [counts.metrics() for counts in self.counts], pooled.slopes()
        cases = {
            "precision": (pooled.tp + pooled.fp) / design.passes,
            "specificity": (pooled.fp + pooled.tn) / design.passes,
            "g_mean": 2 * math.sqrt(design.positives),  # as it is the root of a share
        }
        return {
            name: design.estimate(
                value,
                np.array([fold[name] for fold in by_fold]),
                slopes[name] @ cells,
                cases.get(name),
                allowance=AT_A_THRESHOLD,
            )
            for name, value in pooled.metrics().items()
        }

    def cost_estimate(self) -> Estimate:
        """The cost of one pass over the counted rows. A fold's is scaled up to as many rows."""
        design, price = self.design, self.design.settings.cost_fp or 0.0
        bills, sizes, influence = [], [], np.zeros(design.folds[0].width)
        for number, tested in zip(design.counted, self.counted, strict=True):
            fold, chosen = tested.fold, self.apart.get(number)
            alerts = self.labels[number] if chosen is None else tested.alerts(chosen["cost"])
            missed = fold.losses * ~alerts[fold.positives]
            sums = fold.sums(where=alerts) * [price, 0] + fold.sums(missed, fold.positives)
            influence += design.centred(fold, sums) / design.repeats
            bills.append(sums.sum() / design.repeats)
            sizes.append(len(alerts))
        # Even where no fold raises an alert, one row of each class might have.
        one_more = math.hypot(price, self.counted[0].fold.losses.mean())
        influence = np.append(influence, one_more)
        scaled = np.array(bills) * sum(sizes) / sizes
        return design.estimate(float(sum(bills)), scaled, influence, allowance=AT_A_THRESHOLD)

    def tally(self, outcome: Floats) -> ThresholdMetrics:
        """From the five figures of a sweep, summed over the counted folds."""
        price, counts = self.design.settings.cost_fp, Counts(*outcome[:4].astype(int).tolist())
        bill = (
            None if price is None else float(price * counts.fp + outcome[4]) / self.design.repeats
        )
        return counts.tally(bill)

    def at(self, threshold: float) -> ThresholdMetrics:
        return self.tally(thresholds.pooled_sweep(self.counted, threshold))

    @cached_property
    def own(self) -> ThresholdMetrics:
        outcomes = [self.folds[n].outcome(self.labels[n]) for n in self.design.counted]
        return self.tally(np.sum(outcomes, axis=0))

    @cached_property
    def advice(self) -> dict[Goal, GoalThreshold]:
        short = thresholds.shortened(np.array(list(self.together.values())), self.counted)
        return {
            goal: GoalThreshold(finite(shown), finite(exact), self.at(shown), self._expected(goal))
            for (goal, exact), shown in zip(self.together.items(), short, strict=True)
        }

    def _expected(self, goal: Goal) -> ExpectedMetrics | None:
        if not self.apart:
            return None
        cuts = {number: chosen[goal] for number, chosen in self.apart.items()}
        tally = self.tally(np.sum([self.folds[n].sweep(cut) for n, cut in cuts.items()], axis=0))
        listed = [finite(cuts.get(number, math.inf)) for number in range(len(self.folds))]
        return ExpectedMetrics(**asdict(tally), thresholds=listed)

    def costs(self, tuned: float) -> Costs:
        nothing = self.at(math.inf).cost or 0.0
        return Costs(nothing, self.own.cost or 0.0, tuned, self.advice["cost"].expected)


def _as_floats(scores: Floats) -> Floats:
    return scores if scores.dtype in (np.float32, np.float64) else scores.astype(float)
