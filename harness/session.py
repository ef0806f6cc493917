"""One run from end to end, for both the command line and `harness.evaluate`.

Numeric libraries are imported inside the methods, so that a worker is already starting by then.
"""

from __future__ import annotations

import gc
import glob
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

from harness.errors import UsageError
from harness.options import (
    DEFAULT_SECONDS,
    FitOptions,
    GateOptions,
    Options,
    ScoreOptions,
    SelectOptions,
    SplitOptions,
    WorkerOptions,
)
from harness.plugins.spec import StrategySpec
from harness.run.launch import worker_environment
from harness.run.pool import Pool
from harness.run.time_limit import Deadline

if TYPE_CHECKING:
    from harness.arrays import Floats, Ints
    from harness.data.compute import Compute
    from harness.data.dataset import Dataset
    from harness.description import Failure, StrategyDescription
    from harness.formats.results import Results
    from harness.predictions import CustomMetric, OutOfFold
    from harness.run.collect import Collection
    from harness.run.described import Describer
    from harness.run.jobs import Plan
    from harness.run.runner import Progress, StrategyRun
    from harness.run.tasks import DecisionRegions
    from harness.score.gates import Gates

T = TypeVar("T")


@dataclass(frozen=True)
class DatasetRun:
    """The run on one data set: its plan, each strategy's fits, the predictions and the results."""

    plan: Plan
    runs: list[StrategyRun]
    oof: OutOfFold
    results: Results


def data_files(given: str) -> list[str]:
    """The files that a pattern matches, in order of name, or else `given` itself.

    A file or folder that exists is taken by its own name, even if that has brackets.
    """
    path = Path(os.path.expanduser(given))
    if os.path.lexists(path) or not set(given) & set("*?["):
        return [given]
    folder = next((each for each in path.parents if os.path.isdir(each)), Path())
    found = glob.glob(str(path.relative_to(folder)), root_dir=folder, recursive=True)
    return [str(folder / each) for each in sorted(found)] or [given]


def load(given: Any, options: Options, y: Any = None) -> Dataset:
    """A data set, read and checked as the options say."""
    from harness.read.load import load_dataset

    options.check()
    return load_dataset(given, options, y)


class Session:
    """A context manager that holds a run's workers and cache, with a method for each stage.

    Args:
        wanted: Paths, names and classes of strategies.
        selected_only: Whether to leave out the cached strategies that are not selected.
        functions: Custom metrics that were given as functions, by their text in the options.

    Attributes:
        options: Those given, with each pattern of `--data` replaced by its files.
        skipped: The error of each data set that `for_each` had to leave out.
    """

    def __init__(
        self,
        wanted: Sequence[object],
        options: Options,
        selected_only: bool = False,
        functions: Mapping[str, Callable[..., object]] | None = None,
    ) -> None:
        files = (file for given in options.data for file in data_files(given))
        options = replace(options, data=tuple({os.path.abspath(f): f for f in files}.values()))
        options.check()
        self.options, self._wanted, self._selected_only = options, wanted, selected_only
        self._functions = functions or {}
        self.fitting = options.only(FitOptions)
        self._deadline = Deadline.after(options.time_limit)
        self._plans: list[Plan] = []
        self._failed: set[str] = set()
        self.skipped: dict[str, str] = {}

    def __enter__(self) -> Self:
        options, self.pool = self.options, Pool(self.options.only(WorkerOptions))
        try:
            from harness.run.cache import Cache

            if options.cache_clear:
                Cache(options.cache_dir, {}).clear()
            self.cache = Cache(
                None if options.no_cache else options.cache_dir, worker_environment()
            )
            self._last_failed = self.cache.last_failed() if options.lf else set()
        except BaseException:
            self.pool.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.pool.close()
        self._release_plans()

    def _release_plans(self) -> None:
        while self._plans:
            self._plans.pop().table.close()

    @cached_property
    def collection(self) -> Collection:
        """The strategies that were found, and those that are selected."""
        from harness.run.collect import collect, strategy_files

        # Not on a thread: in Python 3.11, `ast.parse` can fail while another thread is parsing.
        self._files = strategy_files()
        found = collect(
            self._wanted, self.options.only(SelectOptions), self.fitting, self._describer
        )
        # A file that failed to load was listed by its own name, which now selects its strategies.
        again = [s for s in found.selected if self._last_failed & {s.name, s.file}]
        return replace(found, selected=again or found.selected)

    @cached_property
    def _describer(self) -> Describer:
        from harness.run.described import Describer

        return Describer(self.cache, self.pool.first)

    def load(self, given: Any, y: Any = None) -> Dataset:
        """A data set, read and checked."""
        from harness.read.load import load_dataset
        from harness.run.collect import are_only_classes, start_on_bundled

        if "collection" not in vars(self) and not are_only_classes(self._wanted):
            start_on_bundled(self.fitting, self._describer, self.pool)
        return load_dataset(given, self.options, y, self._compute)

    @cached_property
    def _compute(self) -> Compute:
        from harness.run.precompute import CachedCompute

        return CachedCompute(self.cache, self.pool.first)

    def for_each(
        self, work: Callable[[Dataset], T], sources: Mapping[str, Any] | None = None
    ) -> Iterator[tuple[str, T]]:
        """Load each data set in turn, give its name and what `work` makes of it, and free it.

        Of several, one that raises a `UsageError` is named on standard error and in `skipped`,
        and the others go on.

        Args:
            sources: Paths or tables, by a name for messages. The default is the `--data` files.
        """
        sources = sources or {file: file for file in self.options.data} or {"": None}
        if several := len(sources) > 1:  # an error in these is no one data set's
            self.collection, self._custom_metrics  # noqa: B018
        deadline = self._deadline
        for done, (name, given) in enumerate(sources.items()):
            self._deadline = deadline.share(1 / (len(sources) - done)) if deadline else None
            try:
                yield name, work(self.load(given))
            except UsageError as error:
                if not several:
                    raise
                self.skipped[name] = str(error).removeprefix(f"{name}: ")
                print(f"error: {name}: {self.skipped[name]}", file=sys.stderr)
            self._release_plans()
            if several:
                gc.collect()

    def plan(self, dataset: Dataset) -> Plan:
        """The data's folds. A holdout that cannot be scored is refused now, before any fit."""
        from harness.data.folds import make_folds, split_rules
        from harness.data.holdout import join_holdout
        from harness.run.jobs import Plan

        splitting = self.options.only(SplitOptions)
        rules = split_rules(dataset, splitting)
        plan = Plan(
            dataset, rules, make_folds(dataset, rules, splitting, self._compute), self.fitting
        )
        if dataset.holdout is not None:
            whole, rules, fold = join_holdout(dataset, splitting)
            fitting = FitOptions(seed=self.fitting.seed, timeout=self.fitting.timeout)
            plan = replace(plan, holdout=Plan(whole, rules, [fold], fitting, is_holdout=True))
        self._plans += filter(None, (plan, plan.holdout))
        return plan

    def gates(self, plan: Plan) -> Gates:
        """The gates, made before any fit so that a wrong one, or a wrong metric, costs no time."""
        from harness.score.cross_validation import check_daily_alerts
        from harness.score.gates import Gates

        check_daily_alerts(self.options, plan.dataset.split)
        selected = {spec.name for spec in self.collection.selected}
        selected |= set(filter(None, [plan.dataset.roles.baseline_score]))
        gates = Gates(
            self.options.only(GateOptions), selected, plan.dataset.digest, plan.folds_digest
        )
        self._custom_metrics  # noqa: B018
        return gates

    def fit(self, plan: Plan, progress: Progress) -> list[StrategyRun]:
        """Make the fits of the selected strategies that are not in the cache."""
        from harness.run.runner import run_plan

        self.pool.when_idle = _import_for_scoring
        runs = run_plan(
            plan, self.collection.selected, self.cache, self.pool, progress, self._deadline
        )
        self._describer.save()
        if self.cache.write_error:
            progress.note(self.cache.write_error)
        return runs

    def score(self, plan: Plan, fitted: list[StrategyRun], progress: Progress) -> DatasetRun:
        """Score these runs, beside those of the other strategies that are cached by now."""
        from harness.record import build_results
        from harness.run.cache import versions
        from harness.run.out_of_fold import out_of_fold
        from harness.run.runner import unselected_run

        names = {run.spec.name for run in fitted}
        others = (
            [] if self._selected_only else [s for s in self._specs_now() if s.name not in names]
        )
        runs = [*fitted, *filter(None, (unselected_run(plan, spec, self.cache) for spec in others))]
        oof = out_of_fold(plan, runs, self._custom_metrics)
        results = build_results(
            plan.dataset, self.options, oof,
            folds_sha256=plan.folds_digest,
            versions=versions({package for run in runs for package in run.spec.packages}),
            selection=_selection_arguments(runs, len(runs) == len(self.collection.specs)),
            split_reason=plan.dataset.split_reason,
        )  # fmt: skip
        if plan.holdout is not None and results.passed:
            results = self._score_holdout(plan.holdout, runs, results, progress)
        return DatasetRun(plan, runs, oof, results)

    def _score_holdout(
        self, plan: Plan, runs: list[StrategyRun], results: Results, progress: Progress
    ) -> Results:
        from harness.run.out_of_fold import out_of_fold
        from harness.run.runner import run_plan
        from harness.score.holdout import contenders, needs_scale, scale_fold, with_holdout

        def refit(plan: Plan, names: list[str]) -> OutOfFold:
            specs = [run.ranked_spec for name in names for run in runs if run.spec.name == name]
            refitted = run_plan(plan, specs, self.cache, self.pool, progress, self._deadline)
            return out_of_fold(plan, refitted, self._custom_metrics)

        leading, scaled = contenders(results), None
        if names := [name for name in leading if needs_scale(results, name)]:
            fold = scale_fold(plan.folds[0], plan.dataset.y, plan.rules, self.fitting.seed)
            self._plans.append(replace(plan, folds=[fold]))
            scaled = refit(self._plans[-1], names)
        held = refit(plan, [name for name in leading if name not in names])
        return with_holdout(results, held, self.options.only(ScoreOptions), scaled)

    def decision_regions(
        self, specs: Sequence[StrategySpec], points: Floats, y: Ints, box: Floats
    ) -> list[tuple[StrategyDescription, DecisionRegions | Failure]]:
        """Fit each strategy on points in two dimensions, for the explore page."""
        from harness.run.tasks import FitDecisionRegions

        def fit(spec: StrategySpec) -> DecisionRegions | Failure:
            task = FitDecisionRegions(spec, self.fitting.seed, points, y, box)
            return self.pool.first.run(task.configured(self.fitting)).value

        return [(spec.description, spec.failure or fit(spec)) for spec in specs]

    def remember_failures(self, results: list[DatasetRun]) -> None:
        """Note what failed, for --lf."""
        runs = [run for result in results for run in result.runs if run.selected]
        failed = {
            run.spec.file if run.spec.load_failed else run.spec.name for run in runs if run.failed
        }
        passed = {n for run in runs if not run.failure for n in (run.spec.name, run.spec.file)}
        self._failed |= failed  # a pass on a later data set does not undo it
        self.cache.update_last_failed(self._failed, passed - self._failed)

    def _specs_now(self) -> list[StrategySpec]:
        """Every strategy, with any that was written, and perhaps run, since this run began."""
        from harness.run.collect import collect, strategy_files

        specs = self.collection.specs
        if strategy_files() != self._files:
            with suppress(UsageError):  # such as a name that is now used twice
                return collect(
                    self._wanted, SelectOptions(all=True), self.fitting, self._describer
                ).specs
        return specs

    @cached_property
    def _custom_metrics(self) -> dict[str, CustomMetric]:
        from harness.run.collect import load_metric

        seconds = self.options.timeout or DEFAULT_SECONDS
        weighted = self.options.weight is not None
        return {
            text.rpartition(":")[2]: load_metric(
                text, self._functions.get(text), self.pool.metric_worker(), seconds, weighted
            )
            for text in self.options.metric
        }


def _import_for_scoring() -> None:
    import scipy.special  # noqa: F401


def _selection_arguments(runs: list[StrategyRun], everything: bool) -> list[str]:
    """The command-line arguments that select these strategies."""
    elsewhere = {run.spec.file for run in runs if str(Path(run.spec.file).parent) != "strategies"}
    names = [
        run.spec.name for run in runs if run.spec.file not in elsewhere and not run.spec.load_failed
    ]
    return [
        *sorted(file for file in elsewhere if file.endswith(".py")),
        *(["--all"] if everything else names),
    ]
