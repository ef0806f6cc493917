"""Arithmetic features from pairs of columns, which trees can only approximate by many splits."""

from itertools import combinations
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from harness.arrays import Floats
from harness.models.numerics import float_matrix

FEWEST_VALUES = 11  # a column with fewer distinct values is a flag or a code, not a quantity


class PairwiseFeatures(TransformerMixin, BaseEstimator):
    """A transformer that adds the difference, product and ratio of each pair of top columns.

    The top columns are the numeric ones that a small LightGBM model gains most from. The other
    columns pass through. A ratio with a divisor of zero is a missing value.

    Parameters:
        top: How many columns to pair. It adds 3 * top * (top - 1) / 2 columns.

    Example:
        >>> X = np.random.default_rng(0).lognormal(size=(200, 2))
        >>> PairwiseFeatures().fit_transform(X, X[:, 0] > X[:, 1]).shape
        (200, 5)
    """

    requires = ("lightgbm",)

    def __init__(self, top: int = 6) -> None:
        self.top = top

    def fit(self, X: Floats | pd.DataFrame, y: ArrayLike) -> Self:
        from lightgbm import LGBMClassifier

        frame = pd.DataFrame(X, copy=False)
        numeric = [n for n, dtype in enumerate(frame.dtypes) if dtype.kind in "iuf"]
        values = float_matrix(frame.iloc[:, numeric])
        varied = pd.DataFrame(values, copy=False).nunique().to_numpy() >= FEWEST_VALUES
        gains = np.zeros(len(numeric))
        if varied.sum() > 1:
            gains = varied * LGBMClassifier(
                n_estimators=20, num_leaves=8, learning_rate=0.2, reg_lambda=1, max_bin=31,
                importance_type="gain", force_col_wise=True, n_jobs=1, verbose=-1,
            ).fit(values, np.asarray(y)).feature_importances_  # fmt: skip
        best = np.argsort(-gains, kind="stable")[: self.top]
        self.columns_ = [numeric[n] for n in best if gains[n] > 0]
        return self

    def transform(self, X: Floats | pd.DataFrame) -> Floats | pd.DataFrame:
        check_is_fitted(self)
        frame = pd.DataFrame(X, copy=False)
        top, added = float_matrix(frame.iloc[:, self.columns_]), {}
        with np.errstate(all="ignore"):
            for (i, first), (j, second) in combinations(zip(self.columns_, top.T, strict=True), 2):
                added[f"pair_{i}_minus_{j}"] = first - second
                added[f"pair_{i}_times_{j}"] = first * second
                added[f"pair_{i}_over_{j}"] = first / second
        block = np.reshape(list(added.values()), (len(added), len(frame))).T
        block[np.isinf(block)] = np.nan
        if not isinstance(X, pd.DataFrame):
            return np.hstack([frame.to_numpy(), block])
        return pd.concat([X, pd.DataFrame(block, X.index, list(added), copy=False)], axis=1)
