"""Gather the values of the explore page's template."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from harness.arrays import Floats, Ints
from harness.data.dataset import Dataset
from harness.description import Failure, StrategyDescription
from harness.report.charts import Chart
from harness.report.explore import charts
from harness.report.explore.profile import (
    DataProfile,
    DisplayType,
    SampledRows,
    as_numbers,
    drop_missing,
    encodings,
    outliers,
    summaries,
)
from harness.run.tasks import DecisionRegions

MAX_PLOTTED = 30  # columns
MAX_BY_CLASS = 12  # columns
EMBEDDED_ROWS = 500  # of each class
NEGATIVES_2D, POSITIVES_2D = 1200, 100  # the rows that decision regions are fitted on

Fits2D = list[tuple[StrategyDescription, DecisionRegions | Failure]]


def plane(profiled: DataProfile, seed: int) -> tuple[Floats, Ints, Floats]:
    """An imbalanced sample in two principal components, its labels, and a box around most of it."""
    negatives = min(NEGATIVES_2D, int((profiled.sampled.y == 0).sum()))
    rows = profiled.sampled.sample(negatives, min(POSITIVES_2D, max(10, negatives // 4)), seed)
    points = charts.principal_components(rows, seed)
    points /= np.maximum(points.std(axis=0), 1e-9)
    low, high = np.percentile(points, [0.5, 99.5], axis=0)
    margin = 0.1 * (high - low) + 0.1
    return points, rows.y, np.array([low - margin, high + margin])


def page_values(
    dataset: Dataset, profiled: DataProfile, seed: int, box: Floats, fits: Callable[[], Fits2D]
) -> dict[str, object]:
    """The template's values. `fits` is called last, so that a worker can fit in the meantime."""
    strongest = profiled.strongest(MAX_PLOTTED)
    plotted = [name for name in dataset.X.columns if name in strongest]
    significant = [n for n in strongest if abs(profiled.correlation[n]) > profiled.noise_level]
    bounds = outliers(dataset, profiled)
    embedded = profiled.balanced.sample(EMBEDDED_ROWS, EMBEDDED_ROWS, seed)
    samples = {"Original rows": profiled.original, "50:50 undersample": profiled.balanced}
    return {
        "seed": seed,
        "profile": profiled,
        "columns": summaries(dataset),
        "plotted": plotted,
        "distributions": list(_distributions(dataset, profiled, plotted, seed)),
        "strongest": strongest,
        "by_class": [_by_class(dataset, profiled, name) for name in significant[:MAX_BY_CLASS]],
        "matrices": {title: _correlation_matrix(rows, plotted) for title, rows in samples.items()},
        "outliers": bounds,
        "normal_fits": [charts.normal_fit(column) for column in bounds],
        "before_and_after": [charts.before_and_after(column) for column in bounds],
        "embedded_rows": len(embedded.y),
        "embeddings": charts.embeddings(embedded, seed),
        **_decision_regions(fits(), box),
    }


def _distributions(
    dataset: Dataset, profiled: DataProfile, names: list[str], seed: int
) -> Iterator[Chart]:
    rows = profiled.original
    for name in names:
        kind, column = profiled.kinds[name], dataset.X[name].iloc[rows.indices]
        if levels := next(encodings(kind, column, rows.y, seed)).levels:
            yield charts.level_bars(name, levels, [np.arange(len(column))])
        elif len(values := drop_missing(as_numbers(column))):
            yield charts.distribution(name, kind, values)


def _by_class(dataset: Dataset, profiled: DataProfile, name: str) -> Chart:
    encoded, rows = profiled.encodings[name], profiled.sampled
    levels, classes = encoded.levels, [np.flatnonzero(rows.y == label) for label in (0, 1)]
    if levels and (levels.labels or levels.codes.max() < charts.MAX_BARS):
        return replace(charts.level_bars(name, levels, classes), note=encoded.label)
    kind: DisplayType = "number" if levels else profiled.kinds[name]
    values = encoded.values if levels else as_numbers(dataset.X[name].iloc[rows.indices])
    negative, positive = (drop_missing(values[each]) for each in classes)
    chart = charts.box_plots(name, kind, {"neg.": negative, "pos.": positive}, ["c0", "c1"])
    return replace(chart, note="target-encoded" if levels else "")


def _correlation_matrix(rows: SampledRows, names: list[str]) -> list[list[float]]:
    """The correlations among the columns and, last, the target."""
    scaled = replace(rows, X=rows.X[names]).scaled()
    scaled = np.column_stack([scaled, (rows.y - rows.y.mean()) / rows.y.std()])
    matrix: list[list[float]] = (scaled.T @ scaled / len(scaled)).tolist()
    return matrix


def _decision_regions(fits: Fits2D, box: Floats) -> dict[str, object]:
    by_sampler: dict[tuple[str, str], dict[str, DecisionRegions]] = {}
    failures = []
    for strategy, fit in fits:
        if isinstance(fit, Failure):
            failures.append((strategy.name, fit.message))
        else:
            sampler = strategy.sampler.text, strategy.sampler.key
            by_sampler.setdefault(sampler, {})[strategy.name] = fit
    regions = [
        (text, charts.decision_regions(group, box, f"rows-{index}"))
        for index, ((text, _), group) in enumerate(sorted(by_sampler.items()))
    ]
    return {"decision_regions": regions, "failures": failures}
