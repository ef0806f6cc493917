"""The parts of a chart: axes and SVG paths, which templates/macros.html draws inline.

Paths lie on a square that the browser stretches to fit. Text is placed by percentage and is not
stretched, so it has the page's size, fonts and colours at any width.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from harness.report.formatting import short

VIEWBOX_SIZE = 1000
MAX_TICK_CHARS = 23  # the total length of the x tick labels that fits a narrow chart

Ticks = Sequence[tuple[float, str]]
Coordinates = Iterable[Sequence[float]]


@dataclass(frozen=True)
class Axis:
    """An axis of a chart. `fixed_ticks` are (value, label) pairs; the default is round numbers."""

    title: str = ""
    low: float = 0.0
    high: float = 1.0
    log: bool = False
    fixed_ticks: Ticks | None = None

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

    def ticks(self, max_chars: float = math.inf) -> Ticks:
        """Each tick's position and label, with few enough labels to fit in `max_chars`."""
        ticks = self.fixed_ticks
        if ticks is None:
            candidates = [
                [(value, short(value, self.high - self.low)) for value in self._round_values(steps)]
                for steps in (5, 4, 3, 2)
            ]
            fitting = (c for c in candidates if sum(len(text) + 1 for _, text in c) <= max_chars)
            ticks = next(fitting, candidates[-1])
        return [(self.position(value), label) for value, label in ticks]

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
    """A pair of axes. Each method turns data coordinates into the `d` of an SVG path."""

    x: Axis
    y: Axis

    @cached_property
    def ticks(self) -> tuple[Ticks, Ticks]:
        """The x ticks and the y ticks."""
        return self.x.ticks(MAX_TICK_CHARS), self.y.ticks()

    def _svg_points(self, points: Coordinates) -> Iterable[str]:
        x, y, size = self.x.position, self.y.position, VIEWBOX_SIZE
        return dict.fromkeys(f"{round(size * x(a))} {round(size - size * y(b))}" for a, b in points)

    def line(self, points: Coordinates) -> str:
        """A line through the points."""
        path = " ".join(self._svg_points(points))
        return path and f"M{path}"

    def dots(self, points: Coordinates) -> str:
        """Dots, as tiny lines whose caps keep their shape. A PDF drops a line of no length."""
        return "".join(f"M{point}h.1" for point in self._svg_points(points))

    def box(self, left: float, bottom: float, right: float, top: float) -> str:
        """A rectangle."""
        return self.line([(left, bottom), (right, bottom), (right, top), (left, top)]) + "Z"


@dataclass(frozen=True)
class Shape:
    """An SVG path in a chart.

    Attributes:
        svg_id: A shape with no `path` repeats the one that has the same id.
        rank: If set, the shape is shown only while the strategy of that rank is ticked.
    """

    css_class: str
    path: str
    tooltip: str = ""
    svg_id: str = ""
    rank: int = 0


@dataclass(frozen=True)
class Chart:
    """A captioned chart. `labels` are (x, y, text), and `legend` has (CSS class, text) pairs."""

    caption: str
    plot: Plot
    shapes: Sequence[Shape]
    note: str = ""
    labels: Sequence[tuple[float, float, str]] = ()
    legend: Sequence[tuple[str, str]] = ()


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
