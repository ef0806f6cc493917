"""Out-of-fold scores as a table. They describe single rows, so they never go in the site."""

from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from harness.errors import UsageError
from harness.files import check_ours, write_file
from harness.run.jobs import Plan
from harness.run.runner import Row

MARK = b"imbalance-harness"


def scores_frame(plan: Plan, rows: list[Row]) -> pd.DataFrame:
    """One line for each tested row and repeat, with a column of scores for each strategy.

    `row` counts the labelled rows from 0, and `line` is the row's place in its file.
    """
    tested = np.concatenate([fold.test for fold in plan.folds])
    sizes = [len(fold.test) for fold in plan.folds]
    columns = {
        "row": tested,
        "line": plan.dataset.places[tested],
        "repeat": np.repeat([fold.repeat for fold in plan.folds], sizes),
        "fold": np.repeat(np.arange(len(sizes)) % plan.options.folds, sizes),
        "y": plan.dataset.y[tested],
    }
    for row in (row for row in rows if row.failure is None):
        name = row.spec.name + "_" * (row.spec.name in (*columns, "data"))
        columns[name] = np.concatenate([outcome.scores for outcome in row.outcomes])
    return pd.DataFrame(columns).sort_values(["repeat", "row"], ignore_index=True)


def as_parquet(frame: pd.DataFrame) -> bytes:
    table, written = pa.Table.from_pandas(frame, preserve_index=False), pa.BufferOutputStream()
    pq.write_table(table.replace_schema_metadata({MARK: b"1"}), written)
    return bytes(written.getvalue())


def check_parquet(path: Path, option: str) -> None:
    with suppress(OSError, pa.ArrowException):
        if MARK in (pq.read_schema(path).metadata or {}):
            return
    check_ours(path, None, option)


def check_place(path: Path, site: Path) -> None:
    if path.resolve().is_relative_to(site.resolve()):
        raise UsageError(f"--save-scores: choose a place outside {site}, which is for publishing.")
    check_parquet(path, "--save-scores")


def save(path: Path, runs: list[tuple[Plan, list[Row]]]) -> None:
    frames = [scores_frame(plan, rows).assign(data=plan.dataset.name) for plan, rows in runs]
    write_file(path, as_parquet(pd.concat(frames, ignore_index=True)))
