"""Summarize training rows as histograms and Bloom filters, and compare new rows with those."""

import base64
import math
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from harness.arrays import Floats, Ints
from harness.data.schema import MOST_LEVELS, is_missing, kind_of
from harness.data.times import as_numbers
from harness.formats.model.training import BloomFilter, Histogram

Hashes: TypeAlias = NDArray[np.uint64]

BINS = 10
QUANTILE_ROWS = 100_000


def histogram(values: pd.Series, weights: Floats | None = None) -> Histogram:
    """A column's histogram: by decile for numbers, by level for a category, one bin for text."""
    kind, edges, levels = kind_of(values), np.empty(0), []
    if kind == "category":
        counts = values.value_counts()
        counts = counts[counts > 0]
        levels = [
            str(level) for level in counts.index[: BINS if len(counts) > MOST_LEVELS else None]
        ]
    elif kind != "text":
        numbers = as_numbers(values)
        if len(present := numbers[np.isfinite(numbers)]):
            sample = present[:: 1 + len(present) // QUANTILE_ROWS]
            if len(edges := np.unique(sample)) > BINS:
                edges = np.unique(np.quantile(sample, np.arange(1, BINS) / BINS, method="lower"))
    count = max(len(edges), len(levels)) + 2
    bins, means = _bins(values, edges.tolist(), levels), np.empty(0)
    if kind not in ("category", "text"):
        sums = np.bincount(bins, np.where(np.isfinite(numbers), numbers, 0), count)
        means = (sums / np.bincount(bins, minlength=count).clip(1))[:-1]
    elif kind == "text":
        means = np.expm1([np.log1p(values.str.len().to_numpy(float)).mean()])
    sizes = np.bincount(bins, weights, count)
    return Histogram(kind, (sizes / sizes.sum()).tolist(), edges.tolist(), means.tolist(), levels)


def _bins(values: pd.Series, edges: list[float], levels: list[str]) -> Ints:
    """Each value's bin."""
    missing = max(len(edges), len(levels)) + 1
    if kind_of(values) == "text":
        return np.where(is_missing(values), missing, 0)
    if kind_of(values) == "category":
        codes, found = pd.factorize(values)
        places = pd.Index(levels, dtype="str").get_indexer(pd.Index(found).astype("str"))
        bins: Ints = np.append(np.where(places < 0, len(levels), places), missing)[codes]
        return bins
    numbers = as_numbers(values)
    return np.where(np.isfinite(numbers), np.searchsorted(edges, numbers), missing)


def stability_index(
    reference: Histogram, values: pd.Series, weights: Floats | None = None
) -> float:
    """The population stability index (PSI) of `values`. No bin counts as less than half a row."""
    bins = _bins(values, reference.edges, reference.levels)
    sizes = np.bincount(bins, weights, len(reference.shares))
    old, new = np.array([reference.shares, sizes / sizes.sum()]).clip(0.5 / len(values))
    return float(np.sum((new - old) * np.log(new / old)))


def row_hashes(frame: pd.DataFrame) -> Hashes:
    """A hash of each typed row, which survives the loss of a number's last digits in a file."""
    columns = {}
    for name, values in frame.items():
        kind = kind_of(values)
        if kind in ("category", "text"):
            columns[name] = values
            continue
        numbers = as_numbers(values)
        with np.errstate(over="ignore"):
            rounded = np.floor(numbers) if kind == "date" else numbers.astype(np.float32)
        columns[name] = pd.Series(np.where(np.isfinite(rounded), rounded + 0, np.inf), frame.index)
    return np.asarray(pd.util.hash_pandas_object(pd.DataFrame(columns), index=False), np.uint64)


def bloom_filter(hashes: Hashes, most: int, bits_each: int) -> BloomFilter:
    """A filter of about `most` of the hashes, which wrongly holds one other in `bits_each`."""
    distinct = np.asarray(pd.unique(hashes), np.uint64)
    step, bits = math.ceil(len(distinct) / most) or 1, np.zeros(most * bits_each, bool)
    bits = bits[: 8 * math.ceil(max(len(distinct), 1) / step * bits_each / 8)]
    bits[_places(distinct, step, len(bits))] = True
    return BloomFilter(base64.b64encode(np.packbits(bits).tobytes()).decode(), step)


def share_held(held: BloomFilter, hashes: Hashes, usual: float = 0.0) -> tuple[float, float]:
    """The estimated share of the hashes that were in the set, and its margin of error.

    The margin is four standard errors if the true share is `usual`, or infinite if there are too
    few hashes to tell.
    """
    bits = np.unpackbits(np.frombuffer(base64.b64decode(held.bits), np.uint8))
    places, chance = _places(hashes, held.step, len(bits)), float(bits.mean())
    if not len(places) or chance == 1:
        return 0.0, math.inf
    _, repeats = np.unique(places, return_counts=True)  # equal values are one piece of evidence
    count, rate = len(places) ** 2 / np.square(repeats).sum(), chance + (1 - chance) * usual
    margin = 4 * math.sqrt(rate * (1 - rate) / count) + 2 / count
    return (float(bits[places].mean()) - chance) / (1 - chance), margin / (1 - chance)


def _places(hashes: Hashes, step: int, size: int) -> Ints:
    quotients, remainders = np.divmod(hashes, np.uint64(step))
    return np.asarray(quotients[remainders == 0] % np.uint64(size), np.intp)


def id_hashes(ids: list[str]) -> Hashes:
    """A hash of each ID."""
    hashes: Hashes = pd.util.hash_array(np.array(ids, object), categorize=False)
    return hashes
