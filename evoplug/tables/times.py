"""Finds a table's time column, and reads it as numbers."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.tseries.api import guess_datetime_format

from evoplug.series.spacing import JITTER, WITH_OFFSET, calendar_of, spans_days, usual_step
from evoplug.tables.cells import DATE, as_text, matches, plain
from evoplug.tables.options import TableError
from evoplug.tables.table import Column, Table, name_key

DAY = 86_400.0
_TIME_NAME = re.compile(
    r"(t|time|timestamp|datetime|date|year|month|week|day|hour|seconds|epoch|elapsed|zeit|datum)"
    r"([_ ]?(time|stamp))?([_ /]+(s|ms|us|sec|min|h|utc)|[_ ]?[\[(].*[\])])?"
)
_MOMENT_NAME = re.compile(r"stamp|date|datum|epoch")  # No duration is called so.
_CALENDAR_PART = re.compile(r"month|week|day|hour")
_TEMPERATURE = re.compile(r"t[_ ]?[\[(](°|deg|[ckf][\])]).*")
_YEAR_NOT_FIRST = r"(\d\d?)([-/.])(\d\d?)[-/.](\d{1,4})(.*)"
_ORDERED_SHARE = 0.8  # Of the steps, which leaves room for a logger's glitches.
_EVEN_SHARE = 2 / 3
_RANK_CORRELATION = 0.95  # With the row's number. Two rounds of a cycle reach 0.5.


@dataclass(frozen=True, eq=False)
class Times:
    """When each row of a table was taken: one column, or a date's and a clock's."""

    table: Table
    columns: Sequence[Column]

    @property
    def name(self) -> str:
        return " and ".join(repr(column.name) for column in self.columns)

    @property
    def is_dated(self) -> bool:
        return self.columns[0].kind == "date" or self._compact_dates is not None

    @cached_property
    def values(self) -> NDArray[np.float64]:
        """A numeric column's values, or else seconds (since 1970, for dates). NaN is missing."""
        first, *clocks = self.columns
        if (dates := self._compact_dates) is not None:
            return _seconds(dates)
        if first.kind in ("number", "text"):
            return np.asarray(self.table.numbers([first.name]))[:, 0]
        if first.kind == "date":
            return self._read(first) + sum(map(self._read, clocks))
        seconds = self._read(first)
        known = ~np.isnan(seconds)
        midnights = np.diff(seconds[known], prepend=-np.inf) < -DAY / 2
        seconds[known] += DAY * midnights.cumsum()
        return seconds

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
        if self.is_dated or first.kind == "clock":
            return self.is_dated or self.is_ordered
        if first.strays or not self.runs_once:
            return bool(first.strays)  # Whatever it is, using it is refused.
        steps = np.abs(np.diff(self.values[~np.isnan(self.values)]))
        is_even = (np.abs(steps / usual_step(steps) - 1) <= JITTER).mean() >= _EVEN_SHARE
        return bool(is_even or _MOMENT_NAME.search(first.name.casefold()))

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
        """Numbers such as 20240131, which would jump at the end of each month."""
        values = self.columns[0].values
        if values is None or not re.search("dat|day|month", name_key(self.columns[0].name)):
            return None
        for scale, pattern in ((1e2, "%Y%m"), (1e4, "%Y%m%d")):
            if ((values > 1500 * scale) & (values < 2500 * scale) & (values % 1 == 0)).all():
                dates = pd.to_datetime(
                    pd.Series(values.astype(int).astype(str)),
                    format=pattern,
                    errors="coerce",
                    utc=True,
                )
                return dates if dates.notna().all() else None
        return None

    def _read(self, column: Column) -> NDArray[np.float64]:
        known = ~self.table.missing(column)
        cells = plain(as_text(column.cells[known]))
        if column.kind == "clock":
            parsed = _clock_seconds(cells)
        else:
            parsed = _seconds(_parse_dates(self._year_first(cells, column)))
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
        doubtful = matches(cells, _YEAR_NOT_FIRST)
        if not doubtful.any():
            return cells
        parts = cells[doubtful].str.extract(f"^{_YEAR_NOT_FIRST}")
        first, second = (parts[at].astype(int) for at in (0, 2))
        order = self.table.options.date_order
        if order is None and ((first > 12).any() or (parts[1] == ".").all()):
            order = "dmy"
        elif order is None and ((second > 12).any() or (first == second).all()):
            order = "mdy"
        if order is None:
            raise TableError(
                f"{self.table.source}: {self.describe((first != second).idxmax())} could have its "
                f"day or its month first, and no date in column {column.name!r} shows which. Pass "
                f"--date-order dmy or --date-order mdy."
            )
        year, month, day = (parts[(0, 2, 3)[order.index(letter)]] for letter in "ymd")
        year = year.str.replace(r"^([7-9]\d)$", r"19\1", regex=True)
        year = year.str.replace(r"^(\d\d)$", r"20\1", regex=True)
        rewritten = year + "-" + month.str.zfill(2) + "-" + day.str.zfill(2) + parts[4]
        return cells.where(~doubtful, rewritten)


def find_times(table: Table, name: str | None = None, unlike: Sequence[str] = ()) -> Times | None:
    """The column called `name`; else the first of dates or clock times, or of numbers that are
    named like `year` and behave as a time.

    Columns named in `unlike` are not considered, and the name "none" finds nothing.
    """
    if name is not None and name.lower() == "none":
        return None
    others = table.select(unlike)
    columns = [column for column in table.columns if column not in others]
    clocks = [column for column in columns if column.kind == "clock"]
    if name is not None:
        chosen = [table.column(name)]
    else:
        chosen = [column for column in columns if column.kind == "date"] or clocks
    if not chosen:
        return _numeric_times(table, columns)
    needs_clock = (
        chosen[0].kind == "date" and not chosen[0].cells.str.contains(r"[1-9]\d?:|:0?[1-9]").any()
    )
    return Times(table, [chosen[0], *clocks[: int(needs_clock)]])


def _numeric_times(table: Table, columns: Sequence[Column]) -> Times | None:
    """A certain one; or else one in some disorder, which lags must not be taken across."""
    named = [Times(table, [column]) for column in columns if has_a_times_name(column)]
    if certain := next((times for times in named if times.is_certain), None):
        return certain
    for times in named:
        if _CALENDAR_PART.match(times.columns[0].name.casefold()):
            if times.runs_once and np.diff(times.values).all():
                return times
        elif times.is_ordered or np.count_nonzero(~np.isnan(times.values)) < 2:
            return times
    return None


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


def _parse_dates(cells: pd.Series) -> pd.Series:
    """Offsets are converted to UTC, and times without one are left as they are."""
    cells = cells.where(matches(cells, DATE), "").str.upper()  # pandas would take "now".
    cells = cells.str.replace(r"(:\d\d),(\d)", r"\1.\2", regex=True)
    dates = pd.to_datetime(cells, format="ISO8601", errors="coerce", utc=True)
    if dates.hasnans:
        # Jan-24 is a month of 2024, and the general parser would take it for a day.
        cells = cells.str.replace(r"^([A-Z]{3,9})[- ](\d\d)$", r"1 \1 \2", regex=True)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            for pattern in (guess_datetime_format(cells[dates.isna()].iloc[0]), "mixed"):
                left = cells[dates.isna()]
                dates = dates.fillna(
                    pd.to_datetime(left, format=pattern, errors="coerce", utc=True)
                )
    return dates


def _seconds(dates: pd.Series) -> NDArray[np.float64]:
    naive = dates.dt.tz_localize(None).to_numpy("datetime64[us]")
    return np.asarray((naive - np.datetime64(0, "us")) / np.timedelta64(1, "s"))


def _clock_seconds(cells: pd.Series) -> NDArray[np.float64]:
    parts = cells.str.replace(",", ".").str.extract(
        r"^(\d+)[:.](\d\d)(?:[:.](\d\d(?:\.\d+)?))? ?([ap]m)?$"
    )
    hours, minutes, seconds = (parts[at].astype("float64") for at in range(3))
    half = parts[3].fillna("")
    hours = hours.where(half == "", hours % 12 + 12 * (half == "pm").astype(int))
    return np.array(3600 * hours + 60 * minutes + seconds.fillna(0), np.float64)
