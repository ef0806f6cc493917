"""The fits that tasks ask for. This runs in a worker."""

import pickle
import time
import warnings
from dataclasses import replace
from typing import Any

import cloudpickle
import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold
from sklearn.utils import _safe_indexing

from harness.arrays import Floats, Ints
from harness.errors import StrategyWarning
from harness.plugins.loading import PluginContext
from harness.plugins.reads import ABSENT
from harness.predictions import FitInfo, Predictions
from harness.run import fit_info
from harness.run.cache import FitResult
from harness.run.state import WorkerState
from harness.run.tasks import (
    GRID,
    DecisionRegions,
    Fit,
    FitForExport,
    FitInPlane,
    FitLeaky,
    PickledPipeline,
)
from harness.steps.predict import predictions_of, scores_of, transformed
from harness.steps.prepare import DefaultPreparation
from harness.steps.search import search_in, untuned
from harness.steps.training import FitParams, FittedPipeline, FoldTrainer, step_places

TRIAL_ROWS = 20


def _train(
    task: Fit | FitForExport, context: PluginContext, training: FoldTrainer
) -> tuple[Any, FittedPipeline]:
    """The strategy's whole pipeline, fitted."""
    pipeline = context.pipeline(task.seed, task.spec.own_keras)
    context.open_to_subprocesses()
    search, reuse = search_in(pipeline), context.reuse(task.spec.alters)
    fit_params = FitParams(task.train_split.rules, task.train_split.weights)
    if search is None:
        return pipeline, training.fit(pipeline, fit_params, reuse)
    return pipeline, search.train(training, fit_params, reuse)


def fit_and_answer(task: Fit, context: PluginContext, state: WorkerState) -> FitResult:
    """One fold's answers, with the facts of its fit."""
    formatter = fit_info.formatter_for(task.spec)
    with fit_info.noting_warnings(task.place, formatter) as noted:
        pipeline, trained = _train(
            task, context, state.training(task.train_split, task.test, task.seed)
        )
        start = time.perf_counter()
        answers = predictions_of(trained.model, trained.test)
        if answers.scores.min() == answers.scores.max():
            text = "The scores are constant: the model tells no rows apart."
            warnings.warn(text, StrategyWarning, stacklevel=1)
        seconds = time.perf_counter() - start
        permuted = (
            _permuted(trained, state.table.iloc[task.test], task.seed) if task.permute else None
        )
    known = FitInfo(
        trained.seconds, seconds, np.bincount(task.train_split.y).tolist(), trained.counts,
        fit_info.chosen(pipeline, formatter), fit_info.loss_curve(trained.model),
        list(dict.fromkeys(noted.values())), list(noted),
    )  # fmt: skip
    return FitResult(replace(answers, info=known), permuted=permuted)


def _columns_used(trained: FittedPipeline, table: pd.DataFrame) -> list[str]:
    first = trained.pipeline[0]
    return list(first.names_ if trained.pipeline.steps[0][0] == "columns" else table.columns)


def _permuted(trained: FittedPipeline, rows: pd.DataFrame, seed: int) -> Floats:
    """The scores as they are, and then with each column shuffled in turn."""
    head = [steps[number][1] for steps, number in step_places(trained.pipeline)[0]]
    order, used = np.random.default_rng(seed).permutation(len(rows)), _columns_used(trained, rows)
    scores = np.empty((1 + rows.shape[1], len(rows)))
    scores[:] = scores_of(trained.model, transformed(head, rows))
    for place, name in enumerate(rows.columns, 1):
        if name in used:
            shuffled = rows.copy(deep=False)
            shuffled[name] = rows[name].array[order]
            scores[place] = scores_of(trained.model, transformed(head, shuffled))
    return scores


def fit_leaky(task: FitLeaky, context: PluginContext, state: WorkerState) -> FitResult:
    """One fold of resampled rows. A strategy with a grid uses its model's own parameters."""
    with warnings.catch_warnings(action="ignore"):
        places, model = step_places(untuned(context.pipeline(task.seed, task.spec.own_keras)))
        context.open_to_subprocesses()
        head, reuse = [steps[n][1] for steps, n in places], context.reuse(task.spec.alters)
        stage = state.training(task.train_split, None, task.seed).stages(head, reuse)[-1]
        X, y = stage.X, stage.y
        splits = StratifiedKFold(task.folds, shuffle=True, random_state=task.seed).split(y, y)
        train, test = list(splits)[task.fold]
        model.fit(_safe_indexing(X, train), y[train])
        found = predictions_of(model, _safe_indexing(X, test))
    return FitResult(Predictions(found.scores, found.labels, margin=found.margin), truth=y[test])


def fit_to_keep(task: FitForExport, context: PluginContext, state: WorkerState) -> PickledPipeline:
    """The fitted pipeline, once a copy of it has been seen to score."""
    pipeline, trained = _train(task, context, state.training(task.train_split, None, task.seed))
    context.exits.close()  # its modules travel as source, so they are pickled by name
    pickled: bytes = cloudpickle.dumps(pipeline, 5)
    predictions_of(pickle.loads(pickled), state.table.iloc[:TRIAL_ROWS])
    reads = [label for label, digest in context.recorder.reads.items() if digest != ABSENT]
    own = any(module.encode() in pickled for module in context.importer.sources)
    reads = [label for label in reads if own and label.startswith(("file:", "env:"))]
    return PickledPipeline(
        pickled, context.importer.sources, _columns_used(trained, state.table), reads
    )


def draw(task: FitInPlane, context: PluginContext) -> DecisionRegions:
    """The points are prepared already, so only the strategy's samplers and model are used."""
    axes = np.linspace(task.box[0], task.box[1], GRID).T
    grid = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
    with warnings.catch_warnings(action="ignore"):
        places, model = step_places(untuned(context.pipeline(task.seed, task.spec.own_keras)))
        samplers = [steps[n][1] for steps, n in places if hasattr(steps[n][1], "fit_resample")]
        rows: Ints = np.arange(len(task.y))
        training = FoldTrainer(pd.DataFrame(task.points), rows, task.y, None, task.seed)
        stage = training.stages([DefaultPreparation(), *samplers], context.reuse(task.spec.alters))[
            -1
        ]
        points = np.array(stage.X)
        model.fit(points, stage.y)
        return DecisionRegions(points, np.array(stage.y), np.asarray(model.predict(grid)) == 1)
