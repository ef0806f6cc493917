"""A strategy's own `history_features`: compute them on a log, and test them for look-ahead."""

import hashlib
import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import cycle
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api import types

from harness.arrays import Bools, Ints
from harness.data.dataset import Dataset
from harness.data.frames import concat_rows
from harness.data.schema import kind_of
from harness.data.times import as_numbers
from harness.errors import StrategyError, join_names

# The shares of the log that are left by each cut. Together they cost under twice the whole log.
CUTS = (0.7, 0.45, 0.25, 0.12, 0.06, 0.03, 0.01, 0.003, 0.001)
MIN_CUT_ROWS = 10
SHORT_SHARE = 0.2  # of the log; honest code may raise on less, as when a level has not yet occurred
TOLERANCE = 1e-7  # relative to a feature's values, for rounding


@dataclass(frozen=True)
class Log:
    """What `history_features` needs of a data set besides its features.

    Attributes:
        columns: The log's columns: the file's features, the time, the entities and the amount.
        non_features: Those of them that are no features, for the data set's rows.
        unlabelled: The rows that have no label yet, which still count in the past of others.
    """

    time: str
    entities: tuple[str, ...]
    columns: list[str]
    non_features: pd.DataFrame
    unlabelled: pd.DataFrame | None

    @classmethod
    def of(cls, dataset: Dataset) -> Self | None:
        """The log of a data set, or None if it has no time column."""
        roles, X = dataset.roles, dataset.X
        if roles.time is None:
            return None
        wanted = {*X.columns, roles.time, *roles.entity, roles.amount}
        columns = [name for name in dataset.schema.columns if name in wanted]
        non_features = dataset.non_features[[name for name in columns if name not in X]]
        unlabelled = dataset.unlabelled
        return cls(
            roles.time,
            roles.entity,
            columns,
            non_features,
            None if unlabelled is None else unlabelled[columns],
        )

    @cached_property
    def digest(self) -> str:
        """A hash of all this, for cache keys."""
        digest = hashlib.sha256(json.dumps([self.time, self.columns]).encode())
        for frame in (self.non_features, self.unlabelled):
            if frame is not None and frame.size:
                digest.update(pd.util.hash_pandas_object(frame, index=False).to_numpy().tobytes())
        return digest.hexdigest()

    def rows(self, X: pd.DataFrame) -> pd.DataFrame:
        """The whole log: the rows of the data set's `X`, and then the unlabelled ones."""
        rows = pd.concat([X, self.non_features], axis=1)[self.columns]
        return rows if self.unlabelled is None else concat_rows([rows, self.unlabelled])


@dataclass(frozen=True)
class HistoryFeatures:
    """A strategy's `history_features` method, with checks of what goes in and what comes out.

    It is the `history` of the strategy's pipeline, and so is saved with an exported model.
    """

    method: Callable[[pd.DataFrame], Any]

    def __call__(self, rows: pd.DataFrame, time: str) -> pd.DataFrame:
        """The features of a log's `rows`, in their order and with their index."""
        order = _time_order(rows[time])
        return _in_given_order(self._compute(rows.iloc[order]), order, rows.index)

    @classmethod
    def union(cls, parts: "Iterable[HistoryFeatures | None]") -> Self | None:
        """The features of all of an ensemble's members, or None if they have none."""
        found = [each for each in parts if each is not None]
        return cls(partial(_compute_all, found)) if found else None

    def extend(self, data: Dataset) -> pd.DataFrame:
        """A data set's `X` with these features, which is what a run fits the pipeline on."""
        return data.X.join(self.checked(data.X, Log.of(data)))

    def checked(self, X: pd.DataFrame, log: Log | None) -> pd.DataFrame:
        """The features of the rows of a data set's `X`, if none of them looks ahead."""
        if log is None:
            raise StrategyError("`history_features` needs a log. Name its time with --time COL.")
        rows = log.rows(X)
        order = _time_order(rows[log.time])
        ordered = rows.iloc[order]
        whole = self._compute(ordered)
        if len(taken := whole.columns.intersection(X.columns.union(rows.columns))):
            raise StrategyError(
                f"`history_features` returned {join_names(map(repr, taken))}, which the data has "
                "already. Return only new columns, under new names."
            )
        ahead: set[str] = set()
        for count in _cut_sizes(ordered, log):
            try:
                early = self._compute(ordered.iloc[:count])
            except Exception:
                if count < SHORT_SHARE * len(ordered):
                    continue
                raise
            shared = early.columns.intersection(whole.columns)
            ahead.update(n for n in shared if not _equal(early[n], whole[n].iloc[:count]).all())
        if names := [repr(name) for name in whole.columns if name in ahead]:
            raise StrategyError(
                f"Look-ahead in `history_features`: {join_names(names)} changed for earlier rows "
                "when later ones were cut off the log. Use only each row's past, as cummax, "
                "expanding, rolling and shift(1) do."
            )
        return _in_given_order(whole, order, rows.index).iloc[: len(X)]

    def _compute(self, ordered: pd.DataFrame) -> pd.DataFrame:
        """Call the method on rows in time order, and type its result."""
        log = ordered.reset_index(drop=True)
        for name, values in log.items():
            if isinstance(values.dtype, pd.CategoricalDtype):
                log[name] = _only_used_levels(values)
        found = self.method(log)
        if isinstance(found, pd.Series) and found.name is not None:
            found = found.to_frame()
        if not isinstance(found, pd.DataFrame) or found.columns.empty:
            raise StrategyError("`history_features` must return a DataFrame of named features.")
        if not found.columns.is_unique or not all(isinstance(n, str) for n in found.columns):
            raise StrategyError("Each column from `history_features` needs a name of its own.")
        index = pd.RangeIndex(len(ordered))
        if not found.index.equals(index):
            if (
                found.index.nlevels > 1
                or not found.index.is_unique
                or not found.index.isin(index).all()
            ):
                raise StrategyError(
                    "The result of `history_features` must have the index of `log`. After a "
                    "groupby with rolling or expanding, drop the group's level with droplevel(0)."
                )
            found = found.reindex(index)
        return pd.DataFrame({name: _typed(values) for name, values in found.items()})


def join_features(frames: Iterable[pd.DataFrame | None]) -> pd.DataFrame | None:
    """The history features of an ensemble's members side by side, or None if they have none."""
    columns: dict[Any, pd.Series] = {}
    for name, values in (item for each in frames if each is not None for item in each.items()):
        if not columns.setdefault(name, values).equals(values):
            raise StrategyError(f"Two members have different history features named {name!r}.")
    return pd.DataFrame(columns) if columns else None


def _compute_all(parts: list[HistoryFeatures], log: pd.DataFrame) -> pd.DataFrame | None:
    return join_features(each._compute(log) for each in parts)


def _time_order(times: pd.Series) -> Ints:
    """The positions of the rows that have a time, earliest first. Ties keep their order."""
    numbers = as_numbers(times)
    return np.argsort(numbers, kind="stable")[: np.count_nonzero(~np.isnan(numbers))]


def _in_given_order(features: pd.DataFrame, order: Ints, index: "pd.Index[Any]") -> pd.DataFrame:
    return features.set_axis(order).reindex(np.arange(len(index))).set_axis(index)


def _only_used_levels(values: pd.Series) -> pd.Series:
    """The category with only the levels that it holds, as the others would tell of later rows."""
    codes = values.cat.codes.to_numpy()
    used = np.bincount(codes.astype(np.intp) + 1, minlength=len(values.cat.categories) + 1)[1:] > 0
    return values if used.all() else values.cat.set_categories(values.cat.categories[used])


def _cut_sizes(ordered: pd.DataFrame, log: Log) -> list[int]:
    """How many rows are left by each cut. No cut parts the rows of one moment.

    A cut falls where an entity's next row follows soonest, so that it shows a short look-ahead too.
    """
    times = as_numbers(ordered[log.time])
    waits = [np.diff(times, append=np.inf)]
    for name in log.entities:
        waits.append(-pd.Series(times).groupby(ordered[name].array).diff(-1).to_numpy())
    sizes = set()
    for share, wait in zip(CUTS, cycle(waits[1:] or waits)):
        end = max(int(share * len(times)), MIN_CUT_ROWS)
        start = min(int(0.7 * end), len(times) - 1)
        place = start + np.where(wait[start:end] > 0, wait[start:end], np.inf).argmin()
        sizes.add(int(times.searchsorted(times[place], "right")))
    return sorted(sizes - {len(times)})


def _typed(values: pd.Series) -> pd.Series:
    """A feature as float64, a date, text or a category. A length of time is in seconds."""
    values = values.infer_objects()
    if types.is_timedelta64_dtype(values):
        values = values.dt.total_seconds()
    if kind_of(values) in ("number", "flag") or (values.dtype == object and _only_flags(values)):
        numbers = values.to_numpy(float, na_value=np.nan)
        return pd.Series(np.where(np.isinf(numbers), np.nan, numbers), values.index)
    if kind_of(values) == "category":
        return values.astype("str").astype("category")
    return values.fillna("") if kind_of(values) == "text" else values


def _only_flags(values: pd.Series) -> bool:
    """Whether objects are only true, false or missing, as `shift` leaves a column of flags."""
    return types.infer_dtype(values, skipna=True) in ("boolean", "empty")


def _equal(early: pd.Series, whole: pd.Series) -> Bools:
    if kind_of(early) == kind_of(whole) == "number":
        a, b = early.to_numpy(), whole.to_numpy()
        typical = np.abs(b[~np.isnan(b)]).mean() if whole.count() else 0.0
        return np.isclose(a, b, TOLERANCE, TOLERANCE * typical, equal_nan=True)
    both_missing = early.isna() & whole.isna()
    same: Bools = (both_missing | (early.astype(object) == whole.astype(object))).to_numpy()
    return same
