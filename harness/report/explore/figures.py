"""The explore page's pictures, as PNG data addresses."""

import base64
import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from scipy.stats import norm

from harness.arrays import Floats, Ints
from harness.report.explore.profile import Rows
from harness.run.sketch import GRID, Sketch

NEGATIVE, POSITIVE = "#0072b2", "#d55e00"
CLASSES = (("negative", NEGATIVE, "o"), ("positive", POSITIVE, "^"))
STYLE: Any = {
    "text.parse_math": False,  # a $ in a column's name is a dollar sign
    "axes.formatter.limits": (-4, 5),
    "font.size": 8,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#777777",
    "legend.frameon": False,
}


@contextmanager
def styled() -> Iterator[None]:
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def _panels(count: int, across: int, height: float) -> tuple[Figure, list[Any]]:
    """Fixed margins, as a layout engine would take longer than the drawing."""
    down = -(-count // across)
    figure = Figure(figsize=(11, down * height + 0.2), dpi=100)
    tall = figure.get_figheight()
    grid = figure.add_gridspec(
        down, across, left=0.06, right=0.985, top=1 - 0.3 / tall, bottom=0.4 / tall,
        wspace=0.3, hspace=0.7 / (height - 0.7),
    )  # fmt: skip
    return figure, [figure.add_subplot(grid[number]) for number in range(count)]


def _address(figure: Figure) -> str:
    written = io.BytesIO()
    figure.savefig(written, format="png", metadata={"Software": None})
    return "data:image/png;base64," + base64.b64encode(written.getvalue()).decode()


def _title(axes: Any, text: str, most: int = 28) -> None:
    axes.set_title(text if len(text) <= most else text[: most - 1] + "…", y=1)


def _boxes(
    axes: Any, groups: Sequence[Floats], labels: Sequence[str], colours: Sequence[str]
) -> None:
    drawn = axes.boxplot(
        groups, tick_labels=labels, widths=0.55, patch_artist=True,
        medianprops={"color": "black"}, flierprops={"markersize": 2, "alpha": 0.4},
    )  # fmt: skip
    for box, colour in zip(drawn["boxes"], colours, strict=True):
        box.set(facecolor=colour, alpha=0.6)
    axes.yaxis.set_major_locator(MaxNLocator(4))


def distributions(X: pd.DataFrame) -> str:
    """A histogram of each column, with its box plot above."""
    figure, panels = _panels(X.shape[1], 5, 1.75)
    for axes, (name, column) in zip(panels, X.items(), strict=True):
        values = column.to_numpy()
        counts, edges = np.histogram(values, 40)
        axes.stairs(counts, edges, fill=True, color=NEGATIVE, alpha=0.8)
        axes.boxplot(
            values, orientation="horizontal", positions=[1.2 * counts.max()], manage_ticks=False,
            widths=0.15 * counts.max(), flierprops={"markersize": 1, "alpha": 0.3},
        )  # fmt: skip
        axes.set(ylim=(0, 1.35 * counts.max()), yticks=[])
        axes.xaxis.set_major_locator(MaxNLocator(3))
        _title(axes, str(name))
    return _address(figure)


def heat_maps(samples: dict[str, Rows], columns: list[str], target: str) -> str:
    figure = Figure(figsize=(11, 5.3), dpi=100, layout="constrained")
    names = [name[:18] for name in (*columns, target)]
    for axes, (title, rows) in zip(figure.subplots(1, 2), samples.items(), strict=True):
        with np.errstate(invalid="ignore", divide="ignore"):
            matrix = np.corrcoef(np.column_stack([rows.X[columns], rows.y]), rowvar=False)
        image = axes.imshow(matrix, cmap="RdBu_r", vmin=-1, vmax=1)
        axes.set_xticks(range(len(names)), names, rotation=90, fontsize=7)
        axes.set_yticks(range(len(names)), names, fontsize=7)
        axes.set_title(title)
    figure.colorbar(image, ax=figure.axes, shrink=0.7)
    return _address(figure)


def boxes_by_class(rows: Rows, correlation: "pd.Series[float]") -> str:
    figure, panels = _panels(len(correlation), 4, 2.8)
    for axes, (name, value) in zip(panels, correlation.items(), strict=True):
        values = rows.X[name].to_numpy()
        _boxes(
            axes,
            [values[rows.y == 0], values[rows.y == 1]],
            ["negative", "positive"],
            [NEGATIVE, POSITIVE],
        )
        _title(axes, f"{str(name)[:24]} (r = {value:+.2f})", 40)
    return _address(figure)


def normal_fits(columns: list[dict[str, Any]]) -> str:
    figure, panels = _panels(len(columns), 4, 2.6)
    for axes, column in zip(panels, columns, strict=True):
        values = column["before"]
        axes.stairs(*np.histogram(values, 25, density=True), fill=True, color=POSITIVE, alpha=0.6)
        along = np.linspace(values.min(), values.max(), 100)
        axes.plot(along, norm.pdf(along, values.mean(), values.std()), color="black")
        axes.xaxis.set_major_locator(MaxNLocator(4))
        _title(axes, column["name"])
    return _address(figure)


def before_and_after(columns: list[dict[str, Any]]) -> str:
    figure, panels = _panels(len(columns), 4, 2.8)
    for axes, column in zip(panels, columns, strict=True):
        _boxes(axes, [column["before"], column["after"]], ["before", "after"], [POSITIVE] * 2)
        for bound in (column["low"], column["high"]):
            axes.axhline(bound, color="black", linestyle=":", linewidth=0.8)
        _title(axes, column["name"])
    return _address(figure)


def _scatter(axes: Any, points: Floats, y: Ints, size: float) -> None:
    for label, (name, colour, marker) in enumerate(CLASSES):
        axes.scatter(
            *points[y == label].T, size, colour, marker=marker, alpha=0.6, lw=0, label=name
        )
    axes.set(xticks=[], yticks=[])


def maps(embeddings: dict[str, Floats], y: Ints) -> str:
    figure, panels = _panels(len(embeddings), 3, 3.5)
    for axes, (title, points) in zip(panels, embeddings.items(), strict=True):
        _scatter(axes, points, y, 10)
        _title(axes, title)
    panels[0].legend(markerscale=2)
    return _address(figure)


def boundaries(sketches: dict[str, Sketch], box: Floats) -> str:
    """One sampler's rows, then each model's alert region over them."""
    figure, panels = _panels(len(sketches) + 1, 6, 2.1)
    first = next(iter(sketches.values()))
    axis = np.linspace(box[0], box[1], GRID).T
    for axes, name in zip(panels, ["", *sketches], strict=True):
        if name:
            alerts = sketches[name].alerts.reshape(GRID, GRID).astype(float)
            axes.contourf(*axis, alerts, [-1, 0.5, 2], colors=[NEGATIVE, POSITIVE], alpha=0.14)
        _scatter(axes, first.points, first.y, 4 if name else 6)
        if name and 0 < alerts.mean() < 1:
            axes.contour(*axis, alerts, [0.5], colors="black", linewidths=0.9)
        axes.set(xlim=box[:, 0], ylim=box[:, 1])
        _title(axes, name or "{:,} : {:,} rows".format(*np.bincount(first.y)), 24)
    return _address(figure)
