"""A regressor and its lags, run on plain arrays."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from evoplug.models import FreeRunRegressor, Regressor, fits_free_run
from evoplug.models.feedback import with_past_outputs
from evoplug.numerics.arrays import Floats
from evoplug.series.lags import Lags
from evoplug.series.linear.line import Line
from evoplug.series.recursion import defensive_copy, free_run, steps_ahead

_RANGES_TO_DIVERGE = 1000
_STEPS_OF_STACKED_PATHS = 10_000


@dataclass(frozen=True, eq=False)
class Dynamics:
    """`estimators` has one regressor for all outputs, or one for each.

    `low` and `high` are each output's range in training.
    """

    estimators: Sequence[Regressor]
    lags: Lags
    low: Floats
    high: Floats

    def one_step(self, X: Floats) -> Floats:
        if line := Line.of(self.estimators):
            return line.predict(X)
        parts = [
            np.asarray(model.predict(defensive_copy(X, model)), np.float64)
            for model in self.estimators
        ]
        return parts[0].reshape(len(X), -1) if len(parts) == 1 else np.column_stack(parts)

    def ahead(self, X: Floats, steps: int, shocks: Floats | None = None) -> Floats:
        return steps_ahead(self.one_step, X, self.lags.loops, steps, self.lags.n_outputs, shocks)

    def run(
        self,
        X: Floats,
        shocks: Floats | None = None,
        earlier: Floats | None = None,
        in_turns: bool = True,
    ) -> Floats:
        """Paths x rows x outputs of a free run over one stretch; one path without `shocks`.

        The paths carry on from their `earlier` rows, if there are any. A committee's members take
        them `in_turns`, or else all together.
        """
        loops = self.lags.loops
        n_outputs = self.lags.n_outputs
        if fits_free_run(estimator := self.estimators[0]):
            if shocks is None:
                return np.asarray(estimator.simulate(X[None], loops))
            return self._run_by_members(estimator, X, shocks, earlier, in_turns)
        shocks = np.zeros((1, len(X), n_outputs)) if shocks is None else shocks
        if not len(loops):
            return self.one_step(X) + shocks
        if line := Line.of(self.estimators):
            return line.run(X, loops, shocks, earlier)
        return free_run(self.one_step, X, loops, shocks, earlier)

    def _run_by_members(
        self,
        estimator: FreeRunRegressor,
        X: Floats,
        shocks: Floats,
        earlier: Floats | None,
        in_turns: bool,
    ) -> Floats:
        """Each call runs several paths, if they are short."""
        loops = self.lags.loops
        outputs = np.empty_like(shocks)
        turn = estimator.n_members_ if in_turns else 1
        stride = turn * max(1, _STEPS_OF_STACKED_PATHS // len(X))
        for member in range(turn):
            for first in range(member, len(shocks), stride):
                paths = slice(first, first + stride, turn)
                tables = np.broadcast_to(X, (len(shocks[paths]), *X.shape))
                if earlier is not None:
                    tables = with_past_outputs(tables, loops, earlier[paths])
                whose = member if in_turns else None
                outputs[paths] = estimator.simulate(tables, loops, shocks[paths], member=whose)
        return outputs

    def plain_run(self, X: Floats) -> Floats:
        """Rows x outputs of a free run without shocks, in which infinity marks divergence."""
        outputs: Floats = self.run(X)[0]
        outputs[np.isnan(outputs)] = np.inf
        return outputs

    def is_wild(self, values: Floats, measured: Floats) -> NDArray[np.bool_]:
        """Whether each row is far beyond both the training range and the `measured` values."""
        low = np.fmin(self.low, np.fmin.reduce(measured, initial=np.inf))
        high = np.fmax(self.high, np.fmax.reduce(measured, initial=-np.inf))
        span = np.where(high > low, high - low, np.abs(high) + 1)
        return np.asarray((np.abs(values - low) > _RANGES_TO_DIVERGE * span).any(axis=-1))
