"""The class that a plugin subclasses."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

# Every subclass, in order of definition. Loading a strategy file claims the ones that it adds.
DEFINED: list[type["Strategy"]] = []


def kebab_case(name: str) -> str:
    words = re.sub(r"(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "-", name)
    return words.replace("_", "-").strip("-").lower()


class Strategy:
    """A sampler and a model to be scored together. Defining a subclass registers it.

    Attributes:
        model: An unfitted scikit-learn classifier. A subclass without one is only a base.
        sampler: An imbalanced-learn sampler, a list of them, or None.
        scaler: "standard" for `StandardScaler`, any transformer, or None for no scaling.
        grid: Parameter values to search inside each training fold.
        scoring: The scikit-learn scorer by which the search chooses.
        name: The row's name. It is not inherited; the default is the class name in kebab case.
        marks: Words for `-m` to select by.
        requires: Modules without which the strategy is skipped.
        timeout: The limit on one fit, in seconds.
    """

    model: Any = None
    sampler: Any = None
    scaler: Any = "standard"
    grid: Mapping[str, Sequence[Any]] | Sequence[Mapping[str, Sequence[Any]]] | None = None
    scoring: Any = "average_precision"
    name: str
    marks: Sequence[str] = ()
    requires: Sequence[str] = ()
    timeout: float | None = None
    seed: int = 0

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if "name" not in vars(cls):
            cls.name = kebab_case(cls.__name__)
        DEFINED.append(cls)

    def __init__(self, seed: int = 0) -> None:
        self.seed = seed

    def pipeline(self) -> Any:
        """A new imbalanced-learn pipeline from raw DataFrame to score, as the runner fits it."""
        from harness.steps.assemble import assemble

        return assemble(self)
