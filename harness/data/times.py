"""Times as numbers: seconds since 1970 for dates, or else the column's own units."""

import math
from dataclasses import dataclass
from typing import TypeVar, cast

import numpy as np
import pandas as pd

from harness.arrays import Floats
from harness.data.schema import kind_of
from harness.errors import UsageError

DAY = 86_400.0
Times = TypeVar("Times", float, Floats)


def as_numbers(values: pd.Series) -> Floats:
    """A column of numbers, flags or dates as floats, with NaN for a missing value."""
    if kind_of(values) != "date":
        return values.to_numpy(float, na_value=np.nan)
    datetimes = values.to_numpy("datetime64[us]")
    return np.where(np.isnat(datetimes), np.nan, datetimes.view(np.int64) / 1e6)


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
