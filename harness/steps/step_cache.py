"""Fit the steps before the model once, for every pipeline that starts with the same ones."""

import random
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from imblearn.under_sampling import RandomUnderSampler
from scipy import sparse

from harness.arrays import Ints
from harness.errors import StrategyError
from harness.steps.fingerprint import fingerprint
from harness.steps.prepare import LAYOUT, DefaultPreparation, LazyRows
from harness.steps.resample import SamplerStep
from harness.steps.wrappers import fit_transform


@dataclass(frozen=True)
class ReusePolicy:
    """When a fitted step may stand in for an equal one.

    Attributes:
        own_code: For a step that holds the user's code, a key for that code, or None.
        state: A digest of that code's variables. A step that changes them is not shared.
        shortcuts: Whether the libraries are known to be unpatched.
        reads: What this fit has read so far.
        inherit: Takes what a shared step read when it was fitted, as this fit's own.
    """

    own_code: Callable[[Any], str | None] = lambda step: None
    state: Callable[[], str] = str
    shortcuts: bool = True
    reads: Callable[[], dict[str, str]] = dict
    inherit: Callable[[dict[str, str]], None] = lambda reads: None


@dataclass
class FittedStep:
    """The training rows and the `others`, after a fitted `step`, and what all so far has cost.

    `indices` says where a sampler took its rows from.
    """

    rows: Any
    y: Ints
    others: list[Any]
    step: Any = None
    indices: Ints | None = None
    seconds: float = 0.0
    warned: list[warnings.WarningMessage] = field(default_factory=list)
    reads: dict[str, str] = field(default_factory=dict)
    key: str | None = None

    @property
    def X(self) -> Any:
        """The training rows, which the caller cannot change for anyone else."""
        if isinstance(self.rows, LazyRows):
            self.rows = _frozen(self.rows.build())
        return own_view(self.rows)


class StepCache:
    """Training rows of a table, other rows to transform, and the last pipeline's stages."""

    def __init__(
        self, table: pd.DataFrame, train: Ints, y: Ints, others: list[Ints], seed: int
    ) -> None:
        self._table, self._train, self._others = table, train, others
        self._y, self._seed = _frozen(y), seed
        self._stages: list[FittedStep] = []

    def run(self, steps: list[Any], reuse: ReusePolicy) -> list[FittedStep]:
        """The stage after each step. With no steps, there is one for the rows as they are."""
        for depth, step in enumerate(steps):
            mark = fingerprint(step)
            code = "" if mark.complete else reuse.own_code(step)
            key = None if code is None or not reuse.shortcuts else mark.digest + code
            if key is not None and depth < len(self._stages) and self._stages[depth].key == key:
                reuse.inherit(self._stages[depth].reads)
                continue
            del self._stages[depth:]
            state, read = "" if mark.complete else reuse.state(), reuse.reads()
            seed_globals(self._seed)
            self._stages.append(self._timed(step, reuse.shortcuts))
            self._stages[-1].reads = dict(reuse.reads().items() - read.items())
            if mark.complete or state == reuse.state():
                self._stages[-1].key = key
        stages = self._stages[: len(steps)] or [self._start()]
        for warning in (warning for stage in stages for warning in stage.warned):
            warnings.warn_explicit(
                warning.message, warning.category, warning.filename, warning.lineno
            )
        seed_globals(self._seed)
        return stages

    def _start(self) -> FittedStep:
        others = [self._table.iloc[rows] for rows in self._others]
        return FittedStep(self._table.iloc[self._train], self._y, others)

    def _timed(self, step: Any, shortcuts: bool) -> FittedStep:
        start, before = time.perf_counter(), self._stages[-1] if self._stages else None
        with warnings.catch_warnings(record=True) as warned:
            if before is None and type(step) is DefaultPreparation:
                rows = step.learn(self._table, self._y, self._train)
                others = [step.pending(self._table, each).build() for each in self._others]
                stage = FittedStep(rows, self._y, others)
            else:
                stage = _advance(before or self._start(), step, shortcuts)
        stage.rows, stage.y = _frozen(stage.rows), _frozen(stage.y)
        stage.others = [_frozen(rows) for rows in stage.others]
        stage.step, stage.warned = step, warned
        stage.seconds = time.perf_counter() - start + (before.seconds if before else 0)
        return stage


def seed_globals(seed: int) -> None:
    """Code that draws from the global generators must not depend on what ran before it."""
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002


def _advance(stage: FittedStep, step: Any, shortcuts: bool) -> FittedStep:
    if not hasattr(step, "fit_resample"):
        X = fit_transform(step, stage.X, stage.y)
        return FittedStep(X, stage.y, [step.transform(own_view(rows)) for rows in stage.others])
    if not isinstance(step, SamplerStep):
        X, y = step.fit_resample(stage.X, stage.y)
        indices = getattr(step, "sample_indices_", None)
    elif shortcuts and isinstance(stage.rows, LazyRows) and _ignores_values(step):
        _, y, indices = step.resampled(np.zeros((len(stage.y), 1), np.int8), stage.y)
        X = stage.rows.build(indices)
    else:
        X, y, indices = step.resampled(stage.X, stage.y)
    if not len(y) or np.min(y) == np.max(y):
        raise StrategyError("The sampler left only one class to train on.")
    return FittedStep(X, np.asarray(y), stage.others, indices=indices)


def _ignores_values(step: SamplerStep) -> bool:
    """Whether it picks by label alone, so that the rows it drops need not be prepared."""
    packaged = type(step.sampler).__module__.startswith(("imblearn.", "harness."))
    return packaged and isinstance(step.sampler, RandomUnderSampler)


def own_view(rows: Any) -> Any:
    """Shared rows as one user's own. An array is frozen, so it needs no copy."""
    if isinstance(rows, pd.DataFrame):
        return rows.copy(deep=False)
    unprotected = sparse.issparse(rows) or (isinstance(rows, np.ndarray) and rows.flags.writeable)
    return rows.copy() if unprotected else rows


def _frozen(rows: Any) -> Any:
    """Shared rows, over memory that no flag can make writable again."""
    if isinstance(rows, pd.DataFrame) and LAYOUT in rows.attrs:
        frame = pd.DataFrame(_frozen(rows.to_numpy()), columns=rows.columns, copy=False)
        frame.attrs = rows.attrs
        return frame
    if not isinstance(rows, np.ndarray) or rows.dtype.kind not in "biuf":
        return rows
    return np.asarray((rows if rows.flags.forc else rows.copy()).data.toreadonly())
