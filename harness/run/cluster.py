"""Run jobs on a Dask cluster, for as long as any of its workers is alive or joins in time."""

import logging
import pickle
import time
import uuid
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import replace
from typing import Any

from harness.description import Failure
from harness.errors import UsageError
from harness.plugins.bundle import with_module
from harness.run import node
from harness.run.cache import versions
from harness.run.table import SharedTable
from harness.run.tasks import Call, Executor, Reply, Value

try:
    import distributed
except ImportError:
    raise UsageError("--scheduler needs Dask: install the harness with its [dask] extra.") from None

CONNECT_SECONDS = 10
EMPTY_SECONDS = 30
MOST_KILLINGS = 4  # each is as many deaths as the scheduler allows a task
SCATTERED_FROM_BYTES = 1_000_000
LOST = "The Dask cluster was lost. Finished fits are stored: run again to resume."


class Cluster:
    """Nothing is kept in Dask's memory, which it may drop. A node that lacks the table asks."""

    def __init__(self, address: str, memory: int | None) -> None:
        self._run, self._memory = uuid.uuid4().hex, memory
        self._packages: set[str] = set()
        self._closed = False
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

    def expect(self, packages: set[str]) -> None:
        """Wait for a worker, and refuse any whose versions do not match ours."""
        self._packages = packages
        try:
            self._client.wait_for_workers(1, timeout=EMPTY_SECONDS)
        except TimeoutError:
            raise UsageError("The Dask cluster has no workers.") from None
        check = node.sealed(node.check_versions, packages, versions(packages))
        for answer in self._client.run(pickle.loads, check, on_error="return").values():
            if not isinstance(answer, OSError):  # that one has gone, and the others will do
                _opened(answer)

    def runners(self) -> list[Executor]:
        """One for each thread that the cluster has now, and at least one to wait for a worker."""
        return [_Remote(self) for _ in range(max(1, self._threads()))]

    def run(self, call: Call[Value]) -> Reply[Value]:
        """The reply from whichever node takes the call. What it turns out to lack is sent on."""
        assert call.table is not None
        digest, frame = call.table.digest, call.table.frame
        call, killings = replace(call, table=None), 0
        while killings < MOST_KILLINGS:
            remote_call = node.RemoteCall(self._run, digest, self._memory, self._packages, call)
            try:
                reply = self._submit(node.sealed(remote_call.run_here, versions(self._packages)))
            except distributed.KilledWorker:
                killings += 1
                continue
            except CancelledError:  # its input was lost with a worker
                continue
            if reply is None:
                call = replace(call, table=SharedTable(digest, frame))
                continue
            locator = call.task.locator
            bundle = with_module(locator.bundle, reply.missing) if reply.missing else None
            if bundle is None:
                return reply
            task = replace(call.task, locator=replace(locator, bundle=bundle))
            call = replace(call, task=task, table=None)
        return Reply(Failure("failed", "Every Dask worker that tried it died."))

    def close(self) -> None:
        self._closed = True
        with suppress(Exception):  # the cluster may be gone already
            dismissal = node.sealed(node.dismiss, self._run)
            self._client.run(pickle.loads, dismissal, on_error="ignore")
        self._client.close()

    def _threads(self) -> int:
        try:
            return int(sum(self._client.nthreads().values()))
        except Exception:  # a scheduler that has gone surfaces as any of several errors
            raise UsageError(LOST) from None

    def _submit(self, sealed: bytes) -> "Reply[Any] | None":
        future, staffed = None, time.monotonic()
        while not self._closed and time.monotonic() < staffed + EMPTY_SECONDS:
            if not self._threads():
                time.sleep(0.5)
                continue
            staffed = time.monotonic()
            with suppress(TimeoutError, OSError):
                if future is None:
                    large = len(sealed) > SCATTERED_FROM_BYTES
                    given = self._client.scatter(sealed, hash=False) if large else sealed
                    future = self._client.submit(pickle.loads, given, key=f"fit-{uuid.uuid4().hex}")
                reply: Reply[Any] | None = _opened(future.exception(timeout=1) or future.result())
                return reply
        raise UsageError(LOST)


def _opened(answer: bytes | BaseException) -> Any:
    """What `node.sealed` gave on a node, or the error that it met."""
    if isinstance(answer, ImportError | AttributeError | TypeError):
        raise UsageError(f"Install this version of the harness on every Dask worker: {answer}")
    value = answer if isinstance(answer, BaseException) else pickle.loads(answer)
    if isinstance(value, BaseException):
        raise value
    return value


class _Remote:
    """Dask chooses the machine, so nothing is known to be loaded."""

    def __init__(self, cluster: Cluster) -> None:
        self.loaded: set[str] = set()
        self._cluster = cluster

    def run(self, call: Call[Value]) -> Reply[Value]:
        return self._cluster.run(call)

    def release(self) -> None:
        pass
