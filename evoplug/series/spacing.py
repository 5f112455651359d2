"""How a sequence of times is spaced: its step and its calendar."""

import warnings
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from evoplug.saving import Fields

# Wide enough for a logger's jitter, for months of 28 to 31 days and for days of 23 or 25 hours.
JITTER = 0.35
REACH = 6.0  # Usual steps between samples, beyond which a hole is a gap.
DAY = 86_400.0
MONTH_DAYS = 365.25 / 12
# The end of a written time that has an offset from UTC. Group 1 is what precedes the offset.
WITH_OFFSET = r"(?i)(:\d\d(?:[.,]\d+)?) ?(?:z|utc|gmt|[-+]\d\d(?::?\d\d)?)\s*$"


@dataclass(frozen=True)
class Sampling:
    """How far apart rows are in time.

    Attributes
    ----------
    step
        The sampling interval. A month counts as a twelfth of 365.25 days.
    in_seconds
        Whether the times were dates or durations. If not, `step` is in their own unit.
    calendar
        "month", "day" or "business day" if the step is a whole number of those, or else None.
    is_even
        If not, `step` is that of the grid on which the rows are put.
    reach
        The most steps between two rows that a grid crosses.
    """

    step: float
    in_seconds: bool = False
    calendar: str | None = None
    is_even: bool = True
    reach: float = REACH

    @classmethod
    def of(cls, step: float, in_seconds: bool, offset: Any = None) -> Self:
        """`offset` is what `calendar_of` found."""
        days = step / DAY
        if offset is None or not spans_days(days):
            return cls(step, in_seconds)
        if isinstance(offset, pd.offsets.BusinessDay):
            return cls(DAY * offset.n, True, "business day")
        is_in_days = isinstance(offset, pd.offsets.Day | pd.offsets.Week | pd.offsets.Tick)
        if days >= 28 and not is_in_days and "days" not in offset.kwds:
            return cls(round(days / MONTH_DAYS) * MONTH_DAYS * DAY, True, "month")
        if isinstance(offset, pd.offsets.Tick) and step % DAY:
            return cls(step, True)
        return cls(DAY * round(days), True, "day")

    @classmethod
    def from_fields(cls, fields: Fields) -> Self:
        step = fields.get("step", float)
        reach = fields.get("reach", float)
        if not (0 < step < np.inf and reach >= 1):
            raise ValueError("the sampling interval or its reach is out of range")
        calendar = fields.get("calendar", str, None)
        return cls(
            step, fields.get("in_seconds", bool), calendar, fields.get("is_even", bool), reach
        )

    def __str__(self) -> str:
        if self.calendar:
            count = round(self.step / DAY / (MONTH_DAYS if self.calendar == "month" else 1))
            return f"{count} {self.calendar}{'s' * (count != 1)}"
        return str(timedelta(seconds=self.step)) if self.in_seconds else f"{self.step:g}"


def usual_step(steps: NDArray[np.float64]) -> float:
    """The sampling interval, or 0 if no step goes forward."""
    forward = steps[steps > 0]
    if not len(forward):
        return 0.0
    if forward.min() == forward.max():  # The usual case, which needs no sort.
        return float(forward.mean())
    middle = np.quantile(forward, 0.5, method="lower")
    # The mean, because rounded times give steps such as 0.2 and 0.3 for 0.25.
    return float(forward[np.abs(forward / middle - 1) < 0.51].mean())


def spans_days(days: float) -> bool:
    """Whether a step of so many days is long enough to follow the local calendar, not UTC."""
    return days >= 1 - JITTER


def calendar_of(dates: pd.DatetimeIndex, days: float | None = None) -> Any:
    """The pandas offset that the dates follow, such as months, even with some missing; or None.

    `days` is their step, for dates that are too few to show it.
    """
    if dates.freq:
        return dates.freq
    dates = dates.dropna()
    with warnings.catch_warnings(action="ignore"):  # That its type will change; either one serves.
        if len(dates) > 2 and (inferred := pd.infer_freq(dates)):
            return pd.tseries.frequencies.to_offset(inferred)
    local = dates.tz_localize(None)
    if (local - local.normalize()).nunique() != 1:
        return None
    days = round(days or usual_step(np.diff(local.to_numpy()) / np.timedelta64(1, "D")))
    if days >= 28 and local.is_month_end.all():
        return pd.offsets.MonthEnd(round(days / MONTH_DAYS))
    if days >= 28 and local.day.nunique() == 1:
        return pd.DateOffset(months=round(days / MONTH_DAYS))
    spans_a_weekend = (local[-1] - local[0]).days + local[0].day_of_week > 6
    if days == 1 and spans_a_weekend and local.day_of_week.max() < 5:
        return pd.offsets.BusinessDay()
    return pd.DateOffset(days=days) if days else None


def business_steps(dates: pd.DatetimeIndex, calendar: Any) -> NDArray[np.float64] | None:
    """The business days from each date to the next, or None if the calendar counts weekends."""
    if not isinstance(calendar, pd.offsets.BusinessDay):
        return None
    days = dates.tz_localize(None).to_numpy("datetime64[D]")
    known = dates.notna()
    counts = np.full(len(dates), np.nan)
    counts[known] = np.busday_count(days[known][0], days[known])
    return np.diff(counts)


def dates_after(last: pd.Timestamp, calendar: Any, count: int) -> pd.DatetimeIndex:
    return pd.date_range(last, periods=count + 1, freq=calendar, unit=last.unit)[1:]
