"""Everything that is reported about one strategy, from its out-of-fold scores."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from harness.arrays import Floats, Ints
from harness.options import METRICS
from harness.ranking import Ranked
from harness.run.jobs import Plan
from harness.run.outcome import Outcome
from harness.run.runner import Row
from harness.score import curves, thresholds
from harness.score.compare import Corrected
from harness.score.metrics import Counts
from harness.score.thresholds import Scored

Json = dict[str, Any]


def fold_metrics(counts: Counts, ranked: Ranked) -> dict[str, float]:
    areas = {"roc_auc": ranked.roc_auc(), "average_precision": ranked.average_precision()}
    return {**counts.main(), **areas}


def overall(counts: Sequence[Counts], folds: Sequence[Json]) -> dict[str, float]:
    """Counts are pooled over the folds, and the two areas are averaged."""
    pooled = Counts.pooled(counts)
    means = {name: float(np.mean([fold[name] for fold in folds])) for name in METRICS}
    return {**means, **pooled.main(), **pooled.others()}


class Scorer:
    """Scores rows against one plan's folds."""

    def __init__(self, plan: Plan) -> None:
        self.plan, self.options = plan, plan.options
        self.truths = [plan.dataset.y[fold.test] for fold in plan.folds]
        self.test = Corrected(float(np.mean([len(f.test) / len(f.train) for f in plan.folds])))

    @cached_property
    def _losses(self) -> list[Floats]:
        amounts, cost = self.plan.dataset.amounts, self.options.cost_fn
        return [
            np.full(y.sum(), 1.0 if cost is None else cost)
            if amounts is None
            else amounts[fold.test][y == 1]
            for fold, y in zip(self.plan.folds, self.truths, strict=True)
        ]

    def scored(self, row: Row) -> list[Scored]:
        parts = zip(self.truths, row.outcomes, self._losses, strict=True)
        return [Scored.of(y, outcome.scores, losses) for y, outcome, losses in parts]

    def summary(self, row: Row) -> Json:
        spec, failure = row.spec, row.failure
        about = {
            "name": spec.name,
            "status": failure.status if failure else "passed",
            "error": failure.message if failure else None,
            "traceback": failure.traceback if failure else None,
            "rank": None,
            "metrics": dict.fromkeys(METRICS),
            "folds": [],
            "file": spec.file,
            "marks": list(spec.marks),
            "doc": spec.doc,
            "source": spec.source,
            "steps": list(spec.steps),
            "sampler": vars(spec.sampler),
            "model": vars(spec.model),
        }
        return about if failure else about | self._numbers(row)

    def _numbers(self, row: Row) -> Json:
        outcomes, scored = row.outcomes, self.scored(row)
        ranked = [fold.ranked for fold in scored]
        counts = [Counts.of(y == 1, o.labels) for y, o in zip(self.truths, outcomes, strict=True)]
        folds = [
            {**count._asdict(), **fold_metrics(count, fold)}
            | {
                key: value
                for key, value in outcome.facts.items()
                if key not in ("warnings", "loss")
            }
            for count, fold, outcome in zip(counts, ranked, outcomes, strict=True)
        ]
        metrics, pooled = overall(counts, folds), Counts.pooled(counts)
        values = {name: [fold[name] for fold in folds] for name in METRICS}
        return {
            "metrics": metrics,
            "folds": folds,
            "spread": {name: float(np.std(values[name], ddof=1)) for name in METRICS},
            "intervals": {
                name: self.test.interval(metrics[name], values[name]) for name in METRICS
            },
            "confusion": pooled._asdict(),
            "classes": pooled.by_class(),
            "seconds": float(np.mean([f["fit_seconds"] + f["score_seconds"] for f in folds])),
            "warnings": list(dict.fromkeys(w for o in outcomes for w in o.facts["warnings"])),
            "calibration": self._calibration(outcomes),
            **self._operating_points(scored, outcomes),
            "curves": {
                "roc": curves.roc(ranked),
                "precision_recall": curves.precision_recall(ranked),
                "loss": outcomes[0].facts.get("loss"),
                "slider": thresholds.slider(scored),
                "learning": self._learning_curve(row),
            },
        }

    def _calibration(self, outcomes: list[Outcome]) -> Json | None:
        given = [outcome.probabilities for outcome in outcomes if outcome.probabilities is not None]
        if len(given) < len(outcomes):
            return None
        y, probabilities = np.concatenate(self.truths), np.concatenate(given)
        return {
            "brier": float(np.mean((probabilities - y) ** 2)),
            "mean_probability": float(probabilities.mean()),
            "points": curves.calibration(y, probabilities),
        }

    def _operating_points(self, scored: list[Scored], outcomes: list[Outcome]) -> Json:
        options = self.options
        false_alarm = options.cost_fp or 0.0
        goals = [
            thresholds.best_f1,
            thresholds.most_recall(options.min_precision),
            thresholds.least_cost(false_alarm),
        ]
        taught = thresholds.teachers([f.repeat for f in self.plan.folds], options.time is not None)
        chosen = {
            number: thresholds.choose([scored[other] for other in others], goals)
            for number, others in enumerate(taught)
            if others
        }

        def at(goal: int) -> Json:
            cuts = {number: each[goal] for number, each in chosen.items()}
            counts = Counts.pooled(scored[number].counts(cut) for number, cut in cuts.items())
            listed = [cuts.get(number, np.inf) for number in range(len(scored))]
            finite = [cut if np.isfinite(cut) else None for cut in listed]
            return {**counts.main(), **counts._asdict(), "thresholds": finite}

        # Each fold raises its share of the alerts, so no scale is shared between folds.
        rows = sum(map(len, self.truths))
        alerts = min(options.top_k * options.repeats, rows)
        shares = [alerts * len(y) / rows for y in self.truths]
        hits = sum(map(thresholds.hits_in_top, (fold.ranked for fold in scored), shares))
        points = {"tuned": at(0), "at_precision": at(1), "top_k": hits / alerts, "cost": None}
        if options.cost_fp is not None:
            bills = np.zeros(3)
            for number, (_, _, cut) in chosen.items():
                y, labels, losses = (
                    self.truths[number],
                    outcomes[number].labels,
                    self._losses[number],
                )
                default = false_alarm * labels[y == 0].sum() + losses[~labels[y == 1]].sum()
                bills += losses.sum(), default, -goals[2](scored[number].sweep(cut))
            totals = (bills / options.repeats).tolist()
            points["cost"] = dict(zip(("nothing", "default", "tuned"), totals, strict=True)) | {
                "at": at(2)
            }
        return points

    def _learning_curve(self, row: Row) -> list[Json] | None:
        if not self.options.learning_curves:
            return None
        by_share: dict[float, list[tuple[int, float, float]]] = {}
        for job, outcome in row.done("curve"):
            assert job.split is not None
            y, cut = self.plan.dataset.y[job.split.test], len(self.truths[job.number])
            validation, training = (
                self._score(y, outcome, p) for p in (slice(cut), slice(cut, None))
            )
            by_share.setdefault(job.share, []).append((len(job.split.train), training, validation))
        points = []
        # A size at which any fold failed has no score, as with the strategy itself.
        for fits in (fits for fits in by_share.values() if len(fits) == len(self.truths)):
            mean, spread = np.mean(fits, axis=0).tolist(), np.std(fits, axis=0, ddof=1).tolist()
            bands = {"training": [mean[1], spread[1]], "validation": [mean[2], spread[2]]}
            points.append({"rows": round(mean[0]), **bands})
        return points

    def _score(self, y: Ints, outcome: Outcome, part: slice) -> float:
        counts = Counts.of(y[part] == 1, outcome.labels[part])
        return fold_metrics(counts, Ranked.of(y[part], outcome.scores[part]))[self.options.rank_by]

    def leaky(self, row: Row) -> dict[str, float] | None:
        """What resampling before the split would have claimed, if all its fits ran."""
        fits = [(o.truth, o) for _, o in row.done("leak") if o.truth is not None]
        if len(fits) < self.options.folds:
            return None
        counts = [Counts.of(truth, outcome.labels) for truth, outcome in fits]
        ranked = [Ranked.of(truth.astype(int), outcome.scores) for truth, outcome in fits]
        return overall(counts, list(map(fold_metrics, counts, ranked)))
