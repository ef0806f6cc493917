"""Find, by their values, the columns that may be a time or an ID. No model is fitted here."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from harness.arrays import Floats, Ints
from harness.data.schema import MOST_LEVELS, kind_of
from harness.data.times import DAY, TimeScale
from harness.logistic import expit, fit_logistic

PEEK_ROWS = 200
YEAR = 365.25 * DAY
FEWEST_PERIODS = 4
MAX_UNDATED = 0.1  # the share of rows that a time column may lack
BIRTH_SPAN = 15 * YEAR  # between the 5th and 95th percentiles
# The range over that between the 5th and 95th percentiles. A time starts and stops abruptly, which
# gives 1.1 to 1.4. A measurement has thin tails: a normal one gives over 2.
MAX_TAILS = 1.5
RATE_BINS = 40
PLACEHOLDER_SHARE = 0.2  # a value that so many rows have, such as "guest", names nobody
COMMON_SHARE = 0.04  # of the rows. One such level moves a fold's positive rate.
CLUSTER_Z = 3.5
FEW_ROWS = 5
PLACE_ROWS = 75  # so many close rows of both classes are a place or a kind, not copies of a case
UNEVEN_SIZES = 1.3  # a coefficient of variation. Batches of random length give at most 1.
FEWEST_RUNS = 8  # of positives. A file that is sorted by label has one, or one for each source.
SERIAL_CORRELATION, SERIAL_Z, SERIAL_ROWS = 0.3, 6.0, 20_000
BURST_ROWS = 100_000  # the latest, in which bursts are looked for
BURST_SHARE = 0.15  # of the positives, that must follow another beyond chance


@dataclass(frozen=True)
class TimeColumn:
    """A column that may say when each row happened.

    Attributes:
        times: Its values in the unit of `scale`, with NaN for a missing one.
        in_order: Whether the file is sorted by it.
    """

    name: str
    times: Floats
    scale: TimeScale
    in_order: bool

    @property
    def spans_decades(self) -> bool:
        """Whether these are dates that are spread as birth dates are."""
        if not self.scale.seconds:
            return False
        first, last = np.nanquantile(self.times, [0.05, 0.95])
        return bool((last - first) * self.scale.seconds > BIRTH_SPAN)

    @property
    def is_like_a_log(self) -> bool:
        """Whether every row has a value, and they start and stop abruptly, as ages do not."""
        return not np.isnan(self.times).any() and _is_even(self.times)


@dataclass(frozen=True)
class Identifier:
    """A column whose values repeat, and whose rows share their labels more than by chance.

    Attributes:
        codes: Each row's level, or -1 where it has none.
        correlation: The intraclass correlation of the labels: 1 if each level has one label.
        is_subject: Whether its levels look like people or cases, which new rows will not share, and
            not like merchants or products, which they will.
    """

    name: str
    codes: Ints
    correlation: float
    is_subject: bool

    @cached_property
    def _sizes(self) -> Ints:
        """The number of rows of each level that has any."""
        sizes = np.bincount(self.codes[self.codes >= 0])
        return sizes[sizes > 0]

    @property
    def _is_uneven(self) -> bool:
        return bool(self._sizes.std() > UNEVEN_SIZES * self._sizes.mean())

    @property
    def is_catalogue(self) -> bool:
        """Whether a few levels are far commoner than the rest, and yet hardly any is seen once.

        That is how draws from a fixed list look, such as products: new rows have known levels.
        """
        return self._is_uneven and bool((self._sizes == 1).mean() < 0.05)

    @property
    def codes_to_hold_out(self) -> Ints:
        """The codes, with -1 for the commonest of very uneven levels, which will surely recur.

        Holding one out would also move the folds' positive rates, which passes for leakage.
        """
        if self.is_subject or not self._is_uneven:
            return self.codes
        sizes = np.bincount(self.codes + 1)
        return np.where(sizes[self.codes + 1] > COMMON_SHARE * len(self.codes), -1, self.codes)

    def determines(self, values: pd.Series) -> bool:
        """Whether the column has one value for each level, as a product's price has."""
        step = max(1, len(values) // 50_000)
        return _determines(self.codes[::step], pd.factorize(values.iloc[::step])[0])


def find_time_columns(frame: pd.DataFrame, features: Collection[str]) -> list[TimeColumn]:
    """The possible times, the likeliest first: dates that sort the file, then the latest dates.

    If there is no date, an evenly spread number by which the file is sorted will do, and so will
    a serial number.
    """
    dates, counters, sorted_by_measurement = [], [], False
    in_runs = {name: v.cat.codes.to_numpy() for name, v in frame.items() if _in_runs(v)}
    for name, values in frame.items():
        if kind_of(values) not in ("number", "date"):
            continue
        scale = TimeScale.detect(values)
        numbers = values.to_numpy()
        serial = kind_of(values) == "number" and not scale.seconds and _is_serial(numbers)
        if not (scale.seconds or serial or _mostly_rising(numbers[: 5 * PEEK_ROWS])):
            continue
        times = scale.numbers(values)
        present = times[~np.isnan(times)]
        sample = present[:: max(1, len(present) // 20_000)]
        if len(present) < (1 - MAX_UNDATED) * len(times):
            continue
        column = TimeColumn(str(name), times, scale, _is_sorted(present))
        periods = len(np.unique(sample))
        if scale.seconds:
            dates += [column] * (periods >= FEWEST_PERIODS)
        elif periods > FEWEST_PERIODS and _is_even(sample) and not _is_code(sample):
            if column.in_order or serial or _sorted_within_runs(times, in_runs.values()):
                counters.append(column)
        else:
            sorted_by_measurement |= column.in_order and periods > 1
    dates.sort(key=lambda c: (c.spans_decades, not c.in_order, -np.nanmedian(c.times)))
    # A row number only repeats the order, which may be that of a measurement or a category.
    if any(column.name not in features for column in counters) and (
        sorted_by_measurement or any(name in features for name in in_runs)
    ):
        counters = [column for column in counters if column.name in features]
    counters.sort(key=lambda column: (not column.in_order, column.name not in features))
    return dates if dates and not dates[0].spans_decades else counters[:1] + dates


def _mostly_rising(values: Floats) -> bool:
    """Whether three steps in four go the same way. A constant start may yet rise."""
    up, down = (
        np.count_nonzero(values[1:] > values[:-1]),
        np.count_nonzero(values[1:] < values[:-1]),
    )
    return bool(min(up, down) <= 0.25 * (up + down))


@np.errstate(over="ignore")
def _is_serial(numbers: Floats) -> bool:
    """Whether these whole numbers are so close that some would repeat, were they not counted."""
    if (numbers[:PEEK_ROWS] % 1 != 0).any() or not pd.Index(numbers[: 5 * PEEK_ROWS]).is_unique:
        return False
    repeats_by_chance = len(numbers) ** 2 / 2 / (np.ptp(numbers) + 1)
    return bool(repeats_by_chance >= 20 and pd.Index(numbers).is_unique)


def _is_code(sample: Floats) -> bool:
    """Whether the values come in far-apart clumps of very uneven size, as postcodes do."""
    values, sizes = np.unique(sample, return_counts=True)
    steps = np.diff(values)
    clumped = steps[steps > 10 * np.median(steps)].sum() > 0.9 * steps.sum()
    return bool(clumped and sizes.std() > sizes.mean())


def _is_sorted(times: Floats) -> bool:
    """Whether the rows are in this order or its reverse, but for a few that came late."""
    sample = times[:: max(1, len(times) // 2000)]
    if sample.min() == sample.max():
        return False
    ranks = np.argsort(np.argsort(sample, kind="stable"))
    reverse = np.argsort(np.argsort(-sample, kind="stable"))
    return all(np.diff(np.quantile(sample, [0.05, 0.95])) > 0) and any(
        np.corrcoef(each, np.arange(len(sample)))[0, 1] > 0.99 for each in (ranks, reverse)
    )


def _is_even(sample: Floats) -> bool:
    least, low, middle, high, most = np.quantile(sample, [0, 0.05, 0.5, 0.95, 1])
    span = most - least
    return bool(0 < span <= MAX_TAILS * (high - low) and 0.2 < (middle - least) / span < 0.8)


def _sorted_within_runs(times: Floats, ids: Collection[Ints]) -> bool:
    """Whether the times fall only where an ID changes, as in a log that is sorted by card."""
    falls = np.flatnonzero(np.diff(times) < 0)
    if not MOST_LEVELS <= len(falls) <= len(times) / 4:
        return False
    return any((each[falls] != each[falls + 1]).all() for each in ids)


def _in_runs(values: pd.Series) -> bool:
    """Whether this is a category that has each level's rows next to each other."""
    if kind_of(values) != "category":
        return False
    return _changes_seldom(values.cat.codes.to_numpy(), len(values.cat.categories))


def _changes_seldom(codes: Ints, levels: int) -> bool:
    return bool(0 < np.count_nonzero(codes[1:] != codes[:-1]) <= min(1.5 * levels, len(codes) / 2))


def positives_come_in_runs(y: Ints) -> bool:
    """Whether a positive follows another more often than by chance: an autocorrelation of 0.1."""
    runs = np.count_nonzero(np.diff(y, prepend=0) == 1)
    rate, count = y.mean(), y.sum()
    repeats, by_chance = count - runs, count * rate
    least = max(0.1 * count * (1 - rate), SERIAL_Z * by_chance**0.5)
    return bool(runs >= FEWEST_RUNS and repeats - by_chance >= least)


def attributes_of_runs(X: pd.DataFrame) -> list[str]:
    """The numbers that have one value for each level of a category that sorts the file."""
    runs = [
        values.cat.codes.to_numpy()[:SERIAL_ROWS] for _, values in X.items() if _in_runs(values)
    ]
    return [
        str(name)
        for name, values in X.iloc[:SERIAL_ROWS].select_dtypes("number").items()
        if any(_determines(codes, pd.factorize(values)[0]) for codes in runs)
    ]


def has_serial_column(X: pd.DataFrame, y: Ints) -> bool:
    """Whether a number wanders along the file or its positives, as readings in time order do.

    None does if the file is sorted by a number or a text: that explains its order.
    """
    found, positives = False, X.iloc[np.flatnonzero(y)[:SERIAL_ROWS]]
    for name, values in X.iloc[:SERIAL_ROWS].items():
        if kind_of(values) == "text" and values.nunique() > 1 and values.is_monotonic_increasing:
            return False
        if kind_of(values) == "number" and values.nunique() >= MOST_LEVELS:
            if _is_sorted(values.dropna().rank().to_numpy()):
                return False
            found = found or _wanders(values) or _wanders(positives[name])
    return found


def _wanders(values: pd.Series) -> bool:
    ranks = values.dropna().rank()
    return ranks.nunique() >= MOST_LEVELS and ranks.autocorr() > SERIAL_CORRELATION


@dataclass(frozen=True)
class RateOverTime:
    """How the positive rate depends on a date.

    Attributes:
        abrupt: Whether it changes in a way that no smooth trend or season explains.
        falls: Whether it is clearly lower in the later half of the rows.
        precision: The average precision of ranking the rows by their period's rate alone.
        latest: The rate in the last twentieth of the rows.
    """

    abrupt: bool
    falls: bool
    precision: float
    latest: float


def rate_over_time(seconds: Floats, y: Ints) -> RateOverTime:
    """Compare the positive rate across periods that have equally many rows."""
    sample = seconds[:: max(1, len(seconds) // 50_000)]
    # The positives' own quantiles bring out a short period that holds many of them.
    count = int(np.clip(y.sum() // 8, 4, RATE_BINS))
    shares = np.arange(1, count) / count
    edges = np.quantile(sample, shares, method="lower")
    ends = np.quantile(seconds[y == 1], [0.05, 0.5, 0.95], method="lower")
    bins = np.unique([*edges, *ends]).searchsorted(seconds, "right")
    rows, positives = np.bincount(bins), np.bincount(bins, y)
    middles = np.bincount(bins, seconds - sample.min())[rows > 0] / rows[rows > 0]
    rows, positives = rows[rows > 0], positives[rows > 0]

    trend = 2 * middles / max(middles.max(), 1.0) - 1
    terms = [np.ones(len(rows)), trend, trend**2]
    if middles.max() > 1.5 * YEAR:
        terms += [wave(2 * np.pi * middles / YEAR) for wave in (np.sin, np.cos)]
    # A slight penalty keeps the curve from imitating a step.
    smooth = expit(fit_logistic(np.array(terms), positives, rows, ridge=1.0) @ terms)
    misfit = ((positives - rows * smooth) ** 2 / (rows * smooth * (1 - smooth) + 0.5)).sum()
    freedom = max(len(rows) - len(terms), 1)

    order = np.argsort(-positives / rows, kind="stable")
    precisions = np.cumsum(positives[order]) / np.cumsum(rows[order])
    precision = float(positives[order] @ precisions / y.sum())
    later = seconds > np.median(sample)
    shortfall = y.sum() * later.mean() - y[later].sum()
    return RateOverTime(
        abrupt=bool(misfit > freedom + 6 * np.sqrt(2 * freedom))
        or precision > 0.7 + 0.3 * y.mean(),
        falls=bool(shortfall > 2 * np.sqrt(y.sum())),
        precision=precision,
        latest=float(y[seconds >= np.quantile(sample, 0.95, method="lower")].mean()),
    )


@dataclass(frozen=True)
class Bursts:
    """How many positives directly follow another of their level, and how many would by chance."""

    column: str
    seen: int
    expected: float


def find_bursts(frame: pd.DataFrame, rows: Ints, times: Floats, y: Ints) -> Bursts | None:
    """The first column within whose levels positives follow each other far beyond chance.

    Chance allows for each level's own positive rate, and each period's.
    """
    # Rows of one time are shuffled, since the file may be sorted by the label.
    rows = np.random.default_rng(0).permutation(rows)
    order = rows[np.argsort(times[rows], kind="stable")[-BURST_ROWS:]]
    y = y[order]
    count = int(np.clip(y.sum() // 20, 1, RATE_BINS))
    periods = np.arange(len(y)) * count // len(y)
    risk = ((np.bincount(periods, y, count) + 0.5) / np.bincount(periods).clip(1))[periods]
    for name, codes in _coded_columns(frame, order):
        rows = np.argsort(codes, kind="stable")[np.count_nonzero(codes < 0) :]
        level, own, positive = codes[rows], risk[rows], y[rows]
        first = np.flatnonzero(level[1:] == level[:-1])  # of each pair of adjacent rows of a level
        # A level's positives can be paired in so many ways, of which these are of adjacent rows.
        positives, total = np.bincount(level, positive), np.bincount(level, own)
        ways = positives * (positives - 1) / (total**2 - np.bincount(level, own**2)).clip(1e-12)
        expected = (ways[level] * own)[first] @ own[first + 1]
        seen = positive[first] @ positive[first + 1]
        least = max(BURST_SHARE * y.sum(), SERIAL_Z * expected**0.5, 2 * expected, 10)
        if seen - expected >= least:
            return Bursts(name, int(seen), float(expected))
    return None


def _coded_columns(frame: pd.DataFrame, rows: Ints) -> Iterator[tuple[str, Ints]]:
    """Each column of categories or of whole numbers, with these rows' codes: -1 if missing."""
    for name, values in frame.items():
        if kind_of(values) == "category":
            yield str(name), values.cat.codes.to_numpy()[rows].astype(np.int64)
        elif kind_of(values) == "number":
            numbers = values.to_numpy()
            if not any((numbers[each] % 1 > 0).any() for each in (rows[:PEEK_ROWS], rows)):
                yield str(name), pd.factorize(numbers[rows], sort=True)[0]


def find_identifiers(frame: pd.DataFrame, y: Ints, rows: Ints) -> list[Identifier]:
    """The columns within whose levels the labels of these `rows` are alike, the most alike first.

    Where they are not, knowing a level's other rows tells a model nothing. Other rows get code -1.
    """
    found, labels = [], y[rows]
    for name, codes in _coded_columns(frame, rows):
        if each := _identifier(name, codes, labels, kind_of(frame[name]) == "number"):
            found.append(replace(each, codes=np.full(len(y), -1)))
            found[-1].codes[rows] = each.codes
    return sorted(
        found,
        key=lambda each: (-round(each.correlation, 2), kind_of(frame[each.name]) == "number"),
    )


def is_fixed_list(codes: Ints, y: Ints) -> bool:
    """Whether sets of close rows look like towns or products, which new rows will fall in too."""
    found = _identifier("", codes, y, ordered=False)
    if found is None or found.is_subject:
        return False
    sizes = np.bincount(codes)
    large = np.median(sizes[codes]) > PLACE_ROWS and sizes.std() > 1.1 * sizes.mean()
    return bool(large or found.is_catalogue)


def _identifier(name: str, codes: Ints, y: Ints, ordered: bool) -> Identifier | None:
    if codes.max() + 1 < MOST_LEVELS:
        return None
    sizes, positives = np.bincount(codes + 1)[1:], np.bincount(codes + 1, y)[1:]
    named = (sizes > 0) & (sizes <= PLACEHOLDER_SHARE * len(y))
    sizes, positives = sizes[named], positives[named]
    # A column that few rows have, or only one class, is target leakage or a rare attribute.
    if len(sizes) < MOST_LEVELS or sizes.sum() < 0.2 * len(y):
        return None
    rate, repeats = positives.sum() / sizes.sum(), sizes > 1
    if not 0 < rate < 0.9 or repeats.sum() < 10:
        return None
    # `within` is the covariance of the labels of two rows of one level, and `spread` the variance.
    n, excess = sizes[repeats], positives - rate * sizes
    squares = positives * (1 - 2 * rate) + sizes * rate**2
    within = ((excess**2 - squares)[repeats] / (n - 1)).sum() / n.sum()
    spread = max(rate * (1 - rate), (squares[repeats]).sum() / n.sum())
    if ordered:  # Close values of a measurement have similar labels, and close IDs do not.
        weights = np.sqrt(sizes[1:] * sizes[:-1])
        means = excess / sizes
        if (weights * means[1:] * means[:-1]).sum() / weights.sum() > 0.4 * within:
            return None
    correlation = float(within / spread)
    typical = np.median(np.repeat(sizes, sizes)[:: max(1, len(y) // 10_000)])
    alike = correlation >= CLUSTER_Z * np.sqrt(2 * (n / (n - 1)).sum()) / n.sum()
    # Whether an ID comes again can give the label away too, as with readmitted patients.
    alone = len(sizes) - len(n)
    shortfall = rate * alone - positives[~repeats].sum()
    returns = not ordered and typical <= FEW_ROWS and shortfall > 0.5 * rate * alone
    if not (alike or (returns and shortfall > 2 * CLUSTER_Z * np.sqrt(rate * alone))):
        return None
    codes = np.where(np.append(named, False)[codes], codes, -1)
    mostly_positive = np.count_nonzero(repeats & (positives > sizes / 2))
    is_subject = (
        typical <= FEW_ROWS
        or (correlation >= 0.45 and mostly_positive >= 8 and len(sizes) >= 2 * MOST_LEVELS)
        or correlation >= 0.9
        or (correlation >= 0.25 and _changes_seldom(codes, len(sizes)))
    )
    return Identifier(name, codes, correlation, bool(is_subject))


def are_nested(first: Ints, second: Ints) -> bool:
    """Whether either column's levels lie within the other's, as managers do within departments."""
    step = max(1, len(first) // 50_000)
    a, b = first[::step], second[::step]
    return _determines(a, b) or _determines(b, a)


def subdivides(finer: Ints, coarser: Ints) -> bool:
    """Whether the first's levels lie within the second's, and are over twice as many."""
    both = (finer >= 0) & (coarser >= 0)
    finer, coarser = finer[both], coarser[both]
    return len(pd.unique(finer)) > 2 * len(pd.unique(coarser)) and _determines(finer, coarser)


def _determines(finer: Ints, coarser: Ints) -> bool:
    order = np.argsort(finer, kind="stable")
    finer, coarser = finer[order], coarser[order]
    same = (finer[1:] == finer[:-1]) & (finer[1:] >= 0)
    by_chance = ((np.unique(coarser, return_counts=True)[1] / max(len(coarser), 1)) ** 2).sum()
    return bool(same.any() and (coarser[1:] != coarser[:-1])[same].mean() < 0.2 * (1 - by_chance))
