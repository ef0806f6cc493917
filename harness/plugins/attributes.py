"""Refuse an attribute that nothing reads: a misspelt `sampler` would be scored as no resampling."""

import difflib
from collections.abc import Set

from harness.errors import StrategyError
from harness.steps.parts import walk
from harness.strategy import Strategy

REAL = [name for name in Strategy.__annotations__ if not name.startswith("_") and name != "seed"]
MEANT = {
    **dict.fromkeys(("sample_weight", "sample_weights", "class_weight"), "weight"),
    **dict.fromkeys(("features", "cols", "drop", "feature_names"), "columns"),
    **dict.fromkeys(("preprocess", "preprocessor", "preprocessing", "transformer"), "prepare"),
    **dict.fromkeys(("estimator", "classifier", "clf", "pipeline", "fit"), "model"),
    **dict.fromkeys(("eval_set", "early_stopping", "validation_fraction"), "validation"),
    "params": "grid",
    "param_grid": "grid",
    "n_iter": "trials",
    "resampler": "sampler",
}


def check_attributes(cls: type[Strategy], read: Set[str] | None) -> None:
    """`read` holds the names that the source reads, or is None if there is no source to go by."""
    values = {name: getattr(cls, name) for name in dir(cls) if not name.startswith("_")}
    extra = {name: value for name, value in values.items() if name not in (*REAL, *dir(Strategy))}
    if not callable(values["pipeline"]):
        extra["pipeline"] = values["pipeline"]
    if read is None:
        # A value that is part of a real attribute was read, and so was a name that a method uses.
        used = [id(each) for name in REAL for each in walk(values[name])]
        codes = (getattr(value, "__code__", None) for value in values.values())
        read = {
            name for name, value in extra.items() if id(value) in used or _is_simple(value, cls)
        }
        read |= {name for code in codes if code for name in code.co_names}
    for name in sorted(extra.keys() - read):
        [meant] = [MEANT[name]] if name in MEANT else difflib.get_close_matches(name, REAL, 1, 0)
        advice = "Start a helper's name with an underscore."
        if "threshold" in name or "cutoff" in name:
            meant, advice = "model", "Wrap that in FixedThresholdClassifier to fix its threshold."
        raise StrategyError(
            f"{cls.__name__} sets {name!r}, which nothing reads. Is it {meant!r}? {advice}"
        )


def _is_simple(value: object, cls: type[Strategy]) -> bool:
    """Whether a number or word, which pickling copies, is among the parts' parameters."""
    parts = (each for name in REAL for each in walk(getattr(cls, name)))
    return isinstance(value, str | int | float) and any(
        type(each) is type(value) and each == value for each in parts
    )
