"""What the parent process knows of a strategy. It never runs the strategy's code."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

from harness.description import Failure, NegativesLimit, StrategyDescription
from harness.plugins.bundle import SourceBundle

DEFAULT_NETWORK = "harness.models.keras.network"


@dataclass(frozen=True)
class SourceLine:
    """A line of the user's source, as it may be published."""

    file: str
    line: int
    text: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" + (f": {self.text.strip()}" if self.text else "")


@dataclass(frozen=True)
class StrategyLocator:
    """The address by which a worker loads a strategy.

    Attributes:
        bundle: The source files.
        position: The class's position among those in its file.
        variant: The strategy's position among those that `parametrize` makes of the class.
        pickled: The class itself, if it was given from Python.
        member: If that class is an ensemble, the position of the strategy among its members.
    """

    bundle: SourceBundle = SourceBundle()
    position: int = 0
    variant: int = 0
    pickled: bytes = b""
    member: int | None = None


@dataclass(frozen=True)
class Workload:
    """The facts that a fit's cost is estimated from.

    Attributes:
        models: For each model, the names of its class and of its bases.
        resizes: Whether it oversamples or undersamples.
        undersamples_randomly: Whether rows are dropped by label alone, before preprocessing.
        n_candidates: The size of its grid search.
        limit: How many negatives undersampling keeps.
        trees: The number of trees in a forest or a boosting model.
        preparation: A key of the steps that prepare the rows, which equal ones share.
    """

    models: tuple[tuple[str, ...], ...] = ()
    resizes: Literal["up", "down"] | None = None
    undersamples_randomly: bool = False
    n_candidates: int = 0
    limit: NegativesLimit = NegativesLimit()
    trees: float = 100
    preparation: str = ""


@dataclass(frozen=True)
class StrategySpec:
    """A collected strategy, as the parent process knows it.

    Attributes:
        file: Its file as the user would type it, which is not for the site.
        load_failed: Whether this spec represents a file that did not load.
        key: A digest of its code, its hyperparameters and whatever its file read.
        cacheable: Whether its predictions may be cached under that key.
        has_history: Whether it has `history_features`.
        resamples: Whether it has a sampler that could be run before the split.
        calls_keras: Whether it may call Keras itself, and not only through `KerasMLP`.
        patches_libraries: Whether its file changes a library, so that it needs its own process.
        reads_outside: Whether its file read other files or the environment as it loaded.
        members: An ensemble's members. Collection replaces each name by the strategies it names.
    """

    description: StrategyDescription
    file: str
    class_name: str = ""
    locator: StrategyLocator = StrategyLocator()
    source_line: SourceLine | None = None
    failure: Failure | None = None
    load_failed: bool = False
    timeout: float | None = None
    weight: str | None = None
    workload: Workload = Workload()
    packages: frozenset[str] = frozenset()
    key: str = ""
    cacheable: bool = False
    has_history: bool = False
    resamples: bool = False
    calls_keras: bool = False
    patches_libraries: bool = False
    reads_outside: bool = False
    members: "tuple[StrategySpec | str, ...]" = ()

    def mapped(self, change: "Callable[[StrategySpec], StrategySpec]") -> "StrategySpec":
        """A copy in which `change` has been applied to it and to each of its members."""
        members = (each if isinstance(each, str) else each.mapped(change) for each in self.members)
        return change(replace(self, members=tuple(members)))

    @property
    def name(self) -> str:
        return self.description.name

    @property
    def marks(self) -> tuple[str, ...]:
        return self.description.marks

    @property
    def slow_import(self) -> str | None:
        """A module that takes seconds to import, which must not count against the time limit."""
        if self.patches_libraries or not self.packages & {"keras", "tensorflow"}:
            return None
        return "keras" if self.calls_keras else DEFAULT_NETWORK

    @property
    def node(self) -> str:
        """Its `file.py::Class`, like a pytest node ID."""
        return f"{self.file}::{self.class_name}" if self.class_name else self.file
