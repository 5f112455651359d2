"""A regressor and its lags, run on plain arrays."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from evoplug.models import FreeRunRegressor, Regressor, fits_free_run
from evoplug.models.feedback import with_past_outputs
from evoplug.numerics.arrays import Bools, Floats
from evoplug.series.differences import Differences
from evoplug.series.lags import Lags
from evoplug.series.linear.line import Line
from evoplug.series.recursion import defensive_copy, free_run, steps_ahead

_RANGES_TO_DIVERGE = 1000
_STEPS_OF_STACKED_PATHS = 10_000
_FEWEST_STACKED_PREDICTIONS = 64  # An estimator may run so many paths side by side.


@dataclass(frozen=True, eq=False)
class Dynamics:
    """`estimators` has one regressor for all outputs, or one for each.

    They are fitted to `differences`, while tables and results here are of the levels. `low` and
    `high` are each output's range in training.
    """

    estimators: Sequence[Regressor]
    differences: Differences
    low: Floats
    high: Floats

    @property
    def lags(self) -> Lags:
        return self.differences.levels

    def one_step(self, X: Floats) -> Floats:
        if line := Line.of(self.estimators):
            return line.predict(X)
        table = self.differences.table(X)
        parts = [
            np.asarray(model.predict(defensive_copy(table, model)), np.float64)
            for model in self.estimators
        ]
        outputs = parts[0].reshape(len(X), -1) if len(parts) == 1 else np.column_stack(parts)
        return outputs + self.differences.base(X)

    def ahead(self, X: Floats, steps: int, shocks: Floats | None = None) -> Floats:
        """Each row's outputs from `steps` rows before, with `shocks` added at each step."""
        loops = self.lags.loops
        n_outputs = self.lags.n_outputs
        estimator = self.estimators[0]
        if not fits_free_run(estimator) or steps == 1 or not len(loops) or not len(X):
            return steps_ahead(self.one_step, X, loops, steps, n_outputs, shocks)
        # With a model that gives 0, what is left is NaN wherever a row cannot be predicted.
        outputs = steps_ahead(
            lambda rows: np.zeros((len(rows), n_outputs)), X, loops, steps, n_outputs, None
        )
        known = np.flatnonzero(outputs[:, 0] == 0)
        tables = _windows(np.nan_to_num(X), steps)
        added = None if shocks is None else _windows(shocks, steps)
        stride = max(_STEPS_OF_STACKED_PATHS // steps, _FEWEST_STACKED_PREDICTIONS)
        for first in range(0, len(known), stride):
            rows = known[first : first + stride]
            own_shocks = None if added is None else added[rows]
            outputs[rows] = self._simulate(estimator, tables[rows], own_shocks)[:, -1]
        return outputs

    def run(
        self,
        X: Floats,
        shocks: Floats | None = None,
        earlier: Floats | None = None,
        in_turns: bool = True,
    ) -> Floats:
        """Paths x rows x outputs of a free run over one stretch; one path without `shocks`.

        The paths carry on from their `earlier` rows, if there are any. A committee's members take
        them `in_turns`, or else all take each path.
        """
        loops = self.lags.loops
        n_outputs = self.lags.n_outputs
        if fits_free_run(estimator := self.estimators[0]):
            if shocks is None:
                return self._simulate(estimator, X[None])
            return self._run_by_members(estimator, X, shocks, earlier, in_turns)
        shocks = np.zeros((1, len(X), n_outputs)) if shocks is None else shocks
        if not len(loops):
            return self.one_step(X) + shocks
        if line := Line.of(self.estimators):
            return line.run(X, loops, shocks, earlier)
        return free_run(self.one_step, X, loops, shocks, earlier)

    def plain_run(self, X: Floats) -> Floats:
        """Rows x outputs of a free run without shocks, in which infinity marks divergence."""
        outputs: Floats = self.run(X)[0]
        outputs[np.isnan(outputs)] = np.inf
        return outputs

    def is_wild(self, values: Floats, measured: Floats) -> Bools:
        """Whether each row is far beyond both the training range and the `measured` values."""
        low = np.fmin(self.low, np.fmin.reduce(measured, initial=np.inf))
        high = np.fmax(self.high, np.fmax.reduce(measured, initial=-np.inf))
        span = np.where(high > low, high - low, np.abs(high) + 1)
        if self.differences.outputs:  # An output that integrates may travel on for ever.
            span[list(self.differences.outputs)] *= len(values)
        return np.asarray((np.abs(values - low) > _RANGES_TO_DIVERGE * span).any(axis=-1))

    def _simulate(
        self,
        estimator: FreeRunRegressor,
        tables: Floats,
        shocks: Floats | None = None,
        member: int | None = None,
    ) -> Floats:
        differences = self.differences
        runs = estimator.simulate(differences.table(tables), differences.lags.loops, shocks, member)
        return differences.summed(np.where(np.isnan(runs), np.inf, runs), tables)

    def _run_by_members(
        self,
        estimator: FreeRunRegressor,
        X: Floats,
        shocks: Floats,
        earlier: Floats | None,
        in_turns: bool,
    ) -> Floats:
        """Each call runs several paths, if they are short."""
        outputs = np.empty_like(shocks)
        turn = estimator.n_members_ if in_turns else 1
        stride = turn * max(1, _STEPS_OF_STACKED_PATHS // len(X))
        for member in range(turn):
            for first in range(member, len(shocks), stride):
                paths = slice(first, first + stride, turn)
                tables = np.broadcast_to(X, (len(shocks[paths]), *X.shape))
                if earlier is not None:
                    tables = with_past_outputs(tables, self.lags.loops, earlier[paths])
                whose = member if in_turns else None
                outputs[paths] = self._simulate(estimator, tables, shocks[paths], whose)
        return outputs


def _windows(rows: Floats, steps: int) -> Floats:
    """For each row, it and those before it, as rows x `steps` x columns."""
    padded = np.vstack([np.zeros((steps - 1, rows.shape[1])), rows])
    return np.asarray(sliding_window_view(padded, steps, axis=0).swapaxes(1, 2))
