"""Find the rows that SMOTE made before the file was saved. Each lies between two real ones."""

from itertools import islice

import numpy as np
import pandas as pd

from harness.arrays import Bools, Ints
from harness.data.frames import ordinal_encode

NEIGHBORS, SAMPLED_ROWS, MAX_COMPARED_ROWS, MAX_MEASURES = 25, 100, 100_000, 30
OPPOSITE_COSINE = -0.9995  # it allows for values that were rounded when they were saved
MIN_INTERPOLATED_SHARE = 0.2


def interpolated_share(X: pd.DataFrame, positive: Bools) -> float:
    """The share of positives between two others, or 0 if the negatives' is not far lower."""
    positives = np.flatnonzero(positive)[:MAX_COMPARED_ROWS]
    names = _measures(X.iloc[positives])
    if (share := _share_on_lines(X, names, positives, positives)) < MIN_INTERPOLATED_SHARE:
        return 0.0
    negatives = np.random.default_rng(0).permutation(np.flatnonzero(~positive))[: len(positives)]
    usual = _share_on_lines(X, names, negatives, negatives)
    return share if share >= MIN_INTERPOLATED_SHARE + 2 * usual else 0.0


def appended_by_smote(X: pd.DataFrame, positive: Bools) -> int:
    """How many rows SMOTE appended: the last, unbroken run of positives, if those lie on lines.

    Real positives may lie on lines too, as balances do. So the earlier positives must not.
    """
    start, positives = len(X) - int(np.argmin(positive[::-1])), np.flatnonzero(positive)
    if min(len(X) - start, int(np.count_nonzero(positives < start))) < NEIGHBORS:
        return 0
    positives = positives[:MAX_COMPARED_ROWS]
    names = _measures(X.iloc[positives])
    made, real = (
        _share_on_lines(X, names, rows, positives)
        for rows in (positives[positives >= start], positives[positives < start])
    )
    return len(X) - start if made >= MIN_INTERPOLATED_SHARE + 4 * real else 0


def _measures(X: pd.DataFrame) -> list[str]:
    """The first columns that have many values and no missing one."""
    columns = ((str(name), ordinal_encode(values)) for name, values in X.items())
    varied = ((name, v) for name, v in columns if len(np.unique(v[:1000])) > NEIGHBORS)
    return list(islice((name for name, v in varied if not np.isnan(v).any()), MAX_MEASURES))


def _share_on_lines(frame: pd.DataFrame, names: list[str], rows: Ints, among: Ints) -> float:
    """The share of a sample of `rows` that lie between two of their neighbours in `among`."""
    if len(names) < 3:  # in a plane, many rows lie on a line by chance
        return 0.0
    X = np.column_stack([ordinal_encode(frame[name].iloc[among]) for name in names])
    complete = ~np.isnan(X).any(axis=1)
    X, first = np.unique(X[complete], axis=0, return_index=True)
    asked = np.isin(among[complete][first], rows)
    if len(X) <= NEIGHBORS or not asked.any():
        return 0.0
    X = X / np.maximum(abs(X).max(axis=0), np.finfo(float).tiny)  # so that no square overflows
    X = (X - X.mean(axis=0)) / np.maximum(X.std(axis=0), np.finfo(float).eps)
    lengths, found = (X**2).sum(axis=1), []
    for row in X[asked][:: -(-asked.sum() // SAMPLED_ROWS)]:
        steps = X[np.argpartition(lengths - 2 * X @ row, NEIGHBORS)[: NEIGHBORS + 1]] - row
        # Rows that differ in one or two columns, as retries of a payment do, are not SMOTE's.
        steps = steps[np.count_nonzero(steps, axis=1) > max(2, X.shape[1] / 2)]
        directions = steps / np.linalg.norm(steps, axis=1, keepdims=True)
        found.append((directions @ directions.T < OPPOSITE_COSINE).any())
    return float(np.mean(found))
