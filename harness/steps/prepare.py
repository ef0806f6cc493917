"""The default preparation: impute, encode and scale typed columns into float64 features."""

import warnings
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.impute import MissingIndicator
from sklearn.model_selection import StratifiedKFold
from sklearn.preprocessing import OneHotEncoder, StandardScaler, TargetEncoder
from sklearn.utils.validation import check_is_fitted

from harness.arrays import Floats, Ints, chunks
from harness.data.frames import as_frame
from harness.data.schema import MOST_LEVELS, Kind, kind_of
from harness.data.times import as_numbers
from harness.errors import StrategyError, join_names
from harness.steps.estimators import Matrix, clone_any

Scalar = TypeVar("Scalar", bound=np.generic)

DISCRETE_ATTR = "harness discrete columns"  # the key of `DiscreteColumns` in a frame's `attrs`
CHUNK_ROWS = 1 << 13
CHUNK_CELLS = 1 << 19
DATE_PARTS = {"month": "month", "day": "day", "dayofweek": "day_of_week", "hour": "hour"}
PLAUSIBLE_YEARS = 1000, 2999
TARGET_ENCODING_FOLDS = 5
MISSING_LEVEL = ""


@dataclass(frozen=True)
class DiscreteColumns:
    """The positions of the prepared columns whose values a sampler must not interpolate.

    Attributes:
        discrete: Flags, missing indicators and target-encoded categories.
        levels: The start and stop of each category's one-hot columns.
    """

    discrete: tuple[int, ...] = ()
    levels: tuple[tuple[int, int], ...] = ()


class DefaultPreparation(TransformerMixin, BaseEstimator):
    """A transformer that imputes, encodes and scales, learning from the training rows alone.

    Each column's kind is that of its dtype, so text is a category: `harness.load` gives dates and
    numbers their types. A missing number becomes its column's median, and a missing indicator
    marks it. A date becomes its timestamp, month, day, weekday and hour. A category of up to
    `MOST_LEVELS` levels is one-hot encoded, with missing as a level; a larger one is
    target-encoded, with cross-fitting.

    Args:
        scaler: A transformer for all but the missing indicators and one-hot columns, or None.
        random_state: The seed of the cross-fitting.

    Example:
        >>> DefaultPreparation(StandardScaler()).fit(data.X, data.y).get_feature_names_out()
    """

    def __init__(self, scaler: BaseEstimator | None = None, random_state: int | None = 0) -> None:
        self.scaler = scaler
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        self.lazy_fit_transform(as_frame(X), y)
        return self

    def fit_transform(self, X: ArrayLike, y: ArrayLike | None = None, **_: object) -> pd.DataFrame:
        return self.lazy_fit_transform(as_frame(X), y).to_frame()

    def transform(self, X: ArrayLike) -> pd.DataFrame:
        return self.lazy_transform(as_frame(X)).to_frame()

    def get_feature_names_out(self, input_features: object = None) -> NDArray[np.object_]:
        check_is_fitted(self)
        return np.array(self.names_, object)

    def lazy_fit_transform(
        self, table: pd.DataFrame, y: ArrayLike | None, rows: Ints | None = None
    ) -> "LazyRows":
        """Fit on some `rows` of a table without copying them out. `y` holds their labels."""
        rows = np.arange(len(table)) if rows is None else rows
        self.kinds_ = {name: kind_of(values) for name, values in table.items()}
        self.categories_ = CategoryEncoder([n for n, k in self.kinds_.items() if k == "category"])
        codes, encoded = self.categories_.fit_transform(table, rows, y, self.random_state)
        numeric = number_columns(table, self.kinds_)
        names = [*(column.name for column in numeric), *self.categories_.many]
        numbers = [*(column.values for column in numeric), *encoded]
        self.numbers_ = NumericEncoder(self.scaler)
        scaled = self.numbers_.fit(numbers, rows, y)
        self.has_missing_ = [
            n for n, c in enumerate(numeric) if self.numbers_.has_missing[n] and not c.is_date_part
        ]
        indicators = [f"{names[n]}.missing" for n in self.has_missing_]
        if indicators:
            self.marker_ = MissingIndicator(features="all").fit(np.zeros((1, len(indicators))))

        discrete = [n for n, column in enumerate(numeric) if column.is_flag]
        discrete += range(len(numeric), len(names))
        if scaled is not None and not isinstance(self.scaler, OneToOneFeatureMixin):
            discrete = []  # a scaler such as PCA mixes the columns
            if scaled.shape[1] != len(names):
                names = [f"scaled{number}" for number in range(scaled.shape[1])]
        discrete += range(len(names), len(names) + len(indicators))
        names += indicators
        self.layout_ = DiscreteColumns(tuple(discrete), self.categories_.one_hot_ranges(len(names)))
        self.names_ = _unique_names([*names, *self.categories_.one_hot_names()])
        return LazyRows(self, numbers, codes, rows, scaled)

    def lazy_transform(self, table: pd.DataFrame, rows: Ints | None = None) -> "LazyRows":
        """Transform some `rows` of a table, without copying them out until they are needed."""
        check_is_fitted(self)
        if missing := [name for name in self.kinds_ if name not in table]:
            raise StrategyError(f"These columns are missing: {join_names(missing)}")
        codes, encoded = self.categories_.transform(table)
        numbers = [*(column.values for column in number_columns(table, self.kinds_)), *encoded]
        return LazyRows(self, numbers, codes, np.arange(len(table)) if rows is None else rows)


@dataclass(frozen=True)
class LazyRows:
    """Prepared rows that are not yet computed, so that those an undersampler drops never are.

    Attributes:
        numbers: The whole table's numeric and target-encoded columns, before imputation.
        codes: The whole table's level codes, for the categories to be one-hot encoded.
        rows: The positions of these rows in the table.
        scaled: Their scaled numbers, if the scaler had to see them all at once.
    """

    prepare: DefaultPreparation
    numbers: list[Floats]
    codes: list[Ints]
    rows: Ints
    scaled: Floats | None = None

    def to_frame(self, subset: Ints | None = None) -> pd.DataFrame:
        """Compute the prepared rows, or those at the positions in `subset`."""
        prepare = self.prepare
        subset = np.arange(len(self.rows)) if subset is None else subset
        out = np.empty((len(subset), len(prepare.names_)))
        for chunk in chunks(len(subset), CHUNK_ROWS):
            rows, blocks = self.rows[subset[chunk]], []
            if self.scaled is not None:
                blocks.append(self.scaled[subset[chunk]])
            elif self.numbers:
                blocks.append(prepare.numbers_.transform(gather(self.numbers, rows)))
            if incomplete := [self.numbers[number] for number in prepare.has_missing_]:
                blocks.append(prepare.marker_.transform(gather(incomplete, rows)))
            if self.codes:
                blocks.append(prepare.categories_.one_hot(gather(self.codes, rows)))
            np.concatenate(blocks, axis=1, out=out[chunk])
        prepared = pd.DataFrame(out, columns=prepare.names_, copy=False)
        prepared.attrs[DISCRETE_ATTR] = prepare.layout_
        return prepared


def _unique_names(names: Iterable[Any]) -> "pd.Index[str]":
    """The names, with underscores after any that is taken."""
    seen: dict[str, None] = {}
    for name in names:
        while name in seen:
            name += "_"
        seen[name] = None
    return pd.Index(list(seen))


class NumberColumn(NamedTuple):
    """One numeric feature. A date's parts, such as its month, share its missing indicator."""

    name: str
    values: Floats
    is_flag: bool = False
    is_date_part: bool = False


def number_columns(table: pd.DataFrame, kinds: Mapping[Any, Kind]) -> list[NumberColumn]:
    """Each number, flag and date column as floats. A date also gives its `DATE_PARTS`."""
    columns = []
    for name, kind in kinds.items():
        if kind == "category":
            continue
        values = table[name]
        if (kind_of(values) == "date") != (kind == "date") or kind_of(values) == "category":
            if values.notna().any():
                raise StrategyError(
                    f"Column {name!r} held {kind}s in training, but its dtype is {values.dtype}. "
                    "Read new rows with harness.load, or score them with harness.load_model."
                )
            values = pd.Series(None, values.index, "datetime64[us]" if kind == "date" else float)
        if kind == "date":  # 9999-12-31 stands for "never", and would dominate the scaling
            values = values.where(values.dt.year.between(*PLAUSIBLE_YEARS))
        columns.append(NumberColumn(str(name), as_numbers(values), kind == "flag"))
        for label, part in DATE_PARTS.items() if kind == "date" else ():
            numbers = as_numbers(getattr(values.dt, part))
            columns.append(NumberColumn(f"{name}.{label}", numbers, is_date_part=True))
    return columns


def gather(columns: Sequence[NDArray[Scalar]], rows: Ints) -> NDArray[Scalar]:
    """Copy these rows of the columns into a column-major matrix, with NaN for infinity."""
    block = np.empty((len(columns), len(rows)), columns[0].dtype)
    rows = rows.astype(np.intp, copy=False)
    for values, out in zip(columns, block, strict=True):
        out[:] = values[rows]
    if block.dtype.kind == "f":
        np.copyto(block, np.nan, where=np.isinf(block))
    return block.T


class NumericEncoder:
    """A median imputer followed by a scaler.

    `SimpleImputer` sorts masked arrays, which takes ten times as long as all the rest. And
    `StandardScaler` treats each column apart, so it is given a few at a time and no whole copy.
    """

    def __init__(self, scaler: BaseEstimator | None) -> None:
        self.scaler = clone_any(scaler)

    def fit(self, columns: list[Floats], rows: Ints, y: ArrayLike | None) -> Floats | None:
        """Fit on these rows. If the scaler needs them all at once, return them scaled."""
        self.medians, self.has_missing = np.zeros(len(columns)), np.zeros(len(columns), bool)
        if not columns:
            return None
        if self.scaler is not None and type(self.scaler) is not StandardScaler:
            return _dense(self.scaler.fit_transform(self._impute(columns, rows, slice(None)), y))
        scalers = []
        for chunk in chunks(len(columns), max(1, CHUNK_CELLS // len(rows))):
            block = self._impute(columns, rows, chunk)
            scalers += [] if self.scaler is None else [clone_any(self.scaler).fit(block)]
        if scalers:
            self.scaler = joined = scalers[0]
            joined.n_features_in_ = len(columns)
            for name in ("mean_", "var_", "scale_"):
                if getattr(joined, name) is not None:
                    setattr(joined, name, np.concatenate([getattr(s, name) for s in scalers]))
        return None

    def transform(self, block: Floats) -> Floats:
        """Impute a matrix from `gather` in place, and scale it."""
        np.copyto(block, self.medians, where=np.isnan(block))
        return block if self.scaler is None else _dense(self.scaler.transform(block))

    def _impute(self, columns: list[Floats], rows: Ints, chunk: slice) -> Floats:
        """Learn the medians of a chunk of the columns, and return it imputed."""
        block = gather(columns[chunk], rows)
        missing = np.isnan(block)
        self.has_missing[chunk] = missing.any(axis=0)
        self.medians[chunk] = [_median(v[~m]) for v, m in zip(block.T, missing.T, strict=True)]
        np.copyto(block, self.medians[chunk], where=missing)
        return block


def _median(values: Floats) -> float:
    if not len(values):
        return 0.0
    middle = len(values) // 2
    values.partition(middle)  # np.median asks for several ranks, which forgoes the fast selection
    return float(values[middle] + values[: len(values) - middle].max()) / 2


def _dense(X: Matrix) -> Floats:
    return np.asarray(X.toarray() if hasattr(X, "toarray") else X)


def _codes_and_levels(values: "pd.Series[Any]") -> tuple[Ints, "pd.Index[str]"]:
    """A column's category codes and its levels as text. The last level, code -1, is missing."""
    category = values.astype("category").array
    assert isinstance(category, pd.Categorical)
    return category.codes, category.categories.astype("str").append(pd.Index([MISSING_LEVEL]))


def level_codes(values: "pd.Series[Any]", levels: "pd.Index[str]") -> Ints:
    """Each value's position in `levels`, or -1 if it is not among them."""
    codes, own_levels = _codes_and_levels(values)
    positions: Ints = levels.get_indexer(own_levels)[codes]
    return positions


class CategoryEncoder:
    """An encoder of categories: one-hot for low cardinality, and target encoding for high.

    Attributes:
        few: The names of the columns that are one-hot encoded.
        many: The names of the columns that are target-encoded.
        levels: Each column's training levels. scikit-learn's encoders see only codes into these.
    """

    def __init__(self, names: list[Hashable]) -> None:
        self.names = names
        self.few: list[Hashable] = []
        self.many: list[Hashable] = []
        self.levels: dict[Hashable, pd.Index[str]] = {}

    def fit_transform(
        self, table: pd.DataFrame, rows: Ints, y: ArrayLike | None, seed: int | None
    ) -> tuple[list[Ints], list[Floats]]:
        """Fit on these rows, and return what `transform` would, but with the rows cross-fitted."""
        for name in self.names:
            codes, levels = _codes_and_levels(table[name])
            # By falling count, then first appearance, so that renaming a level changes nothing.
            positions, seen = pd.factorize(codes[rows])
            order = np.argsort(-np.bincount(positions), kind="stable")
            self.levels[name] = levels[seen[order]].unique()
            (self.many if len(levels) - 1 > MOST_LEVELS else self.few).append(name)
        if self.few:
            self._one_hot = OneHotEncoder(
                categories=self._all_codes(self.few), handle_unknown="ignore", sparse_output=False
            ).fit(np.zeros((1, len(self.few)), int))
        encoded = np.zeros((len(self.many), len(table)))
        if self.many:
            if y is None:
                raise StrategyError(f"{self.many[0]!r} is target-encoded, so fitting needs labels.")
            cv = StratifiedKFold(TARGET_ENCODING_FOLDS, shuffle=True, random_state=seed)
            self._target = TargetEncoder(self._all_codes(self.many), target_type="binary", cv=cv)
            codes = gather(self._codes(table, self.many), rows)
            with warnings.catch_warnings(action="ignore"):  # of fewer positives than folds
                encoded[:, rows] = np.transpose(self._target.fit_transform(codes, y))
        return self._codes(table, self.few), list(encoded)

    def transform(self, table: pd.DataFrame) -> tuple[list[Ints], list[Floats]]:
        """The codes of the columns for `one_hot`, and the target encoding of the others."""
        encoded = []
        for number, codes in enumerate(self._codes(table, self.many)):
            # A lookup, where `TargetEncoder.transform` would search the levels for each batch.
            by_code = np.append(self._target.encodings_[number], self._target.target_mean_)
            encoded.append(by_code[codes])
        return self._codes(table, self.few), encoded

    def one_hot(self, codes: Ints) -> Floats:
        """The one-hot columns. They are all zero for a level that training did not see."""
        return np.asarray(self._one_hot.transform(codes))

    def one_hot_names(self) -> list[str]:
        """A name for each one-hot column."""
        return [f"{name}={level}" for name in self.few for level in self.levels[name]]

    def one_hot_ranges(self, start: int) -> tuple[tuple[int, int], ...]:
        """Each category's range of one-hot columns, if the first is at `start`."""
        edges = np.cumsum([start, *(len(self.levels[name]) for name in self.few)]).tolist()
        return tuple(pairwise(edges))

    def _codes(self, table: pd.DataFrame, names: list[Hashable]) -> list[Ints]:
        return [level_codes(table[name], self.levels[name]) for name in names]

    def _all_codes(self, names: list[Hashable]) -> list[Ints]:
        return [np.arange(len(self.levels[name])) for name in names]
