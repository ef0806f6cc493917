"""The work that a worker does. It holds the features, and is sent only training labels."""

import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import Pipeline
from sklearn.tree import DecisionTreeClassifier

from harness.arrays import Ints
from harness.plugins.spec import Spec, strategy_class
from harness.run.outcome import Outcome
from harness.steps.chain import Chain, seed_globals
from harness.steps.resample import Resample
from harness.steps.respond import respond
from harness.steps.search import Search, untuned

MOST_WARNINGS = 10
LOSS_POINTS = 100


@dataclass
class _Held:
    rows: pd.DataFrame = field(default_factory=pd.DataFrame)
    chains: dict[tuple[str, int], Chain] = field(default_factory=dict)


_held = _Held()


def hold(rows: pd.DataFrame) -> None:
    _held.rows = rows
    _held.chains.clear()


def held_rows() -> pd.DataFrame:
    return _held.rows


@contextmanager
def seeded_pipeline(spec: Spec, seed: int, by_value: bool = True) -> Iterator[Any]:
    with strategy_class(spec.ref, by_value) as cls:
        seed_globals(seed)
        # Seeding TensorFlow drops its compiled code, so KerasMLP, which needs no seed, is spared.
        if spec.own_keras and "keras" in sys.modules:
            sys.modules["keras"].utils.set_random_seed(seed)
        yield cls(seed).pipeline()


def _chain(split: str, train: Any, y: Ints, test: Any, seed: int) -> Chain:
    if (split, seed) not in _held.chains:
        _held.chains.clear()
        _held.chains[split, seed] = Chain(_held.rows.iloc[train], y, _held.rows.iloc[test], seed)
    return _held.chains[split, seed]


def fit_fold(
    spec: Spec, seed: int, split: str, train: Ints, y: Ints, test: Ints, scheme: dict[str, Any]
) -> Outcome:
    """Fit on the `train` rows and answer for the `test` rows. `scheme` is for a search's folds."""
    with seeded_pipeline(spec, seed) as pipeline, _noting_warnings() as warned:
        *head, model = pipeline.named_steps.values()
        stage = _chain(split, train, y, test, seed).run(head, spec.key)
        start = time.perf_counter()
        # A tree sorts float32 columns, which is a sixth quicker when each lies together.
        X = np.asfortranarray(stage.X, "f4") if type(model) is DecisionTreeClassifier else stage.X
        model.fit(X, stage.y, **(scheme if isinstance(model, Search) else {}))
        fitted = time.perf_counter()
        if isinstance(model, Search):
            answers = respond(model.best_[-1], model.best_[:-1].transform(stage.test))
        else:
            answers = respond(model, stage.test)
        scores, labels, probabilities = answers
        if scores.min() == scores.max():
            warnings.warn("The scores are constant: the model tells no rows apart.", stacklevel=1)
        facts = {
            "fit_seconds": stage.seconds + fitted - start,
            "score_seconds": time.perf_counter() - fitted,
            "before": np.bincount(y).tolist(),
            "after": np.bincount(stage.y).tolist(),
            **_learnt(model),
            "warnings": warned,
        }
    return Outcome(scores, labels, probabilities, facts=facts)


def fit_leaky(spec: Spec, seed: int, y: Ints, folds: int, fold: int) -> Outcome:
    """The mistake that the harness exists to prevent: resample every row, and only then split.

    A strategy with a grid is fitted with its model's own parameters.
    """
    with seeded_pipeline(spec, seed) as pipeline, warnings.catch_warnings(action="ignore"):
        *head, model = untuned(pipeline).named_steps.values()
        stage = _chain("all", slice(None), y, slice(1), seed).run(head, spec.key)
        splits = StratifiedKFold(folds, shuffle=True, random_state=seed).split(stage.X, stage.y)
        train, test = list(splits)[fold]
        model.fit(stage.X[train], stage.y[train])
        return replace(Outcome(*respond(model, stage.X[test])[:2]), truth=stage.y[test] == 1)


def _learnt(model: Any) -> dict[str, Any]:
    facts: dict[str, Any] = {}
    if isinstance(model, Search):
        facts["params"] = {key: _plain(value) for key, value in model.best_params_.items()}
        samplers = [step for step in model.best_.named_steps.values() if isinstance(step, Resample)]
        if samplers:
            facts["after"] = samplers[-1].counts_
        model = model.best_[-1]
    while isinstance(model, Pipeline):
        model = model[-1]
    history = getattr(model, "loss_curve_", getattr(model, "loss_history_", None))
    if isinstance(history, list | np.ndarray) and np.ndim(history) == 1 and len(history) > 1:
        steps = np.unique(np.linspace(0, len(history) - 1, LOSS_POINTS).astype(int)).tolist()
        facts["loss"] = [
            [step, float(history[step])] for step in steps if np.isfinite(history[step])
        ]
    return facts


def _plain(value: Any) -> Any:
    """A parameter as strict JSON can hold it."""
    value = value.item() if isinstance(value, np.generic) else value
    simple = np.isfinite(value) if isinstance(value, float) else isinstance(value, int | str | None)
    return value if simple else " ".join(repr(value).split())


@contextmanager
def _noting_warnings() -> Iterator[list[str]]:
    """Keep each distinct warning, and print it too, for the report of a failure."""
    texts: list[str] = []

    def note(message: Any, category: type[Warning], *_: Any, **__: Any) -> None:
        text = f"{category.__name__}: {' '.join(str(message).split())[:400]}"
        if text not in texts and len(texts) < MOST_WARNINGS:
            texts.append(text)
            print(text, file=sys.stderr)

    with warnings.catch_warnings(action="always"):
        warnings.simplefilter("ignore", ResourceWarning)
        warnings.showwarning = note
        yield texts
