"""The `Dataset`: typed features, labels, and the role of each column."""

import hashlib
import json
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from harness.arrays import Bools, Ints
from harness.data.duplicates import find_duplicates
from harness.data.history import LogFeatures
from harness.data.notes import Note
from harness.data.schema import Schema, kind_of
from harness.data.times import as_numbers
from harness.options import ColumnRoles
from harness.predictions import SplitKind


@dataclass(frozen=True)
class Dataset:
    """A loaded data set: features, labels and column roles, as `harness.load` returns it.

    Attributes:
        name: The data's folder in the site.
        origin: Its path, the name of a known data set, or None for data from memory.
        X: The features: float64 numbers, bool flags, dates, categories and free text.
        y: 1 for each row with the `positive` label in the `target` column, else 0.
        negatives: The target's other labels.
        lines: Each row's line or row number in its file.
        positions: Each row's position among the rows that were given, labelled or not.
        shape: The numbers of rows and columns that were given.
        schema: How each column was read.
        notes: Remarks and warnings about the data.
        roles: The columns that have a role, such as the `group` or `time` of the split.
        non_features: The columns that are not features.
        saved_columns: The columns that are copied into the file of `--save-scores`.
        split: The kind of split that suits the rows.
        split_reason: Why that split was chosen: what was tested, and with what result.
        gap: The label delay in force, written as `--gap` takes it: the stated one, or the one that
            the run assumed.
        blocks: An ID for each row, shared by the rows of a group that no column names, such as
            near-duplicates or consecutive rows, if shuffling those would inflate the scores.
        log: The calendar and history features that were derived, if any.
        unlabelled: The rows of a log that have no label yet, for `history_features`.
        holdout: The rows that take no part in the ranking.
        like_holdout: Which rows share a group, named or not, with a row of a holdout file.

    Example:
        >>> data = harness.load("cards.csv")
        >>> MyStrategy().pipeline().fit(data.X, data.y)
    """

    name: str
    origin: str | None
    X: pd.DataFrame
    y: Ints
    target: str
    positive: str
    negatives: tuple[str, ...]
    lines: Ints
    positions: Ints
    shape: tuple[int, int]
    schema: Schema
    notes: list[Note]
    roles: ColumnRoles
    non_features: pd.DataFrame
    saved_columns: pd.DataFrame = field(repr=False)
    split: SplitKind = "stratified"
    split_reason: str = ""
    gap: str | None = None
    blocks: Ints | None = field(default=None, repr=False)
    log: LogFeatures | None = None
    unlabelled: pd.DataFrame | None = field(default=None, repr=False)
    holdout: "Dataset | None" = None
    like_holdout: Bools | None = field(default=None, repr=False)

    def column(self, name: str) -> pd.Series:
        """A column, whether or not it is a feature."""
        return self.X[name] if name in self.X else self.non_features[name]

    def take(self, rows: Ints) -> Self:
        """The subset of the rows at these positions."""
        X, non_features, saved_columns = (
            frame.iloc[rows].reset_index(drop=True)
            for frame in (self.X, self.non_features, self.saved_columns)
        )
        y, lines, positions = self.y[rows], self.lines[rows], self.positions[rows]
        blocks = None if self.blocks is None else self.blocks[rows]
        return replace(
            self, X=X, y=y, lines=lines, positions=positions, non_features=non_features,
            saved_columns=saved_columns, blocks=blocks,
        )  # fmt: skip

    def move_features(self, same: pd.DataFrame) -> None:
        """Replace `X` by an equal frame held elsewhere, so that the first can be freed."""
        object.__setattr__(self, "X", same)

    @cached_property
    def digest(self) -> str:
        """A hash of the features and labels, the same however the file was saved."""
        digest = hashlib.sha256(self.y.astype("<i1").tobytes())
        for name, values in self.X.items():
            kind, levels = kind_of(values), None
            if kind in ("category", "text"):
                codes, seen = pd.factorize(values)
                cells, levels = codes.astype("<i8"), list(seen)
            else:
                cells = as_numbers(values) if kind == "flag" else values.to_numpy()
            digest.update(json.dumps([name, kind, levels]).encode())
            digest.update(np.ascontiguousarray(cells).view(np.uint8).data)
        return digest.hexdigest()

    @cached_property
    def duplicates(self) -> Ints | None:
        """An ID for each row, shared by its duplicates, or None if there are no duplicates."""
        return find_duplicates(self.X)
