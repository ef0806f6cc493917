"""A chart as axes and paths, which templates/parts.html draws as inline SVG.

Paths lie on a square that the browser stretches to fit. Text is placed by percentage and is not
stretched, so it has the page's size, fonts and colours at any width.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from harness.formats.results.run import MetricRecord
from harness.report.formatting import short

SIDE = 1000
FOLLOWED = 3  # the rows that a chart of several strategies shows
TICK_LETTERS = 23  # what the labels of one axis may add up to, on a narrow chart

Ticks = Sequence[tuple[float, str]]
Points = Iterable[Sequence[float]]


@dataclass(frozen=True)
class Axis:
    """`named` holds the ticks' values and labels, where round numbers will not do."""

    title: str = ""
    low: float = 0.0
    high: float = 1.0
    log: bool = False
    named: Ticks | None = None

    @classmethod
    def around(cls, title: str, values: Iterable[float], room: float = 0.06) -> "Axis":
        """An axis that holds `values`, with `room` to spare at each end."""
        ordered = sorted(map(float, values))
        low, high = ordered[0], ordered[-1]
        spare = room * high - room * low if high > low else abs(high) / 10 or 0.5
        if math.isinf(low - spare) or math.isinf(high + spare):
            spare = 0
        return cls(title, low - spare, high + spare)

    def share(self, value: float) -> float:
        """How far along `value` lies. Halving keeps the widest range of floats finite."""
        low, high = self.low, self.high
        inside = low if value < low else high if value > high else value
        if self.log:
            inside, low, high = math.log(inside), math.log(low), math.log(high)
        return (inside / 2 - low / 2) / (high / 2 - low / 2 or 1)

    def ticks(self, letters: float = math.inf) -> Ticks:
        """Each tick's share of the axis, and its label. The labels fit in so many `letters`."""
        named = self.named
        if named is None:
            fewer = (self._round_values(steps) for steps in (5, 4, 3, 2))
            choices = [[(v, short(v, self.high - self.low)) for v in values] for values in fewer]
            fitting = (c for c in choices if sum(len(text) + 1 for _, text in c) <= letters)
            named = next(fitting, choices[-1])
        return [(self.share(value), label) for value, label in named]

    def _round_values(self, steps: int) -> list[float]:
        if self.log:
            powers = range(math.ceil(math.log10(self.low)), math.floor(math.log10(self.high)) + 1)
            return [10.0**power for power in powers[:: 1 + len(powers) // (steps + 2)]]
        rough = self.high / steps - self.low / steps
        if not 1e-300 < rough < 1e307:
            return [self.low, self.high]
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(power * m for m in (1, 2, 2.5, 5, 10) if power * m >= rough * 0.999)
        counts = range(math.ceil(self.low / step), math.floor(self.high / step + 1e-9) + 1)
        return [count * step for count in counts]


@dataclass(frozen=True)
class Plot:
    """Two axes. Each method gives the `d` of an SVG path."""

    across: Axis
    up: Axis

    @cached_property
    def ticks(self) -> tuple[Ticks, Ticks]:
        """Across and up."""
        return self.across.ticks(TICK_LETTERS), self.up.ticks()

    def _at(self, points: Points) -> list[str]:
        x, y = self.across.share, self.up.share
        return [f"{round(SIDE * x(a))} {round(SIDE - SIDE * y(b))}" for a, b in points]

    def line(self, points: Points) -> str:
        placed = self._at(points)
        return "M" + " ".join(dict.fromkeys(placed)) if placed else ""

    def dots(self, points: Points) -> str:
        """Tiny lines, whose caps stay in shape when stretched. A PDF drops one of no length."""
        return "".join(f"M{place}h.1" for place in dict.fromkeys(self._at(points)))

    def box(self, left: float, bottom: float, right: float, top: float) -> str:
        return self.line([(left, bottom), (right, bottom), (right, top), (left, top)]) + "Z"


@dataclass(frozen=True)
class Mark:
    """A path, and the CSS classes that draw it.

    A mark with no path repeats the one of the same `shared` name. A mark with a `rank` is shown
    while that row of the ranking is ticked.
    """

    style: str
    path: str
    title: str = ""
    shared: str = ""
    rank: int = 0


@dataclass(frozen=True)
class Chart:
    """`labels` are (x, y, text) on the plot, and `keys` are (CSS class, text) in its legend."""

    caption: str
    plot: Plot
    marks: Sequence[Mark]
    note: str = ""
    labels: Sequence[tuple[float, float, str]] = ()
    keys: Sequence[tuple[str, str]] = ()


@dataclass(frozen=True)
class Whisker:
    """An estimate, its interval and a line to compare it with, each in percent along an axis."""

    at: float
    low: float
    high: float
    line: float | None

    @classmethod
    def on(
        cls, axis: Axis, value: float, interval: Sequence[float], line: float | None = None
    ) -> "Whisker":
        at, low, high = (round(100 * axis.share(each), 1) for each in (value, *interval))
        return cls(at, low, high, None if line is None else round(100 * axis.share(line), 1))


def score_axis(metric: MetricRecord, values: Sequence[float], least: float = 0.1) -> Axis:
    """Around the values, but not so close that noise looks like a slope."""
    middle = min(values) / 2 + max(values) / 2
    half = least / 2 * (1 if metric.high == 1 else abs(middle))
    axis = Axis.around(metric.title, [*values, middle - half, middle + half], room=0.1)
    low = axis.low if metric.low is None else max(axis.low, metric.low)
    return replace(axis, low=low, high=min(axis.high, metric.high or axis.high))


def joined(plot: Plot, points: Sequence[tuple[float, float]], colour: str) -> list[Mark]:
    """A line with a dot at each point, so that a single point is seen too."""
    return [Mark(f"line {colour}", plot.line(points)), Mark(f"dots {colour}", plot.dots(points))]
