"""Finds sensors that stand side by side, each after a time column of its own."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from evoplug.tables.cells import as_text
from evoplug.tables.grid import is_empty, is_numeric, typed
from evoplug.tables.options import TableError
from evoplug.tables.table import Column, Table, name_key
from evoplug.tables.times import Times, hints_at_time
from evoplug.tables.units import TIME_UNIT

_FEWEST_ROWS = 5
_SAME_SPAN = 0.9  # The starts and the ends of events cover much the same length of time.

_Block = Sequence[Column]
"""A time, and the sensors that were read at it."""


def stacked(table: Table) -> Table | None:
    """The time, the sensor and the value in long format, or None if the rows share their times."""
    starts = [at for at, column in enumerate(table.columns) if _may_be_a_time(column)]
    stops = [*starts[1:], len(table.columns)]
    blocks = [table.columns[start:stop] for start, stop in zip(starts, stops, strict=False)]
    if len(blocks) < 2 or starts[0] or min(map(len, blocks)) < 2:
        return None
    if len({block[0].kind for block in blocks}) > 1 or not _have_own_times(table, blocks):
        return None
    counts = Counter(name_key(sensor.name) for block in blocks for sensor in block[1:])
    parts = []
    for number, (time, *sensors) in enumerate(blocks, 1):
        for sensor in sensors:
            name = sensor.name + f" {number}" * (counts[name_key(sensor.name)] > 1)
            part = {"time": _text(time, table), "value": _text(sensor, table), "line": table.lines}
            is_used = ~(table.missing(time) & is_empty(sensor.cells))
            parts.append(pd.DataFrame(part | {"sensor": name})[is_used])
    long = pd.concat(parts, ignore_index=True)
    first = blocks[0][0]
    time = typed(first.name, long["time"], table.decimal, table.options)
    columns = [replace(time, unit=first.unit)]
    columns += [Column(name, True, "text", as_text(long[name])) for name in ("sensor", "value")]
    return replace(table, columns=columns, lines=long["line"].to_numpy())


def _may_be_a_time(column: Column) -> bool:
    if column.kind != "number":
        return column.kind != "text"
    # T1 is as often a temperature.
    is_named = hints_at_time(column) or re.match(r"t(?![^\W\d_])", column.name)
    return bool(is_named and not column.strays and _rises(np.asarray(column.values)))


def _rises(values: np.ndarray) -> bool:
    steps = np.diff(values[~np.isnan(values)])
    return bool(len(steps) and (steps >= 0).all() and (steps > 0).mean() > 0.9)


def _have_own_times(table: Table, blocks: Sequence[_Block]) -> bool:
    """Not if they are one row's start and end, or one time in two units or zones."""
    if len(table) < _FEWEST_ROWS:
        return False
    words = [_words(block[:1]) for block in blocks]
    units = {frozenset(w for w in own if re.fullmatch(TIME_UNIT, w)) for own in words}
    # What is left of a time's name without its sensor's name, letter or number.
    stems = {
        frozenset(word for word in own - _words(block[1:]) if len(word) > 1)
        for own, block in zip(words, blocks, strict=True)
    }
    try:
        times = np.array([Times(table, block[:1]).values for block in blocks])
    except TableError:
        if len(stems) == 1:
            raise
        return False
    if not all(map(_rises, times)):
        return False
    is_known = ~np.isnan(times)
    counts = is_known.sum(axis=1)
    is_ragged = np.ptp(counts) > 1 and (np.diff(is_known.astype(int)) <= 0).all()
    if len(units - {frozenset()}) > 1 and blocks[0][0].kind == "number":
        if is_ragged:
            raise TableError(
                "Each sensor has a time column of its own, and their units differ. Give the times "
                "one unit, or pass --pivot none to keep the rows as they are."
            )
        return False
    spans = np.nanmax(times, axis=1) - np.nanmin(times, axis=1)
    differ_in_rate = blocks[0][0].kind != "number" and spans.min() < _SAME_SPAN * spans.max()
    return bool(len(stems) == 1 or is_ragged or differ_in_rate)


def _words(columns: Sequence[Column]) -> set[str]:
    headings = " ".join(f"{column.name} {column.unit}" for column in columns)
    return set(re.findall(r"[^\W\d_]+", headings.casefold()))


def _text(column: Column, table: Table) -> pd.Series:
    if not is_numeric(column.cells):
        return column.cells
    cells = as_text(column.cells.astype(str).where(column.cells.notna(), ""))
    return cells.str.replace(".", table.decimal, regex=False)
