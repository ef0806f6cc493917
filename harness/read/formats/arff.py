"""ARFF as Weka reads it, and KEEL's variant, to a `RawTable`. No ARFF library accepts both."""

import re
from dataclasses import dataclass
from datetime import date
from functools import cached_property

import pandas as pd

from harness.data.notes import Note
from harness.errors import UsageError, join_names
from harness.read.table import RawTable, check_cells, column_names

QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
TOKEN = re.compile(rf"{QUOTED}|%.*|[{{}}]|[^\s,{{}}%]+")
# KEEL's files, and some written by hand, leave values with spaces unquoted.
SPACED_TOKEN = re.compile(rf"{QUOTED}|%.*|[{{}}]|[^\s,{{}}%](?:[^,{{}}%]*[^\s,{{}}%])?")
ATTRIBUTE = re.compile(rf"@attribute\s+({QUOTED}|[^\s{{]+)\s*(.*)", re.IGNORECASE)
ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
DEFAULT_DATE = "yyyy-MM-dd'T'HH:mm:ss"
JAVA_DATE = {
    "yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m",
    "dd": "%d", "d": "%d", "EEE": "%a", "EEEE": "%A",
    "HH": "%H", "H": "%H", "hh": "%I", "h": "%I", "a": "%p", "mm": "%M", "ss": "%S", "SSS": "%f",
    "Z": "%z", "X": "%z", "XXX": "%z", "z": "%Z",
}  # fmt: skip


@dataclass(frozen=True)
class _Attribute:
    """A column's declaration: its name, and the text of its type."""

    name: str
    declared: str

    @cached_property
    def kind(self) -> str:
        return "nominal" if self.declared[:1] == "{" else re.split(r"\W", self.declared.lower())[0]

    @cached_property
    def sparse_default(self) -> str:
        """What a sparse row means by leaving the value out."""
        if self.kind == "nominal":
            return _tokens(self.declared, SPACED_TOKEN)[1]
        return "?" if self.kind in ("string", "date") else "0"


def read_arff(text: str) -> RawTable:
    """Parse ARFF. Nominal attributes become categories, and dates follow their format."""
    lines = [line.strip() for line in re.split(r"\r\n?|\n", text)]
    start = next((n for n, line in enumerate(lines, 1) if line.lower().startswith("@data")), None)
    if start is None:
        raise UsageError("This ARFF file has no @data line.")
    found = filter(None, map(ATTRIBUTE.match, lines[:start]))
    attributes = [_Attribute(_unquoted(match[1]), match[2]) for match in found]
    if nested := [each.name for each in attributes if each.kind == "relational"]:
        raise UsageError(f"Relational attributes cannot be read: {join_names(nested)}.")
    names = column_names([each.name for each in attributes], "The header")
    check_cells(len(lines) - start, len(names))
    cells = pd.DataFrame.from_dict(_rows(lines, start, attributes), orient="index", dtype="str")
    columns = (_column(cells[number], each) for number, each in enumerate(attributes))
    frame = pd.DataFrame(dict(zip(names, columns, strict=True)))
    inputs, outputs = (_listed(lines[:start], word, names) for word in ("input", "output"))
    notes = []
    if inputs and outputs and (unused := [name for name in names if name not in inputs + outputs]):
        notes.append(Note("left-out", f"Left out as not among the @inputs: {join_names(unused)}."))
        frame = frame.drop(columns=unused)
    return RawTable(frame, "line", ",", outputs[0] if outputs else None, notes)


def _listed(header: list[str], word: str, names: list[str]) -> list[str]:
    lines = (re.sub(r"^\S+", "", line) for line in header if line.lower().startswith(f"@{word}"))
    listed = [_unquoted(token) for line in lines for token in _tokens(line, SPACED_TOKEN)]
    return listed if set(listed) <= set(names) else []


def _tokens(line: str, pattern: re.Pattern[str]) -> list[str]:
    tokens = pattern.findall(line)
    return tokens[:-1] if tokens and tokens[-1].startswith("%") else tokens


def _unquoted(token: str) -> str:
    if not re.fullmatch(QUOTED, token):
        return token
    return re.sub(r"\\(.)", lambda found: ESCAPES.get(found[1], found[1]), token[1:-1])


def _rows(lines: list[str], start: int, attributes: list[_Attribute]) -> dict[int, list[str]]:
    rows, weights = {}, set()
    for line, text in enumerate(lines[start:], start + 1):
        if not (tokens := _tokens(text, TOKEN)):
            continue
        weighted = len(tokens) > 3 and tokens[-3] == "{"
        weights.add(tokens[-2].removesuffix(".0") if weighted else "1")
        if len(weights) > 1:
            raise UsageError(f"Line {line}: rows of unequal weights cannot be read. Remove them.")
        tokens = tokens[:-3] if weighted else tokens
        if tokens[0] == "{":
            tokens = _sparse(tokens[1:-1], attributes, line)
        elif len(tokens) != len(attributes):
            tokens = _tokens(text, SPACED_TOKEN)
        if len(tokens) != len(attributes):
            raise UsageError(
                f"Line {line} has {len(tokens)} values where there are {len(attributes)} "
                "attributes. Fix or remove the line. A missing value is written as ?."
            )
        rows[line] = tokens
    if not rows:
        raise UsageError("There is a header but no row of data.")
    return rows


def _sparse(tokens: list[str], attributes: list[_Attribute], line: int) -> list[str]:
    """Expand a sparse row such as `{1 0.5, 7 yes}`."""
    cells = [each.sparse_default for each in attributes]
    positions = tokens[::2]
    if len(tokens) % 2 or not all(n.isdecimal() and int(n) < len(cells) for n in positions):
        raise UsageError(f"Line {line}: a sparse row must pair attributes' numbers with values.")
    for place, value in zip(positions, tokens[1::2], strict=True):
        cells[int(place)] = value
    return cells


def _column(tokens: "pd.Series[str]", attribute: _Attribute) -> pd.Series:
    cells = tokens.mask(tokens.isin(["?", "<null>"]))
    if cells.str.match("['\"]").any():
        cells = cells.map({token: _unquoted(token) for token in cells.dropna().unique()})
    if attribute.kind == "nominal":
        return cells.astype("category")
    return _dates(cells, attribute) if attribute.kind == "date" else cells


def _dates(cells: "pd.Series[str]", attribute: _Attribute) -> pd.Series:
    stated = _tokens(attribute.declared[len("date") :], SPACED_TOKEN)
    java = _unquoted(stated[0]) if stated else DEFAULT_DATE

    def code(found: re.Match[str]) -> str:
        if found[1] is None and found[0] not in JAVA_DATE:
            raise UsageError(f"The date format {java!r} of {attribute.name!r} cannot be read.")
        return JAVA_DATE[found[0]] if found[1] is None else found[1]

    form = re.sub(r"'([^']*)'|([A-Za-z])\2*", code, java) if stated else "ISO8601"
    datetimes = pd.to_datetime(cells, format=form, errors="coerce", utc=True)
    if (invalid := datetimes.isna() & cells.notna()).any():
        line = invalid.idxmax()
        raise UsageError(f"Line {line}: {attribute.name!r} is not a date of the form {java!r}.")
    if "%y" in form:  # Java looks 20 years ahead
        late = datetimes.dt.year > date.today().year + 20
        datetimes = datetimes.mask(late, datetimes - pd.DateOffset(years=100))
    return datetimes
