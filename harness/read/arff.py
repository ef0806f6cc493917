"""ARFF, and KEEL's variant of it, to a `Table`. No ARFF library accepts KEEL's headers."""

import re
from collections.abc import Iterator

from harness.errors import UsageError
from harness.read import limits
from harness.read.delimited import body_frame, records
from harness.read.header import Record
from harness.read.table import Table, column_names
from harness.read.texts import tidy

ATTRIBUTE = re.compile(r"""@attribute\s+('[^']*'|"[^"]*"|[^\s{]+)\s*(.*)""", re.IGNORECASE)
OUTPUT = re.compile(r"@outputs?\s+(.+)", re.IGNORECASE)


def read_arff(text: str) -> Table:
    lines = [line.strip() for line in re.split(r"\r\n?|\n", text)]
    start = next((n for n, line in enumerate(lines, 1) if line.lower().startswith("@data")), None)
    if start is None:
        raise UsageError("This ARFF file has no @data line.")
    attributes = [match.groups() for line in lines[:start] if (match := ATTRIBUTE.match(line))]
    names = column_names([name.strip("'") for name, _ in attributes], "The header")
    kinds = [kind for _, kind in attributes]
    limits.check_cells(len(lines), len(names))
    body = ["" if n < start or line.startswith("%") else line for n, line in enumerate(lines)]
    quote = '"' if text.count('"') > text.count("'") else "'"
    sparse = any(line.startswith("{") for line in body)
    rows = _sparse(body, kinds) if sparse else records(iter(body), ",", quote, "\\")
    frame = body_frame(rows, len(names), names).set_axis(names, axis=1)
    for name, kind in zip(names, kinds, strict=True):
        if kind.startswith("{"):
            cells = frame[name].map(tidy, na_action="ignore")
            frame[name] = cells.mask(cells.isin(["?", "<null>"])).astype("category")
    outputs = [match[1].strip("'\"") for line in lines[:start] if (match := OUTPUT.match(line))]
    return Table(frame, "line", ",", outputs[0] if outputs and outputs[0] in names else None)


def _sparse(body: list[str], kinds: list[str]) -> Iterator[Record]:
    """Rows such as `{1 0.5, 7 yes}`. A value left out is zero, or a category's first level."""
    unstated = [re.split("[,}]", kind[1:])[0] if kind.startswith("{") else "0" for kind in kinds]
    for line, text in enumerate(body, 1):
        if not text:
            continue
        cells = unstated.copy()
        for column, value in re.findall(r"""(\d+)\s+('[^']*'|"[^"]*"|[^,}]+)""", text):
            if int(column) >= len(cells):
                raise UsageError(f"Line {line}: there is no attribute {column}.")
            cells[int(column)] = value
        yield line, cells
