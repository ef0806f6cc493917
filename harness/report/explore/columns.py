"""Each column in its own terms: a date as a date, a flag as a share, and no level by name."""

from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd

from harness.arrays import Floats
from harness.data.dataset import Dataset
from harness.data.schema import kind_of
from harness.report.formatting import NO_VALUE, count, percent, short

Cells: TypeAlias = "pd.Series[Any]"
Form = Literal["number", "flag", "date", "time", "category"]

MOST_DESCRIBED = 300
DAY = 86_400


@dataclass(frozen=True)
class ColumnSummary:
    """A column has `figures` (mean, SD and the five quartiles), or else one line of `text`."""

    name: str
    form: Form
    missing: int
    figures: tuple[str, ...] = ()
    text: str = ""


def form_of(dataset: Dataset, name: str) -> Form:
    """How a column is best described, which may be finer than its kind."""
    cells = dataset.X[name]
    kind = kind_of(cells)
    if kind != "number":
        return kind
    column = dataset.schema.columns.get(name)
    if column and column.clock and not (cells < 0).any():
        return "time"
    return "flag" if ((cells == 0) | (cells == 1) | cells.isna()).all() else "number"


def as_numbers(cells: Cells) -> Floats:
    """A date as its seconds since 1970, and anything that is not finite as NaN."""
    if kind_of(cells) == "date":
        seconds = cells.dt.tz_localize(None).to_numpy("datetime64[s]")
        return np.where(np.isnat(seconds), np.nan, seconds.astype(float))
    values = cells.to_numpy(float, na_value=np.nan)
    return np.where(np.isfinite(values), values, np.nan)


def present(values: Floats) -> Floats:
    """The values without their gaps."""
    return values[~np.isnan(values)]


def quantiles(values: Floats, *shares: float) -> list[float]:
    """Halved first, as the step between two huge values can overflow."""
    return [2 * float(half) for half in np.quantile(values / 2, shares)]


def peak(values: Floats) -> Floats:
    """Each column's largest size. Values divided by it can be summed and squared."""
    return np.maximum(np.abs(values).max(axis=0), np.finfo(float).tiny)  # type: ignore[no-any-return]


def mean_and_sd(values: Floats) -> tuple[float, float]:
    """The mean and standard deviation, also of values whose squares overflow."""
    scale = float(peak(values))
    small = values / scale
    return scale * float(small.mean()), scale * float(small.std(ddof=int(len(values) > 1)))


def spell(form: Form, value: float, spread: float) -> str:
    """One value of a column, finely enough to tell apart values that are `spread` apart."""
    if form == "date":
        unit: Literal["D", "m"] = "m" if 0 < spread < 3 * DAY else "D"
        return str(np.datetime_as_string(np.datetime64(round(value), "s"), unit)).replace("T", " ")
    if form == "time":
        minutes, seconds = divmod(round(value), 60)
        return f"{minutes // 60:02}:{minutes % 60:02}" + (f":{seconds:02}" if spread < 600 else "")
    return short(value, spread)


def summaries(dataset: Dataset) -> list[ColumnSummary]:
    """The line of the table of columns for each feature."""
    names = dataset.X.columns[:MOST_DESCRIBED]
    return [_summary(name, form_of(dataset, name), dataset.X[name]) for name in names]


def _summary(name: str, form: Form, cells: Cells) -> ColumnSummary:
    missing = int(cells.isna().sum())
    if form == "category":
        sizes = cells.value_counts(normalize=True)
        sizes = sizes[sizes > 0]
        text = f"{count(len(sizes))} levels; the commonest has {percent(sizes.max())} of the rows"
        return ColumnSummary(name, form, missing, text=text)
    values = present(as_numbers(cells))
    if not len(values):
        return ColumnSummary(name, form, missing, text="no values")
    if form == "flag":
        text = f"yes in {count(values.sum())} rows, {percent(values.mean())}"
        return ColumnSummary(name, form, missing, text=text)
    five = quantiles(values, 0, 0.25, 0.5, 0.75, 1)
    spread = five[3] - five[1] or five[4] - five[0]
    mean, sd = mean_and_sd(values)
    mean = 0.0 if abs(mean) < 1e-12 * sd else mean  # what centring leaves behind
    centre = (short(mean, spread), short(sd)) if form == "number" else (NO_VALUE, NO_VALUE)
    return ColumnSummary(
        name, form, missing, (*centre, *(spell(form, each, spread) for each in five))
    )
