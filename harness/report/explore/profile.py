"""The statistics on the explore page. They describe all the rows, and no fit ever sees them.

A date is described as a date, a flag by its rate, and free text by its length.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, TypedDict

import numpy as np
import pandas as pd

from harness.arrays import Floats, Ints, stratified_sample
from harness.data.dataset import Dataset
from harness.data.schema import is_missing, kind_of
from harness.models.samplers.under_sampling import iqr_bounds
from harness.report.explore.privacy import names_people, publishable_levels
from harness.report.formatting import NO_VALUE, count, percent, plural, short
from harness.run.out_of_fold import MISSING_LEVEL

FeatureValues: TypeAlias = "pd.Series[Any]"  # of any dtype
DisplayType = Literal["number", "flag", "date", "time", "category", "text"]

MAX_ROWS = 50_000
MAX_BALANCED_ROWS = 5000  # of each class
MAX_SUMMARIES = 300
MAX_OUTLIER_COLUMNS = 4
MAX_NAMED_LEVELS = 10  # in a chart
MIN_ID = 100_000
CHANCE_Z = 2  # chance alone may give a correlation of so many standard errors
TARGET_ENCODING_FOLDS = 5
SECONDS_PER_DAY = 86_400
MONTHS = "Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"
WEEKDAYS = "Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"
HOURS = tuple(f"{hour:02}:00" for hour in range(24))


def as_numbers(column: FeatureValues) -> Floats:
    """A column as floats: a date in seconds since 1970, text in words, and NaN if not finite."""
    if kind_of(column) == "text":
        column = column.str.count(r"\S+").mask(is_missing(column))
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
    if names_people(name) and column.min() >= MIN_ID and not (column % 1).any():
        return "category"  # its minimum, median and maximum would each be someone's number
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
    return [_summary(dataset, name) for name in dataset.X.columns[:MAX_SUMMARIES]]


def _rows(number: float, column: FeatureValues) -> str:
    """A number of rows, with its share of all the rows, whether or not they have a value."""
    return f"{plural(number, 'row')} ({percent(number / len(column))})"


def _flag_labels(column: FeatureValues) -> tuple[str, str]:
    return ("no", "yes") if kind_of(column) == "flag" else ("0", "1")


def _summary(dataset: Dataset, name: str) -> ColumnSummary:
    kind, column = _display_type(dataset, name), dataset.X[name]
    missing = int(is_missing(column).sum())
    if kind == "category":
        sizes = column.value_counts()
        sizes = sizes[sizes > 0]
        if sizes.empty:
            return ColumnSummary(name, kind, missing, text="no values")
        commonest = str(sizes.index[0])
        named = f", {commonest}," if commonest in publishable_levels(dataset, name) else ""
        levels = plural(len(sizes), "level")
        text = f"{levels}; the commonest{named} is in {_rows(sizes.iloc[0], column)}"
        return ColumnSummary(name, kind, missing, text=text)
    values = drop_missing(as_numbers(column))
    if not len(values):
        return ColumnSummary(name, kind, missing, text="no values")
    if kind == "flag":
        text = f"{_flag_labels(column)[1]} in {_rows(values.sum(), column)}"
        return ColumnSummary(name, kind, missing, text=text)
    if kind == "text":
        text = f"free text, with a median of {count(quantiles(values, 0.5)[0])} words"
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
    """Each row's level as an index into `labels`, or -1 if it is missing.

    If `from_data`, the labels are cells of the data, and only the publishable ones may be shown.
    """

    codes: Ints
    labels: Sequence[str]
    from_data: bool = False

    def shares(
        self, groups: Mapping[str, Ints], publishable: set[str]
    ) -> tuple[list[str], dict[str, list[float]]]:
        """The labels of a bar chart, and each group of rows' share in each. They add up to 1."""
        counts = np.array(
            [
                np.bincount(self.codes[g] + 1, minlength=len(self.labels) + 1)
                for g in groups.values()
            ]
        )
        shares = counts / counts.sum(axis=1, keepdims=True)
        sizes, named = counts.sum(axis=0)[1:], np.arange(len(self.labels))
        if self.from_data:
            largest = np.argsort(-shares.max(axis=0)[1:], kind="stable")
            allowed = np.array([label in publishable for label in self.labels], bool)
            named = largest[allowed[largest]][:MAX_NAMED_LEVELS]
        bars = [(self.labels[code], shares[:, code + 1]) for code in named.tolist()]
        if len(others := np.setdiff1d(np.flatnonzero(sizes), named)):
            label = (
                f"({len(others):,} {'other' if len(named) else 'level'}{'s' * (len(others) > 1)})"
            )
            bars.append((label, shares[:, others + 1].sum(axis=1)))
        if counts[:, 0].any():
            bars.append((MISSING_LEVEL, shares[:, 0]))
        by_group = {group: [float(bar[n]) for _, bar in bars] for n, group in enumerate(groups)}
        return [label for label, _ in bars], by_group


@dataclass(frozen=True)
class Encoding:
    """One way to read a column: as `values`, which are NaN where missing, or by its `levels`.

    Attributes:
        label: Such as "by weekday"; empty for the column's own values.
        values: None if the levels have no order. Their correlation then has no sign.
    """

    label: str
    values: Floats | None
    levels: LevelCodes | None = None

    def numbers(self, y: Ints, seed: int) -> Floats:
        """A number for each row. Levels with no order are target-encoded."""
        if self.values is not None:
            return self.values
        assert self.levels is not None
        return _target_encode(self.levels.codes + 1, y, seed)


def encodings(kind: DisplayType, column: FeatureValues) -> Iterator[Encoding]:
    """The column's plain encoding, and then any others that may say more of the target."""

    def by(label: str, codes: FeatureValues, labels: Sequence[str]) -> Encoding:
        return Encoding(label, None, LevelCodes(codes.fillna(-1).to_numpy(int), labels))

    if kind == "category":
        codes, levels = pd.factorize(column)
        yield Encoding("by level", None, LevelCodes(codes, list(map(str, levels)), from_data=True))
        return
    values = as_numbers(column)
    missing, flags = np.isnan(values), None
    if kind == "flag":
        flags = LevelCodes(np.where(missing, -1, values).astype(int), _flag_labels(column))
    yield Encoding("by length in words" if kind == "text" else "", values, flags)
    if missing.any():
        yield Encoding("by missing values", missing * 1.0, LevelCodes(-1 * missing, ["present"]))
    if kind == "date":
        yield by("by month", column.dt.month - 1, MONTHS)
        yield by("by weekday", column.dt.day_of_week, WEEKDAYS)
    if kind in ("date", "time"):
        yield by("by hour" + " (UTC)" * (kind == "date"), pd.Series(values // 3600 % 24), HOURS)


def correlation_matrix(columns: Sequence[Floats]) -> Floats:
    """Pearson's r for each pair, on the rows that have both values; NaN where there is none."""
    values = np.column_stack(columns)
    return pd.DataFrame(values / _max_abs(np.nan_to_num(values))).corr().to_numpy()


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
class Association:
    """A column's correlation `r` with the target, on the `rows` of a sample that have a value.

    Attributes:
        label: That of the encoding.
        signed: Whether the sign of `r` means anything.
    """

    label: str
    r: float
    rows: int
    signed: bool

    @property
    def z(self) -> float:
        """The size of `r` in standard errors, so that a few rows cannot rank first by chance."""
        return abs(self.r) * float(np.sqrt(self.rows))


@dataclass(frozen=True)
class DataProfile:
    """The samples that the explore page describes, and each column's correlation with the target.

    Attributes:
        original: A sample at the data's own class balance.
        balanced: A 50:50 undersample.
        sampled: The union of the two. In all three, each column has its most correlated encoding,
            and missing values are filled with the median.
        associations: That encoding's correlation with the target, on the `balanced` rows.
    """

    sampled: SampledRows
    original: SampledRows
    balanced: SampledRows
    kinds: Mapping[str, DisplayType]
    associations: Mapping[str, Association]

    def strongest(self, count: int, subset: Iterable[str] | None = None) -> list[str]:
        """The columns most clearly correlated with the target, strongest first."""
        names = self.associations if subset is None else subset
        return sorted(names, key=lambda name: -self.associations[name].z)[:count]


def profile(dataset: Dataset, seed: int) -> DataProfile:
    """Sample the rows that the page describes, and correlate each column with the target."""
    counts = np.bincount(dataset.y)
    negatives, positives = np.ceil(counts * min(1, MAX_ROWS / counts.sum())).astype(int)
    per_class = int(min(*counts, MAX_BALANCED_ROWS))
    sizes = (negatives, positives), (per_class, per_class)
    samples = [stratified_sample(dataset.y, size, seed) for size in sizes]
    indices = np.union1d(*samples)
    original, balanced = (np.searchsorted(indices, sample) for sample in samples)
    y = dataset.y[indices]

    def measured(encoding: Encoding) -> tuple[Association, Floats]:
        signed = encoding.values is not None
        values = encoding.numbers(y, seed)
        r = float(np.nan_to_num(correlation_matrix([values[balanced], y[balanced] * 1.0])[0, 1]))
        rows = len(drop_missing(values[balanced]))
        return Association(encoding.label, r if signed else max(r, 0.0), rows, signed), values

    kinds = {name: _display_type(dataset, name) for name in dataset.X.columns}
    associations, filled = {}, {}
    for name, kind in kinds.items():
        plain, *others = map(measured, encodings(kind, dataset.X[name].iloc[indices]))
        better = [each for each in others if each[0].z > plain[0].z + CHANCE_Z]
        associations[name], values = max(better, key=lambda each: each[0].z, default=plain)
        present = drop_missing(values)
        median = quantiles(present, 0.5)[0] if len(present) else 0
        filled[name] = np.where(np.isnan(values), median, values)
    rows = SampledRows(pd.DataFrame(filled), y, indices)
    return DataProfile(rows, rows.take(original), rows.take(balanced), kinds, associations)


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
