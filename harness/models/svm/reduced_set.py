"""Write an RBF kernel sum with fewer centres, where some are combinations of the others.

SMOTE's rows lie on lines, and a handful on a line span the rest in the kernel's feature space. A
pivoted Cholesky factor finds that handful in each cell. What it leaves of a centre is shorter than
the root of `RESIDUE`, so the sum moves by less than its float32 rounding.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular
from scipy.linalg.lapack import dpstrf

from harness.arrays import Flags, Floats, Ints, chunks
from harness.models.cells import partition
from harness.models.kernel import SINGLE_NORM_LIMIT, RbfRows, rbf_matrix

MERGE_FROM = 4000
CELL_ROWS = 160
MOST_CELLS = 1024
LARGEST_CELL = 512
RESIDUE = 1e-13
HEAVIEST = 20.0  # what is left of a centre is multiplied by its weight
WORTH = 3  # a float64 centre costs about this many in float32


@dataclass(frozen=True)
class ReducedSet:
    """The centres left as they were, and those that stand for the others, with new weights."""

    untouched: Ints
    standing: Ints
    weights: Floats

    def sums(self, rows: RbfRows, centres: Floats, weights: Floats) -> Floats:
        """`rows.sums(centres, weights)`, for the centres and weights that were merged."""
        # The new weights are large and cancel, which float32 would not survive.
        exact = rows.exact_sums(centres[self.standing], self.weights)
        return exact + rows.sums(centres[self.untouched], weights[self.untouched])


def merge(centres: Floats, weights: Floats) -> ReducedSet | None:
    """The shorter sum, or None if it would save little."""
    if len(centres) < MERGE_FROM:
        return None
    safe = (np.abs(weights) <= HEAVIEST) & (centres[:, -2] > -SINGLE_NORM_LIMIT)
    untouched = np.ones(len(centres), bool)
    standing, merged = [], []
    for group in _groups(centres, weights, safe):
        factor, pivots, rank, _ = dpstrf(rbf_matrix(centres[group]), tol=RESIDUE)
        if WORTH * rank < len(group):
            first, rest = np.split(group[pivots - 1], [rank])
            spanned = factor[:rank, rank:] @ weights[rest]
            merged.append(weights[first] + solve_triangular(factor[:rank, :rank], spanned))
            standing.append(first)
            untouched[group] = False
    if untouched.sum() + WORTH * sum(map(len, standing)) > 0.9 * len(centres):
        return None
    return ReducedSet(np.flatnonzero(untouched), np.concatenate(standing), np.concatenate(merged))


def _groups(centres: Floats, weights: Floats, safe: Flags) -> Iterator[Ints]:
    """Centres near each other and of one class, as often only one class lies on lines."""
    for side in (weights < 0, weights > 0):
        rows = np.flatnonzero(safe & side)
        if len(rows):
            count = min(MOST_CELLS, len(rows) // CELL_ROWS)
            for members in partition(centres[:, :-2], count, rows).members:
                yield from (members[part] for part in chunks(len(members), LARGEST_CELL))
