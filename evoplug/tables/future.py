"""Carries a time column on beyond a table's end."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from evoplug.series.spacing import dates_after
from evoplug.tables.options import TableError
from evoplug.tables.times import Times, as_dates


def times_after(times: Times, rows: slice, step: float, count: int) -> ArrayLike:
    """The `count` times after the even `rows`: numbers, clock times, or ISO 8601 dates."""
    past = times.values[rows]
    ahead = np.arange(1, count + 1)
    steps = np.diff(past)
    if len(steps) and (steps == np.median(steps)).mean() > 0.75:
        step = float(np.median(steps))  # A few odd steps must not make the rest uneven.
    future = past[-1] + step * ahead
    if not times.is_dated and times.columns[0].kind == "number":
        future = future.round(6 - int(np.floor(np.log10(step))))
        is_whole = (future % 1 == 0).all() and future[-1] < 2**53
        return np.asarray(future, np.int64 if is_whole else np.float64)
    last = rows.stop - 1
    calendar = times.calendar(step)
    dates = _by_calendar(times, last, calendar, count) if calendar else as_dates(future)
    unit: Any = next(u for u in ("D", "s", "ms") if (dates == dates.astype(f"M8[{u}]")).all())
    if not times.is_dated:
        text = pd.Series(np.datetime_as_string(dates, "s" if unit == "D" else unit))
        return np.asarray(text.str.partition("T")[2])
    is_utc = times.has_offset(last)
    return np.asarray(np.datetime_as_string(dates, unit, "UTC" if is_utc else "naive"))


def _by_calendar(times: Times, row: int, calendar: Any, count: int) -> NDArray[np.datetime64]:
    """In UTC if the times have offsets, of which the one in `row` is kept."""
    last = times.local_dates[row]
    try:
        local = dates_after(last, calendar, count).to_numpy()
    except (OverflowError, ValueError):
        raise TableError(
            f"{count:,} steps from {times.describe(row)} run past the end of the calendar. Lower "
            f"--horizon, or pass --time none."
        ) from None
    return np.asarray(local + (as_dates(times.values[[row]]) - last.to_datetime64()))
