"""The ranking as a flat table, for a DataFrame, a spreadsheet or Markdown."""

import csv
import io
import re
from collections.abc import Iterable
from typing import TypeVar

from harness.formats.results import MAIN_METRICS, Results
from harness.formats.results.run import RunRecord
from harness.formats.results.strategy import ScoredStrategy, UnscoredStrategy
from harness.report.answer import answer, describe_folds
from harness.report.formatting import printable
from harness.score.metrics import shown_metrics

CSV_SIGNATURE = "rank,strategy,status,precision,recall,f1,roc_auc,average_precision,"
MARKDOWN_SIGNATURE = "<!-- imbalance-harness -->"
FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
NEGATIVE = re.compile(r" *-[.,]?\d[\d.,]*(?:[eE][+-]?\d+)? *%? *")

CsvValue = str | float | bool | None
T = TypeVar("T")


def flat_records(results: Results) -> list[dict[str, CsvValue]]:
    """A record for each strategy, all with the same keys."""
    return [_record(results.run, strategy) for strategy in results.strategies]


def _record(run: RunRecord, strategy: ScoredStrategy | UnscoredStrategy) -> dict[str, CsvValue]:
    scored = strategy if isinstance(strategy, ScoredStrategy) else None
    tuned, vs_leader = (scored.tuned, scored.vs_leader) if scored else (None, None)
    chosen = scored.goals.get(run.goal) if scored else None
    low, high = scored.intervals[run.rank_by] if scored else (None, None)
    cells: dict[str, CsvValue] = {
        "rank": strategy.rank,
        "strategy": strategy.name,
        "status": strategy.status,
        **{name: strategy.metrics.get(name) for name in MAIN_METRICS},
        **{f"{name}_sd": scored.spread.get(name) if scored else None for name in MAIN_METRICS},
        **{f"tuned_{name}": getattr(tuned, name, None) for name in ("precision", "recall", "f1")},
        "p_vs_leader": vs_leader.p_holm if vs_leader else None,
        "seconds_per_fold": scored.seconds if scored else None,
        "error": strategy.error,
        "undecided": scored.undecided if scored else None,
        "interval_low": low,
        "interval_high": high,
        "threshold": chosen.threshold if chosen else None,
    }
    for name in (name for name in run.metrics if name not in MAIN_METRICS):
        cells[name + "_" * (name in cells)] = strategy.metrics.get(name)
    return cells


def escape_formula(cell: T) -> T | str:
    """Escape text that a spreadsheet would run as a formula. A negative number stays a number."""
    risky = isinstance(cell, str) and FORMULA.match(cell) and not NEGATIVE.fullmatch(cell)
    return f"'{cell}" if risky else cell


def as_csv(results: Results) -> str:
    """The ranking for a spreadsheet, in which no cell is a formula."""
    records = flat_records(results)
    return csv_text([records[0], *(record.values() for record in records)])


def csv_text(rows: Iterable[Iterable[CsvValue]]) -> str:
    """Rows as CSV, with any text that a spreadsheet would run escaped."""
    written = io.StringIO()
    writer = csv.writer(written, lineterminator="\n")
    for cells in rows:
        writer.writerow(escape_formula(printable(c) if isinstance(c, str) else c) for c in cells)
    return written.getvalue()


def _escape(text: str) -> str:
    """Escape text that Markdown would take for markup."""
    escaped = re.sub(r"([\\`*_\[\]|~$#!@]|:(?=//))", r"\\\1", " ".join(printable(text).split()))
    return escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def as_markdown(results: Results) -> str:
    """The answer and the ranking as Markdown."""
    dataset, metrics = results.dataset, shown_metrics(results)
    lines = [
        MARKDOWN_SIGNATURE,
        f"# {_escape(dataset.name)}\n",
        *(_escape(line) + "\n" for line in answer(results).sentences),
        *(f"> {_escape(note.text)}\n" for note in dataset.notes if note.level == "warning"),
        f"| Rank | Strategy | {' | '.join(_escape(m.title) for m in metrics.values())} | Status |",
        f"| ---: | --- |{' ---: |' * len(metrics)} --- |",
    ]
    for strategy in results.strategies:
        if isinstance(strategy, ScoredStrategy):
            scores = [metric.text(strategy.metrics[name]) for name, metric in metrics.items()]
            status = strategy.status + ", undecided" * strategy.undecided
        else:
            scores, status = [""] * len(metrics), f"{strategy.status}: {_escape(strategy.error)}"
        cells = str(strategy.rank or ""), _escape(strategy.name), *scores, status
        lines.append(f"| {' | '.join(cells)} |")
    method = f"Cross-validation with {describe_folds(results.run)}. {results.run.split_reason}"
    return "\n".join([*lines, "", _escape(method)]) + "\n"
