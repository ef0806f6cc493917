"""What a run prints. Piped output is plain lines, with no progress bar and no colour."""

import os
import sys
from collections import Counter
from collections.abc import Sequence

from tqdm import tqdm

from harness.data.dataset import Dataset
from harness.description import Failure
from harness.formats.results import Results
from harness.options import TerminalOptions
from harness.plugins.spec import StrategySpec
from harness.predictions import OutOfFold, StrategyPredictions
from harness.report import terminal_lines as lines
from harness.report.tables import printable
from harness.score.gates import Breach

COLOURS = {"bold": 1, "red": 31, "green": 32, "yellow": 33}
MOST_WARNINGS = 3  # for each strategy


def say(text: str = "", colour: str | None = None) -> None:
    """Print above any progress bar. Control characters in `text` never reach the terminal."""
    text = printable(text)
    if colour and sys.stdout.isatty() and "NO_COLOR" not in os.environ:
        text = f"\x1b[{COLOURS[colour]}m{text}\x1b[0m"
    tqdm.write(text)
    sys.stdout.flush()


def note(text: str) -> None:
    """Print a remark that is not an error."""
    say(f"note: {text}", "yellow")


def _rule(title: str, mark: str, colour: str | None = None) -> None:
    say(f" {title} ".center(80, mark), colour)


def _section(title: str, body: Sequence[str]) -> None:
    if body:
        _rule(title, "-")
        say("\n".join(body))


class Terminal:
    """Reports each data set's run, and then sums them all up."""

    def __init__(self, settings: TerminalOptions) -> None:
        self._settings = settings
        self._outcomes: list[tuple[str, Failure | None]] = []
        self._breaches: list[Breach] = []

    def dataset(self, dataset: Dataset, split_reason: str = "") -> None:
        """What is about to be scored. `split_reason` is the sentence on the split."""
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
            elif not self._settings.quiet:
                say(f"note: {each.text} {each.private}".rstrip())
        if split_reason and not self._settings.quiet:
            say(f"split: {split_reason}")

    def results(self, results: Results, oof: OutOfFold, breaches: Sequence[Breach]) -> None:
        chosen = {each.about.name: each for each in oof.strategies if each.selected}
        self._outcomes += [(name, each.failure) for name, each in chosen.items()]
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
        shown = [row for row in results.strategies if row.name in chosen]
        passed = [row for row in results.passed if row.name in chosen]
        if not self._settings.quiet:
            heading, *body = lines.ranking(results, shown)
            say(f"\n{heading}", "bold")
            say("\n".join(body))
        for row in passed:
            for warning in _warnings(row.warnings, chosen[row.name])[:MOST_WARNINGS]:
                say(f"warning: {row.name}: {warning}", "yellow")
        if not self._settings.quiet:
            say("\n".join(["", " ".join(results.verdict), *lines.advice(results)]))
            _section("the holdout (what the folds predicted in brackets)", lines.holdout(results))
            _section("the columns that each relies on most", lines.importances(results, passed))
            _section("by segment", lines.segments(results, passed))
            _section(
                "the leak: what resampling before the split would claim (honest in brackets)",
                lines.leak(results, passed),
            )
        if (count := self._settings.durations) is not None:
            _section("slowest durations, over all folds", lines.durations(passed)[: count or None])

    def summary(self, seconds: float, fits: int, stored: int) -> None:
        for name, failure in self._outcomes:
            if failure:
                colour = "yellow" if failure.status == "skipped" else "red"
                say(f"{failure.status.upper()} {name} - {failure.message}", colour)
        for breach in self._breaches:
            say(f"GATE {breach.strategy} - {breach.text}", "red")
        counts = Counter(failure.status if failure else "passed" for _, failure in self._outcomes)
        unmet = f", {len(self._breaches)} gate(s) unmet" if self._breaches else ""
        broken = counts["failed"] + counts["timeout"]
        if broken:
            say("After a fix, add --lf to rerun only these. Add --pdb to debug one.")
        parts = ", ".join(f"{count} {status}" for status, count in counts.items())
        title = f"{parts}{unmet} in {seconds:.1f}s ({fits} fits, {stored} cached)"
        _rule(title, "=", "red" if broken or unmet else "green")


def _warnings(published: Sequence[str], scores: StrategyPredictions) -> list[str]:
    """The warnings in full, in place of their published forms, after those that scoring added."""
    if not published:
        return []
    info = [predictions.info for predictions in scores.folds]
    from_fits = {text for each in info for text in each.warnings}
    whole = [text for each in info for text in each.printed or each.warnings]
    return list(dict.fromkeys([*(text for text in published if text not in from_fits), *whole]))


def _whole(failure: Failure) -> str:
    return failure.detail.rstrip() or failure.traceback.rstrip() or failure.message


def show_failure(name: str, failure: Failure) -> None:
    """The whole error, and what the plugin printed."""
    _rule(name, "_", "red")
    say(_whole(failure))
    if failure.output.strip():
        _section("printed and warned", [failure.output.rstrip()])


def show_collected(specs: Sequence[StrategySpec], quiet: bool) -> None:
    """List the strategies, for --collect-only."""
    width = max(len(spec.name) for spec in specs)
    for spec in specs:
        marks = f"  [{', '.join(spec.marks)}]" if spec.marks else ""
        trouble = f"  {spec.failure.status.upper()}: {spec.failure.message}" if spec.failure else ""
        say((spec.name if quiet else f"{spec.name:{width}}  {spec.node}{marks}") + trouble)
    say(f"{len(specs)} collected")
