"""`Strategy`, which users subclass, and `parametrize`, which makes many strategies of one."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import product
from typing import Any, ClassVar, Self, TypeVar

from harness.description import HIDDEN, ParameterFormatter
from harness.errors import StrategyError, did_you_mean

# Every subclass, in order of definition. Loading a strategy file claims the ones that it adds.
DEFINED: list[type["Strategy"]] = []

ESTIMATOR_ATTRIBUTES = ("model", "sampler", "prepare", "scaler")
PARAMETRIZABLE = (
    *ESTIMATOR_ATTRIBUTES,
    "columns",
    "weight",
    "validation",
    "grid",
    "trials",
    "scoring",
    "timeout",
)

Subclass = TypeVar("Subclass", bound=type["Strategy"])


def kebab_case(name: str) -> str:
    """A class name in kebab case: SmoteLR becomes smote-lr."""
    words = re.sub(r"(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "-", name)
    return words.replace("_", "-").strip("-").lower()


class Strategy:
    """A sampler and a model to be scored together. Defining a subclass registers it.

    Args:
        seed: What every `random_state` left at None gets.

    Attributes:
        model: An unfitted classifier or outlier detector. A subclass without one is only a base.
        sampler: An imbalanced-learn sampler, a list of them, or None.
        prepare: "default" to impute, encode and scale; "native" to keep missing values and
            categories for a boosting library; a transformer of the typed DataFrame; or None to hand
            that DataFrame on as it is.
        scaler: The scaler of the default preparation: "standard", any transformer, or None.
        columns: The columns to use: names, glob patterns or a `make_column_selector`.
        weight: A column of sample weights for training.
        validation: The share of each training fold to hold out for early stopping.
        grid: Hyperparameter values to search inside each training fold.
        trials: How many candidates to draw from `grid`, which may then hold SciPy distributions.
        scoring: The scikit-learn scorer by which the search chooses.
        name: Its name on the leaderboard. The default is the class name in kebab case, and it is
            not inherited.
        marks: Words for `-m` to select by.
        requires: Modules without which the strategy is skipped.
        timeout: The time limit on one fit, in seconds.
        depends_on: Files, folders or version strings for the cache key, if the harness cannot see
            the strategy read them.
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

    # The values that `parametrize` gave for each key, and those that one variant took. Exported
    # models hold both names.
    _axes: ClassVar[Mapping[str, Any]] = {}
    _choice: ClassVar[Mapping[str, Any]] = {}

    def __init_subclass__(cls, **kwargs: object) -> None:
        super().__init_subclass__(**kwargs)
        if "name" not in vars(cls):
            cls.name = kebab_case(cls.__name__)
        if "_choice" not in vars(cls):
            DEFINED.append(cls)

    def __init__(self, seed: int = 0) -> None:
        self.seed = seed

    def pipeline(self) -> Any:
        """A new imbalanced-learn pipeline from `harness.load(...).X` to a score, as runs fit it."""
        # Imported late, so that defining a strategy needs no numeric library.
        from harness.steps.assemble import assemble

        return assemble(self)

    def history_features(self, log: Any) -> Any:
        """Override this to return a DataFrame of your own features of a log, with its index.

        `log` is a DataFrame in time order, with the file's features, the time, the entities and the
        amount, and no labels. A feature that looks ahead makes the strategy fail.

        Example:
            >>> def history_features(self, log):
            ...     most = log.groupby("card").amount.cummax()
            ...     return pd.DataFrame({"share_of_most": log.amount / most})
        """

    @classmethod
    def variants(cls) -> dict[str, type[Self]]:
        """This class's strategies by name: several under `parametrize`, else only itself."""
        return {variant.name: variant for variant in expand_variants(cls)}


def parametrize(**axes: Iterable[object] | Mapping[str, object]) -> Callable[[Subclass], Subclass]:
    """Make one strategy for each combination of values.

    Args:
        **axes: Values for an attribute, or for a parameter of one, such as `model__C`. A dict
            gives each value its label in the strategy's name.

    Example:
        >>> @parametrize(sampler=[SMOTE(), ADASYN()], model__C=[0.1, 1])
        ... class Sweep(Strategy):  # four strategies, named like sweep[smote-C=0.1]
        ...     model = LogisticRegression()
    """

    def decorate(cls: Subclass) -> Subclass:
        listed = {
            key: list(values)
            for key, values in axes.items()
            if isinstance(values, Iterable) and not isinstance(values, str | Mapping)
        }
        cls._axes = {**cls._axes, **axes, **listed}
        return cls

    return decorate


def has_model(cls: type[Strategy]) -> bool:
    """Whether a class is a strategy to run, and not only a base for others."""
    return cls.model is not None or "model" in cls._axes


def expand_variants(cls: Subclass, formatter: ParameterFormatter | None = None) -> list[Subclass]:
    """A subclass for each combination of `parametrize` values, or else the class itself."""
    if not cls._axes:
        return [cls]
    axes = [
        _labelled(key, values, formatter or _UnhiddenFormatter())
        for key, values in cls._axes.items()
    ]
    variants: list[Any] = []
    for combination in product(*axes):
        labels, values = zip(*combination, strict=True)
        params = dict(zip(cls._axes, values, strict=True))
        attributes = {key: value for key, value in params.items() if "__" not in key}
        variants.append(type(cls.__name__, (cls,), {
            **attributes,
            "name": f"{cls.name}[{'-'.join(labels)}]", "_axes": {}, "_choice": params,
            "__module__": cls.__module__, "__doc__": cls.__doc__,
        }))  # fmt: skip
    return variants


class _UnhiddenFormatter(ParameterFormatter):
    """A formatter that shows every string, for names that are never published."""

    def json_value(self, value: object, drawn: bool = False) -> str | float | None:
        return value if isinstance(value, str) else super().json_value(value, drawn)


def _labelled(key: str, values: object, formatter: ParameterFormatter) -> list[tuple[str, object]]:
    """Each value of one `parametrize` key, with its label for the strategy's name."""
    root, _, parameter = key.partition("__")
    if root.rstrip("0123456789") not in (ESTIMATOR_ATTRIBUTES if parameter else PARAMETRIZABLE):
        hint = did_you_mean(root, PARAMETRIZABLE)
        raise StrategyError(
            f"parametrize: nothing reads {key!r}. Write model__NAME for one. {hint}"
        )
    if not isinstance(values, list | Mapping) or not values:
        raise StrategyError(f"parametrize: {key} must be a list of values, or a dict of them.")
    if isinstance(values, Mapping):
        return [(str(label), value) for label, value in values.items()]
    word = key.rpartition("__")[2]
    short = [_label(word, value, formatter, key in ESTIMATOR_ATTRIBUTES) for value in values]
    labels = [
        "-".join([label, *(f"{k}={v}" for k, v in formatter.parameters(value).items())])
        if short.count(label) > 1 and hasattr(value, "get_params")
        else label
        for label, value in zip(short, values, strict=True)
    ]
    counts = Counter(labels)
    return [
        (label.replace("'", "") if counts[label] == 1 and _readable(label) else f"{word}{n}", value)
        for n, (label, value) in enumerate(zip(labels, values, strict=True), 1)
    ]


def _label(word: str, value: object, formatter: ParameterFormatter, is_estimator: bool) -> str:
    if is_estimator and isinstance(value, list | tuple):
        return "+".join(_label(word, each, formatter, is_estimator) for each in value) or "none"
    if is_estimator and not isinstance(value, str):
        return "none" if value is None else kebab_case(type(value).__name__)
    return f"{word}={formatter.text(value).replace(', ', '+').strip('[]')}"


def _readable(label: str) -> bool:
    return HIDDEN not in label and len(label) <= 60
