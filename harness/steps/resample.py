"""Any sampler, made safe for prepared columns."""

from typing import Any

import numpy as np
import pandas as pd
from imblearn.over_sampling.base import BaseOverSampler
from sklearn.base import BaseEstimator, clone

from harness.arrays import Floats


class Resample(BaseEstimator):
    """Runs `sampler` on a float64 array, then gives each new row one real level per category.

    A sampler with a true `reads_column_names` attribute gets a DataFrame. `counts_` holds the
    numbers of negatives and positives that came out.
    """

    def __init__(self, sampler: Any) -> None:
        self.sampler = sampler

    def fit(self, X: pd.DataFrame, y: Any) -> "Resample":
        self.fit_resample(X, y)
        return self

    def fit_resample(self, X: pd.DataFrame, y: Any) -> tuple[pd.DataFrame, Any]:
        y = np.asarray(y)
        # The fitted sampler is not kept: it may hold training rows, which an export must not.
        sampler = clone(self.sampler, safe=False)
        _check_enough_positives(sampler, int(np.unique(y, return_counts=True)[1].min()))
        named = getattr(sampler, "reads_column_names", False)
        rows, labels = sampler.fit_resample(X if named else X.to_numpy(), y)
        rows, labels = np.asarray(rows, dtype=np.float64, order="C"), np.asarray(labels)
        if rows.shape != (len(labels), X.shape[1]):
            raise ValueError(
                f"The sampler returned rows of shape {rows.shape} and {len(labels):,} labels, "
                f"from rows of {X.shape[1]} columns."
            )
        self.counts_ = [int((labels == label).sum()) for label in np.unique(y)]
        if blocks := X.attrs.get("levels"):
            rows = _one_level_each(rows, blocks)
        resampled = pd.DataFrame(rows, columns=X.columns, copy=False)
        resampled.attrs = X.attrs
        return resampled, labels


def _check_enough_positives(sampler: Any, positives: int) -> None:
    inner = getattr(sampler, "smote", None) or sampler
    combined = hasattr(sampler, "smote") and sampler.smote is None
    neighbours = 5 if combined else getattr(inner, "k_neighbors", None)
    if neighbours is None and isinstance(inner, BaseOverSampler):
        neighbours = getattr(inner, "n_neighbors", None)
    if isinstance(neighbours, int) and positives <= neighbours:
        raise ValueError(
            f"{type(sampler).__name__} needs {neighbours + 1} positives per training fold, and "
            f"this one has {positives}. Use fewer neighbours, more folds or more data."
        )


def _one_level_each(rows: Floats, blocks: list[tuple[int, int]]) -> Floats:
    rows = rows.copy()
    for start, stop in blocks:
        rows[:, start:stop] = np.eye(stop - start)[rows[:, start:stop].argmax(axis=1)]
    return rows
