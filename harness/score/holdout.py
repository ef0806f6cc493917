"""Score the best strategies once more, on rows that took no part in the ranking."""

from dataclasses import replace

from harness.formats.results import Holdout, HoldoutScore, Results
from harness.formats.results.strategy import ScoredStrategy
from harness.options import ScoreOptions
from harness.predictions import OutOfFold
from harness.score.inference import Estimate, compare
from harness.score.metrics import lookup, values_of
from harness.score.scales import at_false_positive_rate
from harness.score.scorer import StrategyScorer
from harness.score.strategy_scores import StrategyScores
from harness.score.thresholds import from_stored, stored
from harness.sorted_scores import SortedScores


def contenders(results: Results) -> list[str]:
    """The strategies to refit for the holdout: the leader, and those not shown to be behind it."""
    return [each.name for each in results.passed if each.rank == 1 or each.undecided]


def with_holdout(results: Results, holdout: OutOfFold, options: ScoreOptions) -> Results:
    """The same results, with the holdout's scores at the thresholds tuned in cross-validation.

    `holdout` has one fold, with the predictions of the `contenders`.
    """
    scorer, run = StrategyScorer(holdout, options), results.run
    [fold] = scorer.cv.records()
    counted = sum(f.population or f.rows for f in run.fold_details if f.counted) / run.repeats
    predictions = {s.about.name: s.folds for s in holdout.strategies if s.failure is None}
    leader: Estimate | None = None
    scored = []
    for strategy in (each for each in results.passed if each.name in predictions):
        thresholds = {goal: from_stored(tuned) for goal, tuned in strategy.goals.items()}
        [held], rows = predictions[strategy.name], scorer.cv.folds[0]
        # Any other holdout may differ from the folds, which its own quantiles would hide.
        if strategy.scales_differ and run.random_holdout:
            by_class = SortedScores.of(rows.y, held.scores, rows.weights)
            thresholds |= {
                goal: at_false_positive_rate(by_class, tuned.counts.false_positive_rate)
                for goal, tuned in strategy.goals.items()
                if tuned.threshold is not None
            }
        scores = StrategyScores(scorer.cv, [held], thresholds)
        estimates, vs_leader = scorer.estimates(scores), None
        if strategy.rank == 1:
            leader = estimates[run.rank_by]
        elif leader is not None:
            name = results.passed[0].name
            vs_leader = compare(estimates[run.rank_by], leader, name, run.metrics[run.rank_by])
        scored.append(
            HoldoutScore(
                strategy.name,
                values_of(estimates),
                scorer.intervals(estimates),
                stored(thresholds[run.goal]),
                scores.at(thresholds[run.goal]),
                vs_leader,
                _predicted(strategy, scorer.cv.size / counted),
            )
        )
    failed = {s.about.name: s.failure.message for s in holdout.strategies if s.failure}
    return replace(results, holdout=Holdout(fold, scored, failed))


def _predicted(strategy: ScoredStrategy, scale: float) -> dict[str, float]:
    """The metrics that cross-validation predicts for a test set of `scale` times as many rows."""
    return {
        name: value * scale if lookup(name).is_total else value
        for name, value in strategy.metrics.items()
        if lookup(name).carries_over
    }
