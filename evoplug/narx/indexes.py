"""What a pandas index says about gaps, and about the times that follow it."""

import warnings
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from evoplug.spacing import skips, usual_step

_DAY = pd.Timedelta(days=1)


def stretch_openings(index: pd.Index | None, length: int) -> NDArray[np.bool_]:
    """Marks the first row, each row after a skip, and each new group of a MultiIndex."""
    opens: NDArray[np.bool_] = np.arange(length) == 0
    if index is None or length < 2:
        return opens
    for codes in index.codes[:-1] if isinstance(index, pd.MultiIndex) else ():
        opens[1:] |= np.diff(codes) != 0
    if (times := _as_times(index.get_level_values(-1))) is None:
        return opens
    steps = _steps(times)
    if (disordered := (steps <= 0) & ~opens[1:]).any():
        row = disordered.argmax() + 1
        raise ValueError(
            f"The index repeats or runs backwards at {index[row]} (row {row}). Sort the rows, pass "
            f"separate recordings as a list, or pass arrays if the index is not time."
        )
    opens[1:] |= skips(steps, usual_step(steps[~opens[1:]]) or 1.0)
    return opens


def following(index: pd.Index | None, count: int) -> pd.Index | None:
    """The next `count` labels of an index, or None if they cannot be told."""
    if isinstance(index, pd.PeriodIndex):
        return pd.period_range(index[-1] + index.freq, periods=count, name=index.name)
    if index is None or len(index) < 2 or (times := _as_times(index)) is None:
        return None
    if isinstance(times, pd.DatetimeIndex) and (rule := _calendar(times)):
        return pd.date_range(times[-1], periods=count + 1, freq=rule, name=index.name)[1:]
    step = (times[1:] - times[:-1]).sort_values()[(len(times) - 2) // 2]
    return pd.Index(times[-1] + step * pd.Index(np.arange(1, count + 1)), name=index.name)


def _as_times(index: pd.Index) -> pd.Index | None:
    """Dates or numbers, or None if the labels are mere names."""
    if isinstance(index, pd.PeriodIndex):
        return pd.Index(index.asi8)
    if index.dtype.kind in "iufmM":
        return index.astype(np.int64) if index.dtype.kind == "u" else index
    if index.inferred_type in ("date", "datetime", "string"):
        with suppress(ValueError):
            return pd.to_datetime(index, format="ISO8601")
    return None


def _steps(times: pd.Index) -> NDArray[np.float64]:
    if isinstance(times, pd.DatetimeIndex) and times.is_monotonic_increasing:
        rule = _calendar(times)
        if isinstance(rule, pd.offsets.BusinessDay) and not times.freq:
            days = times.tz_localize(None).to_numpy("datetime64[D]")
            return np.asarray(np.busday_count(days[:-1], days[1:]), np.float64)
        if times.freq or isinstance(rule, pd.offsets.BusinessHour):
            return np.ones(len(times) - 1)
    differences = times[1:] - times[:-1]
    return np.asarray(getattr(differences, "total_seconds", differences.copy)(), np.float64)


def _calendar(dates: pd.DatetimeIndex) -> Any:
    """The rule that the dates follow, such as months or business days, even with some missing."""
    if dates.freq or len(dates) < 3 or dates.hasnans:
        return dates.freq
    with warnings.catch_warnings(action="ignore"):  # That its type will change; either one serves.
        if inferred := pd.infer_freq(dates):
            return pd.tseries.frequencies.to_offset(inferred)
    local = dates.tz_localize(None)
    if (local - local.normalize()).nunique() > 1:
        return None
    days = round(usual_step(np.asarray((local[1:] - local[:-1]) / _DAY)))
    if days >= 28 and (local.is_month_end.all() or local.day.nunique() == 1):
        months = round(days / 30.44)
        return (
            pd.offsets.MonthEnd(months)
            if local.is_month_end.all()
            else pd.DateOffset(months=months)
        )
    return (
        pd.offsets.BusinessDay()
        if days == 1 and local.day_of_week.max() < 5
        else pd.DateOffset(days=days)
    )
