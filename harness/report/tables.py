"""The ranking as flat rows, for a DataFrame, a spreadsheet or Markdown."""

import csv
import io
import re
from typing import TypeVar

from harness.formats.results import MAIN_METRICS, Results
from harness.formats.results.run import MetricRecord
from harness.formats.results.strategy import ScoredStrategy, UnscoredStrategy

CSV_SIGNATURE = "rank,strategy,status,precision,recall,f1,roc_auc,average_precision,"
MARKDOWN_SIGNATURE = "<!-- imbalance-harness -->"
FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
NEGATIVE = re.compile(r" *-[.,]?\d[\d.,]*(?:[eE][+-]?\d+)? *%? *")
# Escape sequences, control characters but the tab and the line break, and changes of direction.
CONTROL = re.compile(
    "\x1b\\[[0-9;]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"
)

Cell = str | float | bool | None
Value = TypeVar("Value")


def printable(text: str) -> str:
    """Text that cannot steer a terminal."""
    return CONTROL.sub("", text)


def shown_metrics(results: Results) -> dict[str, MetricRecord]:
    """The columns of a short table: the five main metrics, and the one that ranks."""
    return {name: results.run.metrics[name] for name in (*MAIN_METRICS, results.run.rank_by)}


def flat_rows(results: Results) -> list[dict[str, Cell]]:
    """One for each strategy, with the same keys in each."""
    return [_flat(results, row) for row in results.strategies]


def _flat(results: Results, entry: ScoredStrategy | UnscoredStrategy) -> dict[str, Cell]:
    row, run = entry if isinstance(entry, ScoredStrategy) else None, results.run
    tuned, standing = (row.tuned, row.vs_leader) if row else (None, None)
    advice = row.goals.get(run.goal) if row else None
    low, high = row.intervals[run.rank_by] if row else (None, None)
    cells: dict[str, Cell] = {
        "rank": entry.rank,
        "strategy": entry.name,
        "status": entry.status,
        **{name: entry.metrics.get(name) for name in MAIN_METRICS},
        **{f"{name}_sd": row.spread.get(name) if row else None for name in MAIN_METRICS},
        **{f"tuned_{name}": getattr(tuned, name, None) for name in ("precision", "recall", "f1")},
        "p_vs_leader": standing.p_holm if standing else None,
        "seconds_per_fold": row.seconds if row else None,
        "error": entry.error,
        "undecided": row.undecided if row else None,
        "interval_low": low,
        "interval_high": high,
        "threshold": advice.threshold if advice else None,
    }
    for name in (name for name in run.metrics if name not in MAIN_METRICS):
        cells[name + "_" * (name in cells)] = entry.metrics.get(name)
    return cells


def inert(cell: Value) -> Value | str:
    """Text that a spreadsheet will not run as a formula. A negative number stays a number."""
    risky = isinstance(cell, str) and FORMULA.match(cell) and not NEGATIVE.fullmatch(cell)
    return f"'{cell}" if risky else cell


def as_csv(results: Results) -> str:
    """The ranking for a spreadsheet, in which no cell is a formula."""
    rows, written = flat_rows(results), io.StringIO()
    writer = csv.writer(written, lineterminator="\n")
    for cells in (rows[0], *(row.values() for row in rows)):
        writer.writerow(inert(printable(c) if isinstance(c, str) else c) for c in cells)
    return written.getvalue()


def _plain(text: str) -> str:
    """Text that Markdown will not take for markup."""
    escaped = re.sub(r"([\\`*_\[\]|~$#!@]|:(?=//))", r"\\\1", " ".join(printable(text).split()))
    return escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def as_markdown(results: Results) -> str:
    """The verdict and the ranking as Markdown."""
    dataset, metrics = results.dataset, shown_metrics(results)
    lines = [
        MARKDOWN_SIGNATURE,
        f"# {_plain(dataset.name)}\n",
        _plain(" ".join(results.verdict)) + "\n",
        *(f"> {_plain(note.text)}\n" for note in dataset.notes if note.level == "warning"),
        f"| Rank | Strategy | {' | '.join(_plain(m.title) for m in metrics.values())} | Status |",
        f"| ---: | --- |{' ---: |' * len(metrics)} --- |",
    ]
    for row in results.strategies:
        if isinstance(row, ScoredStrategy):
            scores = [metric.text(row.metrics[name]) for name, metric in metrics.items()]
            status = row.status + ", undecided" * row.undecided
        else:
            scores, status = [""] * len(metrics), f"{row.status}: {_plain(row.error)}"
        lines.append(f"| {row.rank or ''} | {_plain(row.name)} | {' | '.join(scores)} | {status} |")
    return "\n".join(lines) + "\n"
