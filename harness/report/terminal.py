"""What a run prints. Piped output is plain lines, with no progress bar and no colour."""

import os
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from tqdm import tqdm

from harness.data.dataset import Dataset
from harness.description import NOT_REACHED, Failure
from harness.formats.results import Results
from harness.formats.results.strategy import ScoredStrategy, UnscoredStrategy
from harness.formats.results.thresholds import Interval
from harness.options import TerminalOptions
from harness.plugins.spec import StrategySpec
from harness.predictions import OutOfFold, StrategyPredictions
from harness.report.answer import (
    answer,
    caught,
    describe_folds,
    holdout_runs,
    not_reached,
    uncounted,
)
from harness.report.formatting import count, plural, printable, rate
from harness.score.gates import GateFailure
from harness.score.metrics import short_title, shown_metrics
from harness.score.verdict import describe_goal

ANSI_CODES = {"bold": 1, "red": 31, "green": 32, "yellow": 33}
MAX_WARNINGS = 3  # for each strategy
MAX_IMPORTANCES = 5


def say(text: str = "", colour: str | None = None) -> None:
    """Print above any progress bar. Control characters in `text` never reach the terminal."""
    text = printable(text)
    if colour and sys.stdout.isatty() and "NO_COLOR" not in os.environ:
        text = f"\x1b[{ANSI_CODES[colour]}m{text}\x1b[0m"
    tqdm.write(text)
    sys.stdout.flush()


def note(text: str) -> None:
    """Print a remark that is not an error."""
    say(f"note: {text}", "yellow")


def _heading(title: str, fill: str, colour: str | None = None) -> None:
    say(f" {title} ".center(80, fill), colour)


def _section(title: str, lines: Iterable[str]) -> None:
    if body := "\n".join(lines):
        _heading(title, "-")
        say(body)


def show_failure(name: str, failure: Failure) -> None:
    """Print a strategy's whole error, and its captured output."""
    _heading(name, "_", "red")
    say(failure.detail.rstrip() or failure.traceback.rstrip() or failure.message)
    _section("captured output and warnings", [failure.output.rstrip()])


def show_collected(specs: Sequence[StrategySpec], quiet: bool) -> None:
    """List the strategies, for --collect-only."""
    width = max(len(spec.name) for spec in specs)
    for spec in specs:
        marks = f"  [{', '.join(spec.marks)}]" if spec.marks else ""
        error = f"  {spec.failure.status.upper()}: {spec.failure.message}" if spec.failure else ""
        say((spec.name if quiet else f"{spec.name:{width}}  {spec.node}{marks}") + error)
    say(f"{len(specs)} collected")


class Terminal:
    """The terminal reporter. It prints each data set's results, and then a summary of them all."""

    def __init__(self, options: TerminalOptions) -> None:
        self._options = options
        self._outcomes: list[tuple[str, Failure | None]] = []
        self._breaches: list[GateFailure] = []

    def dataset(
        self, dataset: Dataset, split_reason: str = "", previous: Results | None = None
    ) -> None:
        """Print the data's size, its notes and warnings, and why its split was chosen.

        A note needs no action, so one that the `previous` run gave is repeated only under -v.
        """
        earlier = previous.dataset.notes if previous and not self._options.verbose else []
        seen = {each.text for each in earlier}
        positives, rows = int(dataset.y.sum()), len(dataset.y)
        say(
            f"{dataset.name}: {rows:,} rows, {dataset.X.shape[1]} features; "
            f"target {dataset.target}, "
            f"positive label {dataset.positive} ({positives:,} rows, {positives / rows:.2%})",
            "bold",
        )
        for each in dataset.notes:
            if each.level == "warning":
                say(f"warning: {each.text} {each.private}".rstrip(), "yellow")
            elif not self._options.quiet and each.text not in seen:
                say(f"note: {each.text} {each.private}".rstrip())
        if split_reason and not self._options.quiet:
            say(f"split: {split_reason}")

    def results(self, results: Results, oof: OutOfFold, breaches: Sequence[GateFailure]) -> None:
        """Print one data set's failures, ranking and threshold, and any sections asked for."""
        selected = {each.about.name: each for each in oof.strategies if each.selected}
        self._outcomes += [(name, each.failure) for name, each in selected.items()]
        self._breaches += breaches
        for each in oof.strategies:
            name, failure = each.about.name, each.failure
            if failure is None or failure.status == "skipped":
                continue
            if each.selected:
                show_failure(name, failure)
            elif name.endswith(".py"):
                note(f"{each.about.file} did not load: {failure.message}")
            else:
                note(f"{name} still fails: {failure.message}")
        passed = [strategy for strategy in results.passed if strategy.name in selected]
        warned = defaultdict(list)
        for strategy in passed:
            for warning in _warnings(strategy.warnings, selected[strategy.name])[:MAX_WARNINGS]:
                warned[warning].append(strategy.name)
        for warning, names in warned.items():
            say(f"warning: {', '.join(names)}: {warning}", "yellow")
        if not self._options.quiet:
            advice = answer(results)
            # The answer is about the whole page, so it may name a strategy that was not selected.
            named = {each.name for each in (*results.passed[:1], advice.strategy) if each}
            listed = selected.keys() - not_reached(results) | named
            shown = [strategy for strategy in results.strategies if strategy.name in listed]
            others = len(results.strategies) - len(selected.keys() | named)
            say(f"\n{_legend(results, shown, others)}")
            header, *body = _ranking(results, shown)
            say(header, "bold")
            say("\n".join([*body, "", *advice.sentences]))
            _section("the holdout (cross-validation's estimate in brackets)", _holdout(results))
            _section("permutation importance", _importances(results, passed))
            featured = [each for each in passed if each is advice.strategy] or passed
            _section("by segment", _segments(results, featured[0]) if featured else [])
            _section(
                "the leak: scores if resampled before the split (honest in brackets)",
                _leak(results, passed),
            )
        if (limit := self._options.durations) is not None:
            totals = sorted(((s.seconds * len(s.folds), s.name) for s in passed), reverse=True)
            lines = [f"{seconds:9.2f}s  {name}" for seconds, name in totals]
            _section("slowest durations, over all folds", lines[: limit or None])

    def summary(self, seconds: float, fits: int, cached: int) -> None:
        """Print every failure and unmet gate, and the closing line of counts."""
        waiting = [name for name, f in self._outcomes if f and f.message == NOT_REACHED]
        if waiting:
            say(f"NOT REACHED within --time-limit: {', '.join(dict.fromkeys(waiting))}", "yellow")
        for name, failure in self._outcomes:
            if failure and failure.message != NOT_REACHED:
                colour = "yellow" if failure.status == "skipped" else "red"
                say(f"{failure.status.upper()} {name} - {failure.message}", colour)
        for breach in self._breaches:
            say(f"GATE {breach.strategy} - {breach.text}", "red")
        counts = Counter(failure.status if failure else "passed" for _, failure in self._outcomes)
        unmet = f", {len(self._breaches)} gate(s) unmet" if self._breaches else ""
        failed = counts["failed"] + counts["timeout"]
        if failed:
            say("After a fix, add --lf to rerun only these. Add --pdb to debug one.")
        statuses = ", ".join(f"{number} {status}" for status, number in counts.items())
        title = f"{statuses}{unmet} in {seconds:.1f}s ({fits} fits, {cached} cached)"
        _heading(title, "=", "red" if failed or unmet else "green")


def _warnings(published: Sequence[str], predictions: StrategyPredictions) -> list[str]:
    """The warnings from scoring, then those from the fits in full, which a page has redacted."""
    if not published:
        return []
    infos = [fold.info for fold in predictions.folds]
    from_fits = {text for info in infos for text in info.warnings}
    in_full = [text for info in infos for text in info.printed or info.warnings]
    return list(dict.fromkeys([*(text for text in published if text not in from_fits), *in_full]))


def _legend(
    results: Results, shown: Sequence[ScoredStrategy | UnscoredStrategy], others: int
) -> str:
    """How to read the ranking. `others` is the number of strategies that were not selected."""
    run = results.run
    text = f"Ranked by {run.metrics[run.rank_by].words}, over {describe_folds(run)}."
    if run.weight:
        text += f" The figures are weighted by {run.weight}."
    if any(isinstance(strategy, ScoredStrategy) and strategy.undecided for strategy in shown):
        text += " Undecided: not shown to be behind the leader, nor to be as good."
    if others:
        text += f" The page keeps {plural(others, 'other strategy', 'other strategies')}."
    return text


def _ranking(results: Results, shown: Sequence[ScoredStrategy | UnscoredStrategy]) -> Iterator[str]:
    """A header, and a line for each strategy."""
    metrics = shown_metrics(results)
    titles = [short_title(name, results.run) for name in metrics]
    widths = [max(11, len(title) + 2) for title in titles]
    width = max([8, *(len(strategy.name) for strategy in shown)])
    yield f"  #  {'Strategy':{width}}" + "".join(map(str.rjust, titles, widths))
    for strategy in shown:
        if isinstance(strategy, UnscoredStrategy):
            yield f"  -  {strategy.name:{width}}  {strategy.status}"
        else:
            scores = (metric.text(strategy.metrics[name]) for name, metric in metrics.items())
            cells = "".join(map(str.rjust, scores, widths)) + "  undecided" * strategy.undecided
            yield f"{strategy.rank:3}  {strategy.name:{width}}{cells}"


def _holdout(results: Results) -> Iterator[str]:
    """The scores on the holdout, beside the cross-validated ones."""
    if (holdout := results.holdout) is None:
        return
    name = results.run.rank_by
    metric, period = results.run.metrics[name], holdout.fold.test_period
    dates = f", from {period[0]} to {period[1]}" if period else ""
    yield f"{holdout.fold.rows:,} rows with {holdout.fold.positives:,} positives{dates}"
    for each in holdout.strategies:
        low, high = map(metric.text, each.intervals[name])
        predicted = f" ({metric.text(each.predicted[name])})" if name in each.predicted else ""
        yield (
            f"{each.name}: {metric.words} {metric.text(each.metrics[name])}{predicted}, "
            f"95% confidence interval {low} to {high}; catches {caught(each.counts)}"
        )
    if (runs := holdout_runs(results)) > 1:
        yield f"It has been scored on {runs} different runs, so it may have steered your choices."
    yield from (f"{name}: {reason}" for name, reason in holdout.failed.items())


def _importances(results: Results, strategies: Sequence[ScoredStrategy]) -> Iterator[str]:
    """Each strategy's most important columns."""
    metric = results.run.metrics[results.run.explain_metric]
    for strategy in strategies:
        if top := strategy.importances[:MAX_IMPORTANCES]:
            drops = ", ".join(f"{each.column} {metric.text(each.drop)}" for each in top)
            yield f"{strategy.name}, by the decrease in {metric.words}: {drops}"


def _segments(results: Results, strategy: ScoredStrategy) -> Iterator[str]:
    """A strategy's rates in each segment of `--by`."""
    text = results.run.metrics["recall"].text

    def estimate(value: float | None, interval: Interval | None) -> str:
        if value is None or interval is None:
            return "-"
        return f"{text(value)} ({text(interval[0])} to {text(interval[1])})"

    for table in strategy.segments:
        goal = describe_goal(results.run, results.run.goal)
        at = "with no alerts" if table.threshold is None else f"at its threshold for {goal}"
        yield f"{strategy.name} by {table.column}, {at}:"
        rows = [("", "Positives", "Recall", "Precision", "FP rate", "Alert rate")] + [
            (
                f"({table.unnamed:,} other)" if each.name is None else each.name,
                count((each.counts.tp + each.counts.fn) / results.run.repeats),
                estimate(each.recall, each.recall_interval),
                estimate(each.precision, each.precision_interval),
                rate(each.false_positive_rate),
                rate(each.alert_rate),
            )
            for each in table.segments
        ]
        first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
        for name, *cells in rows:
            yield "  ".join([name.ljust(first), *map(str.rjust, cells, widths)])
    if strategy.segments and (left_out := uncounted(results.run)):
        yield left_out


def _leak(results: Results, strategies: Sequence[ScoredStrategy]) -> Iterator[str]:
    """The scores that resampling before the split would claim, beside the honest ones."""
    metrics = {name: results.run.metrics[name] for name in ("precision", "f1", "average_precision")}
    for strategy in strategies:
        if claimed := (results.leak or {}).get(strategy.name):
            yield f"{strategy.name}: " + ", ".join(
                f"{m.words} {m.text(claimed[name])} ({m.text(strategy.metrics[name])})"
                for name, m in metrics.items()
            )
