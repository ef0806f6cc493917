"""Keep each run's headline figures, and say what moved since the run before."""

from dataclasses import replace

from harness.formats.results import MAIN_METRICS, Results
from harness.formats.results.run import Changes, PastScores, RunSnapshot, ScoreChange

MOST_RUNS = 60
NOTICEABLE = 0.0005  # less than this does not show in three decimals


def snapshot(results: Results) -> RunSnapshot:
    """The headline figures of a run."""
    data, run = results.dataset, results.run
    kept = dict.fromkeys([*MAIN_METRICS, run.rank_by])
    rows = {
        row.name: PastScores(row.version, {name: row.metrics[name] for name in kept})
        for row in results.passed
    }
    about = data.sha256, run.folds_sha256, data.rows, data.positives, run.split, run.rank_by
    return RunSnapshot(results.created, *about, rows)


def with_history(results: Results, previous: Results | None) -> Results:
    """`results`, carrying on the history of the `previous` ones, which it is about to replace.

    A run with the same figures as the one before adds no entry.
    """
    history = [] if previous is None else previous.history or [snapshot(previous)]
    now = snapshot(results)
    if not history or replace(history[-1], created=now.created) != now:
        history = _thinned([*history, now])
    changes = _changes(history[-2], now, results) if len(history) > 1 else None
    return replace(results, history=history, changes=changes)


def _thinned(history: list[RunSnapshot]) -> list[RunSnapshot]:
    """A day of edits must not push out last week's data, so reruns on the same data go first."""
    if len(history) <= MOST_RUNS:
        return history
    rerun = (n for n in range(len(history) - 2) if history[n].sha256 == history[n + 1].sha256)
    gone = next(rerun, 0)
    return history[:gone] + history[gone + 1 :]


def _changes(before: RunSnapshot, now: RunSnapshot, results: Results) -> Changes:
    shared = now.rank_by in (before.rank_by, *MAIN_METRICS)
    metric, places = now.rank_by if shared else "average_precision", list(before.strategies)
    moves = []
    for row in results.passed:
        old = before.strategies.get(row.name)
        if old is None or (was := old.metrics.get(metric)) is None:
            continue
        if abs(row.metrics[metric] - was) >= NOTICEABLE:
            low, high = row.intervals[metric]
            ranks = places.index(row.name) + 1, row.rank
            edited = bool(old.version) and old.version != row.version
            moves.append(
                ScoreChange(
                    row.name, was, row.metrics[metric], *ranks, edited, not low <= was <= high
                )
            )
    return Changes(
        since=before.created,
        metric=metric,
        new_data=before.sha256 != now.sha256,
        new_folds=before.folds_sha256 != now.folds_sha256,
        leader_before=next(iter(places), None),
        moves=sorted(moves, key=lambda move: -abs(move.after - move.before)),
        added=[name for name in now.strategies if name not in before.strategies],
        removed=[name for name in places if name not in now.strategies],
    )
