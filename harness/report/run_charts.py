"""Charts of the ranking metric: from fold to fold, from run to run, and against time."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from harness.formats.results import Results
from harness.formats.results.run import MetricRecord
from harness.formats.results.strategy import ScoredStrategy
from harness.report.charts import FOLLOWED, Axis, Chart, Mark, Plot, joined, score_axis
from harness.report.formatting import score, short

MOST_RUNS = 30


def _series(
    caption: str,
    across: Axis,
    metric: MetricRecord,
    series: Mapping[str, Sequence[float | None]],
    ordered: bool = True,
) -> Chart | None:
    """Each strategy's values at 1, 2, 3 and so on, joined only if their order means something."""
    aside = 0 if ordered else 0.12  # so that equal scores do not hide each other
    known = {
        name: [(place + aside * number, v) for place, v in enumerate(values, 1) if v is not None]
        for number, (name, values) in enumerate(series.items(), -(len(series) // 2))
    }
    if not (values := [value for points in known.values() for _, value in points]):
        return None
    plot = Plot(across, score_axis(metric, values))
    marks = [
        mark
        for number, points in reversed(list(enumerate(known.values())))
        for mark in joined(plot, points, f"c{number}")[not ordered :]
    ]
    return Chart(caption, plot, marks, keys=[(f"c{n}", name) for n, name in enumerate(known)])


def fold_metric(results: Results) -> str:
    """The ranking metric, unless it is a total over the folds or some fold has no value of it."""
    run, folds = results.run, results.passed[0].folds
    has_it = all(fold.metrics.get(run.rank_by) is not None for fold in folds)
    return run.rank_by if has_it and run.rank_by != "cost" else "average_precision"


def by_fold(results: Results) -> Chart | None:
    """The leading rows' scores from fold to fold."""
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
    """The leading rows' scores from run to run."""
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


def worth_their_time(results: Results) -> list[ScoredStrategy]:
    """The rows that rank above everything quicker, the best first."""
    worth: list[ScoredStrategy] = []
    for row in results.passed:
        if row.folds[0].before and (not worth or row.seconds < worth[-1].seconds):
            worth.append(row)
    return worth


def speed(results: Results) -> Chart:
    """Each row's score against its time."""
    name, worth = results.run.rank_by, {row.rank for row in worth_their_time(results)}
    fitted = [row for row in results.passed if row.folds[0].before]
    dots = [(max(row.seconds, 1e-3), row.metrics[name]) for row in fitted]
    seconds, scores = zip(*dots, strict=True)
    across = Axis("Seconds a fold", min(seconds) / 3.2, max(seconds) * 3.2, log=True)
    plot = Plot(across, score_axis(results.run.metrics[name], scores))
    marks, labels = [], []
    for row, (x, y) in zip(reversed(fitted), reversed(dots), strict=True):
        style = "dots big c0" if row.rank in worth else "dots grey"
        marks.append(Mark(style, plot.dots([(x, y)]), f"{row.name}: {score(y)} in {short(x)} s"))
        labels += [(x, y, str(row.rank))] * (row.rank in worth)
    return Chart("Score against time", plot, marks, labels=labels)
