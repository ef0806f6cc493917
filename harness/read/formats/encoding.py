"""Bytes to text."""

import codecs
import re

import charset_normalizer

from harness.data.notes import Note
from harness.errors import UsageError

# Among every code page, a few accents in a table of numbers are mostly guessed wrong.
USUAL = ["utf_8", "utf_16", "cp1252"]


def as_utf8(raw: bytes, stated: str | None) -> tuple[bytes, list[Note]]:
    """The text in UTF-8 with no byte-order mark, and a note if its encoding was a guess."""
    encoding = stated or _detect(raw)
    if encoding == USUAL[0] and not stated:
        return raw.removeprefix(codecs.BOM_UTF8), []
    try:
        text = raw.decode(encoding).encode().removeprefix(codecs.BOM_UTF8)
    except LookupError:
        raise UsageError(f"--encoding: there is no text encoding named {encoding!r}.") from None
    except UnicodeError:
        line = _first_bad_line(raw, encoding)
        raise UsageError(f"--encoding: line {line} is not valid {encoding}.") from None
    if stated or encoding != "cp1252":
        return text, []
    said = (
        f"Line {_first_bad_line(raw, 'utf-8')} is not UTF-8, so the file was read in the encoding "
        "Windows-1252 (cp1252). If letters look wrong, mend that line or name another with "
        "--encoding."
    )
    return text, [Note("encoding", said, "warning")]


def _detect(raw: bytes) -> str:
    matches = charset_normalizer.from_bytes(raw, cp_isolation=USUAL, threshold=1.0)
    if not matches:
        raise UsageError(
            f"Line {_first_bad_line(raw, 'utf-8')} is not UTF-8. The file is binary, or text in an "
            "encoding that --encoding must name."
        )
    return min((match.encoding for match in matches), key=USUAL.index)


def _first_bad_line(raw: bytes, encoding: str) -> int:
    before = raw.decode(encoding, "replace").partition("\ufffd")[0]
    return len(re.findall(r"\r\n?|\n", before)) + 1
