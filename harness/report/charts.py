"""The geometry of the pages' charts. They are inline SVG, so they take the page's colours."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from harness.formats.results_json import Json

MARGIN_LEFT, MARGIN_RIGHT, MARGIN_TOP, MARGIN_BOTTOM = 48, 16, 10, 40
LETTER_WIDTH, LINE_HEIGHT = 6.2, 12


@dataclass(frozen=True)
class Axis:
    title: str
    low: float = 0.0
    high: float = 1.0
    log: bool = False

    def share(self, value: float) -> float:
        scale = math.log if self.log else float
        inside = min(max(value, self.low), self.high)
        return (scale(inside) - scale(self.low)) / ((scale(self.high) - scale(self.low)) or 1)

    def ticks(self) -> list[float]:
        if self.log:
            powers = range(math.ceil(math.log10(self.low)), math.floor(math.log10(self.high)) + 1)
            return [10.0**power for power in powers]
        rough = (self.high - self.low) / 5 or 1
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(power * m for m in (1, 2, 5, 10) if power * m >= rough * 0.999)
        counts = range(math.ceil(self.low / step), math.floor(self.high / step + 1e-9) + 1)
        return [round(count * step, 10) for count in counts]


@dataclass(frozen=True)
class Plot:
    across: Axis
    up: Axis
    width: int = 360
    height: int = 280

    def x(self, value: float) -> float:
        span = self.width - MARGIN_LEFT - MARGIN_RIGHT
        return round(MARGIN_LEFT + span * self.across.share(value), 1)

    def y(self, value: float) -> float:
        span = self.height - MARGIN_TOP - MARGIN_BOTTOM
        return round(MARGIN_TOP + span * (1 - self.up.share(value)), 1)

    def points(self, pairs: Iterable[Sequence[float]]) -> str:
        return " ".join(f"{self.x(a):g},{self.y(b):g}" for a, b in pairs)


def speed_chart(passed: list[Json], metric: str, title: str) -> tuple[Plot, list[Json]]:
    """Score against time. A row is worth its cost if no quicker row scores as well."""
    seconds = [max(row["seconds"], 1e-3) for row in passed]
    across = Axis("Seconds per fold", min(seconds) / 3.2, max(seconds) * 3.2, log=True)
    plot = Plot(across, Axis(title), 760, 380)
    dots: list[Json] = []
    for row, time in zip(passed, seconds, strict=True):
        worth = all(earlier["seconds"] > time for earlier in dots)
        place = {"x": plot.x(time), "y": plot.y(row["metrics"][metric])}
        dots.append({"row": row, "seconds": time, "worth": worth, **place})
    taken = [(dot["x"] - 4, dot["x"] + 4, dot["y"]) for dot in dots]
    for dot in sorted(dots, key=lambda dot: not dot["worth"]):
        length = LETTER_WIDTH * len(dot["row"]["name"])
        spots = [
            (start, start + length, dot["y"] + rise)
            for rise in (0, -LINE_HEIGHT, LINE_HEIGHT)
            for start in (dot["x"] + 7, dot["x"] - 7 - length)
            if start > MARGIN_LEFT and start + length < plot.width and dot["y"] + rise <= plot.y(0)
        ]
        free = [spot for spot in spots if not any(_touch(spot, other) for other in taken)]
        dot["label"] = next(iter(free or (spots if dot["worth"] else [])), None)
        taken += filter(None, [dot["label"]])
    return plot, dots


def _touch(one: tuple[float, float, float], other: tuple[float, float, float]) -> bool:
    return one[0] < other[1] and other[0] < one[1] and abs(one[2] - other[2]) < LINE_HEIGHT - 1


def heat_map(passed: list[Json]) -> Json | None:
    """Samplers by models, for the models that were tried with more than one sampler."""
    cells = {(row["sampler"]["key"], row["model"]["key"]): row for row in reversed(passed)}
    models = [model for _, model in cells]
    rows = [row for (_, model), row in cells.items() if models.count(model) > 1]
    if not rows:
        return None
    return {"samplers": _named(rows, "sampler"), "models": _named(rows, "model"), "cells": cells}


def _named(rows: list[Json], role: str) -> list[tuple[str, str]]:
    """Each distinct part's key and name. A model shows its parameters only if it has a namesake."""
    parts = {row[role]["key"]: row[role] for row in rows}
    labels = [part["label"] for part in parts.values()]
    named = {
        key: p["text" if role == "sampler" or labels.count(p["label"]) > 1 else "label"]
        for key, p in parts.items()
    }
    return sorted(named.items(), key=lambda item: item[1])


def cliques(ranks: list[Any], critical: float) -> list[tuple[float, float]]:
    """The widest runs of mean ranks that lie within the critical difference of each other."""
    values = [rank for _, rank in ranks]
    runs: list[tuple[float, float]] = []
    for start in values:
        end = max(value for value in values if value - start <= critical)
        if end > start and (not runs or end > runs[-1][1]):
            runs.append((start, end))
    return runs
