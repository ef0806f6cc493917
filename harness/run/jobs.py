"""The fits that a strategy needs on a data set, each with its cache key and estimated cost."""

import hashlib
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from harness.arrays import Floats, Ints, stratified_sample
from harness.data.dataset import Dataset
from harness.data.schema import MOST_LEVELS, kind_of
from harness.data.splits import Fold, SplitRules
from harness.data.times import as_numbers
from harness.description import Failure
from harness.errors import did_you_mean
from harness.options import FitOptions
from harness.plugins.spec import StrategySpec, Workload
from harness.run.cache import FitResult, keras_settings, versions
from harness.run.protocol import Task
from harness.run.state import SharedTable, TrainSplit
from harness.run.tasks import Fit, FitForExport, FitLeaky
from harness.steps.history import Log

CURVE_SHARES = (0.1, 0.25, 0.5, 1.0)
LEAK_FOLDS = 5  # if the run's own folds are fewer than two

JobKind = Literal["fold", "inner", "curve", "leak", "explain"]


@dataclass(frozen=True, eq=False)
class Job:
    """One planned fit. Its task holds row indices, so it is made only when a worker is free.

    Attributes:
        kind: A plain fold, an ensemble's inner fold, or a fit for `--learning-curves`,
            `--show-leak` or `--explain`.
        number: The fold, from 0.
        split: Jobs with the same value use the same rows, so they can share fitted steps.
        key: The cache key.
        seconds: The estimated time.
        memory: The estimated peak, in bytes.
        share: The share of the training rows that a learning curve's fit uses.
        preparing_seconds: The part of `seconds` that jobs with equal `shared_steps` spend once.
    """

    spec: StrategySpec
    kind: JobKind
    number: int
    split: str
    key: str
    seconds: float
    memory: int
    make_task: Callable[[], Task[FitResult]]
    share: float = 1.0
    preparing_seconds: float = 0.0

    @property
    def shared_steps(self) -> tuple[str, str, str]:
        """Its split, preparation and sampler. A worker reuses those that its last job fitted."""
        return self.split, self.spec.workload.preparation, self.spec.description.sampler.key

    @property
    def is_extra(self) -> bool:
        """Whether its strategy can be ranked without it."""
        return self.kind not in ("fold", "inner")

    @property
    def identity(self) -> tuple[str, str]:
        """What jobs share if one fit serves them all."""
        return self.spec.name, self.key


def _hashed(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


@dataclass(frozen=True)
class Plan:
    """A data set with its folds, from which jobs are made. `holdout` is the holdout's own plan."""

    dataset: Dataset
    rules: SplitRules
    folds: list[Fold]
    fitting: FitOptions
    holdout: "Plan | None" = None
    is_holdout: bool = False

    @cached_property
    def table(self) -> SharedTable:
        return SharedTable(self.dataset.digest, self.dataset.X)

    @cached_property
    def log(self) -> Log | None:
        """What `history_features` needs besides the features, if the data has a time column."""
        return Log.of(self.dataset)

    @cached_property
    def population_weights(self) -> Floats | None:
        """The values of `--weight`, if it was given."""
        column = self.dataset.roles.weight
        return None if column is None else self._weights(column)

    def share_table(self) -> None:
        """Have the data set and the workers use one copy of the features."""
        self.table.memory_map()
        self.dataset.move_features(self.table.frame)

    @cached_property
    def folds_digest(self) -> str:
        return hashlib.sha256("".join(fold.digest for fold in self.folds).encode()).hexdigest()

    @property
    def leak_folds(self) -> int:
        count = sum(fold.repeat == 0 for fold in self.folds)
        return count if count > 1 else LEAK_FOLDS

    def known_failure(self, spec: StrategySpec) -> Failure | None:
        """Why the strategy cannot run on this data, if that is known before any fit."""
        if spec.failure or spec.weight is None:
            return spec.failure
        columns = {**self.dataset.X, **self.dataset.non_features}
        numeric = [str(name) for name, v in columns.items() if kind_of(v) in ("number", "flag")]
        text = f"`weight` names no column of numbers. {did_you_mean(spec.weight, numeric)}"
        return None if spec.weight in numeric else Failure("failed", text)

    def strategy_key(self, spec: StrategySpec, is_member: bool = False) -> str:
        """The cache key of the strategy's last failure on these folds."""
        return self._key(spec, spec.name, self.folds_digest, is_member)

    def jobs(self, spec: StrategySpec) -> Iterator[Job]:
        """Every fit that the options ask for."""
        fitting, folds = self.fitting, list(enumerate(self.folds))
        yield from (self.fit_job(spec, "fold", *each) for each in folds)
        if fitting.learning_curves:
            yield from (
                self.fit_job(spec, "curve", *f, share) for share in CURVE_SHARES for f in folds
            )
        if fitting.show_leak and spec.resamples:
            yield from (self._leak_job(spec, number) for number in range(self.leak_folds))
        if fitting.explain:
            yield from (self.fit_job(spec, "explain", *each) for each in folds)

    def export_task(self, spec: StrategySpec, rows: Ints, scored: Ints) -> FitForExport:
        """The task that fits a strategy on `rows`, pickles it, and scores the rows at `scored`."""
        self.share_table()
        key = hashlib.sha256(rows.tobytes()).hexdigest()
        task = FitForExport(spec, self.fitting.seed, self._train_split(spec, key, rows), scored)
        return task.configured(self.fitting, self.table)

    def curve_rows(self, number: int, share: float) -> tuple[Ints, Ints]:
        """A share of a fold's training rows, and as many of those as the fold has test rows."""
        train = self._subsample(self.folds[number].train, share)
        return train, self._subsample(train, self.folds[number].sizes[1] / len(train))

    def _train_split(self, spec: StrategySpec, key: str, rows: Ints) -> TrainSplit:
        weights = None if spec.weight is None else self._weights(spec.weight)[rows]
        y, log = self.dataset.y[rows].astype(np.int8), self.log if spec.has_history else None
        return TrainSplit(key + self._rules_digest, rows, y, self.rules.subset(rows), weights, log)

    def fit_job(
        self, spec: StrategySpec, kind: JobKind, number: int, fold: Fold, share: float = 1.0
    ) -> Job:
        """The job that fits a strategy on a fold's training rows, and predicts its test rows."""
        split = fold.digest + f"/{share}" * (kind == "curve")

        def make_task() -> Task[FitResult]:
            train, test = fold.train, fold.test
            if kind == "curve":  # predict the test rows, and then some training rows
                train, train_sample = self.curve_rows(number, share)
                test = np.concatenate([test, train_sample])
            train_split = self._train_split(spec, split, train)
            task = Fit(spec, self.fitting.seed, train_split, test, permute=kind == "explain")
            return task.configured(self.fitting, self.table)

        key = self._key(spec, kind, split, self._rules_digest)
        rows = int(share * fold.sizes[0])
        costs = self.costs(spec, rows, fold.sizes[1])
        preparing = _preparing_seconds(spec.workload, rows, self._n_columns)
        return Job(spec, kind, number, split, key, *costs, make_task, share, preparing)

    def _leak_job(self, spec: StrategySpec, number: int) -> Job:
        def make_task() -> Task[FitResult]:
            split = self._train_split(spec, "all", np.arange(len(self.dataset.y)))
            task = FitLeaky(spec, self.fitting.seed, split, self.leak_folds, number)
            return task.configured(self.fitting, self.table)

        key = self._key(spec, "leak", self.leak_folds, number)
        return Job(
            spec, "leak", number, "all", key, *self.costs(spec, *self.folds[0].sizes), make_task
        )

    def _key(self, spec: StrategySpec, *details: object) -> str:
        weights = None
        if spec.weight is not None and self.known_failure(spec) is None:
            weights = hashlib.sha256(self._weights(spec.weight).tobytes()).hexdigest()
        keras = keras_settings() if "keras" in spec.packages else None
        data, seed = self.dataset.digest, self.fitting.seed
        data += self.log.digest if spec.has_history and self.log else ""
        return _hashed(spec.key, versions(spec.packages), keras, data, weights, seed, details)

    def _weights(self, name: str) -> Floats:
        return as_numbers(self.dataset.column(name))

    def costs(
        self, spec: StrategySpec, rows: int, test: int, positive_rate: float | None = None
    ) -> tuple[float, int]:
        """The estimated seconds and peak bytes of a fit on so many training and test rows."""
        rate = self._positive_rate if positive_rate is None else positive_rate
        size = FoldSize(rows, int(rate * rows), test, self._n_columns)
        return _estimate_seconds(spec.workload, size), _estimate_memory(spec.workload, size)

    @cached_property
    def _positive_rate(self) -> float:
        return float(self.dataset.y.mean())

    @cached_property
    def _n_columns(self) -> int:
        """About how many columns the default preparation gives."""
        levels = (len(getattr(dtype, "categories", [0])) for dtype in self.dataset.X.dtypes)
        return sum(count if count <= MOST_LEVELS else 1 for count in levels)

    @cached_property
    def _rules_digest(self) -> str:
        values = vars(self.rules).values()
        written = (b"" if value is None else np.asarray(value).tobytes() for value in values)
        return hashlib.sha256(b"/".join(written)).hexdigest()

    def _subsample(self, rows: Ints, share: float) -> Ints:
        y = self.dataset.y[rows]
        negatives, positives = np.ceil(share * np.bincount(y)).astype(int)
        return rows[stratified_sample(y, (negatives, positives), self.fitting.seed)]


# Estimates of a fit's cost order the work and warn of slow fits. They scale from one fold of the
# card data.
CARD_TRAIN_ROWS = 455_000  # after SMOTE
CARD_TEST_ROWS = 57_000
CARD_COLUMNS = 30
# Seconds on that fold, by class. A subclass costs what its nearest listed base does.
QUADRATIC = {"FastSVC": 9.0, "SVC": 1000.0, "NuSVC": 1000.0}
NEIGHBORS = {"FastKNN": 4.0, "KNeighborsClassifier": 60.0}
LINEAR = {"LinearClassifierMixin": 1.0, "KerasMLP": 3.0, "FastTree": 2.0, "BaseDecisionTree": 8.0}
# The same for each 100 trees, and the seconds that those take however few the rows are.
TREES = {
    "LGBMModel": (8.0, 0.04),
    "XGBModel": (6.0, 0.04),
    "CatBoost": (10.0, 0.15),
    "HistGradientBoostingClassifier": (8.0, 0.15),
    "ExtraTreesClassifier": (50.0, 0.15),
    "BalancedRandomForestClassifier": (10.0, 0.4),
    "RandomForestClassifier": (400.0, 0.2),
    "GradientBoostingClassifier": (600.0, 0.1),
}
TASK_SECONDS = 0.03
OTHER_SECONDS = 12.0
# What a model adds in _estimate_memory, as a share of its training rows.
MEMORY_SHARES = {
    "LinearClassifierMixin": 0.2,
    **dict.fromkeys(("HistGradientBoostingClassifier", "LGBMModel", "CatBoost"), 0.5),
}
OTHER_MEMORY_SHARE = 1.5


@dataclass(frozen=True)
class FoldSize:
    """The size of a fold: training `rows` and `positives`, `test` rows, and `columns`."""

    rows: int
    positives: int
    test: int
    columns: int

    def resampled(self, workload: Workload) -> int:
        """The number of rows that reach the model."""
        negatives = self.rows - self.positives
        kept = min(negatives, workload.limit.at(self.rows, self.positives))
        sizes = {"up": 2 * negatives, "down": self.positives + kept, None: self.rows}
        return int(sizes[workload.resizes])


def _family(bases: tuple[str, ...]) -> str:
    return next((name for name in bases if name in {*QUADRATIC, *NEIGHBORS, *LINEAR, *TREES}), "")


def is_quadratic(workload: Workload) -> bool:
    """Whether the time grows with the square of the rows."""
    return any(_family(bases) in QUADRATIC | NEIGHBORS for bases in workload.models)


def grows_trees(workload: Workload) -> bool:
    """Whether a model is a forest or boosted trees."""
    return any(_family(bases) in TREES for bases in workload.models)


def _estimate_seconds(workload: Workload, size: FoldSize) -> float:
    """The time of one fit on one core."""
    share, total = size.resampled(workload) / CARD_TRAIN_ROWS, 0.0
    for family in map(_family, workload.models):
        if family in QUADRATIC:
            total += QUADRATIC[family] * share**2
        elif family in NEIGHBORS:
            total += NEIGHBORS[family] * share * size.test / CARD_TEST_ROWS
        elif family in TREES:
            total += (TREES[family][0] * share + TREES[family][1]) * workload.trees / 100
        else:
            total += LINEAR.get(family, OTHER_SECONDS) * share
    total *= (1 + workload.n_candidates) * _width(size.columns)
    preparing = _preparing_seconds(workload, size.rows, size.columns)
    return TASK_SECONDS + total + preparing * (4 if workload.n_candidates else 1)


def _preparing_seconds(workload: Workload, rows: int, columns: int) -> float:
    """The time to prepare so many training rows, and to thin them."""
    seconds = (0.2 if workload.undersamples_randomly else 0.5) * rows / CARD_TRAIN_ROWS
    return seconds * (2 if workload.limit.per_root_row else 1) * _width(columns)


def _width(columns: int) -> float:
    return (columns + CARD_COLUMNS) / (2 * CARD_COLUMNS)


def _estimate_memory(workload: Workload, size: FoldSize) -> int:
    """The peak bytes of the preprocessed fold, its resampled copy and the model."""
    shares = (
        next((MEMORY_SHARES[n] for n in bases if n in MEMORY_SHARES), OTHER_MEMORY_SHARE)
        for bases in workload.models
    )
    resampled = size.resampled(workload)
    rows = (
        size.rows
        + size.test
        + resampled * (bool(workload.resizes) + max(shares, default=OTHER_MEMORY_SHARE))
    )
    return int(8 * size.columns * rows)
