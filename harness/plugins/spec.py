"""What the parent process knows of a strategy. It never runs the strategy's code."""

from dataclasses import dataclass
from typing import Literal

from harness.description import Failure, StrategyDescription
from harness.plugins.bundle import SourceBundle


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
    """How a worker gets the class: by its position in a file, or `pickled` if it has no file.

    `variant` is the row's position among those that `parametrize` makes of the class.
    """

    bundle: SourceBundle = SourceBundle()
    position: int = 0
    variant: int = 0
    pickled: bytes = b""


@dataclass(frozen=True)
class Workload:
    """What decides a fit's cost: each model's class and bases by name, and the rows it gets."""

    models: tuple[tuple[str, ...], ...] = ()
    resizes: Literal["up", "down"] | None = None
    picks_blindly: bool = False
    choices: int = 0


@dataclass(frozen=True)
class StrategySpec:
    """A collected strategy.

    Attributes:
        file: Its file as the user would type it, which is not for the site.
        broken: Whether it stands for a file that did not load.
        key: It stands for everything that loading saw to bear on the scores.
        storable: Whether its scores may be stored under that key.
        splits_again: Whether it splits its training rows, to search or to stop early.
        resamples: Whether it has a sampler that could be run before the split.
        own_keras: Whether it may call Keras itself, and not only through `KerasMLP`.
        alters: Whether its file changes libraries, so that no other fit may share its process.
        reads_outside: Whether its file read other files or the environment as it loaded.
    """

    about: StrategyDescription
    file: str
    class_name: str = ""
    locator: StrategyLocator = StrategyLocator()
    place: SourceLine | None = None
    failure: Failure | None = None
    broken: bool = False
    timeout: float | None = None
    weight: str | None = None
    workload: Workload = Workload()
    packages: frozenset[str] = frozenset()
    key: str = ""
    storable: bool = False
    splits_again: bool = False
    resamples: bool = False
    own_keras: bool = False
    alters: bool = False
    reads_outside: bool = False

    @property
    def name(self) -> str:
        return self.about.name

    @property
    def marks(self) -> tuple[str, ...]:
        return self.about.marks

    @property
    def node(self) -> str:
        return f"{self.file}::{self.class_name}" if self.class_name else self.file
