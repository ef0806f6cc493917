"""The messages between the parent process and its workers: tasks, and the replies to them.

Nothing numeric is imported here, so the parent can start a worker before its own slow imports.
"""

import math
from abc import ABC, abstractmethod
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar, Generic, Protocol, TypeVar

from harness.description import Failure
from harness.plugins.recorder import Reads
from harness.plugins.spec import SourceLine, StrategyLocator

if TYPE_CHECKING:
    from harness.plugins.loading import PluginContext
    from harness.run.state import SharedTable, WorkerState

Value = TypeVar("Value")


@dataclass(frozen=True)
class Reply(Generic[Value]):
    """A worker's reply to a task.

    Attributes:
        value: What the task returned, or why it failed.
        reads: The files and environment variables that it read.
        needs_restart: Whether it changed the worker's process, which must now be replaced.
        missing_module: The module whose absence made it fail.
    """

    value: Value | Failure
    reads: Reads = field(default_factory=dict)
    needs_restart: bool = False
    missing_module: str | None = None


@dataclass(frozen=True, kw_only=True)
class Task(ABC, Generic[Value]):
    """A piece of work that is sent to a worker, as it runs the user's code or scikit-learn.

    Attributes:
        locator: Where the worker finds the user's code.
        source_line: The line to report for an error that names no line of the user's.
        timeout: The time limit in seconds. Sending `table` and importing `preload` do not count.
        table: The features. A worker is sent them only if it does not hold them yet.
        preload: A slow module to import first.
        patches_libraries: Whether the code changes a library, so that it needs a process that has
            preloaded nothing.
        watched: Whether to record its reads and look for its patches. That is needless if it runs
            no code of the user's, or if its worker does nothing else.
    """

    locator: StrategyLocator = StrategyLocator()
    source_line: SourceLine | None = None
    timeout: float = math.inf
    table: "SharedTable | None" = None
    preload: str | None = None
    patches_libraries: bool = False
    watched: ClassVar[bool] = True

    @abstractmethod
    def run(self, context: "PluginContext", state: "WorkerState") -> Value:
        """Do the work. Import scikit-learn inside this method, so that the parent never does."""

    def execute(self, state: "WorkerState", debug: bool = False) -> Reply[Value]:
        """Run the task in this process. Whatever it raises becomes a `Failure`."""
        from harness.plugins.loading import PluginContext
        from harness.plugins.tracebacks import failure_from

        context = PluginContext(self.locator)
        try:
            with context.activated() if self.watched else nullcontext():
                value = self.run(context, state)
        except BaseException as error:
            quitting = isinstance(error, KeyboardInterrupt) or type(error).__name__ == "BdbQuit"
            if debug and quitting:
                raise KeyboardInterrupt from None
            failure = failure_from(error, self.source_line)
            if debug:
                import pdb

                print(failure.detail)
                pdb.post_mortem(error.__traceback__)
            return Reply(failure, context.reads(), context.needs_restart, _missing_module(error))
        return Reply(value, context.reads(), context.needs_restart)


@dataclass(frozen=True)
class SetUp:
    """The message that gives a worker a task's `table` and `preload`, before the clock starts."""

    table: "SharedTable | None"
    preload: str | None


class Executor(Protocol):
    """Something that runs tasks one at a time: a local worker, a Dask thread or the debugger."""

    preloaded: set[str]

    def run(self, task: Task[Value]) -> Reply[Value]:
        """Run a task, and wait for its reply."""

    def release_memory(self) -> None:
        """Free the memory that earlier tasks left in use."""


def _missing_module(error: BaseException | None) -> str | None:
    while error is not None and not isinstance(error, ImportError):
        error = error.__cause__
    if error is None or isinstance(error, ModuleNotFoundError):
        return None if error is None else error.name
    # `from package import module` says only in its message which module it was.
    return ".".join([str(error.name), *str(error).split("'")[1:2]])
