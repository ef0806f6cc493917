"""The user's own metrics. They see test labels, so they run in a worker that never fits."""

import importlib
import pickle
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from harness.arrays import Floats, Ints
from harness.description import Failure
from harness.errors import StrategyError, UsageError
from harness.plugins.bundle import SourceBundle, read_bundle
from harness.plugins.spec import StrategyLocator
from harness.predictions import CustomMetric
from harness.run.collect import in_memory
from harness.run.tasks import Call, Executor, Task

if TYPE_CHECKING:
    from harness.plugins.loading import PluginContext
    from harness.run.state import WorkerState


@dataclass(frozen=True)
class ComputeMetric(Task[Floats]):
    """A metric on all the rows, then without each block. With no rows, it is only loaded."""

    module: str
    function: str
    rows: tuple[Ints, Floats, Ints] | None = None

    def run(self, context: "PluginContext", state: "WorkerState") -> Floats:
        if self.locator.pickled:
            metric = pickle.loads(self.locator.pickled)
        else:
            metric = getattr(importlib.import_module(self.module), self.function)
        if not callable(metric):
            raise StrategyError("It is not a function.")
        if self.rows is None:
            return np.empty(0)
        y, scores, blocks = self.rows
        parts = [np.ones(len(y), bool), *(blocks != n for n in range(blocks.max() + 1))]
        np.random.seed(0)  # noqa: NPY002
        values = np.array([float(metric(y[part], scores[part])) for part in parts])
        if not np.isfinite(values[0]):
            raise StrategyError("It returned NaN or infinity.")
        return np.where(np.isfinite(values), values, values[0])


def guarded_metric(
    text: str, given: Callable[..., Any] | None, worker: Executor, seconds: float
) -> CustomMetric:
    """The metric named MODULE:FUNCTION, or the one `given`, once it is seen to load."""
    module, _, function = text.rpartition(":")
    if not module or not function.isidentifier():
        raise UsageError(f"--metric takes MODULE:FUNCTION, such as metrics:lift, not {text!r}.")
    locator = StrategyLocator(SourceBundle()) if given is None else in_memory(given)
    if module.endswith(".py"):
        if not Path(module).is_file():
            raise UsageError(f"--metric: there is no file {module}.")
        locator = StrategyLocator(read_bundle(Path(module).resolve()))
        module = locator.bundle.main

    def measure(*rows: Any) -> Floats:
        task = ComputeMetric(locator, None, module, function, rows or None)
        value = worker.run(Call(task, seconds)).value
        if isinstance(value, Failure):
            raise UsageError(f"--metric {text} failed. {value.detail.strip() or value.message}")
        return value

    measure()
    return measure
