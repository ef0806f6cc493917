"""Every option, stated once for the command line, `[tool.harness]` and `harness.evaluate`.

Each stage has a dataclass of the options that it uses, and `Options` inherits from them all.
"""

import tomllib
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args

from harness import parsers
from harness.errors import UsageError, did_you_mean

DEFAULT_SECONDS = 900.0  # the time limit on one fit
OptionSubset = TypeVar("OptionSubset")
Goal = Literal["f1", "precision", "fpr", "budget", "cost"]  # what a threshold is chosen for
# The sections of --help, in order.
GROUPS = ("selection", "input", "reading", "splitting", "logs", "running", "reporting", "serving", "gates", "python")
# Options that mean nothing without another.
DEPENDENCIES = (*((name, "time") for name in ("gap", "test_span", "train_span", "entity", "account")), ("amount", "entity"), ("skip_known", "account"))


def _option(default: object, group: str, text: str, metavar: str = "", parse: Callable[[str], object] = str, flags: tuple[str, ...] = ()) -> Any:
    """One option's field. A bool default makes a switch, and a tuple a repeatable one."""
    metadata = {"group": group, "help": text, "metavar": metavar, "parse": parse, "flags": flags}
    return field(default=default, metadata=metadata)


@dataclass(frozen=True, kw_only=True)
class SelectOptions:
    """The options that choose among the collected strategies."""

    all: bool = _option(False, "selection", "run every strategy")
    k: str | None = _option(None, "selection", "names to run, with and, or, not", "EXPR", flags=("-k",))
    m: str | None = _option(None, "selection", "marks to run, with and, or, not", "EXPR", flags=("-m",))


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """The options that say how a file is written. Whatever is unset is worked out from the file."""

    sheet: str | None = _option(None, "reading", "the Excel sheet, by name or number", "SHEET")
    no_header: bool = _option(False, "reading", "there is no header: name the columns c1, c2, ...")
    header_line: int | None = _option(None, "reading", "the line that holds the header", "N", parsers.whole(1))
    sep: str | None = _option(None, "reading", "the separator", "CHAR", parsers.separator)
    encoding: str | None = _option(None, "reading", "the text encoding", "NAME")
    decimal: str | None = _option(None, "reading", "the decimal mark, '.' or ','", "MARK", parsers.choice(".", ","))
    date_order: str | None = _option(None, "reading", "dmy or mdy, for dates like 01/02/2024", "ORDER", parsers.choice("dmy", "mdy"))


@dataclass(frozen=True, kw_only=True)
class _ScoringColumnOptions:
    """The options that name columns which loading must find and scoring uses."""

    account: str | None = _option(None, "logs", "what analysts review and block; adds account_precision", "COL")
    weight: str | None = _option(None, "input", "how many rows of the population each row stands for", "COL")
    cost_fn: float | str | None = _option(None, "reporting", "the cost of a false negative: a number or a column", "COST", parsers.cost)


@dataclass(frozen=True, kw_only=True)
class ColumnRoles(_ScoringColumnOptions):
    """The options that give a column a role. A data set holds them as exact column names."""

    target: str | None = _option(None, "input", "the column to predict", "COL")
    positive: str | None = _option(None, "input", "the label to find; the default is the rarer", "LABEL")
    keep: tuple[str, ...] = _option((), "input", "use a column that would be left out", "COL")
    drop: tuple[str, ...] = _option((), "input", "leave a column out", "COL")
    categorical: tuple[str, ...] = _option((), "input", "read columns of codes as categories; takes patterns such as 'code_*'", "COL")
    baseline_score: str | None = _option(None, "input", "rank the scores in this column, from a system in use, as a strategy", "COL")
    group: str | None = _option(None, "splitting", "keep rows that share this column's value in one fold", "COL")
    time: str | None = _option(None, "splitting", "train on the past and test on what follows", "COL")
    fold_column: str | None = _option(None, "splitting", "take each row's fold from this column", "COL")
    entity: tuple[str, ...] = _option((), "logs", "build history features for each card, terminal or the like; A+B takes each pair", "COL")
    amount: str | None = _option(None, "logs", "the amount, for history features", "COL")
    by: tuple[str, ...] = _option((), "reporting", "show results for each category of a column, or each month of a date", "COL")
    carry: tuple[str, ...] = _option((), "reporting", "copy a column into the saved scores", "COL")


@dataclass(frozen=True, kw_only=True)
class _SeedOptions:
    """The seed, which splitting and fitting share."""

    seed: int = _option(0, "splitting", "the seed of the folds, samplers and models", "N", parsers.whole(0))


@dataclass(frozen=True, kw_only=True)
class SplitOptions(_SeedOptions):
    """The options that cut the rows into folds, and say how far back in time a row may look."""

    folds: int = _option(5, "splitting", "the number of cross-validation folds", "N", parsers.whole(1))
    repeats: int = _option(1, "splitting", "repeat the cross-validation this many times", "N", parsers.whole(1))
    gap: str | None = _option(None, "splitting", "the label delay under --time: a number, or 7d or 12h for dates", "GAP")
    cv: object = _option(None, "python", "a scikit-learn splitter, or pairs of train and test positions")
    split_copies: bool = _option(False, "splitting", "let duplicate rows fall in different folds")
    shuffle: bool = _option(False, "splitting", "use stratified k-fold, even if the rows depend on each other")
    test_span: str | None = _option(None, "splitting", "under --time, test the last --folds blocks of this length", "SPAN")
    train_span: str | None = _option(None, "splitting", "under --time, train on this much of the past; the default is all", "SPAN")
    holdout: str | None = _option(None, "splitting", "rows kept out of the ranking and scored once: a file, a last span or a share", "ROWS")
    windows: str = _option("1d,7d,30d", "logs", "the windows of the history features", "SPANS")
    skip_known: bool = _option(False, "logs", "leave out test rows whose --account is already known to be positive")

    @property
    def shuffles(self) -> bool:
        """Whether stratified k-fold was asked for, whatever the rows are like."""
        return self.shuffle or self.split_copies


@dataclass(frozen=True, kw_only=True)
class _DebugOptions:
    """The debugger, which changes both where fits run and what is printed."""

    pdb: bool = _option(False, "running", "run in this process, and debug a failure")


@dataclass(frozen=True, kw_only=True)
class WorkerOptions(_DebugOptions):
    """The options that say where fits run, and in how much memory."""

    jobs: int | None = _option(None, "running", "the number of workers; the default is every core that memory allows", "N", parsers.whole(1), ("-j", "--jobs"))
    memory: int | None = _option(None, "running", "the memory limit of one worker, such as 4G; the default is a share of the machine", "SIZE", parsers.size)
    scheduler: str | None = _option(None, "running", "run on this Dask cluster", "ADDRESS")


@dataclass(frozen=True, kw_only=True)
class _ExtraFitOptions:
    """The options for analyses that need fits of their own."""

    learning_curves: bool = _option(False, "running", "also score each strategy on smaller training sets")
    show_leak: bool = _option(False, "running", "also show what resampling before the split would claim")


@dataclass(frozen=True, kw_only=True)
class FitOptions(_ExtraFitOptions, _SeedOptions):
    """The options that say which fits are made, and how."""

    timeout: float | None = _option(None, "running", f"the time limit on one fit; the default is the strategy's own, else {DEFAULT_SECONDS:g}", "SECONDS", parsers.positive)
    time_limit: float | None = _option(None, "running", "fit the most promising strategies first, and stop after this long, such as 90s or 10min", "SPAN", parsers.duration)
    exitfirst: bool = _option(False, "running", "stop at the first failure", flags=("-x", "--exitfirst"))
    explain: bool = _option(False, "running", "also measure each column's permutation importance")


@dataclass(frozen=True, kw_only=True)
class ScoreOptions(_ExtraFitOptions, _ScoringColumnOptions):
    """The options that define the metrics and the thresholds."""

    rank_by: str = _option("average_precision", "reporting", "the metric to rank by", "METRIC")
    min_precision: float = _option(0.8, "reporting", "the precision at which recall is reported", "P", parsers.share)
    top_k: int = _option(100, "reporting", "the number of top alerts whose precision is reported", "K", parsers.whole(1))
    daily_alerts: int | None = _option(None, "reporting", "under a split by time, the budget goal in alerts a day", "N", parsers.whole(1))
    max_fpr: float = _option(0.01, "reporting", "the false positive rate at which recall is reported", "P", parsers.share)
    metric: tuple[str, ...] = _option((), "reporting", "add your own metric of (y, scores); higher is better", "MODULE:FUNCTION")
    cost_fp: float | None = _option(None, "reporting", "the cost of a false positive", "COST", parsers.amount)

    @property
    def priced(self) -> bool:
        """Whether costs were given."""
        return self.cost_fp is not None


@dataclass(frozen=True, kw_only=True)
class GateOptions(ScoreOptions):
    """The options that fail a CI run."""

    require: tuple[str, ...] = _option((), "gates", "fail unless each selected strategy meets this, as in 'recall>=0.8'", "TEST")
    compare: str | None = _option(None, "gates", "fail on a drop from this results.json", "FILE")
    tolerance: float = _option(0.01, "gates", "the drop in any metric that --compare allows", "DROP", parsers.amount)


@dataclass(frozen=True, kw_only=True)
class TerminalOptions(_DebugOptions):
    """The options that say how much is printed."""

    durations: int | None = _option(None, "reporting", "list the N slowest strategies; 0 lists all", "N", parsers.whole(0))
    quiet: bool = _option(False, "reporting", "print only failures, warnings and the summary", flags=("-q", "--quiet"))
    verbose: bool = _option(False, "reporting", "print each fit as it ends", flags=("-v", "--verbose"))


@dataclass(frozen=True, kw_only=True)
class Options(TerminalOptions, GateOptions, FitOptions, WorkerOptions, SplitOptions, ColumnRoles, ReadOptions, SelectOptions):
    """Every option with its default. `updated` checks new values; `only` narrows them."""

    lf: bool = _option(False, "selection", "run only what failed last time, or all if none did", flags=("--lf", "--last-failed"))
    collect_only: bool = _option(False, "selection", "list the selected strategies and stop")
    data: tuple[str, ...] = _option((), "input", "a data file, a pattern such as 'sets/*.csv', or 'creditcard'; the default is the bundled sample", "FILE")
    name: str | None = _option(None, "input", "the data set's folder in the site", "NAME")
    cache_dir: str = _option(".harness_cache", "running", "the folder of the cache", "DIR")
    no_cache: bool = _option(False, "running", "neither read nor write the cache")
    cache_clear: bool = _option(False, "running", "empty the cache first")
    out: str = _option("leaderboard", "reporting", "the site's folder", "DIR")
    save_scores: str | None = _option(None, "reporting", "write the out-of-fold scores as Parquet, outside the site", "FILE")
    junitxml: str | None = _option(None, "reporting", "write a JUnit report", "FILE", flags=("--junitxml", "--junit-xml"))
    goal: str | None = _option(None, "serving", "the threshold to save: f1, precision, fpr, budget or cost; the default is cost if costs are given, else that of --rank-by", "GOAL", parsers.choice(*get_args(Goal)))
    history: str | None = _option(None, "serving", "the labelled past, for a model with history features", "FILE")
    reasons: int | None = _option(None, "serving", "name the N input columns that raised each alert most", "N", parsers.whole(1))
    allow_drift: bool = _option(False, "serving", "score the rows even if a column has only missing values or only new categories, or the history looks wrong")

    def updated(self, values: Mapping[str, Any]) -> "Options":
        """A copy with `values`, each checked as if it had been typed on the command line."""
        known = {option.name: option for option in fields(self)}
        changes: dict[str, Any] = {}
        for key, value in values.items():
            name = {"j": "jobs", "x": "exitfirst"}.get(key, key.replace("-", "_"))
            if name not in known:
                raise UsageError(f"There is no option {key!r}. {did_you_mean(name, known)}")
            default, parse = known[name].default, known[name].metadata["parse"]
            if name == "cv" and type(value) is int:
                name, default, parse = "folds", SplitOptions.folds, known["folds"].metadata["parse"]
            if value is None or name == "cv":
                changes[name] = _reiterable(value) if name == "cv" else default
                continue
            if getattr(value, "ndim", 0) > 1:
                raise UsageError(f"{flag(name)} takes a name or a path, not a table.")
            try:
                if isinstance(default, bool):
                    changes[name] = parsers.choice("True", "False")(str(value)) == "True"
                elif isinstance(default, tuple):
                    several = value if _is_collection(value) else [value]
                    changes[name] = tuple(parse(str(item)) for item in several)
                else:
                    changes[name] = parse(str(value))
            except ValueError as error:
                raise UsageError(f"{flag(name)} must be {error}, not {value!r}.") from None
        return replace(self, **changes)

    def only(self, settings: type[OptionSubset]) -> OptionSubset:
        """The options that one stage uses, as that stage's base class of `Options`."""
        wanted: Any = settings
        return settings(**{field.name: getattr(self, field.name) for field in fields(wanted)})

    def check(self) -> None:
        """Refuse options that contradict each other."""
        for name, needed in DEPENDENCIES:
            if getattr(self, name) not in (None, False, ()) and getattr(self, needed) in (None, ()):
                raise UsageError(f"{flag(name)} needs {flag(needed)}.")
        if self.folds < 2 and self.test_span is None:
            raise UsageError("--folds must be a whole number from 2, unless --test-span is given.")
        if self.entity and self.gap is None:
            raise UsageError(
                "--entity needs --gap: how long after a row its label is known, such as 7d. Pass "
                "--gap 0 if it is known at once."
            )
        own = [name for name in ("fold_column", "cv") if getattr(self, name) is not None]
        stated = [name for name in ("shuffle", "group", "time") if getattr(self, name)]
        if len(own) > 1 or (self.shuffle and (own or len(stated) > 1)):
            first, second, *_ = (flag(name) for name in (*stated[:1], *own, *stated[1:]))
            raise UsageError(f"{first} and {second} ask for different folds. Give one.")
        if own and (self.repeats > 1 or self.test_span or self.train_span):
            raise UsageError("With your own folds, --repeats and the spans do not apply.")
        if self.time is not None and self.repeats > 1:
            raise UsageError("--time gives one fixed split, so --repeats does not apply.")
        if (self.cost_fp is None) != (self.cost_fn is None):
            raise UsageError("Give both --cost-fp and --cost-fn.")
        if self.name is not None and len(self.data) > 1:
            raise UsageError("--name names one data set, but there are several --data files.")
        if self.pdb and self.scheduler:
            raise UsageError("--pdb runs in this process, so --scheduler does not apply.")


def configured() -> Options:
    """The defaults, under `[tool.harness]` of the working folder's pyproject.toml."""
    path = Path("pyproject.toml")
    try:
        settings = tomllib.loads(path.read_text("utf-8-sig")) if path.is_file() else {}
        return Options().updated(settings.get("tool", {}).get("harness", {}))
    except ValueError as error:
        raise UsageError(f"pyproject.toml: {error}") from None


def _is_collection(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)


def _reiterable(cv: object) -> object:
    """Folds that can be gone through more than once."""
    return list(cv) if isinstance(cv, Iterator) else cv


def flag(name: str) -> str:
    """The long spelling of an option on the command line."""
    return f"-{name}" if len(name) == 1 else "--" + name.replace("_", "-")
