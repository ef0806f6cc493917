"""Everything that is reported about one strategy, from its out-of-fold scores."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from harness.arrays import Ints
from harness.description import Failure, StrategyDescription
from harness.formats.results.strategy import Curves, FoldMetrics, ScoredStrategy, UnscoredStrategy
from harness.formats.results.thresholds import Confusion
from harness.options import ScoreOptions
from harness.predictions import OutOfFold, StrategyPredictions
from harness.score import curves, extras, thresholds
from harness.score.counts import Counts
from harness.score.cross_validation import CrossValidation
from harness.score.inference import Estimate, interval
from harness.score.metrics import registry, resolve, values_of
from harness.score.segments import Segmenter
from harness.score.strategy_scores import StrategyScores

REVERSED_LEVEL = 0.005
REVERSED = (
    "Its scores are clearly worse than chance (ROC AUC {:.3f}), so they may be reversed. "
    "A higher score must mean that a row is more likely to be positive."
)
FLATTERED = "With one fold, its threshold was chosen on the rows that it is scored on."


@dataclass(frozen=True)
class StrategySummary:
    """What is kept of a strategy once its scores are let go. `row` is not yet ranked."""

    row: ScoredStrategy
    ranking: Estimate
    caught: Ints


class StrategyScorer:
    """Scores strategies, one at a time, on the folds of `oof`."""

    def __init__(self, oof: OutOfFold, settings: ScoreOptions) -> None:
        self.settings, self.design = settings, CrossValidation(oof, settings)
        self.metrics = registry(settings, oof.own_metrics)
        self.rank_by = resolve(settings.rank_by, self.metrics, "--rank-by")
        fallback = "average_precision"
        self.curve_metric = self.rank_by if self.rank_by in extras.OF_ONE_FIT else fallback
        self.explain_metric = self.rank_by if self.metrics[self.rank_by].in_fold else fallback
        self._segmenters = [Segmenter(self.design, *item) for item in oof.segments.items()]

    def estimates(self, trial: StrategyScores) -> dict[str, Estimate]:
        return {name: metric.estimate(trial) for name, metric in self.metrics.items()}

    def intervals(self, estimates: dict[str, Estimate]) -> dict[str, tuple[float, float]]:
        return {name: interval(each, self.metrics[name].record) for name, each in estimates.items()}

    def unscored(self, about: StrategyDescription, failure: Failure) -> UnscoredStrategy:
        return UnscoredStrategy(
            **_entry(about),
            status=failure.status,
            error=failure.message,
            traceback=failure.traceback,
            metrics=dict.fromkeys(self.metrics),
        )

    def summary(self, scores: StrategyPredictions) -> StrategySummary:
        trial = StrategyScores(self.design, scores.folds)
        estimates, advice, predictions = self.estimates(trial), trial.advice, trial.predictions
        pooled, shown = Counts.pooled(trial.counts), advice[self.settings.default_goal].threshold
        threshold = math.inf if shown is None else shown
        pairs = zip(self.design.folds, predictions, strict=True)
        given = [(f.truth, a.probabilities) for f, a in pairs if a.probabilities is not None]
        row = ScoredStrategy(
            **_entry(scores.about),
            rank=0,
            metrics=values_of(estimates),
            folds=self._folds(trial, estimates),
            spread={
                n: float(e.folds.std(ddof=1)) for n, e in estimates.items() if len(e.folds) > 1
            },
            intervals=self.intervals(estimates),
            confusion=Confusion(*pooled),
            classes=pooled.by_class(),
            seconds=float(
                np.mean([a.info.fit_seconds + a.info.score_seconds for a in predictions])
            ),
            warnings=self._warnings(trial, estimates["roc_auc"]),
            calibration=curves.calibration(given) if len(given) == len(predictions) else None,
            scale="margin" if any(each.margin for each in predictions) else "probability",
            goals=advice,
            own=trial.own,
            tuned=advice["f1"].expected,
            at_precision=advice["precision"].expected,
            top_k=estimates["top_k"].value,
            cost=trial.costs(estimates["cost"].value) if self.settings.priced else None,
            curves=self._curves(trial, scores),
            importances=extras.importances(
                self.design, scores.permuted, self.metrics[self.explain_metric]
            ),
            segments=[each.breakdown(trial, threshold) for each in self._segmenters],
        )
        caught = [t.fold.rows[t.alerts(threshold) & t.fold.truth] for t in trial.counted]
        return StrategySummary(row, estimates[self.rank_by], np.concatenate(caught))

    def _folds(self, trial: StrategyScores, estimates: dict[str, Estimate]) -> list[FoldMetrics]:
        every = range(len(trial.folds))
        values = {
            name: dict(
                zip(
                    self.design.counted if name == "cost" else every,
                    each.folds.tolist(),
                    strict=True,
                )
            )
            for name, each in estimates.items()
        }
        return [
            FoldMetrics(
                *trial.counts[number],
                metrics={name: by_fold.get(number) for name, by_fold in values.items()},
                fit_seconds=info.fit_seconds,
                score_seconds=info.score_seconds,
                before=list(info.before),
                after=list(info.after),
                params=None if info.params is None else dict(info.params),
            )
            for number, info in enumerate(each.info for each in trial.predictions)
        ]

    def _warnings(self, trial: StrategyScores, roc_auc: Estimate) -> list[str]:
        warnings = list(dict.fromkeys(text for a in trial.predictions for text in a.info.warnings))
        if interval(roc_auc, self.metrics["roc_auc"].record, REVERSED_LEVEL)[1] < 0.5:
            warnings.insert(0, REVERSED.format(roc_auc.value))
        if trial.predictions[0].labels is None and not trial.apart:
            warnings.append(FLATTERED)
        return warnings

    def _curves(self, trial: StrategyScores, scores: StrategyPredictions) -> Curves:
        ranked, loss = [fold.ranked for fold in trial.folds], trial.predictions[0].info.loss
        learning = None
        if self.settings.learning_curves:
            learning = extras.learning_curve(self.design, scores.curve, self.curve_metric)
        return Curves(
            curves.roc(ranked),
            curves.precision_recall(ranked),
            thresholds.slider(trial.counted, list(trial.together.values())),
            None if loss is None else [(step, value) for step, value in loss],
            learning,
        )


def _entry(about: StrategyDescription) -> dict[str, Any]:
    return vars(about) | {"marks": list(about.marks), "steps": list(about.steps)}
