"""Array types and the few array helpers that every stage shares."""

import operator
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
T = TypeVar("T")


def chunks(length: int, size: int) -> Iterator[slice]:
    """Consecutive slices of at most `size` that cover `range(length)`."""
    return (slice(start, start + size) for start in range(0, length, size))


def together(*calls: Callable[[], T]) -> list[T]:
    """The calls' results, from two threads. NumPy, pandas and LightGBM release the GIL."""
    with ThreadPoolExecutor(2) as threads:
        return list(threads.map(operator.call, calls))


def distinct(numbers: Ints) -> Ints:
    """As `np.unique`, which hashes whole numbers and is 20 times as slow if many differ."""
    ordered = np.sort(numbers)
    return np.concatenate([ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]]])


def stratified_sample(y: NDArray[Any], sizes: tuple[int, int], seed: int) -> Ints:
    """Sorted positions of at most `sizes` (negatives, positives) random rows of 0/1 labels."""
    random = np.random.default_rng(seed)
    drawn = [random.permutation(np.flatnonzero(y == label))[: sizes[label]] for label in (0, 1)]
    return np.sort(np.concatenate(drawn))
