"""What a pandas index says about gaps, and about the times that follow it."""

from contextlib import suppress

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from evoplug.series.gaps import Gaps, find_gaps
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
    opens: NDArray[np.bool_] = np.arange(length) == 0
    if index is None or length < 2:
        return opens
    for codes in index.codes[:-1] if isinstance(index, pd.MultiIndex) else ():
        opens[1:] |= np.diff(codes) != 0
    if (times := _as_times(index.get_level_values(-1))) is None:
        return opens
    gaps = _gaps(times, opens[1:])
    if (disordered := (gaps.steps <= 0) & ~opens[1:]).any():
        row = disordered.argmax() + 1
        raise ValueError(
            f"The index repeats or runs backwards at {index[row]} (row {row}). Sort the rows, pass "
            f"separate recordings as a list, or pass arrays if the index is not time."
        )
    opens[1:] = gaps.breaks
    return opens


def sampling_of(index: pd.Index | None) -> Sampling | None:
    """None if the labels are names, or mere row numbers."""
    if index is None or len(index) < 2 or (isinstance(index, pd.RangeIndex) and index.step == 1):
        return None
    labels = index.get_level_values(-1)
    times = _as_times(labels.to_timestamp() if isinstance(labels, pd.PeriodIndex) else labels)
    if times is None:
        return None
    steps = times[1:] - times[:-1]
    in_seconds = isinstance(steps, pd.TimedeltaIndex)
    step = usual_step(np.asarray(steps / pd.Timedelta(seconds=1) if in_seconds else steps, float))
    offset = calendar_of(times.unique().sort_values()) if times.dtype.kind == "M" else None
    return Sampling.of(step, in_seconds, times.freq or offset if offset else None) if step else None


def following(index: pd.Index | None, count: int) -> pd.Index | None:
    """The next `count` labels of an index, or None if they cannot be told."""
    if isinstance(index, pd.PeriodIndex):
        return pd.period_range(index[-1] + index.freq, periods=count, name=index.name)
    if index is None or len(index) < 2 or (times := _as_times(index)) is None:
        return None
    if isinstance(times, pd.DatetimeIndex) and (rule := calendar_of(times)):
        return dates_after(times[-1], rule, count).rename(index.name)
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


def _gaps(times: pd.Index, known_breaks: NDArray[np.bool_]) -> Gaps:
    differences = times[1:] - times[:-1]
    if isinstance(differences, pd.TimedeltaIndex):
        differences = differences.total_seconds()
    steps = np.asarray(differences, np.float64)
    if not (isinstance(times, pd.DatetimeIndex) and times.dropna().is_monotonic_increasing):
        return find_gaps(steps, known_breaks=known_breaks)
    calendar = calendar_of(times)
    if times.freq or (isinstance(calendar, pd.offsets.BusinessHour) and not times.hasnans):
        return find_gaps(np.ones(len(steps)), known_breaks=known_breaks)
    return find_gaps(steps, times, calendar, known_breaks)
