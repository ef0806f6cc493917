"""The pool of workers, and the order in which they take jobs."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from harness import machine
from harness.description import Failure
from harness.options import WorkerOptions
from harness.plugins.recorder import UNTRACKED
from harness.run.protocol import Executor, Reply, Task, Value
from harness.run.worker import Worker, memory_share

if TYPE_CHECKING:
    from harness.run.cache import FitResult
    from harness.run.cluster import Cluster
    from harness.run.jobs import Job
    from harness.run.time_limit import Schedule

IDLE_WORKER_BYTES = 1_200_000_000  # with TensorFlow preloaded
FITS_SHARE = 0.55  # of the machine, for the table and the fits; the rest is for their libraries
LONG_SECONDS = 10.0
SLOW_IMPORT_SECONDS = 4.0


class Pool:
    """A run's workers, kept busy within the machine's memory.

    Attributes:
        first: A local executor that starts at once. It loads the strategy files.
        when_idle: Called while the last jobs run and a core is free, perhaps many times.
    """

    def __init__(self, options: WorkerOptions) -> None:
        self._options = options
        self._threads = ThreadPoolExecutor(256)
        self._local = [Worker(options.memory or memory_share(1))]
        self._local[0].start()
        self._metric_worker: Worker | None = None
        self._cluster: Cluster | None = None
        self.first: Executor = self._local[0]
        self.when_idle: Callable[[], None] = lambda: None
        if options.pdb:
            self.first = Debugger(self._local[0])

    def spare(self) -> Executor:
        """A worker to use while `first` is busy, or `first` itself if only one is allowed."""
        if self._options.jobs == 1 or self._options.pdb:
            return self.first
        if len(self._local) == 1:
            self._local.append(Worker(self._local[0].memory))
        return self._local[1]

    def metric_worker(self) -> Worker:
        """A worker that never fits, so that it may be given test labels."""
        self._metric_worker = self._metric_worker or Worker(self._options.memory or memory_share(1))
        return self._metric_worker

    def close(self) -> None:
        for worker in filter(None, (*self._local, self._metric_worker, self._cluster)):
            worker.close()
        self._threads.shutdown(cancel_futures=True)

    def submit(self, work: Callable[[], Value]) -> Future[Value]:
        """Call `work` on a thread, or at once under `--pdb`, which needs the main thread."""
        if not self._options.pdb:
            return self._threads.submit(work)
        done: Future[Value] = Future()
        done.set_result(work())
        return done

    def run(
        self, jobs: list[Job], table_bytes: int, schedule: Schedule | None = None
    ) -> Iterator[tuple[Job, Reply[FitResult]]]:
        """Yield each job with its reply as it ends. The caller may change the list meanwhile.

        The jobs that a `schedule` does not let start stay in the list.
        """
        if not jobs:
            return
        sort_jobs(jobs)
        slots = [Slot(executor) for executor in self._executors(jobs)]
        room = min(FITS_SHARE * machine.total_memory() - table_bytes, machine.available_memory())
        running: dict[Future[Reply[FitResult]], tuple[Slot, Job]] = {}
        while jobs or running:
            if self._cluster is not None:
                slots += map(Slot, self._cluster.executors()[len(slots) : self._options.jobs])
            for slot in (slot for slot in slots if jobs and not slot.busy):
                used = sum(job.memory for _, job in running.values())
                free = room - used if running and self._cluster is None else float("inf")
                if not (due := schedule.next_jobs(jobs) if schedule else jobs):
                    break
                if not (possible := [job for job in due if job.memory <= free]):
                    slot.executor.release_memory()
                    continue
                if (job := next_job(possible, slot, slots)) is None:
                    continue
                slot.last, slot.busy, slot.started = job, True, time.monotonic()
                jobs.remove(job)
                task = schedule.task(job) if schedule else job.make_task()
                running[self.submit(partial(slot.executor.run, task))] = slot, job
            if not running:
                break
            if not jobs and len(running) < len(slots):
                self.when_idle()
            for future in wait(running, timeout=1, return_when=FIRST_COMPLETED).done:
                slot, job = running.pop(future)
                slot.busy = False
                yield job, future.result()
        if table_bytes > IDLE_WORKER_BYTES:  # scoring needs the memory next
            for slot in slots:
                slot.executor.release_memory()

    def _executors(self, jobs: list[Job]) -> list[Executor]:
        options = self._options
        if options.pdb:
            return [self.first]
        if options.scheduler:
            from harness.run.cluster import Cluster

            self._cluster = self._cluster or Cluster(options.scheduler, options.memory)
            self._cluster.check_workers({package for job in jobs for package in job.spec.packages})
            return self._cluster.executors()[: options.jobs]
        smallest = min(job.memory for job in jobs)
        count = min(options.jobs or default_workers(smallest, len(self._local) - 1), len(jobs))
        self._local += [Worker(0) for _ in range(count - len(self._local))]
        for worker in self._local:
            worker.memory = options.memory or memory_share(count)
        return list(self._local[:count])


def default_workers(fit_bytes: int, started: int = 0) -> int:
    """The number of cores that this process may use, or fewer if memory is short."""
    from joblib import cpu_count

    affordable = machine.available_memory() // (IDLE_WORKER_BYTES + fit_bytes)
    return max(1, min(int(cpu_count()), int(affordable) + started))


@dataclass(eq=False)
class Slot:
    """An executor's place in the pool, with the job that it is running or ran last, and when."""

    executor: Executor
    last: Job | None = None
    busy: bool = False
    started: float = 0.0


def sort_jobs(jobs: list[Job]) -> None:
    """Group jobs by split, preparation and sampler, to share fitted steps. Slow ones go first."""
    slowest: dict[tuple[str, str, str], float] = {}
    for job in jobs:
        slowest[job.shared_steps] = max(slowest.get(job.shared_steps, 0), job.seconds)
    jobs.sort(key=lambda job: (
        job.kind == "leak", job.kind == "curve", job.share, job.number * (job.kind != "leak"),
        bool(job.spec.workload.n_candidates), job.shared_steps[:2], -slowest[job.shared_steps],
        job.shared_steps, -job.seconds,
    ))  # fmt: skip


def next_job(jobs: Sequence[Job], slot: Slot, slots: Sequence[Slot]) -> Job | None:
    """The best of the sorted `jobs` for this slot, which keeps to one split while it can.

    It is None if they are better left to a worker that has already imported TensorFlow.
    """
    longest = max(jobs, key=lambda job: job.seconds)
    if longest.seconds > max(LONG_SECONDS, sum(job.seconds for job in jobs) / (2 * len(slots))):
        return longest  # started later, it would keep the others waiting
    others = [other for other in slots if other is not slot]
    if not (jobs := _avoiding_imports(jobs, slot, others)):
        return None
    if slot.last is not None:
        same_split = [job for job in jobs if job.split == slot.last.split]
        if same_split:
            return next(
                (j for j in same_split if j.shared_steps == slot.last.shared_steps),
                same_split[0],
            )
    taken = {other.last.split for other in others if other.busy and other.last}
    return next((job for job in jobs if job.split not in taken), jobs[0])


def _avoiding_imports(jobs: Sequence[Job], slot: Slot, others: Sequence[Slot]) -> Sequence[Job]:
    """The jobs to choose from, so that only one worker imports TensorFlow if one is enough."""
    slow = [job for job in jobs if job.spec.slow_import]
    if not slow or not others or sum(job.seconds for job in slow) > 2 * SLOW_IMPORT_SECONDS:
        return jobs
    if slot.executor.preloaded:
        return slow
    quick = [job for job in jobs if not job.spec.slow_import]
    if ready := [other for other in others if other.executor.preloaded]:
        # A job's seconds are an estimate, so wait for that worker no longer than an import takes.
        recently = time.monotonic() - SLOW_IMPORT_SECONDS
        soon_free = any(not other.busy or other.started > recently for other in ready)
        return quick if soon_free else quick or slow
    importing = any(other.last and other.last.spec.slow_import for other in others)
    return (quick or slow) if importing else slow


class Debugger:
    """The executor for `--pdb`: it runs tasks in this process, and opens pdb on a failure.

    This process cannot be restarted, so code that may patch a library is tried in `worker` first,
    and runs here only if it fails there.
    """

    def __init__(self, worker: Worker) -> None:
        from harness.run.state import WorkerState

        self.preloaded: set[str] = set()
        self._worker, self._state = worker, WorkerState()
        self._needs_restart = False

    def run(self, task: Task[Value]) -> Reply[Value]:
        from threadpoolctl import threadpool_limits

        from harness.run.described import Describe

        if task.patches_libraries or isinstance(task, Describe):
            reply = self._worker.run(task)
            if not isinstance(reply.value, Failure):
                return reply
        if task.table is not None and task.table.frame is not self._state.table:
            self._state.set_table(task.table)
        with threadpool_limits(1):
            reply = task.execute(self._state, debug=True)
        # What is fitted after a patch is never reused.
        reply = replace(reply, reads={UNTRACKED: ""}) if self._needs_restart else reply
        self._needs_restart |= reply.needs_restart
        return reply

    def release_memory(self) -> None:
        pass
