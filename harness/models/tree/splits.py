"""A node's best Gini split. A floor under each column's cost rules out most columns unseen.

The arithmetic of a cost is scikit-learn's, operation for operation, so that its ties are ties here.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from harness.arrays import Floats, Ints

ByClass = tuple[Ints, Ints]

NEAREST = np.float32(1e-7)  # scikit-learn never splits two values that are closer
EDGES = 256


@dataclass(frozen=True)
class NodeSplit:
    """A node's best cut so far."""

    cost: float
    column: int
    threshold: float
    left: Floats  # the count of each class


def gini(negatives: Any, positives: Any) -> Any:
    """The Gini impurity of nodes with these counts."""
    size = negatives + positives
    return 1.0 - (negatives * negatives + positives * positives) / np.maximum(size * size, 1)


def survey(columns: Floats, rows: ByClass) -> Floats:
    """For each column, a cost that no split of it is below. It is inf for a constant column."""
    return np.array([_floor(*_sorted(column, rows)) for column in columns])


def best_split(
    columns: Floats, rows: ByClass, order: list[int], floors: Floats, least: int
) -> NodeSplit | None:
    """The cheapest split with `least` rows on each side; of equals, the first in `order`."""
    found: list[NodeSplit] = []
    lowest, rounding = np.inf, 1e-12 * sum(map(len, rows))
    for number in sorted(order, key=floors.__getitem__):
        if floors[number] > lowest + rounding:
            break
        if split := _best_in(number, *_sorted(columns[number], rows), least):
            found.append(split)
            lowest = min(lowest, split.cost)
    equals = (split for split in found if split.cost == lowest)
    return min(equals, key=lambda split: order.index(split.column), default=None)


def _sorted(column: Floats, rows: ByClass) -> tuple[Floats, Floats]:
    negatives, positives = column.take(rows[0]), column.take(rows[1])
    negatives.sort()
    positives.sort()
    return negatives, positives


def _cost(negatives: Floats, positives: Floats, totals: tuple[int, int]) -> Floats:
    """The sides' impurities times their sizes, with these counts on the left."""
    right = totals[0] - negatives, totals[1] - positives
    cost: Floats = (right[0] + right[1]) * gini(*right)
    return cost + (negatives + positives) * gini(negatives, positives)  # type: ignore[no-any-return]


def _floor(negatives: Floats, positives: Floats) -> float:
    """Between two edges the counts lie in a box. The cost is concave, so least at a corner."""
    both = negatives, positives
    marks = [each[:: len(each) // EDGES + 1] for each in both] + [each[-1:] for each in both]
    edges = np.unique(np.concatenate(marks))
    if edges[-1] <= edges[0] + NEAREST:
        return np.inf
    across, up = (
        np.array([each.searchsorted(edges[:-1], "right"), each.searchsorted(edges[1:])], float)
        for each in both
    )
    return float(_cost(across[:, None], up[None], (len(negatives), len(positives))).min())


def _best_in(column: int, negatives: Floats, positives: Floats, least: int) -> NodeSplit | None:
    values = np.sort(np.concatenate([negatives, positives]))
    sizes = 1 + np.flatnonzero(values[1:] > values[:-1] + NEAREST)
    sizes = sizes[(sizes >= least) & (sizes <= len(values) - least)]
    if not len(sizes):
        return None
    # Each positive is counted at the first place of its value, which no split comes between.
    firsts = np.bincount(values.searchsorted(positives), minlength=len(values))
    left = np.cumsum(firsts)[sizes - 1].astype(np.float64)
    costs = _cost(sizes - left, left, (len(negatives), len(positives)))
    best = int(costs.argmin())
    size = sizes[best]
    threshold = float(values[size - 1]) / 2 + float(values[size]) / 2
    return NodeSplit(
        float(costs[best]), column, threshold, np.array([size - left[best], left[best]])
    )
