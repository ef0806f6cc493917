"""Compute everything that is reported about one strategy, from its out-of-fold predictions."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from harness.arrays import Floats, Ints
from harness.description import Failure, StrategyDescription
from harness.formats.results import strategy as records
from harness.formats.results.migrations import Json
from harness.formats.results.thresholds import Confusion, Interval
from harness.options import ScoreOptions
from harness.predictions import (
    LabelledPredictions,
    LearningCurveFit,
    OutOfFold,
    Predictions,
    StrategyPredictions,
)
from harness.score import curves, thresholds
from harness.score.cross_validation import CrossValidation
from harness.score.fold_scores import Counts, FoldScores
from harness.score.inference import Estimate, compare, confidence_interval
from harness.score.influence import FoldEstimate, mean_of_folds
from harness.score.metrics import DEFAULT_METRIC, default_goal, lookup, run_metrics, values_of
from harness.score.segments import Segmenter
from harness.score.strategy_scores import StrategyScores

REVERSED_ALPHA = 0.005
REVERSED = (
    "Its scores are clearly worse than chance (ROC AUC {:.3f}), so they may be reversed. "
    "A higher score must mean that a row is more likely to be positive."
)
TUNED_ON_TEST = "With one fold, its threshold was tuned on the rows that it is scored on."


@dataclass(frozen=True)
class StrategySummary:
    """What is kept of a strategy once its scores are out of memory.

    Attributes:
        record: Its entry in the results, not yet ranked.
        ranking: Its estimate of the ranking metric.
        cost: Its estimate of the cost, if costs were given.
        true_positives: The rows that it catches at the threshold to deploy.
    """

    record: records.ScoredStrategy
    ranking: Estimate
    cost: Estimate | None
    true_positives: Ints


class StrategyScorer:
    """The scorer of one run, which takes its strategies one at a time."""

    def __init__(self, oof: OutOfFold, options: ScoreOptions) -> None:
        self.options, self.cv = options, CrossValidation(oof, options)
        self.metrics = run_metrics(options, oof.custom_metrics)
        self.metric_records = {name: each.record(options) for name, each in self.metrics.items()}
        ranking = lookup(options.rank_by)
        self.rank_by = ranking.name
        self.curve_metric = self.rank_by if ranking.from_one_fit else DEFAULT_METRIC
        self.explain_metric = self.rank_by if ranking.with_influence else DEFAULT_METRIC
        self._segmenters = [Segmenter(self.cv, *item) for item in oof.segments.items()]

    def estimates(self, scores: StrategyScores) -> dict[str, Estimate]:
        """A strategy's estimate of every metric."""
        return {name: metric.estimate(scores) for name, metric in self.metrics.items()}

    def intervals(self, estimates: Mapping[str, Estimate]) -> dict[str, Interval]:
        """The estimates' 95% confidence intervals."""
        return {n: confidence_interval(e, self.metric_records[n]) for n, e in estimates.items()}

    def unscored(self, about: StrategyDescription, failure: Failure) -> records.UnscoredStrategy:
        """The entry of a strategy that has no score."""
        return records.UnscoredStrategy(
            **_described(about),
            status=failure.status,
            error=failure.message,
            traceback=failure.traceback,
            metrics=dict.fromkeys(self.metrics),
        )

    def summary(self, strategy: StrategyPredictions) -> StrategySummary:
        """Score a strategy."""
        scores, about = StrategyScores(self.cv, strategy.folds), strategy.about
        estimates, goals, predictions = self.estimates(scores), scores.goals, scores.predictions
        threshold = thresholds.from_stored(goals[default_goal(self.options)])
        pairs = zip(self.cv.folds, predictions, strict=True)
        given = [(f.y, p.probabilities, f.weights) for f, p in pairs if p.probabilities is not None]
        seconds = [each.info.fit_seconds + each.info.score_seconds for each in predictions]
        classes = {"positive": scores.counts, "negative": Counts(*reversed(scores.counts))}
        record = records.ScoredStrategy(
            **_described(about),
            rank=0,
            metrics=values_of(estimates),
            folds=self._fold_metrics(scores, estimates),
            spread={
                n: float(e.folds.std(ddof=1)) for n, e in estimates.items() if len(e.folds) > 1
            },
            intervals=self.intervals(estimates),
            confusion=Confusion(*scores.counts),
            classes={
                name: records.ClassScore(c.precision(), c.recall(), c.f1(), c.tp + c.fn)
                for name, c in classes.items()
            },
            seconds=float(np.mean(seconds)),
            warnings=self._warnings(scores, estimates["roc_auc"]),
            calibration=curves.calibration(given) if len(given) == len(predictions) else None,
            scale="margin" if scores.margin else "probability",
            goals=goals,
            scales_differ=scores.scales_differ,
            own=scores.at_default_threshold,
            tuned=goals["f1"].expected,
            at_precision=goals["precision"].expected,
            top_k=estimates["top_k"].value,
            cost=scores.costs(estimates["cost"].value) if "cost" in estimates else None,
            curves=self._curves(scores, strategy.curve),
            importances=self._permutation_importances(strategy.permuted),
            segments=[each.table(scores, threshold) for each in self._segmenters],
            weights=_member_weights(predictions),
        )
        caught = [test.fold.rows[test.alerts(threshold) & test.fold.y] for test in scores.counted]
        ranking, cost = estimates[self.rank_by], estimates.get("cost")
        return StrategySummary(record, ranking, cost, np.concatenate(caught))

    def leaked_metrics(self, fits: Sequence[LabelledPredictions]) -> dict[str, float] | None:
        """What resampling before the split would have claimed, if all its fits ran."""
        plain = [each for each in self.metrics.values() if each.from_one_fit and not each.options]
        loaded = list(fits)  # each is read from disk once
        return {each.name: each.of_fits(loaded, self.options) for each in plain} if loaded else None

    def _fold_metrics(
        self, scores: StrategyScores, estimates: Mapping[str, Estimate]
    ) -> list[records.FoldMetrics]:
        values = {}
        for name, estimate in estimates.items():
            numbers = self.cv.counted if self.metrics[name].is_total else range(len(scores.folds))
            values[name] = dict(zip(numbers, estimate.folds.tolist(), strict=True))
        return [
            records.FoldMetrics(
                *scores.fold_counts[number],
                metrics={name: by_fold.get(number) for name, by_fold in values.items()},
                fit_seconds=info.fit_seconds,
                score_seconds=info.score_seconds,
                before=list(info.before),
                after=list(info.after),
                params=None if info.params is None else dict(info.params),
            )
            for number, info in enumerate(each.info for each in scores.predictions)
        ]

    def _warnings(self, scores: StrategyScores, roc_auc: Estimate) -> list[str]:
        warnings = list(dict.fromkeys(text for p in scores.predictions for text in p.info.warnings))
        if confidence_interval(roc_auc, self.metric_records["roc_auc"], REVERSED_ALPHA)[1] < 0.5:
            warnings.insert(0, REVERSED.format(roc_auc.value))
        if scores.predictions[0].labels is None and not scores.fold_thresholds:
            warnings.append(TUNED_ON_TEST)
        return warnings

    def _curves(self, scores: StrategyScores, fits: Sequence[LearningCurveFit]) -> records.Curves:
        folds, loss = [fold.sorted for fold in scores.folds], scores.predictions[0].info.loss
        return records.Curves(
            curves.roc(folds),
            curves.precision_recall(folds),
            thresholds.threshold_curve(scores.counted, list(scores.final_thresholds.values())),
            None if loss is None else [(step, value) for step, value in loss],
            self._learning_curve(fits) if self.options.learning_curves else None,
        )

    def _learning_curve(self, fits: Sequence[LearningCurveFit]) -> list[records.LearningPoint]:
        """A point for each training size at which no fold failed."""
        metric, by_share, points = self.metrics[self.curve_metric], defaultdict(list), []
        for fit in fits:
            values = [metric.of_fits([p], self.options) for p in (fit.training, fit.validation)]
            by_share[fit.share].append([fit.rows, *values])
        for _, table in sorted(by_share.items()):
            if len(table) == len(self.cv.folds):
                rows, training, validation = np.mean(table, axis=0).tolist()
                sd = np.std(table, axis=0, ddof=min(1, len(table) - 1)).tolist()
                points.append(
                    records.LearningPoint(round(rows), (training, sd[1]), (validation, sd[2]))
                )
        return points

    def _permutation_importances(
        self, permuted: Sequence[Mapping[str | None, Floats]]
    ) -> list[records.Importance]:
        """How far the metric drops with each column permuted, the largest drop first."""
        cv, in_fold = self.cv, self.metrics[self.explain_metric].with_influence
        assert in_fold is not None
        if len(permuted) != len(cv.folds):
            return []
        by_column: dict[str | None, list[FoldEstimate]] = defaultdict(list)
        for fold, columns in zip(cv.folds, permuted, strict=True):
            for column, scores in columns.items():
                by_column[column].append(in_fold(cv, FoldScores(fold, scores)))
        intact, metric = (
            mean_of_folds(cv, by_column[None]),
            self.metric_records[self.explain_metric],
        )
        drops = [
            compare(intact, mean_of_folds(cv, folds), column, metric)
            for column, folds in by_column.items()
            if column is not None
        ]
        drops.sort(key=lambda drop: -drop.difference)
        return [records.Importance(drop.name, drop.difference, drop.interval) for drop in drops]


def _member_weights(predictions: Sequence[Predictions]) -> dict[str, float]:
    """An ensemble's mean weight for each member, the largest first."""
    means: dict[str, float] = defaultdict(float)
    for each in predictions:
        for name, weight in (each.info.weights or {}).items():
            means[name] += weight / len(predictions)
    return dict(sorted(means.items(), key=lambda item: -item[1]))


def _described(about: StrategyDescription) -> Json:
    """The fields that every strategy's entry has."""
    return vars(about) | {"marks": list(about.marks), "steps": list(about.steps)}
