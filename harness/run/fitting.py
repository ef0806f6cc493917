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
from harness.outcomes import Answers, FitFacts
from harness.plugins.loading import Visit
from harness.plugins.reads import ABSENT
from harness.run import facts
from harness.run.bench import Bench
from harness.run.sketch import GRID, Sketch
from harness.run.store import Outcome
from harness.run.tasks import Draw, Fit, FitLeaky, FitToKeep, Packed
from harness.steps.answers import answers_of, scores_of, transformed
from harness.steps.prepare import Prepare
from harness.steps.search import search_in, untuned
from harness.steps.training import Guidance, Trained, Training, step_places

TRIAL_ROWS = 20


def _train(task: Fit | FitToKeep, visit: Visit, training: Training) -> tuple[Any, Trained]:
    """The strategy's whole pipeline, fitted."""
    pipeline = visit.pipeline(task.seed, task.spec.own_keras)
    visit.open_to_subprocesses()
    search, sharing = search_in(pipeline), visit.sharing(task.spec.alters)
    guidance = Guidance(task.lesson.rules, task.lesson.weights)
    if search is None:
        return pipeline, training.fit(pipeline, guidance, sharing)
    return pipeline, search.train(training, guidance, sharing)


def fit_and_answer(task: Fit, visit: Visit, bench: Bench) -> Outcome:
    """One fold's answers, with the facts of its fit."""
    speller = facts.speller_for(task.spec)
    with facts.noting_warnings(task.place, speller) as noted:
        pipeline, trained = _train(task, visit, bench.training(task.lesson, task.test, task.seed))
        start = time.perf_counter()
        answers = answers_of(trained.model, trained.test)
        if answers.scores.min() == answers.scores.max():
            text = "The scores are constant: the model tells no rows apart."
            warnings.warn(text, StrategyWarning, stacklevel=1)
        seconds = time.perf_counter() - start
        permuted = (
            _permuted(trained, bench.table.iloc[task.test], task.seed) if task.permute else None
        )
    known = FitFacts(
        trained.seconds, seconds, np.bincount(task.lesson.y).tolist(), trained.counts,
        facts.chosen(pipeline, speller), facts.loss_curve(trained.model),
        list(dict.fromkeys(noted.values())), list(noted),
    )  # fmt: skip
    return Outcome(replace(answers, facts=known), permuted=permuted)


def _columns_used(trained: Trained, table: pd.DataFrame) -> list[str]:
    first = trained.pipeline[0]
    return list(first.names_ if trained.pipeline.steps[0][0] == "columns" else table.columns)


def _permuted(trained: Trained, rows: pd.DataFrame, seed: int) -> Floats:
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


def fit_leaky(task: FitLeaky, visit: Visit, bench: Bench) -> Outcome:
    """One fold of resampled rows. A strategy with a grid uses its model's own parameters."""
    with warnings.catch_warnings(action="ignore"):
        places, model = step_places(untuned(visit.pipeline(task.seed, task.spec.own_keras)))
        visit.open_to_subprocesses()
        head, sharing = [steps[n][1] for steps, n in places], visit.sharing(task.spec.alters)
        stage = bench.training(task.lesson, None, task.seed).stages(head, sharing)[-1]
        X, y = stage.X, stage.y
        splits = StratifiedKFold(task.folds, shuffle=True, random_state=task.seed).split(y, y)
        train, test = list(splits)[task.fold]
        model.fit(_safe_indexing(X, train), y[train])
        found = answers_of(model, _safe_indexing(X, test))
    return Outcome(Answers(found.scores, found.labels, margin=found.margin), truth=y[test])


def fit_to_keep(task: FitToKeep, visit: Visit, bench: Bench) -> Packed:
    """The fitted pipeline, once a copy of it has been seen to score."""
    pipeline, trained = _train(task, visit, bench.training(task.lesson, None, task.seed))
    visit.exits.close()  # its modules travel as source, so they are pickled by name
    pickled: bytes = cloudpickle.dumps(pipeline, 5)
    answers_of(pickle.loads(pickled), bench.table.iloc[:TRIAL_ROWS])
    reads = [label for label, digest in visit.recorder.reads.items() if digest != ABSENT]
    own = any(module.encode() in pickled for module in visit.importer.sources)
    reads = [label for label in reads if own and label.startswith(("file:", "env:"))]
    return Packed(pickled, visit.importer.sources, _columns_used(trained, bench.table), reads)


def draw(task: Draw, visit: Visit) -> Sketch:
    """The points are prepared already, so only the strategy's samplers and model are used."""
    axes = np.linspace(task.box[0], task.box[1], GRID).T
    grid = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
    with warnings.catch_warnings(action="ignore"):
        places, model = step_places(untuned(visit.pipeline(task.seed, task.spec.own_keras)))
        samplers = [steps[n][1] for steps, n in places if hasattr(steps[n][1], "fit_resample")]
        rows: Ints = np.arange(len(task.y))
        training = Training(pd.DataFrame(task.points), rows, task.y, None, task.seed)
        stage = training.stages([Prepare(), *samplers], visit.sharing(task.spec.alters))[-1]
        points = np.array(stage.X)
        model.fit(points, stage.y)
        return Sketch(points, np.array(stage.y), np.asarray(model.predict(grid)) == 1)
