"""The columns of the ranking table, in the sets that the page switches between."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from harness.formats.results import MAIN_METRICS, Results
from harness.formats.results_run import RunRecord
from harness.formats.results_strategy import Comparison, Passed
from harness.formats.results_thresholds import Tally
from harness.report.charts import Axis, Whisker
from harness.report.numbers import NO_VALUE, count, exact, score, short, signed

RATES = "accuracy", "balanced_accuracy", "specificity", "g_mean", "iba", "mcc"


@dataclass(frozen=True)
class Cell:
    """`value` sorts it, `under` is its small print, and `link` names a strategy."""

    text: str = NO_VALUE
    value: float | str = ""
    under: str = ""
    style: str = ""
    link: str = ""
    whisker: Whisker | None = None


@dataclass(frozen=True)
class Column:
    """`group` is its set; the ranking metric is in every set. `shows` names a threshold's part."""

    group: str
    title: str
    cell: Callable[[Passed], Cell]
    style: str = ""
    shows: str = ""


def columns_of(results: Results) -> list[Column]:
    """Every column of the ranking table, the ranking metric first."""
    run, passed = results.run, results.passed
    metric = run.rank_by
    ends = [end for row in passed for end in row.intervals[metric]]
    axis = Axis.around("", ends or [0], room=0.03)

    def lead(row: Passed) -> Cell:
        best, plain = passed[0].metrics[metric], _metric(metric, row)
        whisker = Whisker.on(axis, row.metrics[metric], row.intervals[metric], best)
        return Cell(plain.text, plain.value, plain.under, whisker=whisker)

    others = [name for name in run.metrics if name != metric]
    main = [name for name in MAIN_METRICS if name != metric]
    return [
        Column("every", run.metrics[metric].title, lead, "lead"),
        *(Column("scores", run.metrics[name].title, partial(_metric, name)) for name in main),
        Column("scores", "Against the leader", _against_leader, "wide-only"),
        *_threshold_columns(run, passed),
        *_resampling_columns(run, passed),
        *(
            Column(
                "rates" if name in RATES else "more", run.metrics[name].title, partial(_bare, name)
            )
            for name in others
            if name not in main
        ),
        Column("more", "Seconds a fold", lambda row: Cell(f"{row.seconds:,.2f}", row.seconds)),
    ]


def _bare(name: str, row: Passed) -> Cell:
    return Cell(score(row.metrics[name]), row.metrics[name]) if name in row.metrics else Cell()


def _metric(name: str, row: Passed) -> Cell:
    low, high = row.intervals[name]
    return Cell(score(row.metrics[name]), row.metrics[name], f"{score(low)} to {score(high)}")


def _against_leader(row: Passed) -> Cell:
    if (versus := row.vs_leader) is None:
        return Cell("", 0)
    p = "p < 0.001" if versus.p_holm < 0.001 else f"p = {versus.p_holm:.3f}"
    word = "behind" if versus.distinct else "undecided"
    return Cell(signed(versus.difference), versus.difference, f"{word}, {p}")


def _threshold_columns(run: RunRecord, passed: list[Passed]) -> Iterator[Column]:
    """The threshold to use with its exact counts; then what each goal gives on other folds."""

    def threshold(row: Passed) -> Cell:
        if (value := row.goals[run.goal].threshold) is None:
            return Cell("no alerts")
        return Cell(exact(value), value, row.scale or "", "threshold")

    def counted(part: str, row: Passed) -> Cell:
        value = getattr(row.goals[run.goal].counts, part)
        return Cell(short(value) if part == "cost" else count(value / run.repeats), value)

    def rate(pick: Callable[[Passed], Tally | None], part: str, row: Passed) -> Cell:
        value = getattr(pick(row), part, None)
        return Cell() if value is None else Cell(score(value), value)

    priced = all(row.cost for row in passed)
    if all(run.goal in row.goals for row in passed):
        yield Column("threshold", "Alert from", threshold, shows="threshold")
        parts = {"tp": "Caught", "fn": "Missed", "fp": "False alarms"}
        for part, title in (parts | ({"cost": "Cost at this threshold"} if priced else {})).items():
            yield Column("threshold", title, partial(counted, part), shows=part)
    for part, title in {"precision": "Precision", "recall": "Recall", "f1": "F1"}.items():
        yield Column("tuned", f"{title}, tuned for F1", partial(rate, lambda r: r.tuned, part))
    for part in ("recall", "precision"):
        title = f"{part.capitalize()}, aiming at precision {exact(run.min_precision)}"
        yield Column("tuned", title, partial(rate, lambda row: row.at_precision, part))
    if priced:
        for part, title in {"default": "Cost, own threshold", "tuned": "Cost, tuned"}.items():
            yield Column("tuned", title, partial(_cost, part))


def _cost(part: str, row: Passed) -> Cell:
    return Cell(short(value := getattr(row.cost, part)), value)


def effect(run: RunRecord, versus: Comparison) -> str:
    """Whether resampling "helped" or "hurt", or is "undecided"."""
    low, high = versus.interval
    if low <= 0 <= high:
        return "undecided"
    return "helped" if (low > 0) == run.metrics[run.rank_by].higher_is_better else "hurt"


def _resampling_columns(run: RunRecord, passed: list[Passed]) -> Iterator[Column]:
    ends = [end for row in passed if row.vs_control for end in row.vs_control.interval]
    if not ends:
        return
    axis = Axis.around("", [0, *ends], room=0.03)

    def difference(row: Passed) -> Cell:
        if (versus := row.vs_control) is None:
            return Cell()
        whisker = Whisker.on(axis, versus.difference, versus.interval, 0)
        interval = " to ".join(map(signed, versus.interval))
        return Cell(signed(versus.difference), versus.difference, interval, whisker=whisker)

    def verdict(row: Passed) -> Cell:
        word = effect(run, row.vs_control) if row.vs_control else ""
        return Cell(word, word, style=f"tag {word}") if word else Cell()

    def control(row: Passed) -> Cell:
        name = row.vs_control.name if row.vs_control else ""
        return Cell(name, name, link=name) if name else Cell()

    def sampler(row: Passed) -> Cell:
        return Cell(row.sampler.label or "none", row.sampler.label)

    yield Column("resampling", "Against its control", difference)
    yield Column("resampling", "Resampling", verdict, "text")
    yield Column("resampling", "Sampler", sampler, "text")
    yield Column("resampling", "Control", control, "text")
