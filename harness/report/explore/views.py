"""Each column as one number a row, so that categories and dates rank beside numbers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from harness.arrays import Floats, Ints
from harness.report.explore.columns import Cells, Form, as_numbers, present, quantiles

PARTS = 5
MONTHS = "JFMAMJJASOND"
WEEKDAYS = "Mo", "Tu", "We", "Th", "Fr", "Sa", "Su"
HOURS = tuple("" if hour % 6 else f"{hour}h" for hour in range(24))


@dataclass(frozen=True)
class Levels:
    """Each row's level, or -1. `names` labels them in order, and never comes from a cell."""

    codes: Ints
    names: Sequence[str] = ()


@dataclass(frozen=True)
class View:
    """A way to read a column. A correlation has a sign only if the view is `ordered`."""

    how: str
    values: Floats
    levels: Levels | None = None
    ordered: bool = True


def views_of(form: Form, cells: Cells, y: Ints, seed: int) -> Iterator[View]:
    """The plain view, and then any others in which the column may say more."""

    def by(how: str, codes: Cells, names: Sequence[str] = ()) -> View:
        levels = Levels(codes.fillna(-1).to_numpy(int), names)
        return View(how, _leaning(levels.codes + 1, y, seed), levels, ordered=False)

    if form == "category":
        codes = pd.Series(pd.factorize(cells)[0])
        places = codes[codes >= 0].value_counts().rank(method="first", ascending=False) - 1
        yield by("by level", codes.map(places))
        return
    values = as_numbers(cells)
    gaps = np.isnan(values)
    filled = np.where(gaps, 0 if gaps.all() else quantiles(present(values), 0.5)[0], values)
    flags = (
        Levels(np.where(gaps, -1, values).astype(int), ("no", "yes")) if form == "flag" else None
    )
    yield View("", filled, flags)
    if gaps.any():
        yield View("by its gaps", gaps * 1.0, Levels(gaps.astype(int), ("present", "missing")))
    if form == "date":
        yield by("by month", cells.dt.month - 1, MONTHS)
        yield by("by weekday", cells.dt.day_of_week, WEEKDAYS)
    if form in ("date", "time"):
        yield by("by hour", pd.Series(values // 3600 % 24), HOURS)


def _leaning(codes: Ints, y: Ints, seed: int) -> Floats:
    """The share of positives in each row's level, were the classes of one size.

    It is counted on other rows, or a column of many rare levels would seem to tell everything.
    """
    order = np.lexsort((np.random.default_rng(seed).random(len(y)), y))
    part = np.empty_like(order)
    part[order] = np.arange(len(y)) % PARTS
    counts = np.zeros((2, PARTS, codes.max() + 1))
    np.add.at(counts, (y, part, codes), 1)
    elsewhere = counts.sum(axis=1, keepdims=True) - counts
    shares = elsewhere / np.maximum(elsewhere.sum(axis=2, keepdims=True), 1)
    negative, positive = shares + 1 / np.bincount(y).min()  # pulls a rare level towards one half
    leaning: Floats = (positive / (positive + negative))[part, codes]
    return leaning
