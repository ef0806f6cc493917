"""Fit one strategy of a finished run on all its rows, for a model file."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from harness.data.folds import time_scale_of
from harness.description import Failure
from harness.errors import UsageError, nearest
from harness.formats.model import Manifest, ModelFile, ProbabilityTable
from harness.options import Options, ReadOptions
from harness.plugins.spec import StrategySpec
from harness.predictions import OutOfFold
from harness.run.cache import versions
from harness.run.jobs import Plan, timed_call
from harness.run.tasks import Executor, FitForExport, PickledPipeline
from harness.score.verdict import goal_words
from harness.serving.calibration import calibrate
from harness.session import DatasetRun

KEPT_READING = ("no_header", "sep", "encoding", "sheet")


@dataclass(frozen=True)
class Exported:
    """A model file, a sentence on its threshold, and what else it will need where it runs."""

    file: ModelFile
    summary: str
    needs: list[str]


def export(result: DatasetRun, name: str, options: Options, worker: Executor) -> Exported | Failure:
    """The model of the strategy with this name, at the threshold for the options' goal."""
    runs = {run.spec.name: run for run in result.runs}
    if name not in runs:
        raise UsageError(f"No fitted strategy is called {name!r}. {nearest(name, runs)}")
    if (failure := runs[name].failure) is not None:
        return failure
    spec, record, dataset = runs[name].spec, result.results.run, result.plan.dataset
    row = next(row for row in result.results.passed if row.name == name)
    if (goal := options.goal or record.goal) not in row.goals:
        raise UsageError("--goal cost needs --cost-fp and --cost-fn.")
    advice, aim = row.goals[goal], goal_words(record, goal)
    if advice.exact is None and goal != "cost":
        raise UsageError(f"No threshold of {name} catches a positive at this goal: {aim}.")
    with ThreadPoolExecutor(1) as thread:  # this process would only wait for the fit
        calibration = thread.submit(_calibration, result.oof, name)
        packed = _fit(result.plan.holdout or result.plan, spec, options, worker)
    if isinstance(packed, Failure):
        return packed

    features = [column for column in packed.columns if column in dataset.schema.columns]
    log = dataset.log if len(features) < len(packed.columns) else None
    expected = advice.expected or advice.counts
    manifest = Manifest(
        strategy=name, target=dataset.target, positive=dataset.positive,
        negatives=list(dataset.negatives), threshold=advice.exact, goal=goal,
        expected={key: getattr(expected, key) for key in ("precision", "recall", "f1")},
        calibration=calibration.result(), features=features, log=log,
        schema=dataset.schema.only(dict.fromkeys([*features, *(log.inputs if log else ())])),
        columns=dataset.shape[1], suffix=Path(dataset.origin or "").suffix.lower(),
        reading={k: v for k, v in asdict(options.only(ReadOptions)).items() if k in KEPT_READING},
        data_sha256=dataset.digest, packages=sorted(spec.packages),
        versions=versions(spec.packages),
        modules={module: source.is_package for module, source in packed.sources.items()},
    )  # fmt: skip
    summary = (
        f"the threshold {advice.threshold} ({aim} out of fold). Expect precision "
        f"{expected.precision:.3f} and recall {expected.recall:.3f}."
    )
    needs = [label.partition(":")[2] for label in packed.reads]
    return Exported(ModelFile(manifest, packed.pickled, packed.sources), summary, needs)


def _calibration(oof: OutOfFold, name: str) -> ProbabilityTable:
    folds = next(each.folds for each in oof.strategies if each.about.name == name)
    y = np.concatenate([oof.y[fold.rows] for fold in oof.folds])
    return calibrate(y, np.concatenate([each.scores for each in folds]), folds[0].margin)


def _fit(
    plan: Plan, spec: StrategySpec, options: Options, worker: Executor
) -> PickledPipeline | Failure:
    """Fit on every row, or on the latest if the folds trained on no more."""
    rows, times = np.arange(len(plan.dataset.y)), plan.rules.times
    if times is not None and options.train_span:
        span = time_scale_of(plan.dataset).span(options.train_span, "--train-span")
        rows = rows[times > times.max() - span]
    plan.share_table()
    task = FitForExport(
        spec.locator, spec.place, spec, options.seed, plan.train_split(spec, "keep", rows)
    )
    return worker.run(timed_call(task, spec, plan.fitting, plan.table)).value
