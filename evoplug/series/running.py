"""Runs any dynamic model over a series with gaps, and lines its answers up with the rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from evoplug.models import DivergenceError, DynamicModel, HasDynamicIntervals, supports
from evoplug.numerics.arrays import Bools, Floats
from evoplug.series.gaps import free_runs, stretches_from
from evoplug.series.records import IN_STEPS, SAMPLING, Record
from evoplug.series.spacing import Sampling


@dataclass(frozen=True, eq=False)
class Series:
    """Rows x signals, of which only the rows in `stretches` are in use. No lag leaves a stretch.

    Rows that a model must put on its grid have `times`, in that grid's steps.
    """

    outputs: Floats
    inputs: Floats
    stretches: Sequence[slice]
    times: Floats | None = None

    @classmethod
    def of_record(cls, record: Record) -> "Series":
        outputs, inputs = np.hsplit(record.values, [record.n_outputs])
        starts = np.flatnonzero(record.ages == 0).tolist()
        return cls(outputs, inputs, stretches_from(starts, len(outputs)), record.times)

    @classmethod
    def of_columns(
        cls, target: pd.Series, inputs: pd.DataFrame, stretches: Sequence[slice]
    ) -> "Series":
        return cls(target.to_numpy(np.float64)[:, None], inputs.to_numpy(np.float64), stretches)

    def y(self, rows: slice) -> Any:
        """As a model is given them, so that a single output has no axis of its own."""
        values = self.outputs[rows, 0] if self.outputs.shape[1] == 1 else self.outputs[rows]
        if self.times is None:
            return values
        return (pd.Series if values.ndim == 1 else pd.DataFrame)(values, self.index(rows))

    def u(self, rows: slice) -> Any:
        """None if there is no input, unless a table without columns must carry the times."""
        if self.times is not None:
            return pd.DataFrame(self.inputs[rows], self.index(rows))
        return self.inputs[rows] if self.inputs.shape[1] else None

    def index(self, rows: slice) -> pd.Index | None:
        return None if self.times is None else pd.Index(self.times[rows], name=IN_STEPS)

    def recordings(self) -> tuple[list[Any], list[Any] | None]:
        """`y` and `u`, with a recording for each stretch."""
        u = list(map(self.u, self.stretches)) if self.inputs.shape[1] else None
        return list(map(self.y, self.stretches)), u

    def named_recordings(
        self, outputs: Sequence[str], inputs: Sequence[str], sampling: Sampling | None
    ) -> tuple[list[Any], list[Any] | None]:
        """To fit on. Only the first is pandas, which says what they are but is slow to slice."""
        y, u = self.recordings()
        y[0] = pd.DataFrame(y[0]).set_axis(outputs, axis=1).squeeze(axis=1)
        y[0].attrs[SAMPLING] = sampling
        if u is not None:
            u[0] = pd.DataFrame(u[0]).set_axis(inputs, axis=1)
        return y, u

    def within(self, rows: Bools, history: int = 0) -> "Series":
        """Each stretch from its first to its last of `rows`, after `history` rows to start on."""
        kept = []
        for stretch in self.stretches:
            if len(inside := np.flatnonzero(rows[stretch]) + stretch.start):
                kept.append(slice(max(inside[0] - history, stretch.start), inside[-1] + 1))
        return replace(self, stretches=kept)

    def free_runs(self, history: int) -> list[slice]:
        if self.times is None:
            return list(free_runs(self.outputs, self.inputs, self.stretches, history))
        # On a grid, an output need not be measured in every row that starts a run.
        soon = pd.DataFrame(self.outputs).bfill(limit=history - 1) if history > 1 else self.outputs
        is_blank = np.isnan(self.outputs).all(axis=1, keepdims=True)
        runs = free_runs(np.where(is_blank, np.nan, soon), self.inputs, self.stretches, 1)
        return [run for run in runs if run.stop - run.start > history]

    @property
    def in_use(self) -> Bools:
        rows = np.zeros(len(self.outputs), bool)
        for stretch in self.stretches:
            rows[stretch] = True
        return rows


class Predictions(NamedTuple):
    """Rows x outputs, NaN where there is none, and perhaps intervals as rows x outputs x 2."""

    values: Floats
    intervals: Floats | None


def predict_ahead(
    model: DynamicModel, series: Series, steps: int, coverage: float | None = None
) -> Predictions:
    """Each row from `steps` rows before it. A `DivergenceError` has the row as its step.

    There are intervals if `coverage` is given, and the model has them.
    """
    rows = series.in_use
    values = np.full(series.outputs.shape, np.nan)
    if not rows.any():
        return Predictions(values, None)
    y, u = series.recordings()
    try:
        values[rows] = np.concatenate(model.predict(y, u, steps)).reshape(rows.sum(), -1)
    except DivergenceError as error:
        raise DivergenceError(int(np.flatnonzero(rows)[error.step])) from None
    if coverage is None or not supports(model, HasDynamicIntervals):
        return Predictions(values, None)
    intervals = np.full((*values.shape, 2), np.nan)
    ends = np.concatenate(model.predict_interval(y, u, steps, coverage))
    intervals[rows] = ends.reshape(rows.sum(), -1, 2)
    return Predictions(values, intervals)


def run_freely(model: DynamicModel, series: Series, coverage: float | None = None) -> Predictions:
    """As `predict_ahead`, from the start of each free run, whose own rows are left NaN."""
    history = model.history_
    values = np.full(series.outputs.shape, np.nan)
    bounded = model if coverage is not None and supports(model, HasDynamicIntervals) else None
    intervals = np.full((*values.shape, 0 if bounded is None else 2), np.nan)
    for run in series.free_runs(history):
        rows = slice(run.start + history, run.stop)
        length = rows.stop - rows.start
        start = series.y(slice(run.start, rows.start))
        u = series.u(run)
        try:
            path = model.forecast(start, length) if u is None else model.simulate(start, u)
        except DivergenceError as error:
            step_zero = rows.start - 1 if u is None else run.start
            raise DivergenceError(step_zero + error.step) from None
        values[rows] = np.asarray(path)[-length:].reshape(length, -1)
        require_finite(values[rows], rows.start)
        if bounded is not None and coverage is not None:
            if u is None:
                ends = bounded.forecast_interval(start, length, coverage=coverage)
            else:
                ends = bounded.simulate_interval(start, u, coverage)
            intervals[rows] = np.reshape(ends[-length:], (length, -1, 2))
    return Predictions(values, None if bounded is None else intervals)


def require_finite(path: Floats, first_step: int) -> None:
    """Raise for a model that marks its divergence only with values that are not finite."""
    is_finite = np.isfinite(path).reshape(len(path), -1).all(axis=1)
    if not is_finite.all():
        raise DivergenceError(first_step + int(is_finite.argmin()))
