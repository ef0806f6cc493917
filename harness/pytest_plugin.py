"""The `harness_scores` fixture. Nothing heavy is imported until a test uses it."""

from collections.abc import Callable
from typing import Any

import pytest


@pytest.fixture
def harness_scores() -> Callable[..., Any]:
    """Score one strategy: `assert harness_scores("smote-lr", "cards.csv").recall >= 0.8`.

    It takes a strategy's class, name or path, then the arguments of `harness.evaluate`, and returns
    that strategy's metrics, as in `Evaluation.ranking`. If the strategy fails or is skipped, so is
    the test.
    """

    def score(strategy: object, data: object = None, y: object = None, **options: Any) -> Any:
        __tracebackhide__ = True
        from harness import evaluate

        evaluation = evaluate(data, y, strategies=[strategy], **{"quiet": True, **options})
        fitted = [entry for entry in evaluation.results["strategies"] if entry["file"]]
        entry, *others = fitted
        if others:
            pytest.fail(f"{strategy} holds several strategies. Name one as file.py::Class.")
        if entry["status"] == "skipped":
            pytest.skip(f"{entry['name']} {entry['error']}")
        if not evaluation.ok:
            reason = evaluation.errors.get(entry["name"]) or "; ".join(evaluation.breaches)
            pytest.fail(f"{entry['name']}: {reason}", pytrace=False)
        return evaluation.ranking.loc[entry["name"]]

    return score
