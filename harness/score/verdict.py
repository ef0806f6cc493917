"""The two or three sentences that open a page."""

from typing import Any

from harness.options import METRICS


def in_words(metric: str) -> str:
    title = METRICS[metric]
    return title if title[:2].isupper() else title.lower()


def verdict(passed: list[dict[str, Any]], metric: str) -> list[str]:
    if not passed:
        return ["No strategy has a score.", "Each row below gives its reason."]
    leader, *others = passed
    low, high = leader["intervals"][metric]
    sentences = [
        f"{leader['name']} ranks first, with {in_words(metric)} {leader['metrics'][metric]:.3f} "
        f"(95% interval {low:.3f} to {high:.3f})."
    ]
    close = [other["name"] for other in others if not other["vs_leader"]["distinct"]]
    if not others:
        sentences.append("It is the only strategy with a score, so nothing is compared.")
    elif not close:
        sentences.append("Its lead over every other strategy is beyond the noise between folds.")
    elif len(close) == 1:
        sentences.append(f"These folds cannot tell it from {close[0]}.")
    else:
        sentences.append(
            f"These folds cannot tell it from {len(close)} of the {len(others)} others, of which "
            f"{close[0]} is the nearest."
        )
    if intervals := [row["vs_control"]["interval"] for row in passed if row["vs_control"]]:
        helped, hurt = sum(low > 0 for low, _ in intervals), sum(high < 0 for _, high in intervals)
        sentences.append(
            f"Against the same model with no resampling, resampling clearly helped in {helped} of "
            f"{len(intervals)} case{'s' * (len(intervals) > 1)} and clearly hurt in {hurt}."
        )
    return sentences
