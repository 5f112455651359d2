"""A dynamic model's predictions, free run and forecast for a table, as named columns."""

import math
import warnings
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from evoplug.categories import CategoryWarning, Level
from evoplug.errors import require_between, require_count
from evoplug.jobs.card import ModelCard, is_far
from evoplug.jobs.categories import read_columns
from evoplug.jobs.flagged import without_flags
from evoplug.jobs.lagging import signal_lags
from evoplug.jobs.prediction import (
    Answer,
    Columns,
    flag_far,
    flag_unseen,
    row_labels,
    time_columns,
    times_for,
)
from evoplug.models import (
    DivergenceError,
    DynamicModel,
    HasDynamicIntervals,
    HasOutputRange,
    HasSeasons,
    Model,
    supports,
)
from evoplug.numerics.arrays import Bools, Floats
from evoplug.series.comparison import horizon_label
from evoplug.series.lags import MAX_HORIZON, MAX_STEPS
from evoplug.series.running import Predictions, Series, predict_ahead, require_finite, run_freely
from evoplug.series.signals.filling import filled
from evoplug.series.signals.layout import Layout
from evoplug.series.signals.model import SignalModel
from evoplug.series.spacing import Sampling
from evoplug.tables import Table, TableError, Times
from evoplug.tables.layout import list_lines
from evoplug.tables.sampling import require_even, sampled, times_after

_UNBOUNDED = "Some intervals have no bound, because runs that were sampled for them diverged."
_CURE = (
    "Fed its own outputs, it left the training range a thousand times over. Fit it on data that "
    "covers these inputs, or with fewer lags or another --horizon."
)


@dataclass(frozen=True, eq=False)
class TableSimulator:
    """A dynamic model, and the table that it is to answer for."""

    model: DynamicModel
    card: ModelCard
    table: Table
    times: Times | None
    inputs: pd.DataFrame
    series: Series
    step: float | None
    flag_notes: list[str]
    break_notes: list[str]
    coverage: float

    @classmethod
    def of(
        cls, model: Model, card: ModelCard, table: Table, coverage: float, time: str | None,
        start: float | None = None,
    ) -> "TableSimulator":  # fmt: skip
        """`start` stands in for the measured target."""
        if not supports(model, DynamicModel):
            raise ValueError(
                "This model has no lags, so it cannot run on its own outputs. Use evoplug "
                "predict, or fit it again with --dynamic."
            )
        require_between("--coverage", coverage, 0.01, 0.99)
        targets = model.output_names_
        has_grid = isinstance(model, SignalModel)
        layout = _layout_of(model)
        inputs = layout.columns
        card = replace(card, inputs=inputs, levels=_levels(layout))
        if start is not None and not math.isfinite(start):
            raise ValueError(f"--start must be a finite number, but is {start}.")
        if start is not None and len(targets) > 1:
            raise ValueError(
                "--start is one value, and this model has several targets. Give their first "
                "values in the file."
            )
        names = [*inputs, *targets] if start is None else inputs
        frame = read_columns([table], names, card.levels)
        ranges = card.input_ranges() | _target_ranges(model)
        frame, flags = without_flags(frame, [*card.measured, *table.options.measured], ranges)
        y = frame[targets].to_numpy(float) if start is None else np.full((len(frame), 1), start)
        times = times_for(table, card, time)
        group = card.group if card.group and table.has(card.group) else None
        grid = layout.sampling or (Sampling(card.step) if card.step else None)
        measured = ~np.isnan(y) | (not has_grid)
        if measured.sum(axis=0).min() <= model.history_:  # Too few to show the targets' own step.
            measured[:] = True
        found = sampled([table], [times], measured, group, grid, layout.keeps_skips)
        if not has_grid and found.times is not None:
            require_even(times, Sampling(1.0, is_even=False))
        with warnings.catch_warnings(action="ignore", category=CategoryWarning):  # Lines are named.
            u = layout.features(frame[inputs] if layout.encoding else frame[inputs].to_numpy(float))
        series = Series(y, u, found.rows, found.times)
        series = filled(series, layout.input_rules) if has_grid else series
        step = found.sampling.step if found.sampling else None
        return cls(
            model, card, table, times, frame[inputs], series, step, flags, found.notes, coverage
        )

    @property
    def _flags_named(self) -> str:
        """For a refusal, since a value that it calls missing may be there as a flag."""
        return "".join(f"{note} " for note in self.flag_notes)

    def predict(self, steps: int) -> Answer:
        require_count("--steps", steps, most=MAX_STEPS)
        try:
            values = _as_columns(predict_ahead(self.model, self.series, steps, self.coverage))
        except DivergenceError as error:
            line = self.table.lines[error.step]
            raise ValueError(
                f"The model diverged within {steps:,} steps, at line {line}. {_CURE}"
            ) from None
        label = f"These are {horizon_label(steps)} predictions, from earlier measured values."
        return self._for_every_row(values, self.series.outputs, label)

    def simulate(self) -> Answer:
        history = self.model.history_
        y = self.series.outputs
        runs = self.series.free_runs(history)
        if not runs:
            raise TableError(
                f"A run starts from {history} measured value(s) of {self.card.target!r} and needs "
                f"a row after them, with no gap or missing input, and {self.table.source} has none "
                f"such. {self._flags_named}Add them, or pass --start VALUE."
            )
        try:
            values = _as_columns(run_freely(self.model, self.series, self.coverage))
        except DivergenceError as error:
            step = error.step + 1 - history - max(r.start for r in runs if r.start <= error.step)
            line = self.table.lines[error.step]
            raise ValueError(
                f"The model diverged at step {step:,}, on line {line}. {_CURE}"
            ) from None
        for run in runs:
            values[run][:history] = y[run][:history, :, None]
        starts = list_lines(self.table.lines[[run.start for run in runs]])
        label = f"This is a free run, which begins with {history} given value(s) at {starts}."
        return self._for_every_row(values, values[:, :, 0], label)

    def forecast(self, horizon: int | None) -> Answer:
        """From the last measured target. The rows after it hold the planned inputs."""
        y = self.series.outputs
        u = self.series.inputs
        now = int(np.flatnonzero(~np.isnan(y).all(axis=1)).max(initial=-1)) + 1
        if horizon is None and now == len(y):
            raise ValueError("Say how many steps to forecast, with --horizon.")
        horizon = len(y) - now if horizon is None else horizon
        require_count("--horizon", horizon, most=MAX_HORIZON)
        rows = self._rows_to_forecast_from(now, horizon)
        given = self.series.y(slice(rows.start, now)), horizon, self.series.u(rows)
        try:
            centre = np.reshape(self.model.forecast(*given), (horizon, -1))
            require_finite(centre, first_step=1)
        except DivergenceError as error:
            raise ValueError(f"The model diverged at step {error.step:,}. {_CURE}") from None
        ends = np.empty((*centre.shape, 0))
        if supports(self.model, HasDynamicIntervals):
            ends = self.model.forecast_interval(*given, coverage=self.coverage)
            ends = np.reshape(ends, (*centre.shape, 2))
        columns = [*self._times_from(now, horizon), ("step", np.arange(1, horizon + 1))]
        columns += self._named(np.dstack([centre, ends]))
        start = f"This is a free-run forecast from line {self.table.lines[now - 1]}."
        notes = [*self.flag_notes, *self.break_notes[-1:] * (self.series.times is not None), start]
        notes += [_UNBOUNDED] * bool(np.isinf(ends).any())
        path = np.vstack([y[rows.start : now], centre])
        planned = pd.DataFrame(u[rows]).reindex(range(len(path))).to_numpy(np.float64)
        if (far := self._far(path, planned)) is not None:
            columns.append(("far_outside", far[-horizon:].astype(int)))
            if far[-horizon:].any():
                notes.append(f"Far outside the training data: step {far[-horizon:].argmax() + 1}.")
        notes += flag_unseen(([], []), self.inputs, self.card, self.table)[1]
        return columns, notes

    def _rows_to_forecast_from(self, now: int, horizon: int) -> slice:
        """The last measured rows, and then those whose inputs can reach the forecast."""
        table = self.table
        history = self.model.history_
        target = self.card.target
        input_lags = signal_lags(self.model)[len(self.model.output_names_) :]
        lags = [lag for own in input_lags for lag in own]
        rows = slice(now - history, max(now, now + horizon - min(lags, default=horizon)))
        reads_all = supports(self.model, HasSeasons)  # And steps over missing values.
        is_gridded = self.series.times is not None
        has_gap = np.isnan(self.series.outputs[rows.start : now]).any() and not is_gridded
        if rows.start < 0 or (has_gap and not reads_all):
            raise TableError(
                f"A forecast starts from the last {history} value(s) of {target!r}, and "
                f"{table.source} lacks some. {self._flags_named}Fill them in."
            )
        if rows.stop > len(table):
            raise TableError(
                f"{horizon:,} steps need planned inputs for {rows.stop - now:,} row(s) after the "
                f"last measured {target!r}, and {table.source} has {len(table) - now:,}. Add rows "
                f"with the inputs and an empty target, or lower --horizon."
            )
        for stretch in self.series.stretches:
            if rows.start < stretch.start < now + horizon:
                raise TableError(
                    f"{table.source}: the sampling breaks before line "
                    f"{table.lines[stretch.start]}, and a forecast cannot cross that. Fill the gap."
                )
        for column, name in enumerate(self.model.input_names_):
            # A hole is filled, but the end of a plan is not.
            source = self.inputs.iloc[:, _layout_of(self.model).sources[column]]
            is_mark = len(self.card.levels.get(str(source.name), ())) == 1
            given = source.notna().to_numpy() | is_mark
            has_ended = np.arange(len(given)) > max(np.flatnonzero(given).max(initial=0), now - 1)
            is_missing = np.isnan(self.series.inputs[:, column]) | (has_ended & (not is_gridded))
            missing = np.flatnonzero(is_missing)
            for lag in input_lags[column]:
                for row in missing[(missing >= now - lag) & (missing < now + horizon - lag)]:
                    raise TableError(
                        f"{table.source}: the forecast needs {name!r} on line {table.lines[row]}. "
                        f"{self._flags_named}Fill it in."
                    )
        first = max(stretch.start for stretch in self.series.stretches if stretch.start < now)
        if is_gridded:  # The rows' own times are kept only if there are enough of them.
            stop = next(own.stop for own in self.series.stretches if own.start == first)
            return slice(first, stop)
        return slice(first, rows.stop) if reads_all else rows

    def _times_from(self, now: int, horizon: int) -> Columns:
        if self.times is None or now + horizon <= len(self.table):
            columns = time_columns(self.times)
            return [(name, pd.Series(cells).iloc[now : now + horizon]) for name, cells in columns]
        if self.step is None:
            return []
        first = max(rows.start for rows in self.series.stretches if rows.start < now)
        first = first if self.series.times is None else now - 1
        name = " ".join(column.name for column in self.times.columns)
        return [(name, times_after(self.times, slice(first, now), self.step, horizon))]

    def _for_every_row(self, values: Floats, y: Floats, label: str) -> Answer:
        columns = row_labels(self.table, self.times) + self._named(values)
        notes = [*self.flag_notes, *self.break_notes, label]
        notes += [_UNBOUNDED] * bool(np.isinf(values).any())
        if (blank := np.isnan(values[:, 0, 0])).any():
            lines = list_lines(self.table.lines[blank])
            notes.append(f"No prediction for {lines}: earlier values or inputs are missing.")
        far = self._far(y, self.series.inputs)
        answer = flag_far((columns, notes), None if far is None else far & ~blank, self.table)
        return flag_unseen(answer, self.inputs, self.card, self.table)

    def _named(self, values: Floats) -> Columns:
        """If there are several targets, each column's name begins with its target's."""
        targets = self.model.output_names_
        return [
            (f"{target} {name}" if len(targets) > 1 else name, column)
            for target, own in zip(targets, values.transpose(1, 2, 0), strict=True)
            for name, column in zip(("prediction", "lower", "upper"), own, strict=False)
        ]

    def _far(self, y: Floats, u: Floats) -> Bools | None:
        """The rows with a regressor well beyond its training range, if that is known."""
        card = self.card
        if card.low is None or card.high is None:
            return None
        least, greatest = np.outer([-np.inf, np.inf], np.ones(y.shape[1]))
        # A trend is meant to leave the training range.
        if supports(self.model, HasOutputRange) and not supports(self.model, HasSeasons):
            least, greatest = self.model.output_range_
        ranges = card.input_ranges() | dict.fromkeys(card.levels, (-np.inf, np.inf))
        ends = [ranges[card.inputs[source]] for source in _layout_of(self.model).sources]
        low = [*least, *(own for own, _ in ends)]
        high = [*greatest, *(own for _, own in ends)]
        outside = is_far(np.column_stack([y, u]), low, high)
        far = np.zeros(len(y), bool)
        for signal, lags in zip(outside.T, signal_lags(self.model), strict=True):
            for lag in lags:
                far[lag:] |= signal[: max(len(y) - lag, 0)]
        return far


def _layout_of(model: DynamicModel) -> Layout:
    if isinstance(model, SignalModel):
        return model.layout_
    return Layout(model.output_names_, model.input_names_)


def _levels(layout: Layout) -> dict[str, list[Level]]:
    pairs = zip(layout.columns, layout.encoding.levels if layout.encoding else (), strict=False)
    return {name: list(own) for name, own in pairs if own is not None}


def _target_ranges(model: DynamicModel) -> dict[str, tuple[float, float]]:
    names = model.output_names_
    if not supports(model, HasOutputRange):
        return {}
    return dict(zip(names, zip(*model.output_range_, strict=True), strict=True))


def _as_columns(predictions: Predictions) -> Floats:
    """Rows x targets x the prediction, and its interval's two ends if there are any."""
    if predictions.intervals is None:
        return predictions.values[..., None]
    return np.dstack([predictions.values, predictions.intervals])
