"""A simulation or a forecast as a user asks for it, and as a model runs it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from evoplug.models import DivergenceError
from evoplug.numerics.arrays import Floats, Indices
from evoplug.series.indexes import as_times, following
from evoplug.series.signals.filling import TINY, with_holes_filled
from evoplug.series.signals.grid import blended, require_small_grid
from evoplug.series.signals.layout import Layout
from evoplug.series.signals.recordings import Recording
from evoplug.series.signals.timing import Timeline
from evoplug.series.starting import NO_GAP, Start


@dataclass(frozen=True, eq=False)
class Run:
    """What a model runs from its `start`, and the `given` rows that come first in the answer.

    On a grid, `places` are the times of the rows that follow, in steps since the last output.
    """

    recording: Recording
    start: Start
    given: Floats
    places: Floats | None = None

    @classmethod
    def of_simulation(cls, layout: Layout, recording: Recording, history: int) -> Self:
        """The answer has a row for each of the inputs'."""
        y, u = recording.y, recording.u
        assert u is not None
        line = layout.timeline(recording)
        if recording.u_rows is None:
            if len(y) > len(u):
                raise ValueError(f"y_start has {len(y)} rows, which is more than u's {len(u)}.")
            if line.times is None:
                start = _as_given(layout, recording, line, len(u), history)
                return cls(recording, replace(start, first_step=len(y)), y.values)
            given = y.values
            wanted = line.times[len(y) :]
        else:
            line = _with_times(line)
            assert line.times is not None
            own = line.times[recording.u_rows]
            earlier, wanted = np.split(own, [np.searchsorted(recording.u_rows, _now(recording))])
            outputs = zip(layout.rules, recording.values.T[: y.values.shape[1]], strict=False)
            rows = slice(_now(recording))
            given = np.column_stack([r.at(line.times[rows], v[rows], earlier) for r, v in outputs])
        start, places = _on_grid(layout, recording, line, wanted, history)
        return cls(recording, replace(start, first_step=len(given)), given, places)

    @classmethod
    def of_forecast(
        cls, layout: Layout, recording: Recording, horizon: int, history: int, least_lag: int
    ) -> Self:
        """Its times are a step apart, unless inputs go on in the outputs' own uneven index."""
        y, u = recording.y, recording.u
        line = layout.timeline(recording)
        has_inputs = bool(layout.input_names)
        if line.times is None and recording.u_rows is None:
            needed = len(y) + horizon - least_lag
            if u is not None and has_inputs and len(u) < needed:
                raise ValueError(
                    f"u has {len(u)} rows, but must start with y and have at least {needed}: the "
                    f"past inputs, and then the planned ones."
                )
            start = _as_given(layout, recording, line, len(y) + horizon, history)
            planned = recording.values[len(y) : len(start.u), y.values.shape[1] :]
            has_ended = np.logical_and.accumulate(np.isnan(planned)[::-1])[::-1]
            start.u[len(y) :][: len(planned)][has_ended] = np.nan  # That is no hole.
            return cls(recording, start, y.values[:0])
        line = _with_times(line)
        assert line.times is not None
        now = _now(recording)
        wanted = line.times[now : now + horizon]
        if not _is_planned(recording, horizon):
            wanted = line.times[now - 1] + np.arange(1.0, horizon + 1)
            if has_inputs and line.times[-1] < wanted[-1] - least_lag - 1:
                raise ValueError(
                    f"u must go on for {horizon - least_lag} step(s) of the model after the last "
                    f"output. Add the planned inputs, or lower the horizon."
                )
        start, places = _on_grid(layout, recording, line, wanted, history)
        return cls(recording, start, y.values[:0], places)

    def answer(self, run: Callable[[Start], Floats], trailing: tuple[int, ...] = ()) -> Floats:
        """`trailing` is the shape that `run` adds to rows x outputs."""

        def shaped(rows: Floats) -> Floats:
            return np.multiply.outer(rows, np.ones(trailing))

        if not self.start.count:
            return shaped(self.given)
        if self.places is None:
            return np.concatenate([shaped(self.given), run(self.start)])
        try:
            path = np.concatenate(
                [shaped(self.start.y[-1:]), run(replace(self.start, first_step=1))]
            )
        except DivergenceError as error:
            row = min(int(self.places.searchsorted(error.step - TINY)), len(self.places) - 1)
            raise DivergenceError(self.start.first_step + row) from None
        below = np.floor(self.places + TINY).astype(np.intp)
        shares = np.where(self.places - below > TINY, self.places - below, 0.0)
        after = blended(path[below], path[below + (shares > 0)], shares)
        return np.concatenate([shaped(self.given), after])

    def forecast_index(self, layout: Layout, horizon: int) -> pd.Index | None:
        recording = self.recording
        index = recording.y.index
        sampling = layout.sampling
        if self.places is None or index is None:
            return following(index, horizon)
        if recording.index is not None and _is_planned(recording, horizon):
            return recording.index[len(index) : len(index) + horizon]
        if recording.is_in_steps:
            return pd.Index(index[-1] + np.arange(1.0, horizon + 1), name=index.name)
        times = None if isinstance(index, pd.PeriodIndex) else as_times(index)
        if times is None or sampling is None or sampling.calendar:
            return following(index, horizon)
        if sampling.in_seconds != (times.dtype.kind in "mM"):
            return following(index, horizon)
        ahead = sampling.step * np.arange(1, horizon + 1)
        later = pd.to_timedelta(ahead, "s") if sampling.in_seconds else pd.Index(ahead)
        return pd.Index(times[-1] + later, name=index.name)


def _now(recording: Recording) -> int:
    """How many rows there are up to the outputs' last."""
    return len(recording.y) if recording.y_rows is None else int(recording.y_rows[-1]) + 1


def _is_planned(recording: Recording, horizon: int) -> bool:
    return recording.y_rows is None and len(recording.values) >= len(recording.y) + horizon


def _with_times(line: Timeline) -> Timeline:
    if line.times is not None:
        return line
    return Timeline(line.opens, np.arange(len(line.opens), dtype=np.float64))


def _opening(recording: Recording, openings: Indices, history: int) -> int:
    """The last of these rows that follow a skip, which must leave `history` rows to start from."""
    if len(recording.y) < history:
        raise ValueError(
            f"The model needs {history} measured outputs to start from, but got {len(recording.y)}."
        )
    if len(late := openings[openings > max(_now(recording) - history, 0)]):
        assert recording.index is not None
        raise ValueError(f"The index skips just before {recording.index[late[0]]}, {NO_GAP}")
    return int(openings.max(initial=0))


def _as_given(
    layout: Layout, recording: Recording, line: Timeline, length: int, history: int
) -> Start:
    y = recording.y.values
    opening = _opening(recording, np.flatnonzero(line.opens[:length]), history)
    given = recording.values[:length, y.shape[1] :]
    inputs = np.full((length, given.shape[1]), np.nan)
    inputs[: len(given)] = with_holes_filled(given, layout.input_rules, [slice(opening, None)])
    return Start(y, inputs, opening, first_step=1)


def _on_grid(
    layout: Layout, recording: Recording, line: Timeline, wanted: Floats, history: int
) -> tuple[Start, Floats]:
    """The grid passes through the last output, so that the run starts from that very value.

    If the outputs' rows span fewer than `history` steps, the first value stands for the rest.
    """
    assert line.times is not None
    n_outputs = len(layout.output_names)
    now = _now(recording)
    stop = max(now, int(line.times.searchsorted(wanted.max(initial=-np.inf), "right")))
    opens = line.opens[:stop].copy()
    if layout.input_names:  # An input that is logged on change may rest for long.
        steps = np.diff(line.times[:stop], prepend=0.0)[now:]
        opens[now:] &= (steps == 0) | (steps > max(rule.reach for rule in layout.input_rules))
    first = _opening(recording, np.flatnonzero(opens), history)
    measured = first + np.flatnonzero(recording.measured[first:now].any(axis=1))
    if not len(measured):
        raise ValueError(f"y is missing in every row since the last skip, {NO_GAP}")
    times = line.times[first:] - line.times[measured[-1]]
    places = wanted - line.times[measured[-1]]
    back = max(int(TINY - times[measured[0] - first]), history - 1)
    count = max(int(np.ceil(places.max(initial=0) - TINY)), int(len(places) > 0))
    require_small_grid(back + count + 1, len(layout.rules))
    grid = np.arange(-back, count + 1.0)
    values = np.full((len(grid), len(layout.rules)), np.nan)
    for signal, rule in enumerate(layout.rules_at(times)):
        rows = slice(measured[0], measured[-1] + 1) if signal < n_outputs else slice(first, None)
        own = line.times[rows] - line.times[measured[-1]]
        values[:, signal] = rule.on_grid(own, recording.values[rows, signal], grid)[0]
    if (is_missing := np.isnan(values[back + 1 :, n_outputs:]).any(axis=1)).any():
        assert recording.index is not None
        row = first + min(times.searchsorted(1 + is_missing.argmax()), len(times) - 1)
        raise ValueError(f"u is missing for too long around {recording.index[row]}, {NO_GAP}")
    return Start(values[: back + 1, :n_outputs], values[:, n_outputs:], 0, first_step=1), places
