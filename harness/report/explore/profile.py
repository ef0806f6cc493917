"""The statistics on the explore page. They describe all the rows, and no fit ever sees them.

A date is described as a date, and a flag by its rate. No level of a category is ever named.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, TypedDict

import numpy as np
import pandas as pd

from harness.arrays import Floats, Ints, stratified_sample
from harness.data.dataset import Dataset
from harness.data.schema import kind_of
from harness.models.samplers.under_sampling import correlations, iqr_bounds
from harness.report.formatting import NO_VALUE, count, percent, short

FeatureValues: TypeAlias = "pd.Series[Any]"  # of any dtype
DisplayType = Literal["number", "flag", "date", "time", "category"]

MAX_ROWS = 50_000
MAX_BALANCED_ROWS = 5000  # of each class
MAX_SUMMARIES = 300
MAX_OUTLIER_COLUMNS = 4
TARGET_ENCODING_FOLDS = 5
SECONDS_PER_DAY = 86_400
MONTHS = "JFMAMJJASOND"
WEEKDAYS = "Mo", "Tu", "We", "Th", "Fr", "Sa", "Su"
HOURS = tuple("" if hour % 6 else f"{hour}h" for hour in range(24))


def as_numbers(column: FeatureValues) -> Floats:
    """A column as floats: a date as its seconds since 1970, and anything not finite as NaN."""
    if kind_of(column) == "date":
        seconds = column.dt.tz_localize(None).to_numpy("datetime64[s]")
        return np.where(np.isnat(seconds), np.nan, seconds.astype(float))
    values = column.to_numpy(float, na_value=np.nan)
    return np.where(np.isfinite(values), values, np.nan)


def drop_missing(values: Floats) -> Floats:
    """The values that are not NaN."""
    return values[~np.isnan(values)]


def quantiles(values: Floats, *q: float) -> list[float]:
    """Quantiles. The values are halved first, as the difference of two huge ones can overflow."""
    return [2 * float(half) for half in np.quantile(values / 2, q)]


def _max_abs(values: Floats) -> Floats:
    """Each column's largest absolute value. Values divided by it can be summed and squared."""
    largest: Floats = np.maximum(np.abs(values).max(axis=0), np.finfo(float).tiny)
    return largest


def mean_and_sd(values: Floats) -> tuple[float, float]:
    """The mean and standard deviation, also of values whose squares overflow."""
    scale = float(_max_abs(values))
    scaled = values / scale
    return scale * float(scaled.mean()), scale * float(scaled.std(ddof=int(len(values) > 1)))


def _display_type(dataset: Dataset, name: str) -> DisplayType:
    """A column's kind, with flags and times of day told apart from other numbers."""
    column = dataset.X[name]
    kind = kind_of(column)
    if kind != "number":
        return kind
    schema = dataset.schema.columns.get(name)
    if schema and schema.clock and not (column < 0).any():
        return "time"
    return "flag" if ((column == 0) | (column == 1) | column.isna()).all() else "number"


def format_value(kind: DisplayType, value: float, spread: float) -> str:
    """One value of a column, finely enough to tell apart values that are `spread` apart."""
    if kind == "date":
        unit: Literal["D", "m"] = "m" if 0 < spread < 3 * SECONDS_PER_DAY else "D"
        return str(np.datetime_as_string(np.datetime64(round(value), "s"), unit)).replace("T", " ")
    if kind == "time":
        minutes, seconds = divmod(round(value), 60)
        return f"{minutes // 60:02}:{minutes % 60:02}" + (f":{seconds:02}" if spread < 600 else "")
    return short(value, spread)


@dataclass(frozen=True)
class ColumnSummary:
    """A column's line in the summary: `statistics` as in pandas' `describe`, or else `text`."""

    name: str
    kind: DisplayType
    missing: int
    statistics: tuple[str, ...] = ()
    text: str = ""


def summaries(dataset: Dataset) -> list[ColumnSummary]:
    """The summary statistics of each feature."""
    names = dataset.X.columns[:MAX_SUMMARIES]
    return [_summary(name, _display_type(dataset, name), dataset.X[name]) for name in names]


def _summary(name: str, kind: DisplayType, column: FeatureValues) -> ColumnSummary:
    missing = int(column.isna().sum())
    if kind == "category":
        sizes = column.value_counts(normalize=True)
        sizes = sizes[sizes > 0]
        text = f"{count(len(sizes))} levels; the commonest has {percent(sizes.max())} of the rows"
        return ColumnSummary(name, kind, missing, text=text)
    values = drop_missing(as_numbers(column))
    if not len(values):
        return ColumnSummary(name, kind, missing, text="no values")
    if kind == "flag":
        text = f"yes in {count(values.sum())} rows, {percent(values.mean())}"
        return ColumnSummary(name, kind, missing, text=text)
    quartiles = quantiles(values, 0, 0.25, 0.5, 0.75, 1)
    spread = quartiles[3] - quartiles[1] or quartiles[4] - quartiles[0]
    mean, sd = mean_and_sd(values)
    mean = 0.0 if abs(mean) < 1e-12 * sd else mean  # the rounding error of a centred column
    moments = (short(mean, spread), short(sd)) if kind == "number" else (NO_VALUE, NO_VALUE)
    statistics = (*moments, *(format_value(kind, each, spread) for each in quartiles))
    return ColumnSummary(name, kind, missing, statistics)


@dataclass(frozen=True)
class LevelCodes:
    """Each row's level as an integer, or -1 if missing. The `labels` never come from the data."""

    codes: Ints
    labels: Sequence[str] = ()


@dataclass(frozen=True)
class EncodedColumn:
    """A column as one number a row, so that categories and dates can be correlated with the target.

    Attributes:
        label: How it was encoded, such as "by weekday"; empty for the column's own values.
        ordered: Whether the sign of a correlation means anything.
    """

    label: str
    values: Floats
    levels: LevelCodes | None = None
    ordered: bool = True


def encodings(
    kind: DisplayType, column: FeatureValues, y: Ints, seed: int
) -> Iterator[EncodedColumn]:
    """The column's plain encoding, and then any others that may say more of the target."""

    def by(label: str, codes: FeatureValues, labels: Sequence[str] = ()) -> EncodedColumn:
        levels = LevelCodes(codes.fillna(-1).to_numpy(int), labels)
        values = _target_encode(levels.codes + 1, y, seed)
        return EncodedColumn(label, values, levels, ordered=False)

    if kind == "category":
        codes = pd.Series(pd.factorize(column)[0])
        by_frequency = codes[codes >= 0].value_counts().rank(method="first", ascending=False) - 1
        yield by("by level", codes.map(by_frequency))
        return
    values = as_numbers(column)
    missing, levels = np.isnan(values), None
    if kind == "flag":
        levels = LevelCodes(np.where(missing, -1, values).astype(int), ("no", "yes"))
    median = 0 if missing.all() else quantiles(values[~missing], 0.5)[0]
    yield EncodedColumn("", np.where(missing, median, values), levels)
    if missing.any():
        levels = LevelCodes(missing.astype(int), ("present", "missing"))
        yield EncodedColumn("by missing values", missing * 1.0, levels)
    if kind == "date":
        yield by("by month", column.dt.month - 1, MONTHS)
        yield by("by weekday", column.dt.day_of_week, WEEKDAYS)
    if kind in ("date", "time"):
        yield by("by hour", pd.Series(values // 3600 % 24), HOURS)


def _target_encode(codes: Ints, y: Ints, seed: int) -> Floats:
    """The rate of positives in each row's level, with balanced class weights.

    It is cross-fitted, or a column of many rare levels would seem to predict the target.
    """
    order = np.lexsort((np.random.default_rng(seed).random(len(y)), y))
    fold = np.empty_like(order)
    fold[order] = np.arange(len(y)) % TARGET_ENCODING_FOLDS
    counts = np.zeros((2, TARGET_ENCODING_FOLDS, codes.max() + 1))
    np.add.at(counts, (y, fold, codes), 1)
    out_of_fold = counts.sum(axis=1, keepdims=True) - counts
    shares = out_of_fold / np.maximum(out_of_fold.sum(axis=2, keepdims=True), 1)
    negative, positive = shares + 1 / np.bincount(y).min()  # shrinks a rare level towards one half
    encoded: Floats = (positive / (positive + negative))[fold, codes]
    return encoded


@dataclass(frozen=True)
class SampledRows:
    """A sample of the rows, with each column encoded. `indices` are their positions in the data."""

    X: pd.DataFrame
    y: Ints
    indices: Ints

    def scaled(self, with_mean: bool = True) -> Floats:
        """`X` as `StandardScaler` gives it, but with no overflow."""
        values = self.X.to_numpy() / _max_abs(self.X.to_numpy())
        varies = np.ptp(values, axis=0) > 0
        centred = values - with_mean * values.mean(axis=0)
        scaled: Floats = np.divide(centred, values.std(axis=0), np.zeros_like(values), where=varies)
        return scaled

    def take(self, rows: Ints) -> "SampledRows":
        """The rows at these positions."""
        return SampledRows(self.X.iloc[rows], self.y[rows], self.indices[rows])

    def sample(self, negatives: int, positives: int, seed: int) -> "SampledRows":
        """A random sample of at most so many rows of each class."""
        return self.take(stratified_sample(self.y, (negatives, positives), seed))


@dataclass(frozen=True)
class DataProfile:
    """The samples that the explore page describes, and each column's correlation with the target.

    Attributes:
        original: A sample at the data's own class balance.
        balanced: A 50:50 undersample.
        sampled: The union of the two.
        encodings: Each column's most correlated encoding, on the `sampled` rows.
        correlation: Each such encoding's correlation with the target, on the `balanced` rows.
        noise_level: The correlation that chance alone may give: two standard errors.
    """

    sampled: SampledRows
    original: SampledRows
    balanced: SampledRows
    kinds: Mapping[str, DisplayType]
    encodings: Mapping[str, EncodedColumn]
    correlation: "pd.Series[float]"
    noise_level: float

    def strongest(self, count: int, subset: Iterable[str] | None = None) -> list[str]:
        """The columns most correlated with the target, strongest first."""
        chosen = self.correlation if subset is None else self.correlation[list(subset)]
        return list(chosen.abs().nlargest(count).index)


def profile(dataset: Dataset, seed: int) -> DataProfile:
    """Sample the rows that the page describes, and correlate each column with the target."""
    counts = np.bincount(dataset.y)
    negatives, positives = np.ceil(counts * min(1, MAX_ROWS / counts.sum())).astype(int)
    per_class = int(min(*counts, MAX_BALANCED_ROWS))
    sizes = (negatives, positives), (per_class, per_class)
    samples = [stratified_sample(dataset.y, size, seed) for size in sizes]
    indices = np.union1d(*samples)
    original, balanced = (np.searchsorted(indices, sample) for sample in samples)
    y, noise_level = dataset.y[indices], float(2 / np.sqrt(2 * per_class))

    def correlation(encoded: EncodedColumn) -> float:
        values = encoded.values[balanced, None]
        r = float(correlations(values / _max_abs(values), y[balanced])[0])
        return r if encoded.ordered else max(r, 0.0)

    def strength(encoded: EncodedColumn) -> float:
        """Another encoding must beat the plain one by more than chance."""
        return abs(correlation(encoded)) - noise_level * bool(encoded.label)

    kinds = {name: _display_type(dataset, name) for name in dataset.X.columns}
    best = {
        name: max(encodings(kind, dataset.X[name].iloc[indices], y, seed), key=strength)
        for name, kind in kinds.items()
    }
    rows = SampledRows(pd.DataFrame({name: e.values for name, e in best.items()}), y, indices)
    r = pd.Series({name: correlation(encoded) for name, encoded in best.items()})
    return DataProfile(rows, rows.take(original), rows.take(balanced), kinds, best, r, noise_level)


class OutlierBounds(TypedDict):
    """A column's IQR bounds, and the positives' values before and after they are applied."""

    name: str
    low: float
    high: float
    before: Floats
    after: Floats


def outliers(dataset: Dataset, profiled: DataProfile) -> list[OutlierBounds]:
    """The positives' IQR bounds in the most correlated numeric columns, each column on its own."""
    numeric = [name for name, kind in profiled.kinds.items() if kind == "number"]
    bounds: list[OutlierBounds] = []
    for name in profiled.strongest(len(numeric), numeric):
        before = drop_missing(as_numbers(dataset.X[name][dataset.y == 1]))
        if len(before) and len(set(quantiles(before, 0.25, 0.75))) > 1:
            low, high = (8 * bound for bound in iqr_bounds(before / 8))  # exact, and no overflow
            after = before[(before >= low) & (before <= high)]
            bounds.append(OutlierBounds(name=name, low=low, high=high, before=before, after=after))
        if len(bounds) == MAX_OUTLIER_COLUMNS:
            break
    return bounds
