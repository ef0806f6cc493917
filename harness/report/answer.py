"""The recommendation that opens the page, the terminal's report, the notebook and results.md."""

from collections.abc import Iterator
from dataclasses import dataclass

from harness.description import NOT_REACHED
from harness.formats.results import Results
from harness.formats.results.run import RunRecord
from harness.formats.results.strategy import ScoredStrategy
from harness.formats.results.thresholds import GoalThreshold, ThresholdMetrics
from harness.report.formatting import count, exact, per_day, percent, plural, rate, short
from harness.score.verdict import describe_goal

SPLIT_WORDS = {"time": "time-ordered", "group": "grouped"}
CLEAR_FALL = 0.2  # of the score


@dataclass(frozen=True)
class Answer:
    """What to do, why, and what to expect, as plain text.

    Attributes:
        strategy: The one whose figures to quote: the system in use unless it is clearly beaten,
            and otherwise the leader. None if no strategy has a score.
        threshold: Where to alert and what to expect there; empty if there is no threshold.
        cautions: What could change the decision, such as a cheaper strategy or failures.
    """

    strategy: ScoredStrategy | None
    headline: str
    reason: str
    threshold: str
    cautions: list[str]

    @property
    def sentences(self) -> list[str]:
        """The whole answer, in at most three lines."""
        lines = f"{self.headline}. {self.reason}", self.threshold, " ".join(self.cautions)
        return [line.strip() for line in lines if line]


def answer(results: Results) -> Answer:
    """The recommendation that these results support."""
    if not results.passed:
        return Answer(None, "No strategy has a score", "", "", list(_unscored(results)))
    leader = results.passed[0]
    kept = (each for each in results.passed if each.in_use and (each is leader or each.undecided))
    strategy = next(kept, leader)
    checks = _goal_unmet, _cheaper, _falling, _worse_on_holdout
    return Answer(
        strategy,
        _headline(results.run, strategy),
        _reason(results, strategy),
        _threshold(results.run, strategy),
        [*(text for check in checks for text in check(results, strategy)), *_unscored(results)],
    )


def _beats_chance(strategy: ScoredStrategy) -> bool:
    """Whether its scores or its own alerts clearly do. With few folds, either test is weak."""
    chance = {"roc_auc": 0.5, "mcc": 0.0}
    return any(low > chance[m] for m, (low, _) in strategy.intervals.items() if m in chance)


def _headline(run: RunRecord, strategy: ScoredStrategy) -> str:
    name, chosen = strategy.name, strategy.goals.get(run.goal)
    if strategy.in_use:
        return f"Keep {name}, the system in use"
    if not _beats_chance(strategy):
        return f"Deploy nothing yet: {name} leads, but has not been shown to beat chance"
    if chosen is None or chosen.threshold is not None:
        return f"Deploy {name}"
    if run.goal == "cost":
        return f"Raise no alerts: {name} leads, but doing nothing costs less than any threshold"
    goal = describe_goal(run, run.goal)
    return f"Deploy nothing yet: {name} leads, but no threshold catches a positive with {goal}"


def _reason(results: Results, strategy: ScoredStrategy) -> str:
    rank_by, (leader, *others) = results.run.rank_by, results.passed
    metric = results.run.metrics[rank_by]

    def score(each: ScoredStrategy) -> str:
        return metric.text(each.metrics[rank_by])

    if strategy is not leader:
        return (
            f"{leader.name} ranks first, with {metric.words} {score(leader)} against "
            f"{score(strategy)}, but has not been shown to beat it."
        )
    low, high = map(metric.text, leader.intervals[rank_by])
    text = f"{metric.words} {score(leader)} (95% confidence interval {low} to {high})"
    if not others:
        return f"It is the only strategy with a score: {text}."
    sentences = [f"It leads with {text}."]
    if results.picked and (corrected := metric.text(results.picked.corrected)) != score(leader):
        sentences = [f"It leads with {text}, or {corrected} corrected for selection bias."]
    for each in others:
        if each.in_use:
            sentences.append(f"It clearly beats {each.name}, the system in use ({score(each)}).")
    if close := [each.name for each in others if each.undecided]:
        more = f" and {len(close) - 1} more" * (len(close) > 1)
        sentences.append(f"Its lead over {close[0]}{more} is undecided.")
    elif len(sentences) == 1:
        sentences.append("Every other strategy is clearly behind.")
    return " ".join(sentences)


def alert_level(strategy: ScoredStrategy, chosen: GoalThreshold) -> tuple[str, str]:
    """A threshold's scale and value. The system in use gives only its own score to compare."""
    if strategy.in_use or chosen.probability is None:
        return "score" if strategy.in_use else str(strategy.scale), exact(chosen.threshold)
    return "calibrated probability", rate(chosen.probability)


def _threshold(run: RunRecord, strategy: ScoredStrategy) -> str:
    if (chosen := strategy.goals.get(run.goal)) is None or chosen.threshold is None:
        return ""
    quoted = chosen.quoted
    level = "a {} of {}".format(*alert_level(strategy, chosen))
    daily = "" if quoted.daily_alerts is None else f" ({per_day(quoted.daily_alerts)} a day)"
    figures = (
        f"alerts on {rate(quoted.alert_rate)} of rows{daily}, "
        f"catching {caught(quoted, run.repeats)}"
    )
    start = f"For {describe_goal(run, run.goal)}, alert when {strategy.name} gives {level} or more."
    if not strategy.in_use and not _beats_chance(strategy):
        start = f"If you deploy it all the same: f{start[1:]}"
    if quoted is chosen.counts:
        rows = "rows" if chosen.unstable else "one fold"
        return f"{start} On the {rows} that chose it, which is optimistic: {figures}."
    return f"{start} {'In the weighted population, expect' if run.weight else 'Expect'} {figures}."


def caught(counts: ThresholdMetrics, repeats: int = 1) -> str:
    """The counts at a threshold, to follow "catches"."""
    cost = "" if counts.cost is None else f", at a cost of {short(counts.cost)}"
    return (
        f"{count(counts.tp / repeats)} of {plural((counts.tp + counts.fn) / repeats, 'positive')} "
        f"with {plural(counts.fp / repeats, 'false positive')}{cost}"
    )


def _goal_unmet(results: Results, strategy: ScoredStrategy) -> Iterator[str]:
    run = results.run
    if (chosen := strategy.goals.get(run.goal)) and (nearest := chosen.nearest):
        yield (
            f"No threshold meets {describe_goal(run, run.goal)}: the nearest catches "
            f"{caught(nearest, run.repeats)}."
        )


def _cheaper(results: Results, strategy: ScoredStrategy) -> Iterator[str]:
    if (versus := strategy.vs_cheapest) and versus.distinct:
        cost = strategy.metrics["cost"]
        hint = "" if results.run.rank_by == "cost" else " --rank-by cost ranks by that."
        yield (
            f"{versus.name} is clearly cheaper: it costs {short(cost - versus.difference)}, "
            f"which is {percent(versus.difference / cost, 0)} less.{hint}"
        )


def _falling(results: Results, strategy: ScoredStrategy) -> Iterator[str]:
    """A caution if the score has worsened over time, so that the folds' mean is out of date."""
    name = results.run.rank_by
    metric, found = results.run.metrics[name], (fold.metrics.get(name) for fold in strategy.folds)
    scores = [each for each in found if each is not None]
    if results.run.split != "time" or len(scores) < 4:
        return
    gains = [each if metric.higher_is_better else -each for each in scores]
    clearly = abs(scores[-1] - strategy.metrics[name]) > CLEAR_FALL * abs(strategy.metrics[name])
    if clearly and max(gains[-2:]) < min(gains[:-2]):
        yield (
            f"Its {metric.words} has worsened over time, from {metric.text(scores[0])} in the "
            f"first fold to {metric.text(scores[-1])} in the latest, which is the better guide."
        )


def _worse_on_holdout(results: Results, strategy: ScoredStrategy) -> Iterator[str]:
    """A caution if the holdout's confidence interval lies wholly short of the promised score."""
    name = results.run.rank_by
    metric = results.run.metrics[name]
    for held in results.holdout.strategies if results.holdout else ():
        if held.name == strategy.name and (predicted := held.predicted.get(name)) is not None:
            low, high = held.intervals[name]
            if high < predicted if metric.higher_is_better else low > predicted:
                yield (
                    f"It did clearly worse on the holdout: {metric.words} "
                    f"{metric.text(held.metrics[name])} for an expected {metric.text(predicted)}."
                )


def _unscored(results: Results) -> Iterator[str]:
    """The strategies that might have won, had they been scored."""
    total = len(results.strategies)
    if failed := sum(each.status in ("failed", "timeout") for each in results.strategies):
        yield f"{failed} of {plural(total, 'strategy', 'strategies')} failed."
    if waiting := len(not_reached(results)):
        yield (
            f"--time-limit did not reach {plural(waiting, 'strategy', 'strategies')}; "
            "a rerun goes on from there."
        )


def not_reached(results: Results) -> list[str]:
    """The names of the strategies that `--time-limit` left no time for."""
    return [each.name for each in results.strategies if each.error == NOT_REACHED]


def describe_folds(run: RunRecord) -> str:
    """The folds, and the label delay in force, to follow "cross-validation with"."""
    text = plural(run.folds, f"{SPLIT_WORDS.get(run.split, run.split)} fold")
    if run.repeats > 1:
        text += f", {run.repeats} times (a count is the mean of the repeats)"
    if run.gap:
        return f"{text} and a label delay of {run.gap}"
    return text + " and no label delay (--gap sets one)" * (run.split == "time")


def uncounted(run: RunRecord) -> str:
    """A sentence on the rows that the figures at a threshold leave out, if there are any."""
    folds = [each for each in run.fold_details if not each.counted]
    if not folds:
        return ""
    first, last = folds[0].test_period, folds[-1].test_period
    rows = plural(sum(each.rows for each in folds), "row")
    rows += f", {first[0]} to {last[1]}" if first and last else ""
    if len(folds) > 1:
        return f"The first {len(folds)} folds ({rows}) are left out, as they had little history."
    return f"The first fold ({rows}) is left out, as no earlier fold could choose its threshold."


def holdout_runs(results: Results) -> int:
    """The number of runs with different results that have scored this holdout."""
    fold = results.holdout and results.holdout.fold
    held = [(run.holdout.rows, run.holdout.positives) for run in results.history if run.holdout]
    return max(1, held.count((fold.rows, fold.positives))) if fold else 0
