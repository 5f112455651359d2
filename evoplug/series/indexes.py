"""What a pandas index says about gaps, and about the times that follow it."""

from contextlib import suppress

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from evoplug.series.gaps import are_too_many, find_gaps
from evoplug.series.spacing import (
    WITH_OFFSET,
    Sampling,
    calendar_of,
    dates_after,
    spans_days,
    usual_step,
)


def stretch_openings(index: pd.Index | None, length: int) -> NDArray[np.bool_]:
    """Marks the first row, each row after a skip, and each new group of a MultiIndex."""
    steps = steps_of(index, length, may_repeat=False)
    return np.append(True, find_gaps(steps).breaks)[:length]


def steps_of(index: pd.Index | None, length: int, may_repeat: bool = True) -> NDArray[np.float64]:
    """The time from each row to the next, in the unit of `sampling_of`, or 1 if there is none.

    It is NaN where it is unknown, and between the groups of a MultiIndex. Disorder is refused.
    """
    steps = np.ones(max(length - 1, 0))
    if index is None or length < 2 or _counts_rows(index):
        return steps
    if (times := _times_of_rows(index)) is not None:
        steps = _steps(times)
    for codes in index.codes[:-1] if isinstance(index, pd.MultiIndex) else ():
        steps[np.diff(codes) != 0] = np.nan
    repeats = steps == 0
    if (disordered := (steps < 0) | repeats & (not may_repeat or are_too_many(repeats))).any():
        row = disordered.argmax() + 1
        raise ValueError(
            f"The index repeats or runs backwards at {index[row]} (row {row}). Sort the rows, pass "
            f"separate recordings as a list, or pass arrays if the index is not time."
        )
    return steps


def sampling_of(index: pd.Index | None) -> Sampling | None:
    """None if the labels are names, or mere row numbers."""
    if index is None or len(index) < 2 or _counts_rows(index):
        return None
    if (times := _times_of_rows(index)) is None or not (step := usual_step(_differences(times))):
        return None
    if not isinstance(times, pd.DatetimeIndex):
        return Sampling(step, times.dtype.kind == "m")
    return Sampling.of(step, True, times.freq or calendar_of(times.unique().sort_values()))


def following(index: pd.Index | None, count: int) -> pd.Index | None:
    """The next `count` labels of an index, or None if they cannot be told."""
    if isinstance(index, pd.PeriodIndex):
        return pd.period_range(index[-1] + index.freq, periods=count, name=index.name)
    if index is None or len(index) < 2 or (times := as_times(index)) is None:
        return None
    if isinstance(times, pd.DatetimeIndex) and (rule := calendar_of(times)):
        return dates_after(times[-1], rule, count).rename(index.name)
    step = (times[1:] - times[:-1]).sort_values()[(len(times) - 2) // 2]
    return pd.Index(times[-1] + step * pd.Index(np.arange(1, count + 1)), name=index.name)


def as_times(index: pd.Index) -> pd.Index | None:
    """Dates or numbers, or None if the labels are mere names."""
    if isinstance(index, pd.PeriodIndex):
        return pd.Index(index.asi8)
    if index.dtype.kind in "iufmM":
        return index.astype(np.int64) if index.dtype.kind == "u" else index
    if index.inferred_type in ("date", "datetime", "string"):
        with suppress(ValueError):
            return _as_dates(index)
    return None


def _as_dates(index: pd.Index) -> pd.Index:
    """pandas has no type for offsets that change with the seasons, so they need one clock."""
    utc = pd.to_datetime(index, format="ISO8601", utc=True)
    bare = index.astype(str).str.replace(WITH_OFFSET, r"\1", regex=True)
    local = pd.to_datetime(bare, format="ISO8601")
    if (local - utc.tz_localize(None)).nunique() == 1:
        return pd.to_datetime(index, format="ISO8601")
    days = usual_step(np.asarray((utc[1:] - utc[:-1]) / pd.Timedelta(days=1)))
    return local if spans_days(days) else utc


def _counts_rows(index: pd.Index) -> bool:
    return isinstance(index, pd.RangeIndex) and index.step == 1


def _times_of_rows(index: pd.Index) -> pd.Index | None:
    labels = index.get_level_values(-1)
    return as_times(labels.to_timestamp() if isinstance(labels, pd.PeriodIndex) else labels)


def _differences(times: pd.Index) -> NDArray[np.float64]:
    if isinstance(times, pd.DatetimeIndex | pd.TimedeltaIndex):  # NumPy is far quicker at this.
        if isinstance(times, pd.DatetimeIndex) and times.tz:
            times = times.tz_convert(None)
        return np.asarray(np.diff(times.to_numpy()) / np.timedelta64(1, "s"))
    return np.array(times[1:] - times[:-1], np.float64)


def _steps(times: pd.Index) -> NDArray[np.float64]:
    """A calendar's nights and weekends take no time."""
    steps = _differences(times)
    if not (isinstance(times, pd.DatetimeIndex) and times.dropna().is_monotonic_increasing):
        return steps
    calendar = calendar_of(times)
    if times.freq or (isinstance(calendar, pd.offsets.BusinessHour) and not times.hasnans):
        return np.full(len(steps), Sampling.of(usual_step(steps), True, calendar).step)
    return find_gaps(steps, times, calendar).steps
