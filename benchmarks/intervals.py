"""Measure the intervals and tests against a known truth.

    python -m benchmarks.intervals TABLE LOG [--target COL] [--draws N] [--only SCENARIO ...]

TABLE is the bank marketing data, or any table with 2,000 positives and 20,000 negatives. LOG is the
fraud handbook's data. Each draw takes a sample, cross-validates quick models on it, and scores them
as a run does. A strategy's true score is its mean, over the draws, on the rows that were not drawn.
"""

import argparse
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.populations import EQUALS, MODELS, Draw, Log, Table
from harness.arrays import Ints
from harness.options import ScoreOptions
from harness.predictions import FoldRows, OutOfFold
from harness.score.inference import (
    ALPHA,
    Estimate,
    compare,
    confidence_interval,
    corrected_best,
    holm,
)
from harness.score.metrics import run_metrics
from harness.score.scorer import StrategyScorer
from harness.score.strategy_scores import StrategyScores

SETTINGS = ScoreOptions(top_k=200, cost_fp=1.0, cost_fn=10.0)
RECORDS = {name: metric.record(SETTINGS) for name, metric in run_metrics(SETTINGS).items()}
MAIN = "average_precision"
TRUTH_EVERY = 4  # draws; the rows not drawn are many, so their mean settles soon
Estimates = dict[str, dict[str, Estimate]]  # by strategy and metric


@dataclass(frozen=True)
class Simulation:
    draws: list[Estimates]
    truth: dict[str, dict[str, float]]


def simulate(sample: Callable[[np.random.Generator], Draw], count: int) -> Simulation:
    draws, fresh = [], defaultdict(list)
    for number in range(count):
        random = np.random.default_rng(number)
        draw, found = sample(random), {}
        scorer = _scorer(draw, [fold.test for fold in draw.folds], SETTINGS)
        if number % TRUTH_EVERY == 0:
            size = sum(len(f.fresh) for f in draw.folds) / scorer.cv.size
            wider = replace(SETTINGS, top_k=round(SETTINGS.top_k * size))
            judge = _scorer(draw, [fold.fresh for fold in draw.folds], wider)
        for name, model in (MODELS | EQUALS).items():
            fits = [(model.fit(draw.X, draw.y, fold.train, random), fold) for fold in draw.folds]
            scores = StrategyScores(scorer.cv, [fit(draw.X[fold.test]) for fit, fold in fits])
            if name in EQUALS:
                found[name] = {MAIN: scorer.metrics[MAIN].estimate(scores)}
                continue
            found[name] = scorer.estimates(scores)
            if number % TRUTH_EVERY == 0:
                predictions = [fit(draw.X[fold.fresh]) for fit, fold in fits]
                true = judge.estimates(
                    StrategyScores(judge.cv, predictions, scores.final_thresholds)
                )
                values = {metric: each.value for metric, each in true.items()}
                fresh[name].append(values | {"cost": values["cost"] / size})
        draws.append(found)
    truth = {
        name: {metric: float(np.mean([run[metric] for run in runs])) for metric in RECORDS}
        for name, runs in fresh.items()
    }
    return Simulation(draws, truth)


def _scorer(draw: Draw, tests: list[Ints], settings: ScoreOptions) -> StrategyScorer:
    folds = [FoldRows(rows, 0, 0, f.repeat) for rows, f in zip(tests, draw.folds, strict=True)]
    return StrategyScorer(OutOfFold(draw.y, folds, [], draw.split, draw.units, draw.days), settings)


def behind(estimates: dict[str, Estimate]) -> set[str]:
    """The strategies that a run would call behind its leader."""
    leader, *others = sorted(estimates, key=lambda name: -estimates[name].value)
    differences = [
        compare(estimates[name], estimates[leader], leader, RECORDS[MAIN]) for name in others
    ]
    return {
        name for name, p in zip(others, holm([g.p for g in differences]), strict=True) if p < ALPHA
    }


def report(simulation: Simulation) -> None:
    draws, truth = simulation.draws, simulation.truth
    for metric, record in RECORDS.items():
        ends = np.array(
            [[confidence_interval(draw[name][metric], record) for name in truth] for draw in draws]
        )
        true = np.array([truth[name][metric] for name in truth])
        covered = ((ends[..., 0] <= true) & (true <= ends[..., 1])).mean(axis=0)
        print(
            f"  {metric:18} covers {covered.mean():.1%} (strategies: {covered.min():.0%} to "
            f"{covered.max():.0%}), half-width {np.ptp(ends, axis=2).mean() / 2:.3f}"
        )
    mixed = [{name: draw[name][MAIN] for name in truth} for draw in draws]
    equal = [{name: draw[name][MAIN] for name in EQUALS} for draw in draws]
    best, calls = max(truth, key=lambda name: truth[name][MAIN]), list(map(behind, mixed))
    print(
        f"  the truly best strategy is called behind in {np.mean([best in c for c in calls]):.1%}"
    )
    subset = np.array([len(behind(each)) for each in equal])
    print(
        f"  of {len(EQUALS)} equal strategies, a given one is called behind in "
        f"{subset.mean() / len(EQUALS):.1%}, and some strategy in {np.mean(subset > 0):.1%}"
    )
    differences = sorted(
        (truth[best][MAIN] - truth[name][MAIN], name) for name in truth if name != best
    )
    found = (
        f"{difference:.3f} {np.mean([name in c for c in calls]):.0%}"
        for difference, name in differences
    )
    print(f"  true difference, and how often it is found: {', '.join(found)}")
    for title, runs in (("mixed", mixed), ("equal", equal)):
        leaders = [max(run, key=lambda name: run[name].value) for run in runs]
        means = {name: np.mean([run[name].value for run in runs]) for name in runs[0]}
        unpicked = np.mean([means[name] for name in leaders])
        raw = np.mean([run[name].value for run, name in zip(runs, leaders, strict=True)])
        corrected = np.mean([corrected_best(list(run.values()), True) for run in runs])
        print(
            f"  picking adds {raw - unpicked:+.4f} to the leader of the {title} strategies, "
            f"and {corrected - unpicked:+.4f} once corrected"
        )


def scenarios(table: Table, log: Log) -> dict[str, Callable[[np.random.Generator], Draw]]:
    return {
        "400-positives": lambda random: table.draw(random, 400, 12_000),
        "100-positives": lambda random: table.draw(random, 100, 3_000),
        "3-repeats": lambda random: table.draw(random, 200, 4_000, repeats=3),
        "overlapping": lambda random: table.draw_overlapping(random, 200, 4_000),
        "groups": log.draw_groups,
        "time": log.draw_time,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table")
    parser.add_argument("log")
    parser.add_argument("--target")
    parser.add_argument("--draws", type=int, default=200)
    parser.add_argument("--only", nargs="+")
    given = parser.parse_args()
    table, log = Table.read(given.table, given.target), Log.read(given.log)
    for name, sample in scenarios(table, log).items():
        if name in (given.only or [name]):
            print(name, flush=True)
            with threadpool_limits(1):
                report(simulate(sample, given.draws))


if __name__ == "__main__":
    main()
