"""Take out of published text what belongs to the machine or the data."""

import getpass
import re
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

# Text that plugins and libraries write. Column names and labels are published as they are.
FREE_TEXT = {"error", "traceback", "warnings", "source", "doc", "steps", "file", "params", "text"}
MESSAGES = {"error", "traceback", "warnings"}
COMMON_WORDS = {"root", "user", "admin", "runner", "test", "data", "app", "model"}
NUMBER = r"[-+]?\d+\.?\d*(?:e[-+]?\d+)?"


@cache
def _rules(cwd: Path) -> list[tuple[re.Pattern[str], str]]:
    start = r"(?<![\w./\\)\]…<*~-])"
    root = r"(?:[A-Za-z]:[\\/]+|\\\\|/)"
    rules = [
        (r"(?<=://)[^/\s'\"]*@", ""),
        (r"(://[^\s'\"?]+)\?[^\s'\"]+", r"\1?…"),
        (r"file://(?=/)", ""),
    ]
    if len(cwd.parts) > 1:
        rules.append((start + re.escape(str(cwd)) + r"[\\/]", ""))
    if len(Path.home().parts) > 1:
        rules.append((start + re.escape(str(Path.home())) + r"(?=[\s'\"]|$)", "…"))
    rules += [
        (r"(?<=['\"])" + root + r"(?:home|Users)[\\/]+[^\\/'\"\n]+(?=['\"])", "…"),
        (r"(?<=['\"])" + root + r"\w[^'\"\n]*[\\/]", "…/"),
        (start + root + r"(?:home|Users)[\\/]+[^\\/\s'\"]+(?=[\s'\"]|$)", "…"),
        (start + r"(?<!:(?=//))" + root + r"(?:[\w.~][^\s\\/'\"]*(?: [^\s\\/'\"]+)?[\\/]+)+", "…/"),
    ]
    return [(re.compile(pattern), replacement) for pattern, replacement in rules]


def scrub(text: str, message: bool = False) -> str:
    """Text without absolute paths or a URL's secrets, and a message without user name or rows."""
    for pattern, replacement in _rules(Path.cwd()):
        text = pattern.sub(replacement, text)
    if message:
        text = re.sub(rf"(?:{NUMBER}[\s,\[\]]+(?:\.\.\.[\s,]+)?){{4,}}{NUMBER}", "…", text)
        with suppress(OSError, KeyError):
            if len(user := getpass.getuser()) > 2 and user.lower() not in COMMON_WORDS:
                text = re.sub(rf"\b{re.escape(user)}\b", "…", text)
    return text


def publishable(value: Any, under: str = "") -> Any:
    """A copy of a results document, with its free text scrubbed."""
    if isinstance(value, dict):
        return {
            key: item if key == "curves" else publishable(item, key if key in FREE_TEXT else under)
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [publishable(item, under) for item in value]
    return scrub(value, under in MESSAGES) if under and isinstance(value, str) else value
