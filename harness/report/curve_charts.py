"""Charts of one strategy's curves, and of several laid over each other."""

from collections.abc import Iterator

from harness.formats.results import Results
from harness.formats.results.run import RunRecord
from harness.formats.results.strategy import ScoredStrategy
from harness.report.charts import FOLLOWED, Axis, Chart, Mark, Plot, joined, score_axis

COLOURS = 7
PRECISION_RECALL = Plot(Axis("Recall"), Axis("Precision"))
ROC = Plot(Axis("False-alarm rate"), Axis("Recall"))
CALIBRATION = Plot(Axis("Probability given"), Axis("Share that were positive"))
DIAGONAL = Mark("chance", ROC.line([(0, 0), (1, 1)]))


def _curves(results: Results, precision_recall: list[Mark], roc: list[Mark]) -> list[Chart]:
    rate = results.dataset.positives / max(results.dataset.rows, 1)
    chance = Mark("chance", PRECISION_RECALL.line([(0, rate), (1, rate)]))
    return [
        Chart("Precision and recall", PRECISION_RECALL, [chance, *precision_recall]),
        Chart("ROC", ROC, [DIAGONAL, *roc]),
    ]


def overlays(results: Results) -> list[Chart]:
    """Every row's curves, of which the page shows the ticked ones."""

    def mark(row: ScoredStrategy, path: str) -> Mark:
        style = f"line c{(row.rank - 1) % COLOURS}" + " off" * (row.rank > FOLLOWED)
        return Mark(style, path, row.name, rank=row.rank)

    return _curves(
        results,
        [mark(row, PRECISION_RECALL.line(row.curves.precision_recall)) for row in results.passed],
        [mark(row, ROC.line(row.curves.roc)) for row in results.passed],
    )


def of_row(results: Results, row: ScoredStrategy) -> Iterator[Chart]:
    """The charts that open with a row."""
    yield from _curves(
        results,
        [Mark("line c0", PRECISION_RECALL.line(row.curves.precision_recall))],
        [Mark("line c0", ROC.line(row.curves.roc))],
    )
    if row.calibration:
        marks = joined(CALIBRATION, row.calibration.points, "c0")
        yield Chart("Calibration", CALIBRATION, [DIAGONAL, *marks])
    if losses := [(step, loss) for step, loss in row.curves.loss or () if loss is not None]:
        steps, values = zip(*losses, strict=True)
        plot = Plot(Axis("Epoch or step", 0, max(steps)), Axis.around("Loss", [0, *values], 0))
        marks = joined(plot, losses, "c0")[: 1 if len(losses) > 1 else 2]
        yield Chart("Training loss, first fold", plot, marks)
    if row.curves.learning:
        yield learning(results.run, row, "Learning curve")


def learning(run: RunRecord, row: ScoredStrategy, caption: str) -> Chart:
    """A row's training and validation scores against its number of rows."""
    points, metric = row.curves.learning or [], run.metrics[run.curve_metric]
    sides = {
        "c1": [(point.rows, *point.training) for point in points],
        "c0": [(point.rows, *point.validation) for point in points],
    }
    ends = [mean + sd * sign for side in sides.values() for _, mean, sd in side for sign in (-1, 1)]
    plot = Plot(Axis("Training rows", 0, points[-1].rows * 1.06), score_axis(metric, ends, 0.3))
    marks = []
    for colour, side in sides.items():
        outline = [(n, mean + sd) for n, mean, sd in side]
        outline += [(n, mean - sd) for n, mean, sd in reversed(side)]
        marks.append(Mark(f"band {colour}", plot.line(outline)))
        marks += joined(plot, [(n, mean) for n, mean, _ in side], colour)
    return Chart(caption, plot, marks, keys=[("c1", "training"), ("c0", "validation")])
