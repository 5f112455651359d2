"""The training rows that are held back from the candidates, and how well each predicts them."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from evoplug.identification.base import BaseDynamicModel
from evoplug.models import DivergenceError, DynamicModel
from evoplug.numerics.arrays import Bools, Floats
from evoplug.series.running import Series, predict_ahead
from evoplug.series.seasons import lead_of

# Where each block ends and how long it is, as shares of the record. The last rows show whether a
# model lasts, and a second block keeps one odd episode from deciding.
_BLOCKS = ((0.45, 0.11), (1.0, 0.16))
_LONGEST_BLOCK = 3000
_FEWEST_ROWS_FOR_TWO = 200
_LONE_BLOCK = (1.0, 0.25)
_STARTING_ROWS = 50
_STEPS_WITHOUT_INPUTS = (1, 3, 8)  # A free run would then only settle at the mean.
_COVERAGE = 0.9
_PIECES = 2  # Of a thinned record.


@dataclass(frozen=True, eq=False)
class HeldBack:
    """A series, and the `rows` of it whose outputs no candidate is shown."""

    series: Series
    rows: Bools

    @classmethod
    def of(cls, series: Series) -> Self:
        known = np.flatnonzero(_is_known(series))
        rows = np.zeros(len(series.outputs), bool)
        for end, share in _BLOCKS if len(known) >= _FEWEST_ROWS_FOR_TWO else [_LONE_BLOCK]:
            stop = round(end * len(known))
            if len(block := known[stop - min(round(share * len(known)), _LONGEST_BLOCK) : stop]):
                rows[block[0] : block[-1] + 1] = True
        return cls(series, rows)

    @property
    def share(self) -> float:
        return float(self.rows.sum() / self.series.in_use.sum())

    def training(self, most_rows: float = math.inf) -> Series:
        """The other rows, or some of them. The inputs stay, so a state can run through a block."""
        series = replace(
            self.series, outputs=np.where(self.rows[:, None], np.nan, self.series.outputs)
        )
        is_shown = _is_known(series)
        known = np.flatnonzero(is_shown)
        if len(known) <= most_rows:
            return series.within(is_shown)
        length = int(most_rows) // _PIECES
        is_shown[:] = False
        for first in np.linspace(0, len(known) - length, _PIECES).astype(int):
            is_shown[known[first : first + length]] = True
        return replace(series, stretches=_runs(series, is_shown))

    def others(self, most_rows: int) -> Self:
        """Up to so many of the rows that are shown, to be judged in the same way."""
        return replace(self, rows=_is_known(self.training(most_rows)))

    def with_history(self, history: int) -> Series:
        """The blocks alone, each after `history` rows to start from."""
        blocks = _runs(self.series, self.rows)
        firsts = np.array([stretch.start for stretch in self.series.stretches])
        earliest = firsts[firsts.searchsorted([block.start for block in blocks], "right") - 1]
        spans = zip(blocks, earliest.tolist(), strict=True)
        return replace(
            self.series, stretches=[slice(max(b.start - history, e), b.stop) for b, e in spans]
        )

    def errors(self, model: DynamicModel) -> Floats:
        """Trials x rows x outputs, in standard deviations of each output.

        They are NaN where the model cannot start or nothing was measured, and infinite after it
        has diverged. The one trial is a free run, or else there is one for each of a few steps.
        """
        if self.series.inputs.shape[1]:
            trials = [self._simulated(model.simulate, model.history_)]
        else:
            trials = [self._predicted(model, steps) for steps in _STEPS_WITHOUT_INPUTS]
        spreads = np.nanstd(self.series.outputs, axis=0)
        errors = (self.series.outputs - np.array(trials))[:, self.rows]
        return np.asarray(errors / np.where(spreads > 0, spreads, 1.0))

    def widening(self, model: BaseDynamicModel) -> float:
        """How many times as wide its intervals in free run would have to be here."""

        def upper_end(y_start: Floats, u: Floats | None) -> Floats:
            return np.asarray(model.simulate_interval(y_start, u, _COVERAGE)[..., 1])

        values = self._simulated(model.simulate, model.history_)
        with np.errstate(invalid="ignore", divide="ignore"):
            widths = self._simulated(upper_end, model.history_) - values
            ratios = (np.abs(self.series.outputs - values) / widths)[self.rows]
        ratios = ratios[np.isfinite(ratios)]
        return float(np.quantile(ratios, _COVERAGE)) if ratios.any() else 1.0

    def _simulated(self, simulate: Callable[..., Floats], history: int) -> Floats:
        series = self.with_history(max(history, _STARTING_ROWS))
        values = np.full(series.outputs.shape, np.nan)
        is_gap = np.asarray(np.isnan(series.outputs).any(axis=1))
        for run in series.free_runs(history):
            # The run starts at the latest row before the block that has an unbroken past.
            first = max(run.start + history, run.start + int(self.rows[run].argmax()))
            while is_gap[first - history : first].any():
                first -= 1
            values[first : run.stop] = np.inf
            with suppress(DivergenceError):
                path = simulate(series.y(slice(run.start, first)), series.u(run))
                path = np.reshape(path, (run.stop - run.start, -1))[first - run.start :]
                values[first : run.stop] = np.where(np.isfinite(path), path, np.inf)
        return values

    def _predicted(self, model: DynamicModel, steps: int) -> Floats:
        try:
            lead = lead_of(model, self.series) + steps - 1
            if lead >= len(self.rows):  # The blocks' histories would overlap.
                return predict_ahead(model, self.series, steps).values
            return predict_ahead(model, self.with_history(lead), steps).values
        except DivergenceError:
            return np.full(self.series.outputs.shape, np.inf)


def overall(errors: Floats) -> float:
    """The RMSE of each output in each trial, averaged. NaN if there is no error to go by."""
    counts = np.count_nonzero(~np.isnan(errors), axis=1)
    with np.errstate(over="ignore"):
        squares = np.nansum(errors**2, axis=1)
    return (
        float(np.sqrt(squares[counts > 0] / counts[counts > 0]).mean())
        if counts.any()
        else math.nan
    )


def _is_known(series: Series) -> Bools:
    has_output = ~np.isnan(series.outputs).all(axis=1)
    return np.asarray(series.in_use & has_output & ~np.isnan(series.inputs).any(axis=1))


def _runs(series: Series, rows: Bools) -> list[slice]:
    """The unbroken runs of these rows within each stretch."""
    runs = []
    for stretch in series.stretches:
        edges = np.flatnonzero(np.diff(rows[stretch], prepend=False, append=False)) + stretch.start
        runs += [slice(first, stop) for first, stop in edges.reshape(-1, 2).tolist()]
    return runs
