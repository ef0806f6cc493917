"""Gather what the explore page shows."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from harness.arrays import Floats, Ints
from harness.data.dataset import Dataset
from harness.description import Failure, StrategyDescription
from harness.report.charts import Chart
from harness.report.explore import figures, maps
from harness.report.explore.columns import Form, as_numbers, present, summaries
from harness.report.explore.profile import Profile, SampledRows, outliers
from harness.report.explore.views import views_of
from harness.run.tasks import DecisionRegions

MOST_PLOTTED = 30
MOST_BY_CLASS = 12
MAPPED = 500  # of each class
SKETCHED = 1200, 100  # negatives, positives

Sketches = list[tuple[StrategyDescription, DecisionRegions | Failure]]


def plane(found: Profile, seed: int) -> tuple[Floats, Ints, Floats]:
    """An imbalanced sample on its first two principal components, and a box around most of it."""
    negatives = min(SKETCHED[0], int((found.drawn.y == 0).sum()))
    rows = found.drawn.sample(negatives, min(SKETCHED[1], max(10, negatives // 4)), seed)
    points = maps.components(rows, seed)
    points /= np.maximum(points.std(axis=0), 1e-9)
    low, high = np.percentile(points, [0.5, 99.5], axis=0)
    room = 0.1 * (high - low) + 0.1
    return points, rows.y, np.array([low - room, high + room])


def page_values(
    dataset: Dataset, found: Profile, seed: int, box: Floats, sketches: Callable[[], Sketches]
) -> dict[str, object]:
    """`sketches` is called last, so that a worker makes them while the rest is drawn."""
    strongest = found.strongest(MOST_PLOTTED)
    plotted = [name for name in dataset.X.columns if name in strongest]
    telling = [name for name in strongest if abs(found.correlation[name]) > found.chance]
    extremes = outliers(dataset, found)
    mapped = found.balanced.sample(MAPPED, MAPPED, seed)
    samples = {"Original rows": found.original, "50:50 undersample": found.balanced}
    return {
        "seed": seed,
        "found": found,
        "columns": summaries(dataset),
        "plotted": plotted,
        "distributions": list(_distributions(dataset, found, plotted, seed)),
        "strongest": strongest,
        "by_class": [_by_class(dataset, found, name) for name in telling[:MOST_BY_CLASS]],
        "heat_maps": {title: _matrix(rows, plotted) for title, rows in samples.items()},
        "outliers": extremes,
        "normal_fits": [figures.normal_fit(column) for column in extremes],
        "before_and_after": [figures.before_and_after(column) for column in extremes],
        "mapped": len(mapped.y),
        "maps": maps.embeddings(mapped, seed),
        **_boundaries(sketches(), box),
    }


def _distributions(
    dataset: Dataset, found: Profile, names: list[str], seed: int
) -> Iterator[Chart]:
    rows = found.original
    for name in names:
        form, cells = found.forms[name], dataset.X[name].iloc[rows.places]
        if levels := next(views_of(form, cells, rows.y, seed)).levels:
            yield figures.level_shares(name, levels, [np.arange(len(cells))])
        elif len(values := present(as_numbers(cells))):
            yield figures.distribution(name, form, values)


def _by_class(dataset: Dataset, found: Profile, name: str) -> Chart:
    view, rows = found.views[name], found.drawn
    classes = [np.flatnonzero(rows.y == label) for label in (0, 1)]
    if view.levels and (view.levels.names or view.levels.codes.max() < figures.MOST_LEVELS):
        return replace(figures.level_shares(name, view.levels, classes), note=view.how)
    form: Form = "number" if view.levels else found.forms[name]
    values = view.values if view.levels else as_numbers(dataset.X[name].iloc[rows.places])
    negative, positive = (present(values[each]) for each in classes)
    chart = figures.boxes(name, form, {"neg.": negative, "pos.": positive}, ["c0", "c1"])
    return replace(chart, note="by its level's share of positives" if view.levels else "")


def _matrix(rows: SampledRows, names: list[str]) -> list[list[float]]:
    """The correlations among the columns and, last, the target."""
    scaled = replace(rows, X=rows.X[names]).scaled()
    scaled = np.column_stack([scaled, (rows.y - rows.y.mean()) / rows.y.std()])
    matrix: list[list[float]] = (scaled.T @ scaled / len(scaled)).tolist()
    return matrix


def _boundaries(sketches: Sketches, box: Floats) -> dict[str, object]:
    by_sampler: dict[tuple[str, str], dict[str, DecisionRegions]] = {}
    undrawn = []
    for about, drawn in sketches:
        if isinstance(drawn, Failure):
            undrawn.append((about.name, drawn.message))
        else:
            by_sampler.setdefault((about.sampler.text, about.sampler.key), {})[about.name] = drawn
    charts = [
        (sampler, maps.boundaries(each, box, f"rows-{number}"))
        for number, ((sampler, _), each) in enumerate(sorted(by_sampler.items()))
    ]
    return {"boundaries": charts, "undrawn": undrawn}
