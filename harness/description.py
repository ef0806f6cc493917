"""What may be said of a strategy, and of why it has no score. Nothing numeric is imported."""

from dataclasses import dataclass
from typing import Literal

Status = Literal["failed", "timeout", "skipped"]


@dataclass(frozen=True)
class Failure:
    """Why there is no score.

    `message` and `traceback` may be published. `detail` is the whole error and `output` is what the
    plugin printed: they may hold anything, so they are for the terminal alone.
    """

    status: Status
    message: str
    traceback: str = ""
    output: str = ""
    detail: str = ""


@dataclass(frozen=True)
class Component:
    """A sampler or a model: a short label, its source text, and a key that equal parts share."""

    label: str = ""
    text: str = ""
    key: str = ""


@dataclass(frozen=True)
class StrategyDescription:
    """A strategy as the page shows it. All of it may be published.

    `model.key` stands for everything but the sampler, so a row with that key and no sampler is
    this one's control. `version` is the same on any data, and changes when the strategy does.
    """

    name: str
    file: str = ""
    doc: str = ""
    source: str = ""
    marks: tuple[str, ...] = ()
    steps: tuple[str, ...] = ()
    sampler: Component = Component()
    model: Component = Component()
    version: str = ""
