"""What a run prints. Piped output is plain lines, with no progress bar and no colour."""

import os
import re
import sys
from collections import Counter
from typing import Any

from tqdm import tqdm

from harness.data.dataset import Dataset
from harness.description import Failure
from harness.options import METRICS, Options
from harness.plugins.spec import Spec
from harness.run.jobs import Job
from harness.run.runner import Progress, Row
from harness.score.gates import Breach
from harness.score.row import Json
from harness.score.verdict import in_words

COLOURS = {"bold": 1, "red": 31, "green": 32, "yellow": 33}
CONTROL = re.compile(r"\x1b\[[0-9;]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")
HEADINGS = {**METRICS, "average_precision": "Avg prec."}


def say(text: str = "", colour: str | None = None) -> None:
    text = CONTROL.sub("", text)
    if colour and sys.stdout.isatty() and "NO_COLOR" not in os.environ:
        text = f"\x1b[{COLOURS[colour]}m{text}\x1b[0m"
    tqdm.write(text)
    sys.stdout.flush()


def _rule(title: str, mark: str, colour: str | None = None) -> None:
    say(f" {title} ".center(80, mark), colour)


class Terminal(Progress):
    def __init__(self, options: Options) -> None:
        self._options = options
        self._bar: Any = None
        self._rows: list[Row] = []
        self._breaches: list[Breach] = []
        self._stored = 0

    def note(self, text: str) -> None:
        say(f"note: {text}", "yellow")

    def begin(self, fits: int, stored: int) -> None:
        self._stored += stored
        hidden = not fits or self._options.quiet or self._options.pdb
        self._bar = tqdm(total=fits, unit="fit", leave=False, disable=True if hidden else None)

    def advance(self, job: Job, answer: Any) -> None:
        self._bar.set_description(job.spec.name, refresh=False)
        self._bar.update()
        what = f"{job.spec.name} {job.kind} {job.number + 1}"
        if isinstance(answer, Failure) and job.kind != "fold":
            self.note(f"{what} is left out: {answer.message}")
        elif self._options.verbose and isinstance(answer, Failure):
            say(f"{what} {answer.status.upper()}", "red")
        elif self._options.verbose:
            seconds = answer.facts.get("fit_seconds", 0) + answer.facts.get("score_seconds", 0)
            say(f"{what} PASSED {seconds:.2f}s")

    def end(self) -> None:
        self._bar.close()

    def dataset(self, dataset: Dataset) -> None:
        positives, rows = int(dataset.y.sum()), len(dataset.y)
        say(
            f"{dataset.name}: {rows:,} rows, {dataset.X.shape[1]} features; "
            f"target {dataset.target}, "
            f"positive label {dataset.positive} ({positives:,} rows, {positives / rows:.2%})",
            "bold",
        )
        for note in dataset.notes:
            if note.level == "warning":
                say(f"warning: {note.text} {note.private}".rstrip(), "yellow")
            elif not self._options.quiet:
                say(f"note: {note.text}")

    def results(self, results: Json, rows: list[Row], breaches: list[Breach]) -> None:
        chosen = [row for row in rows if row.selected]
        self._rows += chosen
        self._breaches += breaches
        for row in rows:
            if row.failure and row.failed and row.selected:
                show_failure(row.spec.name, row.failure)
            elif row.failure and not row.selected:
                self.note(f"{row.spec.file} did not load: {row.failure.message}")
        names = {row.spec.name for row in chosen}
        shown = [row for row in results["strategies"] if row["name"] in names]
        if not self._options.quiet:
            _ranking(results, shown)
            _leak(results, shown)
        if self._options.durations is not None:
            _durations(shown, self._options.durations)

    def summary(self, seconds: float) -> None:
        for row in self._rows:
            if row.failure:
                colour = "yellow" if row.failure.status == "skipped" else "red"
                say(f"{row.failure.status.upper()} {row.spec.name} - {row.failure.message}", colour)
        for breach in self._breaches:
            say(f"GATE {breach.strategy} - {breach.text}", "red")
        counts = Counter(row.failure.status if row.failure else "passed" for row in self._rows)
        counts["gate(s) unmet"] = len(self._breaches)
        broken = counts["failed"] + counts["timeout"]
        if broken:
            say("After a fix, add --lf to rerun only these. Add --pdb to debug one.")
        parts = ", ".join(f"{count} {status}" for status, count in counts.items() if count)
        fits = f"{sum(row.fits for row in self._rows)} fits, {self._stored} cached"
        _rule(
            f"{parts} in {seconds:.1f}s ({fits})",
            "=",
            "red" if broken or self._breaches else "green",
        )


def show_failure(name: str, failure: Failure) -> None:
    _rule(name, "_", "red")
    say(failure.traceback.rstrip() or failure.message)
    if failure.output.strip():
        _rule("printed and warned", "-")
        say(failure.output.rstrip())


def show_collected(specs: list[Spec], quiet: bool) -> None:
    width = max(len(spec.name) for spec in specs)
    for spec in specs:
        marks = f"  [{', '.join(spec.marks)}]" if spec.marks else ""
        trouble = f"  {spec.failure.status.upper()}: {spec.failure.message}" if spec.failure else ""
        say((spec.name if quiet else f"{spec.name:{width}}  {spec.node}{marks}") + trouble)
    say(f"{len(specs)} collected")


def _ranking(results: Json, shown: list[Json]) -> None:
    width = max(8, *(len(row["name"]) for row in shown))
    say(
        f"\n  #  {'Strategy':{width}}" + "".join(f"{name:>11}" for name in HEADINGS.values()),
        "bold",
    )
    for row in shown:
        if row["error"]:
            say(f"  -  {row['name']:{width}}  {row['status']}")
            continue
        tied = "  ~" if row["vs_leader"] and not row["vs_leader"]["distinct"] else ""
        scores = "".join(f"{row['metrics'][name]:11.3f}" for name in METRICS)
        say(f"{row['rank']:3}  {row['name']:{width}}{scores}{tied}")
    kept = len(results["strategies"]) - len(shown)
    say(f"Ranked by {in_words(results['run']['rank_by'])}; ~ cannot be told from the leader.")
    if kept:
        say(f"The page keeps {kept} other row(s).")
    for row in shown:
        for warning in row.get("warnings", [])[:3]:
            say(f"warning: {row['name']}: {warning[:200]}", "yellow")
    say("\n" + " ".join(results["verdict"]))


def _leak(results: Json, shown: list[Json]) -> None:
    claims = [(row, (results["leak"] or {}).get(row["name"])) for row in shown if not row["error"]]
    if results["leak"] is not None:
        _rule("the leak: what resampling before the split would claim (honest in brackets)", "-")
    for row, claim in claims:
        if claim:
            names = ("precision", "f1", "average_precision")
            pairs = (f"{name} {claim[name]:.3f} ({row['metrics'][name]:.3f})" for name in names)
            say(f"{row['name']}: {', '.join(pairs)}")


def _durations(shown: list[Json], count: int) -> None:
    _rule("slowest durations, over all folds", "-")
    totals = [(row["seconds"] * len(row["folds"]), row["name"]) for row in shown if row["folds"]]
    for seconds, name in sorted(totals, reverse=True)[: count or None]:
        say(f"{seconds:9.2f}s  {name}")
