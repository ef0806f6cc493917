"""Select a strategy's `columns`, and type them for its own transformer or model."""

from collections.abc import Callable, Collection, Iterable
from fnmatch import fnmatchcase
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, TransformerMixin

from harness.data.frames import as_frame
from harness.data.schema import kind_of
from harness.data.times import as_numbers
from harness.errors import StrategyError, did_you_mean

Selection: TypeAlias = str | Iterable[str] | Callable[[pd.DataFrame], Iterable[str]] | None

MISSING_TEXT = "nan"


class ColumnSelector(TransformerMixin, BaseEstimator):
    """A transformer that selects columns of a DataFrame.

    Args:
        wanted: Names, glob patterns or a function of the DataFrame. None is all of them.
        raw: Whether the output skips the default preparation. Flags then become 0.0 and 1.0, and
            each category gets the levels of the training rows.
        keep_unseen: Whether a level that training did not see is added after the others. Otherwise
            it becomes a missing value, which suits a model that reads a category's codes.
        as_text: Names or positions of columns to pass as text with no missing values.
        drop_text: Whether to leave out free text, unless `wanted` or `as_text` asks for it.

    Example:
        >>> ColumnSelector(["amount", "card.*"]).fit_transform(data.X)
    """

    def __init__(
        self,
        wanted: Selection = None,
        raw: bool = False,
        keep_unseen: bool = False,
        as_text: Collection[str | int] = (),
        drop_text: bool = False,
    ) -> None:
        self.wanted = wanted
        self.raw = raw
        self.keep_unseen = keep_unseen
        self.as_text = as_text
        self.drop_text = drop_text

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        frame = as_frame(X)
        self.names_ = _matching_names(frame, self.wanted)
        if self.drop_text and self.wanted is None:
            self.names_ = [
                n for n in self.names_ if kind_of(frame[n]) != "text" or n in self.as_text
            ]
        self.texts_ = [
            name for n, name in enumerate(self.names_) if n in self.as_text or name in self.as_text
        ]
        self.levels_ = {
            name: values.astype("category").cat.remove_unused_categories().cat.categories
            for name, values in self._select_and_convert(frame).items()
            if self.raw and kind_of(values) == "category"
        }
        return self

    def transform(self, X: ArrayLike) -> pd.DataFrame:
        frame = self._select_and_convert(as_frame(X))
        for name, levels in self.levels_.items():
            values = frame[name].astype("category")
            if self.keep_unseen:
                used = values.cat.remove_unused_categories().cat.categories
                levels = levels.append(used[~used.isin(levels)])
            frame[name] = values.cat.set_categories(levels)
        return frame

    def get_feature_names_out(self, input_features: object = None) -> NDArray[np.object_]:
        return np.array(self.names_, object)

    def _select_and_convert(self, X: pd.DataFrame) -> pd.DataFrame:
        X = X[self.names_]
        for name, values in X.items() if self.raw else ():
            if name in self.texts_:
                X[name] = _as_text(values)
            elif kind_of(values) == "flag":
                X[name] = as_numbers(values)
        return X


def _as_text(values: "pd.Series[Any]") -> "pd.Series[Any]":
    """The values as a category of text, in which 7.0 is "7" and missing is a level."""
    if kind_of(values) == "flag":
        values = pd.Series(as_numbers(values), values.index)
    codes, seen = pd.factorize(values)
    texts = [str(int(v)) if isinstance(v, float) and v.is_integer() else str(v) for v in seen]
    positions, levels = pd.factorize(pd.Index([*texts, MISSING_TEXT]), sort=True)
    return pd.Series(pd.Categorical.from_codes(positions[codes], levels), values.index)


def _matching_names(X: pd.DataFrame, wanted: Selection) -> list[str]:
    if wanted is None:
        return list(X.columns)
    patterns = wanted(X) if callable(wanted) else wanted
    names: list[str] = []
    for pattern in [patterns] if isinstance(patterns, str) else patterns:
        matches = (name for name in X.columns if fnmatchcase(str(name), str(pattern)))
        found = [pattern] if pattern in X else list(matches)
        if not found:
            raise StrategyError(
                f"One of `columns` matches no feature. {did_you_mean(str(pattern), map(str, X))} "
                "A column that the run left out needs --keep."
            )
        names += found
    if not names:
        raise StrategyError("`columns` selects no feature.")
    return list(dict.fromkeys(names))
