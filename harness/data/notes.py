"""What a run says about its data."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Note:
    """`text` is published, so it holds no cell. `private` may quote cells, for the terminal."""

    check: str
    text: str
    level: Literal["info", "warning"] = "info"
    private: str = ""
