"""The description of a chart: its series, axes and labels, in the data's own coordinates.

templates/macros.html draws it on a page, and `figure_drawing` draws it with matplotlib. On a page,
paths lie on a square that the browser stretches to fit. Text is placed by percentage and is not
stretched, so it has the page's size, fonts and colours at any width.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

from harness.report.formatting import short

VIEWBOX_SIZE = 1000
MAX_TICK_CHARS = 23  # the total length of the x tick labels that fits a narrow chart

Ticks = Sequence[tuple[float, str]]
Points = Sequence[tuple[float, float]]
# Each is a class in style/charts.css. A span is an interval, and chance is a reference line.
Mark = Literal["line", "dots", "big dots", "scatter", "area", "band", "span", "rule", "chance"]
DOT_MARKS = ("dots", "big dots", "scatter")
FILLED_MARKS = ("area", "band")


@dataclass(frozen=True)
class Axis:
    """An axis of a chart.

    Attributes:
        fixed_ticks: (value, label) pairs. The default is round numbers.
        named: Whether it is a y axis with a row for each name, as `of_names` makes.
    """

    title: str = ""
    low: float = 0.0
    high: float = 1.0
    log: bool = False
    fixed_ticks: Ticks | None = None
    named: bool = False

    @classmethod
    def of_names(cls, title: str, names: Iterable[str]) -> "Axis":
        """A y axis with the first name at the top. Name number `i` is at y = -i."""
        ticks = [(-index, name) for index, name in enumerate(names)]
        return cls(title, 0.5 - len(ticks), 0.5, fixed_ticks=ticks, named=True)

    @classmethod
    def of_shares(cls, title: str, high: float) -> "Axis":
        """An axis from 0 to the fraction `high`, labelled in percent."""
        values = cls(title, 0, high)._round_values(4)
        return cls(title, 0, high, fixed_ticks=[(v, f"{short(100 * v)}%") for v in values])

    @classmethod
    def around(cls, title: str, values: Iterable[float], margin: float = 0.06) -> "Axis":
        """An axis that spans `values`, plus a `margin` of their range at each end."""
        ordered = sorted(map(float, values))
        low, high = ordered[0], ordered[-1]
        padding = margin * high - margin * low if high > low else abs(high) / 10 or 0.5
        if math.isinf(low - padding) or math.isinf(high + padding):
            padding = 0
        return cls(title, low - padding, high + padding)

    def position(self, value: float) -> float:
        """Where `value` lies, from 0 to 1. Halving keeps the widest range of floats finite."""
        low, high = self.low, self.high
        clipped = low if value < low else high if value > high else value
        if self.log:
            clipped, low, high = math.log(clipped), math.log(low), math.log(high)
        return (clipped / 2 - low / 2) / (high / 2 - low / 2 or 1)

    def value_at(self, position: float) -> float:
        """The reverse of `position`."""
        if self.log:
            return float(self.low ** (1 - position) * self.high**position)
        return self.low * (1 - position) + self.high * position

    def ticks(self, max_chars: float = math.inf) -> Ticks:
        """Each tick's position and label, with few enough labels to fit in `max_chars`."""
        ticks = self.fixed_ticks
        if ticks is None:
            scales = map(self._round_values, (8, 5, 4, 3, 2))
            rounds = [each for each in scales if len(each) > 1] or [[self.low, self.high]]
            candidates = [
                [(value, short(value, self.high - self.low)) for value in values]
                for values in rounds[1:] or rounds  # the finest only if no other gives a scale
            ]
            fitting = (c for c in candidates if sum(len(label) + 1 for _, label in c) <= max_chars)
            ticks = next(fitting, [candidates[-1][0], candidates[-1][-1]])
        return [(self.position(value), label) for value, label in ticks]

    def _round_values(self, steps: int) -> list[float]:
        if self.log:
            powers = range(math.floor(math.log10(self.low)), math.floor(math.log10(self.high)) + 1)
            multiples = (1, 3) if self.high < 100 * self.low else (1,)
            values = [m * 10.0**power for power in powers for m in multiples]
            values = [value for value in values if self.low <= value <= self.high]
            return values[:: 1 + len(values) // (steps + 2)]
        rough = self.high / steps - self.low / steps
        if not 1e-300 < rough < 1e307:
            return [self.low, self.high]
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(power * m for m in (1, 2, 2.5, 5, 10) if power * m >= rough * 0.999)
        counts = range(math.ceil(self.low / step), math.floor(self.high / step + 1e-9) + 1)
        return [count * step for count in counts]


@dataclass(frozen=True)
class Series:
    """A set of points in a chart, and how they are drawn.

    Attributes:
        parts: Lists of (x, y) points. Each is one line or polygon, or a set of dots.
        colour: "c0" to "c6", or "grey". Each has its own dashes or dots too.
        label: Its text in the legend. Series with the same label share one entry.
        svg_id: On a page, the id under which the charts after it can repeat this series.
        repeats: Whether an earlier chart on the page has drawn it under `svg_id`.
        rank: If set, a page shows it only while the strategy of that rank is ticked.
    """

    mark: Mark
    parts: Sequence[Points]
    colour: str = "c0"
    label: str = ""
    tooltip: str = ""
    svg_id: str = ""
    repeats: bool = False
    rank: int = 0


@dataclass(frozen=True)
class Chart:
    """A chart. Later series are drawn over earlier ones, and `labels` are (x, y, text)."""

    title: str
    x: Axis
    y: Axis
    series: Sequence[Series]
    note: str = ""
    labels: Sequence[tuple[float, float, str]] = ()

    @cached_property
    def ticks(self) -> tuple[Ticks, Ticks]:
        """The x ticks and the y ticks on a page."""
        beside_names = 5 * self.y.named  # which take some of the width
        return self.x.ticks(MAX_TICK_CHARS - beside_names), self.y.ticks()

    @property
    def legend(self) -> dict[str, list[Series]]:
        """A series of each mark that a label stands for, in the order of their colours."""
        entries: dict[str, list[Series]] = {}
        distinct = {(each.label, each.mark): each for each in self.series if each.label}
        for each in sorted(distinct.values(), key=lambda s: (s.mark == "chance", s.colour)):
            entries.setdefault(each.label, []).append(each)
        return entries

    def _on_square(self, series: Series) -> list[list[tuple[int, int]]]:
        """Its parts on the page's square, without the points that another there hides."""
        x, y, size = self.x.position, self.y.position, VIEWBOX_SIZE
        rounded = (((round(size * x(a)), round(size * y(b))) for a, b in p) for p in series.parts)
        return [list(dict.fromkeys(part)) for part in rounded]

    def svg_path(self, series: Series) -> str:
        """The `d` of a series' SVG path."""
        parts = [[f"{x} {VIEWBOX_SIZE - y}" for x, y in part] for part in self._on_square(series)]
        if series.mark in DOT_MARKS:
            # Tiny lines, whose caps keep their shape. A PDF drops a line of no length.
            return "".join(f"M{point}h.1" for part in parts for point in part)
        end = "Z" * (series.mark in FILLED_MARKS)
        return "".join(f"M{' '.join(part)}{end}" for part in parts if part)

    def as_shown(self) -> "Chart":
        """The chart, without `labels`, in the page's coordinates, which tell no more than it."""
        size = VIEWBOX_SIZE
        x, y = (
            Axis(a.title, 0, size, False, [(round(size * at), t) for at, t in a.ticks(44)], a.named)
            for a in (self.x, self.y)
        )
        series = [replace(each, parts=self._on_square(each)) for each in self.series]
        return Chart(self.title, x, y, series, self.note)


@dataclass(frozen=True)
class HeatMap:
    """A table of values shown as colours. `values` and `texts` have a list for each row.

    Attributes:
        scale: The values that the colours span. Its title is the colour bar's.
        colours: Which end is strong: "high" or "low", or "both" for values with a sign.
        texts: What each cell says, if the cells say anything.
        strategies: The strategy that each cell is of, for a page to link to.
    """

    title: str
    x_title: str
    y_title: str
    columns: Sequence[str]
    rows: Sequence[str]
    values: Sequence[Sequence[float | None]]
    scale: Axis
    colours: Literal["high", "low", "both"] = "high"
    texts: Sequence[Sequence[str]] = ()
    note: str = ""
    strategies: Sequence[Sequence[str]] = ()


# By kind, and then by the strategy or column that each is of. A kind's only chart has the name "".
ChartsByKind = dict[str, dict[str, Chart | HeatMap]]


def box(left: float, bottom: float, right: float, top: float) -> Points:
    """The corners of a rectangle."""
    return [(left, bottom), (right, bottom), (right, top), (left, top)]


def line_and_dots(points: Points, colour: str = "c0", label: str = "") -> list[Series]:
    """A line with a dot at each point, so that a single point is visible too."""
    return [Series("line", [points], colour, label), Series("dots", [points], colour, label)]


class PointEstimate(NamedTuple):
    """A row of an interval chart. `label` is the legend's text for its `colour`."""

    name: str
    value: float
    interval: Sequence[float] | None
    colour: str = "c0"
    label: str = ""


def interval_chart(
    title: str,
    x_axis: Axis,
    y_title: str,
    estimates: Sequence[PointEstimate],
    reference: tuple[float, str] | None = None,
    note: str = "",
) -> Chart:
    """A dot and an interval for each name. `reference` is a vertical line's x and its label."""
    y_axis, series = Axis.of_names(y_title, (each.name for each in estimates)), []
    if reference:
        line = [(reference[0], y_axis.low), (reference[0], y_axis.high)]
        series.append(Series("chance", [line], label=reference[1]))
    for colour, label in dict.fromkeys((each.colour, each.label) for each in estimates):
        rows = {-i: e for i, e in enumerate(estimates) if (e.colour, e.label) == (colour, label)}
        if spans := [[(x, y) for x in e.interval] for y, e in rows.items() if e.interval]:
            series.append(Series("span", spans, colour, label))
        series.append(Series("dots", [[(e.value, y) for y, e in rows.items()]], colour, label))
    return Chart(title, x_axis, y_axis, series, note)


@dataclass(frozen=True)
class ErrorBar:
    """An estimate, its confidence interval and a reference line, in percent along an axis."""

    estimate: float
    low: float
    high: float
    reference: float | None

    @classmethod
    def on(
        cls, axis: Axis, value: float, interval: Sequence[float], reference: float | None = None
    ) -> "ErrorBar":
        """Place values that are in the units of `axis`."""

        def percent(each: float) -> float:
            return round(100 * axis.position(each), 1)

        low, high = map(percent, interval)
        return cls(percent(value), low, high, None if reference is None else percent(reference))
