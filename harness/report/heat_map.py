"""The ranking metric for each sampler and model."""

from dataclasses import dataclass

from harness.description import Component
from harness.formats.results import Results
from harness.formats.results.strategy import ScoredStrategy
from harness.report.charts import score_axis


@dataclass(frozen=True)
class HeatMap:
    """Labels by key, and for each (sampler, model) its row and how good that is, from 0 to 1."""

    samplers: dict[str, str]
    models: dict[str, str]
    cells: dict[tuple[str, str], tuple[ScoredStrategy, float]]


def heat_map(results: Results) -> HeatMap | None:
    """Samplers by models, for the models that were tried with more than one sampler."""
    best = {(row.sampler.key, row.model.key): row for row in reversed(results.passed)}
    models = [model for _, model in best]
    rows = {pair: row for pair, row in best.items() if models.count(pair[1]) > 1}
    if not rows:
        return None
    name = results.run.rank_by
    metric = results.run.metrics[name]
    axis = score_axis(metric, [row.metrics[name] for row in rows.values()], 0.3)
    shares = {pair: axis.share(row.metrics[name]) for pair, row in rows.items()}
    return HeatMap(
        _labels([row.sampler for row in rows.values()]),
        _labels([row.model for row in rows.values()]),
        {pair: (rows[pair], s if metric.higher_is_better else 1 - s) for pair, s in shares.items()},
    )


def _labels(parts: list[Component]) -> dict[str, str]:
    """A part shows its parameters only if it has a namesake."""
    distinct = {part.key: part for part in parts}
    names = [part.label for part in distinct.values()]
    labels = {k: p.text if names.count(p.label) > 1 else p.label for k, p in distinct.items()}
    return dict(sorted(labels.items(), key=lambda item: item[1]))
