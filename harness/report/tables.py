"""The ranking as flat rows, for a DataFrame, a spreadsheet or Markdown."""

import csv
import io
import re
from typing import Any

from harness.options import METRICS
from harness.score.row import Json

CSV_SIGNATURE = "rank,strategy,status,precision,recall,f1,roc_auc,average_precision,"
MARKDOWN_SIGNATURE = "<!-- imbalance-harness -->"
FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
NEGATIVE = re.compile(r" *-[.,]?\d[\d.,]*(?:[eE][+-]?\d+)? *%? *")


def flat_rows(results: Json) -> list[Json]:
    return [
        {
            "rank": row["rank"],
            "strategy": row["name"],
            "status": row["status"],
            **{name: row["metrics"][name] for name in METRICS},
            **{f"{name}_sd": row.get("spread", {}).get(name) for name in METRICS},
            **{
                f"tuned_{name}": row.get("tuned", {}).get(name)
                for name in ("precision", "recall", "f1")
            },
            "p_vs_leader": (row.get("vs_leader") or {}).get("p_holm"),
            "seconds_per_fold": row.get("seconds"),
            "error": row["error"],
        }
        for row in results["strategies"]
    ]


def inert(cell: Any) -> Any:
    """Text that a spreadsheet will not run as a formula. A negative number stays a number."""
    risky = isinstance(cell, str) and FORMULA.match(cell) and not NEGATIVE.fullmatch(cell)
    return f"'{cell}" if risky else cell


def as_csv(results: Json) -> str:
    rows, written = flat_rows(results), io.StringIO()
    writer = csv.writer(written, lineterminator="\n")
    writer.writerow(rows[0])
    writer.writerows(map(inert, row.values()) for row in rows)
    return written.getvalue()


def _plain(text: str) -> str:
    """Text that Markdown will not take for markup."""
    escaped = re.sub(r"([\\`*_\[\]|~$#!@]|:(?=//))", r"\\\1", " ".join(text.split()))
    return escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def as_markdown(results: Json) -> str:
    dataset = results["dataset"]
    warnings = [note["text"] for note in dataset["notes"] if note["level"] == "warning"]
    lines = [
        MARKDOWN_SIGNATURE,
        f"# {_plain(dataset['name'])}\n",
        _plain(" ".join(results["verdict"])) + "\n",
        *(f"> {_plain(text)}\n" for text in warnings),
        f"| Rank | Strategy | {' | '.join(METRICS.values())} | Status |",
        f"| ---: | --- |{' ---: |' * len(METRICS)} --- |",
    ]
    for row in results["strategies"]:
        scores = ["" if row["error"] else f"{row['metrics'][name]:.3f}" for name in METRICS]
        status = row["status"] + (f": {_plain(row['error'])}" if row["error"] else "")
        lines.append(
            f"| {row['rank'] or ''} | {_plain(row['name'])} | {' | '.join(scores)} | {status} |"
        )
    return "\n".join(lines) + "\n"
