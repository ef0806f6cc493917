"""Under-samplers that drop outliers, random negatives or easy negatives."""

from collections.abc import Sequence
from numbers import Integral, Real

import numpy as np
from imblearn.base import BaseSampler
from imblearn.under_sampling import RandomUnderSampler
from sklearn.linear_model import LogisticRegression
from sklearn.utils import check_random_state, check_scalar

from harness._compat import ResampleMixin, RowFilterMixin
from harness.arrays import Bools, Floats, Ints
from harness.description import NegativesLimit
from harness.models.numerics import RandomState, to_dense


def iqr_bounds(values: Floats, factor: float = 1.5) -> tuple[float, float]:
    """Tukey's fences: the quartiles, moved out by `factor` times the interquartile range (IQR)."""
    low, high = np.nanpercentile(values, [25, 75])
    return float(low - factor * (high - low)), float(high + factor * (high - low))


def correlations(X: Floats, y: Floats | Ints | Bools) -> Floats:
    """Each column's Pearson correlation with `y`, or 0 for a constant column."""
    target = np.subtract(y, np.mean(y))
    spread = X.std(axis=0) * target.std() * len(X)
    found: Floats = np.divide(target @ X, spread, out=np.zeros(X.shape[1]), where=spread > 0)
    return found


class IQROutlierRemover(RowFilterMixin, BaseSampler):
    """A sampler that drops rows outside the positives' quartiles ± `factor` interquartile ranges.

    The columns are taken in turn, and each one's bounds come from the rows that are still left. The
    positive class is the larger label. `bounds_` maps each column to its bounds.

    Parameters:
        columns: Names as in the data file, or positions.
        top: Without `columns`, use this many that are most correlated with the target, leaving out
            those whose positives have an IQR of zero.
        factor: How many IQRs the bounds lie beyond the quartiles.
        drop: "positives", or "both" to drop negatives outside the bounds too.

    Example:
        >>> X, y = np.array([[0], [0], [1], [2], [3], [4], [99]]), [0, 0, 1, 1, 1, 1, 1]
        >>> IQROutlierRemover([0]).fit_resample(X, y)[0].ravel()
        array([0, 0, 1, 2, 3, 4])
    """

    reads_column_names = True

    def __init__(
        self,
        columns: Sequence[str | int] | None = None,
        *,
        top: int = 3,
        factor: float = 1.5,
        drop: str = "positives",
    ) -> None:
        self.columns = columns
        self.top = top
        self.factor = factor
        self.drop = drop

    def _resample(self, X: Floats, y: Ints) -> tuple[Floats, Ints]:
        if self.drop not in ("positives", "both"):
            raise ValueError(f"drop must be 'positives' or 'both', not {self.drop!r}")
        names: list[str | int] = list(getattr(self, "feature_names_in_", range(X.shape[1])))
        values = np.asarray(to_dense(X), dtype=float)
        positive = y == np.unique(y)[-1]
        kept = np.ones(len(y), bool)
        self.bounds_ = {}
        for column in self._column_positions(values, positive, names):
            low, high = iqr_bounds(values[kept & positive, column], self.factor)
            outside = (values[:, column] < low) | (values[:, column] > high)
            kept &= ~(outside if self.drop == "both" else outside & positive)
            self.bounds_[names[column]] = low, high
        self.sample_indices_ = np.flatnonzero(kept)
        return X[kept], y[kept]

    def _column_positions(self, X: Floats, positive: Bools, names: list[str | int]) -> list[int]:
        if self.columns is None:
            spread = np.ptp(np.percentile(X[positive], [25, 75], axis=0), axis=0) > 0
            strongest = np.argsort(-np.abs(correlations(X, positive)), kind="stable")
            return [int(column) for column in strongest if spread[column]][: self.top]
        columns = [self.columns] if isinstance(self.columns, str) else self.columns
        if unknown := [name for name in columns if isinstance(name, str) and name not in names]:
            listed = ", ".join(map(str, names[:40]))
            raise ValueError(f"There is no numeric column {unknown[0]!r}. There are: {listed}")
        return [names.index(name) if isinstance(name, str) else name for name in columns]


class CappedRandomUnderSampler(ResampleMixin, RandomUnderSampler):
    """A random under-sampler that keeps at most `per_positive` negatives for each positive.

    `RandomUnderSampler` with a ratio draws the same rows, but fails on data that is less imbalanced
    than the ratio. This then keeps every row. The positive class is the larger label.

    Parameters:
        per_positive: The maximum number of negatives to keep for each positive.
        random_state: The seed of the random sample.

    Example:
        >>> X, y = np.arange(100)[:, None], np.arange(100) >= 95
        >>> len(CappedRandomUnderSampler(10).fit_resample(X, y)[1])
        55
    """

    sampling_strategy = "auto"
    replacement = False

    def __init__(self, per_positive: float = 10, *, random_state: RandomState = None) -> None:
        self.per_positive = per_positive
        self.random_state = random_state

    @property
    def negatives_limit(self) -> NegativesLimit:
        """How many negatives it keeps."""
        return NegativesLimit(per_positive=float(self.per_positive))

    def _resample(self, X: Floats, y: Ints) -> tuple[Floats, Ints]:
        check_scalar(
            self.per_positive, "per_positive", Real, min_val=0, include_boundaries="neither"
        )
        labels, counts = np.unique(y, return_counts=True)
        kept = np.minimum(counts[:-1], np.ceil(self.per_positive * counts[-1])).astype(int)
        self.sampling_strategy_ = dict(zip(labels[:-1], kept, strict=True))
        return self._library_resample(X, y)


class HardNegatives(RowFilterMixin, BaseSampler):
    """An under-sampler that keeps the highest-scoring negatives and a random sample of the rest.

    This is hard negative mining. It keeps every positive. The positive class is the larger label.

    Parameters:
        hardest: For each positive, the negatives to keep that a logistic regression ranks highest.
        others: For each positive, the negatives to draw at random from the rest.
        random_state: The seed of the random sample.

    Example:
        >>> X, y = np.arange(100.0)[:, None], np.arange(100) >= 98
        >>> HardNegatives(hardest=2, others=0, random_state=0).fit_resample(X, y)[0].ravel()
        array([94., 95., 96., 97., 98., 99.])
    """

    def __init__(
        self, hardest: int = 15, others: int = 25, random_state: RandomState = None
    ) -> None:
        self.hardest = hardest
        self.others = others
        self.random_state = random_state

    def _resample(self, X: Floats, y: Ints) -> tuple[Floats, Ints]:
        for name in ("hardest", "others"):
            check_scalar(getattr(self, name), name, Integral, min_val=0)
        positive = y == np.unique(y)[-1]
        positives = np.flatnonzero(positive)
        negatives = check_random_state(self.random_state).permutation(np.flatnonzero(~positive))
        hardest, others = self.hardest * len(positives), self.others * len(positives)
        train = np.concatenate([positives, negatives[: hardest + others]])
        ranker = LogisticRegression(max_iter=1000, class_weight="balanced")
        scores = ranker.fit(X[train], positive[train]).decision_function(X)[negatives]
        order = np.argsort(-scores, kind="stable")
        kept = np.concatenate([order[:hardest], np.sort(order[hardest:])[:others]])
        self.sample_indices_ = np.sort(np.concatenate([positives, negatives[kept]]))
        return X[self.sample_indices_], y[self.sample_indices_]
