"""One run from end to end, as the command line and `harness.evaluate` both make it."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from harness.errors import UsageError
from harness.options import (
    DEFAULT_SECONDS,
    ColumnRoles,
    FitOptions,
    GateOptions,
    Options,
    ReadOptions,
    ScoreOptions,
    SelectOptions,
    SplitOptions,
    WorkerOptions,
)
from harness.plugins.spec import StrategySpec
from harness.run.collect import Collection, collect, strategy_files
from harness.run.launch import worker_environment
from harness.run.pool import Pool

if TYPE_CHECKING:
    from harness.data.dataset import Dataset
    from harness.formats.results import Results
    from harness.predictions import CustomMetric, OutOfFold
    from harness.run.jobs import Plan
    from harness.run.runner import Progress, StrategyRun
    from harness.score.gates import Gates


@dataclass(frozen=True)
class DatasetRun:
    """One data set's run: its `plan`, each strategy's fits, their scores, and the results."""

    plan: "Plan"
    runs: "list[StrategyRun]"
    oof: "OutOfFold"
    results: "Results"


def load(given: Any, options: Options, y: Any = None) -> "Dataset":
    """A data set, read and checked as the options say."""
    from harness.read.load import Loading, load_dataset

    options.check()
    parts = options.only(ReadOptions), options.only(ColumnRoles), options.only(SplitOptions)
    return load_dataset(given, Loading(*parts, options.name), y)


class Session:
    """A worker starts at once. Numeric imports are late, to overlap with it.

    Args:
        wanted: Paths, names and classes of strategies.
        alone: Whether to leave out the stored rows of strategies that are not selected.
        functions: Own metrics that were given as functions, by their text in the options.
    """

    def __init__(
        self,
        wanted: Sequence[Any],
        options: Options,
        alone: bool = False,
        functions: Mapping[str, Callable[..., Any]] | None = None,
    ) -> None:
        options.check()
        self.options, self._wanted, self._alone = options, wanted, alone
        self._functions = functions or {}
        self.fitting = options.only(FitOptions)
        self._plans: list[Plan] = []

    def __enter__(self) -> Self:
        options, self.pool = self.options, Pool(self.options.only(WorkerOptions))
        try:
            from harness.run.cache import Cache

            if options.cache_clear:
                Cache(options.cache_dir, {}).clear()
            self.store = Cache(
                None if options.no_cache else options.cache_dir, worker_environment()
            )
            self._last_failed = self.store.last_failed() if options.lf else set()
        except BaseException:
            self.pool.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.pool.close()
        for plan in self._plans:
            plan.table.close()

    @cached_property
    def collection(self) -> Collection:
        # Not on a thread: in Python 3.11, `ast.parse` can fail while another thread is parsing.
        self._files = strategy_files()
        found = collect(
            self._wanted, self.options.only(SelectOptions), self.fitting, self.pool.first
        )
        # A file that failed to load was listed by its own name; now its strategies stand for it.
        again = [s for s in found.selected if self._last_failed & {s.name, s.file}]
        return replace(found, selected=again or found.selected)

    def datasets(self) -> "list[Dataset]":
        return [load(given, self.options) for given in dict.fromkeys(self.options.data or [None])]

    def plan(self, dataset: "Dataset") -> "Plan":
        """The data's folds. A holdout that cannot be scored is refused now, before any fit."""
        from harness.data.folds import make_folds, rules_for
        from harness.data.holdout import rejoined
        from harness.run.jobs import Plan

        splitting = self.options.only(SplitOptions)
        rules = rules_for(dataset, splitting)
        plan = Plan(dataset, rules, make_folds(dataset, rules, splitting), self.fitting)
        if dataset.holdout is not None:
            whole, rules, fold = rejoined(dataset, splitting)
            fitting = FitOptions(seed=self.fitting.seed, timeout=self.fitting.timeout)
            plan = replace(plan, holdout=Plan(whole, rules, [fold], fitting))
        self._plans += filter(None, (plan, plan.holdout))
        return plan

    def gates(self, plan: "Plan") -> "Gates":
        """The gates, made before any fit so that a wrong one, or a wrong metric, costs no time."""
        from harness.score.gates import Gates

        selected = {spec.name for spec in self.collection.selected}
        selected |= set(filter(None, [plan.dataset.roles.baseline_score]))
        gates = Gates(
            self.options.only(GateOptions), selected, plan.dataset.digest, plan.folds_digest
        )
        self._own_metrics  # noqa: B018
        return gates

    def fit(self, plan: "Plan", progress: "Progress") -> "list[StrategyRun]":
        """Fit whatever the selected strategies lack."""
        from harness.run.runner import run_plan

        runs = run_plan(plan, self.collection.selected, self.store, self.pool, progress)
        if self.store.trouble:
            progress.note(self.store.trouble)
        return runs

    def score(self, plan: "Plan", fitted: "list[StrategyRun]", progress: "Progress") -> DatasetRun:
        """Score these runs, beside the rows of other strategies that the store holds by now."""
        from harness.record import build_results
        from harness.run.cache import versions
        from harness.run.out_of_fold import out_of_fold
        from harness.run.runner import earlier_run, run_plan
        from harness.score.holdout import contenders, with_holdout

        names = {run.spec.name for run in fitted}
        others = [] if self._alone else [s for s in self._specs_now() if s.name not in names]
        runs = [*fitted, *filter(None, (earlier_run(plan, spec, self.store) for spec in others))]
        oof = out_of_fold(plan, runs, self._own_metrics)
        results = build_results(
            plan.dataset, self.options, oof,
            folds_sha256=plan.folds_digest,
            versions=versions({package for run in runs for package in run.spec.packages}),
            selection=_selection_words(runs, len(runs) == len(self.collection.specs)),
            split_reason=plan.dataset.split_reason,
        )  # fmt: skip
        if plan.holdout is not None and (leading := contenders(results)):
            specs = [run.spec for run in runs if run.spec.name in leading]
            refitted = run_plan(plan.holdout, specs, self.store, self.pool, progress)
            held = out_of_fold(plan.holdout, refitted, self._own_metrics)
            results = with_holdout(results, held, self.options.only(ScoreOptions))
        return DatasetRun(plan, runs, oof, results)

    def remember_failures(self, results: list[DatasetRun]) -> None:
        """Note what failed, for --lf."""
        runs = [run for result in results for run in result.runs if run.selected]
        failed = {run.spec.file if run.spec.broken else run.spec.name for run in runs if run.failed}
        passed = {n for run in runs if not run.failure for n in (run.spec.name, run.spec.file)}
        self.store.note_failures(failed, passed)

    def _specs_now(self) -> list[StrategySpec]:
        """Every strategy, with any that was written, and perhaps run, since this run began."""
        specs = self.collection.specs
        if strategy_files() != self._files:
            with suppress(UsageError):  # such as a name that is now used twice
                return collect(
                    self._wanted, SelectOptions(all=True), self.fitting, self.pool.first
                ).specs
        return specs

    @cached_property
    def _own_metrics(self) -> "dict[str, CustomMetric]":
        from harness.run.custom_metrics import guarded_metric

        seconds = self.options.timeout or DEFAULT_SECONDS
        return {
            text.rpartition(":")[2]: guarded_metric(
                text, self._functions.get(text), self.pool.apart(), seconds
            )
            for text in self.options.metric
        }


def _selection_words(runs: "list[StrategyRun]", everything: bool) -> list[str]:
    """The words of a command that selects these strategies."""
    away = {run.spec.file for run in runs if str(Path(run.spec.file).parent) != "strategies"}
    names = [run.spec.name for run in runs if run.spec.file not in away and not run.spec.broken]
    return [
        *sorted(file for file in away if file.endswith(".py")),
        *(["--all"] if everything else names),
    ]
