"""Score the best strategies once more, on rows that took no part in the ranking."""

from dataclasses import replace

import numpy as np

from harness.arrays import Ints
from harness.data.splits import Fold, SplitRules
from harness.formats.results import Holdout, HoldoutScore, Results
from harness.formats.results.strategy import ScoredStrategy
from harness.options import ScoreOptions
from harness.predictions import OutOfFold
from harness.score.inference import Estimate, compare
from harness.score.metrics import lookup, values_of
from harness.score.scales import at_false_positive_rate, hold_out
from harness.score.scorer import StrategyScorer
from harness.score.strategy_scores import StrategyScores
from harness.score.thresholds import from_stored, stored
from harness.sorted_scores import SortedScores

SCALE_SHARE = 0.2  # of the training rows


def contenders(results: Results) -> list[str]:
    """The strategies to refit for the holdout: the leader, and those not shown to be behind it."""
    return [each.name for each in results.passed if each.rank == 1 or each.undecided]


def needs_scale(results: Results, name: str) -> bool:
    """Whether a strategy's refit must leave out some training rows, to find its scale on them.

    A time or file holdout may differ from the folds, which its own quantiles would hide. Under a
    split by time, an untuned strategy's folds differ only at first, so its refit is like the last.
    """
    run, strategy = results.run, next(each for each in results.passed if each.name == name)
    settles = run.split == "time" and not any(fold.params for fold in strategy.folds)
    return strategy.scales_differ and not run.random_holdout and not settles


def scale_fold(fold: Fold, y: Ints, rules: SplitRules, seed: int) -> Fold:
    """The holdout's fold with some training rows tested instead, if both classes are left."""
    train, held = hold_out(fold.train, y, rules, SCALE_SHARE, seed)
    rows = np.arange(len(y))
    smaller = Fold.of(np.isin(rows, train), np.isin(rows, np.r_[held, fold.test]))
    return smaller if smaller.has_both_classes(y) else fold


def with_holdout(
    results: Results, holdout: OutOfFold, options: ScoreOptions, scaled: OutOfFold | None = None
) -> Results:
    """The same results, with the holdout's scores at the thresholds tuned in cross-validation.

    Args:
        holdout: One fold, with the predictions of the `contenders`.
        scaled: The `scale_fold`, with those of the contenders that need it instead.
    """
    scorer, run = StrategyScorer(holdout, options), results.run
    [fold] = scorer.cv.records()
    counted = sum(f.population or f.rows for f in run.fold_details if f.counted) / run.repeats
    refits = {s.about.name: (s, oof) for oof in (scaled, holdout) if oof for s in oof.strategies}
    failed = {name: s.failure.message for name, (s, _) in refits.items() if s.failure}
    leader: Estimate | None = None
    scored = []
    for strategy in (each for each in results.passed if each.name in refits.keys() - failed):
        thresholds = {goal: from_stored(tuned) for goal, tuned in strategy.goals.items()}
        refit, oof = refits[strategy.name]
        [given], rows = refit.folds, oof.folds[0].rows
        tested = np.isin(rows, holdout.folds[0].rows)
        known = tested if strategy.scales_differ and run.random_holdout else ~tested
        if rescaled := bool((oof.y[rows[known]] == 0).any()):
            at = rows[known]
            by_class = SortedScores.of(oof.y[at], given.scores[known], oof.weights_of(at))
            thresholds |= {
                goal: at_false_positive_rate(by_class, tuned.counts.false_positive_rate)
                for goal, tuned in strategy.goals.items()
                if tuned.threshold is not None
            }
        scores = StrategyScores(scorer.cv, [given.at(tested)], thresholds)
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
                rescaled,
            )
        )
    return replace(results, holdout=Holdout(fold, scored, failed))


def _predicted(strategy: ScoredStrategy, scale: float) -> dict[str, float]:
    """The metrics that cross-validation predicts for a test set of `scale` times as many rows."""
    return {
        name: value * scale if lookup(name).is_total else value
        for name, value in strategy.metrics.items()
        if lookup(name).carries_over
    }
