"""Get the result of each of a plan's jobs: from the cache if it is there, else from a worker."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial

from harness.description import Failure
from harness.errors import UsageError
from harness.plugins.spec import StrategySpec
from harness.run.cache import Cache, FitResult
from harness.run.jobs import Job, JobKind, Plan, is_quadratic
from harness.run.pool import Pool

SLOW_FIT_SECONDS = 60
MAX_SCORES_IN_MEMORY = 200_000  # a result with more is read from the cache again when it is needed


@dataclass
class StrategyRun:
    """One strategy's jobs on one data set, with their results so far.

    `results` holds a function that loads the result of each finished job. The run fails if a fold
    does, but not if an extra fit does, such as one for a learning curve.
    """

    spec: StrategySpec
    selected: bool
    jobs: list[Job]
    failure: Failure | None
    results: dict[Job, Callable[[], FitResult]] = field(default_factory=dict)

    def done(self, kind: JobKind) -> list[Job]:
        """The finished jobs of this kind."""
        return [job for job in self.jobs if job.kind == kind and job in self.results]

    def complete(self, kind: JobKind = "fold") -> bool:
        """Whether every job of this kind has finished."""
        return all(job in self.results for job in self.jobs if job.kind == kind)

    @property
    def failed(self) -> bool:
        return self.failure is not None and self.failure.status != "skipped"

    def keep(self, job: Job, result: FitResult, cache: Cache | None) -> None:
        """Keep a small result in memory, and leave a large one in the `cache` that has it."""
        size = (result.predictions.scores if result.permuted is None else result.permuted).size
        if cache is None or size <= MAX_SCORES_IN_MEMORY:
            self.results[job] = lambda: result
        else:
            self.results[job] = partial(_read_again, cache, job.key)


def _read_again(cache: Cache, key: str) -> FitResult:
    if (result := cache.get(key, check_reads=False)) is None:
        raise UsageError("Scores were removed from the cache while they were in use. Run again.")
    return result


class Progress:
    """The base of progress reporters. It reports nothing."""

    def note(self, text: str) -> None:
        """Show a warning."""

    def begin(self, fits: int, cached: int) -> None:
        """Start with this many fits to make, and this many found in the cache."""

    def advance(self, job: Job, answer: FitResult | Failure) -> None:
        """Report that a job has ended."""

    def end(self) -> None:
        """Report that no job is left."""


def _cached_run(plan: Plan, spec: StrategySpec, selected: bool, cache: Cache) -> StrategyRun:
    """As much of a strategy's run as the cache holds."""
    failure = plan.known_failure(spec)
    run = StrategyRun(spec, selected, [] if failure else list(plan.jobs(spec)), failure)
    for job in run.jobs if spec.cacheable else []:
        if (result := cache.get(job.key)) is not None:
            run.keep(job, result, cache)
        elif not selected and job.kind == "fold":
            break
    return run


def unselected_run(plan: Plan, spec: StrategySpec, cache: Cache) -> StrategyRun | None:
    """The run of an unselected strategy, if its cached scores or failure are still valid."""
    run = _cached_run(plan, spec, False, cache)
    if spec.load_failed or (run.failure is None and run.complete()):
        return run
    failure = cache.failure(plan.strategy_key(spec))
    run.failure = run.failure or failure
    return run if failure else None


def run_plan(
    plan: Plan, selected: list[StrategySpec], cache: Cache, pool: Pool, progress: Progress
) -> list[StrategyRun]:
    """Make the fits of the selected strategies that are not in the cache."""
    runs = {spec.name: _cached_run(plan, spec, True, cache) for spec in selected}
    waiting = [job for run in runs.values() for job in run.jobs if job not in run.results]
    if plan.fitting.exitfirst and any(run.failed for run in runs.values()):
        waiting = []
    for text in _slow_fit_warnings(waiting):
        progress.note(text)
    if waiting:
        plan.share_table()
    progress.begin(len(waiting), sum(len(run.results) for run in runs.values()))
    reads = {}
    try:
        for job, reply in pool.run(waiting, plan.table.nbytes):
            run = runs[job.spec.name]
            progress.advance(job, reply.value)
            if isinstance(reply.value, FitResult):
                cached = job.spec.cacheable and cache.put(job.key, reply.value, reply.reads)
                run.keep(job, reply.value, cache if cached else None)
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
            cache.put_failure(plan.strategy_key(run.spec), run.failure, reads.get(name, {}))
    return list(runs.values())


def _slow_fit_warnings(jobs: list[Job]) -> Iterator[str]:
    slow = [j for j in jobs if j.seconds > SLOW_FIT_SECONDS and is_quadratic(j.spec.workload)]
    for job in {job.spec.name: job for job in sorted(slow, key=lambda job: job.seconds)}.values():
        limit = job.make_task().timeout
        yield (
            f"{job.spec.name} may take about {job.seconds / 60:,.0f} min a fold, as its cost grows "
            f"with the square of the rows. A fit is stopped after {limit / 60:,.3g} min: raise "
            f"--timeout, or leave it out with -k 'not {job.spec.name}'."
        )
