"""The tasks that a worker can be given, each with the work that it does there.

The parent process builds them, so they import scikit-learn only as they run.
"""

import importlib
import inspect
import pickle
import time
import warnings
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import cloudpickle
import numpy as np
import pandas as pd

from harness._compat import safe_indexing
from harness.arrays import Bools, Floats, Ints, chunks
from harness.description import ParameterFormatter
from harness.errors import StrategyError, StrategyWarning
from harness.options import DEFAULT_SECONDS, FitOptions
from harness.plugins.bundle import ModuleSource
from harness.plugins.recorder import ABSENT
from harness.plugins.spec import StrategySpec
from harness.predictions import FitInfo, Parameter, Predictions
from harness.run.cache import FitResult
from harness.run.protocol import Task, Value
from harness.run.state import SharedTable, TrainSplit, WorkerState
from harness.steps.ensemble import WeightedMean
from harness.steps.history import HistoryFeatures

if TYPE_CHECKING:
    from harness.plugins.loading import PluginContext
    from harness.steps.pipeline import StrategyPipeline
    from harness.steps.training import FittedPipeline

GRID_SIZE = 70  # the points along each side of a plot of decision regions
LOSS_POINTS = 100
CHECKED_ROWS = 20  # the rows that an exported pipeline must score after it is unpickled
SCORED_AT_ONCE = 200_000
STACKED_CELLS = 2_000_000  # the most that `--explain` scores in one call, unless one copy has more


@dataclass(frozen=True)
class StrategyTask(Task[Value]):
    """The base of the tasks that fit a strategy. Call `configured` before running one."""

    spec: StrategySpec
    seed: int

    def configured(self, options: FitOptions, table: SharedTable | None = None) -> Self:
        """A copy that carries the strategy's code, its time limit and the features."""
        spec = self.spec
        return replace(
            self, locator=spec.locator, source_line=spec.source_line, table=table,
            timeout=options.timeout or spec.timeout or DEFAULT_SECONDS,
            preload=spec.slow_import, patches_libraries=spec.patches_libraries,
        )  # fmt: skip

    @property
    def _history_key(self) -> str:
        return f"{self.spec.key}/{self.spec.name}/{self.seed}"

    def _fit(
        self, context: "PluginContext", state: WorkerState, split: TrainSplit, test: Ints | None
    ) -> "tuple[StrategyPipeline, FittedPipeline]":
        """The strategy's fitted pipeline with any grid search, and the pipeline that predicts."""
        from harness.steps.search import get_search
        from harness.steps.training import FitParams

        pipeline = context.pipeline(self.seed, self.spec.calls_keras)
        context.share_with_subprocesses()
        search, reuse = get_search(pipeline), context.reuse_policy(self.patches_libraries)
        state.set_history(pipeline.history, self._history_key, split.log, reuse)
        trainer = state.trainer(split, test, self.seed)
        fit_params = FitParams(split.rules, split.weights)
        if search is None:
            return pipeline, trainer.fit(pipeline, fit_params, reuse)
        return pipeline, search.train(trainer, fit_params, reuse)


@dataclass(frozen=True)
class Fit(StrategyTask[FitResult]):
    """The task that fits a strategy on the training rows and predicts the `test` rows.

    With `permute`, it also makes the scores that permutation importance needs.
    """

    split: TrainSplit
    test: Ints
    permute: bool = False

    def run(self, context: "PluginContext", state: WorkerState) -> FitResult:
        from harness.plugins.tracebacks import recording_warnings
        from harness.steps.batch import check_batch_independence
        from harness.steps.predict import predict_all

        formatter = ParameterFormatter(self.spec.description.source, self.spec.reads_outside)
        with recording_warnings(self.source_line, formatter) as warned:
            pipeline, fitted = self._fit(context, state, self.split, self.test)
            start = time.perf_counter()
            predictions = predict_all(fitted.model, fitted.test)
            if predictions.scores.min() == predictions.scores.max():
                text = "The scores are constant: the model tells no rows apart."
                warnings.warn(text, StrategyWarning, stacklevel=1)
            seconds, permuted = time.perf_counter() - start, None
            check_batch_independence(fitted, state.X, self.test, predictions.scores)
            if self.permute:
                permuted = _permuted_scores(fitted, state.X.iloc[self.test], self.seed)
        info = FitInfo(
            fitted.seconds, seconds, np.bincount(self.split.y).tolist(), fitted.counts,
            _best_params(pipeline, formatter), _loss_curve(fitted.model),
            list(dict.fromkeys(warned.values())), list(warned),
        )  # fmt: skip
        own = [] if state.own_features is None else list(map(str, state.own_features))
        return FitResult(replace(predictions, info=info), permuted=permuted, own_features=own)


def _columns_used(fitted: "FittedPipeline", X: pd.DataFrame) -> list[str]:
    name, first = fitted.pipeline.steps[0]
    return list(first.names_ if name == "columns" else X.columns)


def _permuted_scores(fitted: "FittedPipeline", X: pd.DataFrame, seed: int) -> Floats:
    """The scores of `X` as it is, and then with each column permuted in turn."""
    from harness.steps.predict import predict_scores, transformed
    from harness.steps.training import step_positions

    preprocessing = [steps[n][1] for steps, n in step_positions(fitted.pipeline)[0]]
    X = X.copy()  # this joins its columns into blocks, from which rows are taken sooner
    rows, used = len(X), set(_columns_used(fitted, X))
    order, scores = np.random.default_rng(seed).permutation(rows), np.empty((1 + X.shape[1], rows))
    scores[:] = predict_scores(fitted.model, transformed(preprocessing, X))
    positions = np.flatnonzero(X.columns.isin(used))
    # A step's overhead grows with the columns, so small copies are stacked and scored in one call.
    for part in chunks(len(positions), max(1, STACKED_CELLS // X.size)):
        stacked = np.tile(np.arange(rows), (len(positions[part]), 1))
        copies = X.copy(deep=False) if len(stacked) == 1 else X.take(stacked.ravel())
        copies.index = pd.RangeIndex(stacked.size)
        for copy, name in enumerate(X.columns[positions[part]]):
            taken = stacked.copy()
            taken[copy] = order
            copies[name] = X[name].array[taken.ravel()]
        found = predict_scores(fitted.model, transformed(preprocessing, copies))
        scores[1 + positions[part]] = found.reshape(-1, rows)
    return scores


def _best_params(
    pipeline: "StrategyPipeline", formatter: ParameterFormatter
) -> dict[str, Parameter] | None:
    """The hyperparameters that a grid search chose, in a form that may be published."""
    from harness.steps.estimators import walk
    from harness.steps.search import get_search

    if (search := get_search(pipeline)) is None:
        return None
    formatter.allow_documented(*walk(search.pipeline))
    return {k: formatter.json_value(v, k in search.drawn) for k, v in search.best_params_.items()}


def _loss_curve(model: object) -> list[list[float]] | None:
    """Evenly spaced (step, loss) pairs, if the model keeps its losses."""
    from harness.plugins.describe import final_estimator

    model = final_estimator(model)
    losses = getattr(model, "loss_curve_", getattr(model, "loss_history_", None))
    if not (isinstance(losses, list | np.ndarray) and np.ndim(losses) == 1 and len(losses) > 1):
        return None
    steps = np.unique(np.linspace(0, len(losses) - 1, LOSS_POINTS).astype(int)).tolist()
    return [[step, float(losses[step])] for step in steps if np.isfinite(losses[step])]


@dataclass(frozen=True)
class FitLeaky(StrategyTask[FitResult]):
    """The task behind `--show-leak`: it resamples all rows, and only then takes one `fold`.

    That is the mistake that the harness exists to prevent. No grid is searched.
    """

    split: TrainSplit
    n_folds: int
    fold: int

    def run(self, context: "PluginContext", state: WorkerState) -> FitResult:
        from sklearn.model_selection import StratifiedKFold

        from harness.steps.predict import predict_all

        with warnings.catch_warnings(action="ignore"):
            preprocessing, model = context.untuned_steps(self.seed, self.spec.calls_keras)
            context.share_with_subprocesses()
            reuse = context.reuse_policy(self.patches_libraries)
            history = context.pipeline(self.seed, False).history if self.spec.has_history else None
            state.set_history(history, self._history_key, self.split.log, reuse)
            trainer = state.trainer(self.split, None, self.seed)
            resampled = trainer.fit_steps(preprocessing, reuse)[-1]
            X, y = resampled.X, resampled.y
            cv = StratifiedKFold(self.n_folds, shuffle=True, random_state=self.seed)
            train, test = list(cv.split(y, y))[self.fold]
            model.fit(safe_indexing(X, train), y[train])
            found = predict_all(model, safe_indexing(X, test))
        return FitResult(Predictions(found.scores, found.labels, margin=found.margin), y[test])


@dataclass(frozen=True)
class PickledPipeline:
    """A fitted pipeline as bytes, with the user's modules and the `columns` that it needs.

    `reads` lists the files and environment variables that the user's code in it read.
    `packages` are the libraries that it needs. `scores` are those of the unpickled pipeline.
    `own_features` holds the values of its `history_features`, for every row.
    """

    pickled: bytes
    sources: dict[str, ModuleSource]
    columns: list[str]
    reads: list[str]
    packages: frozenset[str]
    scores: Floats
    own_features: pd.DataFrame | None = None


@dataclass(frozen=True)
class FitForExport(StrategyTask[PickledPipeline]):
    """The task that fits a strategy, pickles it, and has the unpickled copy score some rows."""

    split: TrainSplit
    scored: Ints

    def run(self, context: "PluginContext", state: WorkerState) -> PickledPipeline:
        from harness.steps.predict import predict_all, predict_scores

        pipeline, fitted = self._fit(context, state, self.split, None)
        context.cleanup.close()  # the user's modules are saved as source, so pickle them by name
        pickled: bytes = cloudpickle.dumps(pipeline, 5)
        copy, scores = pickle.loads(pickled), np.empty(len(self.scored))
        predict_all(copy, state.X.iloc[:CHECKED_ROWS])
        for part in chunks(len(scores), SCORED_AT_ONCE):
            scores[part] = predict_scores(copy, state.X.iloc[self.scored[part]])
        sources = context.importer.sources
        has_user_code = any(module.encode() in pickled for module in sources)
        reads = [
            label
            for label, digest in context.recorder.reads.items()
            if has_user_code and digest != ABSENT and label.startswith(("file:", "env:"))
        ]
        columns = _columns_used(fitted, state.X)
        return PickledPipeline(
            pickled, sources, columns, reads, self.spec.packages, scores, state.own_features
        )


@dataclass(frozen=True)
class JoinMembers(Task[bytes]):
    """The task that joins an ensemble's pickled `members` into one pickled pipeline."""

    members: dict[str, bytes]
    mean: WeightedMean
    rows: pd.DataFrame  # a few to score, with every member's history features

    def run(self, context: "PluginContext", state: WorkerState) -> bytes:
        from harness.ensemble import EnsembleClassifier
        from harness.steps.pipeline import StrategyPipeline
        from harness.steps.predict import predict_all

        members = {name: pickle.loads(each) for name, each in self.members.items()}
        model = EnsembleClassifier.of_fitted(members, self.mean)
        history = HistoryFeatures.union(each.history for each in members.values())
        pickled: bytes = cloudpickle.dumps(StrategyPipeline([("model", model)], history=history), 5)
        predict_all(pickle.loads(pickled), self.rows)
        return pickled


@dataclass(frozen=True)
class DecisionRegions:
    """Two-dimensional `points` after resampling, and the model's `alerts` on a square grid."""

    points: Floats
    y: Ints
    alerts: Bools


@dataclass(frozen=True)
class FitDecisionRegions(StrategyTask[DecisionRegions]):
    """The task that fits on two-dimensional `points`, and predicts a grid that covers `box`.

    The points are preprocessed already, so only the strategy's samplers and model are used.
    """

    points: Floats
    y: Ints
    box: Floats

    def run(self, context: "PluginContext", state: WorkerState) -> DecisionRegions:
        from harness.steps.prepare import DefaultPreparation
        from harness.steps.training import FoldTrainer

        axes = np.linspace(self.box[0], self.box[1], GRID_SIZE).T
        grid = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
        with warnings.catch_warnings(action="ignore"):
            preprocessing, model = context.untuned_steps(self.seed, self.spec.calls_keras)
            samplers = [step for step in preprocessing if hasattr(step, "fit_resample")]
            steps = [DefaultPreparation(), *samplers]
            rows: Ints = np.arange(len(self.y))
            trainer = FoldTrainer(pd.DataFrame(self.points), rows, self.y, None, self.seed)
            resampled = trainer.fit_steps(steps, context.reuse_policy(self.patches_libraries))[-1]
            points = np.array(resampled.X)
            model.fit(points, resampled.y)
            alerts = np.asarray(model.predict(grid)) == 1
        return DecisionRegions(points, np.array(resampled.y), alerts)


@dataclass(frozen=True)
class ComputeMetric(Task[Floats]):
    """The task that computes a custom metric on all rows, then without each block of rows.

    `arrays` holds the labels, the scores and each row's block. Without them, the metric is only
    loaded. If it is `weighted`, the rows' weights follow, and are passed as `sample_weight`. It
    sees test labels, so it must run in a worker that never fits.
    """

    module: str
    function: str
    arrays: tuple[Ints, Floats, Ints, *tuple[Floats, ...]] | None = None
    weighted: bool = False

    def run(self, context: "PluginContext", state: WorkerState) -> Floats:
        if self.locator.pickled:
            metric = pickle.loads(self.locator.pickled)
        else:
            metric = getattr(importlib.import_module(self.module), self.function)
        if not callable(metric):
            raise StrategyError("It is not a function.")
        if self.weighted and "sample_weight" not in inspect.signature(metric).parameters:
            raise StrategyError(
                "With --weight it must take a sample_weight argument, as scikit-learn's metrics "
                "do. Otherwise it would measure the sample, and not the population."
            )
        if self.arrays is None:
            return np.empty(0)
        y, scores, blocks, *weights = self.arrays
        parts = [np.ones(len(y), bool), *(blocks != n for n in range(blocks.max() + 1))]
        np.random.seed(0)  # noqa: NPY002
        keywords = ({"sample_weight": weights[0][part]} if weights else {} for part in parts)
        calls = zip(parts, keywords, strict=True)
        values = np.array([float(metric(y[part], scores[part], **more)) for part, more in calls])
        if not np.isfinite(values[0]):
            raise StrategyError("It returned NaN or infinity.")
        return np.where(np.isfinite(values), values, values[0])
