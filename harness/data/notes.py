"""Remarks and warnings about the data."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Note:
    """A remark or warning about the data, from the check that `check` names.

    `text` is published, so it quotes no cell. `private` may, and goes only to the terminal.
    """

    check: str
    text: str
    level: Literal["info", "warning"] = "info"
    private: str = ""
