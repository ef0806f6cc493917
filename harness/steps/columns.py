"""The columns that a strategy sees, as a typed DataFrame."""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin

from harness.data.frames import as_frame
from harness.data.schema import kind_of
from harness.data.times import as_numbers
from harness.errors import StrategyError, nearest

GAP = "nan"


class ColumnSelector(TransformerMixin, BaseEstimator):
    """Selects columns. If they go on `raw`, it also gives each category the training rows' levels.

    Args:
        wanted: Names, glob patterns or a function of the DataFrame. None is all of them.
        raw: Whether the next step is the user's own. Flags then become 0.0 and 1.0.
        keep_unseen: Whether a level that training did not see is added after the others. Otherwise
            it is a gap, which suits a model that goes by a category's codes.
        as_text: Columns, by name or position, for a model that takes only text with no gaps.

    Example:
        >>> ColumnSelector(["amount", "card.*"]).fit_transform(data.X)
    """

    def __init__(
        self, wanted: Any = None, raw: bool = False, keep_unseen: bool = False, as_text: Any = ()
    ) -> None:
        self.wanted = wanted
        self.raw = raw
        self.keep_unseen = keep_unseen
        self.as_text = as_text

    def fit(self, X: Any, y: Any = None) -> Self:
        X = as_frame(X)
        self.names_ = _selected(X, self.wanted)
        self.texts_ = [
            name for n, name in enumerate(self.names_) if n in self.as_text or name in self.as_text
        ]
        self.levels_ = {
            name: values.astype("category").cat.remove_unused_categories().cat.categories
            for name, values in self._typed(X).items()
            if self.raw and kind_of(values) == "category"
        }
        return self

    def transform(self, X: Any) -> pd.DataFrame:
        frame = self._typed(as_frame(X))
        for name, levels in self.levels_.items():
            values = frame[name].astype("category")
            if self.keep_unseen:
                used = values.cat.remove_unused_categories().cat.categories
                levels = levels.append(used[~used.isin(levels)])
            frame[name] = values.cat.set_categories(levels)
        return frame

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        return np.array(self.names_, object)

    def _typed(self, X: pd.DataFrame) -> pd.DataFrame:
        X = X[self.names_]
        for name, values in X.items() if self.raw else ():
            if name in self.texts_:
                X[name] = _text(values)
            elif kind_of(values) == "flag":
                X[name] = as_numbers(values)
        return X


def _text(values: "pd.Series[Any]") -> "pd.Series[Any]":
    """A category of text, in which 7.0 is "7" and a gap is a level."""
    if kind_of(values) == "flag":
        values = pd.Series(as_numbers(values), values.index)
    codes, seen = pd.factorize(values)
    texts = [str(int(v)) if isinstance(v, float) and v.is_integer() else str(v) for v in seen]
    places, levels = pd.factorize(pd.Index([*texts, GAP]), sort=True)
    return pd.Series(pd.Categorical.from_codes(places[codes], levels), values.index)


def _selected(X: pd.DataFrame, wanted: Any) -> list[Any]:
    if wanted is None:
        return list(X.columns)
    given: Iterable[Any] = wanted(X) if callable(wanted) else wanted
    names: list[Any] = []
    for text in [given] if isinstance(given, str) else given:
        found = [text] if text in X else [n for n in X if fnmatchcase(str(n), str(text))]
        if not found:
            raise StrategyError(
                f"One of `columns` matches no feature. {nearest(str(text), map(str, X.columns))} "
                "A column that the run left out needs --keep."
            )
        names += found
    if not names:
        raise StrategyError("`columns` selects no feature.")
    return list(dict.fromkeys(names))
