"""Split rows into folds. The harness owns them, and every strategy gets the same ones."""

import hashlib
import math
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from harness.arrays import Floats, Ints
from harness.data.dataset import Dataset
from harness.data.schema import kind_of
from harness.errors import UsageError
from harness.options import Options

FREQUENT_SHARE = 0.1  # of a fold


@dataclass(frozen=True)
class Fold:
    train: Ints
    test: Ints
    repeat: int = 0

    @cached_property
    def digest(self) -> str:
        rows = self.train.astype("<i4").tobytes() + b"/" + self.test.astype("<i4").tobytes()
        return hashlib.sha256(rows).hexdigest()


@dataclass(frozen=True)
class Scheme:
    """What a split must respect. Rows that share a number in `copies` or `groups` stay together."""

    copies: Ints | None = None
    groups: Ints | None = None
    times: Floats | None = None
    gap: float = 0.0

    def split(self, y: Ints, count: int, seed: int, repeats: int = 1) -> list[Fold] | None:
        """The folds, or None if one would lack a class on either side."""
        if count > np.bincount(y, minlength=2).min():
            return None
        if self.times is not None:
            folds = list(self._by_time(self.times, count))
        else:
            random = np.random.RandomState(seed)
            folds = []
            for repeat in range(repeats):
                homes = self._homes(y, count, random)
                folds += [Fold(_rows(homes != n), _rows(homes == n), repeat) for n in range(count)]
        sides = (y[rows] for fold in folds for rows in (fold.train, fold.test))
        return folds if all(0 < side.sum() < len(side) for side in sides) else None

    def _homes(self, y: Ints, count: int, random: np.random.RandomState) -> Ints:
        """The fold in which each row is tested."""
        from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

        units, splitter = np.arange(len(y)), StratifiedKFold
        if self.groups is not None:
            splitter = StratifiedGroupKFold
        elif self.copies is not None:
            sizes = np.bincount(self.copies)[self.copies]
            frequent = (y == 0) & (sizes > max(2, FREQUENT_SHARE * len(y) / count))
            units = pd.factorize(np.where(frequent, -1 - units, self.copies))[0]
        labels = np.zeros(units.max() + 1, int)
        labels[units] = y
        homes = np.zeros(len(labels), int)
        if np.bincount(labels).min() >= count and (
            self.groups is None or len(np.unique(self.groups)) >= count
        ):
            splits = splitter(count, shuffle=True, random_state=random)
            with warnings.catch_warnings(action="ignore"):
                for number, (_, test) in enumerate(splits.split(labels, labels, self.groups)):
                    homes[test] = number
        return homes[units]

    def _by_time(self, times: Floats, count: int) -> Iterator[Fold]:
        """Equal blocks in time order. Rows of one moment are never parted."""
        starts = np.sort(times)[len(times) * np.arange(1, count + 1) // (count + 1)]
        for start, end in zip(starts, [*starts[1:], np.inf], strict=True):
            train, test = times < start - self.gap, (times >= start) & (times < end)
            if self.groups is not None:
                train &= ~np.isin(self.groups, self.groups[test])
            yield Fold(_rows(train), _rows(test))


def _rows(chosen: np.ndarray) -> Ints:
    return np.flatnonzero(chosen).astype(np.int32)


def scheme_for(dataset: Dataset, options: Options) -> Scheme:
    copies = None if options.split_copies else dataset.copies
    times = dataset.times
    if times is None:
        return Scheme(copies, dataset.groups)
    dated = kind_of(times) == "date"
    if dated:
        times = (times - times.min()).dt.total_seconds()
    return Scheme(copies, dataset.groups, times.to_numpy(float), _gap(options.gap, dated))


def _gap(text: str | None, dated: bool) -> float:
    if text is None or text == "0":
        return 0.0
    try:
        unit = text.rstrip()[-1:].isalpha()
        spelt = text[:-1] + text[-1:].replace("d", "D").replace("w", "W")
        gap = pd.Timedelta(spelt).total_seconds() if dated and unit else float(text)
    except ValueError:
        gap = math.nan
    if not 0 <= gap < math.inf or unit != dated:
        wanted = (
            "a length of time such as 7d or 12h" if dated else "a number in that column's units"
        )
        raise UsageError(f"--gap must be {wanted}, not {text!r}.")
    return gap


def make_folds(dataset: Dataset, scheme: Scheme, options: Options) -> list[Fold]:
    """The run's folds, or a refusal that says how many would work."""
    y = dataset.y
    folds = scheme.split(y, options.folds, options.seed, options.repeats)
    if folds is not None:
        return folds
    fewer = range(min(options.folds - 1, int(np.bincount(y).min())), 1, -1)
    works = next((n for n in fewer if scheme.split(y, n, options.seed, options.repeats)), None)
    kept = ""
    if scheme.times is not None:
        kept = " in time order"
    elif scheme.groups is not None:
        kept = f" in {len(np.unique(scheme.groups[y == 1])):,} group(s)"
    elif (
        scheme.copies is not None and (distinct := len(np.unique(scheme.copies[y == 1]))) < y.sum()
    ):
        kept = f" ({distinct:,} distinct; --split-copies would part the copies)"
    advice = (
        f"{works} folds would work: pass --folds {works}." if works else "No number would work."
    )
    raise UsageError(
        f"{dataset.name}: with {y.sum():,} positive(s){kept}, one of {options.folds} folds would "
        f"lack a class to train or to test on. {advice}"
    )
