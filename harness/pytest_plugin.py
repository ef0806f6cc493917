"""The `harness_scores` fixture. Nothing heavy is imported until a test uses it."""

from collections.abc import Callable
from typing import Any

import pytest


@pytest.fixture
def harness_scores() -> Callable[..., Any]:
    """Score one strategy: `assert harness_scores("smote-lr", "cards.csv").recall >= 0.8`.

    It takes a strategy's class, name or path, then the arguments of `harness.evaluate`, and returns
    that strategy's row of the ranking. A strategy that fails, fails the test; one that is skipped,
    skips it.
    """

    def score(strategy: Any, data: Any = None, y: Any = None, **options: Any) -> Any:
        __tracebackhide__ = True
        from harness import evaluate

        evaluation = evaluate(data, y, strategies=[strategy], **{"quiet": True, **options})
        fitted = [row for row in evaluation.results["strategies"] if row["file"]]
        row, *others = fitted
        if others:
            pytest.fail(f"{strategy} holds several strategies. Name one as file.py::Class.")
        if row["status"] == "skipped":
            pytest.skip(f"{row['name']} {row['error']}")
        if not evaluation.ok:
            reason = evaluation.errors.get(row["name"]) or "; ".join(evaluation.breaches)
            pytest.fail(f"{row['name']}: {reason}", pytrace=False)
        return evaluation.ranking.loc[row["name"]]

    return score
