"""`--time-limit`: which fits start first, and how long each may run."""

from __future__ import annotations

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from harness.description import Failure
from harness.locations import BUNDLED_STRATEGIES

if TYPE_CHECKING:
    from harness.run.cache import FitResult
    from harness.run.jobs import Job, Plan
    from harness.run.protocol import Task
    from harness.run.runner import StrategyRun

HOLDOUT_SHARE = 0.3  # of the time that is left when cross-validation starts
# What is kept for scoring and the page: a fixed time, and for each million test rows a time for the
# run and one for each strategy or member.
PAGE_SECONDS, RUN_SECONDS, STRATEGY_SECONDS = 1.0, 7.0, 1.2
BATCH_SHARE = 0.7  # of the time left: a batch that is cut short ranks none of its strategies
SLOW_IMPORT_SECONDS = 10.0  # a fit's timeout does not cover its imports


@dataclass(frozen=True)
class Deadline:
    """When a piece of work should end, by `time.monotonic`."""

    at: float

    @classmethod
    def after(cls, seconds: float | None) -> Deadline | None:
        """The deadline so many seconds from now, if there is a limit."""
        return None if seconds is None else cls(time.monotonic() + seconds)

    @property
    def left(self) -> float:
        return self.at - time.monotonic()

    def share(self, share: float) -> Deadline:
        """The deadline of work that may use this share of the time left."""
        return Deadline(self.at - (1 - share) * self.left)


class Schedule:
    """The order of a plan's fits under a deadline: one batch of strategies, or members, at a time.

    A batch is the next strategy, and those of its kind with the same preparation and sampler, as
    far as the pace so far says that they will end in time. Those steps are then fitted once a fold.

    Until a strategy can be ranked, the first in that order has no deadline. On a holdout, `runs`
    keep their order, and the first of them, which is the leader, has none.
    """

    def __init__(self, plan: Plan, runs: Sequence[StrategyRun], deadline: Deadline) -> None:
        runs = runs if plan.is_holdout else sorted(runs, key=_promise)
        self._deadline = deadline if plan.holdout is None else deadline.share(1 - HOLDOUT_SHARE)
        self._parts = [part for run in runs for part in run.parts]
        self._leader = runs[0].parts if plan.is_holdout and runs else None
        self._millions = sum(fold.sizes[1] for fold in plan.folds) / 1e6
        # Each job's place in the order: its strategy's, or a round later for an extra fit.
        self._turns: dict[tuple[str, str], int] = {}
        # The kind of strategy at each turn. The portfolio is one kind, with or without trees.
        self._kinds = [max(_promise(run)[0], 1) for run in runs for _ in run.parts] * 2
        self._shortened: set[Job] = set()
        self._forecasts: dict[tuple[str, str], float] = {}  # for each job of the batches so far
        self._start = time.monotonic()
        for turn, part in enumerate(self._parts):
            for job in part.jobs:
                self._turns.setdefault(job.identity, turn + job.is_extra * len(self._parts))

    def next_jobs(self, jobs: Sequence[Job]) -> list[Job]:
        """Those of the waiting jobs that may start now."""
        left, exempt = self._seconds_left(), self._exempt()
        possible = [job for job in jobs if job.identity in exempt or left > _import_seconds(job)]
        if possible and not any(job.identity in self._forecasts for job in possible):
            self._forecasts |= self._next_batch(possible, left)
        return [job for job in possible if job.identity in self._forecasts]

    def _next_batch(self, jobs: list[Job], left: float) -> dict[tuple[str, str], float]:
        """The forecast seconds of each job of the next batch."""
        by_turn: dict[int, list[Job]] = {}
        for job in jobs:
            by_turn.setdefault(self._turns[job.identity], []).append(job)
        (first, own), *later = sorted(by_turn.items())
        batch = {job.identity: job.seconds for job in own}
        prepared = {job.shared_steps for job in own}
        ended = {job.identity for part in self._parts for job in part.results}
        done = sum(self._forecasts.get(identity, 0) for identity in ended)
        room = BATCH_SHARE * left * done / max(time.monotonic() - self._start, 1e-3)
        for turn, others in later:
            alike = (
                self._kinds[turn] == self._kinds[first] and others[0].is_extra == own[0].is_extra
            )
            if alike and any(job.shared_steps in prepared for job in others):
                added = {
                    job.identity: job.seconds
                    - job.preparing_seconds * (job.shared_steps in prepared)
                    for job in others
                }
                if sum((batch | added).values()) <= room:
                    batch |= added
        return batch

    def task(self, job: Job) -> Task[FitResult]:
        """The job's task, with a timeout that ends by the deadline."""
        task, left = job.make_task(), self._seconds_left() - _import_seconds(job)
        self._shortened.discard(job)
        if left >= task.timeout or job.identity in self._exempt():
            return task
        self._shortened.add(job)
        return replace(task, timeout=left)

    def stopped(self, job: Job, result: FitResult | Failure) -> bool:
        """Whether the deadline cut this job short, which is no failure of its strategy."""
        return job in self._shortened and isinstance(result, Failure) and result.status == "timeout"

    def _seconds_left(self) -> float:
        scored = sum(part.failure is None and part.scorable for part in self._parts)
        scoring = self._millions * (RUN_SECONDS + STRATEGY_SECONDS * scored)
        return self._deadline.left - PAGE_SECONDS - scoring

    def _exempt(self) -> set[tuple[str, str]]:
        parts = self._leader
        if parts is None:
            alive = [part for part in self._parts if part.failure is None]
            parts = [] if any(part.scorable for part in alive) else alive[:1]
        return {job.identity for part in parts for job in part.jobs if not job.is_extra}


def _import_seconds(job: Job) -> float:
    return SLOW_IMPORT_SECONDS if job.spec.slow_import else 0


def _promise(run: StrategyRun) -> tuple[int, float]:
    """A sort key: the portfolio, ensembles, the user's own and the rest, each cheapest first.

    The portfolio's members cost about the same, so its trees, which are the strongest, go first.
    """
    from harness.run.jobs import grows_trees

    spec, bundle = run.spec, run.spec.locator.bundle
    main = bundle.sources.get(bundle.main)
    own = main is None or Path(main.path).resolve().parent != BUNDLED_STRATEGIES.resolve()
    portfolio = "portfolio" in spec.marks
    groups = [portfolio and grows_trees(spec.workload), portfolio, bool(spec.members), own, True]
    seconds = math.fsum(job.seconds for part in run.parts for job in part.jobs if not job.is_extra)
    return groups.index(True), seconds + SLOW_IMPORT_SECONDS * bool(spec.slow_import)
