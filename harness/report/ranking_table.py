"""The columns of the leaderboard's ranking table, in the groups that the page switches between."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

from harness.formats.results import Results
from harness.formats.results.run import RunRecord
from harness.formats.results.strategy import Comparison, ScoredStrategy
from harness.report.charts import Axis, ErrorBar
from harness.report.formatting import (
    NO_VALUE,
    count,
    exact,
    p_value,
    per_day,
    rate,
    score,
    short,
    signed,
)
from harness.score.metrics import shown_metrics

# The page's Accuracy group. Any metric that is neither here nor a main one is in the More group.
ACCURACY_GROUP = "accuracy", "balanced_accuracy", "specificity", "g_mean", "iba", "mcc"


@dataclass(frozen=True)
class TableCell:
    """A cell of the ranking table. `link` is the name of a strategy to link to."""

    text: str = NO_VALUE
    sort_key: float | str = ""
    subtext: str = ""
    css_class: str = ""
    link: str = ""
    error_bar: ErrorBar | None = None


@dataclass(frozen=True)
class TableColumn:
    """A column of the ranking table.

    Attributes:
        group: The position of the page's switch that shows it, or "every".
    """

    group: str
    title: str
    cell: Callable[[ScoredStrategy], TableCell]
    css_class: str = ""


def ranking_columns(results: Results) -> Iterator[TableColumn]:
    """Every column of the ranking table, the ranking metric first."""
    run, passed = results.run, results.passed
    rank_by = run.rank_by
    ends = [end for strategy in passed for end in strategy.intervals[rank_by]]
    axis = Axis.around("", ends or [0], margin=0.03)

    def ranking_cell(strategy: ScoredStrategy) -> TableCell:
        value, interval = strategy.metrics[rank_by], strategy.intervals[rank_by]
        error_bar = ErrorBar.on(axis, value, interval, passed[0].metrics[rank_by])
        return replace(_score_with_interval(rank_by, strategy), error_bar=error_bar)

    titles = {name: metric.title for name, metric in run.metrics.items()}
    yield TableColumn("every", titles.pop(rank_by), ranking_cell, "lead")
    for name in (name for name in shown_metrics(results) if name != rank_by):
        yield TableColumn("scores", titles.pop(name), partial(_score_with_interval, name))
    yield TableColumn("scores", "Against the leader", _against_leader, "versus")
    yield from _threshold_columns(run, passed)
    yield from _tuned_columns(run, passed)
    yield from _resampling_columns(run, passed)
    for name, title in titles.items():
        group = "accuracy" if name in ACCURACY_GROUP else "more"
        yield TableColumn(group, title, partial(_score, name))
    yield TableColumn(
        "more", "Seconds per fold", lambda s: TableCell(f"{s.seconds:,.2f}", s.seconds)
    )


def _score(metric: str, strategy: ScoredStrategy) -> TableCell:
    value = strategy.metrics.get(metric)
    return TableCell() if value is None else TableCell(score(value), value)


def _score_with_interval(metric: str, strategy: ScoredStrategy) -> TableCell:
    interval = " to ".join(map(score, strategy.intervals[metric]))
    return replace(_score(metric, strategy), subtext=interval)


def _against_leader(strategy: ScoredStrategy) -> TableCell:
    if (versus := strategy.vs_leader) is None:
        return TableCell("", 0)
    test = f"{'behind' if versus.distinct else 'undecided'}, {p_value(versus.p_holm)}"
    return TableCell(signed(versus.difference), versus.difference, test)


def _threshold_columns(run: RunRecord, passed: list[ScoredStrategy]) -> Iterator[TableColumn]:
    """The threshold to use, and what to expect of it."""

    def threshold(strategy: ScoredStrategy) -> TableCell:
        chosen = strategy.goals[run.goal]
        if (value := chosen.threshold) is None:
            return TableCell("no alerts")
        if chosen.probability is None:
            return TableCell(exact(value), value, strategy.scale or "")
        own_scale = f"score {exact(value)}"
        return TableCell(rate(chosen.probability), chosen.probability, own_scale)

    def per_repeat(total: float) -> str:
        return count(total / run.repeats)

    def expected(field: str, text: Callable[[float], str], strategy: ScoredStrategy) -> TableCell:
        chosen = strategy.goals[run.goal]  # with no threshold, its counts are those of no alerts
        value = getattr(chosen.counts if chosen.threshold is None else chosen.quoted, field)
        optimistic = chosen.unstable and chosen.threshold is not None
        return TableCell(text(value), value, "optimistic" if optimistic else "")

    if not passed or any(run.goal not in strategy.goals for strategy in passed):
        return
    yield TableColumn("threshold", "Threshold", threshold)
    columns: list[tuple[str, str, Callable[[float], str]]] = [
        ("alert_rate", "Alert rate", rate),
        ("daily_alerts", "Alerts a day", per_day),
        ("tp", "Caught", per_repeat),
        ("fn", "Missed", per_repeat),
        ("fp", "False positives", per_repeat),
        ("cost", "Cost", short),
    ]
    for field, title, text in columns:
        if getattr(passed[0].goals[run.goal].quoted, field) is not None:
            yield TableColumn("threshold", title, partial(expected, field, text))


def _tuned_columns(run: RunRecord, passed: list[ScoredStrategy]) -> Iterator[TableColumn]:
    """What each goal gives, with each fold's threshold tuned on the other folds."""

    def column(title: str, record: str, field: str) -> TableColumn:
        def cell(strategy: ScoredStrategy) -> TableCell:
            if (value := getattr(getattr(strategy, record), field, None)) is None:
                return TableCell()
            return TableCell(short(value) if record == "cost" else score(value), value)

        return TableColumn("tuned", title, cell)

    for name in ("precision", "recall", "f1"):
        yield column(f"{run.metrics[name].title}, tuned for F1", "tuned", name)
    for name in ("recall", "precision"):
        title = f"{run.metrics[name].title}, aiming at precision {exact(run.min_precision)}"
        yield column(title, "at_precision", name)
    if all(strategy.cost for strategy in passed):
        yield column("Cost, own threshold", "cost", "default")
        yield column("Cost, tuned", "cost", "tuned")


def resampling_effect(run: RunRecord, vs_control: Comparison) -> str:
    """Whether resampling "helped" or "hurt", or is "undecided"."""
    low, high = vs_control.interval
    if low <= 0 <= high:
        return "undecided"
    return "helped" if (low > 0) == run.metrics[run.rank_by].higher_is_better else "hurt"


def _resampling_columns(run: RunRecord, passed: list[ScoredStrategy]) -> Iterator[TableColumn]:
    """Each strategy against its control, which is the same model with no sampler."""
    ends = [end for each in passed if each.vs_control for end in each.vs_control.interval]
    if not ends:
        return
    axis = Axis.around("", [0, *ends], margin=0.03)

    def column(title: str, cell: Callable[[Comparison], TableCell], css_class: str) -> TableColumn:
        def compared(strategy: ScoredStrategy) -> TableCell:
            return cell(strategy.vs_control) if strategy.vs_control else TableCell()

        return TableColumn("resampling", title, compared, css_class)

    def difference(versus: Comparison) -> TableCell:
        value, interval = versus.difference, " to ".join(map(signed, versus.interval))
        error_bar = ErrorBar.on(axis, value, versus.interval, 0)
        return TableCell(signed(value), value, interval, error_bar=error_bar)

    def effect(versus: Comparison) -> TableCell:
        word = resampling_effect(run, versus)
        return TableCell(word, word, css_class=f"tag {word}")

    def sampler(strategy: ScoredStrategy) -> TableCell:
        return TableCell(strategy.sampler.label or "none", strategy.sampler.label)

    yield column("Against its control", difference, "")
    yield column("Resampling", effect, "text")
    yield TableColumn("resampling", "Sampler", sampler, "text")
    yield column("Control", lambda c: TableCell(c.name, c.name, link=c.name), "text")
