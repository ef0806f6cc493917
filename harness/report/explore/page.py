"""Gather the values of the explore page's template."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

import numpy as np

from harness.arrays import Floats, Ints
from harness.data.dataset import Dataset
from harness.description import Failure, StrategyDescription
from harness.report.charts import Chart
from harness.report.explore import charts
from harness.report.explore.privacy import publishable_levels
from harness.report.explore.profile import (
    CHANCE_Z,
    DataProfile,
    LevelCodes,
    SampledRows,
    as_numbers,
    correlation_matrix,
    drop_missing,
    encodings,
    outliers,
    summaries,
)
from harness.report.formatting import percent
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
    significant = [name for name in strongest if profiled.associations[name].z > CHANCE_Z]
    numeric = [name for name in plotted if profiled.kinds[name] not in ("category", "text")]
    bounds = outliers(dataset, profiled)
    embedded = profiled.balanced.sample(EMBEDDED_ROWS, EMBEDDED_ROWS, seed)
    samples = {"Original rows": profiled.original, "50:50 undersample": profiled.balanced}
    matrices = {title: _matrix(dataset, rows, numeric) for title, rows in samples.items()}
    grids = {
        "distributions": list(_distributions(dataset, profiled, plotted)),
        "by_class": [_by_class(dataset, profiled, name) for name in significant[:MAX_BY_CLASS]],
        "normal_fits": [charts.normal_fit(column) for column in bounds],
        "before_and_after": [charts.before_and_after(column) for column in bounds],
        "embeddings": charts.embeddings(embedded, seed),
    }
    regions, failures = _decision_regions(fits(), box)
    names = [*numeric, dataset.target]
    return {
        "seed": seed,
        "weight": dataset.roles.weight,
        "has_holdout": dataset.holdout is not None,
        "profile": profiled,
        "columns": summaries(dataset),
        "plotted": plotted,
        "strongest": strongest,
        "numeric": numeric,
        "outliers": bounds,
        "embedded_rows": len(embedded.y),
        "matrices": matrices,
        "decision_regions": regions,
        "failures": failures,
        **grids,
        "figures": charts.by_kind(grids, matrices if numeric else {}, names, regions),
    }


def _distributions(dataset: Dataset, profiled: DataProfile, names: list[str]) -> Iterator[Chart]:
    for name in names:
        kind = profiled.kinds[name]
        plain = next(encodings(kind, dataset.X[name]))
        if plain.levels:
            everyone = {"all rows": np.arange(len(dataset.y))}
            yield _level_chart(dataset, name, plain.levels, everyone)
        elif plain.values is not None:
            values = drop_missing(plain.values[profiled.original.indices])
            if len(values):
                chart = charts.distribution(name, kind, values)
                yield replace(chart, note=_note(plain.label, plain.values))


def _by_class(dataset: Dataset, profiled: DataProfile, name: str) -> Chart:
    kind, label = profiled.kinds[name], profiled.associations[name].label
    encoding = next(each for each in encodings(kind, dataset.X[name]) if each.label == label)
    if encoding.levels:
        classes = {
            "negatives": np.flatnonzero(dataset.y == 0),
            "positives": np.flatnonzero(dataset.y),
        }
        return _level_chart(dataset, name, encoding.levels, classes, label)
    assert encoding.values is not None
    rows = profiled.sampled
    negative, positive = (drop_missing(encoding.values[rows.indices[rows.y == y]]) for y in (0, 1))
    return replace(
        charts.by_class(name, kind, negative, positive), note=_note(label, encoding.values)
    )


def _note(label: str, values: Floats) -> str:
    """What a chart of numbers shows, and the share of the rows that it cannot show."""
    missing = float(np.isnan(values).mean())
    return ", ".join(filter(None, [label, f"{percent(missing)} missing" if missing else ""]))


def _level_chart(
    dataset: Dataset, name: str, levels: LevelCodes, groups: Mapping[str, Ints], note: str = ""
) -> Chart:
    publishable = publishable_levels(dataset, name) if levels.from_data else set()
    return charts.level_bars(name, *levels.shares(groups, publishable), note)


def _matrix(dataset: Dataset, rows: SampledRows, names: list[str]) -> list[list[float | None]]:
    """The correlations among the columns' own values and, last, the target."""
    columns = [as_numbers(dataset.X[name].iloc[rows.indices]) for name in names]
    matrix = correlation_matrix([*columns, rows.y * 1.0])
    return [[None if np.isnan(r) else float(r) for r in row] for row in matrix]


def _decision_regions(
    fits: Fits2D, box: Floats
) -> tuple[list[tuple[str, list[Chart]]], list[tuple[str, str]]]:
    """Each sampler's charts, and the reason of each strategy that could not be fitted."""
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
    return regions, failures
