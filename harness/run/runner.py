"""Get every outcome that a plan needs, from the store where it can and from workers otherwise."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from harness.description import Failure
from harness.plugins.spec import Spec
from harness.run import costs
from harness.run.jobs import Job, Plan
from harness.run.outcome import Outcome
from harness.run.pool import Pool
from harness.run.store import Store

NOTABLE_SECONDS = 60


@dataclass
class Row:
    """A strategy on one data set. Only a failed fold fails it, not a failed extra."""

    spec: Spec
    selected: bool
    jobs: list[Job]
    failure: Failure | None
    answers: dict[Job, Outcome | Failure] = field(default_factory=dict)
    fits: int = 0

    def done(self, kind: str) -> list[tuple[Job, Outcome]]:
        answers = ((job, self.answers.get(job)) for job in self.jobs if job.kind == kind)
        return [(job, answer) for job, answer in answers if isinstance(answer, Outcome)]

    @property
    def outcomes(self) -> list[Outcome]:
        return [outcome for _, outcome in self.done("fold")]

    @property
    def failed(self) -> bool:
        return self.failure is not None and self.failure.status != "skipped"

    @property
    def complete(self) -> bool:
        return all(job in self.answers for job in self.jobs if job.kind == "fold")


class Progress:
    """Told of a run as it goes. This one says nothing."""

    def note(self, text: str) -> None:
        pass

    def begin(self, fits: int, stored: int) -> None:
        pass

    def advance(self, job: Job, answer: Any) -> None:
        pass

    def end(self) -> None:
        pass


def run_plan(
    plan: Plan,
    specs: list[Spec],
    selected: list[Spec],
    store: Store,
    pool: Pool,
    progress: Progress,
) -> list[Row]:
    """A row for each selected strategy, each broken file, and each other with all folds stored."""
    chosen = {spec.name for spec in selected}
    rows = {spec.name: _stored_row(plan, spec, spec.name in chosen, store) for spec in specs}
    active = [row for row in rows.values() if row.selected]
    waiting = [job for row in active for job in row.jobs if job not in row.answers]
    if plan.options.exitfirst and any(row.failed for row in active):
        waiting = []
    for text in _forecasts(waiting):
        progress.note(text)
    progress.begin(len(waiting), sum(len(row.answers) for row in active))
    try:
        for job, answer in pool.run(waiting, plan.dataset.X.size):
            row = rows[job.spec.name]
            row.answers[job] = answer
            row.fits += 1
            progress.advance(job, answer)
            if isinstance(answer, Outcome):
                if job.spec.storable:
                    store.put(job.key, answer)
            elif job.kind == "fold":
                row.failure = row.failure or answer
                waiting[:] = [other for other in waiting if other.spec is not job.spec]
                if plan.options.exitfirst:
                    break
    finally:
        progress.end()
    for row in active:
        if row.failure is None and not row.complete:
            row.failure = Failure("skipped", "not run, as -x stopped at the first failure")
    return [
        row
        for row in rows.values()
        if row.selected or row.spec.broken or (row.failure is None and row.complete)
    ]


def _stored_row(plan: Plan, spec: Spec, selected: bool, store: Store) -> Row:
    row = Row(spec, selected, [] if spec.failure else list(plan.jobs(spec)), spec.failure)
    for job in row.jobs if spec.storable else []:
        stored = store.get(job.key, None if job.split is None else len(job.split.test))
        if stored is not None:
            row.answers[job] = stored
    return row


def _forecasts(jobs: list[Job]) -> Iterator[str]:
    slow = [job for job in jobs if job.cost > NOTABLE_SECONDS and costs.grows_fast(job.spec)]
    for job in {job.spec.name: job for job in sorted(slow, key=lambda job: job.cost)}.values():
        limit = job.call().seconds
        yield (
            f"{job.spec.name} may take about {job.cost / 60:,.0f} min a fold, as its cost grows "
            f"with the square of the rows. A fit is stopped after {limit / 60:,.3g} min: raise "
            f"--timeout, or leave it out with -k 'not {job.spec.name}'."
        )
