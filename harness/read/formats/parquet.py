"""A Parquet file, or a folder of its parts, to a `RawTable`, holding little more than one copy."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from harness.data.frames import from_arrow
from harness.errors import UsageError
from harness.read.table import RawTable, check_bytes, check_cells, column_names

MAGIC = b"PAR1"
BATCH_CELLS = 2_000_000  # read at a time, in whole columns
NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class _Part:
    """One Parquet file, as a path or as bytes, with its metadata once that is read."""

    source: Path | bytes
    metadata: pq.FileMetaData = None

    def open(self) -> pq.ParquetFile:
        source = pa.BufferReader(self.source) if isinstance(self.source, bytes) else self.source
        # Nanoseconds, the default, cannot hold the 9999-12-31 that databases write.
        return pq.ParquetFile(source, metadata=self.metadata, coerce_int96_timestamp_unit="us")


def read_parquet(source: Path | bytes) -> RawTable:
    """One file, by its path or its contents."""
    return _table(*_read([source]))


def read_parquet_folder(folder: Path) -> RawTable:
    """The parts that Spark, Dask or pandas wrote. A subfolder `name=value` gives a column."""
    found = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    paths = []
    for path in (path for path in found if not any(part[0] in "._" for part in path.parts)):
        with (folder / path).open("rb") as file:
            if file.read(len(MAGIC)) != MAGIC:
                raise UsageError(
                    f"This is a folder, and {path} in it is not Parquet. Give the path of one "
                    "data file, or of a folder of Parquet parts."
                )
        paths.append(path)
    if not paths:
        raise UsageError("This is a folder with no data file in it.")
    paths.sort(key=lambda path: re.sub(r"\d+", lambda n: n[0].zfill(20), path.as_posix()))
    columns, lengths = _read([folder / path for path in paths])
    keys = [dict(part.split("=", 1) for part in p.parts[:-1] if "=" in part) for p in paths]
    for name, values in pd.DataFrame(keys, dtype="str").items():
        texts = values.mask(values == NO_VALUE).map(unquote, na_action="ignore").astype("str")
        columns.setdefault(unquote(str(name)), texts.array.repeat(lengths))
    return _table(columns, lengths)


def _table(columns: dict[str, Any], lengths: list[int]) -> RawTable:
    frame = pd.DataFrame(columns, pd.RangeIndex(1, sum(lengths) + 1), copy=False)
    return RawTable(frame.set_axis(column_names(list(columns), "The header"), axis=1))


def _read(sources: list[Path | bytes]) -> tuple[dict[str, Any], list[int]]:
    """The columns, and each part's number of rows."""
    parts, schemas = [], []
    for source in sources:
        with _Part(source).open() as file:
            parts.append(_Part(source, file.metadata))
            schemas.append(file.schema_arrow)
    column_names(schemas[0].names, "The header")
    names, *others = ([n for n in s.names if not n.startswith("__index_level_")] for s in schemas)
    for source, other in zip(sources[1:], others, strict=True):
        if set(other) != set(names):
            raise UsageError(f"The parts {sources[0]!s} and {source!s} have different columns.")
    lengths = [part.metadata.num_rows for part in parts]
    if not sum(lengths) or not names:
        raise UsageError("There is no row of data.")
    check_cells(sum(lengths), len(names))
    groups = (p.metadata.row_group(n) for p in parts for n in range(p.metadata.num_row_groups))
    check_bytes(sum(group.total_byte_size for group in groups))
    columns = _range_index(schemas[0], lengths)
    step = max(1, BATCH_CELLS // sum(lengths))
    for start in range(0, len(names), step):
        columns |= _read_columns(parts, names[start : start + step])
        pa.default_memory_pool().release_unused()
    return columns, lengths


def _range_index(schema: pa.Schema, lengths: list[int]) -> dict[str, Any]:
    """A named pandas index that counts in even steps, of which only the ends are stored."""
    indexes = (schema.pandas_metadata or {}).get("index_columns", [])
    named = [index for index in indexes if isinstance(index, dict) and index["name"]]
    ranges = {str(i["name"]): np.arange(i["start"], i["stop"], i["step"]) for i in named}
    return {name: values for name, values in ranges.items() if [len(values)] == lengths}


def _read_columns(parts: list[_Part], names: list[str]) -> dict[str, Any]:
    tables = []
    for part in parts:
        with part.open() as file:
            tables.append(file.read(names, use_threads=False).select(names))
    table = pa.concat_tables(tables, promote_options="permissive")
    return dict(zip(names, map(from_arrow, table.columns), strict=True))
