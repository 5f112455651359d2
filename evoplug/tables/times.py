"""Finds a table's time column, and reads it as numbers."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from evoplug.series.spacing import JITTER, WITH_OFFSET, calendar_of, spans_days, usual_step
from evoplug.tables.cells import PERIOD, WEEKDAY, as_text, matches, plain
from evoplug.tables.dates import (
    DAY,
    HOUR,
    LAST_CENTURY,
    clock_seconds,
    dates_in_numbers,
    parse_dates,
    seconds_of,
    with_calendar_parts,
)
from evoplug.tables.options import TableError
from evoplug.tables.table import Column, Table, name_key
from evoplug.tables.units import TIME_UNIT

__all__ = ["DAY", "Times", "as_dates", "find_times", "has_a_times_name", "hints_at_time"]

_TIME_NAME = re.compile(
    r"(t|time|timestamp|datetime|date|year|month|week|day|hour|seconds|epoch|elapsed|zeit|datum)"
    r"([_ ]?(time|stamp|period))?([_ /]+(s|ms|us|sec|min|h|utc)|[_ ]?[\[(].*[\])])?"
)
_TIME_HINT = re.compile(
    rf"time|zeit|temps\b|tiempo|tempo\b|tijd|elapsed|dat(e|um)\b|[\[(]({TIME_UNIT})[\])]$"
    rf"|^(t[_ /,]*)?({TIME_UNIT})$|^x[-_ ]?(value|axis)|^yyyymm"
)
_FRACTION_NAME = re.compile(r"(milli|msec|\bms\b)|fract")
_MOMENT_NAME = re.compile(r"stamp|date|datum|epoch")  # No duration is called so.
_CALENDAR_PART = re.compile(r"month|week|day|hour")
_TEMPERATURE = re.compile(r"t[_ ]?[\[(](°|deg|[ckf][\])]).*")
_YEAR_NOT_FIRST = r"(\d\d?)([-/.])(\d\d?)[-/.](\d{1,4})(.*)"
_ORDERED_SHARE = 0.8  # Of the steps, which leaves room for a logger's glitches.
_FEWEST_STEPS = 20  # For a column to be known as the time by its behaviour alone.
_EVEN_SHARE = 2 / 3
_RANK_CORRELATION = 0.95  # With the row's number. Two rounds of a cycle reach 0.5.


@dataclass(frozen=True, eq=False)
class Times:
    """When each row of a `table` was taken. Its `columns` are one, or a date and time's parts.

    `hours` is the last of them, if that is needed to tell a day's rows apart.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("log.csv").write_text("year,flow\\n2001,1.5\\n2002,2\\n2003,2\\n2005,3\\n2006,4")
    >>> find_times(read_table("log.csv")).values
    array([2001., 2002., 2003., 2005., 2006.])
    """

    table: Table
    columns: Sequence[Column]
    hours: Column | None = None  # The last of the columns, if it tells a day's rows apart.

    @property
    def name(self) -> str:
        return " and ".join(repr(column.name) for column in self.columns)

    @property
    def stamps(self) -> list[Column]:
        """The columns without the `hours`, which may well be an input too."""
        return [column for column in self.columns if column is not self.hours]

    @property
    def is_dated(self) -> bool:
        return self.columns[0].kind == "date" or self._compact_dates is not None

    @cached_property
    def values(self) -> NDArray[np.float64]:
        """A numeric column's values, or else seconds (since 1970, for dates). NaN is missing."""
        first, *others = self.columns
        if (dates := self._compact_dates) is not None:
            seconds = seconds_of(dates)
        elif first.kind in ("number", "text"):
            return self.table.values_of(first)
        else:
            seconds = self._read(first)
        if first.kind == "clock":
            known = ~np.isnan(seconds)
            # Minutes and seconds, as in 59:59.9, start again each hour.
            turn = 3600 if matches(first.cells[known], r" *[0-5]?\d:\d\d[.,]\d+").all() else DAY
            seconds[known] += turn * (np.diff(seconds[known], prepend=-np.inf) < -turn / 2).cumsum()
        for column in others:
            if column.kind == "clock":
                seconds = seconds + self._read(column)
            elif column is self.hours and column.values is not None:
                seconds = seconds + 3600 * column.values
            elif column.values is not None and (name := _FRACTION_NAME.search(column.name.lower())):
                seconds = seconds + column.values / (1000 if name[1] else 1)
        return seconds

    @property
    def rises(self) -> bool:
        """Whether nearly every row is later than the one before."""
        steps = np.diff(self.values[~np.isnan(self.values)])
        return bool(len(steps) and (steps > 0).mean() > _ORDERED_SHARE)

    @property
    def is_newest_first(self) -> bool:
        return self.is_dated and bool(
            (np.diff(self.values) < 0).sum() > _ORDERED_SHARE * len(self.table)
        )

    @property
    def is_even(self) -> bool:
        steps = np.abs(np.diff(self.values[~np.isnan(self.values)]))
        return bool((np.abs(steps / usual_step(steps) - 1) <= JITTER).mean() >= _EVEN_SHARE)

    @property
    def is_ordered(self) -> bool:
        """Whether the rows mostly follow it, as they would not follow a curing time."""
        steps = np.diff(self.values)
        forward = (steps > 0).sum()
        backward = (steps < 0).sum()
        return bool(max(forward, backward) > _ORDERED_SHARE * (forward + backward))

    @property
    def runs_once(self) -> bool:
        """Whether it goes one way through the table, and not round and round as an hour does."""
        ranks = pd.Series(self.values).dropna().rank().to_numpy()
        if not self.is_ordered:
            return False
        return bool(abs(np.corrcoef(ranks, np.arange(len(ranks)))[0, 1]) > _RANK_CORRELATION)

    @property
    def is_certain(self) -> bool:
        """Whether it can only be when the rows were taken, and no quantity that was varied.

        Numbers must run once through the table, and in even steps unless they are named as dates.
        """
        first = self.columns[0]
        if self.table.is_pivoted and first is self.table.columns[0]:
            return True
        if first.kind == "number" and len(self.stamps) > 1 and self.stamps[-1].kind != "clock":
            return False  # Outside a series, the month and the hour are inputs.
        if self.is_dated or first.kind == "clock":
            return self.is_dated or self.is_ordered
        if first.strays or not self.runs_once:
            return bool(first.strays)  # Whatever it is, using it is refused.
        if not has_a_times_name(first):
            # Beside one other column, it is what that was measured against.
            numeric = [c for c in self.table.columns if c.values is not None and _varies(c)]
            return len(numeric) > 2 and hints_at_time(first) and self.is_even
        return bool(self.is_even or _MOMENT_NAME.search(first.name.casefold()))

    @cached_property
    def local_dates(self) -> pd.DatetimeIndex:
        """Dated times without their offsets, since in UTC a Monday may begin on Sunday."""
        *others, last = self.columns
        seconds = self.values
        if last.kind == "date":
            bare = replace(last, cells=last.cells.str.replace(WITH_OFFSET, r"\1", regex=True))
            seconds = Times(self.table, [*others, bare]).values
        return pd.DatetimeIndex(as_dates(seconds))

    def calendar(self, step: float) -> Any:
        """The pandas offset that dates a day or more apart follow, or None."""
        if not self.is_dated or not spans_days(step / DAY):
            return None
        # One date cannot show that a step of days keeps its time of day.
        if len(self.table) == 1 and step < 28 * DAY:
            return None
        return calendar_of(self.local_dates, step / DAY)

    def has_offset(self, row: int) -> bool:
        return bool(re.search(WITH_OFFSET, str(self.columns[-1].cells.iloc[row])))

    def describe(self, row: int) -> str:
        shown = " ".join(str(column.cells.iloc[row]).strip() for column in self.columns)
        return f"{shown!r} on line {self.table.lines[row]}"

    @cached_property
    def _compact_dates(self) -> pd.Series | None:
        return dates_in_numbers(self.stamps)

    def _read(self, column: Column) -> NDArray[np.float64]:
        known = ~self.table.missing(column)
        cells = plain(as_text(column.cells[known]))
        if column.kind == "clock":
            parsed = clock_seconds(cells)
        else:
            if matches(cells[:1], PERIOD).any():
                cells = cells.str.replace(f"^{PERIOD}$", r"\1", regex=True)
            parsed = seconds_of(parse_dates(self._year_first(cells, column)))
        if np.isnan(parsed).any():
            row = np.flatnonzero(known)[np.isnan(parsed).argmax()]
            raise TableError(
                f"{self.table.source}: {self.describe(row)} is not a time like the others in "
                f"column {column.name!r}. Correct it."
            )
        seconds = np.full(len(known), np.nan)
        seconds[known] = parsed
        return seconds

    def _year_first(self, cells: pd.Series, column: Column) -> pd.Series:
        """Rewrite dates such as 31/01/2024, in the one order of day and month that fits them."""
        cells = cells.str.replace(f"^{WEEKDAY}", "", regex=True)
        doubtful = matches(cells, _YEAR_NOT_FIRST)
        if not doubtful.any():
            return cells
        parts = cells[doubtful].str.extract(f"^{_YEAR_NOT_FIRST}")
        first, second = (parts[at].astype(int) for at in (0, 2))
        order = self.table.options.date_order or _stated_order(f"{column.name} {column.unit}")
        if order is None and ((first > 12).any() or (parts[1] == ".").all()):
            order = "dmy"
        elif order is None and ((second > 12).any() or (first == second).all()):
            order = "mdy"
        elif order is None and parts[3].nunique() > 1:  # The first of each month, over years.
            counts = first.nunique(), second.nunique()
            order = {(1, 12): "dmy", (12, 1): "mdy"}.get(counts)
        if order is None:
            raise TableError(
                f"{self.table.source}: {self.describe((first != second).idxmax())} could have its "
                f"day or its month first, and no date in column {column.name!r} shows which. Pass "
                f"--date-order dmy or --date-order mdy."
            )
        year, month, day = (parts[(0, 2, 3)[order.index(letter)]] for letter in "ymd")
        year = year.str.replace(f"^({LAST_CENTURY})$", r"19\1", regex=True)
        year = year.str.replace(r"^(\d\d)$", r"20\1", regex=True)
        rewritten = year + "-" + month.str.zfill(2) + "-" + day.str.zfill(2) + parts[4]
        return cells.where(~doubtful, rewritten)


def _stated_order(heading: str) -> str | None:
    """The order that a heading such as Date (MM/DD/YYYY) gives."""
    found = re.search(r"\b([dmy])\1*[-/.]([dmy])\2*[-/.]([dmy])\3*\b", heading.lower())
    return "".join(found.groups()) if found and len(set(found.groups())) == 3 else None


def find_times(table: Table, name: str | None = None, unlike: Sequence[str] = ()) -> Times | None:
    """The column of a `table` called `name`, or else the one that behaves as the time.

    Dates and clock times come first, then numbers with a time's name or unit, then a first column
    that rises evenly. Columns in `unlike` are not considered, and the name "none" finds nothing.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("log.csv").write_text("year,flow\\n2001,1.5\\n2002,2\\n2003,2\\n2005,3\\n2006,4")
    >>> [column.name for column in find_times(read_table("log.csv")).columns]
    ['year']
    """
    if name is not None and name.lower() == "none":
        return None
    others = table.select(unlike)
    columns = [column for column in table.columns if column not in others]
    if name is not None:
        return _completed(table, table.column(name), columns)
    written = [c for kind in ("date", "clock") for c in columns if c.kind == kind]
    stamps = [_completed(table, column, columns) for column in written]
    stamps = [times for times in stamps if len(table) == 1 or any(map(_varies, times.columns))]
    if not stamps:
        return next(_numeric_times(table, columns), None)
    try:
        if stamps[0].rises:
            return stamps[0]
        # Stamps may be too coarse to tell rows apart, or be of something else, such as a birth.
        rivals = [times for times in stamps[1:] if times.columns[0] not in stamps[0].columns]
        if stamps[0].is_ordered:
            rivals += [t for t in _numeric_times(table, columns) if hints_at_time(t.columns[0])]
        return next((times for times in rivals if times.rises and times.runs_once), stamps[0])
    except TableError:  # It is raised again if the times are needed.
        return stamps[0]


def _completed(table: Table, first: Column, columns: Sequence[Column]) -> Times:
    """With the columns that hold the rest of its time: a month, a clock, or parts of a second."""
    parts = with_calendar_parts(first, columns)
    is_day = first.kind == "date" and not first.cells.str.contains(r"[1-9]\d?:|:0?[1-9]").any()
    if is_day or (first.kind == "number" and dates_in_numbers(parts) is not None):
        parts += [column for column in columns if column.kind == "clock"][:1]
        hours = next(filter(_holds_hours, columns), None)
        if hours and len(parts) == 1 and first.cells.duplicated().any():
            return Times(table, [first, hours], hours)
    at = table.columns.index(parts[-1]) + 1
    if parts[-1].kind in ("date", "clock") and at < len(table.columns):
        after = table.columns[at]
        name = _FRACTION_NAME.search(after.name.lower())
        if name and after in columns and after.values is not None and _varies(after):
            is_fraction = ((after.values >= 0) & (after.values < (1000 if name[1] else 1))).all()
            # Not a delay in ms, which may stand there too: it must tell equal stamps apart.
            is_named = (
                len(re.findall(r"(?i)[a-z]+", after.name)) == 1 or "time" in after.name.lower()
            )
            if is_fraction and is_named and parts[-1].cells.duplicated().any():
                parts.append(after)
    return Times(table, parts)


def _holds_hours(column: Column) -> bool:
    is_named = re.fullmatch(HOUR, name_key(column.name))
    return bool(is_named and column.values is not None and np.isin(column.values, range(25)).all())


def _numeric_times(table: Table, columns: Sequence[Column]) -> Iterator[Times]:
    """The likeliest first. One in some disorder counts, since lags must not be taken across it."""
    firsts = [c for c in columns if has_a_times_name(c) or with_calendar_parts(c, columns)[1:]]
    for times in (_completed(table, column, columns) for column in firsts):
        if len(times.columns) > 1 and (times.rises or times.is_newest_first):
            yield times
    named = [Times(table, [column]) for column in firsts if has_a_times_name(column)]
    yield from (times for times in named if times.is_certain)
    for times in named:
        if _CALENDAR_PART.match(times.columns[0].name.casefold()):
            if times.runs_once and np.diff(times.values).all():
                yield times
        elif times.is_ordered or np.count_nonzero(~np.isnan(times.values)) < 2:
            yield times
    if len(table) <= _FEWEST_STEPS:
        return
    numeric = [column for column in columns if column.values is not None and not column.strays]
    hinted = [_completed(table, column, columns) for column in numeric if hints_at_time(column)]
    yield from (t for t in hinted if (t.rises or t.is_newest_first) and t.runs_once)
    # Settings may stand beside the first rows.
    first = next((c for c in table.columns if table.missing(c).mean() < 0.5), None)
    if first is not None and first in numeric and len(table.columns) > 1:
        times = _completed(table, first, columns)
        if (np.diff(times.values) > 0).all() and times.is_even:
            yield times


def _varies(column: Column) -> bool:
    if column.values is not None:
        return bool(np.fmin.reduce(column.values) < np.fmax.reduce(column.values))
    filled = column.cells[column.cells != ""]
    return bool(len(filled) and (filled != filled.iloc[0]).any())


def hints_at_time(column: Column) -> bool:
    has_unit = re.fullmatch(TIME_UNIT, column.unit.strip("[]() ").lower())
    return bool(has_unit or _TIME_HINT.search(column.name.casefold()))


def as_dates(seconds: NDArray[np.float64]) -> NDArray[np.datetime64]:
    return np.rint(1000 * seconds).astype("M8[ms]")


def has_a_times_name(column: Column) -> bool:
    key = column.name.casefold()
    if column.values is None or not _TIME_NAME.fullmatch(key) or _TEMPERATURE.fullmatch(key):
        return False
    # T alone is as often a temperature.
    return key != "t" or bool(
        (np.diff(column.values) > 0).mean() > 0.99 if len(column.values) > 1 else False
    )
