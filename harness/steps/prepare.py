"""The default preparation: impute, encode and scale typed columns into float64 features."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.impute import MissingIndicator
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.validation import check_is_fitted

from harness.arrays import Floats, Ints, chunks
from harness.data.frames import as_frame
from harness.data.history import MOST_DATE_PAIRS, plausible_dates, time_between
from harness.data.schema import MOST_LEVELS, Kind, kind_of
from harness.data.splits import SplitRules
from harness.data.times import as_numbers
from harness.errors import StrategyError, join_names
from harness.steps.cross_fit import cross_fitting_folds
from harness.steps.estimators import Matrix, clone_any
from harness.steps.text import PARTS, TextEncoder

Scalar = TypeVar("Scalar", bound=np.generic)

DISCRETE_ATTR = "harness discrete columns"  # the key of `DiscreteColumns` in a frame's `attrs`
CHUNK_ROWS = 1 << 13
CHUNK_CELLS = 1 << 19
DATE_PARTS = {"month": "month", "day": "day", "dayofweek": "day_of_week", "hour": "hour"}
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

    Each column's kind is that of its dtype, as `harness.load` sets it. A missing number becomes its
    column's median, and a missing indicator marks it. A date becomes its timestamp, month, day,
    weekday and hour, and the time to the row's other dates. A category of up to `MOST_LEVELS`
    levels is one-hot encoded, with missing as a level; a larger one is target-encoded. Free text
    becomes a score and a length. Whatever is learnt from labels is cross-fitted.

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
        self,
        table: pd.DataFrame,
        y: ArrayLike | None,
        rows: Ints | None = None,
        rules: SplitRules | None = None,
    ) -> "LazyRows":
        """Fit on some `rows` of a table without copying them out.

        `y` holds their labels, and `rules` what their cross-fitting must respect.
        """
        self.kinds_ = {name: kind_of(values) for name, values in table.items()}
        rows = np.arange(len(table)) if rows is None else rows
        return self._fit_rows(table, y, rows, rules or SplitRules())

    def _fit_rows(
        self, table: pd.DataFrame, y: ArrayLike | None, rows: Ints, rules: SplitRules
    ) -> "LazyRows":
        self.categories_ = CategoryEncoder([n for n, k in self.kinds_.items() if k == "category"])
        codes, encoded = self.categories_.fit_transform(table, rows, y, rules, self.random_state)
        numeric = self._fit_numbers(table, y, rows, rules)
        names = [*(column.name for column in numeric), *self.categories_.many]
        numbers = [*(column.values for column in numeric), *encoded]
        self.numbers_ = NumericEncoder(self.scaler)
        scaled = self.numbers_.fit(numbers, rows, y)
        self.has_missing_ = [
            n for n, c in enumerate(numeric) if self.numbers_.has_missing[n] and not c.is_derived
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
        self.names_ = unique_names([*names, *self.categories_.one_hot_names()])
        return LazyRows(self, numbers, codes, rows, scaled)

    def lazy_transform(self, table: pd.DataFrame, rows: Ints | None = None) -> "LazyRows":
        """Transform some `rows` of a table, without copying them out until they are needed."""
        check_is_fitted(self)
        if missing := [name for name in self.kinds_ if name not in table]:
            raise StrategyError(f"These columns are missing: {join_names(missing)}")
        rows = np.arange(len(table)) if rows is None else rows
        texts = [text.transform(table[text.name].iloc[rows]) for text in self.texts_]
        codes, encoded = self._encode(table)
        numbers = [column.values for column in self._numbers(table, rows, texts)]
        return LazyRows(self, [*numbers, *encoded], codes, rows)

    def compute(self, lazy: "LazyRows", subset: Ints) -> pd.DataFrame:
        """The prepared rows at these positions among the lazy ones."""
        out = np.empty((len(subset), len(self.names_)))
        for chunk in chunks(len(subset), CHUNK_ROWS):
            rows, blocks = lazy.rows[subset[chunk]], []
            if lazy.scaled is not None:
                blocks.append(lazy.scaled[subset[chunk]])
            elif lazy.numbers:
                blocks.append(self.numbers_.transform(gather(lazy.numbers, rows)))
            if incomplete := [lazy.numbers[number] for number in self.has_missing_]:
                blocks.append(self.marker_.transform(gather(incomplete, rows)))
            if lazy.codes:
                blocks.append(self.categories_.one_hot(gather(lazy.codes, rows)))
            np.concatenate(blocks, axis=1, out=out[chunk])
        prepared = pd.DataFrame(out, columns=self.names_, copy=False)
        prepared.attrs[DISCRETE_ATTR] = self.layout_
        return prepared

    def _encode(self, table: pd.DataFrame) -> tuple[list[Ints], list[Floats]]:
        """The whole table's categories: some as level codes, and the others as numbers."""
        return self.categories_.transform(table)

    def _fit_numbers(
        self, table: pd.DataFrame, y: ArrayLike | None, rows: Ints, rules: SplitRules
    ) -> "list[NumberColumn]":
        """Choose the pairs of dates, fit the text encoders, and give what `_numbers` does."""
        dates = [name for name, kind in self.kinds_.items() if kind == "date"]
        self.date_pairs_ = _date_pairs(table[dates].iloc[rows]) if len(dates) > 1 else []
        self.texts_ = [TextEncoder(name) for name, kind in self.kinds_.items() if kind == "text"]
        texts, seed = [], self.random_state or 0
        if self.texts_:
            labels = _binary_labels(y, self.texts_[0].name)
            folds = list(cross_fitting_folds(rules, labels, seed))
            for text in self.texts_:
                texts.append(text.fit_transform(table[text.name].iloc[rows], labels, folds, seed))
        return self._numbers(table, rows, texts)

    def _numbers(
        self, table: pd.DataFrame, rows: Ints, texts: list[list[Floats]]
    ) -> "list[NumberColumn]":
        """The whole table's numeric features. `texts` holds the encoded text of these `rows`."""
        columns = number_columns(table, self.kinds_)
        own = {column.name: column.values for column in columns if not column.is_derived}
        for later, earlier in self.date_pairs_:
            features = time_between(later, earlier, own[str(later)] - own[str(earlier)])
            columns += [NumberColumn(*feature, is_derived=True) for feature in features.items()]
        for text, parts in zip(self.texts_, texts, strict=True):
            whole = np.zeros((len(parts), len(table)))
            whole[:, rows] = parts
            names = (f"{text.name}.{part}" for part in PARTS)
            columns += map(NumberColumn, names, whole)
        return columns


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
        return self.prepare.compute(self, np.arange(len(self.rows)) if subset is None else subset)


def learns_from_labels(table: pd.DataFrame) -> bool:
    """Whether a table has text or a category of many levels, whose encoding is cross-fitted."""
    return any(
        kind_of(values) == "text" or (kind_of(values) == "category" and has_many_levels(values))
        for _, values in table.items()
    )


def _binary_labels(y: ArrayLike | None, column: Hashable) -> Ints:
    if y is None:
        raise StrategyError(f"{column!r} is encoded from the labels, so fitting needs them.")
    labels = np.ravel(y)
    positive: Ints = (labels != np.unique(labels)[0]).astype(int)
    return positive


def _date_pairs(dates: pd.DataFrame) -> Sequence[tuple[Hashable, Hashable]]:
    """Pairs of a later and an earlier column. Of many, those closest in the order of medians."""
    medians = [_median(as_numbers(plausible_dates(each).dropna())) for _, each in dates.items()]
    names = list(dates.columns[np.argsort(medians, kind="stable")])
    steps = range(1, min(len(names), MOST_DATE_PAIRS))
    pairs = [pair for step in steps for pair in zip(names[step:], names, strict=False)]
    return pairs[: max(MOST_DATE_PAIRS, len(names) - 1)]


def unique_names(names: Iterable[Any]) -> "pd.Index[str]":
    """The names, with underscores after any that is taken."""
    seen: dict[str, None] = {}
    for name in names:
        while name in seen:
            name += "_"
        seen[name] = None
    return pd.Index(list(seen))


class NumberColumn(NamedTuple):
    """One numeric feature. One that is derived from dates has no missing indicator of its own."""

    name: str
    values: Floats
    is_flag: bool = False
    is_derived: bool = False


def number_columns(table: pd.DataFrame, kinds: Mapping[Any, Kind]) -> list[NumberColumn]:
    """Each number, flag and date column as floats. A date also gives its `DATE_PARTS`."""
    columns = []
    for name, kind in kinds.items():
        if kind in ("category", "text"):
            continue
        values = table[name]
        if kind == "number" and values.dtype == np.float64:  # spares a served row the checks
            columns.append(NumberColumn(str(name), values.to_numpy()))
            continue
        if kind_of(values) not in (("date",) if kind == "date" else ("number", "flag")):
            if values.notna().any():
                raise StrategyError(
                    f"Column {name!r} held {kind}s in training, but its dtype is {values.dtype}. "
                    "Read new rows with harness.load, or score them with harness.load_model."
                )
            values = pd.Series(None, values.index, "datetime64[us]" if kind == "date" else float)
        if kind == "date":
            values = plausible_dates(values)
        columns.append(NumberColumn(str(name), as_numbers(values), kind == "flag"))
        for label, part in DATE_PARTS.items() if kind == "date" else ():
            numbers = as_numbers(getattr(values.dt, part))
            columns.append(NumberColumn(f"{name}.{label}", numbers, is_derived=True))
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


def has_many_levels(values: "pd.Series[Any]") -> bool:
    """Whether a category has too many levels to be one-hot encoded."""
    return len(values.astype("category").cat.categories) > MOST_LEVELS


def training_levels(values: "pd.Series[Any]", rows: Ints) -> "pd.Index[str]":
    """The levels in these rows, with `MISSING_LEVEL` if there is a missing value."""
    codes, levels = _codes_and_levels(values)
    # By falling count, then first appearance, so that renaming a level changes nothing.
    positions, seen = pd.factorize(codes[rows])
    order = np.argsort(-np.bincount(positions), kind="stable")
    return levels[seen[order]].unique()


def level_codes(values: "pd.Series[Any]", levels: "pd.Index[str]") -> Ints:
    """Each value's position in `levels`, or -1 if it is not among them."""
    codes, own_levels = _codes_and_levels(values)
    positions: Ints = levels.get_indexer(own_levels)[codes]
    return positions


@dataclass(frozen=True)
class TargetEncodings:
    """What scikit-learn's `TargetEncoder` learns from 0/1 labels, under the names that it uses.

    Its own `fit` spends nine tenths of its time on coding levels that are already coded.
    """

    encodings_: list[Floats]
    target_mean_: float

    @classmethod
    def of(cls, codes: Ints, y: Ints, sizes: list[int]) -> Self:
        """Each level's positive rate, shrunk toward the overall rate as by `smooth="auto"`."""
        overall, encodings = float(y.mean()), []
        for column, size in zip(codes.T, sizes, strict=True):
            rows = np.bincount(column, minlength=size)
            rates = np.bincount(column, y, size) / rows.clip(1)
            evidence = rows * overall * (1 - overall)
            weights = evidence / np.where(evidence > 0, evidence + rates * (1 - rates), 1)
            encodings.append(weights * rates + (1 - weights) * overall)
        return cls(encodings, overall)


class CategoryEncoder:
    """An encoder of categories: one-hot for low cardinality, and target encoding for high.

    Attributes:
        few: The names of the columns that are one-hot encoded.
        many: The names of the columns that are target-encoded.
        levels: Each column's training levels. The encoders see only codes into these.
    """

    def __init__(self, names: list[Hashable]) -> None:
        self.names = names
        self.few: list[Hashable] = []
        self.many: list[Hashable] = []
        self.levels: dict[Hashable, pd.Index[str]] = {}

    def fit_transform(
        self,
        table: pd.DataFrame,
        rows: Ints,
        y: ArrayLike | None,
        rules: SplitRules,
        seed: int | None,
    ) -> tuple[list[Ints], list[Floats]]:
        """Fit on these rows, and return what `transform` would, but with the rows cross-fitted."""
        for name in self.names:
            self.levels[name] = training_levels(table[name], rows)
            (self.many if has_many_levels(table[name]) else self.few).append(name)
        if self.few:
            self._one_hot = OneHotEncoder(
                categories=self._all_codes(self.few), handle_unknown="ignore", sparse_output=False
            ).fit(np.zeros((1, len(self.few)), int))
        encoded = np.zeros((len(self.many), len(table)))
        if self.many:
            y = _binary_labels(y, self.many[0])
            codes = gather(self._codes(table, self.many), rows)
            self._target = self._target_encoder(codes, y)
            encoded[:, rows] = self._target.target_mean_
            for train, test in cross_fitting_folds(rules, y, seed):
                inner = self._target_encoder(codes[train], y[train])
                # Each fold's own positive rate is taken off, or it would tell the folds apart.
                for number, by_code in enumerate(inner.encodings_):
                    encoded[number, rows[test]] += by_code[codes[test, number]] - inner.target_mean_
        return self._codes(table, self.few), list(encoded)

    def transform(self, table: pd.DataFrame) -> tuple[list[Ints], list[Floats]]:
        """The codes of the columns for `one_hot`, and the target encoding of the others."""
        encoded = []
        for number, codes in enumerate(self._codes(table, self.many)):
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

    def _target_encoder(self, codes: Ints, y: Ints) -> "TargetEncodings":
        return TargetEncodings.of(codes, y, [len(self.levels[name]) for name in self.many])

    def _codes(self, table: pd.DataFrame, names: list[Hashable]) -> list[Ints]:
        return [level_codes(table[name], self.levels[name]) for name in names]

    def _all_codes(self, names: list[Hashable]) -> list[Ints]:
        return [np.arange(len(self.levels[name])) for name in names]
