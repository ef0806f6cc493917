"""Keep out of files the characters that steer a terminal or reorder a page."""

import json
import re

# All control characters but tab and newline, the marks that override direction, and half pairs.
CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
JSON_ESCAPES = re.compile(r"(?:\\u[0-9a-f]{4}|\\.)+")
PICTURES = 0x2400  # where Unicode has a picture of each of the first 32


def _picture(found: re.Match[str]) -> str:
    return chr(PICTURES + ord(found[0])) if found[0] < " " else "\N{REPLACEMENT CHARACTER}"


def printable(text: str) -> str:
    return CONTROL.sub(_picture, text)


def printable_json(text: str) -> str:
    """The same for the strings in what `json.dumps` wrote, where such characters are escapes."""
    return JSON_ESCAPES.sub(lambda run: json.dumps(printable(json.loads(f'"{run[0]}"')))[1:-1], text)
