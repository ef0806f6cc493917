"""A worker process that can hang, crash or swell without harm to anything else.

Each is a process of its own, as in a shared pool one crash fails every task.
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
from harness.run import launch, reaper
from harness.run.tasks import Call, Reply, SetUp, Task, Value

START_SECONDS = 600.0
POLL_SECONDS = 0.05
MOST_OUTPUT = 20_000
MOST_CAPTURED = 1 << 26


def memory_share(workers: int) -> int:
    """The default cap. Few workers are at their peak together, so the shares may overlap."""
    total = machine.total_memory()
    return int(min(0.8 * total, max(1.5 * total / (workers + 1), 4e9)))


class Worker:
    """Makes calls in a process of its own, which is replaced whenever one has spoilt it."""

    def __init__(self, memory: int) -> None:
        self.memory = memory
        self.loaded: set[str] = set()
        self._held = ""
        self._processes: list[launch.Process] = []
        self._output: IO[bytes]
        self._closed = False
        self._lock, self._turn = threading.Lock(), threading.Lock()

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

    def run(self, call: Call[Value]) -> Reply[Value]:
        with self._turn:  # after -x, an abandoned call may still be under way
            return self._run(call)

    def _run(self, call: Call[Value]) -> Reply[Value]:
        if call.alters and any(self.loaded):
            self._stop()
        fresh, reply = not self.loaded, self._attempt(call)
        swollen = getattr(reply.value, "message", None) == self._over_memory().message
        # What earlier calls left in memory is not this one's fault.
        reply = self._attempt(call) if swollen and not fresh else reply
        if reply.needs_restart:
            self._stop()
        return reply

    def release(self) -> None:
        if self._held:
            self._stop()

    def _over_memory(self) -> Failure:
        limit = machine.gigabytes(self.memory)
        text = f"It used over {limit} of memory, and was stopped. --memory sets the limit."
        return Failure("failed", text)

    def _attempt(self, call: Call[Value]) -> Reply[Value]:
        if self._processes and self._processes[0].poll() is not None:
            self._stop()
        self._launch()
        table = call.table if call.table and call.table.digest != self._held else None
        if table or call.preload not in self.loaded:  # this also awaits the start
            reply = self._exchange(SetUp(table, call.preload), START_SECONDS)
            if isinstance(reply.value, Failure):
                return reply
            self.loaded |= {"", call.preload}
            self._held = table.digest if table else self._held
        return self._exchange(call.task, call.seconds)

    def close(self) -> None:
        self._closed = True
        self._stop()

    def _exchange(self, message: Task[Any] | SetUp, seconds: float) -> Reply[Any]:
        process, output = self._processes[0], self._output
        assert process.stdin is not None
        assert process.stdout is not None
        output.truncate(output.seek(0))
        done, verdicts = threading.Event(), list[Failure]()
        guard = threading.Thread(target=self._guard, args=(process, seconds, done, verdicts))
        guard.start()
        reply: Reply[Any] = Reply(None)
        try:
            pickle.dump(message, process.stdin, pickle.HIGHEST_PROTOCOL)
            process.stdin.flush()
            reply = pickle.load(process.stdout)
        except (EOFError, OSError, ValueError, pickle.UnpicklingError):
            verdicts.append(Failure("failed", _cause_of_death(process.wait())))
        finally:
            done.set()
            guard.join()
        reply = Reply(verdicts[0]) if verdicts else reply
        if isinstance(reply.value, Failure) and not self._closed:
            output.seek(max(0, output.seek(0, os.SEEK_END) - MOST_OUTPUT))
            printed = output.read().decode(errors="replace")
            reply = replace(reply, value=replace(reply.value, output=printed))
        if verdicts:
            self._stop()
        return reply

    def _guard(
        self, process: launch.Process, seconds: float, done: threading.Event,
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
                    used += machine.own_memory(member)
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
