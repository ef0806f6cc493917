"""A run's workers, and the order in which they take jobs."""

from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import TYPE_CHECKING, Any

from harness import machine
from harness.options import Options
from harness.run.worker import InProcess, Runner, Worker, memory_share

if TYPE_CHECKING:
    from harness.run.cluster import Cluster
    from harness.run.jobs import Job

IDLE_WORKER_BYTES = 1_200_000_000  # with TensorFlow loaded
BYTES_PER_CELL = 64
LONG_SECONDS = 10.0
IMPORT_SECONDS = 4.0


class Pool:
    """`first` is a local worker, started at once, that loads the strategy files."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self._threads = ThreadPoolExecutor(256)
        self._local: list[Worker] = []
        self._cluster: Cluster | None = None
        self.first: Runner = InProcess()
        if not options.pdb:
            self.first = self._add_local()
            self._local[0].start()

    def close(self) -> None:
        for worker in self._local:
            worker.close()
        if self._cluster is not None:
            self._cluster.close()
        self._threads.shutdown(cancel_futures=True)

    def meanwhile(self, function: Callable[..., Any], *arguments: Any) -> "Future[Any]":
        """Start a call that waits on a worker. The debugger needs the main thread, so it waits."""
        if not self._options.pdb:
            return self._threads.submit(function, *arguments)
        done: Future[Any] = Future()
        done.set_result(function(*arguments))
        return done

    def run(self, jobs: "list[Job]", cells: int) -> "Iterator[tuple[Job, Any]]":
        """Each job with its answer, as they end. The caller may take jobs out of the list."""
        if not jobs:
            return
        jobs.sort(key=_order)
        idle = self._runners(jobs, cells)
        running: dict[Future[Any], tuple[Runner, Job]] = {}
        while jobs or running:
            while jobs and idle:
                runner = idle.pop(0)
                busy = [job for _, job in running.values()]
                job = _next_job(jobs, runner, busy, [other for other, _ in running.values()])
                jobs.remove(job)
                running[self.meanwhile(runner.run, job.call())] = runner, job
            for future in wait(running, timeout=1, return_when=FIRST_COMPLETED).done:
                runner, job = running.pop(future)
                idle.append(runner)
                yield job, future.result()

    def _runners(self, jobs: "list[Job]", cells: int) -> list[Runner]:
        options = self._options
        if options.pdb:
            return [self.first]
        if options.scheduler:
            from harness.run.cluster import Cluster

            self._cluster = self._cluster or Cluster(options.scheduler, options.memory)
            packages = {package for job in jobs for package in job.spec.packages}
            return self._cluster.runners(packages)[: options.jobs]
        count = min(options.jobs or default_workers(cells, len(self._local) - 1), len(jobs))
        while len(self._local) < count:
            self._add_local()
        for worker in self._local:
            worker.memory = options.memory or memory_share(count)
        return list(self._local[:count])

    def _add_local(self) -> Worker:
        self._local.append(Worker(self._options.memory or memory_share(1)))
        return self._local[-1]


def default_workers(cells: int, already: int = 0) -> int:
    """Every core that this process may use, as far as the free memory goes."""
    from joblib import cpu_count

    fitting = machine.available_memory() // (IDLE_WORKER_BYTES + BYTES_PER_CELL * cells)
    return max(1, min(int(cpu_count()), fitting + already))


def _order(job: "Job") -> tuple[Any, ...]:
    """Long jobs first. The rest go fold by fold and sampler by sampler, to share that work."""
    first = -job.cost if job.cost > LONG_SECONDS else 0
    fold = 0 if job.kind == "leak" else job.number
    return first, job.kind, job.share, fold, job.spec.tuned, job.spec.sampler.key, -job.cost


def _next_job(jobs: "list[Job]", runner: Runner, busy: "list[Job]", others: list[Runner]) -> "Job":
    """The first job, except that one worker pays for TensorFlow when one can do all its jobs."""
    heavy = [job for job in jobs if job.preload]
    if not heavy or jobs[0].cost > LONG_SECONDS:
        return jobs[0]
    loaded = heavy[0].preload in runner.loaded
    if sum(job.cost for job in heavy) > 2 * IMPORT_SECONDS:
        return jobs[0]
    elsewhere = any(job.preload for job in busy) or any(
        heavy[0].preload in o.loaded for o in others
    )
    if loaded or not elsewhere:
        return heavy[0]
    return next((job for job in jobs if not job.preload), heavy[0])
