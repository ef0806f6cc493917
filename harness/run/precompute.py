"""Run the split's trial fits and fold-making in a worker, and cache what they return.

The parent then never imports scikit-learn or LightGBM, and a rerun repeats none of the work.
"""

import hashlib
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from harness.data.compute import Computation
from harness.description import Failure
from harness.errors import UsageError
from harness.run.cache import Cache, versions
from harness.run.protocol import Executor, Task

if TYPE_CHECKING:
    from harness.plugins.loading import PluginContext
    from harness.run.state import WorkerState


@dataclass(frozen=True, kw_only=True)
class ComputeArray(Task[NDArray[Any]]):
    """The task of calling one of the harness's own functions."""

    function: Computation
    arguments: tuple[object, ...]
    watched = False

    def run(self, context: "PluginContext", state: "WorkerState") -> NDArray[Any]:
        return self.function(*self.arguments)


@dataclass(frozen=True)
class CachedCompute:
    """A `Compute` that looks in the cache, and otherwise asks the executor."""

    cache: Cache
    executor: Executor

    def __call__(self, function: Computation, /, *arguments: object) -> NDArray[Any]:
        digest = hashlib.sha256(repr((function.__qualname__, versions(["lightgbm"]))).encode())
        for argument in arguments:
            if isinstance(argument, np.ndarray):
                digest.update(repr((argument.dtype.str, argument.shape)).encode())
                digest.update(np.ascontiguousarray(argument).ravel().view(np.uint8).data)
            else:
                digest.update(repr([argument]).encode())
        if (cached := self.cache.get_array(key := digest.hexdigest())) is not None:
            return cached
        value = self.executor.run(ComputeArray(function=function, arguments=arguments)).value
        if isinstance(value, Failure):
            raise UsageError(f"The rows could not be split into folds. {value.full_text}")
        self.cache.put_array(key, value)
        return value
