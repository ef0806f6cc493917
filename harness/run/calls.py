"""What passes between the parent and a worker."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Generic, Protocol, TypeVar

from harness.description import Failure
from harness.plugins.reads import Reads
from harness.plugins.spec import Locator, Place

if TYPE_CHECKING:
    from harness.plugins.loading import Visit
    from harness.run.bench import Bench
    from harness.run.table import SharedTable

Value = TypeVar("Value")


@dataclass(frozen=True)
class Task(ABC, Generic[Value]):
    """Work that runs a plugin's code. A failure is put down to `place` if it names no line."""

    locator: Locator
    place: Place | None

    @abstractmethod
    def run(self, visit: "Visit", bench: "Bench") -> Value:
        """Do the work, in a worker. Imports are made here, so that the parent is spared them."""


@dataclass(frozen=True)
class Call(Generic[Value]):
    """A task with its limit in `seconds`. Sending `table` and importing `preload` are not timed.

    A call that `alters` libraries gets a process that has loaded no heavy one yet.
    """

    task: Task[Value]
    seconds: float
    table: "SharedTable | None" = None
    preload: str = ""
    alters: bool = False


@dataclass(frozen=True)
class Reply(Generic[Value]):
    """The task's value, and what it `reads`.

    Attributes:
        spoilt: Whether the plugin changed the worker's process.
        missing: The module whose absence failed the task.
    """

    value: Value | Failure
    reads: Reads = field(default_factory=dict)
    spoilt: bool = False
    missing: str | None = None


@dataclass(frozen=True)
class SetUp:
    """Has a worker take a table, or import a library."""

    table: "SharedTable | None" = None
    preload: str = ""


class Runner(Protocol):
    """Makes calls, one at a time. `loaded` holds the heavy libraries that it has imported."""

    loaded: set[str]

    def run(self, call: Call[Value]) -> Reply[Value]: ...

    def release(self) -> None:
        """Give back the memory that earlier calls left in use."""
