"""Data drift: compare a batch of new rows with a model's training rows."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from harness.arrays import Floats
from harness.data.schema import MOST_LEVELS, ColumnSchema, Schema
from harness.read.infer.typed import missing_mask

SAMPLE_ROWS = 2000
MIN_VALUES = 20  # that a column must have, or be expected to have, to be judged
EMPTY_SHARE = 0.98
REFUSED_UNSEEN_SHARE = 0.9
MIN_UNSEEN_LEVELS = 10  # distinct levels; fewer may be one new customer's rows


@dataclass(frozen=True)
class DriftReport:
    """The drift found in a batch, as sentences that name a column and quote no cell.

    `refusals` are reasons not to score the batch, and `remarks` are warnings.
    """

    refusals: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)

    @property
    def texts(self) -> list[str]:
        """All the sentences, the gravest first."""
        return [*self.refusals, *self.remarks]


def check_drift(frame: pd.DataFrame, schema: Schema) -> DriftReport:
    """Compare `frame`, as `apply_schema` typed it, with training. One row is never judged."""
    report = DriftReport()
    if len(frame) < 2:
        return report
    for name, values in frame.items():
        column = schema.columns.get(str(name))
        if column is None:
            continue
        label = f"Column {name!r}"
        if column.kind == "number":
            missing = _check_range(label, values.to_numpy(), column, report)
        else:
            missing = int(missing_mask(column, values.array).sum())
        _check_missing_rate(label, missing, len(frame), column, report)
        if column.levels is not None:
            _check_unseen_levels(label, pd.Categorical(values), column, report)
    return report


def _check_range(label: str, values: Floats, column: ColumnSchema, report: DriftReport) -> int:
    """Report values far outside the training range, and return the number of missing values."""
    if column.low is not None and column.high is not None:
        width = column.high - column.low
        low, high = column.low - width, column.high + width
        # A large batch is counted in full only if a sample has an outlier or a missing value.
        sample = np.ascontiguousarray(values[:: 1 + len(values) // SAMPLE_ROWS])
        if low <= sample.min() and sample.max() <= high and not column.missing_rate:
            return 0
        if far := int(((values < low) | (values > high)).sum()):
            report.remarks.append(f"{label} is far outside its training range in {far:,} row(s).")
    return int(np.isnan(values).sum())


def _check_missing_rate(
    label: str, missing: int, rows: int, column: ColumnSchema, report: DriftReport
) -> None:
    share, usual = missing / rows, column.missing_rate
    counted = f"{missing:,} of {rows:,} rows"
    if usual is None:
        if missing == rows >= MIN_VALUES:
            report.remarks.append(f"{label} is empty in {counted}.")
        return
    expected = rows * (1 - usual)
    against = f"{counted}, against {usual:.0%} in training"
    # Whole rows are counted, so that a few missing values in training excuse no batch of 20.
    if round(expected) >= MIN_VALUES and rows - missing <= (1 - EMPTY_SHARE) * expected:
        report.refusals.append(f"{label} has gone empty: it is blank in {against}.")
        return
    standard_error = np.sqrt(max(usual * (1 - usual), 1 / rows) / rows)
    if abs(share - usual) > max(0.05, 4 * standard_error):
        report.remarks.append(f"{label} is blank in {against}.")


def _check_unseen_levels(
    label: str, values: "pd.Categorical[str]", column: ColumnSchema, report: DriftReport
) -> None:
    known = column.level_set
    unseen = np.array([level not in known for level in values.categories.tolist()], dtype=bool)
    if not unseen.any():
        return
    counts = np.bincount(values.codes.astype(np.intp) + 1, minlength=len(unseen) + 1)[1:]
    new, filled, levels = counts[unseen].sum(), counts.sum(), np.count_nonzero(counts[unseen])
    if not new:
        return
    text = f"{label} has {levels:,} level(s) that training lacked, in {new:,} of {filled:,} rows."
    # Chance does not make nine in ten of 20 values new, where under half are expected to be.
    surprising = column.new_share is not None and column.new_share < 0.5
    conclusive = filled >= MIN_VALUES and (len(known) <= MOST_LEVELS or levels >= MIN_UNSEEN_LEVELS)
    refused = surprising and conclusive and new >= REFUSED_UNSEEN_SHARE * filled
    (report.refusals if refused else report.remarks).append(text)
