"""An under-sampler that bounds the time of a fit on large data, and leaves small data alone."""

from typing import Self, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.utils import check_random_state

from harness._compat import safe_indexing
from harness.arrays import Ints, chunks
from harness.description import NegativesLimit
from harness.models.numerics import RandomState, float_matrix

Features = TypeVar("Features", np.ndarray, pd.DataFrame)
HARD_SHARE = 0.5
PER_ROOT_ROW = 40
SCORED_AT_ONCE = 1 << 16


class ThinNegatives(BaseEstimator):
    """An under-sampler for large data that keeps the negatives which matter most to the ranking.

    Up to the limit it keeps every row. Past it, half of the negatives kept are those that a small
    boosting model scores highest, and half are random. Unlike `HardNegatives`, it takes missing
    values and pandas categories. The positive class is the larger label.

    The limit is the largest of `negatives`, `per_positive` for each positive, and 40 times the
    square root of the rows: the rarer the positives, the more negatives compete with them.

    Parameters:
        negatives: The least limit on the negatives.
        per_positive: The least limit for each positive.
        random_state: The seed of the random sample.

    Example:
        >>> X, y = np.arange(10_000.0)[:, None], np.arange(10_000) >= 9990
        >>> len(ThinNegatives(2000).fit_resample(X, y)[1])
        4010
    """

    def __init__(
        self, negatives: int = 6000, per_positive: float = 15, random_state: RandomState = None
    ) -> None:
        self.negatives = negatives
        self.per_positive = per_positive
        self.random_state = random_state

    @property
    def negatives_limit(self) -> NegativesLimit:
        """How many negatives it keeps."""
        return NegativesLimit(float(self.negatives), float(self.per_positive), PER_ROOT_ROW)

    def fit(self, X: Features, y: ArrayLike) -> Self:
        """Choose the rows to keep, as `sample_indices_`."""
        positive = np.asarray(y) == np.max(y)
        limit = self.negatives_limit.at(len(positive), int(positive.sum()))
        self.sample_indices_: Ints = np.arange(len(positive))
        if np.count_nonzero(~positive) <= limit:
            return self
        positives = np.flatnonzero(positive)
        negatives = check_random_state(self.random_state).permutation(np.flatnonzero(~positive))
        random, others = np.split(negatives, [limit - int(HARD_SHARE * limit)])
        train, others = np.concatenate([positives, random]), np.sort(others)
        values = float_matrix(safe_indexing(X, train))
        used = ~np.isnan(values).all(axis=0)
        ranker = HistGradientBoostingClassifier(
            max_iter=20, learning_rate=0.3, max_depth=3, l2_regularization=1, max_bins=63,
            early_stopping=False, random_state=0,
        ).fit(values[:, used], positive[train])  # fmt: skip
        scores = np.concatenate([
            ranker.decision_function(float_matrix(safe_indexing(X, others[part]))[:, used])
            for part in chunks(len(others), SCORED_AT_ONCE)
        ])  # fmt: skip
        ties = check_random_state(self.random_state).random(len(others))
        hardest = others[np.lexsort((ties, -scores))[: limit - len(random)]]
        self.sample_indices_ = np.sort(np.concatenate([train, hardest]))
        return self

    def fit_resample(self, X: Features, y: ArrayLike) -> tuple[Features, Ints]:
        """The rows to keep, and their labels."""
        kept = self.fit(X, y).sample_indices_
        return safe_indexing(X, kept), np.asarray(y)[kept]
