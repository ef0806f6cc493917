"""The default preparation's categories: 0/1 columns for few levels, target encoding for many."""

import warnings
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold
from sklearn.preprocessing import OneHotEncoder, TargetEncoder

from harness.arrays import Floats, Ints
from harness.data.schema import MOST_LEVELS
from harness.errors import StrategyError
from harness.steps.numeric import gather

CROSS_FITS = 5
MISSING = ""


def _spelt(values: "pd.Series[Any]") -> tuple[Ints, "pd.Index[str]"]:
    """Each row's place among the column's levels. The last level, at -1, stands for a gap."""
    category = values.astype("category").array
    assert isinstance(category, pd.Categorical)
    return category.codes, category.categories.astype("str").append(pd.Index([MISSING]))


def level_codes(values: "pd.Series[Any]", levels: "pd.Index[str]") -> Ints:
    """Each row's place among `levels`, or -1 if it is not among them."""
    codes, spelt = _spelt(values)
    found: Ints = levels.get_indexer(spelt)[codes]
    return found


class CategoryEncoder:
    """Each category's training levels, and the scikit-learn encoders that take their codes."""

    def __init__(self, names: list[Any]) -> None:
        self.names = names
        self.few: list[Any] = []
        self.many: list[Any] = []
        self.levels: dict[Any, pd.Index[str]] = {}

    def learn(
        self, table: pd.DataFrame, rows: Ints, y: Any, seed: int | None
    ) -> tuple[list[Ints], list[Floats]]:
        """Fit on these rows, and give what `encode` would, but with the rows cross-fitted."""
        for name in self.names:
            codes, spelt = _spelt(table[name])
            # By falling count, then first appearance, so that their spelling changes nothing.
            places, seen = pd.factorize(codes[rows])
            order = np.argsort(-np.bincount(places), kind="stable")
            self.levels[name] = spelt[seen[order]].unique()
            (self.many if len(spelt) - 1 > MOST_LEVELS else self.few).append(name)
        if self.few:
            self._one_hot = OneHotEncoder(
                categories=self._ranges(self.few), handle_unknown="ignore", sparse_output=False
            ).fit(np.zeros((1, len(self.few)), int))
        encoded = np.zeros((len(self.many), len(table)))
        if self.many:
            if y is None:
                raise StrategyError(f"{self.many[0]!r} has many levels, so fitting needs labels.")
            folds = StratifiedKFold(CROSS_FITS, shuffle=True, random_state=seed)
            self._target = TargetEncoder(self._ranges(self.many), target_type="binary", cv=folds)
            codes = gather(self._codes(table, self.many), rows)
            with warnings.catch_warnings(action="ignore"):  # of fewer positives than folds
                encoded[:, rows] = np.transpose(self._target.fit_transform(codes, y))
        return self._codes(table, self.few), list(encoded)

    def encode(self, table: pd.DataFrame) -> tuple[list[Ints], list[Floats]]:
        """The codes of each column of few levels, and the target encoding of each other."""
        encoded = []
        for number, codes in enumerate(self._codes(table, self.many)):
            # A lookup, where `transform` would search every level again for each batch.
            by_code = np.append(self._target.encodings_[number], self._target.target_mean_)
            encoded.append(by_code[codes])
        return self._codes(table, self.few), encoded

    def one_hot(self, codes: Ints) -> Floats:
        """The 0/1 columns. A level that training did not see has none."""
        return np.asarray(self._one_hot.transform(codes))

    def level_names(self) -> list[str]:
        """A name for each 0/1 column."""
        return [f"{name}={level}" for name in self.few for level in self.levels[name]]

    def blocks(self, start: int) -> tuple[tuple[int, int], ...]:
        """Each category's range of 0/1 columns, if the first is at `start`."""
        edges = np.cumsum([start, *(len(self.levels[name]) for name in self.few)]).tolist()
        return tuple(pairwise(edges))

    def _codes(self, table: pd.DataFrame, names: list[Any]) -> list[Ints]:
        return [level_codes(table[name], self.levels[name]) for name in names]

    def _ranges(self, names: list[Any]) -> list[Ints]:
        return [np.arange(len(self.levels[name])) for name in names]
