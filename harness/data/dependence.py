"""Two tests, needing no fit, for rows that depend on each other and so must not be shuffled."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from harness.arrays import Floats, Ints
from harness.data.schema import kind_of
from harness.data.times import as_numbers

FEWEST_LEVELS = 10
BURST_EXCESS = 0.2  # for each positive; card logs show 0.4 to 0.7, and other tables under 0.1
BURST_Z = 6.0
PURE = 0.9
TIME_NAME = re.compile(r"(?i:(?<![a-z])(?:time|timestamp|ts|epoch|dt|day)(?![a-z]))|Time|DT\b")


@dataclass(frozen=True)
class Bursts:
    """Within a level of `column`, positives follow each other in `time` more than by chance."""

    time: str
    column: str
    pairs: int
    expected: float


@dataclass(frozen=True)
class SharedLabels:
    """A `share` of the positives lies in `levels` of `column` that are nearly all positive."""

    column: str
    levels: int
    share: float


def repeating_columns(frame: pd.DataFrame) -> dict[str, Ints]:
    """The codes of each column that might name an account or a terminal, with -1 for a gap."""
    found: dict[str, Ints] = {}
    for name, values in frame.items():
        if kind_of(values) == "category" or (kind_of(values) == "number" and _whole(values)):
            codes, levels = pd.factorize(values)
            if FEWEST_LEVELS <= len(levels) <= 0.9 * len(values):
                found[str(name)] = codes
    return found


def _whole(values: "pd.Series[Any]") -> bool:
    numbers = values.to_numpy()
    return not (numbers[:100] % 1 > 0).any() and not (numbers % 1 > 0).any()


def time_columns(frame: pd.DataFrame) -> dict[str, Floats]:
    """The dates, and numbers that are named as times, which nearly every row has."""
    return {
        str(name): as_numbers(values)
        for name, values in frame.items()
        if kind_of(values) == "date"
        or (kind_of(values) == "number" and TIME_NAME.search(str(name)))
        if values.count() >= 0.9 * len(values)
    }


def find_bursts(columns: dict[str, Ints], times: dict[str, Floats], y: Ints) -> list[Bursts]:
    """Each pair of a time and a repeating column that shows bursts, the strongest first."""
    found, random = [], np.random.default_rng(0)
    for time, moments in times.items() if columns else ():
        # Equal times are shuffled, or the order of the file would pass for time.
        order = random.permutation(np.flatnonzero(~np.isnan(moments)))
        order = order[np.argsort(moments[order], kind="stable")]
        for column, codes in columns.items():
            pairs, expected = _adjacent_positives(codes[order], y[order])
            least = max(BURST_EXCESS * y.sum(), BURST_Z * np.sqrt(expected + 1))
            if column == time or pairs - expected < least:
                continue
            # A date that only predicts the label, as age may, clusters positives in any column.
            anyway = np.subtract(*_adjacent_positives(random.permutation(codes[order]), y[order]))
            if pairs - expected - max(anyway, 0) >= least:
                found.append(Bursts(time, column, pairs, expected))
    return sorted(found, key=lambda bursts: bursts.expected - bursts.pairs)


def _adjacent_positives(codes: Ints, y: Ints) -> tuple[int, float]:
    """How often a positive follows a positive within a level, and how often by chance."""
    codes, y = codes[codes >= 0], y[codes >= 0]
    sizes, positives = np.bincount(codes), np.bincount(codes, y)
    rows = np.flatnonzero(positives[codes] > 1)
    rows = rows[np.argsort(codes[rows], kind="stable")]
    pairs = (np.diff(codes[rows]) == 0) & (y[rows[1:]] == 1) & (y[rows[:-1]] == 1)
    return int(pairs.sum()), float((positives * (positives - 1) / sizes.clip(1)).sum())


def find_shared_labels(columns: dict[str, Ints], y: Ints) -> list[SharedLabels]:
    """Each column whose levels mostly carry one label, the one with the fewest levels first."""
    found, rate = [], y.mean()
    for column, codes in columns.items():
        present = codes >= 0
        sizes, positives = np.bincount(codes[present]), np.bincount(codes[present], y[present])
        pure = (sizes > 1) & (positives >= PURE * sizes)
        share = positives[pure].sum() / y.sum()
        # Where positives are common, small levels are often all positive by chance.
        chance = (sizes * rate**sizes)[sizes > 1].sum() / y.sum()
        if pure.sum() >= FEWEST_LEVELS and share > (1 + chance) / 2 and rate < PURE - 0.2:
            found.append(SharedLabels(column, int(pure.sum()), float(share)))
    return sorted(found, key=lambda shared: (-round(shared.share, 1), columns[shared.column].max()))
