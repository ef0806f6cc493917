"""The schema: each column's kind and format. Loading infers it once, and nothing guesses again."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Self

import pandas as pd
from pandas.api import types

from harness.arrays import Bools

Kind = Literal["number", "flag", "date", "category", "text"]
# A category with more levels is high-cardinality: it is target-encoded, and may be an ID.
MOST_LEVELS = 30


def kind_of(values: pd.Series) -> Kind:
    """The kind that a column's dtype stands for. Its cells are never looked at.

    Free text has the dtype "string". Columns of the dtypes "str" and object are categories.
    """
    if values.dtype == "float64":  # the commonest, and quicker to test than the others
        return "number"
    if isinstance(values.dtype, pd.StringDtype) and values.dtype.na_value is pd.NA:
        return "text"
    if isinstance(values.dtype, pd.CategoricalDtype):
        return "category"
    if types.is_bool_dtype(values):
        return "flag"
    if types.is_numeric_dtype(values):
        return "number"
    return "date" if types.is_datetime64_any_dtype(values) else "category"


def is_missing(values: pd.Series) -> Bools:
    """Which rows of a typed column have no value. In free text, that is the empty string."""
    if kind_of(values) == "text":
        return (values == "").to_numpy(bool, na_value=True)
    return values.isna().to_numpy()


@dataclass(frozen=True)
class TextFormat:
    """A file's decimal mark and date order. None stands for what is not known."""

    decimal: str | None = None
    date_order: str | None = None

    def or_else(self, other: "TextFormat") -> "TextFormat":
        """This format, with `other` filling in what is not known."""
        return TextFormat(self.decimal or other.decimal, self.date_order or other.date_order)


@dataclass(frozen=True)
class ColumnSchema:
    """One column's kind, format and training statistics, to parse new rows and detect drift.

    None stands for what is not known. `levels` and the range from `low` to `high` come from cells,
    so they are never published.
    """

    kind: Kind
    decimal: str | None = None
    date_order: str | None = None
    last_year: int | None = None  # the latest that a two-digit year can mean
    serial_dates: bool = False  # written as a spreadsheet's count of days
    clock: bool = False  # times of day or durations, written as 10:30:00
    blank_is_false: bool = False
    levels: tuple[str, ...] | None = field(default=None, repr=False)
    missing_rate: float | None = None  # blanks count, even where they mean False
    new_share: float | None = None  # the expected share of new rows with an unseen level
    low: float | None = None
    high: float | None = None

    def __post_init__(self) -> None:
        if self.levels is not None:  # JSON gives a list
            object.__setattr__(self, "levels", tuple(self.levels))

    @cached_property
    def level_set(self) -> frozenset[str]:
        """The levels, for looking one up."""
        return frozenset(self.levels or ())


@dataclass(frozen=True)
class Schema:
    """A table's column schemas, in the file's order. `spelling` is the file's usual format."""

    columns: Mapping[str, ColumnSchema]
    spelling: TextFormat = TextFormat()

    def only(self, names: Iterable[str]) -> Self:
        """The schema of these columns, in this order."""
        return replace(self, columns={name: self.columns[name] for name in names})

    def to_json(self) -> dict[str, Any]:
        """Plain values, for an exported model."""
        return asdict(self)

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        """The inverse of `to_json`."""
        columns = {name: ColumnSchema(**column) for name, column in stored["columns"].items()}
        return cls(columns, TextFormat(**stored["spelling"]))
