"""Times as numbers: seconds since 1970 for dates, or else the column's own units."""

import math
import re
from dataclasses import dataclass
from typing import Literal, TypeVar, cast

import numpy as np
import pandas as pd

from harness.arrays import Floats, Ints
from harness.data.schema import kind_of
from harness.errors import UsageError

DAY = 86_400.0
# Labels are too young to trust in a last stretch of at most this share of the rows, ...
MAX_YOUNG_SHARE = 1 / 3
YOUNG_RATE = 0.25  # ... with at most this share of the positives of any earlier stretch as long,
YOUNG_EVIDENCE = 9.0  # ... and this log likelihood ratio against the usual rate.
EPOCH_SECONDS = 6.3e8, 2.5e9  # the years 1990 to 2049
CAUTIOUS_DELAYS = ("7d", "3d", "1d", "6h", "1h")
Times = TypeVar("Times", float, Floats)


def as_numbers(values: pd.Series) -> Floats:
    """A column of numbers, flags or dates as floats, with NaN for a missing value."""
    if kind_of(values) != "date":
        return values.to_numpy(float, na_value=np.nan)
    datetimes = values.to_numpy("datetime64[us]")
    return np.where(np.isnat(datetimes), np.nan, datetimes.view(np.int64) / 1e6)


def young_labels_start(times: Floats, y: Ints) -> float | None:
    """The time from which labels are too young to trust, or None if the positive rate shows none.

    The last rows of a log may be negative only because no chargeback has arrived yet. They then
    hold far fewer positives than any earlier stretch of as many rows. `times` has no NaN.
    """
    rows, of_positives = len(times), np.sort(times[y == 1])
    ordered = times if (times[1:] >= times[:-1]).all() else np.sort(times)
    shares = np.geomspace(0.002, MAX_YOUNG_SHARE, 200)
    start, best = None, YOUNG_EVIDENCE
    for cut in np.unique(ordered[(rows * (1 - shares)).astype(int)]):
        size = rows - int(ordered.searchsorted(cut))
        if size > MAX_YOUNG_SHARE * rows:
            continue
        edges = ordered[np.arange(rows - size, -1, -size)[::-1]]
        lengths = np.diff(ordered.searchsorted(edges))
        rates = np.diff(of_positives.searchsorted(edges))[lengths > 0] / lengths[lengths > 0]
        seen = len(of_positives) - int(of_positives.searchsorted(cut))
        # Short stretches of a bursty log may be empty, so the few lowest do not count.
        if not len(rates) or seen >= YOUNG_RATE * size * np.quantile(rates, 0.05, method="lower"):
            continue
        usual = size * float(np.median(rates))
        # The youngest rows would lack the most labels. If they do not, this is a quiet spell.
        youngest = len(of_positives) - of_positives.searchsorted(ordered[-(size // 5) - 1], "right")
        if youngest > max(1, YOUNG_RATE * usual / 5, seen / 3):
            continue
        evidence = usual - seen + (seen * math.log(seen / usual) if seen else 0)
        if evidence > best:
            start, best = float(cut), evidence
    return start


@dataclass(frozen=True)
class TimeScale:
    """The unit of a time column.

    Attributes:
        dated: Whether it holds dates, so that spans are written as 7d and not as plain numbers.
        seconds: How many seconds a step of `numbers` is, or 0 if that is not known.
        code: The calendar code that its numbers are, if any.
    """

    dated: bool
    seconds: float = 0.0
    code: Literal["yyyymm", "yyyymmdd"] | None = None

    @classmethod
    def of(cls, values: pd.Series) -> "TimeScale":
        """The scale of a time column, by its dtype alone."""
        return cls(True, 1.0) if kind_of(values) == "date" else cls(False)

    @classmethod
    def detect(cls, values: pd.Series) -> "TimeScale":
        """The scale of a column, whose numbers may be epoch times or calendar codes."""
        if kind_of(values) != "number" or not len(values) or values.iloc[0] < 190_001:
            return cls.of(values)
        low, high = values.min(), values.max()
        for seconds in (1.0, 1e-3, 1e-6, 1e-9):
            if EPOCH_SECONDS[0] <= low * seconds and high * seconds <= EPOCH_SECONDS[1]:
                return cls(False, seconds)
        for digits, scale in (
            (1, cls(False, DAY * 30.44, "yyyymm")),
            (100, cls(False, DAY, "yyyymmdd")),
        ):
            if low // digits >= 190_001 and high // digits <= 210_012:
                seen = values.dropna().unique()
                months, days = seen // digits % 100, seen % 100
                if (
                    (months >= 1) & (months <= 12) & (days >= 1) & (days <= 31) & (seen % 1 == 0)
                ).all():
                    return scale
        return cls(False)

    def numbers(self, values: pd.Series) -> Floats:
        """The times in even steps, in which December and January are neighbours."""
        times = as_numbers(values)
        if self.code is None:
            return times
        months, days = np.divmod(times, 100) if self.code == "yyyymmdd" else (times, None)
        elapsed: Floats = (months // 100 - 1970) * 12 + months % 100 - 1
        if days is None:
            return elapsed
        firsts = np.nan_to_num(elapsed).astype(np.int64).astype("datetime64[M]")
        return np.asarray(firsts.astype("datetime64[D]").astype(np.int64) + days - 1)

    def cautious_delay(self, times: Floats) -> str:
        """A label delay to assume, as `--gap` takes it: a week, if the first block can spare it."""
        first, second, last = np.nanquantile(times, [0, 1 / 6, 1])
        spare = (second - first) / 2
        if self.code == "yyyymm" or len(np.unique(times[:: max(1, len(times) // 5000)])) < 12:
            return "0"
        if not self.seconds:
            return f"{float(f'{min(spare, (last - first) / 20):.1g}'):.10g}"
        for text in CAUTIOUS_DELAYS:
            if self.delay_length(text) <= spare:
                return text
        return "0"

    def delay_length(self, gap: str) -> float:
        """The length of a `cautious_delay`, in the steps of `numbers`."""
        scale = TimeScale(True) if self.code else self
        return scale.span(gap, "--gap", may_be_zero=True) / (self.seconds if self.code else 1)

    @property
    def day(self) -> float:
        """The length of a day in the column's unit. If that is unknown, each unit is a day."""
        return DAY / self.seconds if self.seconds and self.code is None else 1.0

    def midnight(self, times: Times) -> Times:
        """The start of each time's day."""
        return cast(Times, np.floor(times / self.day) * self.day)

    def span(self, text: str | None, option: str, may_be_zero: bool = False) -> float:
        """The length of a span such as 7d, in the column's units, or 0 if none is given."""
        if text is None or (text == "0" and may_be_zero):
            return 0.0
        text = text.strip()
        if not self.dated and self.seconds and not self.code and text[-1:].isalpha():
            return TimeScale(True).span(text, option, may_be_zero) / self.seconds
        if self.dated and (count := re.fullmatch(r"([\d.]+) ?[mM]", text)):
            raise UsageError(
                f"{option} {text}: minutes or months? Write {count[1]}min, or months as days, "
                "such as 30d."
            )
        unit = text[-1:].isalpha()
        try:
            normalized = text[:-1] + text[-1:].replace("d", "D").replace("w", "W")
            length = (
                pd.Timedelta(normalized).total_seconds() if self.dated and unit else float(text)
            )
        except ValueError:
            length = math.nan
        if not 0 <= length < math.inf or unit != self.dated or not (length or may_be_zero):
            wanted = "a number in the time column's units"
            if self.dated:
                wanted = "a length of time such as 7d or 12h"
            raise UsageError(f"{option} must be {wanted}, not {text!r}.")
        return length

    def period(self, times: Floats) -> tuple[str, str]:
        """The first and the last day of these times."""
        first, last = (
            str(np.datetime64(math.floor(time), "s"))[:10] if self.dated else f"{time:.10g}"
            for time in (times.min(), times.max())
        )
        return first, last
