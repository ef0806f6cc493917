"""The fits that a strategy needs on a data set, each with its key in the store."""

import hashlib
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from harness.arrays import Ints, stratified_sample
from harness.data.dataset import Dataset
from harness.data.splits import Fold, Scheme
from harness.options import Options
from harness.plugins.spec import Spec
from harness.run import costs
from harness.run.versions import versions
from harness.run.worker import Call, Shared

DEFAULT_SECONDS = 900.0
CURVE_SHARES = (0.1, 0.25, 0.5, 1.0)


@dataclass(frozen=True, eq=False)
class Job:
    """A curve's job answers for its fold's test rows, followed by some of its own training rows."""

    spec: Spec
    kind: Literal["fold", "curve", "leak"]
    number: int
    split: Fold | None
    key: str
    cost: float
    call: Callable[[], Call]
    share: float = 1.0

    @property
    def preload(self) -> str:
        return heavy_import(self.spec)


def timed_call(
    function: str, arguments: tuple[Any, ...], spec: Spec, options: Options, shared: Shared | None
) -> Call:
    seconds = options.timeout or spec.timeout or DEFAULT_SECONDS
    return Call(function, arguments, seconds, shared, heavy_import(spec))


def heavy_import(spec: Spec) -> str:
    return "keras" if spec.packages & {"keras", "tensorflow"} else ""


@dataclass(frozen=True)
class Plan:
    dataset: Dataset
    scheme: Scheme
    folds: list[Fold]
    options: Options

    @cached_property
    def shared(self) -> Shared:
        return Shared(self.dataset.digest, self.dataset.X)

    def jobs(self, spec: Spec) -> Iterator[Job]:
        for number, fold in enumerate(self.folds):
            yield self._fit(spec, "fold", number, fold)
        if self.options.learning_curves:
            for share, number, split in self._curve_splits:
                yield self._fit(spec, "curve", number, split, share)
        if self.options.show_leak and spec.sampler.key:
            yield from (self._leak(spec, number) for number in range(self.options.folds))

    def search_scheme(self, rows: Ints | slice) -> dict[str, Any]:
        """What a search on these rows must respect in its inner folds."""
        groups, times = self.scheme.groups, self.scheme.times
        return {
            "groups": None if groups is None else groups[rows],
            "times": None if times is None else times[rows],
            "gap": self.scheme.gap,
        }

    def _fit(self, spec: Spec, kind: Any, number: int, split: Fold, share: float = 1.0) -> Job:
        def call() -> Call:
            scheme = self.search_scheme(split.train) if spec.tuned else {}
            y = self.dataset.y[split.train]
            arguments = spec, self.options.seed, split.digest, split.train, y, split.test, scheme
            return timed_call(
                "harness.run.tasks:fit_fold", arguments, spec, self.options, self.shared
            )

        key = self._key(spec, split.digest, self._roles if spec.tuned else "")
        return Job(spec, kind, number, split, key, self._cost(spec, split), call, share)

    def _leak(self, spec: Spec, number: int) -> Job:
        arguments = spec, self.options.seed, self.dataset.y, self.options.folds, number
        call = timed_call("harness.run.tasks:fit_leaky", arguments, spec, self.options, self.shared)
        key = self._key(spec, "leak", self.options.folds, number)
        return Job(spec, "leak", number, None, key, self._cost(spec, self.folds[0]), lambda: call)

    def _key(self, spec: Spec, *particulars: Any) -> str:
        parts = (
            spec.key,
            versions(spec.packages),
            self.dataset.digest,
            self.options.seed,
            particulars,
        )
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()

    def _cost(self, spec: Spec, split: Fold) -> float:
        positives = int(self._rate * len(split.train))
        width = self.dataset.X.shape[1]
        return costs.estimate(spec, len(split.train), positives, len(split.test), width)

    @cached_property
    def _rate(self) -> float:
        return float(self.dataset.y.mean())

    @cached_property
    def _roles(self) -> str:
        values = self.search_scheme(slice(None)).values()
        written = (b"" if value is None else np.asarray(value).tobytes() for value in values)
        return hashlib.sha256(b"/".join(written)).hexdigest()

    @cached_property
    def _curve_splits(self) -> list[tuple[float, int, Fold]]:
        splits = []
        for share in CURVE_SHARES:
            for number, fold in enumerate(self.folds):
                train = self._part(fold.train, share)
                # As many training rows as there are test rows, at the true share of positives.
                seen = self._part(train, len(fold.test) / len(train))
                splits.append((share, number, Fold(train, np.concatenate([fold.test, seen]))))
        return splits

    def _part(self, rows: Ints, share: float) -> Ints:
        y = self.dataset.y[rows]
        negatives, positives = np.ceil(share * np.bincount(y)).astype(int)
        return rows[stratified_sample(y, (negatives, positives), self.options.seed)]
