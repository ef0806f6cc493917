"""Times as numbers: seconds since 1970 for dates, or else the column's own units."""

import math
from dataclasses import dataclass
from typing import TypeVar, cast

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
        evidence = usual - seen + (seen * math.log(seen / usual) if seen else 0)
        if evidence > best:
            start, best = float(cut), evidence
    return start


@dataclass(frozen=True)
class TimeScale:
    """The unit of a time column: seconds if it is `dated`, or else one unit for a day."""

    dated: bool

    @classmethod
    def of(cls, values: pd.Series) -> "TimeScale":
        """The scale of a time column."""
        return cls(kind_of(values) == "date")

    @property
    def day(self) -> float:
        """The length of a day in this scale's unit."""
        return DAY if self.dated else 1.0

    def midnight(self, times: Times) -> Times:
        """The start of each time's day."""
        return cast(Times, np.floor(times / self.day) * self.day)

    def span(self, text: str | None, option: str, may_be_zero: bool = False) -> float:
        """The length of a span such as 7d, or 0 if none is given."""
        if text is None or (text == "0" and may_be_zero):
            return 0.0
        text = text.strip()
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
