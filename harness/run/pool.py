"""A run's workers, kept busy within the machine's memory."""

from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from harness import machine
from harness.options import WorkerOptions
from harness.run.tasks import Executor, Reply
from harness.run.worker import Worker, memory_share

if TYPE_CHECKING:
    from harness.run.cache import FitResult
    from harness.run.cluster import Cluster
    from harness.run.jobs import Job

IDLE_WORKER_BYTES = 1_200_000_000  # with TensorFlow loaded
FITS_SHARE = 0.55  # of the machine, for the table and the fits; the rest is for their libraries

Value = TypeVar("Value")


class Pool:
    """`first` is a local worker, started at once, that loads the strategy files."""

    def __init__(self, settings: WorkerOptions) -> None:
        self._settings = settings
        self._threads = ThreadPoolExecutor(256)
        self._local = [Worker(settings.memory or memory_share(1))]
        self._local[0].start()
        self._apart: Worker | None = None
        self._cluster: Cluster | None = None
        self.first: Executor = self._local[0]
        if settings.pdb:
            from harness.run.debugger import Debugger

            self.first = Debugger(self._local[0])

    def apart(self) -> Worker:
        """A worker that never fits, so that it may be given test labels."""
        self._apart = self._apart or Worker(self._settings.memory or memory_share(1))
        return self._apart

    def close(self) -> None:
        for worker in filter(None, (*self._local, self._apart, self._cluster)):
            worker.close()
        self._threads.shutdown(cancel_futures=True)

    def meanwhile(self, work: Callable[[], Value]) -> "Future[Value]":
        """Start a call that waits on a worker. The debugger needs the main thread, so it waits."""
        if not self._settings.pdb:
            return self._threads.submit(work)
        done: Future[Value] = Future()
        done.set_result(work())
        return done

    def run(self, jobs: "list[Job]", table_bytes: int) -> "Iterator[tuple[Job, Reply[FitResult]]]":
        """Each job with its reply, as they end. The caller may take jobs out of the list."""
        from harness.run.order import Slot, next_job, sort_jobs

        if not jobs:
            return
        sort_jobs(jobs)
        slots = [Slot(runner) for runner in self._runners(jobs)]
        room = min(FITS_SHARE * machine.total_memory() - table_bytes, machine.available_memory())
        running: dict[Future[Reply[FitResult]], tuple[Slot, Job]] = {}
        while jobs or running:
            if self._cluster is not None:
                slots += map(Slot, self._cluster.runners()[len(slots) : self._settings.jobs])
            for slot in (slot for slot in slots if jobs and not slot.busy):
                used = sum(job.memory for _, job in running.values())
                free = room - used if running and self._cluster is None else float("inf")
                if not (possible := [job for job in jobs if job.memory <= free]):
                    slot.runner.release()
                    continue
                job = slot.last = next_job(possible, slot, slots)
                slot.busy = True
                jobs.remove(job)
                running[self.meanwhile(partial(slot.runner.run, job.call()))] = slot, job
            for future in wait(running, timeout=1, return_when=FIRST_COMPLETED).done:
                slot, job = running.pop(future)
                slot.busy = False
                yield job, future.result()
        if table_bytes > IDLE_WORKER_BYTES:  # scoring needs the memory next
            for slot in slots:
                slot.runner.release()

    def _runners(self, jobs: "list[Job]") -> list[Executor]:
        settings = self._settings
        if settings.pdb:
            return [self.first]
        if settings.scheduler:
            from harness.run.cluster import Cluster

            self._cluster = self._cluster or Cluster(settings.scheduler, settings.memory)
            self._cluster.expect({package for job in jobs for package in job.spec.packages})
            return self._cluster.runners()[: settings.jobs]
        smallest = min(job.memory for job in jobs)
        count = min(settings.jobs or default_workers(smallest, len(self._local) - 1), len(jobs))
        self._local += [Worker(0) for _ in range(count - len(self._local))]
        for worker in self._local:
            worker.memory = settings.memory or memory_share(count)
        return list(self._local[:count])


def default_workers(fit_bytes: int, already: int = 0) -> int:
    """Every core that this process may use, as far as the free memory goes."""
    from joblib import cpu_count

    fitting = machine.available_memory() // (IDLE_WORKER_BYTES + fit_bytes)
    return max(1, min(int(cpu_count()), int(fitting) + already))
