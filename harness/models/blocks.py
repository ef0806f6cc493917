"""Score rows so that the rows beside them make no difference, not even to the last bit."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from harness.arrays import Floats, chunks


def dense(rows: Any) -> Floats:
    """The rows as an array, if they were sparse."""
    values: Floats = rows.toarray() if sparse.issparse(rows) else rows
    return values


def in_equal_blocks(score: Callable[[Floats], Floats], X: Any, size: int = 512) -> Floats:
    """`score` of each row, from C-ordered blocks of exactly `size` rows.

    A matrix product picks its order of addition by the shape, so the last block is padded.
    """
    scores = np.empty(X.shape[0])
    for part in chunks(len(scores), size):
        block = np.ascontiguousarray(dense(X[part]))
        count = len(block)
        if count < size:
            block = block[np.minimum(np.arange(size), count - 1)]
        scores[part] = score(block)[:count]
    return scores
