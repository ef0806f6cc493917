"""The explore page's charts: distributions of columns, 2D embeddings and decision regions."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from statistics import NormalDist

import numpy as np
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.manifold import TSNE

from harness.arrays import Bools, Floats, Ints
from harness.report.charts import Axis, Chart, Plot, Shape
from harness.report.explore.profile import (
    DisplayType,
    LevelCodes,
    OutlierBounds,
    SampledRows,
    format_value,
    mean_and_sd,
    quantiles,
)
from harness.report.formatting import percent
from harness.run.tasks import DecisionRegions

MAX_BARS = 10
NO_TICKS = Axis(fixed_ticks=())


def _axis(kind: DisplayType, values: Sequence[float]) -> Axis:
    axis = Axis.around("", values, margin=0.03)
    if kind == "number":
        return axis
    low, high = min(values), max(values)
    return replace(axis, fixed_ticks=[(x, format_value(kind, x, high - low)) for x in {low, high}])


def _central_range(values: Floats) -> list[float]:
    """The range of all but the far tails, which would squeeze the rest into one bar."""
    ends = quantiles(values, 0.005, 0.995)
    return ends if ends[0] < ends[1] else quantiles(values, 0, 1)


def _histogram(plot: Plot, values: Floats, height: float, bins: int) -> tuple[str, float]:
    """The path of bars up to `height`, and the tallest bar's density on an axis of length 1."""
    low, high = plot.x.low, plot.x.high
    inside = values[(values >= low) & (values <= high)]
    edges = np.linspace(0, 1, bins + 1)
    if 1 < high - low < 1e6 and (inside % 1 == 0).all():  # each bar gets as many whole numbers
        step = math.ceil((high - low) / bins)
        edges = (np.arange(math.ceil(low) - 0.5, high + step, step) - low) / (high - low)
    counts, _ = np.histogram((inside / 2 - low / 2) / (high / 2 - low / 2), edges)
    unit, tallest = Plot(Axis(), plot.y), max(counts.max(), 1)
    bars = zip(pairwise(edges), height * counts / tallest, strict=True)
    path = "".join(unit.box(left, 0, right, top) for (left, right), top in bars if top)
    return path, tallest / len(values) / (edges[1] - edges[0])


def _box_plot(plot: Plot, values: Floats, y: float, half_height: float, colour: str) -> list[Shape]:
    """A horizontal box plot, with whiskers to the last values within 1.5 IQR."""
    q1, median, q3 = quantiles(values, 0.25, 0.5, 0.75)
    reach, bottom, top = 1.5 * (q3 - q1), y - half_height, y + half_height
    near = (values >= q1 - reach) & (values <= q3 + reach)
    first, last = values[near].min(initial=q1), values[near].max(initial=q3)
    fliers = values[~near & (values >= plot.x.low) & (values <= plot.x.high)]
    whiskers = plot.line([(first, y), (q1, y)]) + plot.line([(q3, y), (last, y)])
    return [
        Shape(f"area {colour}", plot.box(q1, bottom, q3, top)),
        Shape("rule", whiskers + plot.line([(median, bottom), (median, top)])),
        Shape(f"scatter {colour}", plot.dots((value, y) for value in fliers.tolist())),
    ]


def distribution(name: str, kind: DisplayType, values: Floats) -> Chart:
    """A histogram, with its box plot above."""
    plot = Plot(_axis(kind, _central_range(values)), NO_TICKS)
    bars = Shape("area c0", _histogram(plot, values, 0.76, bins=36)[0])
    return Chart(name, plot, [bars, *_box_plot(plot, values, 0.9, 0.06, "c0")])


def level_bars(name: str, levels: LevelCodes, groups: Sequence[Ints]) -> Chart:
    """A bar chart of each group's share in each level. Levels without labels are numbered."""
    labels, codes, note = list(levels.labels), levels.codes, ""
    if not labels:
        n_levels = int(codes.max()) + 1
        labels = [str(code + 1) for code in range(min(n_levels, MAX_BARS))]
        note = f"the {MAX_BARS} commonest levels" if n_levels > MAX_BARS else ""
    shares = [np.bincount(codes[g] + 1, minlength=len(labels) + 1) / len(g) for g in groups]
    shares = [each[1 : len(labels) + 1] for each in shares]
    top = max(float(np.max(shares, initial=0)), 1e-4)
    x_axis = Axis("", -0.5, len(labels) - 0.5, fixed_ticks=list(enumerate(labels)))
    plot = Plot(x_axis, Axis("", 0, top, fixed_ticks=[(0, "0"), (top, percent(top, 0))]))
    width, shapes = 0.8 / len(groups), []
    for index, heights in enumerate(shares):
        lefts = np.arange(len(labels)) - 0.4 + index * width
        bars = (plot.box(x, 0, x + width, y) for x, y in zip(lefts, heights, strict=True))
        shapes.append(Shape(f"area c{index}", "".join(bars)))
    return Chart(name, plot, shapes, note)


def box_plots(
    name: str, kind: DisplayType, groups: Mapping[str, Floats], colours: Sequence[str]
) -> Chart:
    """A box plot for each group that has values, the first at the top."""
    ticks = [(-index, label) for index, label in enumerate(groups)]
    drawn = {index: values for index, values in enumerate(groups.values()) if len(values)}
    x_axis = _axis(kind, [end for values in drawn.values() for end in _central_range(values)])
    plot = Plot(x_axis, Axis("", 0.5 - len(groups), 0.5, fixed_ticks=ticks))
    boxes = (_box_plot(plot, values, -i, 0.28, colours[i]) for i, values in drawn.items())
    return Chart(name, plot, [shape for box in boxes for shape in box])


def normal_fit(column: OutlierBounds) -> Chart:
    """The positives' histogram, under a fitted normal curve."""
    values = column["before"]
    plot = Plot(_axis("number", quantiles(values, 0, 1)), NO_TICKS)
    bars, density = _histogram(plot, values, 0.7, bins=24)
    normal = NormalDist(*mean_and_sd(np.array([plot.x.position(v) for v in values.tolist()])))
    xs = np.linspace(0, 1, 80).tolist() if normal.variance else []
    curve = Plot(Axis(), Axis()).line((x, 0.7 * normal.pdf(x) / density) for x in xs)
    return Chart(column["name"], plot, [Shape("area c1", bars), Shape("rule", curve)])


def before_and_after(column: OutlierBounds) -> Chart:
    """The positives' box plots, with and without their outliers."""
    groups = {"before": column["before"], "after": column["after"]}
    chart = box_plots(column["name"], "number", groups, ["c1", "c1"])
    plot = chart.plot
    inside = (x for x in (column["low"], column["high"]) if 0 < plot.x.position(x) < 1)
    bounds = "".join(plot.line([(x, plot.y.low), (x, plot.y.high)]) for x in inside)
    return replace(chart, shapes=[*chart.shapes, Shape("chance", bounds)])


def _at_least_two_columns(X: Floats) -> Floats:
    return np.pad(X, ((0, 0), (0, max(0, 2 - X.shape[1]))))


def principal_components(rows: SampledRows, seed: int) -> Floats:
    """The first two principal components."""
    X = _at_least_two_columns(rows.scaled())
    with np.errstate(invalid="ignore"):  # columns that do not vary explain 0 of 0
        points: Floats = PCA(2, random_state=seed).fit_transform(X)
    return points


def _plot_between(low: Floats, high: Floats) -> Plot:
    ranges = zip(low, high, strict=True)
    return Plot(*(replace(Axis.around("", ends, 0), fixed_ticks=()) for ends in ranges))


def _scatter(plot: Plot, points: Floats, y: Ints, svg_id: str = "") -> list[Shape]:
    low, high = (plot.x.low, plot.y.low), (plot.x.high, plot.y.high)
    inside = ((points >= low) & (points <= high)).all(axis=1)
    return [
        Shape(
            f"scatter c{label}",
            plot.dots(points[inside & (y == label)].tolist()),
            svg_id=svg_id and f"{svg_id}-{label}",
        )
        for label in (0, 1)
    ]


def embeddings(rows: SampledRows, seed: int) -> list[Chart]:
    """The rows in two dimensions, by t-SNE, PCA and truncated SVD."""
    X = _at_least_two_columns(rows.scaled())
    tsne = TSNE(
        perplexity=min(30, (len(X) - 1) / 3), max_iter=400, init="random", random_state=seed
    )
    # On centred columns a truncated SVD is only PCA again, so it gets them uncentred.
    uncentred = _at_least_two_columns(rows.scaled(with_mean=False))
    with np.errstate(invalid="ignore"):
        points = {
            "t-SNE": tsne.fit_transform(X),
            "PCA": principal_components(rows, seed),
            "Truncated SVD": TruncatedSVD(2, random_state=seed).fit_transform(uncentred),
        }
    plots = {name: _plot_between(xy.min(axis=0), xy.max(axis=0)) for name, xy in points.items()}
    return [Chart(name, plot, _scatter(plot, points[name], rows.y)) for name, plot in plots.items()]


def _region(alerts: Bools) -> str:
    """The cells of a square grid that are predicted positive, as one box for each run of them."""
    side = math.isqrt(len(alerts))
    plot = Plot(Axis("", 0, side - 1), Axis("", 0, side - 1))
    steps = np.diff(alerts.reshape(side, side).astype(int), prepend=0, append=0)
    runs = zip(np.argwhere(steps > 0).tolist(), np.argwhere(steps < 0).tolist(), strict=True)
    return "".join(plot.box(a - 0.5, y - 0.5, b - 0.5, y + 0.5) for (y, a), (_, b) in runs)


def decision_regions(fits: Mapping[str, DecisionRegions], box: Floats, svg_id: str) -> list[Chart]:
    """The rows that one sampler leaves, then each strategy's decision region over them."""
    first, plot = next(iter(fits.values())), _plot_between(*box)
    rows = _scatter(plot, first.points, first.y, svg_id)
    same_rows = [replace(shape, path="") for shape in rows]
    sizes = "{:,} : {:,} rows".format(*np.bincount(first.y, minlength=2))
    return [Chart(sizes, plot, rows)] + [
        Chart(name, plot, [Shape("band c1", _region(fit.alerts)), *same_rows])
        for name, fit in fits.items()
    ]
