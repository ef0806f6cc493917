"""The fits that a strategy needs on a data set, each with its key in the store."""

import hashlib
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from harness.arrays import Floats, Ints, stratified_sample
from harness.data.dataset import Dataset
from harness.data.schema import MOST_LEVELS, kind_of
from harness.data.splits import Fold, SplitRules
from harness.data.times import as_numbers
from harness.description import Failure
from harness.errors import nearest
from harness.options import DEFAULT_SECONDS, FitOptions
from harness.plugins.spec import StrategySpec
from harness.run import costs
from harness.run.cache import FitResult, keras_settings, versions
from harness.run.table import SharedTable
from harness.run.tasks import (
    Call,
    Fit,
    FitForExport,
    FitLeaky,
    PickledPipeline,
    Task,
    TrainSplit,
    Value,
)

CURVE_SHARES = (0.1, 0.25, 0.5, 1.0)
LEAK_FOLDS = 5  # if the run's own folds are fewer than two

Kind = Literal["fold", "curve", "leak", "explain"]


@dataclass(frozen=True, eq=False)
class Job:
    """One fit, on fold `number`. Jobs of one `split` can share stages."""

    spec: StrategySpec
    kind: Kind
    number: int
    split: str
    key: str
    seconds: float
    memory: int
    call: Callable[[], Call[FitResult]]
    share: float = 1.0


def heavy_import(spec: StrategySpec) -> str:
    """A library that takes seconds to import, which must not count against the time limit."""
    if spec.alters or not spec.packages & {"keras", "tensorflow"}:
        return ""
    return "keras" if spec.own_keras else "harness.models.keras.network"


def timed_call(
    task: Task[Value], spec: StrategySpec, fitting: FitOptions, table: SharedTable | None = None
) -> Call[Value]:
    """A strategy's task, under the limit that applies to it."""
    seconds = fitting.timeout or spec.timeout or DEFAULT_SECONDS
    return Call(task, seconds, table, heavy_import(spec), spec.alters)


def _hashed(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


@dataclass(frozen=True)
class Plan:
    """A data set and its folds, and the plan for its `holdout`."""

    dataset: Dataset
    rules: SplitRules
    folds: list[Fold]
    fitting: FitOptions
    holdout: "Plan | None" = None

    @cached_property
    def table(self) -> SharedTable:
        return SharedTable(self.dataset.digest, self.dataset.X)

    def share_table(self) -> None:
        """Have the data set and the workers use one copy of the features."""
        self.table.map()
        self.dataset.move_features(self.table.frame)

    @cached_property
    def folds_digest(self) -> str:
        return hashlib.sha256("".join(fold.digest for fold in self.folds).encode()).hexdigest()

    @property
    def leak_folds(self) -> int:
        count = sum(fold.repeat == 0 for fold in self.folds)
        return count if count > 1 else LEAK_FOLDS

    def refusal(self, spec: StrategySpec) -> Failure | None:
        """Why the strategy cannot run on this data, if that is plain before any fit."""
        if spec.failure or spec.weight is None:
            return spec.failure
        columns = {**self.dataset.X, **self.dataset.aside}
        numeric = [str(name) for name, v in columns.items() if kind_of(v) in ("number", "flag")]
        text = f"`weight` names no column of numbers. {nearest(spec.weight, numeric)}"
        return None if spec.weight in numeric else Failure("failed", text)

    def row_key(self, spec: StrategySpec) -> str:
        """It stands for the strategy's row on these folds."""
        return self._key(spec, spec.name, self.folds_digest)

    def jobs(self, spec: StrategySpec) -> Iterator[Job]:
        """Every fit that the options ask for."""
        fitting, folds = self.fitting, range(len(self.folds))
        yield from (self._fit(spec, "fold", number) for number in folds)
        if fitting.learning_curves:
            yield from (self._fit(spec, "curve", n, share) for share in CURVE_SHARES for n in folds)
        if fitting.show_leak and spec.resamples:
            yield from (self._leak(spec, number) for number in range(self.leak_folds))
        if fitting.explain:
            yield from (self._fit(spec, "explain", number) for number in folds)

    def train_split(self, spec: StrategySpec, key: str, rows: Ints) -> TrainSplit:
        """What a fit on these rows is sent."""
        rules = self.rules.among(rows) if spec.splits_again else SplitRules()
        weights = None if spec.weight is None else self._weights(spec.weight)[rows]
        return TrainSplit(key, rows, self.dataset.y[rows].astype(np.int8), rules, weights)

    def export_task(self, spec: StrategySpec, rows: Ints) -> Call[PickledPipeline]:
        """The task that fits a strategy on these rows, and returns its pickled pipeline."""
        self.share_table()
        split = self.train_split(spec, "keep", rows)
        task = FitForExport(spec.locator, spec.place, spec, self.fitting.seed, split)
        return timed_call(task, spec, self.fitting, self.table)

    def curve_rows(self, number: int, share: float) -> tuple[Ints, Ints]:
        """A share of a fold's training rows, and as many of those as the fold has test rows."""
        train = self._part(self.folds[number].train, share)
        return train, self._part(train, self.folds[number].sizes[1] / len(train))

    def _fit(self, spec: StrategySpec, kind: Kind, number: int, share: float = 1.0) -> Job:
        fold = self.folds[number]
        split = fold.digest + f"/{share}" * (kind == "curve")

        def call() -> Call[FitResult]:
            train, test = fold.train, fold.test
            if kind == "curve":  # it answers for the test rows, and then for some training rows
                train, seen = self.curve_rows(number, share)
                test = np.concatenate([test, seen])
            train_split, seed = self.train_split(spec, split, train), self.fitting.seed
            task = Fit(spec.locator, spec.place, spec, seed, train_split, test, kind == "explain")
            return timed_call(task, spec, self.fitting, self.table)

        key = self._key(spec, kind, split, self._rules_digest if spec.splits_again else "")
        return Job(spec, kind, number, split, key, *self._costs(spec, fold, share), call, share)

    def _leak(self, spec: StrategySpec, number: int) -> Job:
        def call() -> Call[FitResult]:
            train_split = self.train_split(spec, "all", np.arange(len(self.dataset.y)))
            arguments = spec, self.fitting.seed, train_split, self.leak_folds, number
            task = FitLeaky(spec.locator, spec.place, *arguments)
            return timed_call(task, spec, self.fitting, self.table)

        key = self._key(spec, "leak", self.leak_folds, number)
        return Job(spec, "leak", number, "all", key, *self._costs(spec, self.folds[0], 1), call)

    def _key(self, spec: StrategySpec, *particulars: Any) -> str:
        weights = None
        if spec.weight is not None and self.refusal(spec) is None:
            weights = hashlib.sha256(self._weights(spec.weight).tobytes()).hexdigest()
        keras = keras_settings() if "keras" in spec.packages else None
        data, seed = self.dataset.digest, self.fitting.seed
        return _hashed(spec.key, versions(spec.packages), keras, data, weights, seed, particulars)

    def _weights(self, name: str) -> Floats:
        return as_numbers(self.dataset.column(name))

    def _costs(self, spec: StrategySpec, fold: Fold, share: float) -> tuple[float, int]:
        rows = int(fold.sizes[0] * share)
        size = costs.FoldSize(rows, int(self._rate * rows), fold.sizes[1], self._width)
        return costs.seconds(spec.workload, size), costs.memory(spec.workload, size)

    @cached_property
    def _rate(self) -> float:
        return float(self.dataset.y.mean())

    @cached_property
    def _width(self) -> int:
        """About how many columns the default preparation gives."""
        levels = (len(getattr(dtype, "categories", [0])) for dtype in self.dataset.X.dtypes)
        return sum(count if count <= MOST_LEVELS else 1 for count in levels)

    @cached_property
    def _rules_digest(self) -> str:
        values = vars(self.rules).values()
        written = (b"" if value is None else np.asarray(value).tobytes() for value in values)
        return hashlib.sha256(b"/".join(written)).hexdigest()

    def _part(self, rows: Ints, share: float) -> Ints:
        y = self.dataset.y[rows]
        negatives, positives = np.ceil(share * np.bincount(y)).astype(int)
        return rows[stratified_sample(y, (negatives, positives), self.fitting.seed)]
