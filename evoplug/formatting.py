"""Formats users' text and numbers for a terminal, a plot or a page."""

import math
import re

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """`text` with the characters that would command a terminal, or break XML, spelt out."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def format_value(cell: object, digits: int = 5) -> str:
    """A table's cell, which is empty for a value that is absent or not finite."""
    if isinstance(cell, float):
        if cell.is_integer() and abs(cell) < 1e6:
            return str(int(cell))
        return f"{cell:.{digits}g}" if math.isfinite(cell) else ""
    return "" if cell is None else str(cell)
