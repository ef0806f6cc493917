"""Draw a chart's description with matplotlib. Import this only when a figure is wanted.

Styles are set on each artist, so the user's backend and rcParams stay as they are.
"""

import io
import math
import textwrap
import unicodedata
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib import font_manager
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis as MplAxis
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from harness.formats.results import GENERATOR
from harness.report.charts import DOT_MARKS, FILLED_MARKS, Axis, Chart, HeatMap, Series
from harness.report.formatting import printable, short

# Okabe and Ito's colours. Each has its own dashes and marker, for print in black and white.
STYLES = {
    "c0": ("#0072b2", "solid", "o"),
    "c1": ("#d55e00", (0, (4, 1.5)), "s"),
    "c2": ("#009e73", (0, (1, 1)), "D"),
    "c3": ("#cc79a7", (0, (5, 1.5, 1, 1.5)), "^"),
    "c4": ("#e69f00", (0, (4, 1, 1, 1, 1, 1)), "v"),
    "c5": ("#000000", (0, (2, 2)), "x"),
    "c6": ("#56b4e9", (0, (7, 2)), "P"),
    "grey": ("#8a94a2", "solid", "o"),
}
# All are light enough for black text.
HEAT_COLOURS = {
    "high": ["#ffffff", "#3f9bd4"],
    "low": ["#3f9bd4", "#ffffff"],
    "both": ["#3f9bd4", "#ffffff", "#e6803a"],
}
DOT_SIZES = {"dots": 4.5, "big dots": 7.0, "scatter": 2.2}
FONT_SIZE = 9
WIDTH, HEIGHT, ROW_HEIGHT, MARGIN = 4.0, 3.0, 0.18, 0.1  # in inches; the first two of the axes
LINE_CHARS = 56  # where a title or a name wraps
# TrueType fonts in a PDF, as publishers ask, and text that stays text in an SVG.
FILE_SETTINGS: dict[Any, Any] = {
    "pdf.fonttype": 42,
    "pdf.use14corefonts": False,
    "svg.fonttype": "none",
    "svg.hashsalt": GENERATOR,
    "text.usetex": False,
}
# With no date, the same results give the same file.
METADATA: dict[str, dict[str, str | None]] = {
    "pdf": {"Creator": GENERATOR, "CreationDate": None},
    "svg": {"Creator": GENERATOR, "Date": None},
    "png": {"Software": GENERATOR},
}


def plot(chart: Chart | HeatMap, ax: Axes | None = None) -> Axes:
    """Draw on `ax`, or on a new pyplot figure, and warn of characters that no font has."""
    if missing := missing_characters([chart]):
        warnings.warn(missing_font_message(missing), stacklevel=3)
    if ax is not None:
        _draw(chart, ax, alone=False)
        return ax
    from matplotlib import pyplot

    return _draw_alone(chart, pyplot.figure())


def as_file(chart: Chart | HeatMap, file_format: str) -> bytes:
    """The chart as the contents of a PDF, PNG or SVG file."""
    written = io.BytesIO()
    with mpl.rc_context(FILE_SETTINGS), _no_glyph_warnings():
        _draw_alone(chart, figure := Figure())
        figure.savefig(written, format=file_format, dpi=300, metadata=METADATA[file_format])
    return written.getvalue()


def _draw_alone(chart: Chart | HeatMap, figure: Figure) -> Axes:
    """Give the axes their size, and then grow the figure around the text, however long it is."""
    width, height = WIDTH, HEIGHT
    if isinstance(chart, HeatMap):
        cell = 0.5 if chart.texts else ROW_HEIGHT
        width = max(3.2, cell * len(chart.columns))
        height = max(2.2, 0.7 * cell * len(chart.rows), _height_of(chart.rows))
    elif chart.y.named:
        height = max(1.2, _height_of([name for _, name in chart.y.fixed_ticks or ()]))
    figure.set_layout_engine("none")
    figure.set_size_inches(width, height)
    ax = figure.add_axes((0, 0, 1, 1))
    _draw(chart, ax, alone=True)
    with _no_glyph_warnings():
        used = figure.get_tightbbox().padded(MARGIN)
    figure.set_size_inches(used.width, used.height)
    left, bottom = -used.x0 / used.width, -used.y0 / used.height
    ax.set_position((left, bottom, width / used.width, height / used.height))
    return ax


def _height_of(names: Sequence[str]) -> float:
    return ROW_HEIGHT * len(names) * max((_wrapped(n).count("\n") + 1 for n in names), default=1)


def _draw(chart: Chart | HeatMap, ax: Axes, alone: bool) -> None:
    # Without these, a name with two dollar signs would be set as mathematics.
    text: dict[str, Any] = {"parse_math": False, "usetex": False, "fontsize": FONT_SIZE}
    text["fontfamily"] = _fonts_for(_characters(chart))[0]
    title = "\n".join(map(_wrapped, filter(None, [chart.title, chart.note])))
    ax.set_title(title, **text).set_fontsize(FONT_SIZE + 1)
    ax.tick_params(labelsize=FONT_SIZE)
    if isinstance(chart, HeatMap):
        titles = chart.x_title, chart.y_title
        _draw_heat_map(chart, ax, text)
    else:
        titles = chart.x.title, chart.y.title
        _draw_chart(chart, ax, text, alone)
    ax.set_xlabel(_wrapped(titles[0]), **text)
    ax.set_ylabel(_wrapped(titles[1], 44), **text)


def _draw_chart(chart: Chart, ax: Axes, text: dict[str, Any], alone: bool) -> None:
    artists = {id(series): _draw_series(series, ax) for series in chart.series}
    for x, y, label in chart.labels:
        ax.text(x, y, label, ha="center", va="bottom", **text)
    ax.set_xscale("log" if chart.x.log else "linear")
    ax.set(xlim=_limits(chart.x), ylim=_limits(chart.y))
    _set_ticks(chart.x, ax.xaxis, text)
    _set_ticks(chart.y, ax.yaxis, text)
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(color="#e6e8ec", linewidth=0.6)
    ax.set_axisbelow(True)
    if not (entries := chart.legend):
        return
    labels = [_wrapped(label) for label in entries]
    place: dict[str, Any] = {"loc": "best"}
    if alone:  # below the axis title, where it hides no point
        columns = max(1, min(3, 68 // (max(map(len, labels)) + 7)))
        columns = len(labels) if sum(len(label) + 7 for label in labels) <= 68 else columns
        place = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "borderaxespad": 4.0}
        place |= {"ncols": columns, "frameon": False}
    if any(each[0].mark == "scatter" for each in entries.values()):
        place["markerscale"] = 2.5
    handles: list[Any] = [tuple(artists[id(s)] for s in each) for each in entries.values()]
    # The labels are set afterwards, as matplotlib would drop one that starts with an underscore.
    legend = ax.legend(handles, ["-"] * len(labels), fontsize=FONT_SIZE, handlelength=2.6, **place)
    for entry, label in zip(legend.get_texts(), labels, strict=True):
        entry.set(text=label, **text)


def _draw_series(series: Series, ax: Axes) -> Artist:
    colour, dashes, marker = STYLES[series.colour]
    mark, parts = series.mark, [np.reshape(part, (-1, 2)) for part in series.parts if len(part)]
    style: dict[str, Any] = {"color": colour, "label": series.label}
    if mark in FILLED_MARKS:  # one path, so that no seam shows between boxes that touch
        path = Path.make_compound_path(*(Path([*part, part[0]], closed=True) for part in parts))
        alpha = 0.8 if mark == "area" else 0.18
        return ax.add_artist(PathPatch(path, alpha=alpha, linewidth=0, **style))
    if mark == "span":
        return ax.add_collection(LineCollection(parts, linewidth=2.5, alpha=0.5, **style))
    if mark in DOT_MARKS:
        style |= {"linestyle": "none", "marker": marker, "markersize": DOT_SIZES[mark]}
        style |= {"alpha": 0.7, "markeredgewidth": 0} if mark == "scatter" else {}
    elif mark == "line":
        style |= {"linestyle": dashes, "linewidth": 1.5}
    else:
        reference = {"color": "#586373", "linestyle": "dotted"}
        style |= {"linewidth": 1} | (reference if mark == "chance" else {"color": "black"})
    lines = [ax.plot(*part.T, **style)[0] for part in parts or [np.empty((0, 2))]]
    return lines[0]


def _limits(axis: Axis) -> tuple[float, float]:
    """A little wider than the axis, so that a curve along its edge is not half hidden."""
    margin = 0 if axis.log or axis.named else 0.015 * axis.high - 0.015 * axis.low
    margin = margin if axis.high > axis.low else 0.5
    return axis.low - margin, axis.high + margin


def _set_ticks(axis: Axis, drawn: MplAxis, text: dict[str, Any]) -> None:
    if axis.fixed_ticks is not None:
        labels = [_wrapped(label) for _, label in axis.fixed_ticks]
        drawn.set_ticks([value for value, _ in axis.fixed_ticks], labels, **text)
        return
    if not axis.log:
        drawn.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
    elif axis.high < 100 * axis.low:
        drawn.set_major_locator(LogLocator(subs=(1, 2, 5)))
    drawn.set_minor_locator(NullLocator())
    drawn.set_major_formatter(FuncFormatter(lambda value, _: short(value, axis.high - axis.low)))


def _draw_heat_map(chart: HeatMap, ax: Axes, text: dict[str, Any]) -> None:
    values = np.array([[math.nan if v is None else v for v in row] for row in chart.values])
    colours = LinearSegmentedColormap.from_list(chart.colours, HEAT_COLOURS[chart.colours])
    mesh = ax.pcolormesh(
        values, cmap=colours.with_extremes(bad="#dddddd"), edgecolors="white", linewidth=0.5,
        vmin=chart.scale.low, vmax=chart.scale.high,
    )  # fmt: skip
    ax.set_ylim(len(chart.rows), 0)
    crowded = len(chart.columns) * max(map(len, chart.columns)) > 36
    turned: dict[str, Any] = {"rotation": 90} if crowded else {}
    ax.set_xticks(np.arange(values.shape[1]) + 0.5, map(_wrapped, chart.columns), **text, **turned)
    ax.set_yticks(np.arange(values.shape[0]) + 0.5, map(_wrapped, chart.rows), **text)
    for y, row in enumerate(chart.texts):
        for x, cell in enumerate(row):
            ax.text(x + 0.5, y + 0.5, cell, ha="center", va="center", color="black", **text)
    bar = ax.figure.colorbar(mesh, cax=ax.inset_axes((1.04, 0, 0.04, 1)))
    bar.set_label(_wrapped(chart.scale.title, 32), **text)
    bar.ax.tick_params(labelsize=FONT_SIZE)


def _wrapped(text: str, width: int = LINE_CHARS) -> str:
    return textwrap.fill(printable(text).encode(errors="replace").decode(), width)


def _characters(chart: Chart | HeatMap) -> frozenset[str]:
    """The characters that the chart shows, but for the digits of its ticks."""
    texts = [chart.title, chart.note]
    if isinstance(chart, HeatMap):
        texts += [chart.x_title, chart.y_title, chart.scale.title, *chart.columns, *chart.rows]
    else:
        texts += [*chart.legend, *(label for _, _, label in chart.labels)]
        for axis in (chart.x, chart.y):
            texts += [axis.title, *(label for _, label in axis.fixed_ticks or ())]
    return frozenset(c for c in "".join(texts) if unicodedata.category(c)[0] not in "CZ")


def missing_characters(charts: Iterable[Chart | HeatMap]) -> str:
    """The characters of these charts that no installed font has."""
    return "".join(sorted({c for chart in charts for c in _fonts_for(_characters(chart))[1]}))


def missing_font_message(characters: str) -> str:
    """What to tell the user of `missing_characters`."""
    scripts = sorted({unicodedata.name(each, "unknown").split()[0] for each in characters})
    return (
        f"No installed font has {characters[:12]}{'…' * (len(characters) > 12)} "
        f"({', '.join(scripts)}), so a PDF or a PNG shows boxes in their place. Install a font "
        "that has them, such as one of the Noto family."
    )


def _fonts_for(characters: frozenset[str]) -> tuple[list[str], frozenset[str]]:
    """The user's font and any others that these characters need, and those that none has."""
    families = list(mpl.rcParams["font.family"])
    missing = characters - _characters_in(font_manager.findfont(font_manager.FontProperties()))
    for family, file in _installed_fonts() if missing else ():
        if found := missing & _characters_in(file):
            families.append(family)
            if not (missing := missing - found):
                break
    return families, missing


@cache
def _installed_fonts() -> list[tuple[str, str]]:
    """Each family and its regular file, sans-serif TrueType first."""
    manager = font_manager.fontManager
    # matplotlib's own list is not renewed when a font is installed.
    for file in set(font_manager.findSystemFonts()) - {each.fname for each in manager.ttflist}:
        with suppress(OSError, RuntimeError, ValueError):  # such as a font of bitmaps
            manager.addfont(file)
    regular = {
        each.name: each.fname
        for each in sorted(manager.ttflist, key=lambda each: each.weight in (400, "normal"))
        # Last Resort has a box for every character, and TeX's fonts have their own encodings.
        if each.style == "normal" and not each.name.startswith(("Last Resort", "cm", "STIXNonUni"))
    }
    return sorted(regular.items(), key=lambda f: (not f[1].endswith(".ttf"), "Sans" not in f[0], f))


@cache
def _characters_in(file: str) -> frozenset[str]:
    try:
        return frozenset(map(chr, font_manager.get_font(file).get_charmap()))
    except (OSError, RuntimeError):  # it has been removed since matplotlib listed it
        return frozenset()


@contextmanager
def _no_glyph_warnings() -> Iterator[None]:
    """`missing_font_message` says once what matplotlib would say for each character."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield
