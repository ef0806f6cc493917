"""Everything that is reported about one strategy, from its out-of-fold scores."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from harness.arrays import Ints
from harness.description import Description, Failure
from harness.formats.results_strategy import Curves, FoldScore, Passed, Unscored
from harness.formats.results_thresholds import Confusion
from harness.outcomes import OutOfFold, Scores
from harness.score import curves, extras, thresholds
from harness.score.counts import Counts
from harness.score.design import Design
from harness.score.inference import Estimate, interval
from harness.score.metrics import registry, resolve, values_of
from harness.score.segments import Segmenter
from harness.score.settings import ScoreSettings
from harness.score.trial import Trial

REVERSED_LEVEL = 0.005
REVERSED = (
    "Its scores are clearly worse than chance (ROC AUC {:.3f}), so they may be reversed. "
    "A higher score must mean that a row is more likely to be positive."
)
FLATTERED = "With one fold, its threshold was chosen on the rows that it is scored on."


@dataclass(frozen=True)
class Summary:
    """What is kept of a strategy once its scores are let go. `row` is not yet ranked."""

    row: Passed
    ranking: Estimate
    caught: Ints


class Scorer:
    """Scores strategies, one at a time, on the folds of `oof`."""

    def __init__(self, oof: OutOfFold, settings: ScoreSettings) -> None:
        self.settings, self.design = settings, Design(oof, settings)
        self.metrics = registry(settings, oof.own_metrics)
        self.rank_by = resolve(settings.rank_by, self.metrics, "--rank-by")
        fallback = "average_precision"
        self.curve_metric = self.rank_by if self.rank_by in extras.OF_ONE_FIT else fallback
        self.explain_metric = self.rank_by if self.metrics[self.rank_by].in_fold else fallback
        self._segmenters = [Segmenter(self.design, *item) for item in oof.segments.items()]

    def estimates(self, trial: Trial) -> dict[str, Estimate]:
        return {name: metric.estimate(trial) for name, metric in self.metrics.items()}

    def intervals(self, estimates: dict[str, Estimate]) -> dict[str, tuple[float, float]]:
        return {name: interval(each, self.metrics[name].record) for name, each in estimates.items()}

    def unscored(self, about: Description, failure: Failure) -> Unscored:
        return Unscored(
            **_entry(about),
            status=failure.status,
            error=failure.message,
            traceback=failure.traceback,
            metrics=dict.fromkeys(self.metrics),
        )

    def summary(self, scores: Scores) -> Summary:
        trial = Trial(self.design, scores.folds)
        estimates, advice, answers = self.estimates(trial), trial.advice, trial.answers
        pooled, shown = Counts.pooled(trial.counts), advice[self.settings.goal].threshold
        threshold = math.inf if shown is None else shown
        pairs = zip(self.design.folds, answers, strict=True)
        given = [(f.truth, a.probabilities) for f, a in pairs if a.probabilities is not None]
        row = Passed(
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
            seconds=float(np.mean([a.facts.fit_seconds + a.facts.score_seconds for a in answers])),
            warnings=self._warnings(trial, estimates["roc_auc"]),
            calibration=curves.calibration(given) if len(given) == len(answers) else None,
            scale="margin" if any(each.margin for each in answers) else "probability",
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
        return Summary(row, estimates[self.rank_by], np.concatenate(caught))

    def _folds(self, trial: Trial, estimates: dict[str, Estimate]) -> list[FoldScore]:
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
            FoldScore(
                *trial.counts[number],
                metrics={name: by_fold.get(number) for name, by_fold in values.items()},
                fit_seconds=facts.fit_seconds,
                score_seconds=facts.score_seconds,
                before=list(facts.before),
                after=list(facts.after),
                params=None if facts.params is None else dict(facts.params),
            )
            for number, facts in enumerate(each.facts for each in trial.answers)
        ]

    def _warnings(self, trial: Trial, roc_auc: Estimate) -> list[str]:
        warnings = list(dict.fromkeys(text for a in trial.answers for text in a.facts.warnings))
        if interval(roc_auc, self.metrics["roc_auc"].record, REVERSED_LEVEL)[1] < 0.5:
            warnings.insert(0, REVERSED.format(roc_auc.value))
        if trial.answers[0].labels is None and not trial.apart:
            warnings.append(FLATTERED)
        return warnings

    def _curves(self, trial: Trial, scores: Scores) -> Curves:
        ranked, loss = [fold.ranked for fold in trial.folds], trial.answers[0].facts.loss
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


def _entry(about: Description) -> dict[str, Any]:
    return vars(about) | {"marks": list(about.marks), "steps": list(about.steps)}
