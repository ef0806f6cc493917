"""One run from end to end, as the command line and `harness.evaluate` both make it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from harness.options import Options
from harness.run.collect import Collection, collect
from harness.run.pool import Pool

if TYPE_CHECKING:
    from harness.data.dataset import Dataset
    from harness.formats.results import Results
    from harness.outcomes import OutOfFold
    from harness.run.jobs import Plan
    from harness.run.runner import Progress, Row
    from harness.score.gates import Gates


@dataclass(frozen=True)
class Result:
    plan: "Plan"
    rows: "list[Row]"
    oof: "OutOfFold"
    results: "Results"


class Session:
    """A worker starts at once. Numeric imports are late, to overlap with it."""

    def __init__(
        self, wanted: Sequence[Any], options: Options, only_selected: bool = False
    ) -> None:
        options.check()
        self.options, self._wanted, self._only_selected = options, wanted, only_selected

    def __enter__(self) -> Self:
        self.pool = Pool(self.options)
        try:
            from harness.run.store import Store

            if self.options.cache_clear:
                Store(self.options.cache_dir).clear()
            self.store = Store(None if self.options.no_cache else self.options.cache_dir)
            self._last_failed = self.store.last_failed() if self.options.lf else set()
        except BaseException:
            self.pool.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.pool.close()

    @cached_property
    def _collected(self) -> Collection:
        # Not on a thread: in Python 3.11, `ast.parse` can fail while another thread is parsing.
        return collect(self._wanted, self.options, self.pool.first)

    def collection(self) -> Collection:
        found = self._collected
        # A file that failed to load was listed by its own name; now its strategies stand for it.
        again = [s for s in found.selected if self._last_failed & {s.name, s.file}]
        return replace(found, selected=again or found.selected)

    def datasets(self) -> "list[Dataset]":
        from harness.read.sources import load_dataset

        return [
            load_dataset(given, self.options)
            for given in dict.fromkeys(self.options.data or [None])
        ]

    def plan(self, dataset: "Dataset") -> "Plan":
        from harness.data.splits import make_folds, scheme_for
        from harness.run.jobs import Plan

        scheme = scheme_for(dataset, self.options)
        return Plan(dataset, scheme, make_folds(dataset, scheme, self.options), self.options)

    def run(self, plan: "Plan", progress: "Progress") -> Result:
        from harness.record import build_results
        from harness.run.out_of_fold import folds_digest, out_of_fold, selection_words
        from harness.run.runner import run_plan
        from harness.run.versions import versions

        found = self.collection()
        specs = found.selected if self._only_selected else found.specs
        rows = run_plan(plan, specs, found.selected, self.store, self.pool, progress)
        if self.store.trouble:
            progress.note(self.store.trouble)
        oof = out_of_fold(plan, rows)
        results = build_results(
            plan.dataset,
            self.options,
            oof,
            folds_sha256=folds_digest(plan),
            versions=versions({package for row in rows for package in row.spec.packages}),
            selection=selection_words(rows, len(rows) == len(found.specs)),
        )
        return Result(plan, rows, oof, results)

    def gates(self, plan: "Plan") -> "Gates":
        from harness.run.out_of_fold import folds_digest
        from harness.score.gates import Gates, GateSettings

        selected = {spec.name for spec in self.collection().selected}
        return Gates(
            self.options.only(GateSettings), selected, plan.dataset.digest, folds_digest(plan)
        )

    def remember_failures(self, results: list[Result]) -> None:
        rows = [row for result in results for row in result.rows if row.selected]
        failed = {row.spec.file if row.spec.broken else row.spec.name for row in rows if row.failed}
        passed = {
            name for row in rows if not row.failure for name in (row.spec.name, row.spec.file)
        }
        self.store.note_failures(failed, passed)
