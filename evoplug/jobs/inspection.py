"""Describes a table as it was read."""

from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd
from pandas.tseries.offsets import BusinessDay

from evoplug.flags import FlagError
from evoplug.jobs.flagged import flags_in
from evoplug.series.spacing import MONTH_DAYS
from evoplug.tables import Column, Table, TableError, Times, even_stretches, find_times
from evoplug.tables.times import DAY

_LISTED_STRAYS = 20


def describe_column(table: Table, column: Column) -> dict[str, Any]:
    """A stray cell counts as missing, and is listed with its line."""
    missing = table.missing(column)
    is_number = column.kind == "number"  # Serial dates have values too.
    known = column.values[~missing] if is_number and column.values is not None else np.empty(0)
    statistics: dict[str, Any] = {"mean": np.mean, "min": np.min, "max": np.max}
    strays = [
        {"line": table.line_of(column, row), "text": str(column.cells.iloc[row]).strip()}
        for row in column.strays[:_LISTED_STRAYS]
    ]
    return {
        "name": column.name,
        "kind": column.kind,
        "missing": int(missing.sum()),
        **{name: float(of(known)) if len(known) else None for name, of in statistics.items()},
        "strays": strays,
    }


def describe_flags(table: Table) -> list[str]:
    """What the other commands would make of any flags, which `describe_column` counts as values."""
    numeric = [column for column in table.columns if column.values is not None]
    if not numeric:
        return []
    frame = pd.DataFrame(dict(enumerate(column.values for column in numeric)))
    try:
        flags = flags_in(frame.set_axis([c.name for c in numeric], axis=1), table.options.measured)
    except FlagError as error:
        return [str(error)]
    return [f"{flag}, which the other commands take for a logger's flag." for flag in flags]


def describe_sampling(table: Table, time: str | None) -> str | None:
    if (times := find_times(table, time)) is None:
        return None
    try:
        _, step, notes = even_stretches(table, times)
    except TableError as error:
        return f"It cannot be used as a series. {error}"
    if step is None:
        return None
    interval = _interval(times, step)
    return " ".join([f"The time is {times.name}, with a step of {interval}.", *notes])


def _interval(times: Times, step: float) -> str:
    if not times.is_dated and times.columns[0].kind != "clock":
        return f"{step:g}"
    if not (calendar := times.calendar(step)):
        return str(timedelta(seconds=step))
    days = step / DAY
    count = round(days)
    unit = "business day" if isinstance(calendar, BusinessDay) else "day"
    if days >= 28 and step % DAY:  # Months differ in length, so their mean is no whole day.
        count = round(days / MONTH_DAYS)
        unit = "month"
    return f"{count} {unit}{'s' * (count != 1)}"
