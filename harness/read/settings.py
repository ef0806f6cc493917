"""What the user has said about how a file is written."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Reading:
    """The reading options. Whatever is unset is worked out from the file."""

    sheet: str | None = None
    no_header: bool = False
    header_line: int | None = None
    sep: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    date_order: str | None = None
