"""Compare a batch of new rows with the rows that a model learnt from."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from harness.data.schema import ColumnSchema, Schema
from harness.read.infer.columns import blanks
from harness.read.infer.levels import MANY_LEVELS

SAMPLED = 2000
ENOUGH = 20  # values that a column must have, or be expected to have, before it is judged
EMPTY = 0.98
NEARLY_ALL = 0.9
MANY_NEW = 10  # distinct levels; fewer may be one new customer's rows


@dataclass(frozen=True)
class DriftReport:
    """Sentences that name a column and quote no cell. A refusal is a reason not to score."""

    refusals: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)


def check_drift(frame: pd.DataFrame, schema: Schema) -> DriftReport:
    """What has changed in `frame`, which `conform` typed. One row is never judged."""
    found = DriftReport()
    if len(frame) < 2:
        return found
    for name, values in frame.items():
        column = schema.columns.get(str(name))
        if column is None:
            continue
        label = f"Column {name!r}"
        if column.kind == "number":
            gaps = _review_numbers(label, values.to_numpy(), column, found)
        else:
            gaps = int(blanks(column, values.array).sum())
        _review_gaps(label, gaps, len(frame), column, found)
        if column.levels is not None:
            _review_levels(label, values.array, column, found)
    return found


def _review_numbers(label: str, values: Any, column: ColumnSchema, found: DriftReport) -> int:
    """Count the values further outside the training range than it is wide. Gives the gaps."""
    if column.low is not None and column.high is not None:
        width = column.high - column.low
        low, high = column.low - width, column.high + width
        # Drift shows in a sample, so a large batch is counted only if that shows any, or a gap.
        sample = np.ascontiguousarray(values[:: 1 + len(values) // SAMPLED])
        if low <= sample.min() and sample.max() <= high and not column.missing_rate:
            return 0
        if far := int(((values < low) | (values > high)).sum()):
            found.remarks.append(f"{label} is far outside its training range in {far:,} row(s).")
    return int(np.isnan(values).sum())


def _review_gaps(
    label: str, gaps: int, rows: int, column: ColumnSchema, found: DriftReport
) -> None:
    share, usual = gaps / rows, column.missing_rate
    counted = f"{gaps:,} of {rows:,} rows"
    if usual is None:
        if gaps == rows >= ENOUGH:
            found.remarks.append(f"{label} is empty in {counted}.")
        return
    expected = rows * (1 - usual)
    against = f"{counted}, against {usual:.0%} in training"
    # Whole rows are counted, so that a few gaps in training do not excuse a batch of 20.
    if round(expected) >= ENOUGH and rows - gaps <= (1 - EMPTY) * expected:
        found.refusals.append(f"{label} has gone empty: it is blank in {against}.")
        return
    chance = np.sqrt(max(usual * (1 - usual), 1 / rows) / rows)
    if abs(share - usual) > max(0.05, 4 * chance):
        found.remarks.append(f"{label} is blank in {against}.")


def _review_levels(label: str, values: Any, column: ColumnSchema, found: DriftReport) -> None:
    known = column.level_set
    unseen = np.array([level not in known for level in values.categories.tolist()], dtype=bool)
    if not unseen.any():
        return
    counts = np.bincount(values.codes.astype(np.intp) + 1, minlength=len(unseen) + 1)[1:]
    new, filled, levels = counts[unseen].sum(), counts.sum(), np.count_nonzero(counts[unseen])
    if not new:
        return
    text = f"{label} has {levels:,} level(s) that training lacked, in {new:,} of {filled:,} rows."
    # By the time this many are new, chance is out of the question.
    surprising = column.new_share is not None and column.new_share < 0.5
    telling = filled >= ENOUGH and (len(known) <= MANY_LEVELS or levels >= MANY_NEW)
    refused = surprising and telling and new >= NEARLY_ALL * filled
    (found.refusals if refused else found.remarks).append(text)
