"""The class that a plugin subclasses, and the decorator that makes many rows of one."""

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from importlib import import_module
from typing import Any, ClassVar, Self, TypeVar

# Every subclass, in order of definition. Loading a strategy file claims the ones that it adds.
DEFINED: list[type["Strategy"]] = []

Subclass = TypeVar("Subclass", bound=type["Strategy"])


def kebab_case(name: str) -> str:
    """SmoteLR as smote-lr."""
    words = re.sub(r"(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "-", name)
    return words.replace("_", "-").strip("-").lower()


class Strategy:
    """A sampler and a model to be scored together. Defining a subclass registers it.

    Args:
        seed: What every `random_state` left at None gets.

    Attributes:
        model: An unfitted classifier or outlier detector. A subclass without one is only a base.
        sampler: An imbalanced-learn sampler, a list of them, or None.
        prepare: "default" to impute, encode and scale; a transformer of the typed DataFrame; or
            None to hand that DataFrame on as it is.
        scaler: The default preparation's: "standard", any transformer, or None for no scaling.
        columns: The columns to use: names, glob patterns or a `make_column_selector`.
        weight: A column of training weights.
        validation: The share of each training fold to hold out for early stopping.
        grid: Parameter values to search inside each training fold.
        trials: How many choices to draw from `grid`, which may then hold SciPy distributions.
        scoring: The scikit-learn scorer by which the search chooses.
        name: The row's name. It is not inherited; the default is the class name in kebab case.
        marks: Words for `-m` to select by.
        requires: Modules without which the strategy is skipped.
        timeout: The limit on one fit, in seconds.
        depends_on: Files, folders or version strings that the harness cannot see it read.
        cache: False to refit on every run.

    Example:
        >>> class SmoteForest(Strategy):
        ...     sampler = SMOTE()
        ...     model = RandomForestClassifier()
    """

    model: Any = None
    sampler: Any = None
    prepare: Any = "default"
    scaler: Any = "standard"
    columns: str | Iterable[str] | Callable[[Any], Iterable[str]] | None = None
    weight: str | None = None
    validation: float | None = None
    grid: Mapping[str, Any] | Sequence[Mapping[str, Any]] | None = None
    trials: int | None = None
    scoring: Any = "average_precision"
    name: str
    marks: Sequence[str] = ()
    requires: Sequence[str] = ()
    timeout: float | None = None
    depends_on: Sequence[str | os.PathLike[str]] = ()
    cache: bool = True
    seed: int = 0

    # The values that `parametrize` gave for each key, and those that one of its rows took.
    _axes: ClassVar[Mapping[str, Any]] = {}
    _choice: ClassVar[Mapping[str, Any]] = {}

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if "name" not in vars(cls):
            cls.name = kebab_case(cls.__name__)
        if "_choice" not in vars(cls):
            DEFINED.append(cls)

    def __init__(self, seed: int = 0) -> None:
        self.seed = seed

    def pipeline(self) -> Any:
        """A new imbalanced-learn pipeline from `harness.load(...).X` to a score, as runs fit it."""
        # Imported by name and late, so that defining a strategy needs no numeric library.
        return import_module("harness.steps.assemble").assemble(self)

    @classmethod
    def variants(cls) -> dict[str, type[Self]]:
        """Each row that this class makes, by name: several under `parametrize`, else itself."""
        rows = import_module("harness.plugins.variants").variants(cls)
        return {row.name: row for row in rows}


def parametrize(**axes: Iterable[Any] | Mapping[str, Any]) -> Callable[[Subclass], Subclass]:
    """Make one row of a strategy for each combination of values.

    Args:
        **axes: Values for an attribute, or for a parameter of one, such as `model__C`. A dict
            gives each value its label in the row's name.

    Example:
        >>> @parametrize(sampler=[SMOTE(), ADASYN()], model__C=[0.1, 1])
        ... class Sweep(Strategy):  # four rows, named like sweep[smote-C=0.1]
        ...     model = LogisticRegression()
    """

    def decorate(cls: Subclass) -> Subclass:
        listed = {
            key: list(values) if isinstance(values, Iterable) and not fixed else values
            for key, values in axes.items()
            for fixed in [isinstance(values, str | Mapping)]
        }
        cls._axes = {**cls._axes, **listed}
        return cls

    return decorate
