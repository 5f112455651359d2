"""Describes a table as it was read."""

from datetime import timedelta
from typing import Any

import numpy as np

from evoplug.tables import Column, Table, TableError, even_stretches, find_times

_LISTED_STRAYS = 20


def describe_column(table: Table, column: Column) -> dict[str, Any]:
    """A stray cell counts as missing, and is listed with its line."""
    missing = table.missing(column)
    known = np.empty(0) if column.values is None else column.values[~missing]
    statistics: dict[str, Any] = {"mean": np.mean, "min": np.min, "max": np.max}
    strays = [
        {"line": int(table.lines[row]), "text": str(column.cells.iloc[row]).strip()}
        for row in column.strays[:_LISTED_STRAYS]
    ]
    return {
        "name": column.name,
        "kind": column.kind,
        "missing": int(missing.sum()),
        **{name: float(of(known)) if len(known) else None for name, of in statistics.items()},
        "strays": strays,
    }


def describe_sampling(table: Table, time: str | None) -> str | None:
    if (times := find_times(table, time)) is None:
        return None
    try:
        _, step, notes = even_stretches(table, times)
    except TableError as error:
        return f"It cannot be used as a series. {error}"
    if step is None:
        return None
    in_seconds = times.is_dated or times.columns[0].kind == "clock"
    interval = timedelta(seconds=step) if in_seconds else f"{step:g}"
    return " ".join([f"The time is {times.name}, with a step of {interval}.", *notes])
