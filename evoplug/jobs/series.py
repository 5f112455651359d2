"""A series as a `Narx` is given it, and that model's answers lined up with its rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from evoplug.narx import DivergenceError
from evoplug.numerics.arrays import Floats
from evoplug.tables import Table, TableError, Times, even_stretches
from evoplug.tables.sampling import is_same_step


@dataclass(frozen=True, eq=False)
class Series:
    """Signals, of which only the rows in `stretches` are in use. No lag leaves its stretch."""

    inputs: pd.DataFrame
    target: pd.Series
    stretches: Sequence[slice]

    def recordings(self) -> tuple[list[Any], list[Any] | None]:
        """`y` and `u`. Only the first is pandas, which names the signals but is slow to slice."""
        y, u = (
            [each.iloc[self.stretches[0]], *map(each.to_numpy().__getitem__, self.stretches[1:])]
            for each in (self.target, self.inputs)
        )
        return y, u if len(self.inputs.columns) else None

    def within(self, rows: NDArray[np.bool_], history: int = 0) -> "Series":
        """Each stretch from its first to its last of `rows`, after `history` rows to start on."""
        kept = []
        for stretch in self.stretches:
            if len(found := np.flatnonzero(rows[stretch]) + stretch.start):
                kept.append(slice(max(found[0] - history, stretch.start), found[-1] + 1))
        return replace(self, stretches=kept)

    @property
    def in_use(self) -> NDArray[np.bool_]:
        rows = np.zeros(len(self.target), bool)
        for stretch in self.stretches:
            rows[stretch] = True
        return rows


def joined_stretches(
    tables: Sequence[Table], times: Sequence[Times | None], step: float | None = None
) -> tuple[list[slice], float | None, list[str]]:
    """The stretches of tables laid end to end, their one sampling interval, and notes.

    `step` is the interval that they must have, if it is known already.
    """
    stretches = []
    notes = []
    offset = 0
    for table, clock in zip(tables, times, strict=True):
        found = even_stretches(table, clock)
        if step and found.step and not is_same_step(found.step, step, len(table)):
            raise TableError(
                f"{table.source} has a time step of {found.step:g}, but the model's is {step:g}, "
                f"so its lags would mean other times. Resample the table or, if only the time's "
                f"unit differs, pass --time none."
            )
        stretches += [slice(offset + rows.start, offset + rows.stop) for rows in found.rows]
        notes += [f"{table.source}: {remark}" for remark in found.notes]
        step = step or found.step
        offset = offset + len(table)
    return stretches, step, notes


def predict_ahead(model: Any, series: Series, steps: int, coverage: float | None) -> Floats:
    """Each row's prediction from `steps` rows before and, with `coverage`, its interval's ends."""
    y, u = series.recordings()
    rows = series.in_use
    found = np.full((len(rows), 3), np.nan)
    try:
        found[rows, 0] = np.concatenate(model.predict(y, u, steps))
    except DivergenceError as error:
        raise DivergenceError(int(np.flatnonzero(rows)[error.step])) from None
    if coverage is not None:
        found[rows, 1:] = np.concatenate(model.predict_interval(y, u, steps, coverage))
    return found


def run_freely(model: Any, series: Series, coverage: float | None) -> Floats:
    """As `predict_ahead`, from the start of each of `free_runs`, whose own rows are left NaN.

    In both, a `DivergenceError` has the row as its step.
    """
    y = series.target.to_numpy()
    u = series.inputs.to_numpy()
    found = np.full((len(y), 3), np.nan)
    history = model.history_
    for run in free_runs(series, history):
        rows = slice(run.start + history, run.stop)
        start = y[run.start : rows.start]
        length = rows.stop - rows.start
        try:
            if u.size:
                found[rows, 0] = model.simulate(start, u[run])[history:]
                if coverage is not None:
                    found[rows, 1:] = model.simulate_interval(start, u[run], coverage)[history:]
            else:
                found[rows, 0] = model.forecast(start, length)
                if coverage is not None:
                    found[rows, 1:] = model.forecast_interval(start, length, coverage=coverage)
        except DivergenceError as error:
            step_zero = run.start if u.size else rows.start - 1
            raise DivergenceError(step_zero + error.step) from None
    return found


def free_runs(series: Series, history: int) -> Iterator[slice]:
    """Rows with no break and no missing input, of which the first `history` are measured."""
    blocked = series.inputs.isna().any(axis=1).to_numpy()
    gaps_before = np.append(0, series.target.isna().to_numpy().cumsum())
    can_start = gaps_before[history:] == gaps_before[: max(len(gaps_before) - history, 0)]
    for stretch in series.stretches:
        edges = np.flatnonzero(np.diff(blocked[stretch], prepend=True, append=True))
        for first, stop in (edges + stretch.start).reshape(-1, 2).tolist():
            if (starts := can_start[first : max(stop - history, 0)]).any():
                yield slice(first + int(starts.argmax()), stop)
