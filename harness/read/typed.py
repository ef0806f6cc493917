"""A table's cells to typed columns: by working out a schema, or by following one."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from harness.data.notes import Note
from harness.data.schema import Column, Kind, Schema, Spelling, kind_of
from harness.read.columns import type_columns
from harness.read.settings import Reading
from harness.read.table import Table


@dataclass(frozen=True)
class Typed:
    """`frame` keeps the table's index."""

    frame: pd.DataFrame
    schema: Schema
    notes: list[Note]


def settle(table: Table, kinds: Mapping[str, Kind | None], reading: Reading) -> Typed:
    """Type the columns in `kinds`, working out each kind that is None."""
    typed = type_columns(table, kinds, Spelling(reading.decimal, reading.date_order), Spelling())
    columns = {name: Column(kind_of(typed.frame[name])) for name in kinds}
    return Typed(typed.frame, Schema(columns, typed.spelling), typed.notes)


def conform(table: Table, schema: Schema, reading: Reading) -> Typed:
    """Read the schema's columns as it says. No row has any bearing on another."""
    kinds = {name: column.kind for name, column in schema.columns.items()}
    stated = Spelling(reading.decimal, reading.date_order)
    typed = type_columns(table, kinds, stated, schema.spelling)
    return Typed(typed.frame, schema, typed.notes)
