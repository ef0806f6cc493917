"""Start worker processes, each of which is killed if its parent dies.

On Linux, workers are forked from a fork server that has imported the libraries, so only the first
worker of a process waits for them. Forking is unsafe on macOS and absent on Windows, so there each
worker is a new interpreter. `multiprocessing` is not used, as it runs the user's script again in
each child.
"""

import atexit
import os
import pickle
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from typing import IO, Protocol

from harness.locations import PACKAGE
from harness.machine import installation_stamp, kill_tree

THREAD_SETTINGS = (
    *("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"),
    *("TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS", "LOKY_MAX_CPU_COUNT"),
)
ENVIRONMENT = {
    **dict.fromkeys(THREAD_SETTINGS, "1"),
    "PYTHONHASHSEED": "0",
    # glibc would hand each large temporary array back to the system, and fault it in again.
    "MALLOC_MMAP_THRESHOLD_": str(1 << 25),
    "MALLOC_TRIM_THRESHOLD_": str(1 << 28),
    "PYTHONIOENCODING": "utf-8:replace",
    "TF_ENABLE_ONEDNN_OPTS": "0",
    "TF_CPP_MIN_LOG_LEVEL": "3",
    "TF_FORCE_GPU_ALLOW_GROWTH": "true",
}
# Variables that Python or a library reads once, as it starts. A change needs a new fork server.
READ_AT_START = (
    *("PYTHON", "LD_", "LC_", "LANG", "TZ", "TMP", "TEMP", "OMP_", "OPENBLAS_", "MKL_"),
    *("NPY_", "NUMPY_", "SCIPY_", "PANDAS_", "ARROW_", "SKLEARN_", "JOBLIB_", "LOKY_"),
)
# -P keeps the modules of one working folder out of a fork server that later serves another.
COMMAND = (sys.executable, "-u", "-P", "-m", "harness.run.serve")
FORKS = sys.platform == "linux"
KILLED = -9
SERVER_GONE = (EOFError, OSError, ValueError)


def worker_environment() -> dict[str, str]:
    """This process's environment and import path, with one thread for each library."""
    path = os.pathsep.join([*map(os.path.abspath, sys.path), str(PACKAGE.parent)])
    return {**os.environ, **ENVIRONMENT, "PYTHONPATH": path}


class Process(Protocol):
    """The part of `subprocess.Popen` that a worker's owner uses."""

    pid: int
    stdin: IO[bytes] | None
    stdout: IO[bytes] | None

    def poll(self) -> int | None: ...

    def wait(self) -> int: ...


def launch(output: IO[bytes]) -> list[Process]:
    """Start a worker that prints to `output`. Return it, and its watcher if it needs one."""
    if FORKS:
        # If the server has died, a new interpreter will either work or show the user why not.
        with suppress(*SERVER_GONE):
            return [_ForkedProcess(fork_server(), output)]
    pipe, null = subprocess.PIPE, subprocess.DEVNULL
    worker = subprocess.Popen(
        COMMAND, stdin=pipe, stdout=pipe, stderr=output, start_new_session=True,
        env=worker_environment(),
    )  # fmt: skip
    watcher = subprocess.Popen(
        [*COMMAND, "--watch", str(worker.pid)], env=worker_environment(),
        stdin=pipe, stdout=null, stderr=null, start_new_session=True,
    )  # fmt: skip
    return [worker, watcher]


class ForkServer:
    """The parent's handle on a fork server. The server kills its workers when this is closed."""

    def __init__(self, environment: dict[str, str]) -> None:
        self.workers: set[int] = set()  # their process IDs
        self._lock = threading.Lock()
        self._socket, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [*COMMAND, "--fork"], stdin=theirs.fileno(), stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL, start_new_session=True, env=environment,
            )  # fmt: skip
        self._stream = self._socket.makefile("rwb")

    @property
    def alive(self) -> bool:
        """Whether it can still answer."""
        return self._process.poll() is None

    def ask(self, request: object, descriptors: tuple[int, ...] = ()) -> int | None:
        """Send one request of `serve.fork_workers`, and return the answer."""
        with self._lock:
            try:
                socket.send_fds(self._socket, [b"."], descriptors)
                pickle.dump(request, self._stream)
                self._stream.flush()
                answer: int | None = pickle.load(self._stream)
            except BaseException:  # a later request must not get this one's answer
                self.close()
                raise
        return answer

    def close(self) -> None:
        """Stop the server. One with no workers may still be importing, and is not waited for."""
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        for each in (self._stream, self._socket):
            with suppress(OSError):
                each.close()
        if not self.workers:
            self._process.kill()
        self._process.wait()


_servers: dict[str, ForkServer] = {}
_servers_lock = threading.Lock()


def fork_server() -> ForkServer:
    """The fork server for the present environment and packages. A new one starts at once."""
    environment = worker_environment()
    settings = sorted(item for item in environment.items() if item[0].startswith(READ_AT_START))
    key = repr([settings, installation_stamp()])
    with _servers_lock:
        for other, server in list(_servers.items()):
            if not server.alive or (other != key and not server.workers):
                _servers.pop(other).close()
        if key not in _servers:
            _servers[key] = ForkServer(environment)
        return _servers[key]


@atexit.register
def _close_servers() -> None:
    while _servers:
        _servers.popitem()[1].close()


if FORKS:  # a forked copy of this process must not talk to this process's servers
    os.register_at_fork(after_in_child=_servers.clear)


class _ForkedProcess:
    """A worker that is the fork server's child, so only the server can collect its exit code."""

    def __init__(self, server: ForkServer, output: IO[bytes]) -> None:
        (their_input, our_input), (our_output, their_output) = os.pipe(), os.pipe()
        self.stdin: IO[bytes] | None = os.fdopen(our_input, "wb")
        self.stdout: IO[bytes] | None = os.fdopen(our_output, "rb")
        self._server, self._lock = server, threading.Lock()
        self._code: int | None = None
        try:
            request = os.getcwd(), worker_environment()
            pid = server.ask(request, (their_input, their_output, output.fileno()))
        except BaseException:
            self.stdin.close()
            self.stdout.close()
            raise
        finally:
            os.close(their_input)
            os.close(their_output)
        assert pid is not None
        self.pid = pid
        server.workers.add(pid)

    def poll(self) -> int | None:
        with self._lock:
            if self._code is None:
                try:
                    self._code = self._server.ask(self.pid)
                except SERVER_GONE:
                    kill_tree(self.pid)
                    self._code = KILLED
                if self._code is not None:
                    self._server.workers.remove(self.pid)
            return self._code

    def wait(self) -> int:
        while (code := self.poll()) is None:
            time.sleep(0.002)
        return code
