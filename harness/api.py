"""The harness from Python, for scripts and notebooks."""

import os
import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness import session as sessions
from harness.description import Failure
from harness.errors import UsageError
from harness.files import check_overwritable, write_file
from harness.options import Options, TerminalOptions, configured, flag
from harness.session import DatasetRun, Session
from harness.strategy import Strategy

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
        breaches: What the gates `require` and `compare` found wrong.
        errors: The whole error of each strategy that failed. `results` has only what may be
            published.

    Example:
        >>> run = harness.evaluate("cards.csv", strategies=["smote-lr", "baseline-lr"])
        >>> run.ranking, run.write_site(), run.export()
    """

    def __init__(self, result: DatasetRun, breaches: list[str], options: Options) -> None:
        self._result, self._options = result, options
        self.results = result.results.to_json()
        self.data = result.plan.dataset
        self.breaches = breaches
        self.errors = {run.spec.name: run.failure.full_text for run in result.runs if run.failure}

    @property
    def _metrics(self) -> list[str]:
        from harness.score.metrics import shown_metrics

        return list(shown_metrics(self._result.results))

    @cached_property
    def ranking(self) -> "pd.DataFrame":
        """The metrics of each strategy, best first, indexed by name."""
        import pandas as pd

        from harness.report.tables import flat_records

        frame = pd.DataFrame(flat_records(self._result.results)).set_index("strategy")
        return frame.astype({"rank": "Int64", **dict.fromkeys(self._metrics, float)})

    @cached_property
    def scores(self) -> "pd.DataFrame":
        """Each row's fold and label, and its out-of-fold score from each strategy."""
        from harness.report.scores import scores_frame

        return scores_frame(self.data, self._result.oof)

    @property
    def folds(self) -> "list[tuple[Ints, Ints]]":
        """The (train, test) positions, as scikit-learn's `cv` takes them."""
        return [(fold.train, fold.test) for fold in self._result.plan.folds]

    @property
    def ok(self) -> bool:
        """Whether no strategy failed and every gate passed."""
        return not self.breaches and not any(run.failed for run in self._result.runs)

    def write_site(self, out: str | os.PathLike[str] | None = None) -> Path:
        """Write the leaderboard, and return the path of its page."""
        from harness.report.site import Site

        return Site(out or self._options.out).write_leaderboard(self.data, self._result.results)

    def export(
        self,
        strategy: str | type[Strategy] | None = None,
        path: str | os.PathLike[str] | None = None,
        goal: str | None = None,
    ) -> Path:
        """Fit a strategy on all rows, save it for `harness.load_model`, and return the file's path.

        Args:
            strategy: Its name or class. The default is the best ranked.
            path: The default is NAME.model.zip.
            goal: The threshold to save, as for `--goal`.
        """
        from harness.formats.model import MANIFEST, SUFFIX
        from harness.serving.export import export

        name = strategy.name if isinstance(strategy, type) else strategy
        fitted = [run.spec.name for run in self._result.runs]
        name = name or next(each for each in self.ranking.index if each in fitted)
        file = Path(path or f"{Path(name).name}{SUFFIX}")
        check_overwritable(file, MANIFEST.encode(), "`path`")
        options = self._options.updated({"goal": goal or self._options.goal, "scheduler": None})
        with Session([], replace(options, no_cache=True, cache_clear=False)) as session:
            exported = export(self._result, name, options, session.pool.first)
        if isinstance(exported, Failure):
            raise UsageError(f"{name} cannot be exported: {exported.full_text}")
        write_file(file, exported.file.to_bytes())
        return file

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
    data: Any = None, y: Any = None, *, strategies: object = None, **options: Any
) -> Evaluation:
    """Score strategies as `python -m harness` does, but write no site until asked.

    Args:
        data: A path, a DataFrame that holds the target, or features to go with `y`. The default
            is the bundled sample.
        y: The labels, if `data` holds only features.
        strategies: Classes, names or paths. The default is everything that is collected.
        **options: The command line's options, with underscores: `target="Class"`, `k="smote"`.

    Raises:
        UsageError: For a bad option or bad data. A strategy that fails is only marked as failed.
    """
    if unsuited := [name for name in COMMAND_LINE_ONLY if name in options]:
        raise UsageError(f"{flag(unsuited[0])} is for the command line only.")
    if isinstance(y, type) or (isinstance(y, list | tuple) and y and isinstance(y[0], type)):
        raise UsageError("The second argument is the labels. Write strategies=[...].")
    several = isinstance(strategies, Sequence) and not isinstance(strategies, str)
    wanted = [] if strategies is None else [strategies]
    if isinstance(strategies, Sequence) and several:
        wanted = list(strategies)
    if several and not wanted:
        raise UsageError("strategies is empty.")
    given = options.get("metric") or []
    metrics = [given] if callable(given) or isinstance(given, str) else list(given)
    functions = {
        f"YOUR_MODULE:{each.__name__.strip('<>')}": each for each in metrics if callable(each)
    }
    if functions:
        options["metric"] = [*(each for each in metrics if not callable(each)), *functions]
    settings = configured().updated({"all": False, **options})
    with Session(wanted, settings, selected_only=True, functions=functions) as session:
        from harness.report.progress import ProgressBar
        from harness.report.terminal import Terminal
        from harness.run.runner import Progress

        plan = session.plan(_load(data, y, settings))
        gates, progress = session.gates(plan), Progress()
        if not settings.quiet:
            Terminal(settings.only(TerminalOptions)).dataset(
                plan.dataset, plan.dataset.split_reason
            )
            progress = ProgressBar(settings.only(TerminalOptions))
        result = session.score(plan, session.fit(plan, progress), progress)
    for run in result.runs:
        if run.failure and run.failed:
            print(f"{run.spec.name} {run.failure.status}: {run.failure.full_text}", file=sys.stderr)
    breaches = [f"{breach.strategy}: {breach.text}" for breach in gates.breaches(result.results)]
    return Evaluation(result, breaches, settings)


def _load(data: Any, y: Any, options: Options) -> "Dataset":
    return sessions.load(next(iter(options.data), None) if data is None else data, options, y)
