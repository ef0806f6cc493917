"""Which rows go together when an error is estimated.

Rows are dealt into a bounded number of blocks, so that rows which depend on each other share one.
A metric's error then needs only each block's influence on it: a short vector, however many rows
there are, from which any two strategies can be compared after their scores have been let go.
"""

import numpy as np

from harness.arrays import Ints
from harness.predictions import OutOfFold

# Positives carry most of the error, so a case that holds one gets a block to itself while it can.
POSITIVE_BLOCKS, NEGATIVE_BLOCKS = 1000, 200
TIME_BLOCKS = 10  # in one fold
FEWEST_DAYS = 4  # in a fold, for runs of days to serve as blocks


def blocks_of(oof: OutOfFold) -> Ints:
    """Each row's block, from 0. It never depends on the strategies."""
    by_time = _runs_of_days(oof, oof.days) if oof.split == "time" and oof.days is not None else None
    return _dealt_cases(oof) if by_time is None else by_time


def _dealt_cases(oof: OutOfFold) -> Ints:
    random = np.random.default_rng(0)
    units = np.arange(len(oof.y)) if oof.units is None else oof.units
    if units.min() < 0 or units.max() >= len(units):
        units = np.unique(units, return_inverse=True)[1]
    holders = np.unique(units[oof.y == 1])
    blocks = random.integers(NEGATIVE_BLOCKS, size=int(units.max()) + 1, dtype=np.int16)
    if len(blocks) - len(holders) <= NEGATIVE_BLOCKS:  # few groups: no two need share a block
        others = np.setdiff1d(np.arange(len(blocks)), holders)
        blocks[others] = np.arange(len(others))
    blocks[holders] = NEGATIVE_BLOCKS + random.permutation(len(holders)) % POSITIVE_BLOCKS
    return blocks[units]


def _runs_of_days(oof: OutOfFold, days: Ints) -> Ints | None:
    """Positives come in bursts, so neighbouring days go together. None if there are too few."""
    blocks, used = np.zeros(len(days), np.int32), 0
    for fold in oof.folds:
        distinct, day = np.unique(days[fold.rows], return_inverse=True)
        count = min(len(distinct), TIME_BLOCKS)
        blocks[fold.rows] = used + day * count // len(distinct)
        used += count
    return blocks if used >= FEWEST_DAYS * len(oof.folds) else None
