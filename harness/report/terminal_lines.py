"""The parts of the results as lines of plain text."""

from collections.abc import Sequence

from harness.formats.results import Results
from harness.formats.results.strategy import ScoredStrategy, UnscoredStrategy
from harness.formats.results.thresholds import Interval, ThresholdMetrics
from harness.report.tables import shown_metrics
from harness.score.verdict import goal_words

HEADINGS = {"average_precision": "Avg prec."}
MOST_COLUMNS = 5


def ranking(results: Results, shown: Sequence[ScoredStrategy | UnscoredStrategy]) -> list[str]:
    """A heading, the rows, and how to read them."""
    metrics = shown_metrics(results)
    titles = {name: HEADINGS.get(name, metric.title) for name, metric in metrics.items()}
    widths = {name: max(11, len(title) + 2) for name, title in titles.items()}
    width = max([8, *(len(row.name) for row in shown)])
    lines = [f"  #  {'Strategy':{width}}" + "".join(titles[n].rjust(widths[n]) for n in metrics)]
    for row in shown:
        if isinstance(row, UnscoredStrategy):
            lines.append(f"  -  {row.name:{width}}  {row.status}")
        else:
            scores = "".join(m.text(row.metrics[n]).rjust(widths[n]) for n, m in metrics.items())
            lines.append(
                f"{row.rank:3}  {row.name:{width}}{scores}" + "  undecided" * row.undecided
            )
    lines.append(f"Ranked by {metrics[results.run.rank_by].words}.")
    if any(isinstance(row, ScoredStrategy) and row.undecided for row in shown):
        lines[-1] += " Undecided: not shown to be behind the leader, nor to be as good."
    if kept := len(results.strategies) - len(shown):
        lines.append(f"The page keeps {kept} other row(s).")
    return lines


def _outcome(counts: ThresholdMetrics, repeats: int = 1) -> str:
    tp, fp, positives = (
        f"{count / repeats:,.1f}".removesuffix(".0")
        for count in (counts.tp, counts.fp, counts.tp + counts.fn)
    )
    cost = "" if counts.cost is None else f", at a cost of {counts.cost:,.2f}"
    return f"{tp} of {positives} positives with {fp} false alarms{cost}"


def advice(results: Results) -> list[str]:
    """The leader's threshold, and what it gives."""
    if not results.passed:
        return []
    run, leader = results.run, results.passed[0]
    found, goal = leader.goals[run.goal], goal_words(run, run.goal)
    if found.threshold is None:
        return [f"For {goal}, {leader.name} does best to raise no alert."]
    rows = "the tested rows" if run.fold_details[0].counted else "the folds after the first"
    mean = f", as a mean of {run.repeats} repeats" if run.repeats > 1 else ""
    lines = [
        f"For {goal}, alert when {leader.name} gives a {leader.scale} of {found.threshold!r} or "
        f"more. On {rows}, it catches {_outcome(found.counts, run.repeats)}{mean}."
    ]
    if found.expected:
        expected = _outcome(found.expected, run.repeats)
        lines.append(f"Expect {expected}, as thresholds chosen on other folds gave.")
    if (missed := results.missed_by_all) and missed.strategies > 1:
        lines.append(
            f"Every strategy misses {missed.missed:,} of the {missed.positives:,} positives."
        )
    return lines


def holdout(results: Results) -> list[str]:
    """The holdout's scores, beside what the folds predicted."""
    if (held := results.holdout) is None:
        return []
    name = results.run.rank_by
    metric, period = results.run.metrics[name], held.fold.test_period
    dates = f", from {period[0]} to {period[1]}" if period else ""
    lines = [f"{held.fold.rows:,} rows with {held.fold.positives:,} positives{dates}"]
    for row in held.strategies:
        low, high = map(metric.text, row.intervals[name])
        predicted = f" ({metric.text(row.predicted[name])})" if name in row.predicted else ""
        lines.append(
            f"{row.name}: {metric.words} {metric.text(row.metrics[name])}{predicted}, "
            f"95% interval {low} to {high}; catches {_outcome(row.counts)}"
        )
    return lines + [f"{name}: {reason}" for name, reason in held.failed.items()]


def importances(results: Results, rows: Sequence[ScoredStrategy]) -> list[str]:
    """Each row's most important columns."""
    words = results.run.metrics[results.run.explain_metric].words
    return [
        f"{row.name}, by the fall in {words}: "
        + ", ".join(f"{each.column} {each.drop:.3f}" for each in row.importances[:MOST_COLUMNS])
        for row in rows
        if row.importances
    ]


def _rate(value: float | None, interval: Interval | None) -> str:
    return f"{value:.3f} ({interval[0]:.3f} to {interval[1]:.3f})" if interval else "-"


def segments(results: Results, rows: Sequence[ScoredStrategy]) -> list[str]:
    """For the best of these rows."""
    lines, repeats = [], results.run.repeats
    for row in rows[:1]:
        for table in row.segments:
            cut = "no alerts" if table.threshold is None else f"the threshold {table.threshold!r}"
            lines.append(f"{row.name} by {table.column}, at {cut}:")
            names = [
                f"({table.unnamed:,} other)" if s.name is None else s.name for s in table.segments
            ]
            width = max(map(len, names))
            for name, each in zip(names, table.segments, strict=True):
                positives = (each.counts.tp + each.counts.fn) / repeats
                lines.append(
                    f"  {name:{width}}  {positives:7,.0f} positives"
                    f"  recall {_rate(each.recall, each.recall_interval):22}"
                    f"  precision {_rate(each.precision, each.precision_interval)}"
                )
    return lines


def leak(results: Results, rows: Sequence[ScoredStrategy]) -> list[str]:
    """What resampling before the split would claim, beside the honest scores."""
    names = ("precision", "f1", "average_precision")
    return [
        f"{row.name}: " + ", ".join(f"{n} {claim[n]:.3f} ({row.metrics[n]:.3f})" for n in names)
        for row in rows
        if (claim := (results.leak or {}).get(row.name))
    ]


def durations(rows: Sequence[ScoredStrategy]) -> list[str]:
    """Each row's time over all folds, slowest first."""
    totals = sorted(((row.seconds * len(row.folds), row.name) for row in rows), reverse=True)
    return [f"{seconds:9.2f}s  {name}" for seconds, name in totals]
