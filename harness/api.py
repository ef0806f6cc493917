"""The harness from Python, for scripts and notebooks."""

import os
import sys
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness.cli import configured
from harness.errors import UsageError
from harness.options import Options, flag
from harness.session import Result, Session

if TYPE_CHECKING:
    import pandas as pd

    from harness.arrays import Ints
    from harness.data.dataset import Dataset

COMMAND_LINE_ONLY = ("collect_only", "junitxml", "save_scores", "durations", "data")


class Evaluation:
    """The results of `evaluate`.

    Attributes:
        results: What results.json holds.
        data: The features `X` and the 0/1 labels `y` that were used.
        breaches: What `require` and `compare` found wrong.
    """

    def __init__(self, result: Result, breaches: list[str]) -> None:
        self._result = result
        self.results = result.results.to_json()
        self.data = result.plan.dataset
        self.breaches = breaches

    @property
    def _metrics(self) -> list[str]:
        from harness.report.tables import shown_metrics

        return list(shown_metrics(self._result.results))

    @cached_property
    def ranking(self) -> "pd.DataFrame":
        """One row for each strategy, best first, indexed by name."""
        import pandas as pd

        from harness.report.tables import flat_rows

        frame = pd.DataFrame(flat_rows(self._result.results)).set_index("strategy")
        return frame.astype({"rank": "Int64", **dict.fromkeys(self._metrics, float)})

    @cached_property
    def scores(self) -> "pd.DataFrame":
        """Each row's fold and label, and its out-of-fold score from each strategy."""
        from harness.report.scores import scores_frame

        return scores_frame(self._result.plan, self._result.rows)

    @property
    def folds(self) -> "list[tuple[Ints, Ints]]":
        """The (train, test) positions, as scikit-learn's `cv` takes them."""
        return [(fold.train, fold.test) for fold in self._result.plan.folds]

    @property
    def ok(self) -> bool:
        """Whether no strategy failed and every gate held."""
        return not self.breaches and not any(row.failed for row in self._result.rows)

    def write_site(self, out: str | os.PathLike[str] | None = None) -> Path:
        """Write the leaderboard, and return the path of its page."""
        from harness.report.site import Site

        return Site(out or self._result.plan.options.out).write_board(
            self.data, self._result.results
        )

    def __repr__(self) -> str:
        table = self.ranking[["status", *self._metrics]].round(3).to_string()
        return "\n".join([*self.results["verdict"], table, *self.breaches])

    def _repr_html_(self) -> str:
        from harness.report.pages import notebook_view

        return notebook_view(self._result.results, self.breaches)


def load(data: Any = None, y: Any = None, **options: Any) -> "Dataset":
    """Read and check data as a run would. The result's `X` and `y` suit `Strategy.pipeline()`."""
    return _load(data, y, configured().updated(options))


def evaluate(
    data: Any = None, y: Any = None, *, strategies: Any = None, **options: Any
) -> Evaluation:
    """Score strategies as `python -m harness` does, but write no site until asked.

    Args:
        data: A path, a DataFrame that holds the target, or features to go with `y`. The default
            is the bundled sample.
        y: The labels, if `data` holds only features.
        strategies: Classes, names or paths. The default is everything that is collected.
        **options: The command line's options, with underscores: `target="Class"`, `k="smote"`.

    Raises:
        UsageError: For a bad option or bad data. A strategy that fails only gets a failed row.
    """
    if unsuited := [name for name in COMMAND_LINE_ONLY if name in options]:
        raise UsageError(f"{flag(unsuited[0])} is for the command line only.")
    if isinstance(y, type) or (isinstance(y, list | tuple) and y and isinstance(y[0], type)):
        raise UsageError("The second argument is the labels. Write strategies=[...].")
    several = isinstance(strategies, Sequence) and not isinstance(strategies, str)
    wanted = list(strategies) if several else [] if strategies is None else [strategies]
    if several and not wanted:
        raise UsageError("strategies is empty.")
    settings = configured().updated({"all": False, **options})
    with Session(wanted, settings, only_selected=True) as session:
        from harness.report.progress import ProgressBar, ProgressSettings
        from harness.report.terminal import Terminal, TerminalSettings
        from harness.run.runner import Progress

        plan = session.plan(_load(data, y, settings))
        gates = session.gates(plan)
        if not settings.quiet:
            Terminal(settings.only(TerminalSettings)).dataset(plan.dataset)
        result = session.run(
            plan, Progress() if settings.quiet else ProgressBar(settings.only(ProgressSettings))
        )
    for row in result.rows:
        if row.failure and row.failed:
            print(f"{row.spec.name} {row.failure.status}: {row.failure.message}", file=sys.stderr)
    return Evaluation(result, [f"{b.strategy}: {b.text}" for b in gates.breaches(result.results)])


def _load(data: Any, y: Any, options: Options) -> "Dataset":
    from harness.read.sources import load_dataset

    return load_dataset(next(iter(options.data), None) if data is None else data, options, y)
