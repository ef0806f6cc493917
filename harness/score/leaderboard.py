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
from harness.score.extras import leak_claims
from harness.score.inference import LEVEL, compare, corrected_best, holm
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


def score_run(oof: OutOfFold, settings: ScoreOptions) -> Leaderboard:
    """Only one strategy's scores are in memory at a time.

    Raises:
        UsageError: If `rank_by` is unknown, or one of the user's own metrics fails.
    """
    scorer = StrategyScorer(oof, settings)
    metric = scorer.metrics[scorer.rank_by].record
    summaries = [scorer.summary(each) for each in oof.strategies if each.failure is None]
    sign = -1 if metric.higher_is_better else 1
    summaries.sort(key=lambda each: (sign * each.ranking.value, each.row.name))
    passed, picked = _ranked(summaries, metric), _picked(summaries, metric)
    unscored = [
        scorer.unscored(each.about, each.failure) for each in oof.strategies if each.failure
    ]
    unscored.sort(key=lambda row: (STATUS_ORDER.index(row.status), row.name))
    leaks = {
        each.about.name: leak_claims(scorer.design, each.leak)
        for each in oof.strategies
        if each.leak is not None
    }
    return Leaderboard(
        strategies=[*passed, *unscored],
        verdict=verdict(passed, scorer.rank_by, metric, picked),
        picked=picked,
        missed_by_all=_missed(scorer.design, summaries),
        leak=leaks if settings.show_leak else None,
        metrics={name: each.record for name, each in scorer.metrics.items()},
        rank_by=scorer.rank_by,
        curve_metric=scorer.curve_metric,
        explain_metric=scorer.explain_metric,
        fold_details=scorer.design.records(),
    )


def _ranked(summaries: list[StrategySummary], metric: MetricRecord) -> list[ScoredStrategy]:
    """Give each row its rank, and its paired differences from the leader and from its control."""
    gaps = [
        compare(s.ranking, summaries[0].ranking, summaries[0].row.name, metric)
        for s in summaries[1:]
    ]
    standings: list[LeaderComparison | None] = [None]
    for gap, p in zip(gaps, holm([gap.p for gap in gaps]), strict=True):
        standings.append(LeaderComparison(**vars(gap), p_holm=p, distinct=p < LEVEL))
    controls = {s.row.model.key: s for s in reversed(summaries) if not s.row.sampler.key}
    rows = []
    for place, each in enumerate(summaries):
        row = replace(each.row, rank=place + 1, vs_leader=standings[place])
        if row.sampler.key and (control := controls.get(row.model.key)):
            gap = compare(each.ranking, control.ranking, control.row.name, metric)
            row = replace(row, vs_control=gap)
        rows.append(row)
    return rows


def _picked(summaries: list[StrategySummary], metric: MetricRecord) -> LeaderScore | None:
    if len(summaries) < 2:
        return None
    corrected = corrected_best([each.ranking for each in summaries], metric.higher_is_better)
    corrected = corrected if metric.low is None else max(corrected, metric.low)
    return LeaderScore(summaries[0].row.name, summaries[0].ranking.value, corrected, len(summaries))


def _missed(design: CrossValidation, summaries: list[StrategySummary]) -> MissedPositives | None:
    if not summaries:
        return None
    folds = [design.folds[number] for number in design.counted]
    positives = len(np.unique(np.concatenate([fold.rows[fold.positives] for fold in folds])))
    caught = len(np.unique(np.concatenate([each.caught for each in summaries])))
    return MissedPositives(positives - caught, positives, len(summaries))
