"""On a Dask worker: hand each call to a guarded process of this machine."""

import pickle
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from harness.errors import UsageError
from harness.run.cache import versions
from harness.run.table import SharedTable
from harness.run.tasks import Call, Reply
from harness.run.worker import Worker, memory_share

# The guarded worker of each run and thread, and each run's table.
_workers: dict[tuple[str, int], Worker] = {}
_tables: dict[str, SharedTable] = {}


def sealed(function: Callable[..., Any], *arguments: Any) -> bytes:
    """Bytes that make a call when they are unpickled, and give its pickled value.

    The scheduler sees only bytes and `pickle.loads`, so it need not have the harness.
    """
    return pickle.dumps(_Sealed(function, arguments), pickle.HIGHEST_PROTOCOL)


@dataclass(frozen=True)
class _Sealed:
    function: Callable[..., Any]
    arguments: tuple[Any, ...]

    def __reduce__(self) -> tuple[Any, ...]:
        return _answer, (self.function, self.arguments)


def _answer(function: Callable[..., Any], arguments: tuple[Any, ...]) -> bytes:
    try:
        return pickle.dumps(function(*arguments), pickle.HIGHEST_PROTOCOL)
    except UsageError as error:
        return pickle.dumps(error)


@dataclass(frozen=True)
class RemoteCall:
    """One call of a `run`, on the table with this `digest`."""

    run: str
    digest: str
    memory: int | None
    packages: set[str]
    call: Call[Any]

    def run_here(self, expected: dict[str, str]) -> Reply[Any] | None:
        """The reply, or None if this node has yet to be sent the table."""
        import distributed

        check_versions(self.packages, expected)  # a worker may have joined late
        table = _tables.get(self.run)
        if table is None or table.digest != self.digest:
            if (table := self.call.table) is None:
                return None
            table.map()
            _tables[self.run] = table
        key = self.run, threading.get_ident()
        if key not in _workers:
            threads = distributed.get_worker().state.nthreads
            _workers[key] = Worker(self.memory or memory_share(threads))
        return _workers[key].run(replace(self.call, table=table))


def dismiss(run: str) -> None:
    """End a run's workers, and drop its table."""
    for key in [key for key in _workers if key[0] == run]:
        _workers.pop(key).close()
    _tables.pop(run, None)


def check_versions(packages: set[str], ours: dict[str, str]) -> None:
    """Refuse to work for a client whose libraries differ from this node's."""
    theirs = versions(packages)
    differences = [
        f"{name} is {version} here and {theirs.get(name, 'missing')} there"
        for name, version in ours.items()
        if theirs.get(name) != version
    ]
    if differences:
        raise UsageError(f"A Dask worker's versions do not match: {'; '.join(differences)}.")
