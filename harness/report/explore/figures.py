"""The explore page's charts of single columns."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from statistics import NormalDist

import numpy as np

from harness.arrays import Floats, Ints
from harness.report.charts import Axis, Chart, Mark, Plot
from harness.report.explore.columns import Form, mean_and_sd, quantiles, spell
from harness.report.explore.profile import Bounds
from harness.report.explore.views import Levels
from harness.report.formatting import percent

BINS = 36
MOST_LEVELS = 10
NO_TICKS = Axis(named=())


def _axis(form: Form, shown: Sequence[float]) -> Axis:
    axis = Axis.around("", shown, room=0.03)
    if form == "number":
        return axis
    low, high = min(shown), max(shown)
    return replace(axis, named=[(end, spell(form, end, high - low)) for end in {low, high}])


def _middle(values: Floats) -> list[float]:
    """The range of all but the far tails, which would squeeze the rest into one bar."""
    ends = quantiles(values, 0.005, 0.995)
    return ends if ends[0] < ends[1] else quantiles(values, 0, 1)


def _histogram(plot: Plot, values: Floats, height: float, bins: int = BINS) -> tuple[str, float]:
    """Bars up to `height`, and the density that the tallest stands for, on an axis of length 1."""
    low, high = plot.across.low, plot.across.high
    inside = values[(values >= low) & (values <= high)]
    edges = np.linspace(0, 1, bins + 1)
    if 1 < high - low < 1e6 and (inside % 1 == 0).all():  # each bar gets as many whole numbers
        step = math.ceil((high - low) / bins)
        edges = (np.arange(math.ceil(low) - 0.5, high + step, step) - low) / (high - low)
    counts, _ = np.histogram((inside / 2 - low / 2) / (high / 2 - low / 2), edges)
    unit, tallest = Plot(Axis(), plot.up), max(counts.max(), 1)
    bars = zip(pairwise(edges), height * counts / tallest, strict=True)
    path = "".join(unit.box(left, 0, right, top) for (left, right), top in bars if top)
    return path, tallest / len(values) / (edges[1] - edges[0])


def _box(plot: Plot, values: Floats, at: float, half: float, colour: str) -> list[Mark]:
    """A box plot on its side, with whiskers to the last values within 1.5 IQR."""
    low, median, high = quantiles(values, 0.25, 0.5, 0.75)
    reach = 1.5 * (high - low)
    near = (values >= low - reach) & (values <= high + reach)
    first, last = values[near].min(initial=low), values[near].max(initial=high)
    far = values[~near & (values >= plot.across.low) & (values <= plot.across.high)]
    whiskers = plot.line([(first, at), (low, at)]) + plot.line([(high, at), (last, at)])
    return [
        Mark(f"area {colour}", plot.box(low, at - half, high, at + half)),
        Mark("rule", whiskers + plot.line([(median, at - half), (median, at + half)])),
        Mark(f"specks {colour}", plot.dots((value, at) for value in far.tolist())),
    ]


def distribution(name: str, form: Form, values: Floats) -> Chart:
    """A histogram, with its box plot above."""
    plot = Plot(_axis(form, _middle(values)), NO_TICKS)
    bars = Mark("area c0", _histogram(plot, values, 0.76)[0])
    return Chart(name, plot, [bars, *_box(plot, values, 0.9, 0.06, "c0")])


def level_shares(name: str, levels: Levels, groups: Sequence[Ints]) -> Chart:
    """For each group of rows, a bar for its share in each level. Unnamed levels go by size."""
    names, codes, note = list(levels.names), levels.codes, ""
    if not names:
        found = int(codes.max()) + 1
        names = [str(place + 1) for place in range(min(found, MOST_LEVELS))]
        note = f"the {MOST_LEVELS} commonest levels" if found > MOST_LEVELS else ""
    shares = [np.bincount(codes[g] + 1, minlength=len(names) + 1) / len(g) for g in groups]
    shares = [each[1 : len(names) + 1] for each in shares]
    top = max(float(np.max(shares, initial=0)), 1e-4)
    across = Axis("", -0.5, len(names) - 0.5, named=list(enumerate(names)))
    plot = Plot(across, Axis("", 0, top, named=[(0, "0"), (top, percent(top, 0))]))
    width, marks = 0.8 / len(groups), []
    for number, heights in enumerate(shares):
        lefts = np.arange(len(names)) - 0.4 + number * width
        bars = (plot.box(x, 0, x + width, y) for x, y in zip(lefts, heights, strict=True))
        marks.append(Mark(f"area c{number}", "".join(bars)))
    return Chart(name, plot, marks, note)


def boxes(name: str, form: Form, groups: Mapping[str, Floats], colours: Sequence[str]) -> Chart:
    """A box plot for each group that has values, the first at the top."""
    places = {label: -place for place, label in enumerate(groups)}
    up = Axis("", 0.5 - len(groups), 0.5, named=[(at, label) for label, at in places.items()])
    filled = {label: values for label, values in groups.items() if len(values)}
    plot = Plot(_axis(form, [end for values in filled.values() for end in _middle(values)]), up)
    marks = [
        mark
        for label, values in filled.items()
        for mark in _box(plot, values, places[label], 0.28, colours[-places[label]])
    ]
    return Chart(name, plot, marks)


def normal_fit(column: Bounds) -> Chart:
    """The positives' histogram, under a fitted normal curve."""
    values = column["before"]
    plot = Plot(_axis("number", quantiles(values, 0, 1)), NO_TICKS)
    bars, tallest = _histogram(plot, values, 0.7, bins=24)
    normal = NormalDist(*mean_and_sd(np.array([plot.across.share(v) for v in values.tolist()])))
    along = np.linspace(0, 1, 80).tolist() if normal.variance else []
    curve = Plot(Axis(), Axis()).line((x, 0.7 * normal.pdf(x) / tallest) for x in along)
    return Chart(column["name"], plot, [Mark("area c1", bars), Mark("rule", curve)])


def before_and_after(column: Bounds) -> Chart:
    """The positives' box plots, with and without their outliers."""
    groups = {"before": column["before"], "after": column["after"]}
    chart = boxes(column["name"], "number", groups, ["c1", "c1"])
    plot = chart.plot
    inside = (x for x in (column["low"], column["high"]) if 0 < plot.across.share(x) < 1)
    bounds = "".join(plot.line([(x, plot.up.low), (x, plot.up.high)]) for x in inside)
    return replace(chart, marks=[*chart.marks, Mark("chance", bounds)])
