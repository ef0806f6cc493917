"""Keep each run's headline figures, and say what changed since the run before."""

from dataclasses import replace

from harness.formats.results import MAIN_METRICS, Results
from harness.formats.results.run import Changes, PastScores, RunSnapshot, ScoreChange
from harness.options import flag
from harness.score.metrics import DEFAULT_METRIC, lookup

MAX_RUNS = 60
MIN_CHANGE = 0.0005  # less than this does not show in three decimals


def snapshot(results: Results) -> RunSnapshot:
    """The headline figures of a run."""
    data, run = results.dataset, results.run
    kept = dict.fromkeys([*MAIN_METRICS, run.rank_by])
    scores = {
        each.name: PastScores(each.version, {name: each.metrics[name] for name in kept})
        for each in results.passed
    }
    about = data.sha256, run.folds_sha256, data.rows, data.positives, run.split, run.rank_by
    holdout = results.holdout.fold if results.holdout else None
    settings = {name: run.option(name) for name in (*lookup(run.rank_by).options, "weight")}
    return RunSnapshot(results.created, *about, scores, holdout, settings, run.weights_sha256)


def with_history(results: Results, previous: Results | None) -> Results:
    """`results`, carrying on the history of the `previous` ones, which it is about to replace.

    A run with the same figures as the one before adds no entry.
    """
    history = [] if previous is None else previous.history or [snapshot(previous)]
    if previous is not None and history[-1].settings is None:  # an entry from release 0.2
        last = snapshot(previous)
        history = [
            *history[:-1],
            replace(history[-1], holdout=last.holdout, settings=last.settings),
        ]
    now = snapshot(results)
    if not history or replace(history[-1], created=now.created) != now:
        history = _pruned([*history, now])
    changes = _changes(history[-2], now, results) if len(history) > 1 else None
    return replace(results, history=history, changes=changes)


def _pruned(history: list[RunSnapshot]) -> list[RunSnapshot]:
    """At most `MAX_RUNS`. Reruns on the same data go first, so edits never push out older data."""
    if len(history) <= MAX_RUNS:
        return history
    rerun = (n for n in range(len(history) - 2) if history[n].sha256 == history[n + 1].sha256)
    gone = next(rerun, 0)
    return history[:gone] + history[gone + 1 :]


def _new_options(before: RunSnapshot, now: RunSnapshot) -> list[str]:
    """The options whose change makes the ranking metric measure something else."""
    old, new = before.settings or {"weight": None}, now.settings or {}
    names = [name for name in new if name in old and old[name] != new[name]]
    # New data brings new weights, and is compared like any other new data.
    if before.sha256 == now.sha256 and before.weights_sha256 != now.weights_sha256:
        names.append("weight")
    return list(map(flag, dict.fromkeys(names)))


def _changes(before: RunSnapshot, now: RunSnapshot, results: Results) -> Changes:
    new_options = _new_options(before, now)
    shared = now.rank_by in MAIN_METRICS or (now.rank_by == before.rank_by and not new_options)
    metric, order = now.rank_by if shared else DEFAULT_METRIC, list(before.strategies)
    moves = []
    for each in [] if flag("weight") in new_options else results.passed:
        old = before.strategies.get(each.name)
        if old is None or (was := old.metrics.get(metric)) is None:
            continue
        if abs(each.metrics[metric] - was) >= MIN_CHANGE:
            low, high = each.intervals[metric]
            ranks = order.index(each.name) + 1, each.rank
            edited = bool(old.version) and old.version != each.version
            moves.append(
                ScoreChange(
                    each.name, was, each.metrics[metric], *ranks, edited, not low <= was <= high
                )
            )
    return Changes(
        since=before.created,
        metric=metric,
        new_data=before.sha256 != now.sha256,
        new_folds=before.folds_sha256 != now.folds_sha256,
        leader_before=next(iter(order), None),
        moves=sorted(moves, key=lambda move: -abs(move.after - move.before)),
        added=[name for name in now.strategies if name not in before.strategies],
        removed=[name for name in order if name not in now.strategies],
        rank_by_before=None if before.rank_by == now.rank_by else before.rank_by,
        new_options=new_options,
    )
