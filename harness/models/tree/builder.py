"""Grow a two-class tree depth first, with the nodes that scikit-learn's builder makes."""

from typing import Any

import numpy as np

from harness.arrays import Floats
from harness.models.tree.splits import ByClass, NodeSplit, best_split, gini, survey

EPSILON = np.finfo(np.float64).eps
LEAF = {"left_child": -1, "right_child": -1, "feature": -2, "threshold": -2.0}


class ColumnOrder:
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


class Grower:
    """Grows one tree in scikit-learn's order of nodes and columns."""

    def __init__(self, columns: Floats, max_depth: int, least: int, seed: int) -> None:
        self._columns, self._max_depth, self._least = columns, max_depth, least
        self._order = ColumnOrder(len(columns), seed)
        self._nodes: list[dict[str, Any]] = []
        self._shares: list[Floats] = []
        self._deepest = 0

    def grow(self, rows: ByClass, depth: int = 0, constant: int = 0) -> int:
        """Add the node of these rows and all below it, and give its number."""
        counts = np.array([len(each) for each in rows], np.float64)
        size, impurity, number = counts.sum(), gini(*counts), len(self._nodes)
        node = {**LEAF, "impurity": impurity, "missing_go_to_left": False}
        node |= {"n_node_samples": size, "weighted_n_node_samples": size}
        self._nodes.append(node)
        self._shares.append(counts / size)
        self._deepest = max(self._deepest, depth)
        if depth >= self._max_depth or size < 2 * self._least or impurity <= EPSILON:
            return number
        floors = survey(self._columns, rows)
        order = self._order.draw(np.isinf(floors).tolist(), constant)
        split = best_split(self._columns, rows, order, floors, self._least)
        if split is None or self._gain(counts, split) + EPSILON < 0:
            return number
        column, constant = self._columns[split.column], len(floors) - len(order)
        goes_left = [column.take(each) <= np.float64(split.threshold) for each in rows]
        left = rows[0][goes_left[0]], rows[1][goes_left[1]]
        right = rows[0][~goes_left[0]], rows[1][~goes_left[1]]
        node |= {"feature": split.column, "threshold": split.threshold}
        node["missing_go_to_left"] = 2 * split.left.sum() > size
        node["left_child"] = self.grow(left, depth + 1, constant)
        node["right_child"] = self.grow(right, depth + 1, constant)
        return number

    def state(self, dtype: np.dtype[np.void]) -> dict[str, Any]:
        """The tree as scikit-learn pickles one, with nodes of `dtype`."""
        nodes = np.zeros(len(self._nodes), dtype)
        for name in self._nodes[0]:
            nodes[name] = [node[name] for node in self._nodes]
        shares = np.array(self._shares)[:, None]
        return {
            "max_depth": self._deepest,
            "node_count": len(nodes),
            "nodes": nodes,
            "values": shares,
        }

    def _gain(self, counts: Floats, split: NodeSplit) -> float:
        size, gain = counts.sum(), gini(*counts)
        for side in (counts - split.left, split.left):
            gain -= side.sum() / size * gini(*side)
        return float(size / self._columns.shape[1] * gain)
