"""Wrappers that make a user's transformer, sampler or outlier detector a step of a pipeline.

Each wrapper's `wraps` names the parameter that holds the user's estimator.
"""

from typing import Self

import numpy as np
import pandas as pd
from imblearn.over_sampling import RandomOverSampler
from imblearn.over_sampling.base import BaseOverSampler
from imblearn.under_sampling import RandomUnderSampler
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.preprocessing import StandardScaler

from harness.arrays import Floats, Ints, chunks
from harness.errors import StrategyError
from harness.steps.cross_fit import LazyRules
from harness.steps.estimators import Matrix, clone_any
from harness.steps.native import NATIVE_ATTR
from harness.steps.prepare import CHUNK_ROWS, DISCRETE_ATTR, DefaultPreparation, DiscreteColumns

SMOTE_NEIGHBORS = 5  # of the SMOTE that SMOTEENN and SMOTETomek make when they are given none


def fit_transform(transformer: BaseEstimator, X: Matrix, y: ArrayLike | None) -> Matrix:
    """Fit a transformer and transform its training rows, as a pipeline would."""
    if hasattr(transformer, "fit_transform"):
        return transformer.fit_transform(X, y)
    return transformer.fit(X, y).transform(X)


class CustomPreparation(TransformerMixin, BaseEstimator):
    """A wrapper for a strategy's `prepare`, as imbalanced-learn allows no nested pipeline.

    Args:
        transformer: It is fitted in place, as a pipeline's steps are.

    Example:
        >>> CustomPreparation(make_pipeline(SimpleImputer(), StandardScaler()))
    """

    wraps = "transformer"

    def __init__(self, transformer: BaseEstimator) -> None:
        self.transformer = transformer

    def fit(self, X: Matrix, y: ArrayLike | None = None) -> Self:
        self.fit_transform(X, y)
        return self

    def fit_transform(self, X: Matrix, y: ArrayLike | None = None, **_: object) -> Matrix:
        self.fitted_ = True
        return fit_transform(self.transformer, X, y)

    def transform(self, X: Matrix) -> Matrix:
        return self.transformer.transform(X)

    def get_feature_names_out(self, input_features: object = None) -> ArrayLike:
        names: ArrayLike = self.transformer.get_feature_names_out()
        return names


class OutlierClassifier(ClassifierMixin, BaseEstimator):
    """A classifier made of an outlier detector, with the outliers as the positive class.

    Args:
        detector: Such as `IsolationForest`, or a pipeline that ends in one.

    Example:
        >>> OutlierClassifier(IsolationForest()).fit(X, y).predict(X)  # 1 for an outlier
    """

    wraps = "detector"

    def __init__(self, detector: BaseEstimator) -> None:
        self.detector = detector

    def fit(self, X: Matrix, y: ArrayLike, **params: object) -> Self:
        self.classes_ = np.unique(y)
        self.detector.fit(X, y, **params)  # detectors ignore y, but steps before one may need it
        return self

    def decision_function(self, X: Matrix) -> Floats:
        return -np.asarray(self.detector.decision_function(X))

    def predict(self, X: Matrix) -> Ints:
        labels: Ints = self.classes_[(self.detector.predict(X) == -1).astype(int)]
        return labels


class SamplerStep(BaseEstimator):
    """A wrapper for a sampler, which keeps flags and encoded categories valid in synthetic rows.

    After the default preparation, the sampler gets a float64 array, or a DataFrame if it has a true
    `reads_column_names` attribute. After the native one, a sampler that picks rows sees them as the
    default one would prepare them. After any other preparation, it gets that step's output.

    Args:
        sampler: An object with imbalanced-learn's `fit_resample`.

    Example:
        >>> prepared = DefaultPreparation().fit_transform(data.X, data.y)
        >>> X, y = SamplerStep(SMOTE()).fit_resample(prepared, data.y)
    """

    wraps = "sampler"

    def __init__(self, sampler: BaseEstimator) -> None:
        self.sampler = sampler

    def fit(self, X: Matrix, y: ArrayLike) -> Self:
        self.resample_with_indices(X, y)
        return self

    def fit_resample(self, X: Matrix, y: ArrayLike) -> tuple[Matrix, Ints]:
        return self.resample_with_indices(X, y)[:2]

    def resample_with_indices(
        self, X: Matrix, y: ArrayLike, rules: LazyRules = lambda: None
    ) -> tuple[Matrix, Ints, Ints | None]:
        """The resampled `X` and `y`, and the sampler's `sample_indices_` if it has them."""
        if getattr(X, "attrs", {}).get(NATIVE_ATTR):
            return self._resample_native(X, np.asarray(y), rules)
        return self._resample(X, y)

    def _resample_native(
        self, X: pd.DataFrame, y: Ints, rules: LazyRules
    ) -> tuple[Matrix, Ints, Ints | None]:
        sampler = self.sampler
        synthesizes = isinstance(sampler, BaseOverSampler) or hasattr(sampler, "smote")
        if ignores_features(sampler) or not synthesizes:
            seen: Matrix = np.zeros((len(y), 1), np.int8)
            if not ignores_features(sampler):  # distances need scaled numbers with none missing
                prepare = DefaultPreparation(StandardScaler())
                seen = prepare.lazy_fit_transform(X, y, rules=rules()).to_frame()
            rows, labels, indices = self._resample(seen, y)
            if indices is not None and np.array_equal(np.asarray(seen)[indices], rows):
                return X.iloc[indices].reset_index(drop=True), labels, indices
        elif X.isna().any(axis=None) or (
            len(X.select_dtypes("category").columns) and not hasattr(sampler, "categorical_encoder")
        ):
            raise StrategyError(
                f"{type(sampler).__name__} makes synthetic rows, which it cannot do from the "
                'missing values or categories that `prepare = "native"` keeps. Use the default '
                "preparation, or a sampler that only keeps or repeats rows."
            )
        return self._resample(X, y)

    def _resample(self, X: Matrix, y: ArrayLike) -> tuple[Matrix, Ints, Ints | None]:
        # The fitted sampler is not kept, as an exported model must not hold its training rows.
        y, sampler = np.asarray(y), clone_any(self.sampler)
        _check_enough_positives(sampler, int(pd.Series(y, copy=False).value_counts().min()))
        columns: DiscreteColumns | None = getattr(X, "attrs", {}).get(DISCRETE_ATTR)
        as_array = columns is not None and not getattr(sampler, "reads_column_names", False)
        rows, labels = sampler.fit_resample(X.to_numpy() if as_array else X, y)
        labels = np.asarray(labels)
        if np.shape(rows) != (len(labels), np.shape(X)[1]):
            raise StrategyError(
                f"The sampler returned rows of shape {np.shape(rows)} and {len(labels):,} labels, "
                f"from rows of {np.shape(X)[1]} columns."
            )
        if columns is not None:
            rows = np.asarray(rows, dtype=np.float64, order="C")
            if columns.discrete or columns.levels:
                rows = rows if rows.flags.writeable else rows.copy()
                # An over-sampler begins with the rows that it was given, which need no rounding.
                kept = len(X) * np.array_equal(rows[: len(X)], X)
                _round_discrete(rows[kept:], X, columns)
            rows = pd.DataFrame(rows, columns=X.columns, copy=False)
            rows.attrs = X.attrs
        return rows, labels, getattr(sampler, "sample_indices_", None)


def ignores_features(sampler: object) -> bool:
    """Whether a sampler is known to keep or repeat rows by their labels alone."""
    repeats = isinstance(sampler, RandomOverSampler) and sampler.shrinkage is None
    from_library = type(sampler).__module__.startswith(("imblearn.", "harness."))
    return from_library and (repeats or isinstance(sampler, RandomUnderSampler))


def _check_enough_positives(sampler: BaseEstimator, positives: int) -> None:
    inner = getattr(sampler, "smote", None) or sampler
    default_smote = hasattr(sampler, "smote") and sampler.smote is None
    neighbors = SMOTE_NEIGHBORS if default_smote else getattr(inner, "k_neighbors", None)
    if neighbors is None and isinstance(inner, BaseOverSampler):
        neighbors = getattr(inner, "n_neighbors", None)
    if isinstance(neighbors, int) and positives <= neighbors:
        raise StrategyError(
            f"{type(sampler).__name__} needs {neighbors + 1} positives per training fold, and "
            f"this one has {positives}. Use fewer neighbours, more folds or more data."
        )


def _round_discrete(rows: Floats, original: pd.DataFrame, columns: DiscreteColumns) -> None:
    """Round each discrete value to the nearest original one, and one-hot columns to one level."""
    for column in columns.discrete:
        valid, values = np.unique(original.iloc[:, column]), rows[:, column]
        above = np.searchsorted(valid, values).clip(max=len(valid) - 1)
        low, high = valid[(above - 1).clip(0)], valid[above]
        rows[:, column] = np.where(values - low < high - values, low, high)
    for chunk in chunks(len(rows), CHUNK_ROWS):
        for start, stop in columns.levels:
            block = rows[chunk, start:stop]
            block[:] = np.eye(stop - start)[block.argmax(axis=1)]
