"""The leaderboard's charts: curves, scores by fold, run and time, and the samplers' heat map."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from harness.description import Component
from harness.formats.results import Results
from harness.formats.results.run import MetricRecord, RunRecord
from harness.formats.results.strategy import ScoredStrategy
from harness.report.charts import Axis, Chart, Plot, Shape
from harness.report.formatting import score, short
from harness.score.metrics import DEFAULT_METRIC, is_total

TOP_STRATEGIES = 3  # how many a chart of several strategies shows
N_COLOURS = 7  # the classes c0 to c6 of style/charts.css
MAX_RUNS = 30

PRECISION_RECALL = Plot(Axis("Recall"), Axis("Precision"))
ROC = Plot(Axis("False positive rate"), Axis("Recall"))
CALIBRATION = Plot(Axis("Mean predicted probability"), Axis("Fraction of positives"))
DIAGONAL = Shape("chance", ROC.line([(0, 0), (1, 1)]))


def score_axis(metric: MetricRecord, values: Sequence[float], min_span: float = 0.1) -> Axis:
    """An axis around the values, not so tight that noise looks like a slope."""
    middle = min(values) / 2 + max(values) / 2
    half = min_span / 2 * (1 if metric.high == 1 else abs(middle))
    axis = Axis.around(metric.title, [*values, middle - half, middle + half], margin=0.1)
    low = axis.low if metric.low is None else max(axis.low, metric.low)
    high = axis.high if metric.high is None else min(axis.high, metric.high)
    return replace(axis, low=low, high=high)


def _line_and_dots(plot: Plot, points: Sequence[tuple[float, float]], colour: str) -> list[Shape]:
    """The dots make a single point visible too."""
    return [Shape(f"line {colour}", plot.line(points)), Shape(f"dots {colour}", plot.dots(points))]


def _pr_and_roc(results: Results, styled: Sequence[tuple[ScoredStrategy, Shape]]) -> list[Chart]:
    """The precision-recall and ROC charts, with each strategy's curve in the style given."""
    rate = results.dataset.positives / max(results.dataset.rows, 1)
    pr, roc = [Shape("chance", PRECISION_RECALL.line([(0, rate), (1, rate)]))], [DIAGONAL]
    for strategy, style in styled:
        pr.append(replace(style, path=PRECISION_RECALL.line(strategy.curves.precision_recall)))
        roc.append(replace(style, path=ROC.line(strategy.curves.roc)))
    return [Chart("Precision-recall curve", PRECISION_RECALL, pr), Chart("ROC curve", ROC, roc)]


def curve_colour(rank: int) -> str:
    """The CSS classes of a strategy's curve among the others. Only the best start out visible."""
    return f"c{(rank - 1) % N_COLOURS}" + " off" * (rank > TOP_STRATEGIES)


def overlaid_curves(results: Results) -> list[Chart]:
    """Every strategy's curves, of which the page shows the ticked ones."""
    styled = [
        (strategy, Shape(f"line {curve_colour(rank)}", "", strategy.name, rank=rank))
        for rank, strategy in enumerate(results.passed, 1)
    ]
    return _pr_and_roc(results, styled)


def strategy_curves(results: Results, strategy: ScoredStrategy) -> Iterator[Chart]:
    """The charts in one strategy's details."""
    yield from _pr_and_roc(results, [(strategy, Shape("line c0", ""))])
    if strategy.calibration:
        shapes = _line_and_dots(CALIBRATION, strategy.calibration.points, "c0")
        yield Chart("Calibration curve", CALIBRATION, [DIAGONAL, *shapes])
    if losses := [(step, loss) for step, loss in strategy.curves.loss or () if loss is not None]:
        steps, values = zip(*losses, strict=True)
        plot = Plot(Axis("Epoch or step", 0, max(steps)), Axis.around("Loss", [0, *values], 0))
        line, dots = _line_and_dots(plot, losses, "c0")
        yield Chart("Training loss, first fold", plot, [line if len(losses) > 1 else dots])
    if strategy.curves.learning:
        yield learning_curve(results.run, strategy, "Learning curve")


def learning_curve(run: RunRecord, strategy: ScoredStrategy, caption: str) -> Chart:
    """A strategy's training and validation scores against the number of training rows."""
    points, metric = strategy.curves.learning or [], run.metrics[run.curve_metric]
    curves = {
        "c1": [(point.rows, *point.training) for point in points],
        "c0": [(point.rows, *point.validation) for point in points],
    }
    ends = [end for c in curves.values() for _, mean, sd in c for end in (mean - sd, mean + sd)]
    plot = Plot(Axis("Training rows", 0, points[-1].rows * 1.06), score_axis(metric, ends, 0.3))
    shapes = []
    for colour, curve in curves.items():
        band = [(n, mean + sd) for n, mean, sd in curve]
        band += [(n, mean - sd) for n, mean, sd in reversed(curve)]
        shapes.append(Shape(f"band {colour}", plot.line(band)))
        shapes += _line_and_dots(plot, [(n, mean) for n, mean, _ in curve], colour)
    return Chart(caption, plot, shapes, legend=[("c1", "training"), ("c0", "validation")])


def _series_chart(
    caption: str,
    x_axis: Axis,
    metric: MetricRecord,
    series: Mapping[str, Sequence[float | None]],
    ordered: bool = True,
) -> Chart | None:
    """Each strategy's values at x = 1, 2, 3 and so on, joined by a line only if `ordered`."""
    offset = 0 if ordered else 0.12  # so that equal scores do not hide each other
    points_of = {
        name: [(x + offset * index, y) for x, y in enumerate(values, 1) if y is not None]
        for index, (name, values) in enumerate(series.items(), -(len(series) // 2))
    }
    if not (values := [y for points in points_of.values() for _, y in points]):
        return None
    plot, shapes = Plot(x_axis, score_axis(metric, values)), []
    for index, points in reversed(list(enumerate(points_of.values()))):
        line, dots = _line_and_dots(plot, points, f"c{index}")
        shapes += [line, dots] if ordered else [dots]
    return Chart(caption, plot, shapes, legend=[(f"c{i}", name) for i, name in enumerate(series)])


def fold_metric(results: Results) -> str:
    """The ranking metric, unless it is a total over the folds or some fold has no value of it."""
    run, folds = results.run, results.passed[0].folds
    in_every_fold = all(fold.metrics.get(run.rank_by) is not None for fold in folds)
    return run.rank_by if in_every_fold and not is_total(run.rank_by) else DEFAULT_METRIC


def scores_by_fold(results: Results) -> Chart | None:
    """The top strategies' scores in each fold."""
    metric, top = fold_metric(results), results.passed[:TOP_STRATEGIES]
    n_folds = len(top[0].folds)
    ticks = [(number, str(number)) for number in range(1, n_folds + 1, 1 + n_folds // 11)]
    return _series_chart(
        "Score in each fold",
        Axis("Fold", 0.5, n_folds + 0.5, fixed_ticks=ticks),
        results.run.metrics[metric],
        {strategy.name: [fold.metrics.get(metric) for fold in strategy.folds] for strategy in top},
        ordered=results.run.split == "time",
    )


def scores_by_run(results: Results, metric: str) -> Chart | None:
    """The top strategies' scores in each of the latest runs."""
    runs = results.history[-MAX_RUNS:]
    ticks = [(1, runs[0].created[:10]), (len(runs), runs[-1].created[:10])]
    series = {
        strategy.name: [
            past.metrics.get(metric) if (past := run.strategies.get(strategy.name)) else None
            for run in runs
        ]
        for strategy in results.passed[:TOP_STRATEGIES]
    }
    x_axis = replace(Axis.around("Runs, in order", [1, len(runs)], 0.04), fixed_ticks=ticks)
    return _series_chart("Score in each run", x_axis, results.run.metrics[metric], series)


def fitted_strategies(results: Results) -> list[ScoredStrategy]:
    """The scored strategies, without the one from `--baseline-score`, which fits nothing."""
    return [strategy for strategy in results.passed if strategy.folds[0].before]


def pareto_front(results: Results) -> list[ScoredStrategy]:
    """The strategies that rank above every faster one, the best first."""
    front: list[ScoredStrategy] = []
    for strategy in fitted_strategies(results):
        if not front or strategy.seconds < front[-1].seconds:
            front.append(strategy)
    return front


def score_against_time(results: Results) -> Chart:
    """Each strategy's score against its time. Those on the Pareto front show their rank."""
    metric, front = results.run.rank_by, {strategy.rank for strategy in pareto_front(results)}
    strategies = fitted_strategies(results)[::-1]  # the best is drawn last, on top
    points = [(max(strategy.seconds, 1e-3), strategy.metrics[metric]) for strategy in strategies]
    seconds, scores = zip(*points, strict=True)
    x_axis = Axis("Seconds per fold", min(seconds) / 3.2, max(seconds) * 3.2, log=True)
    plot = Plot(x_axis, score_axis(results.run.metrics[metric], scores))
    shapes, labels = [], []
    for strategy, (x, y) in zip(strategies, points, strict=True):
        css_class = "dots big c0" if strategy.rank in front else "dots grey"
        tooltip = f"{strategy.name}: {score(y)} in {short(x)} s"
        shapes.append(Shape(css_class, plot.dots([(x, y)]), tooltip))
        if strategy.rank in front:
            labels.append((x, y, str(strategy.rank)))
    return Chart("Score against time", plot, shapes, labels=labels)


@dataclass(frozen=True)
class HeatMap:
    """A table of the ranking metric for each sampler and model.

    `samplers` and `models` map keys to labels. `cells` has each pair's best strategy and its shade,
    from 0 for the worst score to 1 for the best.
    """

    samplers: dict[str, str]
    models: dict[str, str]
    cells: dict[tuple[str, str], tuple[ScoredStrategy, float]]


def heat_map(results: Results) -> HeatMap | None:
    """Samplers by models, for the models that were tried with more than one sampler."""
    best = {(each.sampler.key, each.model.key): each for each in reversed(results.passed)}
    models = [model for _, model in best]
    best = {pair: strategy for pair, strategy in best.items() if models.count(pair[1]) > 1}
    if not best:
        return None
    name = results.run.rank_by
    metric = results.run.metrics[name]
    axis = score_axis(metric, [strategy.metrics[name] for strategy in best.values()], 0.3)

    def shade(strategy: ScoredStrategy) -> float:
        position = axis.position(strategy.metrics[name])
        return position if metric.higher_is_better else 1 - position

    return HeatMap(
        _labels([strategy.sampler for strategy in best.values()]),
        _labels([strategy.model for strategy in best.values()]),
        {pair: (strategy, shade(strategy)) for pair, strategy in best.items()},
    )


def _labels(components: list[Component]) -> dict[str, str]:
    """A label has hyperparameters only where two samplers or models share a class name."""
    distinct = {component.key: component for component in components}
    names = [component.label for component in distinct.values()]
    labels = {k: c.text if names.count(c.label) > 1 else c.label for k, c in distinct.items()}
    return dict(sorted(labels.items(), key=lambda item: item[1]))
