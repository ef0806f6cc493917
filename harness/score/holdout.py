"""Score the contenders once more, on rows that took no part in the ranking."""

import math
from dataclasses import replace

from harness.formats.results import Holdout, HoldoutScore, Results
from harness.formats.results.strategy import ScoredStrategy
from harness.options import ScoreOptions
from harness.predictions import OutOfFold
from harness.score.inference import Estimate, compare
from harness.score.metrics import values_of
from harness.score.scorer import StrategyScorer
from harness.score.strategy_scores import StrategyScores


def contenders(results: Results) -> list[str]:
    """The leader and the rows that are undecided against it: those to refit for the holdout."""
    return [row.name for row in results.passed if row.rank == 1 or row.undecided]


def with_holdout(results: Results, held: OutOfFold, settings: ScoreOptions) -> Results:
    """The same results, with the holdout beside them.

    `held` has one fold, and the scores of the `contenders`. Every threshold is the folds' choice.
    """
    scorer, run = StrategyScorer(held, settings), results.run
    [fold] = scorer.design.records()
    counted = sum(each.rows for each in run.fold_details if each.counted) / run.repeats
    scores = {each.about.name: each for each in held.strategies if each.failure is None}
    leader: Estimate | None = None
    rows = []
    for row in (row for row in results.passed if row.name in scores):
        cuts = {
            goal: math.inf if advice.threshold is None else advice.threshold
            for goal, advice in row.goals.items()
        }
        trial = StrategyScores(scorer.design, scores[row.name].folds, cuts)
        estimates, gap = scorer.estimates(trial), None
        if row.rank == 1:
            leader = estimates[run.rank_by]
        elif leader is not None:
            name = results.passed[0].name
            gap = compare(estimates[run.rank_by], leader, name, run.metrics[run.rank_by])
        rows.append(
            HoldoutScore(
                row.name,
                values_of(estimates),
                scorer.intervals(estimates),
                row.goals[run.goal].threshold,
                trial.at(cuts[run.goal]),
                gap,
                _predicted(row, fold.rows / counted),
            )
        )
    failed = {each.about.name: each.failure.message for each in held.strategies if each.failure}
    return replace(results, holdout=Holdout(fold, rows, failed))


def _predicted(row: ScoredStrategy, size: float) -> dict[str, float]:
    """A cost grows with the rows. The top k of more rows is another question, so it is left out."""
    predicted = {
        name: value
        for name, value in row.metrics.items()
        if name not in ("top_k", "precision_at_k")
    }
    return predicted | ({"cost": predicted["cost"] * size} if "cost" in predicted else {})
