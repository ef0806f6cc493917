"""Run tasks on a Dask cluster, for as long as any of its workers is alive or joins in time.

A node is a Dask worker. It passes each task to a `Worker` process of its own, so time and memory
limits apply as they do locally.
"""

import logging
import math
import pickle
import threading
import time
import uuid
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pandas as pd

from harness.description import Failure
from harness.errors import UsageError
from harness.plugins.bundle import with_module
from harness.run.cache import keras_settings, versions
from harness.run.protocol import Executor, Reply, Task, Value
from harness.run.state import SharedTable
from harness.run.worker import Worker, memory_share

try:
    import distributed
except ImportError:
    raise UsageError("--scheduler needs Dask: install the harness with its [dask] extra.") from None

CONNECT_SECONDS = 10
NO_WORKER_SECONDS = 30
MAX_KILLS = 4  # each is as many deaths as the scheduler allows a task
MAX_TABLES = 4  # on one node. A run that is killed cannot drop its own.
SCATTERED_FROM_BYTES = 1_000_000
LOST = "The Dask cluster was lost. Finished fits are cached: run again to resume."


class Cluster:
    """A connection to a Dask cluster.

    Nothing is kept in Dask's memory, which it may drop. A node that lacks the table asks for it.
    """

    def __init__(self, address: str, memory: int | None) -> None:
        self._run_id, self._memory = uuid.uuid4().hex, memory
        self._packages: set[str] = set()
        self._closed = False
        self._sending, self._sent_at = threading.Lock(), dict[str, float]()
        logging.getLogger("distributed").setLevel(logging.CRITICAL)
        try:
            self._client: Any = distributed.Client(
                address, timeout=CONNECT_SECONDS, set_as_default=False
            )
        except Exception as error:  # Dask has no one error for a connection that cannot be made
            # The address is not repeated, as it may hold a password.
            text = "No Dask scheduler answers at the --scheduler address."
            if address.startswith("tls://"):
                text += " For TLS, Dask's distributed.comm.tls settings must name certificates."
            raise UsageError(f"{text} ({type(error).__name__})") from None

    def check_workers(self, packages: set[str]) -> None:
        """Wait for a worker, and refuse any whose versions do not match ours."""
        self._packages = packages
        try:
            self._client.wait_for_workers(1, timeout=NO_WORKER_SECONDS)
        except TimeoutError:
            raise UsageError("The Dask cluster has no workers.") from None
        check = _pickled_call(_check_versions, packages, _versions(packages))
        for returned in self._client.run(pickle.loads, check, on_error="return").values():
            if not isinstance(returned, OSError):  # that one has gone, and the others will do
                _unpickled(returned)

    def executors(self) -> list[Executor]:
        """One for each thread that the cluster has now, and at least one to wait for a worker."""
        return [_DaskExecutor(self) for _ in range(max(1, self._threads()))]

    def run(self, task: Task[Value]) -> Reply[Value]:
        """Run a task on any node, and send the table or a module if that node lacks it."""
        assert task.table is not None
        table, task, kills = task.table, replace(task, table=None), 0
        call = partial(
            _pickled_call, _run_on_node, self._run_id, table.digest, self._memory, self._packages,
            _versions(self._packages),
        )  # fmt: skip
        while kills < MAX_KILLS:
            try:
                asked_at = time.monotonic()
                reply: Reply[Value] | str = self._submit(call(task))
                if isinstance(reply, str):
                    self._send_table(table, reply, asked_at)
                    continue
            except (distributed.KilledWorker, CancelledError):  # cancelled if its input died too
                kills += 1
                continue
            locator, missing = task.locator, reply.missing_module
            bundle = with_module(locator.bundle, missing) if missing else None
            if bundle is None:
                return reply
            task = replace(task, locator=replace(locator, bundle=bundle))
        return Reply(Failure("failed", "Every Dask worker that tried it died."))

    def close(self) -> None:
        self._closed = True
        with suppress(Exception):  # the cluster may be gone already
            closing = _pickled_call(_close_run, self._run_id)
            self._client.run(pickle.loads, closing, on_error="ignore")
        self._client.close()

    def _send_table(self, table: SharedTable, node: str, asked_at: float) -> None:
        """Send it to a node that lacked it, unless another thread has since. One copy at a time."""
        with self._sending:
            if self._sent_at.get(node, -math.inf) <= asked_at:
                call = _pickled_call(_keep_table, self._run_id, table.digest, table.frame)
                self._submit(call, node)
                self._sent_at[node] = time.monotonic()

    def _threads(self) -> int:
        try:
            return int(sum(self._client.nthreads().values()))
        except Exception:  # a scheduler that has gone surfaces as any of several errors
            raise UsageError(LOST) from None

    def _submit(self, pickled: bytes, node: str | None = None) -> Any:
        """The value of a `_pickled_call` on any node, or on this one if it is still there."""
        future, last_seen = None, time.monotonic()
        while not self._closed and time.monotonic() < last_seen + NO_WORKER_SECONDS:
            if not self._threads():
                time.sleep(0.5)
                continue
            last_seen = time.monotonic()
            with suppress(TimeoutError, OSError):
                if future is None:
                    large = len(pickled) > SCATTERED_FROM_BYTES
                    given = self._client.scatter(pickled, hash=False) if large else pickled
                    future = self._client.submit(
                        pickle.loads, given, key=f"fit-{uuid.uuid4().hex}", workers=node,
                        allow_other_workers=node is not None,
                    )  # fmt: skip
                return _unpickled(future.exception(timeout=1) or future.result())
        raise UsageError(LOST)


def _unpickled(returned: bytes | BaseException) -> Any:
    """The value that a `_pickled_call` returned on a node. An error there is raised here."""
    if isinstance(returned, ImportError | AttributeError | TypeError):
        raise UsageError(f"Install this version of the harness on every Dask worker: {returned}")
    value = returned if isinstance(returned, BaseException) else pickle.loads(returned)
    if isinstance(value, BaseException):
        raise value
    return value


class _DaskExecutor:
    """An executor for one Dask thread. Dask chooses the node, so no preload is known."""

    def __init__(self, cluster: Cluster) -> None:
        self.preloaded: set[str] = set()
        self._cluster = cluster

    def run(self, task: Task[Value]) -> Reply[Value]:
        return self._cluster.run(task)

    def release_memory(self) -> None:
        pass


def _pickled_call(function: Callable[..., object], *arguments: object) -> bytes:
    """Bytes that call `function` when they are unpickled, and give its pickled value.

    The scheduler sees only bytes and `pickle.loads`, so it need not have the harness.
    """
    return pickle.dumps(_CallOnUnpickle(function, arguments), pickle.HIGHEST_PROTOCOL)


@dataclass(frozen=True)
class _CallOnUnpickle:
    function: Callable[..., object]
    arguments: tuple[object, ...]

    def __reduce__(self) -> tuple[object, ...]:
        return _call_and_pickle, (self.function, self.arguments)


def _call_and_pickle(function: Callable[..., object], arguments: tuple[object, ...]) -> bytes:
    try:
        return pickle.dumps(function(*arguments), pickle.HIGHEST_PROTOCOL)
    except UsageError as error:
        return pickle.dumps(error)


# The rest of this file runs on a node, which holds each run's table, and for each thread the worker
# process of the last run that used it.
_tables: dict[str, SharedTable] = {}
_workers: dict[int, tuple[str, Worker]] = {}


def _keep_table(run_id: str, digest: str, frame: pd.DataFrame) -> None:
    table = SharedTable(digest, frame)
    table.memory_map()
    _tables[run_id] = table
    for oldest in list(_tables)[:-MAX_TABLES]:
        _tables.pop(oldest, None)


def _run_on_node(
    run_id: str, digest: str, memory: int | None, packages: set[str], expected: dict[str, str],
    task: Task[Value],
) -> Reply[Value] | str:  # fmt: skip
    """The task's reply, or this node's address if it lacks the table with that `digest`."""
    _check_versions(packages, expected)  # a node may have joined late
    node, table, thread = distributed.get_worker(), _tables.get(run_id), threading.get_ident()
    if table is None or table.digest != digest:
        return str(node.address)
    owner, worker = _workers.get(thread, (None, None))
    if worker is None or owner != run_id:
        if worker is not None:  # its run may have been killed, and so never have closed it
            worker.close()
        worker = Worker(memory or memory_share(node.state.nthreads))
        _workers[thread] = run_id, worker
    return worker.run(replace(task, table=table))


def _close_run(run_id: str) -> None:
    """Stop a run's workers on this node, and drop its table."""
    for owner, worker in list(_workers.values()):
        if owner == run_id:
            worker.close()
    _tables.pop(run_id, None)


def _versions(packages: set[str]) -> dict[str, str]:
    """What a cache key holds of the client's installation, which a node must therefore match."""
    keras = {"Keras's setup": " ".join(keras_settings())} if "keras" in packages else {}
    return versions(packages) | keras


def _check_versions(packages: set[str], ours: dict[str, str]) -> None:
    """Refuse to work for a client whose libraries differ from this node's."""
    theirs = _versions(packages)
    differences = [
        f"{name} is {version} here and {theirs.get(name, 'missing')} there"
        for name, version in ours.items()
        if theirs.get(name) != version
    ]
    if differences:
        raise UsageError(f"A Dask worker's versions do not match: {'; '.join(differences)}.")
