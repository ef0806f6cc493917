"""The rows in two dimensions: as they are, and as each sampler and model treats them."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.manifold import TSNE

from harness.arrays import Flags, Floats, Ints
from harness.report.charts import Axis, Chart, Mark, Plot
from harness.report.explore.profile import SampledRows
from harness.run.tasks import DecisionRegions


def _two_wide(points: Floats) -> Floats:
    return np.pad(points, ((0, 0), (0, max(0, 2 - points.shape[1]))))


def components(rows: SampledRows, seed: int) -> Floats:
    """The first two principal components."""
    with np.errstate(invalid="ignore"):  # columns that do not vary explain 0 of 0
        points: Floats = PCA(2, random_state=seed).fit_transform(_two_wide(rows.scaled()))
    return points


def _plot(low: Floats, high: Floats) -> Plot:
    axes = (replace(Axis.around("", ends, 0), named=()) for ends in zip(low, high, strict=True))
    return Plot(*axes)


def _scatter(plot: Plot, points: Floats, y: Ints, shared: str = "") -> list[Mark]:
    low, high = (plot.across.low, plot.up.low), (plot.across.high, plot.up.high)
    inside = ((points >= low) & (points <= high)).all(axis=1)
    return [
        Mark(
            f"specks c{label}",
            plot.dots(points[inside & (y == label)].tolist()),
            shared=shared and f"{shared}-{label}",
        )
        for label in (0, 1)
    ]


def embeddings(rows: SampledRows, seed: int) -> list[Chart]:
    """The rows on a plane, by each of three methods."""
    X = _two_wide(rows.scaled())
    tsne = TSNE(
        perplexity=min(30, (len(X) - 1) / 3), max_iter=400, init="random", random_state=seed
    )
    # On centred columns a truncated SVD is only PCA again, so it gets them uncentred.
    uncentred = _two_wide(rows.scaled(centred=False))
    with np.errstate(invalid="ignore"):
        found = {
            "t-SNE": tsne.fit_transform(X),
            "PCA": components(rows, seed),
            "Truncated SVD": TruncatedSVD(2, random_state=seed).fit_transform(uncentred),
        }
    plots = {name: _plot(each.min(axis=0), each.max(axis=0)) for name, each in found.items()}
    return [Chart(name, plot, _scatter(plot, found[name], rows.y)) for name, plot in plots.items()]


def _region(alerts: Flags) -> str:
    """The cells of a square grid that raise an alert, as one box for each run of them."""
    side = math.isqrt(len(alerts))
    plot = Plot(Axis("", 0, side - 1), Axis("", 0, side - 1))
    steps = np.diff(alerts.reshape(side, side).astype(int), prepend=0, append=0)
    runs = zip(np.argwhere(steps > 0).tolist(), np.argwhere(steps < 0).tolist(), strict=True)
    return "".join(plot.box(a - 0.5, y - 0.5, b - 0.5, y + 0.5) for (y, a), (_, b) in runs)


def boundaries(sketches: Mapping[str, DecisionRegions], box: Floats, shared: str) -> list[Chart]:
    """One sampler's rows, then each model's alert region over them."""
    first, plot = next(iter(sketches.values())), _plot(*box)
    rows = _scatter(plot, first.points, first.y, shared)
    again = [replace(mark, path="") for mark in rows]
    sizes = "{:,} : {:,} rows".format(*np.bincount(first.y, minlength=2))
    return [
        Chart(sizes, plot, rows),
        *(
            Chart(name, plot, [Mark("band c1", _region(sketch.alerts)), *again])
            for name, sketch in sketches.items()
        ),
    ]
