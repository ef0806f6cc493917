"""Score every strategy of a run, rank them, and compare them."""

from dataclasses import dataclass, replace

import numpy as np

from harness.formats.results import LeaderScore
from harness.formats.results.run import FoldRecord, MetricRecord
from harness.formats.results.strategy import LeaderComparison, ScoredStrategy, UnscoredStrategy
from harness.formats.results.thresholds import MissedPositives
from harness.options import ScoreOptions
from harness.predictions import OutOfFold
from harness.score.cross_validation import CrossValidation
from harness.score.inference import ALPHA, compare, corrected_best, holm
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
    passed, picked = _ranked(summaries, metric), _leader_score(summaries, metric)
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


def _ranked(summaries: list[StrategySummary], metric: MetricRecord) -> list[ScoredStrategy]:
    """Give each strategy its rank, and its paired tests against the leader and its control."""
    tests = [
        compare(each.ranking, summaries[0].ranking, summaries[0].record.name, metric)
        for each in summaries[1:]
    ]
    vs_leader: list[LeaderComparison | None] = [None]
    for test, p in zip(tests, holm([test.p for test in tests]), strict=True):
        vs_leader.append(LeaderComparison(**vars(test), p_holm=p, distinct=p < ALPHA))
    controls = {s.record.model.key: s for s in reversed(summaries) if not s.record.sampler.key}
    ranked = []
    for place, each in enumerate(summaries):
        record = replace(each.record, rank=place + 1, vs_leader=vs_leader[place])
        if record.sampler.key and (control := controls.get(record.model.key)):
            test = compare(each.ranking, control.ranking, control.record.name, metric)
            record = replace(record, vs_control=test)
        ranked.append(record)
    return ranked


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
    positives = len(np.unique(np.concatenate([fold.rows[fold.positives] for fold in folds])))
    caught = len(np.unique(np.concatenate([each.true_positives for each in summaries])))
    return MissedPositives(positives - caught, positives, len(summaries))
