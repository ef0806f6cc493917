"""Any sampler, made safe for prepared columns."""

from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from imblearn.over_sampling.base import BaseOverSampler
from sklearn.base import BaseEstimator

from harness.arrays import Floats, Ints, chunks
from harness.errors import StrategyError
from harness.steps.estimators import copy_of
from harness.steps.prepare import CHUNK_ROWS, LAYOUT, DiscreteColumns


class Resampled(NamedTuple):
    """`indices` are the positions that the rows came from, if the sampler says."""

    X: Any
    y: Ints
    indices: Ints | None


class SamplerStep(BaseEstimator):
    """Runs a sampler, and leaves the default preparation's levels and flags whole in new rows.

    After the default preparation, the sampler gets a float64 array, or a DataFrame if it has a true
    `reads_column_names` attribute. After any other, it gets what that gave.

    Args:
        sampler: An object with imbalanced-learn's `fit_resample`.

    Example:
        >>> X, y = SamplerStep(SMOTE()).fit_resample(Prepare().fit_transform(data.X, data.y), data.y)
    """

    wraps = "sampler"

    def __init__(self, sampler: Any) -> None:
        self.sampler = sampler

    def fit(self, X: Any, y: Any) -> Self:
        self.resampled(X, y)
        return self

    def fit_resample(self, X: Any, y: Any) -> tuple[Any, Ints]:
        return self.resampled(X, y)[:2]

    def resampled(self, X: Any, y: Any) -> Resampled:
        """The new rows. The fitted sampler is not kept, as an export must not hold its rows."""
        y, sampler = np.asarray(y), copy_of(self.sampler)
        _check_enough_positives(sampler, int(pd.Series(y, copy=False).value_counts().min()))
        layout: DiscreteColumns | None = getattr(X, "attrs", {}).get(LAYOUT)
        bare = layout is not None and not getattr(sampler, "reads_column_names", False)
        rows, labels = sampler.fit_resample(X.to_numpy() if bare else X, y)
        labels = np.asarray(labels)
        if np.shape(rows) != (len(labels), np.shape(X)[1]):
            raise StrategyError(
                f"The sampler returned rows of shape {np.shape(rows)} and {len(labels):,} labels, "
                f"from rows of {np.shape(X)[1]} columns."
            )
        if layout is not None:
            rows = np.asarray(rows, dtype=np.float64, order="C")
            if layout.discrete or layout.levels:
                rows = _made_whole(rows if rows.flags.writeable else rows.copy(), X, layout)
            rows = pd.DataFrame(rows, columns=X.columns, copy=False)
            rows.attrs = X.attrs
        return Resampled(rows, labels, getattr(sampler, "sample_indices_", None))


def _check_enough_positives(sampler: Any, positives: int) -> None:
    inner = getattr(sampler, "smote", None) or sampler
    combined = hasattr(sampler, "smote") and sampler.smote is None
    neighbours = 5 if combined else getattr(inner, "k_neighbors", None)
    if neighbours is None and isinstance(inner, BaseOverSampler):
        neighbours = getattr(inner, "n_neighbors", None)
    if isinstance(neighbours, int) and positives <= neighbours:
        raise StrategyError(
            f"{type(sampler).__name__} needs {neighbours + 1} positives per training fold, and "
            f"this one has {positives}. Use fewer neighbours, more folds or more data."
        )


def _made_whole(rows: Floats, real: pd.DataFrame, layout: DiscreteColumns) -> Floats:
    """Move each flag and encoded level to the nearest real value, and each row to one level."""
    for column in layout.discrete:
        values, blended = np.unique(real.iloc[:, column]), rows[:, column]
        above = np.searchsorted(values, blended).clip(max=len(values) - 1)
        low, high = values[(above - 1).clip(0)], values[above]
        rows[:, column] = np.where(blended - low < high - blended, low, high)
    for part in chunks(len(rows), CHUNK_ROWS):
        for start, stop in layout.levels:
            block = rows[part, start:stop]
            block[:] = np.eye(stop - start)[block.argmax(axis=1)]
    return rows
