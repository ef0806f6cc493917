"""Build a binary classification tree depth first, with the nodes that scikit-learn would make.

A lower bound of each column's cost rules out most columns without trying their splits. The cost's
arithmetic is scikit-learn's, operation for operation, so that its ties are ties here.
"""

from dataclasses import dataclass

import numpy as np

from harness.arrays import Floats, Ints

RowsByClass = tuple[Ints, Ints]  # a node's rows, for each of the two classes
FEATURE_THRESHOLD = np.float32(1e-7)  # scikit-learn never splits two values that are closer
BOUND_QUANTILES = 256  # the quantiles of each class at which a lower bound is taken
EPSILON = np.finfo(np.float64).eps
LEAF = {"left_child": -1, "right_child": -1, "feature": -2, "threshold": -2.0}


@dataclass(frozen=True)
class _NodeSplit:
    """A candidate split of a node. `cost` sums the children's Gini impurities times their sizes."""

    cost: float
    column: int
    threshold: float
    left: Floats  # each class's count in the left child


def _gini(negatives: Floats, positives: Floats) -> Floats:
    """The Gini impurity of nodes with these counts."""
    size = negatives + positives
    squares = negatives * negatives + positives * positives
    impurity: Floats = 1.0 - squares / np.maximum(size * size, 1)
    return impurity


def _best_split(
    columns: Floats, rows: RowsByClass, order: list[int], lower_bounds: Floats, min_leaf: int
) -> _NodeSplit | None:
    """The cheapest split with `min_leaf` rows on each side. The first in `order` wins a tie."""
    found: list[_NodeSplit] = []
    lowest, rounding = np.inf, 1e-12 * sum(map(len, rows))
    for number in sorted(order, key=lower_bounds.__getitem__):
        if lower_bounds[number] > lowest + rounding:
            break
        if split := _best_split_of_column(number, *_sorted(columns[number], rows), min_leaf):
            found.append(split)
            lowest = min(lowest, split.cost)
    equals = (split for split in found if split.cost == lowest)
    return min(equals, key=lambda split: order.index(split.column), default=None)


def _sorted(column: Floats, rows: RowsByClass) -> tuple[Floats, Floats]:
    negatives, positives = column.take(rows[0]), column.take(rows[1])
    negatives.sort()
    positives.sort()
    return negatives, positives


def _cost(negatives: Floats, positives: Floats, totals: tuple[int, int]) -> Floats:
    """The sides' impurities times their sizes, with these counts on the left."""
    right = totals[0] - negatives, totals[1] - positives
    cost: Floats = (right[0] + right[1]) * _gini(*right)
    return cost + (negatives + positives) * _gini(negatives, positives)


def _lower_bound(negatives: Floats, positives: Floats) -> float:
    """A lower bound of the cost of any split of one column, from each class's sorted values.

    Between two quantiles the left child's counts lie in a box. The cost is concave, so it is least
    at a corner. The bound of a constant column is inf.
    """
    both = negatives, positives
    quantiles = [each[:: len(each) // BOUND_QUANTILES + 1] for each in both]
    edges = np.unique(np.concatenate([*quantiles, negatives[-1:], positives[-1:]]))
    if edges[-1] <= edges[0] + FEATURE_THRESHOLD:
        return np.inf
    negative_counts, positive_counts = (
        np.array([each.searchsorted(edges[:-1], "right"), each.searchsorted(edges[1:])], float)
        for each in both
    )
    totals = len(negatives), len(positives)
    return float(_cost(negative_counts[:, None], positive_counts[None], totals).min())


def _best_split_of_column(
    column: int, negatives: Floats, positives: Floats, min_leaf: int
) -> _NodeSplit | None:
    values = np.sort(np.concatenate([negatives, positives]))
    sizes = 1 + np.flatnonzero(values[1:] > values[:-1] + FEATURE_THRESHOLD)
    sizes = sizes[(sizes >= min_leaf) & (sizes <= len(values) - min_leaf)]
    if not len(sizes):
        return None
    # Each positive is counted at the first place of its value, which no split comes between.
    firsts = np.bincount(values.searchsorted(positives), minlength=len(values))
    left = np.cumsum(firsts)[sizes - 1].astype(np.float64)
    costs = _cost(sizes - left, left, (len(negatives), len(positives)))
    best = int(costs.argmin())
    size = sizes[best]
    threshold = float(values[size - 1]) / 2 + float(values[size]) / 2
    return _NodeSplit(
        float(costs[best]), column, threshold, np.array([size - left[best], left[best]])
    )


class _ColumnOrder:
    """The order in which scikit-learn's splitter tries the columns. The first wins a tie.

    It is a shuffle by a xorshift generator, carried on from node to node, that sets aside the
    columns found constant.
    """

    def __init__(self, width: int, seed: int) -> None:
        self._columns = list(range(width))
        self._state = seed or 1

    def draw(self, constant: list[bool], known: int) -> list[int]:
        """The columns that vary. The node's parent had `known` constant ones."""
        columns = self._columns
        drawn, aside, end = 0, known, len(columns)
        while end > aside:
            place = drawn + self._next() % (end - (aside - known) - drawn)
            if place < known:
                drawn += 1
                continue
            place += aside - known
            if constant[columns[place]]:
                other, aside = aside, aside + 1
            else:
                other = end = end - 1
            columns[place], columns[other] = columns[other], columns[place]
        return columns[aside:][::-1]

    def _next(self) -> int:
        state = self._state
        state ^= (state << 13) & 0xFFFFFFFF
        state ^= state >> 17
        state ^= (state << 5) & 0xFFFFFFFF
        self._state = state
        return state % 2**31


class TreeBuilder:
    """A builder of one tree, in scikit-learn's order of nodes and columns.

    `grow` fills `nodes` (the fields of scikit-learn's nodes), `values` (each node's class
    proportions) and `depth`.
    """

    def __init__(self, columns: Floats, max_depth: int, min_leaf: int, seed: int) -> None:
        self._columns, self._max_depth, self._min_leaf = columns, max_depth, min_leaf
        self._order = _ColumnOrder(len(columns), seed)
        self.nodes: list[dict[str, float]] = []
        self.values: list[Floats] = []
        self.depth = 0

    def grow(self, rows: RowsByClass, depth: int = 0, constant: int = 0) -> int:
        """Add the node of these rows and its subtree, and return its number."""
        counts = np.array([len(each) for each in rows], np.float64)
        size, impurity, number = counts.sum(), float(_gini(*counts)), len(self.nodes)
        node: dict[str, float] = {**LEAF, "impurity": impurity, "missing_go_to_left": False}
        node |= {"n_node_samples": size, "weighted_n_node_samples": size}
        self.nodes.append(node)
        self.values.append(counts / size)
        self.depth = max(self.depth, depth)
        if depth >= self._max_depth or size < 2 * self._min_leaf or impurity <= EPSILON:
            return number
        lower_bounds = np.array([_lower_bound(*_sorted(each, rows)) for each in self._columns])
        order = self._order.draw(np.isinf(lower_bounds).tolist(), constant)
        split = _best_split(self._columns, rows, order, lower_bounds, self._min_leaf)
        if split is None or self._gain(counts, split) + EPSILON < 0:
            return number
        column, constant = self._columns[split.column], len(lower_bounds) - len(order)
        goes_left = [column.take(each) <= np.float64(split.threshold) for each in rows]
        left = rows[0][goes_left[0]], rows[1][goes_left[1]]
        right = rows[0][~goes_left[0]], rows[1][~goes_left[1]]
        node |= {"feature": split.column, "threshold": split.threshold}
        node["missing_go_to_left"] = 2 * split.left.sum() > size
        node["left_child"] = self.grow(left, depth + 1, constant)
        node["right_child"] = self.grow(right, depth + 1, constant)
        return number

    def _gain(self, counts: Floats, split: _NodeSplit) -> float:
        size, gain = counts.sum(), _gini(*counts)
        for side in (counts - split.left, split.left):
            gain -= side.sum() / size * _gini(*side)
        return float(size / self._columns.shape[1] * gain)
