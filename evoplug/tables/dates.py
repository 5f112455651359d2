"""Dates and clock times, as they are spelt in text and in numbers."""

import re
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.tseries.api import guess_datetime_format

from evoplug.tables.cells import DATE, ZONE_NAME, as_text, matches, plain
from evoplug.tables.table import Column, name_key

DAY = 86_400.0
LAST_CENTURY = r"4[5-9]|[5-9]\d"  # Years of two digits run from 1945 to 2044.
# Each brings a spelling nearer to ISO 8601.
_RESPELLINGS = (
    (rf"([A-Z]{{3}})[-/ ]({LAST_CENTURY})( |$)", r"\1 19\2\3"),
    (r"(:\d\d:\d\d)[,:](\d)", r"\1.\2"),
    (r"[T_ ](\d\d)[-.](\d\d)[-.](\d\d)$", r" \1:\2:\3"),
    (r"^(\d{8})[:_]", r"\1T"),
    (r"^(\d{4})[- ]?M(\d\d)$", r"\1-\2"),
    (r"^(\d{4})[- ](Q\d)$", r"\1\2"),
    (r"^(Q\d)[- ](\d{4})$", r"\2\1"),
    (r"([AP])\.M\.", r"\1M"),
    (rf"(:\d\d(?:\.\d+)?(?: ?[AP]M)?) {ZONE_NAME.upper()}\b", r"\1"),
    # Jan-24 is a month of 2024, and the general parser would take it for a day.
    (r"^([A-Z]{3,9})[- ](\d\d)$", r"1 \1 \2"),
    # Here the general parser would turn the offset's sign round.
    (r"(?:UTC|GMT)([-+])", r"\1"),
)
_CLOCK_PARTS = (
    r"^(?:(\d+)(?: days?,? |d |\.(?=\d+:)))?"
    r"(\d+)[:.](\d\d)(?:[:.](\d\d))?(?:[.,:](\d+))? ?([ap])?[.m]*$"
)
_QUARTER = "quarter|qtr|quartal"
_DAY_OF_YEAR = "doy|dayofyear"
HOUR = "hour(ending)?|hr|hh|stunde"
_CALENDAR_PARTS = {
    "year": "year|yr|yy(yy)?|jahr",
    "month": f"month|mon?|mm|monat|period|{_QUARTER}|{_DAY_OF_YEAR}",
    "day": "day|dy|dd|tag",
    "hour": HOUR,
    "minute": "minute|min|mn|mm",
    "second": "second|sec|ss",
}
_COMPACT = {6: "%Y%m", 8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_SERIAL_NAME = re.compile(r"(^|[^a-z])(date|datum|fecha)([^a-z]|$)|datetime|timestamp")
_SERIAL_DAYS = (18_264, 55_153)  # From 1950 to 2050. Modified Julian dates are higher by now.


def parse_dates(cells: pd.Series) -> pd.Series:
    """`plain` cells, year first. Offsets are converted to UTC, and other times left as they are."""
    cells = cells.where(matches(cells, DATE), "").str.upper()  # pandas would take "now".
    dates = _parse(cells, "ISO8601")
    if not dates.hasnans:
        return dates
    for spelling, standard in _RESPELLINGS:
        cells = cells.str.replace(spelling, standard, regex=True)
    ends_day = cells.str.contains(r"[T ]24:00")
    cells = cells.str.replace(r"[T ]24:00", " 00:00", regex=True)
    weeks = cells.str.replace(r"^(\d{4})[- ]?W(\d\d)$", r"\1 W\2 1", regex=True)
    dates = _parse(cells, "ISO8601").fillna(_parse(weeks, "%G W%V %u"))
    with warnings.catch_warnings(action="ignore"):
        if dates.hasnans:
            first = cells[dates.isna()].iloc[:1]
            guess = guess_datetime_format(first.iloc[0])
            # It is far quicker than the general parser, but may take an hour for the month.
            is_right = _parse(first, guess).equals(_parse(first, "mixed"))
            for pattern in (guess, "mixed") if is_right else ("mixed",):
                dates = dates.fillna(_parse(cells[dates.isna()], pattern))
    return dates + pd.to_timedelta(ends_day.astype(int), unit="D")


def _parse(cells: pd.Series, pattern: str | None) -> pd.Series:
    dates = pd.to_datetime(cells, format=pattern, errors="coerce", utc=True)
    return dates.dt.as_unit("us")


def seconds_of(dates: pd.Series) -> NDArray[np.float64]:
    naive = dates.dt.tz_localize(None).to_numpy("datetime64[us]")
    return np.asarray((naive - np.datetime64(0, "us")) / np.timedelta64(1, "s"))


def clock_seconds(cells: pd.Series) -> NDArray[np.float64]:
    """`plain` times of day or durations. 12:34 is in hours and minutes, and 12:34.5 is not."""
    parts = cells.astype(object).str.extract(_CLOCK_PARTS)
    days, hours, minutes, seconds = (parts[at].astype("float64") for at in range(4))
    fraction = ("0." + parts[4].fillna("0")).astype("float64")
    hours = hours.where(parts[5].isna(), hours % 12 + 12 * (parts[5] == "p"))
    whole = DAY * days.fillna(0) + 3600 * hours + 60 * minutes + seconds.fillna(0)
    whole = whole.where(seconds.notna() | parts[4].isna(), whole / 60)
    return np.array(whole + fraction, np.float64)


def with_calendar_parts(first: Column, columns: Sequence[Column]) -> list[Column]:
    """`first` and, if it is a year, the month, day and so on that go with it."""
    parts: list[Column] = []
    for pattern in _CALENDAR_PARTS.values():
        for column in columns if parts else [first]:
            is_free = column not in parts and (column.values is not None or len(parts) == 1)
            if is_free and re.fullmatch(pattern, name_key(column.name)):
                parts.append(column)
                break
        else:
            break
    return parts if len(parts) > 1 and dates_in_numbers(parts) is not None else [first]


def dates_in_numbers(columns: Sequence[Column]) -> pd.Series | None:
    """From a year and its other parts, or from numbers such as 20240131."""
    first = columns[0]
    numbers = [column.values for column in columns if column.values is not None]
    if first.kind != "number" or (np.array(numbers) % 1 != 0).any():
        return None
    if len(parts := [column for column in columns if column.kind != "clock"]) > 1:
        dates = _from_parts(parts)
    else:
        digits = len(f"{numbers[0][0]:.0f}")
        years = numbers[0] / 10.0 ** (digits - 4)
        is_named = re.search("dat|day|month|time|yyyy", name_key(first.name))
        # Seconds since 1970 have ten digits too, and pass 1900 million only in 2030.
        least = 1900 if digits > 8 or "time" in first.name.lower() else 1500
        if not (is_named and digits in _COMPACT and ((years > least) & (years < 2500)).all()):
            return None
        dates = _parse(pd.Series(numbers[0].astype(np.int64).astype(str)), _COMPACT[digits])
    return dates if dates.notna().all() else None


def _from_parts(columns: Sequence[Column]) -> pd.Series:
    """What follows the year may be a month, in figures or words, a quarter or a day of the year."""
    values = (column.values for column in columns)
    parts: dict[str, Any] = {"day": 1} | dict(zip(_CALENDAR_PARTS, values, strict=False))
    name = name_key(columns[1].name)
    days: Any = 0
    if parts["month"] is None:
        codes, words = pd.factorize(plain(columns[1].cells))
        parts["month"] = parse_dates("2000 " + as_text(words)).dt.month.to_numpy()[codes]
    elif re.fullmatch(_QUARTER, name):
        parts["month"] = 3 * parts["month"] - 2
    elif re.fullmatch(_DAY_OF_YEAR, name):
        days = np.where(np.isin(parts["month"], range(1, 367)), parts["month"] - 1, np.nan)
        parts |= {"month": 1, "day": 1}
    elif name == "period":  # Figures do not say how long it is.
        parts["month"] = np.nan
    dates = pd.to_datetime(pd.DataFrame(parts), errors="coerce", utc=True)
    return dates + pd.to_timedelta(days, unit="D")


def serial_dates(column: Column) -> pd.Series | None:
    """ISO 8601 text for a spreadsheet's count of days, if the name and the numbers are a date's."""
    name = column.name.casefold()
    is_named = _SERIAL_NAME.search(name)
    if column.values is None or column.strays or not (is_named or name in ("time", "zeit")):
        return None
    days = column.values[~np.isnan(column.values)]
    if not len(days) or days.min() < _SERIAL_DAYS[0] or days.max() > _SERIAL_DAYS[1]:
        return None
    if "dat" not in name:
        # It could be in seconds, but those do not step by a 24th or a 1,440th.
        steps = np.abs(np.diff(days))
        step = np.median(steps[steps > 0]) if steps.any() else 1
        is_whole_seconds = abs(step * DAY - round(step * DAY)) < 0.02 * step * DAY
        if step >= 1 or not is_whole_seconds or np.isclose(step, float(f"{step:.2g}"), 1e-3, 0):
            return None
    # Days are often saved with too few decimals to give more than the second.
    ticks = 1 if len(np.unique(np.rint(days * DAY))) == len(np.unique(days)) else 1000
    milliseconds = np.rint(column.values * DAY * ticks) * (1000 / ticks)
    dates = pd.to_datetime(milliseconds, unit="ms", origin="1899-12-30")
    return as_text(pd.Series(dates.astype(str)).where(dates.notna(), ""))
