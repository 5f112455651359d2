"""A table's sampling: where it breaks, whether it needs an even grid, and how it goes on."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from evoplug.numerics.arrays import Bools, Floats
from evoplug.series.gaps import are_too_many, find_gaps, stretches_from
from evoplug.series.signals.timing import is_same_step, judged, timeline
from evoplug.series.spacing import JITTER, Sampling, dates_after, usual_step
from evoplug.tables.layout import list_lines
from evoplug.tables.options import TableError
from evoplug.tables.table import Table
from evoplug.tables.times import Times, as_dates

_HOUR = 3600.0
_CURE = "or pass --time none to take the rows as evenly spaced"


class Stretches(NamedTuple):
    """Unbroken runs of `rows`, the `step` in the unit of `Times.values`, and `notes` for the user.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("log.csv").write_text("year,flow\\n2001,1.5\\n2002,2\\n2003,2\\n2005,3\\n2006,4")
    >>> table = read_table("log.csv")
    >>> even_stretches(table, find_times(table)).step
    1.0
    """

    rows: list[slice]
    step: float | None
    notes: list[str]


class Sampled(NamedTuple):
    """Unbroken runs of `rows`. If they need a grid, `times` has each row's in the grid's steps."""

    rows: list[slice]
    sampling: Sampling | None
    times: Floats | None
    notes: list[str]


def even_stretches(table: Table, times: Times | None, group: str | None = None) -> Stretches:
    """Cut a `table` at each gap, missing time or change of the clocks. Disorder is refused.

    With no `times` the rows count as even, but a blank row among them is a gap. Each value of the
    column `group` is a recording of its own, whose times may start again.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("log.csv").write_text("year,flow\\n2001,1.5\\n2002,2\\n2003,2\\n2005,3\\n2006,4")
    >>> table = read_table("log.csv")
    >>> even_stretches(table, find_times(table)).rows  # 2004 is missing.
    [slice(0, 3, None), slice(3, 5, None)]
    """
    rows, sampling, _, notes = sampled([table], [times], np.ones((len(table), 1), bool), group)
    notes = [note.removeprefix(f"{table.source}: ") for note in notes]
    if sampling and not sampling.is_even:
        notes.insert(0, "The times are uneven, so a dynamic model puts them on an even grid.")
    return Stretches(rows, sampling.step if sampling else None, notes)


def sampled(
    tables: Sequence[Table], clocks: Sequence[Times | None], measured: Bools,
    group: str | None = None, grid: Sampling | None = None, keeps_skips: bool = False,
) -> Sampled:  # fmt: skip
    """The rows of tables laid end to end, for a model whose `grid` may be known already.

    `measured` is rows x targets. Even tables must have one sampling interval, and the grid's.
    `keeps_skips` is as for `timeline`.
    """
    ends = [_group_ends(table, group) for table in tables]
    read = list(map(_steps, tables, clocks, ends))
    steps = np.concatenate([np.append(own, np.nan) for own, _ in read])[:-1]
    own = None
    if known := [usual for _, usual in read if usual]:
        _require_one_step(tables, read, grid)
        own = judged(steps, measured, known[0])
    if own is None:
        opens, times = np.append(True, np.isnan(steps)), None
    else:
        opens, times = timeline(steps, own, grid or own, keeps_skips)
    notes = []
    first = 0
    for table, own_ends in zip(tables, ends, strict=True):
        breaks = opens[first + 1 : first + len(table)] & ~own_ends
        first += len(table)
        if len(lines := table.lines[1:][breaks]):
            where = list_lines(lines)
            notes.append(
                f"{table.source}: The sampling breaks before {where}. No lag crosses a break."
            )
    if own and grid and times is not None and not (own.is_even and grid.is_even):
        notes.append(f"Rows that are about {own} apart were put on the model's grid of {grid}.")
    rows = stretches_from(np.flatnonzero(opens).tolist(), len(opens))
    return Sampled(rows, grid or own, times, notes)


def require_even(times: Times | None, sampling: Sampling | None) -> None:
    """For a model that cannot put its rows on a grid."""
    if times is not None and sampling is not None and not sampling.is_even:
        raise TableError(
            f"{times.table.source}: {times.name} is not evenly spaced, and this kind of model "
            f"needs one sampling interval. Use --dynamic, resample the table, {_CURE}."
        )


def _require_one_step(
    tables: Sequence[Table], read: Sequence[tuple[Floats, Sampling | None]], grid: Sampling | None
) -> None:
    for table, (steps, usual) in zip(tables, read, strict=True):
        if usual is None or not judged(steps, np.ones((len(table), 1), bool), usual).is_even:
            continue
        grid = grid or usual
        if grid.is_even and not is_same_step(usual.step, grid.step, len(table)):
            raise TableError(
                f"{table.source} has a time step of {usual.step:g}, but the model's is "
                f"{grid.step:g}, so its lags would mean other times. Resample the table or, if "
                f"only the time's unit differs, pass --time none."
            )


def _group_ends(table: Table, group: str | None) -> NDArray[np.bool_]:
    if group is None:
        return np.zeros(len(table) - 1, bool)
    steps = np.diff(pd.factorize(table.labels(group))[0])
    if (steps < 0).any():
        raise TableError(
            f"{table.source}: line {table.lines[(steps < 0).argmax() + 1]} goes back to an earlier "
            f"{group!r}. In a series each group is one recording, so sort the rows by it."
        )
    return np.asarray(steps > 0)


def _steps(table: Table, times: Times | None, ends: Bools) -> tuple[Floats, Sampling | None]:
    """From each row to the next, with NaN where that is unknown; and the usual one."""
    if times is None or len(table) < 2:
        return np.where(table.skips_lines | ends, np.nan, 1.0), None
    steps = np.diff(times.values)
    step = usual_step(steps[~ends])
    changes = _clock_changes(times, step, ends)
    if not step:
        raise TableError(f"{table.source}: {times.name} has too few times. Fill it, {_CURE}.")
    calendar = times.calendar(step)
    dates = times.local_dates if calendar else None
    steps, step, _ = find_gaps(steps, dates, calendar, ends)
    in_seconds = times.is_dated or times.columns[0].kind == "clock"
    return np.where(ends | changes, np.nan, steps), Sampling.of(step, in_seconds, calendar)


def _clock_changes(times: Times, step: float, between_groups: Bools) -> Bools:
    """The steps at which the clocks go back. Any other disorder is refused, but a few repeats."""
    changes = np.zeros(len(between_groups), bool)
    known = np.flatnonzero(~np.isnan(times.values))
    values = times.values[known]
    steps = np.diff(values)
    is_within_group = np.diff(np.append(0, between_groups.cumsum())[known]) == 0
    disordered = np.flatnonzero((steps <= 0) & is_within_group)
    if times.is_dated:
        clocks_go_back = np.abs(steps[disordered] + _HOUR - step) <= JITTER * step
        clocks_go_back &= _is_change_night(values[disordered + 1])
        changes[known[disordered[clocks_go_back]]] = True
        disordered = disordered[~clocks_go_back]
    if not are_too_many(steps == 0):
        disordered = disordered[steps[disordered] < 0]
    if len(disordered):
        at = disordered[0]
        raise TableError(
            f"{times.table.source}: {times.name} {'runs backwards' if steps[at] else 'repeats'} "
            f"from {times.describe(known[at])} to {times.describe(known[at + 1])}. Sort the rows "
            f"and drop repeats, give each recording as its own file or --group, {_CURE}."
        )
    return changes


def _is_change_night(seconds: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Whether local clocks could go back then: early on an autumn Sunday, north or south."""
    when = pd.to_datetime(seconds, unit="s")
    return np.asarray(
        (when.day_of_week == 6) & (when.hour < 4) & when.month.isin([3, 4, 9, 10, 11])
    )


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
