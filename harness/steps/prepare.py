"""The default preparation: from typed columns to scaled float64 ones, losing no signal."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.impute import MissingIndicator
from sklearn.utils.validation import check_is_fitted

from harness.arrays import Floats, Ints, chunks
from harness.data.frames import as_frame
from harness.data.schema import Kind, kind_of
from harness.errors import StrategyError, listing
from harness.steps.categorical import CategoryEncoder
from harness.steps.numeric import NumericEncoder, gather, number_columns

LAYOUT = "harness layout"
CHUNK_ROWS = 1 << 13


@dataclass(frozen=True)
class DiscreteColumns:
    """Which prepared columns a new row may not blend: `discrete` ones, and ranges of `levels`."""

    discrete: tuple[int, ...] = ()
    levels: tuple[tuple[int, int], ...] = ()


class DefaultPreparation(TransformerMixin, BaseEstimator):
    """Impute, encode and scale, learning from the training rows alone.

    Each column's kind is that of its dtype, so text is a category: `harness.load` gives dates and
    numbers their types. A gap becomes its column's median, and a 0/1 column marks it. A date
    becomes its moment, month, day, weekday and hour. A category of up to 30 levels becomes a 0/1
    column for each, missing included; a larger one is target-encoded, with cross-fitting.

    Args:
        scaler: A transformer for all but the 0/1 columns that mark gaps and levels, or None.
        random_state: The seed of the cross-fitting.

    Example:
        >>> DefaultPreparation(StandardScaler()).fit(data.X, data.y).get_feature_names_out()
    """

    def __init__(self, scaler: Any = None, random_state: int | None = 0) -> None:
        self.scaler = scaler
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        self.learn(as_frame(X), y)
        return self

    def fit_transform(self, X: Any, y: Any = None, **_: Any) -> pd.DataFrame:
        return self.learn(as_frame(X), y).build()

    def transform(self, X: Any) -> pd.DataFrame:
        return self.pending(as_frame(X)).build()

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        check_is_fitted(self)
        return self.names_.to_numpy(object)

    def learn(self, table: pd.DataFrame, y: Any, rows: Ints | None = None) -> "LazyRows":
        """Fit on some `rows` of a table without copying them out. `y` holds their labels."""
        rows = np.arange(len(table)) if rows is None else rows
        self.kinds_: dict[Any, Kind] = {name: kind_of(values) for name, values in table.items()}
        self.categories_ = CategoryEncoder(
            [n for n, kind in self.kinds_.items() if kind == "category"]
        )
        codes, encoded = self.categories_.learn(table, rows, y, self.random_state)
        plain = number_columns(table, self.kinds_)
        names = [*(column.name for column in plain), *self.categories_.many]
        numbers = [*(column.values for column in plain), *encoded]
        self.numbers_ = NumericEncoder(self.scaler)
        scaled = self.numbers_.learn(numbers, rows, y)
        self.has_missing_ = [
            n for n, c in enumerate(plain) if c.leads and self.numbers_.has_missing[n]
        ]
        if self.has_missing_:
            self.marker_ = MissingIndicator(features="all").fit(
                np.zeros((1, len(self.has_missing_)))
            )

        discrete = [n for n, c in enumerate(plain) if c.flag] + list(range(len(plain), len(names)))
        marks = [f"{names[n]}.missing" for n in self.has_missing_]
        if scaled is not None and not isinstance(self.scaler, OneToOneFeatureMixin):
            discrete = []
            if scaled.shape[1] != len(names):
                names = [f"scaled{number}" for number in range(scaled.shape[1])]
        discrete += range(len(names), len(names) + len(marks))
        self.layout_ = DiscreteColumns(
            tuple(discrete), self.categories_.blocks(len(names) + len(marks))
        )
        self.names_ = _distinct([*names, *marks, *self.categories_.level_names()])
        return LazyRows(self, numbers, codes, rows, scaled)

    def pending(self, table: pd.DataFrame, rows: Ints | None = None) -> "LazyRows":
        """Other `rows` than those that it learnt from, to be prepared."""
        check_is_fitted(self)
        if missing := [name for name in self.kinds_ if name not in table]:
            raise StrategyError(f"These columns are missing: {listing(missing)}")
        codes, encoded = self.categories_.encode(table)
        numbers = [*(column.values for column in number_columns(table, self.kinds_)), *encoded]
        return LazyRows(self, numbers, codes, np.arange(len(table)) if rows is None else rows)


@dataclass(frozen=True)
class LazyRows:
    """Some `rows` of a table's columns, which are copied and scaled only when they are needed.

    `scaled` holds the training rows' numbers, if the scaler had to see them all at once.
    """

    prepare: DefaultPreparation
    numbers: list[Floats]
    codes: list[Ints]
    rows: Ints
    scaled: Floats | None = None

    def build(self, kept: Ints | None = None) -> pd.DataFrame:
        """The prepared rows, or the `kept` ones among them."""
        prepare = self.prepare
        kept = np.arange(len(self.rows)) if kept is None else kept
        out = np.empty((len(kept), len(prepare.names_)))
        for part in chunks(len(kept), CHUNK_ROWS):
            rows, blocks = self.rows[kept[part]], []
            if self.scaled is not None:
                blocks.append(self.scaled[kept[part]])
            elif self.numbers:
                blocks.append(prepare.numbers_.transform(gather(self.numbers, rows)))
            if prepare.has_missing_:
                has_missing = gather(
                    [self.numbers[number] for number in prepare.has_missing_], rows
                )
                blocks.append(prepare.marker_.transform(has_missing))
            if self.codes:
                blocks.append(prepare.categories_.one_hot(gather(self.codes, rows)))
            np.concatenate(blocks, axis=1, out=out[part])
        prepared = pd.DataFrame(out, columns=prepare.names_, copy=False)
        prepared.attrs[LAYOUT] = prepare.layout_
        return prepared


def _distinct(names: Iterable[str]) -> "pd.Index[str]":
    """The names, with underscores after any that is taken."""
    seen: dict[str, None] = {}
    for name in names:
        while name in seen:
            name += "_"
        seen[name] = None
    return pd.Index(list(seen))
