"""A worker process that can hang, crash or swell without harm to anything else.

Each is a plain subprocess: in a shared pool one crash fails every task, and multiprocessing would
run a user's script again in each child.
"""

import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import IO, Any, Protocol

import psutil

from harness import machine
from harness.description import Failure
from harness.errors import UsageError
from harness.locations import PACKAGE
from harness.run import reaper

START_SECONDS = 600.0
POLL_SECONDS = 0.05
MOST_OUTPUT = 20_000
MOST_CAPTURED = 1 << 26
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
    "KERAS_BACKEND": "tensorflow",
}


@dataclass(frozen=True)
class Shared:
    """Rows that a worker is sent once and then keeps."""

    digest: str
    rows: Any


@dataclass(frozen=True)
class Call:
    """`function` is "module:name". Sending `shared` and importing `preload` are not timed."""

    function: str
    arguments: tuple[Any, ...]
    seconds: float
    shared: Shared | None = None
    preload: str = ""


class Runner(Protocol):
    loaded: set[str]

    def run(self, call: Call) -> Any:
        """The function's value, or a `Failure`."""


def memory_share(workers: int) -> int:
    """The default cap. Few workers are at their peak together, so the shares may overlap."""
    total = machine.total_memory()
    return int(min(0.8 * total, max(1.5 * total / (workers + 1), 4e9)))


def set_up_calls(call: Call, loaded: set[str], held: str) -> list[tuple[str, tuple[Any, ...]]]:
    calls: list[tuple[str, tuple[Any, ...]]] = []
    if call.shared is not None and call.shared.digest != held:
        calls.append(("harness.run.tasks:hold", (call.shared.rows,)))
    if call.preload and call.preload not in loaded:
        calls.append(("harness.run.serve:preload", (call.preload,)))
    return calls or ([] if loaded else [("harness.run.serve:preload", ())])  # await the start


class Worker:
    def __init__(self, memory: int) -> None:
        self.memory = memory
        self.loaded: set[str] = set()
        self._held = ""
        self._processes: list[subprocess.Popen[bytes]] = []
        self._output: IO[bytes]
        self._closed = False
        self._lock = threading.Lock()

    def start(self) -> None:
        """Begin the imports now, so that they overlap with the parent's own work."""
        with self._lock:
            if self._closed:
                raise UsageError("The run has ended.")
            if self._processes:
                return
            path = os.pathsep.join([*map(os.path.abspath, sys.path), str(PACKAGE.parent)])
            self._output = tempfile.TemporaryFile("w+b", buffering=0)  # noqa: SIM115
            pipe = subprocess.PIPE
            process = subprocess.Popen(
                [sys.executable, "-u", "-m", "harness.run.serve"],
                stdin=pipe, stdout=pipe, stderr=self._output, start_new_session=True,
                env={**os.environ, **ENVIRONMENT, "PYTHONPATH": path},
            )  # fmt: skip
            watcher = subprocess.Popen(
                [sys.executable, "-P", reaper.__file__, str(process.pid)],
                stdin=pipe, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
                start_new_session=True,
            )  # fmt: skip
            self._processes = [process, watcher]

    def run(self, call: Call) -> Any:
        fresh, answer = not self.loaded, self._attempt(call)
        swollen = isinstance(answer, Failure) and answer.message == self._over_memory().message
        # What earlier calls left in memory is not this one's fault.
        return self._attempt(call) if swollen and not fresh else answer

    def _over_memory(self) -> Failure:
        limit = machine.gigabytes(self.memory)
        text = f"It used over {limit} of memory, and was stopped. --memory sets the limit."
        return Failure("failed", text)

    def _attempt(self, call: Call) -> Any:
        if self._processes and self._processes[0].poll() is not None:
            self._stop()
        self.start()
        for message in set_up_calls(call, self.loaded, self._held):
            if isinstance(answer := self._exchange(message, START_SECONDS), Failure):
                return answer
        self.loaded.add(call.preload)
        self._held = call.shared.digest if call.shared else self._held
        return self._exchange((call.function, call.arguments), call.seconds)

    def close(self) -> None:
        self._closed = True
        self._stop()

    def _exchange(self, message: tuple[str, tuple[Any, ...]], seconds: float) -> Any:
        process, output = self._processes[0], self._output
        assert process.stdin is not None
        assert process.stdout is not None
        output.truncate(output.seek(0))
        done, verdicts = threading.Event(), list[Failure]()
        guard = threading.Thread(target=self._guard, args=(process, seconds, done, verdicts))
        guard.start()
        answer: Any = None
        try:
            pickle.dump(message, process.stdin, pickle.HIGHEST_PROTOCOL)
            process.stdin.flush()
            answer = pickle.load(process.stdout)
        except (EOFError, OSError, ValueError, pickle.UnpicklingError):
            verdicts.append(Failure("failed", _cause_of_death(process.wait())))
        finally:
            done.set()
            guard.join()
        answer = verdicts[0] if verdicts else answer
        if isinstance(answer, Failure) and not self._closed:
            output.seek(max(0, output.seek(0, os.SEEK_END) - MOST_OUTPUT))
            answer = replace(answer, output=output.read().decode(errors="replace"))
        if verdicts:
            self._stop()
        return answer

    def _guard(
        self, process: "subprocess.Popen[bytes]", seconds: float, done: threading.Event,
        verdicts: list[Failure],
    ) -> None:  # fmt: skip
        start = counted = time.monotonic()
        family: list[psutil.Process] = []
        while not done.wait(POLL_SECONDS):
            used = 0
            with suppress(psutil.Error, OSError, ValueError):
                if not family or time.monotonic() > counted + 1:  # finding children is slow
                    root, counted = psutil.Process(process.pid), time.monotonic()
                    family = [root, *root.children(recursive=True)]
                for member in family:
                    used += member.memory_info().rss
                if os.fstat(self._output.fileno()).st_size > MOST_CAPTURED:
                    self._output.truncate(self._output.seek(0))
            if used > self.memory:
                verdicts.append(self._over_memory())
            elif time.monotonic() > start + seconds:
                text = f"It ran for over {seconds:g} s, and was stopped. --timeout sets the limit."
                verdicts.append(Failure("timeout", text))
            elif process.poll() is None:
                continue
            reaper.kill_tree(process.pid)
            return

    def _stop(self) -> None:
        with self._lock:
            processes, self._processes = self._processes, []
            self.loaded, self._held = set(), ""
            for process in reversed(processes):
                reaper.kill_tree(process.pid)
                process.wait()
                for pipe in filter(None, (process.stdin, process.stdout)):
                    with suppress(OSError):
                        pipe.close()
            if processes:
                self._output.close()


def _cause_of_death(code: int) -> str:
    if code >= 0:
        return f"The worker exited with code {code}."
    hint = " The system may have run out of memory." if -code == 9 else ""
    return f"The worker crashed: {signal.Signals(-code).name} ({signal.strsignal(-code)}).{hint}"


class InProcess:
    """Makes calls in this process, unguarded, and opens the debugger on a failure."""

    def __init__(self) -> None:
        self.loaded: set[str] = set()
        self._held = ""

    def run(self, call: Call) -> Any:
        from threadpoolctl import threadpool_limits

        from harness.run.serve import execute

        for message in set_up_calls(call, {call.preload}, self._held):
            execute(*message)
        self._held = call.shared.digest if call.shared else self._held
        with threadpool_limits(1):
            return execute(call.function, call.arguments, debug=True)
