"""Refit one strategy of a finished run on all the rows, and package it as a model file."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from harness.data.folds import time_scale_of
from harness.description import Failure
from harness.errors import UsageError, did_you_mean
from harness.formats.model import CalibrationTable, Manifest, ModelFile
from harness.options import Options
from harness.plugins.spec import StrategySpec
from harness.predictions import OutOfFold
from harness.run.cache import versions
from harness.run.jobs import Plan
from harness.run.protocol import Executor
from harness.run.tasks import PickledPipeline
from harness.score.verdict import describe_goal
from harness.serving.calibration import calibrate
from harness.session import DatasetRun

SAVED_READ_OPTIONS = ("no_header", "sep", "encoding", "sheet")


@dataclass(frozen=True)
class Exported:
    """An exported model, with what to tell the user about it.

    Attributes:
        summary: A sentence on its threshold and the metrics to expect there.
        needs: The files and environment variables that its code reads, which are not in `file`.
    """

    file: ModelFile
    summary: str
    needs: list[str]


def export(result: DatasetRun, name: str, options: Options, worker: Executor) -> Exported | Failure:
    """Refit the strategy with this name, and give it the threshold for the options' goal."""
    runs = {run.spec.name: run for run in result.runs}
    if name not in runs:
        raise UsageError(f"No fitted strategy is called {name!r}. {did_you_mean(name, runs)}")
    if (failure := runs[name].failure) is not None:
        return failure
    spec, record, dataset = runs[name].spec, result.results.run, result.plan.dataset
    scored = next(each for each in result.results.passed if each.name == name)
    if (goal := options.goal or record.goal) not in scored.goals:
        raise UsageError("--goal cost needs --cost-fp and --cost-fn.")
    chosen, goal_text = scored.goals[goal], describe_goal(record, goal)
    if chosen.exact is None and goal != "cost":
        raise UsageError(f"No threshold of {name} catches a positive at this goal: {goal_text}.")
    with ThreadPoolExecutor(1) as thread:  # this process would only wait for the fit
        calibration = thread.submit(_calibration, result.oof, name)
        fitted = _fit(result.plan.holdout or result.plan, spec, options, worker)
    if isinstance(fitted, Failure):
        return fitted

    features = [column for column in fitted.columns if column in dataset.schema.columns]
    log = dataset.log if len(features) < len(fitted.columns) else None
    expected = chosen.expected or chosen.counts
    manifest = Manifest(
        strategy=name, target=dataset.target, positive=dataset.positive,
        negatives=list(dataset.negatives), threshold=chosen.exact, goal=goal,
        expected={key: getattr(expected, key) for key in ("precision", "recall", "f1")},
        calibration=calibration.result(), features=features, log=log,
        schema=dataset.schema.only(dict.fromkeys([*features, *(log.inputs if log else ())])),
        columns=dataset.shape[1], suffix=Path(dataset.origin or "").suffix.lower(),
        reading={option: getattr(options, option) for option in SAVED_READ_OPTIONS},
        data_sha256=dataset.digest, packages=sorted(spec.packages),
        versions=versions(spec.packages),
        modules={module: source.is_package for module, source in fitted.sources.items()},
    )  # fmt: skip
    summary = (
        f"the threshold {chosen.threshold} ({goal_text} out of fold). Expect precision "
        f"{expected.precision:.3f} and recall {expected.recall:.3f}."
    )
    needs = [label.partition(":")[2] for label in fitted.reads]
    return Exported(ModelFile(manifest, fitted.pickled, fitted.sources), summary, needs)


def _calibration(oof: OutOfFold, name: str) -> CalibrationTable:
    folds = next(each.folds for each in oof.strategies if each.about.name == name)
    y = np.concatenate([oof.y[fold.rows] for fold in oof.folds])
    return calibrate(y, np.concatenate([each.scores for each in folds]), folds[0].margin)


def _fit(
    plan: Plan, spec: StrategySpec, options: Options, worker: Executor
) -> PickledPipeline | Failure:
    """Fit on every row, or on the latest `--train-span` as each fold did."""
    rows, times = np.arange(len(plan.dataset.y)), plan.rules.times
    if times is not None and options.train_span:
        span = time_scale_of(plan.dataset).span(options.train_span, "--train-span")
        rows = rows[times > times.max() - span]
    return worker.run(plan.export_task(spec, rows)).value
