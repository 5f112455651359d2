"""Splits a table where its sampling breaks, so that no lag reaches across a break."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from evoplug.series.gaps import find_gaps, stretches_from
from evoplug.series.spacing import JITTER, Sampling, usual_step
from evoplug.tables.layout import list_lines
from evoplug.tables.options import TableError
from evoplug.tables.table import Table
from evoplug.tables.times import Times

_DRIFT = 0.1
_DRIFT_STEPS = 16
_MOST_BREAKS = 1 / 3
_HOUR = 3600.0
_CURE = "or pass --time none to take the rows as evenly spaced"


class Stretches(NamedTuple):
    """Runs of evenly spaced `rows`, and the `step` in the unit of `Times.values`."""

    rows: list[slice]
    step: float | None
    notes: list[str]


def even_stretches(table: Table, times: Times | None, group: str | None = None) -> Stretches:
    """Cut at each skip, missing time or change of the clocks. Disorder is refused.

    With no `times` the rows count as even, but a blank row among them is a gap. Each value of
    the column `group` is a recording of its own, whose times may start again.
    """
    step = None
    breaks = table.skips_lines
    between_groups = np.zeros_like(breaks) if group is None else _group_ends(table, group)
    if times is not None and len(table) > 1:
        step, breaks = _breaks(times, between_groups)
    rows = stretches_from([0, *(np.flatnonzero(breaks | between_groups) + 1).tolist()], len(table))
    starts = np.flatnonzero(breaks & ~between_groups) + 1
    note = f"The sampling breaks before {list_lines(table.lines[starts])}. No lag crosses a break."
    return Stretches(rows, step, [note] if len(starts) else [])


def joined_stretches(
    tables: Sequence[Table],
    times: Sequence[Times | None],
    step: float | None = None,
    group: str | None = None,
) -> Stretches:
    """The stretches of tables laid end to end, which must have one sampling interval.

    `step` is that interval, if it is known already.
    """
    rows = []
    notes = []
    offset = 0
    for table, clock in zip(tables, times, strict=True):
        own = even_stretches(table, clock, group)
        if step and own.step and not is_same_step(own.step, step, len(table)):
            raise TableError(
                f"{table.source} has a time step of {own.step:g}, but the model's is {step:g}, "
                f"so its lags would mean other times. Resample the table or, if only the time's "
                f"unit differs, pass --time none."
            )
        rows += [slice(offset + stretch.start, offset + stretch.stop) for stretch in own.rows]
        notes += [f"{table.source}: {remark}" for remark in own.notes]
        step = step or own.step
        offset = offset + len(table)
    return Stretches(rows, step, notes)


def sampling_of(times: Times | None, step: float | None) -> Sampling | None:
    if times is None or not step:
        return None
    in_seconds = times.is_dated or times.columns[0].kind == "clock"
    return Sampling.of(step, in_seconds, times.calendar(step))


def is_same_step(step: float, other: float, n_rows: int) -> bool:
    """Whether a table of `n_rows` with this `step` may be sampled at the `other` one."""
    return abs(step / other - 1) <= max(_DRIFT, JITTER / (n_rows - 1))


def _group_ends(table: Table, group: str) -> NDArray[np.bool_]:
    steps = np.diff(pd.factorize(table.labels(group))[0])
    if (steps < 0).any():
        raise TableError(
            f"{table.source}: line {table.lines[(steps < 0).argmax() + 1]} goes back to an earlier "
            f"{group!r}. In a series each group is one recording, so sort the rows by it."
        )
    return np.asarray(steps > 0)


def _breaks(times: Times, between_groups: NDArray[np.bool_]) -> tuple[float, NDArray[np.bool_]]:
    steps = np.diff(times.values)
    step = usual_step(steps[~between_groups])
    _require_order(times, step, between_groups)
    if not step:
        raise TableError(f"{times.table.source}: {times.name} has too few times. Fill it, {_CURE}.")
    calendar = times.calendar(step)
    dates = times.local_dates if calendar else None
    steps, step, breaks = find_gaps(steps, dates, calendar, between_groups)
    row = _first_uneven_step(np.where(between_groups, 1, steps / step), breaks & ~between_groups)
    if row is not None:
        raise TableError(
            f"{times.table.source}: {times.name} is not evenly spaced, as from "
            f"{times.describe(row)} to {times.describe(row + 1)}. Lags need one sampling "
            f"interval: resample the table, {_CURE}."
        )
    return step, breaks


def _first_uneven_step(ratios: NDArray[np.float64], breaks: NDArray[np.bool_]) -> int | None:
    if breaks.sum() > max(1, _MOST_BREAKS * len(breaks)):
        return int(breaks.argmax())
    if len(ratios) >= _DRIFT_STEPS:
        # Jitter averages out, and a slightly different rate does not.
        rates = sliding_window_view(np.where(breaks, 1, ratios), _DRIFT_STEPS).mean(axis=1)
        if (drifts := np.abs(rates - 1) > _DRIFT).any():
            return int(drifts.argmax()) + _DRIFT_STEPS - 1
    return None


def _require_order(times: Times, step: float, between_groups: NDArray[np.bool_]) -> None:
    known = np.flatnonzero(~np.isnan(times.values))
    values = times.values[known]
    steps = np.diff(values)
    is_within_group = np.diff(np.append(0, between_groups.cumsum())[known]) == 0
    disordered = np.flatnonzero((steps <= 0) & is_within_group)
    if times.is_dated:
        clocks_go_back = np.abs(steps[disordered] + _HOUR - step) <= JITTER * step
        disordered = disordered[~(clocks_go_back & _is_change_night(values[disordered + 1]))]
    if len(disordered):
        at = disordered[0]
        raise TableError(
            f"{times.table.source}: {times.name} {'runs backwards' if steps[at] else 'repeats'} "
            f"from {times.describe(known[at])} to {times.describe(known[at + 1])}. Sort the rows "
            f"and drop repeats, give each recording as its own file or --group, {_CURE}."
        )


def _is_change_night(seconds: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Whether local clocks could go back then: early on an autumn Sunday, north or south."""
    when = pd.to_datetime(seconds, unit="s")
    return np.asarray(
        (when.day_of_week == 6) & (when.hour < 4) & when.month.isin([3, 4, 9, 10, 11])
    )
