"""Fit the steps before the model once, for every pipeline that starts with the same ones."""

import random
import time
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from harness.fingerprint import fingerprint


@dataclass(frozen=True)
class Stage:
    """The training rows and the test rows after the `fitted` steps, and what those cost."""

    X: Any
    y: Any
    test: Any
    fitted: tuple[Any, ...] = ()
    seconds: float = 0.0
    warned: tuple[warnings.WarningMessage, ...] = ()


class Chain:
    """One split of the rows, and the stages of the last pipeline that ran on it."""

    def __init__(self, X: pd.DataFrame, y: Any, test: pd.DataFrame, seed: int) -> None:
        self._start = Stage(X, _frozen(y), test)
        self._seed = seed
        self._stages: list[tuple[str, Stage]] = []

    def run(self, steps: list[Any], owner: str) -> Stage:
        """The stage after `steps`. One with a user's code in it is shared only within `owner`."""
        stage = self._start
        for depth, step in enumerate(steps):
            mark = fingerprint(step)
            key = mark.digest + ("" if mark.complete else owner)
            if depth >= len(self._stages) or self._stages[depth][0] != key:
                del self._stages[depth:]
                seed_globals(self._seed)
                self._stages.append((key, _advance(stage, step)))
            stage = self._stages[depth][1]
        for warning in stage.warned:
            warnings.warn(warning.message, stacklevel=1)
        seed_globals(self._seed)
        return stage


def seed_globals(seed: int) -> None:
    """Code that draws from the global generators must not depend on what ran before it."""
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002


def _advance(stage: Stage, step: Any) -> Stage:
    start = time.perf_counter()
    X, y, test = _own_view(stage.X), stage.y, stage.test
    with warnings.catch_warnings(record=True) as warned:
        if hasattr(step, "fit_resample"):
            X, y = step.fit_resample(X, y)
        else:
            X, test = step.fit_transform(X, y), step.transform(_own_view(test))
    if len(np.unique(y)) < 2:
        raise ValueError("The sampler left only one class to train on.")
    seconds = stage.seconds + time.perf_counter() - start
    fitted = (*stage.fitted, step)
    return Stage(_frozen(X), _frozen(y), _frozen(test), fitted, seconds, (*stage.warned, *warned))


def _own_view(rows: Any) -> Any:
    return rows.copy(deep=False) if isinstance(rows, pd.DataFrame) else rows


def _frozen(rows: Any) -> Any:
    """Shared rows, over memory that no flag can make writable again."""
    if isinstance(rows, pd.DataFrame) and "levels" in rows.attrs:
        frame = pd.DataFrame(_frozen(rows.to_numpy()), columns=rows.columns, copy=False)
        frame.attrs = rows.attrs
        return frame
    if not isinstance(rows, np.ndarray) or rows.dtype.hasobject:
        return rows
    base: Any = rows
    while isinstance(base, np.ndarray):
        base = base.base
    if isinstance(base, bytes):
        return rows
    return np.frombuffer(rows.tobytes(), rows.dtype).reshape(rows.shape)
