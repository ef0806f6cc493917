"""The descriptions of a leaderboard's charts, for its page and for figures."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from harness.description import Component
from harness.formats.results import Results
from harness.formats.results.run import MetricRecord, RunRecord
from harness.formats.results.strategy import ScoredStrategy
from harness.report.charts import (
    Axis,
    Chart,
    HeatMap,
    PointEstimate,
    Series,
    interval_chart,
    line_and_dots,
)
from harness.report.formatting import count, plural, score, short
from harness.score.metrics import DEFAULT_METRIC, is_total
from harness.score.verdict import describe_goal

TOP_STRATEGIES = 3  # how many a chart of several strategies shows
N_COLOURS = 7  # the classes c0 to c6 of style/charts.css
MAX_RUNS = 30
MAX_IMPORTANCES = 15
DIAGONAL = [(0.0, 0.0), (1.0, 1.0)]


def score_axis(metric: MetricRecord, values: Sequence[float], min_span: float = 0.1) -> Axis:
    """An axis around the values, not so tight that noise looks like a slope."""
    middle = min(values) / 2 + max(values) / 2
    half = min_span / 2 * (1 if metric.high == 1 else abs(middle))
    axis = Axis.around(metric.title, [*values, middle - half, middle + half], margin=0.1)
    low = axis.low if metric.low is None else max(axis.low, metric.low)
    high = axis.high if metric.high is None else min(axis.high, metric.high)
    return replace(axis, low=low, high=high)


def ranking(results: Results) -> Chart:
    """Each strategy's ranking metric, with its confidence interval."""
    name, estimates = results.run.rank_by, []
    for each in results.passed:
        style = ("c1", "undecided against the leader") if each.undecided else ("c2", "behind")
        style = ("c0", "leader") if each.rank == 1 else style
        estimates.append(PointEstimate(each.name, each.metrics[name], each.intervals[name], *style))
    metric = results.run.metrics[name]
    axis = score_axis(metric, [x for e in estimates for x in (e.value, *(e.interval or ()))])
    note = "with 95% confidence intervals" + "; lower is better" * (not metric.higher_is_better)
    return interval_chart("Ranking", axis, "Strategy", estimates, note=note)


def _coloured(strategies: Sequence[ScoredStrategy]) -> list[tuple[ScoredStrategy, str]]:
    """Each strategy with a colour, in the order of drawing: the first comes last, on top."""
    return [(each, f"c{index % N_COLOURS}") for index, each in enumerate(strategies)][::-1]


def precision_recall(
    results: Results, strategies: Sequence[ScoredStrategy], note: str = ""
) -> Chart:
    """The strategies' precision-recall curves, over the share of positives."""
    tested = results.passed[0].confusion  # under --weight, these are the population's counts
    rate = (tested.tp + tested.fn) / (tested.tp + tested.fn + tested.fp + tested.tn or 1)
    series = [Series("chance", [[(0, rate), (1, rate)]], label="chance")]
    for each, colour in _coloured(strategies):
        series.append(Series("line", [each.curves.precision_recall], colour, each.name))
    return Chart("Precision-recall curve", Axis("Recall"), Axis("Precision"), series, note)


def roc(strategies: Sequence[ScoredStrategy], note: str = "") -> Chart:
    """The strategies' ROC curves."""
    series = [Series("chance", [DIAGONAL], label="chance")]
    series += [Series("line", [s.curves.roc], c, s.name) for s, c in _coloured(strategies)]
    return Chart("ROC curve", Axis("False positive rate"), Axis("Recall"), series, note)


def calibration(strategies: Sequence[ScoredStrategy]) -> Chart | None:
    """The calibration curves of those strategies that give probabilities."""
    series = [
        part
        for each, colour in _coloured(strategies)
        if each.calibration
        for part in line_and_dots(each.calibration.points, colour, each.name)
    ]
    axes = Axis("Mean predicted probability"), Axis("Fraction of positives")
    perfect = Series("chance", [DIAGONAL], label="perfectly calibrated")
    return Chart("Calibration curve", *axes, [perfect, *series]) if series else None


def curve_colour(rank: int) -> str:
    """The CSS classes of a strategy's curve among the others. Only the best start out visible."""
    return f"c{(rank - 1) % N_COLOURS}" + " off" * (rank > TOP_STRATEGIES)


def overlaid_curves(results: Results) -> Iterator[Chart]:
    """Every strategy's curves, of which the page shows the ticked ones under one legend."""
    for chart in (precision_recall(results, results.passed), roc(results.passed)):
        chance, *curves = chart.series
        curves = [
            replace(each, colour=curve_colour(rank), label="", tooltip=each.label, rank=rank)
            for rank, each in enumerate(reversed(curves), 1)
        ]
        yield replace(chart, series=[chance, *curves])


def strategy_curves(results: Results, strategy: ScoredStrategy) -> list[Chart | None]:
    """The charts in one strategy's details."""
    return [
        precision_recall(results, [strategy]),
        roc([strategy]),
        calibration([strategy]),
        training_loss(strategy),
        learning_curve(results.run, strategy),
    ]


def training_loss(strategy: ScoredStrategy) -> Chart | None:
    """A strategy's loss at each epoch or step, if its model records one."""
    losses = [(step, loss) for step, loss in strategy.curves.loss or () if loss is not None]
    if not losses:
        return None
    steps, values = zip(*losses, strict=True)
    axes = Axis("Epoch or step", 0, max(steps)), Axis.around("Loss", [0, *values], 0)
    series = Series("line" if len(losses) > 1 else "dots", [losses], label=strategy.name)
    return Chart("Training loss, first fold", *axes, [series])


def learning_curve(run: RunRecord, strategy: ScoredStrategy) -> Chart | None:
    """A strategy's training and validation scores against the number of training rows."""
    if not (points := strategy.curves.learning):
        return None
    curves = {
        ("c1", "training"): [(point.rows, *point.training) for point in points],
        ("c0", "validation"): [(point.rows, *point.validation) for point in points],
    }
    ends = [end for c in curves.values() for _, mean, sd in c for end in (mean - sd, mean + sd)]
    series = []
    for (colour, label), curve in curves.items():
        band = [(n, mean + sd) for n, mean, sd in curve]
        band += [(n, mean - sd) for n, mean, sd in reversed(curve)]
        series.append(Series("band", [band], colour))
        series += line_and_dots([(n, mean) for n, mean, _ in curve], colour, label)
    x_axis = Axis("Training rows", 0, points[-1].rows * 1.06)
    y_axis = score_axis(run.metrics[run.curve_metric], ends, 0.3)
    return Chart(f"Learning curve of {strategy.name}", x_axis, y_axis, series, "±\xa01\xa0SD")


def importance(
    run: RunRecord, strategy: ScoredStrategy, limit: int = MAX_IMPORTANCES
) -> Chart | None:
    """A strategy's most important columns, under `--explain`."""
    if not (shown := strategy.importances[:limit]):
        return None
    ends = [x for each in shown for x in (each.drop, *each.interval)]
    axis = Axis.around(f"Decrease in {run.metrics[run.explain_metric].words}", [0, *ends], 0.03)
    label, total = "mean, with its 95% confidence interval", len(strategy.importances)
    estimates = [
        PointEstimate(each.column, each.drop, each.interval, label=label) for each in shown
    ]
    note = f"the first {limit} of {total:,} columns" * (total > limit)
    title = f"Permutation importance for {strategy.name}"
    return interval_chart(title, axis, "Column", estimates, (0, "no effect"), note)


def confusion_matrix(run: RunRecord, strategy: ScoredStrategy, tuned: bool) -> HeatMap | None:
    """A strategy's counts at the model's own threshold, or those to expect at the `tuned` one."""
    chosen = strategy.goals.get(run.goal)
    expected = chosen and chosen.threshold is not None and chosen.expected and chosen.quoted
    counts = expected if tuned else strategy.confusion
    if not counts:
        return None
    cells = [[counts.tp, counts.fn], [counts.fp, counts.tn]]
    words = [["caught", "missed"], ["false positives", "true negatives"]]
    note = "at the model's own threshold"
    if tuned:
        start = "optimistic counts" if chosen and chosen.unstable else "expected"
        note = f"{start} at the threshold for {describe_goal(run, run.goal)}"
        if (counted := sum(fold.counted for fold in run.fold_details)) < len(run.fold_details):
            note += f" (last {plural(counted, 'fold')})"
    return HeatMap(
        f"Confusion matrix of {strategy.name}",
        "Predicted",
        "True class",
        ["Alert", "No alert"],
        ["Positive", "Negative"],
        [[cell / (sum(row) or 1) for cell in row] for row in cells],
        Axis("Share of the true class"),
        texts=[
            [f"{count(n / run.repeats)}\n{word}" for n, word in zip(*pair, strict=True)]
            for pair in zip(cells, words, strict=True)
        ],
        note=note + f", mean of {run.repeats} repeats" * (run.repeats > 1),
    )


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
    drawn = []
    for index, (name, points) in reversed(list(enumerate(points_of.items()))):
        line, dots = line_and_dots(points, f"c{index}", name)
        drawn += [line, dots] if ordered else [dots]
    return Chart(caption, x_axis, score_axis(metric, values), drawn)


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
    metric, front = results.run.rank_by, pareto_front(results)
    strategies = fitted_strategies(results)
    points = {s.name: (max(s.seconds, 1e-3), s.metrics[metric]) for s in strategies}
    seconds, scores = zip(*points.values(), strict=True)
    x_axis = Axis("Seconds per fold", min(seconds) / 3.2, max(seconds) * 3.2, log=True)
    y_axis = score_axis(results.run.metrics[metric], scores)
    y_axis = replace(y_axis, high=y_axis.value_at(1.15))  # room for the numbers

    def dot(strategy: ScoredStrategy) -> Series:
        x, y = points[strategy.name]
        tooltip = f"{strategy.name}: {score(y)} in {short(x)} s"
        if any(strategy is each for each in front):
            return Series(
                "big dots", [[(x, y)]], "c0", f"{strategy.rank}: {strategy.name}", tooltip
            )
        return Series("dots", [[(x, y)]], "grey", "a faster strategy ranks higher", tooltip)

    # The numbers stand in a row at the top, as nothing lies above a dot of the front.
    places = _spread([x_axis.position(points[each.name][0]) for each in front])
    top, ends = y_axis.value_at(0.94), map(x_axis.value_at, places)
    labels = [(x, top, str(each.rank)) for x, each in zip(ends, front, strict=True)]
    lines = [[points[each.name], label[:2]] for each, label in zip(front, labels, strict=True)]
    dots = sorted(map(dot, strategies), key=lambda each: each.mark == "big dots")
    series = [Series("chance", lines), *dots]
    return Chart("Score against fitting time", x_axis, y_axis, series, labels=labels)


def _spread(positions: Sequence[float]) -> list[float]:
    """Falling positions from 0 to 1, moved apart so that a number of two digits fits at each."""
    step, last = min(0.08, 0.9 / len(positions)), len(positions) - 1
    packed = [position + index * step for index, position in enumerate(positions)]
    level = [(min(packed[: n + 1]) + max(packed[n:])) / 2 for n in range(last + 1)]
    return [min(max(at, 0.04 + last * step), 0.96) - n * step for n, at in enumerate(level)]


def samplers_by_models(results: Results) -> HeatMap | None:
    """The best score of each sampler and model, for the models that had more than one sampler."""
    best = {(each.sampler.key, each.model.key): each for each in reversed(results.passed)}
    tried = [model for _, model in best]
    if not (shown := [each for (_, model), each in best.items() if tried.count(model) > 1]):
        return None
    name, metric = results.run.rank_by, results.run.metrics[results.run.rank_by]
    samplers, models = _labels([s.sampler for s in shown]), _labels([s.model for s in shown])
    cells = [[best.get((sampler, model)) for model in models] for sampler in samplers]
    values = [[each.metrics[name] if each else None for each in row] for row in cells]
    return HeatMap(
        "Samplers by models",
        "Model",
        "Sampler",
        list(models.values()),
        [label or "No resampling" for label in samplers.values()],
        values,
        score_axis(metric, [each.metrics[name] for each in shown], 0.3),
        "high" if metric.higher_is_better else "low",
        [[score(value) for value in row] for row in values],
        strategies=[[each.name if each else "" for each in row] for row in cells],
    )


def _labels(components: list[Component]) -> dict[str, str]:
    """A label has hyperparameters only where two samplers or models share a class name."""
    distinct = {component.key: component for component in components}
    names = [component.label for component in distinct.values()]
    labels = {k: c.text if names.count(c.label) > 1 else c.label for k, c in distinct.items()}
    return dict(sorted(labels.items(), key=lambda item: item[1]))
