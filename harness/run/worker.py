"""The parent's side of a worker process, which may hang, crash or run out of memory.

`ProcessPoolExecutor` is not used, as one crash there fails every task.
"""

import os
import pickle
import signal
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import replace
from typing import IO, Any

import psutil

from harness import machine
from harness.description import Failure
from harness.errors import UsageError
from harness.run import launch
from harness.run.protocol import Reply, SetUp, Task, Value

START_SECONDS = 600.0
POLL_SECONDS, THOROUGH_SECONDS = 0.05, 0.5
MAX_OUTPUT_SHOWN = 20_000
MAX_OUTPUT_KEPT = 1 << 26


def memory_share(workers: int) -> int:
    """One worker's default memory limit. Few peak together, so the shares may overlap."""
    total = machine.total_memory()
    return int(min(0.8 * total, max(1.5 * total / (workers + 1), 4e9)))


class Worker:
    """An executor that runs tasks in a process of its own, within a time and a `memory` limit.

    The process is replaced after a task that crashes it, exceeds a limit or patches a library.
    """

    def __init__(self, memory: int) -> None:
        self.memory = memory
        self.preloaded: set[str] = set()
        self._ready = False  # whether the process has finished its imports
        self._table_digest = ""
        self._processes: list[launch.Process] = []
        self._output: IO[bytes]
        self._closed = False
        self._lock, self._task_lock = threading.Lock(), threading.Lock()

    def start(self) -> None:
        """Begin the imports now, so that they overlap with the parent's own work."""
        if launch.FORKS:
            launch.fork_server()
        else:
            self._launch()

    def _launch(self) -> None:
        with self._lock:
            if self._closed:
                raise UsageError("The run has ended.")
            if not self._processes:
                self._output = tempfile.TemporaryFile("w+b", buffering=0)  # noqa: SIM115
                self._processes = launch.launch(self._output)

    def run(self, task: Task[Value]) -> Reply[Value]:
        with self._task_lock:  # after -x, an abandoned task may still be under way
            return self._run(task)

    def _run(self, task: Task[Value]) -> Reply[Value]:
        if task.patches_libraries and self.preloaded:
            self._stop()
        fresh, reply = not self._ready, self._attempt(task)
        over_memory = getattr(reply.value, "message", None) == self._memory_failure().message
        # What earlier tasks left in memory is not this one's fault.
        reply = self._attempt(task) if over_memory and not fresh else reply
        if reply.needs_restart:
            self._stop()
        return reply

    def release_memory(self) -> None:
        if self._table_digest:
            self._stop()

    def _memory_failure(self) -> Failure:
        limit = machine.gigabytes(self.memory)
        text = f"It used over {limit} of memory, and was stopped. --memory sets the limit."
        return Failure("failed", text)

    def _attempt(self, task: Task[Value]) -> Reply[Value]:
        if self._processes and self._processes[0].poll() is not None:
            self._stop()
        self._launch()
        table = task.table if task.table and task.table.digest != self._table_digest else None
        if table or not self._ready or (task.preload and task.preload not in self.preloaded):
            reply = self._exchange(SetUp(table, task.preload), START_SECONDS)
            if isinstance(reply.value, Failure):
                return reply
            self._ready = True
            self.preloaded.update(filter(None, [task.preload]))
            self._table_digest = table.digest if table else self._table_digest
        return self._exchange(replace(task, table=None), task.timeout)

    def close(self) -> None:
        self._closed = True
        self._stop()

    def _exchange(self, message: Task[Any] | SetUp, seconds: float) -> Reply[Any]:
        process, output = self._processes[0], self._output
        assert process.stdin is not None
        assert process.stdout is not None
        output.truncate(output.seek(0))
        done, failures = threading.Event(), list[Failure]()
        watchdog = threading.Thread(
            target=self._enforce_limits, args=(process, seconds, done, failures)
        )
        watchdog.start()
        reply: Reply[Any] = Reply(None)
        try:
            pickle.dump(message, process.stdin, pickle.HIGHEST_PROTOCOL)
            process.stdin.flush()
            reply = pickle.load(process.stdout)
        except (EOFError, OSError, ValueError, pickle.UnpicklingError):
            failures.append(Failure("failed", _exit_message(process.wait())))
        finally:
            done.set()
            watchdog.join()
        reply = Reply(failures[0]) if failures else reply
        if isinstance(reply.value, Failure) and not self._closed:
            output.seek(max(0, output.seek(0, os.SEEK_END) - MAX_OUTPUT_SHOWN))
            printed = output.read().decode(errors="replace")
            reply = replace(reply, value=replace(reply.value, output=printed))
        if failures:
            self._stop()
        return reply

    def _enforce_limits(
        self, process: launch.Process, seconds: float, done: threading.Event,
        failures: list[Failure],
    ) -> None:  # fmt: skip
        start = counted = time.monotonic()
        processes: list[psutil.Process] = []
        while not done.wait(POLL_SECONDS):
            # Finding children is slow, and so is asking the fork server whether the worker lives.
            used, thorough = 0, time.monotonic() > counted + THOROUGH_SECONDS
            counted = time.monotonic() if thorough else counted
            with suppress(psutil.Error, OSError, ValueError):
                if thorough or not processes:
                    root = psutil.Process(process.pid)
                    processes = [root, *root.children(recursive=True)]
                for member in processes:
                    used += machine.private_memory(member)
                if os.fstat(self._output.fileno()).st_size > MAX_OUTPUT_KEPT:
                    self._output.truncate(self._output.seek(0))
            if used > self.memory:
                failures.append(self._memory_failure())
            elif time.monotonic() > start + seconds:
                text = f"It ran for over {seconds:g} s, and was stopped. --timeout sets the limit."
                failures.append(Failure("timeout", text))
            elif not thorough or process.poll() is None:
                continue
            machine.kill_tree(process.pid)
            return

    def _stop(self) -> None:
        with self._lock:
            processes, self._processes = self._processes, []
            self.preloaded, self._table_digest, self._ready = set(), "", False
            for process in reversed(processes):
                machine.kill_tree(process.pid)
                process.wait()
                for pipe in filter(None, (process.stdin, process.stdout)):
                    with suppress(OSError):
                        pipe.close()
            if processes:
                self._output.close()


def _exit_message(code: int) -> str:
    if code >= 0:
        return f"The worker exited with code {code}."
    hint = " The system may have run out of memory." if -code == 9 else ""
    return f"The worker crashed: {signal.Signals(-code).name} ({signal.strsignal(-code)}).{hint}"
