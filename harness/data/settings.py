"""The options that shape a data set and its folds."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Roles:
    """The columns that have a job. A data set holds them by their exact names."""

    target: str | None = None
    positive: str | None = None
    keep: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    baseline_score: str | None = None
    group: str | None = None
    time: str | None = None
    fold_column: str | None = None
    entity: tuple[str, ...] = ()
    amount: str | None = None
    account: str | None = None
    cost_fn: float | str | None = None
    by: tuple[str, ...] = ()
    carry: tuple[str, ...] = ()


@dataclass(frozen=True)
class Splitting:
    """How rows are cut into folds, and how far back in time a row may look."""

    folds: int = 5
    seed: int = 0
    repeats: int = 1
    gap: str | None = None
    split_copies: bool = False
    shuffle: bool = False
    test_span: str | None = None
    train_span: str | None = None
    holdout: str | None = None
    windows: str = "1d,7d,30d"
    skip_known: bool = False
    cv: object = None
