"""The leaderboard's charts."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from harness.description import Part
from harness.formats.results import Results
from harness.formats.results_run import MetricRecord, RunRecord
from harness.formats.results_strategy import Passed
from harness.report.charts import Axis, Chart, Mark, Plot
from harness.report.numbers import score, short

COLOURS = 7
FOLLOWED = 3  # rows that a chart of several shows at first
MOST_RUNS = 30
PRECISION_RECALL = Plot(Axis("Recall"), Axis("Precision"))
ROC = Plot(Axis("False-alarm rate"), Axis("Recall"))
CALIBRATION = Plot(Axis("Probability given"), Axis("Share that were positive"))
DIAGONAL = Mark("chance", ROC.line([(0, 0), (1, 1)]))


def _score_axis(metric: MetricRecord, values: Sequence[float], least: float = 0.1) -> Axis:
    """Around the values, but not so close that noise looks like a slope."""
    middle = min(values) / 2 + max(values) / 2
    half = least / 2 * (1 if metric.high == 1 else abs(middle))
    axis = Axis.around(metric.title, [*values, middle - half, middle + half], room=0.1)
    low = axis.low if metric.low is None else max(axis.low, metric.low)
    return replace(axis, low=low, high=min(axis.high, metric.high or axis.high))


def _curves(results: Results, precision_recall: list[Mark], roc: list[Mark]) -> list[Chart]:
    rate = results.dataset.positives / max(results.dataset.rows, 1)
    chance = Mark("chance", PRECISION_RECALL.line([(0, rate), (1, rate)]))
    return [
        Chart("Precision and recall", PRECISION_RECALL, [chance, *precision_recall]),
        Chart("ROC", ROC, [DIAGONAL, *roc]),
    ]


def overlays(results: Results) -> list[Chart]:
    """Every row's curves, of which the page shows the ticked ones."""

    def mark(row: Passed, path: str) -> Mark:
        style = f"line c{(row.rank - 1) % COLOURS}" + " off" * (row.rank > FOLLOWED)
        return Mark(style, path, row.name, rank=row.rank)

    return _curves(
        results,
        [mark(row, PRECISION_RECALL.line(row.curves.precision_recall)) for row in results.passed],
        [mark(row, ROC.line(row.curves.roc)) for row in results.passed],
    )


def of_row(results: Results, row: Passed) -> Iterator[Chart]:
    yield from _curves(
        results,
        [Mark("line c0", PRECISION_RECALL.line(row.curves.precision_recall))],
        [Mark("line c0", ROC.line(row.curves.roc))],
    )
    if row.calibration:
        marks = _joined(CALIBRATION, row.calibration.points, "c0")
        yield Chart("Calibration", CALIBRATION, [DIAGONAL, *marks])
    if losses := [(step, loss) for step, loss in row.curves.loss or () if loss is not None]:
        steps, values = zip(*losses, strict=True)
        plot = Plot(Axis("Epoch or step", 0, max(steps)), Axis.around("Loss", [0, *values], 0))
        marks = _joined(plot, losses, "c0")[: 1 if len(losses) > 1 else 2]
        yield Chart("Training loss, first fold", plot, marks)
    if row.curves.learning:
        yield learning(results.run, row, "Learning curve")


def _joined(plot: Plot, points: Sequence[tuple[float, float]], colour: str) -> list[Mark]:
    """A line with a dot at each point, so that a single point is seen too."""
    return [Mark(f"line {colour}", plot.line(points)), Mark(f"dots {colour}", plot.dots(points))]


def learning(run: RunRecord, row: Passed, caption: str) -> Chart:
    points, metric = row.curves.learning or [], run.metrics[run.curve_metric]
    sides = {
        "c1": [(point.rows, *point.training) for point in points],
        "c0": [(point.rows, *point.validation) for point in points],
    }
    ends = [mean + sd * sign for side in sides.values() for _, mean, sd in side for sign in (-1, 1)]
    plot = Plot(Axis("Training rows", 0, points[-1].rows * 1.06), _score_axis(metric, ends, 0.3))
    marks = []
    for colour, side in sides.items():
        outline = [(n, mean + sd) for n, mean, sd in side]
        outline += [(n, mean - sd) for n, mean, sd in reversed(side)]
        marks.append(Mark(f"band {colour}", plot.line(outline)))
        marks += _joined(plot, [(n, mean) for n, mean, _ in side], colour)
    return Chart(caption, plot, marks, keys=[("c1", "training"), ("c0", "validation")])


def _series(
    caption: str,
    across: Axis,
    metric: MetricRecord,
    series: Mapping[str, Sequence[float | None]],
    ordered: bool = True,
) -> Chart | None:
    """Each strategy's values at 1, 2, 3 and so on, joined only if their order means something."""
    known = {
        name: [(place, value) for place, value in enumerate(values, 1) if value is not None]
        for name, values in series.items()
    }
    if not (values := [value for points in known.values() for _, value in points]):
        return None
    plot = Plot(across, _score_axis(metric, values))
    marks = [
        mark
        for number, points in reversed(list(enumerate(known.values())))
        for mark in _joined(plot, points, f"c{number}")[not ordered :]
    ]
    return Chart(caption, plot, marks, keys=[(f"c{n}", name) for n, name in enumerate(known)])


def fold_metric(results: Results) -> str:
    """The ranking metric, unless the folds have no value of it."""
    run, folds = results.run, results.passed[0].folds
    has_it = any(fold.metrics.get(run.rank_by) is not None for fold in folds)
    return run.rank_by if has_it else run.curve_metric


def by_fold(results: Results) -> Chart | None:
    metric, rows = fold_metric(results), results.passed[:FOLLOWED]
    last = len(rows[0].folds)
    ticks = [(number, str(number)) for number in range(1, last + 1, 1 + last // 11)]
    return _series(
        "From fold to fold",
        Axis("Fold", 0.5, last + 0.5, named=ticks),
        results.run.metrics[metric],
        {row.name: [fold.metrics.get(metric) for fold in row.folds] for row in rows},
        ordered=results.run.split == "time",
    )


def trend(results: Results, metric: str) -> Chart | None:
    runs = results.history[-MOST_RUNS:]
    ticks = [(1, runs[0].created[:10]), (len(runs), runs[-1].created[:10])]
    series = {
        row.name: [
            past.metrics.get(metric) if (past := run.strategies.get(row.name)) else None
            for run in runs
        ]
        for row in results.passed[:FOLLOWED]
    }
    across = replace(Axis.around("Runs, in order", [1, len(runs)], 0.04), named=ticks)
    return _series("From run to run", across, results.run.metrics[metric], series)


def worth_their_time(results: Results) -> list[Passed]:
    """The rows that rank above everything quicker, the best first."""
    worth: list[Passed] = []
    for row in results.passed:
        if row.folds[0].before and (not worth or row.seconds < worth[-1].seconds):
            worth.append(row)
    return worth


def speed(results: Results) -> Chart:
    name, worth = results.run.rank_by, {row.rank for row in worth_their_time(results)}
    fitted = [row for row in results.passed if row.folds[0].before]
    dots = [(max(row.seconds, 1e-3), row.metrics[name]) for row in fitted]
    seconds, scores = zip(*dots, strict=True)
    across = Axis("Seconds a fold", min(seconds) / 3.2, max(seconds) * 3.2, log=True)
    plot = Plot(across, _score_axis(results.run.metrics[name], scores))
    marks, labels = [], []
    for row, (x, y) in zip(reversed(fitted), reversed(dots), strict=True):
        style = "dots big c0" if row.rank in worth else "dots grey"
        marks.append(Mark(style, plot.dots([(x, y)]), f"{row.name}: {score(y)} in {short(x)} s"))
        labels += [(x, y, str(row.rank))] * (row.rank in worth)
    return Chart("Score against time", plot, marks, labels=labels)


@dataclass(frozen=True)
class HeatMap:
    """Labels by key, and for each (sampler, model) its row and how good that is, from 0 to 1."""

    samplers: dict[str, str]
    models: dict[str, str]
    cells: dict[tuple[str, str], tuple[Passed, float]]


def heat_map(results: Results) -> HeatMap | None:
    """Samplers by models, for the models that were tried with more than one sampler."""
    best = {(row.sampler.key, row.model.key): row for row in reversed(results.passed)}
    models = [model for _, model in best]
    rows = {pair: row for pair, row in best.items() if models.count(pair[1]) > 1}
    if not rows:
        return None
    name = results.run.rank_by
    metric = results.run.metrics[name]
    axis = _score_axis(metric, [row.metrics[name] for row in rows.values()], 0.3)
    shares = {pair: axis.share(row.metrics[name]) for pair, row in rows.items()}
    return HeatMap(
        _labels([row.sampler for row in rows.values()]),
        _labels([row.model for row in rows.values()]),
        {pair: (rows[pair], s if metric.higher_is_better else 1 - s) for pair, s in shares.items()},
    )


def _labels(parts: list[Part]) -> dict[str, str]:
    """A part shows its parameters only if it has a namesake."""
    distinct = {part.key: part for part in parts}
    names = [part.label for part in distinct.values()]
    labels = {k: p.text if names.count(p.label) > 1 else p.label for k, p in distinct.items()}
    return dict(sorted(labels.items(), key=lambda item: item[1]))
