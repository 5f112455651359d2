"""Carries a time column on beyond a table's end."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from evoplug.tables.times import DAY, Times

_MONTH = 365.25 / 12 * DAY
_HAS_OFFSET = r"(?i):\d\d(?:[.,]\d+)? ?(?:z|utc|gmt|[-+]\d\d(?::?\d\d)?)\s*$"


def times_after(times: Times, rows: slice, step: float, count: int) -> ArrayLike:
    """The `count` times after the even `rows`: numbers, clock times, or ISO 8601 dates."""
    past, ahead = times.values[rows], np.arange(1, count + 1)
    steps = np.diff(past)
    if len(steps) and (steps == np.median(steps)).mean() > 0.75:
        step = float(np.median(steps))  # A few odd steps must not make the rest uneven.
    found = past[-1] + step * ahead
    if not times.is_dated and times.columns[0].kind == "number":
        found = found.round(6 - int(np.floor(np.log10(step))))
        is_whole = (found % 1 == 0).all() and found[-1] < 2**53
        return np.asarray(found, np.int64 if is_whole else np.float64)
    dates = _dates(found)
    if times.is_dated and (months := round(step / _MONTH)) >= 1:
        monthly = _months_after(_dates(past), months * ahead)
        dates = dates if monthly is None else monthly
    unit: Any = next(u for u in ("D", "s", "ms") if (dates == dates.astype(f"M8[{u}]")).all())
    if not times.is_dated:
        text = pd.Series(np.datetime_as_string(dates, "s" if unit == "D" else unit))
        return np.asarray(text.str.partition("T")[2])
    is_utc = times.columns[-1].cells.iloc[rows][-1:].astype(str).str.contains(_HAS_OFFSET).any()
    return np.asarray(np.datetime_as_string(dates, unit, "UTC" if is_utc else "naive"))


def _dates(seconds: NDArray[np.float64]) -> NDArray[np.datetime64]:
    return np.rint(1000 * seconds).astype(np.int64).astype("M8[ms]")


def _months_after(
    past: NDArray[np.datetime64], months: NDArray[np.int64]
) -> NDArray[np.datetime64] | None:
    """By the calendar, if the past dates keep one distance from a month's start or its end."""
    for edge in (0, 1):
        edges = past.astype("M8[M]") + np.timedelta64(edge, "M")
        if len(offsets := np.unique(past - edges)) == 1:
            return np.asarray(edges[-1] + months.astype("m8[M]") + offsets[0])
    return None
