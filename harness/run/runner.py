"""Get every outcome that a plan needs, from the store where it can and from workers otherwise."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial

from harness.description import Failure
from harness.errors import UsageError
from harness.plugins.spec import StrategySpec
from harness.run import costs
from harness.run.cache import Cache, FitResult
from harness.run.jobs import Job, Kind, Plan
from harness.run.pool import Pool

NOTABLE_SECONDS = 60
HELD_SCORES = 200_000  # an outcome with more is read from the store again when it is needed


@dataclass
class StrategyRun:
    """A strategy on one data set. Only a failed fold fails it, not a failed extra.

    `outcomes` holds a way to get the outcome of each job that is done.
    """

    spec: StrategySpec
    selected: bool
    jobs: list[Job]
    failure: Failure | None
    outcomes: dict[Job, Callable[[], FitResult]] = field(default_factory=dict)

    def done(self, kind: Kind) -> list[Job]:
        return [job for job in self.jobs if job.kind == kind and job in self.outcomes]

    def complete(self, kind: Kind = "fold") -> bool:
        return all(job in self.outcomes for job in self.jobs if job.kind == kind)

    @property
    def failed(self) -> bool:
        return self.failure is not None and self.failure.status != "skipped"

    def keep(self, job: Job, outcome: FitResult, store: Cache | None) -> None:
        """Hold a small outcome, and leave a large one in the `store` that has it."""
        size = (outcome.predictions.scores if outcome.permuted is None else outcome.permuted).size
        if store is None or size <= HELD_SCORES:
            self.outcomes[job] = lambda: outcome
        else:
            self.outcomes[job] = partial(_read_again, store, job.key)


def _read_again(store: Cache, key: str) -> FitResult:
    if (outcome := store.get(key, check_reads=False)) is None:
        raise UsageError("Scores were removed from the store while they were in use. Run again.")
    return outcome


class Progress:
    """Told of a run as it goes. This one says nothing."""

    def note(self, text: str) -> None:
        pass

    def begin(self, fits: int, stored: int) -> None:
        pass

    def advance(self, job: Job, answer: FitResult | Failure) -> None:
        pass

    def end(self) -> None:
        pass


def stored_run(plan: Plan, spec: StrategySpec, selected: bool, store: Cache) -> StrategyRun:
    """As much of a strategy's run as the store holds."""
    failure = plan.refusal(spec)
    run = StrategyRun(spec, selected, [] if failure else list(plan.jobs(spec)), failure)
    for job in run.jobs if spec.storable else []:
        if (outcome := store.get(job.key)) is not None:
            run.keep(job, outcome, store)
        elif not selected and job.kind == "fold":
            break
    return run


def earlier_run(plan: Plan, spec: StrategySpec, store: Cache) -> StrategyRun | None:
    """The row of a strategy that is not selected, if its scores or its failure still stand."""
    run = stored_run(plan, spec, False, store)
    if spec.broken or (run.failure is None and run.complete()):
        return run
    failure = store.failure(plan.row_key(spec))
    run.failure = run.failure or failure
    return run if failure else None


def run_plan(
    plan: Plan, selected: list[StrategySpec], store: Cache, pool: Pool, progress: Progress
) -> list[StrategyRun]:
    """Fit whatever the selected strategies lack."""
    runs = {spec.name: stored_run(plan, spec, True, store) for spec in selected}
    waiting = [job for run in runs.values() for job in run.jobs if job not in run.outcomes]
    if plan.fitting.exitfirst and any(run.failed for run in runs.values()):
        waiting = []
    for text in _forecasts(waiting):
        progress.note(text)
    if waiting:
        plan.share_table()
    progress.begin(len(waiting), sum(len(run.outcomes) for run in runs.values()))
    reads = {}
    try:
        for job, reply in pool.run(waiting, plan.table.size):
            run = runs[job.spec.name]
            progress.advance(job, reply.value)
            if isinstance(reply.value, FitResult):
                stored = job.spec.storable and store.put(job.key, reply.value, reply.reads)
                run.keep(job, reply.value, store if stored else None)
            elif job.kind == "fold" and run.failure is None:
                run.failure, reads[job.spec.name] = reply.value, reply.reads
                waiting[:] = [other for other in waiting if other.spec is not job.spec]
                if plan.fitting.exitfirst:
                    break
    finally:
        progress.end()
    for name, run in runs.items():
        if run.failure is None and not run.complete():
            run.failure = Failure("skipped", "not run, as -x stopped at the first failure")
        else:
            store.put_failure(plan.row_key(run.spec), run.failure, reads.get(name, {}))
    return list(runs.values())


def _forecasts(jobs: list[Job]) -> Iterator[str]:
    slow = [j for j in jobs if j.seconds > NOTABLE_SECONDS and costs.grows_fast(j.spec.workload)]
    for job in {job.spec.name: job for job in sorted(slow, key=lambda job: job.seconds)}.values():
        limit = job.call().seconds
        yield (
            f"{job.spec.name} may take about {job.seconds / 60:,.0f} min a fold, as its cost grows "
            f"with the square of the rows. A fit is stopped after {limit / 60:,.3g} min: raise "
            f"--timeout, or leave it out with -k 'not {job.spec.name}'."
        )
