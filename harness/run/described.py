"""List a file's strategies in a worker, or from the cache if it only declares library parts."""

import hashlib
import os
import sys
from collections.abc import Iterable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from harness.description import Failure
from harness.locations import BUNDLED_STRATEGIES
from harness.machine import installation_stamp
from harness.plugins.bundle import SourceBundle
from harness.plugins.spec import StrategySpec
from harness.plugins.syntax import TRUSTED_PACKAGES, only_declares
from harness.run.cache import Cache, versions
from harness.run.pool import Pool
from harness.run.protocol import Executor, Reply, Task

if TYPE_CHECKING:
    from harness.plugins.loading import PluginContext
    from harness.run.state import WorkerState

# The bundled files' entries, which a process keeps for its later runs whatever cache those have.
_bundled: dict[str, bytes] = {}


@dataclass(frozen=True)
class Describe(Task[list[StrategySpec]]):
    """The task that loads a `file`, or a class with this `source`, and lists its strategies."""

    file: str
    seed: int
    source: str = ""

    def run(self, context: "PluginContext", state: "WorkerState") -> list[StrategySpec]:
        from harness.plugins.describe import describe

        return describe(context, self.file, self.seed, self.source, self.source_line)


class Describer:
    """A runner of `Describe` tasks that looks in the cache, and otherwise asks the `worker`.

    An entry holds no code to run: that always comes from the file.
    """

    def __init__(self, cache: Cache, worker: Executor) -> None:
        self._cache, self._worker = cache, worker
        self._unsaved: dict[str, bytes] = {}
        self._started: dict[str, Future[Reply[list[StrategySpec]]]] = {}
        paths = [path for path in map(os.path.abspath, sys.path) if path != os.getcwd()]
        shadowed = sorted(n for n in TRUSTED_PACKAGES if any(map(os.path.exists, (n, f"{n}.py"))))
        self._libraries = versions(TRUSTED_PACKAGES), installation_stamp(), paths, shadowed

    def start(self, task: Describe, pool: Pool) -> bool:
        """Begin a task on the pool's spare worker, for `run` to collect. False if it is cached."""
        if (key := self._key(task)) in _bundled or self._cache.get_json(key) is not None:
            return False
        self._started[key] = pool.submit(partial(pool.spare().run, task))
        return True

    def _key(self, task: Describe) -> str:
        identity = task.file, task.seed, task.locator.bundle.sources, self._libraries
        return hashlib.sha256(repr(identity).encode()).hexdigest()

    def run(self, task: Describe) -> Reply[list[StrategySpec]]:
        """The strategies of the task's file or class."""
        bundle = task.locator.bundle
        if task.locator.pickled:
            return self._worker.run(task)
        key = self._key(task)
        with suppress(msgspec.MsgspecError):
            if (saved := self._cache.get_json(key)) is not None:
                return Reply(_decoded(saved, bundle))
        if key in _bundled:
            self._unsaved[key] = _bundled[key]
            return Reply(_decoded(_bundled[key], bundle))
        reply = self._started.pop(key).result() if key in self._started else self._worker.run(task)
        if isinstance(specs := reply.value, Failure) or reply.reads or reply.needs_restart:
            return reply
        if all(map(only_declares, bundle.sources.values())) and _are_stable(specs, bundle):
            with suppress(msgspec.MsgspecError, TypeError, ValueError):
                encoded = msgspec.json.encode(_with_bundle(specs, SourceBundle()))
                if _decoded(encoded, bundle) == _with_bundle(specs, bundle):
                    self._unsaved[key] = encoded
                    if Path(bundle.sources[bundle.main].path).parent == BUNDLED_STRATEGIES:
                        _bundled[key] = encoded
        return reply

    def save(self) -> None:
        """Write the new entries. Until a run has fits to cache, it should make no cache folder."""
        while self._unsaved:
            self._cache.put_json(*self._unsaved.popitem())


def _are_stable(specs: Iterable[StrategySpec | str], bundle: SourceBundle) -> bool:
    """Whether they need no other file of the user's, and only installing could mend a failure."""
    return all(
        spec.locator.bundle.sources.keys() <= bundle.sources.keys()
        and (spec.failure is None or _is_missing_library(spec.failure))
        and _are_stable(spec.members, bundle)
        for spec in specs
        if not isinstance(spec, str)
    )


def _is_missing_library(failure: Failure) -> bool:
    return failure.status == "skipped" and ": pip install " in failure.message


def _decoded(encoded: bytes, bundle: SourceBundle) -> list[StrategySpec]:
    return _with_bundle(msgspec.json.decode(encoded, type=list[StrategySpec]), bundle)


def _with_bundle(specs: list[StrategySpec], bundle: SourceBundle) -> list[StrategySpec]:
    def changed(spec: StrategySpec) -> StrategySpec:
        return replace(spec, locator=replace(spec.locator, bundle=bundle, pickled=b""))

    return [spec.mapped(changed) for spec in specs]
