"""The explore page's charts: distributions of columns, 2D embeddings and decision regions."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from statistics import NormalDist

import numpy as np
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.manifold import TSNE

from harness.arrays import Bools, Floats, Ints
from harness.report.charts import Axis, Chart, ChartsByKind, HeatMap, Points, Series, box
from harness.report.explore.profile import (
    DisplayType,
    OutlierBounds,
    SampledRows,
    format_value,
    mean_and_sd,
    quantiles,
)
from harness.report.formatting import MINUS, percent
from harness.run.tasks import DecisionRegions

CLASSES = ("negatives", "positives")
MAX_LABELLED_CELLS = 13  # the most columns at which a correlation matrix prints its numbers


def _axis(name: str, kind: DisplayType, groups: Iterable[Floats], tails: bool = False) -> Axis:
    """An axis for the groups' values. The far `tails` would squeeze the rest into one bar."""
    groups = list(groups)
    ends = [end for values in groups for end in quantiles(values, 0.005, 0.995)]
    if tails := tails or min(ends) == max(ends):
        ends = [end for values in groups for end in quantiles(values, 0, 1)]
    low, high = min(ends), max(ends)
    half = 0.5 * all((values % 1 == 0).all() for values in groups)  # of a whole number's bar
    axis = Axis.around(name + " (middle 99%)" * (not tails), [low - half, high + half], 0.03)
    if kind in ("number", "text"):
        return axis
    return replace(axis, fixed_ticks=[(x, format_value(kind, x, high - low)) for x in {low, high}])


def _histogram(axis: Axis, values: Floats, bins: int) -> tuple[list[Points], float, float]:
    """Bars of the values' shares, the tallest one's height, and their width on an axis of 1."""
    low, high = axis.low, axis.high
    inside = values[(values >= low) & (values <= high)]
    edges = np.linspace(0, 1, bins + 1)
    if 2 < high - low < 1e6 and (inside % 1 == 0).sum() > 0.8 * len(inside):
        # Each bar gets as many whole numbers. A rate that is mostly 0 or 1 spans too little.
        step = math.ceil((high - low) / bins)
        edges = (np.arange(math.floor(low + 0.5) - 0.5, high + step, step) - low) / (high - low)
    counts, _ = np.histogram((inside / 2 - low / 2) / (high / 2 - low / 2), edges)
    sides = pairwise(axis.value_at(edge) for edge in edges.tolist())
    shares = (counts / len(values)).tolist()
    bars = [box(a, 0, b, top) for (a, b), top in zip(sides, shares, strict=True) if top]
    return bars, max(*shares, 1 / len(values)), float(edges[1] - edges[0])


def _share_axis(title: str, tallest: float, high: float) -> Axis:
    return Axis(title, 0, high, fixed_ticks=[(0, "0"), (tallest, percent(tallest, 0))])


def _box_plot(
    axis: Axis, values: Floats, y: float, half_height: float, colour: str, label: str = ""
) -> list[Series]:
    """A horizontal box plot, with whiskers to the last values within 1.5 IQR."""
    q1, median, q3 = quantiles(values, 0.25, 0.5, 0.75)
    reach, bottom, top = 1.5 * (q3 - q1), y - half_height, y + half_height
    near = (values >= q1 - reach) & (values <= q3 + reach)
    first, last = float(values[near].min(initial=q1)), float(values[near].max(initial=q3))
    # Sorted, so that their order says nothing of the rows'.
    fliers = np.unique(values[~near & (values >= axis.low) & (values <= axis.high)])
    lines = [[(first, y), (q1, y)], [(q3, y), (last, y)], [(median, bottom), (median, top)]]
    return [
        Series("area", [box(q1, bottom, q3, top)], colour, label),
        Series("rule", lines),
        Series("scatter", [[(value, y) for value in fliers.tolist()]], colour),
    ]


def distribution(name: str, kind: DisplayType, values: Floats) -> Chart:
    """A histogram, with its box plot above."""
    axis = _axis(name, kind, [values])
    bars, tallest, _ = _histogram(axis, values, bins=36)
    high = tallest / 0.76
    above = _box_plot(axis, values, 0.9 * high, 0.06 * high, "c0")
    series = [Series("area", bars, label="all rows with a value"), *above]
    return Chart(name, axis, _share_axis("Share of rows", tallest, high), series)


def level_bars(
    name: str, labels: Sequence[str], shares: Mapping[str, Sequence[float]], note: str = ""
) -> Chart:
    """A horizontal bar chart of each group's share in each level, the first level at the top."""
    height, series = 0.8 / len(shares), []
    for index, (group, lengths) in enumerate(shares.items()):
        for row, (label, share) in enumerate(zip(labels, lengths, strict=True)):
            top = 0.4 - row - index * height
            tooltip = f"{label}, {group}: {percent(share)}"
            bar = box(0, top - height, share, top)
            series.append(Series("area", [bar], f"c{index}", group, tooltip))
    longest = max([1e-4, *(share for lengths in shares.values() for share in lengths)])
    x_axis = Axis.of_shares("Share of rows", longest)
    return Chart(name, x_axis, Axis.of_names("Level", labels), series, note)


def by_class(name: str, kind: DisplayType, negative: Floats, positive: Floats) -> Chart:
    """A box plot for each class that has values."""
    drawn = {label: values for label, values in enumerate([negative, positive]) if len(values)}
    axis = _axis(name, kind, drawn.values())
    series = [
        s for y, v in drawn.items() for s in _box_plot(axis, v, -y, 0.28, f"c{y}", CLASSES[y])
    ]
    return Chart(name, axis, Axis.of_names("Class", ["neg.", "pos."]), series)


def normal_fit(column: OutlierBounds) -> Chart:
    """The positives' histogram, under a fitted normal curve."""
    values = column["before"]
    axis = _axis(column["name"], "number", [values], tails=True)
    bars, tallest, width = _histogram(axis, values, bins=24)
    normal = NormalDist(*mean_and_sd(np.array([axis.position(v) for v in values.tolist()])))
    xs = np.linspace(0, 1, 80).tolist() if normal.variance else []
    curve = [(axis.value_at(x), normal.pdf(x) * width) for x in xs]
    series = [Series("area", bars, "c1", CLASSES[1]), Series("rule", [curve], label="normal fit")]
    y_axis = _share_axis("Share of positives", tallest, tallest / 0.7)
    return Chart(column["name"], axis, y_axis, series)


def before_and_after(column: OutlierBounds) -> Chart:
    """The positives' box plots, with and without their outliers."""
    groups = {"before": column["before"], "after": column["after"]}
    axis = _axis(column["name"], "number", groups.values(), tails=True)
    y_axis, series = Axis.of_names("Outlier removal", groups), []
    for row, values in enumerate(groups.values()):
        series += _box_plot(axis, values, -row, 0.28, "c1", CLASSES[1])
    inside = (x for x in (column["low"], column["high"]) if 0 < axis.position(x) < 1)
    bounds = [[(x, y_axis.low), (x, y_axis.high)] for x in inside]
    series.append(Series("chance", bounds, label="IQR bounds" * bool(bounds)))
    return Chart(column["name"], axis, y_axis, series)


def correlations(
    title: str, names: Sequence[str], matrix: Sequence[Sequence[float | None]]
) -> HeatMap:
    """A correlation matrix, to the two decimals that the page gives."""
    values = [[None if r is None else round(r, 2) for r in row] for row in matrix]
    texts = [["" if r is None else f"{r:z.2f}".replace("-", MINUS) for r in row] for row in values]
    return HeatMap(
        "Correlation matrix", "Column", "Column", names, names, values, Axis("Pearson's r", -1, 1),
        "both", texts if len(names) <= MAX_LABELLED_CELLS else [], title,
    )  # fmt: skip


def _at_least_two_columns(X: Floats) -> Floats:
    return np.pad(X, ((0, 0), (0, max(0, 2 - X.shape[1]))))


def principal_components(rows: SampledRows, seed: int) -> Floats:
    """The first two principal components."""
    X = _at_least_two_columns(rows.scaled())
    with np.errstate(invalid="ignore"):  # columns that do not vary explain 0 of 0
        points: Floats = PCA(2, random_state=seed).fit_transform(X)
    return points


def _scatter(
    title: str, points: Floats, y: Ints, corners: Sequence[Floats], axis_word: str
) -> Chart:
    """The points that lie between two corners, by class."""
    low, high = corners
    x_axis, y_axis = (
        replace(Axis.around(f"{axis_word} {number}", ends, 0), fixed_ticks=())
        for number, ends in enumerate(zip(low, high, strict=True), 1)
    )
    inside = ((points >= low) & (points <= high)).all(axis=1)
    series = [
        Series("scatter", [points[inside & (y == label)].tolist()], f"c{label}", name)
        for label, name in enumerate(CLASSES)
    ]
    return Chart(title, x_axis, y_axis, series)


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
    return [
        _scatter(name, xy, rows.y, [xy.min(axis=0), xy.max(axis=0)], "Component")
        for name, xy in points.items()
    ]


def _region(chart: Chart, alerts: Bools) -> Series:
    """The cells of a square grid that are predicted positive, as one box for each run of them."""
    side = math.isqrt(len(alerts))
    xs, ys = (
        [axis.value_at((edge - 0.5) / (side - 1)) for edge in range(side + 1)]
        for axis in (chart.x, chart.y)
    )
    steps = np.diff(alerts.reshape(side, side).astype(int), prepend=0, append=0)
    runs = zip(np.argwhere(steps > 0).tolist(), np.argwhere(steps < 0).tolist(), strict=True)
    boxes = [box(xs[a], ys[y], xs[b], ys[y + 1]) for (y, a), (_, b) in runs]
    return Series("band", boxes, "c1", "alert region")


def decision_regions(
    fits: Mapping[str, DecisionRegions], corners: Floats, svg_id: str
) -> list[Chart]:
    """The rows that one sampler leaves, then each strategy's decision region over them."""
    first = next(iter(fits.values()))
    sizes = "{:,} : {:,} rows".format(*np.bincount(first.y, minlength=2))
    chart = _scatter(sizes, first.points, first.y, list(corners), "Principal component")
    rows = [replace(each, svg_id=f"{svg_id}-{label}") for label, each in enumerate(chart.series)]
    same_rows = [replace(each, repeats=True) for each in rows]
    return [replace(chart, series=rows)] + [
        replace(chart, title=name, series=[_region(chart, fit.alerts), *same_rows])
        for name, fit in fits.items()
    ]


def by_kind(
    grids: Mapping[str, Sequence[Chart]],
    matrices: Mapping[str, Sequence[Sequence[float | None]]],
    columns: Sequence[str],
    regions: Sequence[tuple[str, Sequence[Chart]]],
) -> ChartsByKind:
    """The page's charts as figures, each with a title that needs no heading above it."""
    found: ChartsByKind = {
        kind: {chart.title: chart for chart in charts} for kind, charts in grids.items()
    }
    found["correlations"] = {name: correlations(name, columns, m) for name, m in matrices.items()}
    found["resampled"], found["decision_regions"] = {}, {}
    for text, (rows, *fitted) in regions:
        sampler = text or "No resampling"
        found["resampled"][sampler] = replace(rows, title=sampler, note=rows.title)
        found["decision_regions"] |= {c.title: replace(c, note=sampler) for c in fitted}
    return found
