"""Open a file as a `RawTable`: decompress it, and detect its format and text encoding."""

import codecs
import gzip
import re
import zipfile
import zlib
from dataclasses import replace
from io import BytesIO
from pathlib import Path, PurePosixPath

import charset_normalizer
import pandas as pd
import pyarrow as pa

from harness.data.notes import Note
from harness.errors import UsageError, join_names
from harness.options import ReadOptions
from harness.read.formats.arff import read_arff
from harness.read.formats.delimited import read_delimited
from harness.read.formats.excel import read_excel
from harness.read.formats.parquet import MAGIC, read_parquet, read_parquet_folder
from harness.read.table import RawTable, check_bytes, column_names, max_bytes

TABLE_SUFFIXES = {".csv", ".tsv", ".txt", ".data", ".dat", ".arff", ".parquet", ".xlsx", ".xls"}
OLD_EXCEL = b"\xd0\xcf\x11\xe0"
START_BYTES = 4096
BINARY = "The file is binary, or text in an encoding that --encoding must name."
# Among every code page, a few accents in a table of numbers are mostly guessed wrong.
DETECTED_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def read_table(path: Path, options: ReadOptions) -> RawTable:
    """Read a file or a Parquet folder. The contents decide the format, not the extension."""
    try:
        if path.is_dir():
            return read_parquet_folder(path)
        if path.is_file():  # a pipe can be read only once
            with path.open("rb") as file:
                if _is_parquet(file.read(START_BYTES)):
                    return read_parquet(path)
        check_bytes(path.stat().st_size)
        return _parse(path.read_bytes(), options)
    except FileNotFoundError:
        raise UsageError("There is no such file.") from None
    except MemoryError:
        raise UsageError("It does not fit in memory. Use fewer rows or a larger machine.") from None
    except (OSError, EOFError, zipfile.BadZipFile, zlib.error, pa.ArrowException) as error:
        raise UsageError(f"It cannot be read: {' '.join(str(error).split())}") from None


def from_frame(frame: pd.DataFrame) -> RawTable:
    """A DataFrame's cells, uncopied, with its rows counted from 1."""
    given = frame.columns.tolist()
    names = column_names(given, "The header")
    frame = frame.set_axis(pd.RangeIndex(1, len(frame) + 1))
    if names != given:
        frame.columns = pd.Index(names)
    return RawTable(frame)


def _is_parquet(start: bytes) -> bool:
    return start.startswith(MAGIC) and b"\0" in start[:START_BYTES]


def _parse(raw: bytes, options: ReadOptions, compressed: bool = False) -> RawTable:
    if raw.startswith(b"version https://git-lfs"):
        raise UsageError("This is a Git LFS pointer, not the data. Run `git lfs pull`.")
    if _is_parquet(raw):
        return read_parquet(raw)
    if raw.startswith(OLD_EXCEL):
        return read_excel(raw, options)
    if raw.startswith(b"PK\x03\x04"):
        archive = zipfile.ZipFile(BytesIO(raw))
        check_bytes(sum(member.file_size for member in archive.infolist()))
        if any(name.startswith("xl/") or name == "content.xml" for name in archive.namelist()):
            return read_excel(raw, options)
        if not compressed:
            return _parse(_only_table(archive), options, compressed=True)
    if raw.startswith(b"\x1f\x8b") and not compressed:
        raw = gzip.GzipFile(fileobj=BytesIO(raw)).read(max_bytes() + 1)
        check_bytes(len(raw))
        return _parse(raw, options, compressed=True)
    text, notes = as_utf8(raw, options.encoding)
    if not text or text.isspace():
        raise UsageError("The file is empty.")
    table = _parse_text(text, options)
    return replace(table, notes=notes + table.notes)


def _parse_text(text: bytes, options: ReadOptions) -> RawTable:
    start = text[: 1 << 18].decode(errors="replace")
    if re.search(r"[\0-\x08\x0e-\x19]", start):
        raise UsageError(f"{BINARY} Use delimited text, Parquet, Excel or ARFF.")
    if re.match(r"(\s*%[^\r\n]*[\r\n])*\s*@(relation|attribute)\s", start, re.IGNORECASE):
        return read_arff(text.decode())
    if re.match(r'\s*(<(?!\w+>[,;\t])[!?a-z]|\{\s*"|\[\s*[{\[])', start, re.IGNORECASE):
        raise UsageError("This is HTML, XML or JSON. Use delimited text, Parquet, Excel or ARFF.")
    return read_delimited(text, options)


def _only_table(archive: zipfile.ZipFile) -> bytes:
    names = [item.filename for item in archive.infolist() if not item.is_dir()]
    files = [name for name in names if not PurePosixPath(name).name.startswith(".")]
    for suffixes in (TABLE_SUFFIXES, TABLE_SUFFIXES - {".txt"}):
        files = [name for name in files if PurePosixPath(name).suffix.lower() in suffixes] or files
    if len(files) != 1:
        raise UsageError(f"The zip holds {join_names(files) or 'no file'}. Unpack it and name one.")
    try:
        return archive.read(files[0])
    except RuntimeError as error:  # a password, or a compression that Python lacks
        raise UsageError(f"It cannot be unpacked: {error}") from None


def as_utf8(raw: bytes, stated: str | None) -> tuple[bytes, list[Note]]:
    """The text in UTF-8 with no byte-order mark, and a note if its encoding was a guess."""
    encoding = stated or _detect_encoding(raw)
    try:
        text = raw if not stated and encoding == "utf_8" else raw.decode(encoding).encode()
    except LookupError:
        raise UsageError(f"--encoding: there is no text encoding named {encoding!r}.") from None
    except UnicodeError:
        line = _first_bad_line(raw, encoding)
        raise UsageError(f"--encoding: line {line} is not valid {encoding}.") from None
    text = text.replace(codecs.BOM_UTF8, b"")  # files that were joined have one each
    if stated or encoding != "cp1252":
        return text, []
    warning = (
        f"Line {_first_bad_line(raw, 'utf-8')} is not UTF-8, so the file was read as Windows-1252. "
        "If letters look wrong, fix that line or name another encoding with --encoding."
    )
    return text, [Note("encoding", warning, "warning")]


def _detect_encoding(raw: bytes) -> str:
    matches = charset_normalizer.from_bytes(raw, cp_isolation=DETECTED_ENCODINGS, threshold=1.0)
    if not matches:
        line = _first_bad_line(raw, "utf-8")
        raise UsageError(f"Line {line} is not UTF-8. {BINARY}")
    return min((match.encoding for match in matches), key=DETECTED_ENCODINGS.index)


def _first_bad_line(raw: bytes, encoding: str) -> int:
    before = raw.decode(encoding, "replace").partition("\ufffd")[0]
    return len(re.findall(r"\r\n?|\n", before)) + 1
