"""Open a file of any supported format as a `Table`."""

import gzip
import re
import zipfile
import zlib
from io import BytesIO
from pathlib import Path, PurePosixPath

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from harness.errors import UsageError, listing
from harness.read import limits
from harness.read.arff import read_arff
from harness.read.delimited import detect_encoding, read_delimited
from harness.read.excel import read_excel
from harness.read.settings import Reading
from harness.read.table import Table, column_names

TABLE_SUFFIXES = {".csv", ".tsv", ".txt", ".data", ".dat", ".arff", ".parquet", ".xlsx", ".xls"}
OLD_EXCEL = b"\xd0\xcf\x11\xe0"


def read_table(path: Path, options: Reading) -> Table:
    """The format is told from the contents, so a wrong extension does no harm."""
    if path.is_dir():
        raise UsageError("This is a folder. Give the path of one data file.")
    try:
        limits.check_bytes(path.stat().st_size)
        return _parse(path.read_bytes(), options)
    except FileNotFoundError:
        raise UsageError("There is no such file.") from None
    except (OSError, EOFError, zipfile.BadZipFile, zlib.error, pa.ArrowException) as error:
        raise UsageError(f"It cannot be read: {' '.join(str(error).split())}") from None


def from_frame(frame: pd.DataFrame) -> Table:
    limits.check_cells(*frame.shape)
    names = column_names(list(frame.columns), "The header")
    return Table(frame.set_axis(names, axis=1).set_axis(pd.RangeIndex(1, len(frame) + 1)))


def _parse(raw: bytes, options: Reading, packed: bool = False) -> Table:
    if not raw or raw.isspace():
        raise UsageError("The file is empty.")
    if raw.startswith(b"version https://git-lfs"):
        raise UsageError("This is a Git LFS pointer, not the data. Run `git lfs pull`.")
    if raw.startswith(b"PAR1") and b"\0" in raw[:4096]:
        return _read_parquet(raw)
    if raw.startswith(OLD_EXCEL):
        return read_excel(raw, options)
    if raw.startswith(b"PK\x03\x04"):
        archive = zipfile.ZipFile(BytesIO(raw))
        limits.check_bytes(sum(member.file_size for member in archive.infolist()))
        if any(name.startswith("xl/") or name == "content.xml" for name in archive.namelist()):
            return read_excel(raw, options)
        if not packed:
            return _parse(_only_table(archive), options, packed=True)
    if raw.startswith(b"\x1f\x8b") and not packed:
        raw = gzip.GzipFile(fileobj=BytesIO(raw)).read(limits.most_bytes() + 1)
        limits.check_bytes(len(raw))
        return _parse(raw, options, packed=True)
    encoding = detect_encoding(raw, options)
    start = raw[: 1 << 18].decode(encoding, "replace")
    if re.search(r"[\0-\x08\x0e-\x19]", start):
        raise UsageError("This is a binary file. Use delimited text, Parquet, Excel or ARFF.")
    if re.match(r"(\s*%.*\n)*\s*@(relation|attribute)\s", start, re.IGNORECASE):
        return read_arff(raw.decode(encoding))
    if re.match(r'\s*(<[!?a-z]|\{\s*"|\[\s*[{\[])', start, re.IGNORECASE):
        raise UsageError("This is HTML, XML or JSON. Use delimited text, Parquet, Excel or ARFF.")
    return read_delimited(raw, encoding, options)


def _only_table(archive: zipfile.ZipFile) -> bytes:
    paths = [PurePosixPath(item.filename) for item in archive.infolist() if not item.is_dir()]
    files = [path for path in paths if not path.name.startswith(".")]
    for suffixes in (TABLE_SUFFIXES, TABLE_SUFFIXES - {".txt"}):
        files = [path for path in files if path.suffix.lower() in suffixes] or files
    if len(files) != 1:
        raise UsageError(f"The zip holds {listing(files) or 'no file'}. Unpack it and name one.")
    try:
        return archive.read(str(files[0]))
    except RuntimeError as error:  # a password, or a compression that Python lacks
        raise UsageError(f"It cannot be unpacked: {error}") from None


def _read_parquet(raw: bytes) -> Table:
    file = pq.ParquetFile(pa.BufferReader(raw))
    about = file.metadata
    limits.check_cells(about.num_rows, about.num_columns)
    limits.check_bytes(sum(about.row_group(n).total_byte_size for n in range(about.num_row_groups)))
    frame = file.read().to_pandas(self_destruct=True, split_blocks=True)
    pa.default_memory_pool().release_unused()
    named = [name for name in frame.index.names if name is not None and name not in frame]
    return from_frame(frame.reset_index(named) if named else frame)
