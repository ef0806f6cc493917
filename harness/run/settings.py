"""The options that fitting uses."""

from dataclasses import dataclass

DEFAULT_SECONDS = 900.0


@dataclass(frozen=True)
class Workers:
    """Where fits run, and their limit on memory."""

    jobs: int | None = None
    memory: int | None = None
    pdb: bool = False
    scheduler: str | None = None


@dataclass(frozen=True)
class Fitting:
    """Which fits are made, and how."""

    seed: int = 0
    timeout: float | None = None
    exitfirst: bool = False
    learning_curves: bool = False
    show_leak: bool = False
    explain: bool = False
