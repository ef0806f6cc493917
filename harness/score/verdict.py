"""Summarize the ranking in a few sentences. What to do about it is in harness.report.answer."""

from harness.formats.results import LeaderScore
from harness.formats.results.run import MetricRecord, RunRecord
from harness.formats.results.strategy import ScoredStrategy
from harness.options import Goal


def describe_goal(run: RunRecord, goal: Goal) -> str:
    """What a threshold aims at, to follow "the threshold for"."""
    return {
        "f1": "the best F1",
        "precision": f"a precision of {run.min_precision:g}",
        "fpr": f"a false positive rate of {100 * (run.max_fpr or 0):g}%",
        "budget": f"a budget of {run.daily_alerts:,} alerts a day"
        if run.daily_alerts
        else f"a budget of {run.top_k:,} alerts in all the tested rows",
        "cost": "the least cost",
    }[goal]


def verdict(
    passed: list[ScoredStrategy], name: str, metric: MetricRecord, picked: LeaderScore | None
) -> list[str]:
    """The sentences on the leader and its lead. `name` is the metric that ranks."""
    if not passed:
        return ["No strategy has a score.", "The reason for each is given below."]
    leader, *others = passed
    low, high = map(metric.text, leader.intervals[name])
    score = metric.text(leader.metrics[name])
    sentences = [
        f"{leader.name} ranks first, with {metric.words} {score} "
        f"(95% confidence interval {low} to {high})."
    ]
    if picked and (corrected := metric.text(picked.corrected)) != score:
        sentences.append(
            f"Corrected for selection bias, as it is the best of {picked.among}, "
            f"expect {corrected}."
        )
    close = [other.name for other in others if other.undecided]
    if not others:
        sentences.append("It is the only strategy with a score, so nothing is compared.")
    elif not close:
        sentences.append("Every other strategy is clearly behind it.")
    elif len(close) == 1:
        sentences.append(f"Its lead over {close[0]} is undecided.")
    else:
        some = "each" if len(close) == len(others) else len(close)
        sentences.append(
            f"Its lead over {some} of the {len(others)} others is undecided, and "
            f"{close[0]} is the nearest of those."
        )
    if intervals := [each.vs_control.interval for each in passed if each.vs_control]:
        up, down = sum(low > 0 for low, _ in intervals), sum(high < 0 for _, high in intervals)
        helped, hurt = (up, down) if metric.higher_is_better else (down, up)
        sentences.append(
            f"Against the same model with no resampling, resampling clearly helped in {helped} of "
            f"{len(intervals)} case{'s' * (len(intervals) > 1)} and clearly hurt in {hurt}."
        )
    return sentences
