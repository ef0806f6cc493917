"""The preparation for boosting libraries, which take missing values and categories themselves."""

import re
from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.pipeline import Pipeline

from harness.arrays import Floats, Ints
from harness.data.splits import SplitRules
from harness.steps.estimators import Matrix, is_catboost, parameters_of
from harness.steps.prepare import (
    CategoryEncoder,
    DefaultPreparation,
    LazyRows,
    gather,
    has_many_levels,
    level_codes,
    training_levels,
    unique_names,
)

NATIVE_ATTR = "harness native columns"  # the key in a prepared frame's `attrs`
UNSAFE_IN_NAME = re.compile(r"[^\w.=-]|^$")  # LightGBM refuses JSON's punctuation, XGBoost <


class NativePreparation(DefaultPreparation):
    """A transformer to a DataFrame of floats and categories, with its missing values kept.

    Dates and free text become the numbers that the default preparation makes of them, unscaled. A
    category has the levels of the training rows. Punctuation in a name becomes an underscore.

    Args:
        fill_levels: Whether missing and unseen values each get a level, as CatBoost needs.
            Otherwise both are NaN.
        random_state: The seed of the cross-fitting.
        encode_many: Whether, under a split by group or time, categories of many levels are
            target-encoded on folds that follow it. CatBoost would do so in a random order of rows.

    Example:
        >>> NativePreparation().fit_transform(data.X, data.y).dtypes
    """

    scaler = None
    encode_many, categories_ = False, CategoryEncoder([])  # for saved models that lack them

    def __init__(
        self, fill_levels: bool = False, random_state: int | None = 0, encode_many: bool = False
    ) -> None:
        self.fill_levels = fill_levels
        self.random_state = random_state
        self.encode_many = encode_many

    def _fit_rows(
        self, table: pd.DataFrame, y: ArrayLike | None, rows: Ints, rules: SplitRules
    ) -> LazyRows:
        numeric = self._fit_numbers(table, y, rows, rules)
        categories = [name for name, kind in self.kinds_.items() if kind == "category"]
        encodes = self.encode_many and (rules.groups is not None or rules.times is not None)
        many = [name for name in categories if encodes and has_many_levels(table[name])]
        self.categories_ = CategoryEncoder(many)
        encoded = self.categories_.fit_transform(table, rows, y, rules, self.random_state)[1]
        self.levels_: dict[Hashable, pd.Index[str]] = {}
        for name in (name for name in categories if name not in many):
            levels = training_levels(table[name], rows)
            self.levels_[name] = levels if self.fill_levels else levels[levels != ""]
        self.dtypes_ = [
            pd.CategoricalDtype(unique_names([*levels, *["unseen"] * self.fill_levels]))
            for levels in self.levels_.values()
        ]
        names = [*(column.name for column in numeric), *map(str, [*many, *self.levels_])]
        self.names_ = unique_names(UNSAFE_IN_NAME.sub("_", name) for name in names)
        numbers = [*(column.values for column in numeric), *encoded]
        return LazyRows(self, numbers, self._encode(table)[0], rows)

    def _encode(self, table: pd.DataFrame) -> tuple[list[Ints], list[Floats]]:
        codes = []
        for name, levels in self.levels_.items():
            found = level_codes(table[name], levels)
            codes.append(np.where(found < 0, len(levels), found) if self.fill_levels else found)
        return codes, self.categories_.transform(table)[1]

    def compute(self, lazy: LazyRows, subset: Ints) -> pd.DataFrame:
        rows, count = lazy.rows[subset], len(lazy.numbers)
        numbers = gather(lazy.numbers, rows) if count else np.empty((len(rows), 0))
        categories = {
            name: pd.Categorical.from_codes(codes[rows], dtype=dtype)
            for name, codes, dtype in zip(
                self.names_[count:], lazy.codes, self.dtypes_, strict=True
            )
        }
        prepared = pd.DataFrame(numbers, columns=self.names_[:count], copy=False)
        if categories:
            prepared = pd.concat([prepared, pd.DataFrame(categories)], axis=1)
        prepared.attrs[NATIVE_ATTR] = True
        return prepared


def set_cat_features(model: object, X: Matrix) -> None:
    """Name the categories of `X` to each CatBoost model that will get it and has none named."""
    if isinstance(X, pd.DataFrame) and (names := tuple(X.select_dtypes("category").columns)):
        for each in given_same_columns(model):
            if is_catboost(each) and each.get_params().get("cat_features") is None:
                each.set_params(cat_features=names)


def given_same_columns(model: Any) -> Iterator[Any]:
    """A model and its parts, except those after a transformer."""
    yield model
    parts = parameters_of(model)
    if isinstance(model, Pipeline):
        parts = [step for _, step in model.steps if not hasattr(step, "fit_resample")][:1]
    elif hasattr(model, "final_estimator"):  # that of a stack gets the others' scores
        parts = [part for part in parts if part is not model.final_estimator]
    for part in parts:
        yield from given_same_columns(part)
