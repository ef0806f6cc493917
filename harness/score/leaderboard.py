"""Score every strategy of a run, rank them, and compare them."""

from dataclasses import dataclass, replace

import numpy as np

from harness.arrays import Ints
from harness.formats.results import LeaderScore
from harness.formats.results.run import FoldRecord, MetricRecord
from harness.formats.results.strategy import (
    Comparison,
    LeaderComparison,
    ScoredStrategy,
    UnscoredStrategy,
)
from harness.formats.results.thresholds import MissedPositives
from harness.options import ScoreOptions
from harness.predictions import OutOfFold
from harness.score.cross_validation import CrossValidation
from harness.score.inference import ALPHA, Estimate, compare, corrected_best, holm
from harness.score.scorer import StrategyScorer, StrategySummary
from harness.score.verdict import verdict

STATUS_ORDER = ("failed", "timeout", "skipped")


@dataclass(frozen=True)
class Leaderboard:
    """The parts of `Results` that follow from the scores. Each has the name that it has there."""

    strategies: list[ScoredStrategy | UnscoredStrategy]
    verdict: list[str]
    picked: LeaderScore | None
    missed_by_all: MissedPositives | None
    leak: dict[str, dict[str, float] | None] | None
    metrics: dict[str, MetricRecord]
    rank_by: str
    curve_metric: str
    explain_metric: str
    fold_details: list[FoldRecord]


def score_run(oof: OutOfFold, options: ScoreOptions) -> Leaderboard:
    """Score and rank a run's strategies, with only one strategy's scores in memory at a time.

    Raises:
        UsageError: If `rank_by` is unknown, or one of the user's own metrics fails.
    """
    scorer = StrategyScorer(oof, options)
    metric = scorer.metric_records[scorer.rank_by]
    summaries = [scorer.summary(each) for each in oof.strategies if each.failure is None]
    sign = -1 if metric.higher_is_better else 1
    summaries.sort(key=lambda each: (sign * each.ranking.value, each.record.name))
    passed, picked = _ranked(summaries, scorer), _leader_score(summaries, metric)
    unscored = [
        scorer.unscored(each.about, each.failure) for each in oof.strategies if each.failure
    ]
    unscored.sort(key=lambda each: (STATUS_ORDER.index(each.status), each.name))
    leaks = {
        each.about.name: scorer.leaked_metrics(each.leak)
        for each in oof.strategies
        if each.leak is not None
    }
    return Leaderboard(
        strategies=[*passed, *unscored],
        verdict=verdict(passed, scorer.rank_by, metric, picked),
        picked=picked,
        missed_by_all=_missed_by_all(scorer.cv, summaries),
        leak=leaks if options.show_leak else None,
        metrics=scorer.metric_records,
        rank_by=scorer.rank_by,
        curve_metric=scorer.curve_metric,
        explain_metric=scorer.explain_metric,
        fold_details=scorer.cv.records(),
    )


def _ranked(summaries: list[StrategySummary], scorer: StrategyScorer) -> list[ScoredStrategy]:
    """Give each strategy its rank, and its paired tests against others."""
    metric = scorer.metric_records[scorer.rank_by]
    vs_leader = _against_first({each.record.name: each.ranking for each in summaries}, metric)
    costs = [(each.record.name, each.cost) for each in summaries if each.cost]
    costs.sort(key=lambda pair: pair[1].value)
    vs_cheapest = _against_first(dict(costs), scorer.metric_records["cost"]) if costs else {}
    controls = {s.record.model.key: s for s in reversed(summaries) if not s.record.sampler.key}
    in_use = next((each for each in summaries if each.record.in_use), None)

    def against(ours: StrategySummary, theirs: StrategySummary | None) -> Comparison | None:
        if theirs is None or theirs is ours:
            return None
        return compare(ours.ranking, theirs.ranking, theirs.record.name, metric)

    ranked = []
    for rank, each in enumerate(summaries, 1):
        record = each.record
        control = controls.get(record.model.key) if record.sampler.key else None
        ranked.append(
            replace(
                record,
                rank=rank,
                vs_leader=vs_leader.get(record.name),
                vs_control=against(each, control),
                vs_in_use=against(each, in_use),
                vs_cheapest=vs_cheapest.get(record.name),
            )
        )
    return ranked


def _against_first(
    estimates: dict[str, Estimate], metric: MetricRecord
) -> dict[str, LeaderComparison]:
    """Each other strategy's paired test against the first, with Holm's adjustment."""
    names = list(estimates)
    tests = [compare(estimates[name], estimates[names[0]], names[0], metric) for name in names[1:]]
    return {
        name: LeaderComparison(**vars(test), p_holm=p, distinct=p < ALPHA)
        for name, test, p in zip(names[1:], tests, holm([test.p for test in tests]), strict=True)
    }


def _leader_score(summaries: list[StrategySummary], metric: MetricRecord) -> LeaderScore | None:
    if len(summaries) < 2:
        return None
    leader = summaries[0]
    corrected = corrected_best([each.ranking for each in summaries], metric.higher_is_better)
    corrected = corrected if metric.low is None else max(corrected, metric.low)
    return LeaderScore(leader.record.name, leader.ranking.value, corrected, len(summaries))


def _missed_by_all(cv: CrossValidation, summaries: list[StrategySummary]) -> MissedPositives | None:
    if not summaries:
        return None
    folds = [cv.folds[number] for number in cv.counted]
    positives = np.unique(np.concatenate([fold.rows[fold.positives] for fold in folds]))
    missed = np.setdiff1d(positives, np.concatenate([each.true_positives for each in summaries]))

    def count(rows: Ints) -> int:
        weights = cv.oof.weights_of(rows)
        return len(rows) if weights is None else round(float(weights.sum()))

    return MissedPositives(count(missed), count(positives), len(summaries))
