"""Results go to standard output, and all else to standard error. Users' text stays text."""

import json
import math
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from evoplug.formatting import format_value, printable

_NEVER_WRAP = 10_000


def say(text: str = "") -> None:
    print(printable(text))


def note(*texts: str) -> None:
    for text in texts:
        print(printable(text), file=sys.stderr)


def say_json(value: object) -> None:
    """Strict JSON, in which a number that is not finite is null."""
    print(json.dumps(_finite(value), indent=2, default=str))


def say_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Aligned columns that are never cut or wrapped, with numbers on the right."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    cells = list(rows)
    table = Table(box=None, pad_edge=False)
    for position, name in enumerate(header):
        is_text = any(isinstance(row[position], str) for row in cells)
        table.add_column(Text(name), justify="left" if is_text else "right")
    for row in cells:
        table.add_row(*(Text(printable(format_value(cell))) for cell in row))
    console = Console(width=_NEVER_WRAP, height=1)  # With TERM=dumb, a width alone is ignored.
    with console.capture() as captured:
        console.print(table)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))


@contextmanager
def working(activity: str) -> Iterator[None]:
    """Show that something is under way: a spinner on a terminal, and one line elsewhere."""
    if not sys.stderr.isatty():
        note(activity)
        yield
        return
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status(Text(printable(activity))):
        yield


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_finite, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value
