"""The card data and multiples of it, beside a checkout of the last release."""

import json
import sys
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

import harness
from benchmarks.measure import ROOT, Bench, Cost, report

FIVE = ("baseline-lr", "undersample-lr", "undersample-tree", "smote-lr", "nearmiss-lr")
AS_NEW_ROWS = ("--shuffle", "-j", 2)  # or the run would find that jittered rows are near-duplicates


def jittered(path: Path, times: int) -> Iterator[pd.DataFrame]:
    """The rows, `times` over. Each repeat is jittered by 5% of a column's spread."""
    data, random = harness.load(path), np.random.default_rng(0)
    spread = 0.05 * data.X.std().to_numpy()
    for number in range(times):
        yield (data.X + bool(number) * spread * random.normal(size=data.X.shape)).assign(
            Class=data.y
        )


def write_multiple(card: Path, times: int, path: Path) -> None:
    tables = map(pa.table, jittered(card, times))
    first = next(tables)
    with pq.ParquetWriter(path, first.schema, use_dictionary=False) as writer:
        for table in chain([first], tables):
            writer.write_table(table)


def both(bench: Bench, released: Path, label: str, *words: object) -> tuple[Cost, Cost]:
    """The same command on the release and on this code, each with a cache and site of its own."""
    command = sys.executable, "-m", "harness", *words
    old = bench.run(
        f"{label}, released", *command, "--cache-dir", "old", "--out", "was", home=released
    )
    new = bench.run(label, *command)
    report(f"{label}: released / now", f"{old.wall / new.wall:.2f} (CPU {old.cpu / new.cpu:.2f})")
    return old, new


def card_runs(card: Path, released: Path) -> None:
    bench, data = Bench("The card data against the release"), ("--data", card)
    both(bench, released, "-m core", "-m", "core", "--no-cache", *data)
    both(bench, released, "--all", "--all", *data)
    for _ in range(3):
        both(bench, released, "--all again", "--all", *data)
    old, new = (
        json.loads(next((bench.folder / site).glob("*/results.json")).read_text())["strategies"]
        for site in ("was", "leaderboard")
    )
    now = {row["name"]: row for row in new}
    gaps = {
        row["name"]: max(
            abs(value - now[row["name"]]["metrics"][k]) for k, value in row["metrics"].items()
        )
        for row in old
    }
    report(
        "strategies that differ, by at most",
        str({name: f"{gap:.1g}" for name, gap in gaps.items() if gap > 1e-9}),
    )
    seconds = {row["name"]: row["seconds"] for row in new}
    added = sum(seconds.pop(name) for name in now.keys() - gaps.keys())
    report("new strategies' time / the others'", f"{added / sum(seconds.values()):.3f}")


def commands(path: Path, released: Path) -> None:
    """Each short command that the release had, as the quickest of three runs on either side."""
    bench, data = Bench(f"Commands on {path.name} against the release"), ("--data", path)
    quick = "undersample-lr", "smote-lr", *data
    for label, words in {
        "a cold run": (*quick, "--cache-clear"),
        "a rerun": quick,
        "tuning": ("undersample-tuned-svc", *data, "--no-cache"),
        "learning curves": (*quick, "--learning-curves", "--no-cache"),
        "explore": ("explore", "-k", "smote-lr or baseline-tree", *data),
        "export": ("export", "smote-lr", *data, "-o", "model.zip"),
        "predict": ("predict", "model.zip", path, "-o", "scored.parquet"),
    }.items():
        walls = []
        for home, folder in ((released, "was"), (ROOT, "now")):
            (bench.folder / folder).mkdir(exist_ok=True)
            command = sys.executable, "-m", "harness", *words
            walls.append(
                min(bench.run("", *command, home=home, inside=folder).wall for _ in range(3))
            )
        report(label, f"{walls[1]:.1f} s / {walls[0]:.1f} s released = {walls[1] / walls[0]:.2f}")


def ten_times(card: Path, released: Path) -> None:
    bench = Bench("Ten times the card data, five strategies")
    write_multiple(card, 10, bench.folder / "ten.parquet")
    both(bench, released, "five folds", *FIVE, "--data", "ten.parquet", *AS_NEW_ROWS)


def ten_times_ensemble(card: Path) -> None:
    bench = Bench("Ten times the card data, auto-ensemble")
    write_multiple(card, 10, bench.folder / "ten.parquet")
    print(
        bench.harness("five folds", "auto-ensemble", "--data", "ten.parquet", *AS_NEW_ROWS).output
    )


def ten_million(card: Path) -> None:
    bench = Bench("Ten million rows of 30 columns, six strategies")
    write_multiple(card, 36, bench.folder / "large.parquet")
    words = *FIVE, "baseline-boosting", "--data", "large.parquet", "--durations", 0, *AS_NEW_ROWS
    print(bench.harness("five folds", *words).output)
    bench.harness("again", *words)
