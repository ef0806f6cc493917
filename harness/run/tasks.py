"""The tasks that a worker can be given. It holds the features, and is sent only training labels."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Generic, Protocol, TypeVar

from harness.description import Failure
from harness.plugins.bundle import ModuleSource
from harness.plugins.reads import Reads
from harness.plugins.spec import SourceLine, StrategyLocator, StrategySpec

if TYPE_CHECKING:
    from harness.arrays import Flags, Floats, Ints
    from harness.data.splits import SplitRules
    from harness.plugins.loading import PluginContext
    from harness.run.cache import FitResult
    from harness.run.state import WorkerState


if TYPE_CHECKING:
    from harness.plugins.loading import PluginContext
    from harness.run.state import WorkerState
    from harness.run.table import SharedTable

Value = TypeVar("Value")


@dataclass(frozen=True)
class Task(ABC, Generic[Value]):
    """Work that runs a plugin's code. A failure is put down to `place` if it names no line."""

    locator: StrategyLocator
    place: SourceLine | None

    @abstractmethod
    def run(self, context: "PluginContext", state: "WorkerState") -> Value:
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
    needs_restart: bool = False
    missing: str | None = None


@dataclass(frozen=True)
class SetUp:
    """Has a worker take a table, or import a library."""

    table: "SharedTable | None" = None
    preload: str = ""


class Executor(Protocol):
    """Makes calls, one at a time. `loaded` holds the heavy libraries that it has imported."""

    loaded: set[str]

    def run(self, call: Call[Value]) -> Reply[Value]: ...

    def release(self) -> None:
        """Give back the memory that earlier calls left in use."""


GRID = 70


@dataclass(frozen=True)
class DecisionRegions:
    """The rows after sampling, and the model's label at each point of a square grid."""

    points: "Floats"
    y: "Ints"
    alerts: "Flags"


@dataclass(frozen=True)
class Describe(Task[list[StrategySpec]]):
    """Load a `file`, or a class whose source is `text`, and say what it defines."""

    file: str
    seed: int
    text: str = ""

    def run(self, context: "PluginContext", state: "WorkerState") -> list[StrategySpec]:
        from harness.plugins.describe import describe

        return describe(context, self.file, self.seed, self.text, self.place)


@dataclass(frozen=True)
class TrainSplit:
    """Training rows with their labels. `key` is the same for equal rows and test rows."""

    key: str
    rows: "Ints"
    y: "Ints"
    rules: "SplitRules"
    weights: "Floats | None" = None


@dataclass(frozen=True)
class Fit(Task["FitResult"]):
    """Fit on the lesson and answer for the `test` rows, also with each column shuffled if asked."""

    spec: StrategySpec
    seed: int
    train_split: TrainSplit
    test: "Ints"
    permute: bool = False

    def run(self, context: "PluginContext", state: "WorkerState") -> "FitResult":
        from harness.run.fitting import fit_and_answer

        return fit_and_answer(self, context, state)


@dataclass(frozen=True)
class FitLeaky(Task["FitResult"]):
    """The mistake that the harness exists to prevent: resample every row, and only then split."""

    spec: StrategySpec
    seed: int
    train_split: TrainSplit
    folds: int
    fold: int

    def run(self, context: "PluginContext", state: "WorkerState") -> "FitResult":
        from harness.run.fitting import fit_leaky

        return fit_leaky(self, context, state)


@dataclass(frozen=True)
class PickledPipeline:
    """A fitted pipeline, the modules and `columns` that it needs, and what else it `reads`."""

    pickled: bytes
    sources: dict[str, ModuleSource]
    columns: list[str]
    reads: list[str]


@dataclass(frozen=True)
class FitForExport(Task[PickledPipeline]):
    """Fit on the lesson, for export."""

    spec: StrategySpec
    seed: int
    train_split: TrainSplit

    def run(self, context: "PluginContext", state: "WorkerState") -> PickledPipeline:
        from harness.run.fitting import fit_to_keep

        return fit_to_keep(self, context, state)


@dataclass(frozen=True)
class FitInPlane(Task["DecisionRegions"]):
    """Fit on `points` in a plane, and label a grid over the `box`."""

    spec: StrategySpec
    seed: int
    points: "Floats"
    y: "Ints"
    box: "Floats"

    def run(self, context: "PluginContext", state: "WorkerState") -> "DecisionRegions":
        from harness.run.fitting import draw

        return draw(self, context)
