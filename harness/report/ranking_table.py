"""The columns of the ranking table, in the sets that the page switches between."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from harness.formats.results import MAIN_METRICS, Results
from harness.formats.results.run import RunRecord
from harness.formats.results.strategy import Comparison, ScoredStrategy
from harness.formats.results.thresholds import ThresholdMetrics
from harness.report.charts import Axis, Whisker
from harness.report.formatting import NO_VALUE, count, exact, score, short, signed

RATES = "accuracy", "balanced_accuracy", "specificity", "g_mean", "iba", "mcc"


@dataclass(frozen=True)
class TableCell:
    """`value` sorts it, `under` is its small print, and `link` names a strategy."""

    text: str = NO_VALUE
    value: float | str = ""
    under: str = ""
    style: str = ""
    link: str = ""
    whisker: Whisker | None = None


@dataclass(frozen=True)
class TableColumn:
    """`group` is its set; the ranking metric is in every set. `shows` names a threshold's part."""

    group: str
    title: str
    cell: Callable[[ScoredStrategy], TableCell]
    style: str = ""
    shows: str = ""


def columns_of(results: Results) -> list[TableColumn]:
    """Every column of the ranking table, the ranking metric first."""
    run, passed = results.run, results.passed
    metric = run.rank_by
    ends = [end for row in passed for end in row.intervals[metric]]
    axis = Axis.around("", ends or [0], room=0.03)

    def lead(row: ScoredStrategy) -> TableCell:
        best, plain = passed[0].metrics[metric], _metric(metric, row)
        whisker = Whisker.on(axis, row.metrics[metric], row.intervals[metric], best)
        return TableCell(plain.text, plain.value, plain.under, whisker=whisker)

    others = [name for name in run.metrics if name != metric]
    main = [name for name in MAIN_METRICS if name != metric]
    return [
        TableColumn("every", run.metrics[metric].title, lead, "lead"),
        *(TableColumn("scores", run.metrics[name].title, partial(_metric, name)) for name in main),
        TableColumn("scores", "Against the leader", _against_leader, "wide-only"),
        *_threshold_columns(run, passed),
        *_resampling_columns(run, passed),
        *(
            TableColumn(
                "rates" if name in RATES else "more", run.metrics[name].title, partial(_bare, name)
            )
            for name in others
            if name not in main
        ),
        TableColumn(
            "more", "Seconds a fold", lambda row: TableCell(f"{row.seconds:,.2f}", row.seconds)
        ),
    ]


def _bare(name: str, row: ScoredStrategy) -> TableCell:
    return (
        TableCell(score(row.metrics[name]), row.metrics[name])
        if name in row.metrics
        else TableCell()
    )


def _metric(name: str, row: ScoredStrategy) -> TableCell:
    low, high = row.intervals[name]
    return TableCell(score(row.metrics[name]), row.metrics[name], f"{score(low)} to {score(high)}")


def _against_leader(row: ScoredStrategy) -> TableCell:
    if (versus := row.vs_leader) is None:
        return TableCell("", 0)
    p = "p < 0.001" if versus.p_holm < 0.001 else f"p = {versus.p_holm:.3f}"
    word = "behind" if versus.distinct else "undecided"
    return TableCell(signed(versus.difference), versus.difference, f"{word}, {p}")


def _threshold_columns(run: RunRecord, passed: list[ScoredStrategy]) -> Iterator[TableColumn]:
    """The threshold to use with its exact counts; then what each goal gives on other folds."""

    def threshold(row: ScoredStrategy) -> TableCell:
        if (value := row.goals[run.goal].threshold) is None:
            return TableCell("no alerts")
        return TableCell(exact(value), value, row.scale or "", "threshold")

    def counted(part: str, row: ScoredStrategy) -> TableCell:
        value = getattr(row.goals[run.goal].counts, part)
        return TableCell(short(value) if part == "cost" else count(value / run.repeats), value)

    def rate(
        pick: Callable[[ScoredStrategy], ThresholdMetrics | None], part: str, row: ScoredStrategy
    ) -> TableCell:
        value = getattr(pick(row), part, None)
        return TableCell() if value is None else TableCell(score(value), value)

    priced = all(row.cost for row in passed)
    if all(run.goal in row.goals for row in passed):
        yield TableColumn("threshold", "Alert from", threshold, shows="threshold")
        parts = {"tp": "Caught", "fn": "Missed", "fp": "False alarms"}
        for part, title in (parts | ({"cost": "Cost at this threshold"} if priced else {})).items():
            yield TableColumn("threshold", title, partial(counted, part), shows=part)
    for part, title in {"precision": "Precision", "recall": "Recall", "f1": "F1"}.items():
        yield TableColumn("tuned", f"{title}, tuned for F1", partial(rate, lambda r: r.tuned, part))
    for part in ("recall", "precision"):
        title = f"{part.capitalize()}, aiming at precision {exact(run.min_precision)}"
        yield TableColumn("tuned", title, partial(rate, lambda row: row.at_precision, part))
    if priced:
        for part, title in {"default": "Cost, own threshold", "tuned": "Cost, tuned"}.items():
            yield TableColumn("tuned", title, partial(_cost, part))


def _cost(part: str, row: ScoredStrategy) -> TableCell:
    return TableCell(short(value := getattr(row.cost, part)), value)


def effect(run: RunRecord, versus: Comparison) -> str:
    """Whether resampling "helped" or "hurt", or is "undecided"."""
    low, high = versus.interval
    if low <= 0 <= high:
        return "undecided"
    return "helped" if (low > 0) == run.metrics[run.rank_by].higher_is_better else "hurt"


def _resampling_columns(run: RunRecord, passed: list[ScoredStrategy]) -> Iterator[TableColumn]:
    ends = [end for row in passed if row.vs_control for end in row.vs_control.interval]
    if not ends:
        return
    axis = Axis.around("", [0, *ends], room=0.03)

    def difference(row: ScoredStrategy) -> TableCell:
        if (versus := row.vs_control) is None:
            return TableCell()
        whisker = Whisker.on(axis, versus.difference, versus.interval, 0)
        interval = " to ".join(map(signed, versus.interval))
        return TableCell(signed(versus.difference), versus.difference, interval, whisker=whisker)

    def verdict(row: ScoredStrategy) -> TableCell:
        word = effect(run, row.vs_control) if row.vs_control else ""
        return TableCell(word, word, style=f"tag {word}") if word else TableCell()

    def control(row: ScoredStrategy) -> TableCell:
        name = row.vs_control.name if row.vs_control else ""
        return TableCell(name, name, link=name) if name else TableCell()

    def sampler(row: ScoredStrategy) -> TableCell:
        return TableCell(row.sampler.label or "none", row.sampler.label)

    yield TableColumn("resampling", "Against its control", difference)
    yield TableColumn("resampling", "Resampling", verdict, "text")
    yield TableColumn("resampling", "Sampler", sampler, "text")
    yield TableColumn("resampling", "Control", control, "text")
