"""History features of a transaction log, each from what was known at the row's own time.

The rows are sorted once by entity and time. A window is then two positions in that order, and its
count or sum is a difference of running totals.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from operator import call

import numpy as np
import pandas as pd

from harness.arrays import Bools, Floats, Ints, together
from harness.data.frames import concat_rows
from harness.data.schema import kind_of
from harness.data.times import DAY, TimeScale, as_numbers
from harness.errors import UsageError
from harness.options import ColumnRoles, SplitOptions

PLAUSIBLE_YEARS = 1000, 2999
THREADED_ROWS = 100_000
MOST_DATE_PAIRS = 15  # as many as six dates make


def plausible_dates(dates: pd.Series) -> pd.Series:
    """The dates without those such as 9999-12-31, which stand for "never"."""
    return dates.where(dates.dt.year.between(*PLAUSIBLE_YEARS))


def time_between(later: object, earlier: object, seconds: Floats) -> dict[str, Floats]:
    """The features of the time between two date columns, by name.

    On the logarithm, a minute is as far from an hour as a day from two months, so that a linear
    model too can tell "within the hour".
    """
    name = f"{later}-{earlier}"
    return {f"{name}.days": seconds / DAY, f"{name}.log_seconds": np.log1p(np.abs(seconds))}


@dataclass(frozen=True)
class LogFeatures:
    """The definition of the features that are derived from a transaction log.

    `time`, `entities` and `amount` name columns. `calendar` adds the hour and the weekday.
    `windows` maps each window's name to its length, and `gap` is the label delay, both in seconds
    for dates and otherwise in the time column's units. `pairs` gives the columns of each entity
    that has several. `dates` names the columns whose distance from `time` is a feature. With
    `absolute_ratio`, `ratio` divides by the mean absolute amount, which refunds cannot cancel.
    """

    time: str
    calendar: bool
    entities: tuple[str, ...] = ()
    amount: str | None = None
    windows: Mapping[str, float] = field(default_factory=dict)
    gap: float = 0.0
    pairs: Mapping[str, Sequence[str]] = field(default_factory=dict)
    dates: Sequence[str] = ()
    absolute_ratio: bool = False

    @property
    def id_columns(self) -> list[str]:
        """The columns of the entities."""
        return list(dict.fromkeys(n for e in self.entities for n in self.pairs.get(e, [e])))

    @property
    def inputs(self) -> list[str]:
        """The columns that the features come from."""
        amount = [self.amount] if self.amount and self.entities else []
        return list(dict.fromkeys([self.time, *self.id_columns, *amount, *self.dates]))

    def extend(
        self,
        X: pd.DataFrame,
        frame: pd.DataFrame,
        labels: Floats,
        past: tuple[pd.DataFrame, Floats] | None = None,
    ) -> pd.DataFrame:
        """Append the features of `frame`'s rows to `X`. `past` is earlier rows and labels."""
        rows = frame[self.inputs]
        if past is not None and self.entities:
            rows, labels = (
                concat_rows([past[0][self.inputs], rows]),
                np.concatenate([past[1], labels]),
            )
        derived = self.derive(rows, labels, len(rows) - len(X)).set_axis(X.index)
        if len(taken := derived.columns.intersection(frame.columns)):
            raise UsageError(f"{taken[0]!r} is the name of a derived feature. Rename that column.")
        return pd.concat([X, derived], axis=1)

    def derive(self, frame: pd.DataFrame, labels: Floats, first: int = 0) -> pd.DataFrame:
        """The features of `frame`'s rows from position `first` on.

        `labels` has each row's 1 or 0, or NaN where none is known.
        """
        columns: dict[str, Floats] = {}
        if self.calendar:
            dates = frame[self.time].iloc[first:].dt
            columns[f"{self.time}.hour"] = as_numbers(dates.hour)
            columns[f"{self.time}.weekday"] = as_numbers(dates.day_of_week)
        times = as_numbers(frame[self.time])
        for name in self.dates:
            seconds = times[first:] - as_numbers(plausible_dates(frame[name].iloc[first:]))
            columns |= time_between(self.time, name, seconds)
        if self.entities:
            # A row with no time is in nobody's past, and has none.
            timeline = _Timeline(np.nan_to_num(times), first)
            amounts = None if self.amount is None else as_numbers(frame[self.amount])
            day = TimeScale.of(frame[self.time]).day

            def of_entity(entity: str) -> dict[str, Floats]:
                ids = [frame[name] for name in self.pairs.get(entity, [entity])]
                past = _EntityTimeline(timeline, _entity_codes(ids, np.isnan(times)))
                found = self._entity_features(past, amounts, labels, day)
                return {f"{entity}.{name}": values[past.inverse] for name, values in found}

            calls = [partial(of_entity, entity) for entity in self.entities]
            for features in together(*calls) if len(frame) >= THREADED_ROWS else map(call, calls):
                columns |= features
        return pd.DataFrame(columns, index=frame.index[first:], copy=False)

    def _entity_features(
        self, past: "_EntityTimeline", amounts: Floats | None, labels: Floats, day: float
    ) -> Iterator[tuple[str, Floats]]:
        now = past.until(0)
        # With no delay, a label is still unknown at its own moment.
        known = past.until(self.gap) if self.gap else past.until(0, strictly=True)
        positive, negative = labels[past.order] == 1, labels[past.order] == 0
        positives, labelled = _cumulative_count(positive), _cumulative_count(positive | negative)
        if amounts is not None:
            amounts = amounts[past.order]
            present, totals = _cumulative_count(~np.isnan(amounts)), past.running_sum(amounts)
        longest = max(self.windows, key=self.windows.__getitem__)
        for name, length in self.windows.items():
            start = past.until(length)
            yield f"count_{name}", (now - start).astype(float)
            if amounts is not None:
                n_amounts = present[now] - present[start]
                mean = _safe_divide(past.between(totals, start, now), n_amounts, np.nan)
                yield f"mean_{name}", mean
                if name == longest:
                    if self.absolute_ratio and (amounts < 0).any():
                        sizes = past.between(past.running_sum(np.abs(amounts)), start, now)
                        mean = _safe_divide(sizes, n_amounts, np.nan)
                    ratio = _safe_divide(amounts[past.wanted], mean, np.nan)
            start = past.until(self.gap + length)
            count = labelled[known] - labelled[start]
            yield f"known_{name}", count.astype(float)
            yield f"risk_{name}", _safe_divide(positives[known] - positives[start], count, 0.0)
        if amounts is not None:
            yield "ratio", ratio
        since_positive, since_negative = (past.since(x, known) / day for x in (positive, negative))
        yield "since_positive", since_positive
        yield "since_negative", since_negative
        yield "streak", since_negative - since_positive


def log_features(
    frame: pd.DataFrame,
    roles: ColumnRoles,
    options: SplitOptions,
    features: Sequence[str] = (),
    entities: Sequence[Sequence[str]] = (),
) -> LogFeatures | None:
    """The features that the options ask to derive from the time column, or None.

    `features` names the frame's own. `entities` holds the columns of each entity, if any has two.
    """
    if roles.time is None:
        return None
    scale = TimeScale.detect(frame[roles.time])
    calendar = scale.dated and roles.time not in (*roles.keep, *roles.drop)
    dates = tuple(n for n in features if calendar and kind_of(frame[n]) == "date")[:MOST_DATE_PAIRS]
    if not roles.entity:
        return LogFeatures(roles.time, calendar, dates=dates) if calendar else None
    names = [name.strip() for name in options.windows.split(",")]
    windows = {name: scale.span(name, "Each of --windows") for name in names}
    delay = scale.span(options.gap, "--gap", may_be_zero=True)
    columns = {"+".join(each): each for each in entities or [[name] for name in roles.entity]}
    pairs = {name: list(each) for name, each in columns.items() if len(each) > 1}
    return LogFeatures(
        roles.time, calendar, tuple(columns), roles.amount, windows, delay, pairs, dates,
        absolute_ratio=True,
    )  # fmt: skip


def _entity_codes(columns: Sequence[pd.Series], alone: Bools) -> Ints:
    """A code for each combination of values. A row that lacks one, or is `alone`, gets its own."""
    codes = np.zeros(len(alone), np.int64)
    for values in columns:
        own, levels = pd.factorize(values)
        alone = alone | (own < 0)
        codes = pd.factorize(codes * (len(levels) + 1) + own + 1)[0]
    return np.where(alone, codes.max(initial=0) + np.cumsum(alone), codes)


class _Timeline:
    """An index of all rows by time. Entities share it, so each offset is searched once.

    Features are wanted for the rows from position `first` on. `places` numbers those in time order.
    """

    def __init__(self, times: Floats, first: int) -> None:
        self.order, self.first = np.argsort(times, kind="stable"), first
        self.times = times[self.order]
        self.places = np.cumsum(self.order >= first) - 1
        self.wanted_times = self.times[self.order >= first]
        self._found: dict[tuple[float, bool], Ints] = {}

    def until(self, offset: float, strictly: bool) -> Ints:
        """How many rows lie at or (if `strictly`) before each wanted time less `offset`."""
        if (offset, strictly) not in self._found:
            ends = self.wanted_times - offset
            self._found[offset, strictly] = self.times.searchsorted(
                ends, "left" if strictly else "right"
            )
        return self._found[offset, strictly]


class _EntityTimeline:
    """An index of the rows by entity, then time. Its methods give a value for each wanted row.

    `order` sorts a column that way, and `wanted` then selects the wanted rows. `inverse` puts those
    back in their own order. `first` is the position at which each one's entity starts.
    """

    def __init__(self, timeline: _Timeline, entities: Ints) -> None:
        self._timeline, count = timeline, len(entities)
        self._keys = np.sort(entities[timeline.order] * count + np.arange(count))
        self._entities, self._time_ranks = np.divmod(self._keys, count)
        self.order = timeline.order[self._time_ranks]
        self.wanted = np.flatnonzero(self.order >= timeline.first)
        self._bases = self._entities[self.wanted] * count
        self._places = timeline.places[self._time_ranks[self.wanted]]
        self.inverse = np.empty(len(self.wanted), np.intp)
        self.inverse[self.order[self.wanted] - timeline.first] = np.arange(len(self.wanted))
        sizes = np.bincount(self._entities)
        self.first = (np.cumsum(sizes) - sizes)[self._entities[self.wanted]]

    def until(self, offset: float, strictly: bool = False) -> Ints:
        """The position just past the entity's last row up to each row's time less `offset`."""
        ranks = self._timeline.until(offset, strictly)[self._places]
        found: Ints = self._keys.searchsorted(self._bases + ranks)
        return found

    def running_sum(self, values: Floats) -> Floats:
        """Each entity's total before each position. One total for all would mix their rounding."""
        sums = pd.Series(np.nan_to_num(values)).groupby(self._entities, sort=False).cumsum()
        return np.concatenate([[0.0], sums.to_numpy()])

    def between(self, totals: Floats, start: Ints, end: Ints) -> Floats:
        """The entity's sum from `start` up to `end`, given its `running_sum`."""
        return totals[end] - np.where(start > self.first, totals[start], 0)

    def since(self, mask: Bools, end: Ints) -> Floats:
        """The time since the entity's last `mask` row before `end`, or NaN if it has none."""
        positions = np.where(mask, np.arange(len(mask)), -1)
        latest = np.maximum.accumulate(np.concatenate([[-1], positions]))[end]
        timeline = self._timeline
        elapsed = timeline.wanted_times[self._places] - timeline.times[self._time_ranks[latest]]
        return np.where(latest >= self.first, elapsed, np.nan)


def _cumulative_count(mask: Bools) -> Ints:
    """The number of true values before each position."""
    return np.concatenate([[0], np.cumsum(mask)])


def _safe_divide(parts: Floats | Ints, wholes: Floats | Ints, otherwise: float) -> Floats:
    shares: Floats = np.divide(parts, wholes, out=np.full(len(parts), otherwise), where=wholes != 0)
    return shares
