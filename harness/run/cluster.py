"""Run jobs on a Dask cluster. Each task hands its call to a guarded worker on its own machine."""

import logging
import threading
import time
import uuid
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import replace
from typing import Any

from harness.description import Failure
from harness.errors import UsageError
from harness.run.versions import versions
from harness.run.worker import Call, Runner, Shared, Worker, memory_share

try:
    import distributed
except ImportError:
    raise UsageError("--scheduler needs Dask: install the harness with its [dask] extra.") from None

CONNECT_SECONDS = 10
EMPTY_SECONDS = 30

# On a Dask worker: the guarded worker of each run and thread.
_workers: dict[tuple[str, int], Worker] = {}


class Cluster:
    def __init__(self, address: str, memory: int | None) -> None:
        self._run, self._memory = uuid.uuid4().hex, memory
        self._packages: set[str] = set()
        self._sent: tuple[str, Any] = "", None
        self._lock = threading.Lock()
        self._closed = False
        logging.getLogger("distributed").setLevel(logging.CRITICAL)
        try:
            self._client: Any = distributed.Client(
                address, timeout=CONNECT_SECONDS, set_as_default=False
            )
        except (OSError, ValueError):
            # The address is not repeated, as it may hold a password.
            raise UsageError("No Dask scheduler answers at the --scheduler address.") from None

    def runners(self, packages: set[str]) -> list[Runner]:
        """One for each thread in the cluster, once its versions are seen to match ours."""
        try:
            self._client.wait_for_workers(1, timeout=EMPTY_SECONDS)
            theirs = self._client.run(versions, packages)
        except TimeoutError:
            raise UsageError("The Dask cluster has no workers.") from None
        except (ImportError, AttributeError, TypeError) as error:
            raise UsageError(
                f"Install this version of the harness on every worker: {error}"
            ) from None
        for found in theirs.values():
            _check_versions(versions(packages), found)
        self._packages = packages
        return [_Remote(self) for _ in range(sum(self._client.nthreads().values()))]

    def run(self, call: Call) -> Any:
        assert call.shared is not None
        with self._lock:
            if self._sent[0] != call.shared.digest:
                [future] = self._client.scatter([call.shared], broadcast=True, hash=False)
                self._sent = call.shared.digest, future
        expected = self._packages, versions(self._packages)
        task = _Task(self._run, replace(call, shared=None), self._memory, *expected)
        future = self._client.submit(task, self._sent[1], key=f"fit-{uuid.uuid4().hex}")
        staffed = time.monotonic()
        while not self._closed and time.monotonic() < staffed + EMPTY_SECONDS:
            try:
                return future.result(timeout=1)
            except TimeoutError:
                staffed = time.monotonic() if self._client.nthreads() else staffed
            except distributed.KilledWorker:
                return Failure("failed", "Every Dask worker that tried it died.")
            except (CancelledError, OSError):
                break
        raise UsageError(
            "The Dask cluster was lost. Finished fits are stored: run again to resume."
        )

    def close(self) -> None:
        self._closed = True
        with suppress(Exception):  # the cluster may be gone already
            self._client.run(_dismiss, self._run, on_error="ignore")
        self._client.close()


class _Remote:
    """Dask chooses the machine, so nothing is known to be loaded."""

    def __init__(self, cluster: Cluster) -> None:
        self.loaded: set[str] = set()
        self.run = cluster.run


class _Task:
    def __init__(
        self, run: str, call: Call, memory: int | None, packages: set[str], expected: dict[str, str]
    ) -> None:
        self.run, self.call, self.memory = run, call, memory
        self.packages, self.expected = packages, expected

    def __call__(self, shared: Shared) -> Any:
        _check_versions(self.expected, versions(self.packages))  # a worker may have joined late
        key = self.run, threading.get_ident()
        if key not in _workers:
            threads = distributed.get_worker().state.nthreads
            _workers[key] = Worker(self.memory or memory_share(threads))
        return _workers[key].run(replace(self.call, shared=shared))


def _dismiss(run: str) -> None:
    for key in [key for key in _workers if key[0] == run]:
        _workers.pop(key).close()


def _check_versions(ours: dict[str, str], theirs: dict[str, str]) -> None:
    differences = [
        f"{name} is {version} here and {theirs.get(name, 'missing')} there"
        for name, version in ours.items()
        if theirs.get(name) != version
    ]
    if differences:
        raise UsageError(f"A Dask worker's versions do not match: {'; '.join(differences)}.")
