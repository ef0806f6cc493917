"""Name the columns that raised each alert's score most, for any model.

A column's contribution is how far its value lifts the score above that column's training values.
It is measured twice, and averaged: with the other columns as they are in the row, and with them at
typical values, which still finds two causes of which either alone would saturate the score. These
are the first and last terms of the Shapley value, and for a linear model both are exactly the
coefficient times the distance from the training mean.
"""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from harness.arrays import Floats, Ints, chunks
from harness.data.frames import concat_rows
from harness.formats.model.training import Histogram

GROUP_EDGES = (0.3, 0.7)  # the quantiles that cut a column of numbers into reference values
BATCH_CELLS = 2_000_000
UNSEEN = "\N{REPLACEMENT CHARACTER}"  # it stands for the rare levels, and for a text's characters

Scorer = Callable[[pd.DataFrame], Floats]


def top_reasons(
    score: Scorer, X: pd.DataFrame, histograms: Mapping[str, Histogram], count: int
) -> NDArray[np.object_]:
    """For each row, the `count` columns that raised its score most, then None if fewer did."""
    names = np.full((len(X), count), None)
    if len(X):
        found = contributions(score, X, histograms)
        order = np.argsort(-found, axis=1, kind="stable")[:, :count]
        raised = np.take_along_axis(found, order, axis=1) > 1e-9 * np.abs(found).max(1)[:, None]
        names[:, : order.shape[1]][raised] = X.columns.to_numpy(object)[order][raised]
    return names


def contributions(score: Scorer, X: pd.DataFrame, histograms: Mapping[str, Histogram]) -> Floats:
    """Each column's contribution to each row's score, with a row of the result for each row."""
    references = {name: _reference(X[name], histograms[name]) for name in X.columns}
    # One table holds every value that a column will take: the rows', then the reference values.
    values = {
        name: concat_rows([X[[name]], points.to_frame(name)])[name].array
        for name, (points, _) in references.items()
    }
    shares = [each for _, each in references.values()]
    typical = np.array([len(X) + each.argmax() for each in shares])

    def scores_of(picks: Ints) -> Floats:
        columns = {name: each.take(picks[:, n]) for n, (name, each) in enumerate(values.items())}
        return score(pd.DataFrame(columns, copy=False))

    def varied(bases: Ints, column: int, picks: Ints) -> Ints:
        rows = np.repeat(bases, len(picks), axis=0)
        rows[:, column] = np.tile(picks, len(bases))
        return rows

    found, width = np.empty(X.shape), X.shape[1]
    cells = width * (1 + max(map(len, shares)))  # that are scored for one column of one row
    for batch in chunks(len(X), max(1, BATCH_CELLS // cells)):
        rows = np.arange(len(X))[batch]
        own = np.repeat(rows[:, None], width, axis=1)
        intact = scores_of(own)
        for group in chunks(width, max(1, BATCH_CELLS // (cells * len(rows)))):
            parts = []
            for column in range(width)[group]:
                points = len(X) + np.arange(len(shares[column]))
                parts += [varied(own, column, points)]
                parts += [varied(typical[None], column, each) for each in (rows, points)]
            scores = np.split(scores_of(np.concatenate(parts)), np.cumsum([*map(len, parts)]))
            for n, column in enumerate(range(width)[group]):
                (replaced, inserted, usual), weights = scores[3 * n : 3 * n + 3], shares[column]
                in_row = intact - replaced.reshape(len(rows), -1) @ weights
                found[rows, column] = (in_row + inserted - usual @ weights) / 2
    return found


def _reference(like: pd.Series, histogram: Histogram) -> tuple[pd.Series, Floats]:
    """A few values that stand for a column in training, typed `like` it, and their shares."""
    shares = np.array(histogram.shares)
    if histogram.kind == "text":
        return pd.Series([UNSEEN * round(histogram.means[0])], dtype=like.dtype), np.ones(1)
    if histogram.kind == "category":
        levels = pd.Series([*histogram.levels, UNSEEN, None], dtype="str")
        return levels[shares > 0].astype("category"), shares[shares > 0]
    # Bins are merged by their weighted mean, which keeps the column's mean. The middle group is
    # the largest, so it is the typical value.
    filled, means = shares[:-1], np.array(histogram.means)
    middles = (np.cumsum(filled) - filled / 2) / (filled.sum() or 1)
    groups = np.arange(len(means))
    if np.count_nonzero(filled) > len(GROUP_EDGES) + 1:
        groups = np.digitize(middles, GROUP_EDGES)
    sizes = np.bincount(groups, filled)
    merged = np.bincount(groups, filled * means) / np.where(sizes > 0, sizes, 1)
    shares = np.append(sizes, shares[-1])
    numbers = pd.Series(np.append(merged, np.nan)[shares > 0])
    if histogram.kind == "flag":
        numbers = numbers.round().astype("boolean" if numbers.hasnans else like.dtype)
    elif histogram.kind == "date":
        numbers = pd.to_datetime(numbers.round(), unit="s").astype(like.dtype)
    return numbers, shares[shares > 0]
