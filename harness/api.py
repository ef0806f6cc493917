"""The harness from Python, for scripts and notebooks."""

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast, overload

from harness import session as sessions
from harness.description import Failure
from harness.errors import UsageError, did_you_mean
from harness.files import check_overwritable, write_file
from harness.options import Options, TerminalOptions, configured, flag
from harness.session import DatasetRun, Session
from harness.strategy import Strategy

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

    from harness.arrays import Ints
    from harness.data.dataset import Dataset
    from harness.report.charts import ChartsByKind
    from harness.report.front import OverallRanking

COMMAND_LINE_ONLY = ("collect_only", "junitxml", "save_scores", "durations", "data")


@dataclass(frozen=True)
class _DataSource:
    """Where an evaluation's data came from, which is all that it keeps once the data is freed."""

    name: str
    origin: str | None
    digest: str


class Evaluation:
    """The results of `evaluate`.

    Attributes:
        results: What results.json holds.
        breaches: What the gates `require` and `compare` found wrong.
        errors: The whole error of each strategy that failed. `results` has only what may be
            published.

    Example:
        >>> run = harness.evaluate("cards.csv", strategies=["smote-lr", "baseline-lr"])
        >>> run.ranking, run.write_site(), run.export()
    """

    def __init__(
        self,
        result: DatasetRun,
        breaches: list[str],
        options: Options,
        session: Callable[..., Session],
    ) -> None:
        dataset = result.plan.dataset
        self._options, self._session = options, session
        self._results, self._folds = result.results, result.plan.folds
        self._source = _DataSource(dataset.name, dataset.origin, dataset.digest)
        self._specs = [run.spec for run in result.runs]
        self._failed = any(run.failed for run in result.runs)
        self._kept_run: DatasetRun | None = result
        self._data: Dataset | None = dataset
        self.results = result.results.to_json()
        self.breaches = breaches
        self.errors = {run.spec.name: run.failure.full_text for run in result.runs if run.failure}

    @property
    def data(self) -> "Dataset":
        """The features `X` and the 0/1 labels `y` that were used."""
        if self._data is None:
            with self._session(self._options) as session:
                dataset = session.load(self._source.origin)
            if dataset.digest != self._source.digest:
                raise UsageError(f"{self._source.origin} has changed. Evaluate it again.")
            self._data = dataset
        return self._data

    @property
    def _run(self) -> DatasetRun:
        """The fits and predictions. Once freed they come from the cache, or are made again."""
        if self._kept_run is None:
            dataset = self.data
            with self._session(self._options) as session:
                self._kept_run, _ = _cross_validate(session, dataset, quiet=True)
        return self._kept_run

    def _free_data(self) -> None:
        """Let go of a file's rows and their predictions, which can be had again."""
        if self._source.origin is not None:
            self._kept_run = self._data = None

    @property
    def _metrics(self) -> list[str]:
        from harness.score.metrics import shown_metrics

        return list(shown_metrics(self._results))

    @cached_property
    def ranking(self) -> "pd.DataFrame":
        """The metrics of each strategy, best first, indexed by name."""
        import pandas as pd

        from harness.report.tables import flat_records

        frame = pd.DataFrame(flat_records(self._results)).set_index("strategy")
        return frame.astype({"rank": "Int64", **dict.fromkeys(self._metrics, float)})

    @cached_property
    def scores(self) -> "pd.DataFrame":
        """Each row's fold and label, and its out-of-fold score from each strategy."""
        from harness.report.scores import scores_frame

        return scores_frame(self.data, self._run.oof)

    @property
    def folds(self) -> "list[tuple[Ints, Ints]]":
        """The (train, test) positions, as scikit-learn's `cv` takes them."""
        return [(fold.train, fold.test) for fold in self._folds]

    @property
    def ok(self) -> bool:
        """Whether no strategy failed and every gate passed."""
        return not self.breaches and not self._failed

    def write_site(self, out: str | os.PathLike[str] | None = None) -> Path:
        """Write the leaderboard, and return the path of its page."""
        from harness.report.site import Site

        return Site(out or self._options.out).write_leaderboard(self._source, self._results)

    def plot(self, kind: str, ax: "Axes | None" = None) -> "Axes":
        """Draw one chart with matplotlib, and return its axes.

        Args:
            kind: Such as "ranking", "roc", "precision_recall" or "confusion_matrix". Add a slash
                and a name to choose the strategy or column: "confusion_matrix/smote-lr".
                docs/figures.md lists the kinds.
            ax: The axes to draw on. The default is a new pyplot figure.
        """
        from harness.report import figure_drawing, figures

        kind, _, name = kind.partition("/")
        if kind in figures.FITTED_KINDS:
            found = self._explore_charts(fit=True)
        elif kind in figures.EXPLORE_KINDS:
            found = self._unfitted_charts
        else:
            names = [name] if name else []
            figures.check_strategies(names, [self._results])
            found = figures.leaderboard_figures(self._results, names)
        return figure_drawing.plot(figures.one_figure(found, kind, name), ax)

    @cached_property
    def _unfitted_charts(self) -> "ChartsByKind":
        return self._explore_charts(fit=False)

    def _explore_charts(self, fit: bool) -> "ChartsByKind":
        """The explore page's charts, with the strategies' decision regions only if `fit`."""
        from harness.report.explore.page import page_values, plane
        from harness.report.explore.profile import profile

        seed, fits = self._options.seed, []
        points, y, box = plane(profiled := profile(self.data, seed), seed)
        if fit:
            with self._session(self._options) as session:
                fits = session.decision_regions(session.collection.selected, points, y, box)
        return cast(
            "ChartsByKind", page_values(self.data, profiled, seed, box, lambda: fits)["figures"]
        )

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
        fitted = [spec.name for spec in self._specs]
        name = name or next(each for each in self.ranking.index if each in fitted)
        file = Path(path or f"{Path(name).name}{SUFFIX}")
        check_overwritable(file, MANIFEST.encode(), "`path`")
        options = self._options.updated({"goal": goal or self._options.goal, "scheduler": None})
        result = self._run
        with Session([], replace(options, no_cache=True, cache_clear=False)) as session:
            exported = export(result, name, options, session.pool.first)
        if isinstance(exported, Failure):
            raise UsageError(f"{name} cannot be exported: {exported.full_text}")
        write_file(file, exported.file.to_bytes())
        return file

    def __repr__(self) -> str:
        from harness.report.answer import answer

        table = self.ranking[["status", *self._metrics]].round(3).to_string()
        return "\n".join([*answer(self._results).sentences, table, *self.breaches])

    def _repr_html_(self) -> str:
        from harness.report.pages import notebook_view

        return notebook_view(self._results, self.breaches)


class Evaluations(Sequence[Evaluation]):
    """The results of `evaluate` on several data sets: an `Evaluation` of each, by position or name.

    Attributes:
        names: Each data set's name.
        skipped: The error of each data set that could not be run, and so has no `Evaluation`.

    Example:
        >>> runs = harness.evaluate("sets/*.csv", strategies=["smote-lr", "baseline-lr"])
        >>> runs.table, runs["yeast"].ranking, runs.plot(), runs.write_site()
    """

    def __init__(self, by_name: Mapping[str, Evaluation], skipped: dict[str, str]) -> None:
        self._by_name, self.names, self.skipped = by_name, list(by_name), skipped

    def __len__(self) -> int:
        return len(self.names)

    @overload
    def __getitem__(self, key: int | str) -> Evaluation: ...
    @overload
    def __getitem__(self, key: slice) -> list[Evaluation]: ...
    def __getitem__(self, key: int | str | slice) -> Evaluation | list[Evaluation]:
        if not isinstance(key, str):
            return list(self._by_name.values())[key]
        if key not in self._by_name:
            raise KeyError(f"No data set is named {key!r}. {did_you_mean(key, self.names)}")
        return self._by_name[key]

    @property
    def ok(self) -> bool:
        """Whether every data set was run, no strategy failed and every gate passed."""
        return not self.skipped and all(each.ok for each in self)

    @cached_property
    def _overall(self) -> "OverallRanking":
        from harness.report.front import overall_ranking

        overall = overall_ranking({name: self[name]._results for name in reversed(self.names)})
        if overall is None:
            raise UsageError("Mean ranks need two different data sets that share two strategies.")
        return overall

    @cached_property
    def table(self) -> "pd.DataFrame":
        """The metric that ranks, with a row for each data set and a column for each strategy."""
        import pandas as pd

        rows = {name: self[name].ranking[self[name]._results.run.rank_by] for name in self.names}
        return pd.DataFrame(rows).T.rename_axis("data set")

    @cached_property
    def ranking(self) -> "pd.DataFrame":
        """Each strategy's mean rank, best first, and its record against its control."""
        import pandas as pd

        ranks = pd.Series(dict(self._overall.mean_ranks.ranks), name="mean_rank")
        records = {name: vars(each) for name, each in self._overall.records.items()}
        frame = pd.DataFrame.from_dict(records, orient="index").convert_dtypes()
        return ranks.to_frame().join(frame).rename_axis("strategy")

    def plot(self, kind: str = "critical_difference", ax: "Axes | None" = None) -> "Axes":
        """Draw the critical-difference diagram with matplotlib, and return its axes."""
        from harness.report import figure_drawing

        if kind not in ("critical_difference", "ranking"):
            raise UsageError(
                f"Several data sets have the chart 'critical_difference'. For {kind!r}, choose one "
                f"of them, as in runs[0].plot({kind!r})."
            )
        return figure_drawing.plot(self._overall.chart(), ax)

    def write_site(self, out: str | os.PathLike[str] | None = None) -> Path:
        """Write every leaderboard in one site, and return the path of its front page."""
        from harness.report.site import Site

        pages = [each.write_site(out) for each in self]
        site = Site(pages[0].parent.parent)
        site.write_skipped(self.skipped)
        return site.root / "index.html"

    def __repr__(self) -> str:
        skipped = (f"{name} was not run: {error}" for name, error in self.skipped.items())
        return "\n".join([self.table.round(3).to_string(), *skipped])


def load(data: Any = None, y: Any = None, **options: Any) -> "Dataset":
    """Read and check data as a run would. The result's `X` and `y` suit `Strategy.pipeline()`."""
    settings = configured().updated(options)
    given = next(iter(settings.data), None) if data is None else data
    if isinstance(given, str | os.PathLike):
        given, *others = sessions.data_files(os.fspath(given))
        if others:
            raise UsageError(f"load reads one data set, but the pattern matches {len(others) + 1}.")
    return sessions.load(given, settings, y)


@overload
def evaluate(
    data: "list[str] | list[Path] | list[pd.DataFrame]",
    *,
    strategies: object = None,
    **options: Any,
) -> Evaluations: ...
@overload
def evaluate(
    data: Any = None, y: Any = None, *, strategies: object = None, **options: Any
) -> Evaluation: ...
def evaluate(
    data: Any = None, y: Any = None, *, strategies: object = None, **options: Any
) -> Evaluation | Evaluations:
    """Score strategies as `python -m harness` does, but write no site until asked.

    Args:
        data: A path, a DataFrame that holds the target, or features to go with `y`. The default
            is the bundled sample. A list of paths and DataFrames, or a pattern such as
            "sets/*.csv", gives `Evaluations`.
        y: The labels, if `data` holds only features.
        strategies: Classes, names or paths. The default is everything that is collected.
        **options: The command line's options, with underscores: `target="Class"`, `k="smote"`.

    Raises:
        UsageError: For a bad option or bad data. A strategy that fails is only marked as failed,
            and of several data sets, a bad one is only skipped.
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
    functions = _named([each for each in metrics if callable(each)])
    if functions:
        options["metric"] = [*(each for each in metrics if not callable(each)), *functions]
    settings = configured().updated({"all": False, **options})
    data = next(iter(settings.data), None) if data is None else data
    sources = _several_sources(data) if y is None else None
    if sources and len(sources) > 1 and settings.name is not None:
        raise UsageError("`name` names one data set, but there are several.")
    new_session = partial(Session, wanted, selected_only=True, functions=functions)
    later = replace(settings, cache_clear=False, data=())  # for any session after this one
    with new_session(replace(settings, data=())) as session:
        if sources is None:
            result, breaches = _cross_validate(session, session.load(data, y), settings.quiet)
            return Evaluation(result, breaches, later, new_session)
        done: dict[str, Evaluation] = {}

        def run(dataset: "Dataset") -> Evaluation:
            if dataset.origin is None and settings.name is None:
                dataset = replace(dataset, name=f"data-{len(done) + len(session.skipped) + 1}")
            result, breaches = _cross_validate(session, dataset, settings.quiet)
            evaluation = Evaluation(result, breaches, later, new_session)
            evaluation._free_data()
            return evaluation

        for source, evaluation in session.for_each(run, sources):
            name = evaluation._source.name
            done[source if name in done else name] = evaluation
    if not done:
        name, error = next(iter(session.skipped.items()))
        raise UsageError(f"None of the {len(sources)} data sets could be run. {name}: {error}")
    return Evaluations(done, session.skipped)


def _named(functions: Sequence[Callable[..., object]]) -> dict[str, Callable[..., object]]:
    """Metric functions by their text in the options. A name that is repeated gets a number."""
    named: dict[str, Callable[..., object]] = {}
    for function in functions:
        inner = function.func if isinstance(function, partial) else function
        own = getattr(function, "__name__", getattr(inner, "__name__", type(inner).__name__))
        name = first = f"YOUR_MODULE:{own.strip('<>')}"
        number = 1
        while name in named:
            number += 1
            name = f"{first}_{number}"
        named[name] = function
    return named


def _several_sources(data: Any) -> dict[str, Any] | None:
    """The paths and tables of a list or a pattern, by a name for each. None for one data set."""
    if isinstance(data, str | os.PathLike):
        if sessions.data_files(os.fspath(data)) == [os.fspath(data)]:
            return None
        data = [data]
    if not isinstance(data, list | tuple) or not all(
        isinstance(each, str | os.PathLike) or hasattr(each, "columns") for each in data
    ):
        return None
    if not data:
        raise UsageError("The list of data sets is empty.")
    sources: dict[str, Any] = {}
    for each in data:
        if isinstance(each, str | os.PathLike):
            sources |= {file: file for file in sessions.data_files(os.fspath(each))}
        else:
            sources[f"data-{len(sources) + 1}"] = each
    return sources


def _cross_validate(
    session: Session, dataset: "Dataset", quiet: bool
) -> tuple[DatasetRun, list[str]]:
    """The run on one data set, and what its gates found wrong."""
    from harness.report.progress import ProgressBar
    from harness.report.terminal import Terminal
    from harness.run.runner import Progress

    plan, terminal_options = session.plan(dataset), session.options.only(TerminalOptions)
    gates, progress = session.gates(plan), Progress()
    if not quiet:
        Terminal(terminal_options).dataset(dataset, dataset.split_reason)
        progress = ProgressBar(terminal_options)
    result = session.score(plan, session.fit(plan, progress), progress)
    for run in result.runs:
        if run.failure and run.failed:
            print(f"{run.spec.name} {run.failure.status}: {run.failure.full_text}", file=sys.stderr)
    return result, [f"{each.strategy}: {each.text}" for each in gates.breaches(result.results)]
