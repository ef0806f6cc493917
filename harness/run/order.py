"""Which job a free worker takes next."""

from collections.abc import Sequence
from dataclasses import dataclass

from harness.run.jobs import Job, heavy_import
from harness.run.tasks import Executor

LONG_SECONDS = 10.0
IMPORT_SECONDS = 4.0


@dataclass(eq=False)
class Slot:
    """A runner, and the job that it is on or was on last."""

    runner: Executor
    last: Job | None = None
    busy: bool = False


def sort_jobs(jobs: list[Job]) -> None:
    """Split by split and sampler by sampler, to share that work; the dearest first within each."""
    dearest: dict[tuple[str, str], float] = {}
    for job in jobs:
        dearest[_stage(job)] = max(dearest.get(_stage(job), 0), job.seconds)
    jobs.sort(key=lambda job: (
        job.kind == "leak", job.kind == "curve", job.share, job.number * (job.kind != "leak"),
        bool(job.spec.workload.choices), -dearest[_stage(job)], _stage(job), -job.seconds,
    ))  # fmt: skip


def _stage(job: Job) -> tuple[str, str]:
    return job.split, job.spec.about.sampler.key


def next_job(jobs: Sequence[Job], slot: Slot, slots: Sequence[Slot]) -> Job:
    """The best of the sorted `jobs` for this seat, which keeps to one split while it can."""
    longest = max(jobs, key=lambda job: job.seconds)
    if longest.seconds > max(LONG_SECONDS, sum(job.seconds for job in jobs) / (2 * len(slots))):
        return longest  # started later, it would keep the others waiting
    others = [other for other in slots if other is not slot]
    jobs = _sparing_imports(jobs, slot, others)
    if slot.last is not None:
        same_split = [job for job in jobs if job.split == slot.last.split]
        if same_split:
            return next((j for j in same_split if _stage(j) == _stage(slot.last)), same_split[0])
    taken = {other.last.split for other in others if other.busy and other.last}
    return next((job for job in jobs if job.split not in taken), jobs[0])


def _sparing_imports(jobs: Sequence[Job], slot: Slot, others: Sequence[Slot]) -> Sequence[Job]:
    """One worker pays for TensorFlow, and starts on its jobs, when one can do them all."""
    heavy = [job for job in jobs if heavy_import(job.spec)]
    if not heavy or not others or sum(job.seconds for job in heavy) > 2 * IMPORT_SECONDS:
        return jobs
    elsewhere = any(any(o.runner.loaded) or (o.last and heavy_import(o.last.spec)) for o in others)
    if any(slot.runner.loaded) or not elsewhere:
        return heavy
    return [job for job in jobs if not heavy_import(job.spec)] or jobs
