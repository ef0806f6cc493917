"""Get the result of each of a plan's jobs: from the cache if it is there, else from a worker."""

import functools
import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

from harness.description import NOT_REACHED, Failure
from harness.errors import UsageError
from harness.plugins.recorder import UNTRACKED, Reads
from harness.plugins.spec import StrategySpec
from harness.run.cache import Cache, FitResult
from harness.run.ensembles import EnsemblePlan, Finished, MemberJobs, with_members_info
from harness.run.jobs import Job, JobKind, Plan, is_quadratic
from harness.run.pool import Pool
from harness.run.protocol import Reply
from harness.run.time_limit import Deadline, Schedule
from harness.steps.ensemble import WeightedMean

STOPPED = "not run, as -x stopped at the first failure"
SLOW_FIT_SECONDS = 60
MAX_SCORES_IN_MEMORY = 200_000  # a result with more is read from the cache again when it is needed


@dataclass(eq=False)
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
    failure_reads: Reads = field(default_factory=dict)

    @property
    def parts(self) -> "list[StrategyRun]":
        """The runs whose jobs go to workers: this one, or an ensemble's members."""
        return [self]

    @property
    def ranked_spec(self) -> StrategySpec:
        """The strategy as it was ranked: an ensemble lacks the members that were left out."""
        members = tuple(part.spec for part in self.parts if part is not self and not part.failure)
        return replace(self.spec, members=members)

    @property
    def scorable(self) -> bool:
        """Whether every job has finished, but perhaps for extra ones."""
        return all(job in self.results or job.is_extra for job in self.jobs)

    def done(self, kind: JobKind) -> list[Job]:
        """The finished jobs of this kind."""
        return [job for job in self.jobs if job.kind == kind and job in self.results]

    def all_done(self, kind: JobKind) -> bool:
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
            self.results[job] = functools.partial(_read_again, cache, job.key)


@dataclass(eq=False, kw_only=True)
class EnsembleRun(StrategyRun):
    """An ensemble's run. Its `members` are fitted, and `combine` then gives it its own results."""

    plan: EnsemblePlan
    members: list[StrategyRun] = field(default_factory=list)
    member_jobs: dict[str, MemberJobs] = field(default_factory=dict)

    @property
    def parts(self) -> list[StrategyRun]:
        return self.members

    def weighted_mean(self) -> WeightedMean:
        """The mean of what its folds learnt."""
        numbers = range(len(self.plan.plan.folds))
        return WeightedMean.average([self.plan.learn(n, *self._fitted()) for n in numbers])

    def combine(self, cache: Cache) -> None:
        """Make each fold's result from the members that did not fail."""
        failures = {each.spec.name: each.failure for each in self.members if each.failure}
        reasons: dict[str, list[str]] = {}
        for name, failure in failures.items():
            reasons.setdefault(failure.message, []).append(name)
        left_out = [f"The ensemble leaves out {', '.join(n)}: {why}" for why, n in reasons.items()]
        members, results = self._fitted()
        if not members:
            self.failure = _no_member_left(list(failures.values()), left_out)
            return
        digest, self.jobs = self.plan.digest(members, results), list(self.plan.jobs(self.spec))
        learn = functools.cache(lambda number: self.plan.learn(number, members, results))
        explained = all(job in results for jobs in members.values() for job in jobs.explain)
        for job in (job for job in self.jobs if job.kind == "fold" or explained):
            key = hashlib.sha256(f"{digest}/{job.key}".encode()).hexdigest()
            if (result := cache.get(key)) is None:
                mean = learn(job.number)
                result = self.plan.predict(job.number, mean, members, results)
                if job.kind == "explain":
                    permuted, own = self.plan.explain(job.number, mean, members, results)
                    result = replace(result, permuted=permuted, own_features=own)
                if self.spec.cacheable:
                    cache.put(key, result, {})
            self.keep(job, with_members_info(result, job.number, members, results, left_out), None)

    def _fitted(self) -> tuple[dict[str, MemberJobs], Finished]:
        fitted = [each for each in self.members if each.failure is None]
        jobs = {each.spec.name: self.member_jobs[each.spec.name] for each in fitted}
        return jobs, {job: load for each in fitted for job, load in each.results.items()}


def _no_member_left(failures: list[Failure], left_out: list[str]) -> Failure:
    if waiting := [each for each in failures if each.message == NOT_REACHED]:
        return waiting[0]
    skipped = all(each.status == "skipped" for each in failures)
    return Failure("skipped" if skipped else "failed", "\n".join(["No member is left.", *left_out]))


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

    def advance(self, job: Job, result: FitResult | Failure) -> None:
        """Report that a job has ended."""

    def end(self) -> None:
        """Report that no job is left."""


def _cached_run(
    plan: EnsemblePlan, spec: StrategySpec, selected: bool, cache: Cache
) -> StrategyRun:
    """As much of a strategy's run as the cache holds."""
    failure = plan.plan.known_failure(spec)
    if failure or not spec.members:
        run = StrategyRun(spec, selected, [] if failure else list(plan.plan.jobs(spec)), failure)
    else:
        run = EnsembleRun(spec, selected, [], None, plan=plan)
        for member in (each for each in spec.members if isinstance(each, StrategySpec)):
            run.members.append(StrategyRun(member, selected, [], plan.plan.known_failure(member)))
            if run.members[-1].failure is None:
                run.member_jobs[member.name] = plan.member_jobs(member)
                run.members[-1].jobs = run.member_jobs[member.name].all
    for part in run.parts:
        for job in part.jobs if part.spec.cacheable else []:
            if (result := cache.get(job.key)) is not None:
                part.keep(job, result, cache)
            elif not selected and not job.is_extra:
                break
    return run


def _failure_key(plan: Plan, run: StrategyRun, part: StrategyRun) -> str:
    """A member may fail on an inner fold alone, so its failure is kept apart from its entry's."""
    return plan.strategy_key(part.spec, is_member=part is not run)


def unselected_run(plan: Plan, spec: StrategySpec, cache: Cache) -> StrategyRun | None:
    """The run of an unselected strategy, if its cached scores or failure are still valid."""
    if spec.members and not cache.is_marked(plan.strategy_key(spec)):
        return None  # without the cost of planning its inner folds
    run = _cached_run(EnsemblePlan(plan), spec, False, cache)
    for part in run.parts:
        if part.failure is None and not part.scorable:
            part.failure = cache.failure(_failure_key(plan, run, part))
            if part.failure is None:
                return None
        elif part is run and run.failure and not spec.load_failed:
            return run if cache.failure(plan.strategy_key(spec)) else None
    if isinstance(run, EnsembleRun):
        run.combine(cache)
    return run


def run_plan(
    plan: Plan, selected: list[StrategySpec], cache: Cache, pool: Pool, progress: Progress,
    deadline: Deadline | None = None,
) -> list[StrategyRun]:  # fmt: skip
    """Make the fits of the selected strategies that are not in the cache, until any `deadline`."""
    ensembles = EnsemblePlan(plan)
    runs = [_cached_run(ensembles, spec, True, cache) for spec in selected]
    parts = [part for run in runs for part in run.parts]
    users: dict[tuple[str, str], list[tuple[StrategyRun, Job]]] = {}
    for part in parts:
        for job in (job for job in part.jobs if job not in part.results):
            users.setdefault(job.identity, []).append((part, job))
    waiting = [each[0][1] for each in users.values()]
    # Under a deadline, every ranking comes before any explanation.
    served = {} if deadline else _folds_served(waiting)
    spared = set(served.values())
    waiting = [job for job in waiting if job not in spared]
    if plan.fitting.exitfirst and any(run.failed for run in runs):
        waiting = []
    schedule = Schedule(plan, runs, deadline) if deadline else None
    for text in () if schedule else _slow_fit_warnings(waiting):
        progress.note(text)
    if plan.fitting.learning_curves:
        for name in (run.spec.name for run in runs if isinstance(run, EnsembleRun)):
            progress.note(f"{name} is an ensemble, so it gets no learning curve.")
    if waiting:
        plan.share_table()
    progress.begin(len(waiting), len({job.identity for part in parts for job in part.results}))
    try:
        for job, reply in pool.run(waiting, plan.table.nbytes, schedule):
            if schedule and schedule.stopped(job, reply.value):
                waiting.append(job)
            else:
                progress.advance(job, reply.value)
                _record(users[job.identity], reply, cache)
            if (fold := served.get(job)) and isinstance(reply.value, FitResult):
                plain = replace(reply, value=replace(reply.value, permuted=None))
                _record(users[fold.identity], plain, cache)
            elif fold:  # perhaps only the explanation failed
                waiting.insert(0, fold)
            if isinstance(reply.value, Failure):
                waiting[:] = [
                    j for j in waiting if any(not p.failure for p, _ in users[j.identity])
                ]
                if plan.fitting.exitfirst and any(run.failed for run in runs):
                    break
    finally:
        progress.end()
    stopped = plan.fitting.exitfirst and any(run.failed for run in runs)
    if waiting:
        cache.depend_on({UNTRACKED: ""})
    for run in runs:
        _finish(plan, run, cache, Failure("skipped", STOPPED if stopped else NOT_REACHED))
    if not stopped and any(job.is_extra for job in waiting):
        progress.note(f"Some fits for curves, leaks or explanations were {NOT_REACHED}.")
    return runs


def _folds_served(jobs: list[Job]) -> dict[Job, Job]:
    """For each `--explain` job, the fold's job that makes the same fit, if that is to be made."""
    folds = {(job.spec.name, job.spec.key, job.split): job for job in jobs if job.kind == "fold"}
    explained = {
        job: (job.spec.name, job.spec.key, job.split) for job in jobs if job.kind == "explain"
    }
    return {job: folds[fit] for job, fit in explained.items() if fit in folds}


def _record(users: list[tuple[StrategyRun, Job]], reply: Reply[FitResult], cache: Cache) -> None:
    """Give a fit's result, or its failure, to each run that waits for it."""
    value, first, cached = reply.value, users[0][1], False
    if isinstance(value, FitResult):
        cached = first.spec.cacheable and cache.put(first.key, value, reply.reads)
        for run, job in users:
            run.keep(job, value, cache if cached else None)
    elif not first.is_extra:
        for run in (run for run, _ in users if run.failure is None):
            run.failure, run.failure_reads = value, reply.reads
    if not cached:
        cache.depend_on({UNTRACKED: ""})


def _finish(plan: Plan, run: StrategyRun, cache: Cache, unfinished: Failure) -> None:
    """Save how the run failed, or give it the failure `unfinished`, and combine any members."""
    for part in run.parts:
        if part.failure is None and not part.scorable:
            part.failure = unfinished
        else:
            cache.put_failure(_failure_key(plan, run, part), part.failure, part.failure_reads)
    if isinstance(run, EnsembleRun):
        cache.mark(plan.strategy_key(run.spec))
        # A holdout scores the ensemble that was ranked, or none.
        needs_all = unfinished.message == STOPPED or plan.is_holdout
        if needs_all and any(part.failure is unfinished for part in run.parts):
            run.failure = unfinished
        else:
            run.combine(cache)


def _slow_fit_warnings(jobs: list[Job]) -> Iterator[str]:
    slow = [j for j in jobs if j.seconds > SLOW_FIT_SECONDS and is_quadratic(j.spec.workload)]
    for job in {job.spec.name: job for job in sorted(slow, key=lambda job: job.seconds)}.values():
        limit = job.make_task().timeout
        yield (
            f"{job.spec.name} may take about {job.seconds / 60:,.0f} min a fold, as its cost grows "
            f"with the square of the rows. A fit is stopped after {limit / 60:,.3g} min: raise "
            f"--timeout, or leave it out with -k 'not {job.spec.name}'."
        )
