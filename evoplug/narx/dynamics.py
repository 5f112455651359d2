"""A regressor and its lags, run on plain arrays."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evoplug.narx.feedback import Floats, carried_on, feeds_back, free_run, steps_ahead
from evoplug.narx.lags import Lags

_RANGES_TO_DIVERGE = 1000


@dataclass(frozen=True, eq=False)
class Line:
    """Least squares with an intercept: the linear baseline."""

    centre: Floats
    slopes: Floats
    level: Floats

    @classmethod
    def fit(cls, X: Floats, Y: Floats) -> "Line":
        centre, level = X.mean(axis=0), Y.mean(axis=0)
        spread = np.where(np.ptp(X, axis=0) > 0, X.std(axis=0), np.inf)
        slopes = np.linalg.lstsq((X - centre) / spread, Y - level)[0]
        return cls(centre, slopes / spread[:, None], level)

    def predict(self, X: Floats) -> Floats:
        return (X - self.centre) @ self.slopes + self.level


@dataclass(frozen=True, eq=False)
class Dynamics:
    """`estimators` has one regressor for all outputs, or one for each.

    `low` and `high` are each output's range in training.
    """

    estimators: list[Any]
    lags: Lags
    low: Floats
    high: Floats

    def one_step(self, X: Floats) -> Floats:
        parts = [np.asarray(each.predict(X), np.float64) for each in self.estimators]
        return parts[0].reshape(len(X), -1) if len(parts) == 1 else np.column_stack(parts)

    def ahead(self, X: Floats, steps: int, shocks: Floats | None = None) -> Floats:
        shocks = np.zeros((1, self.lags.n_outputs)) if shocks is None else shocks
        return steps_ahead(self.one_step, X, self.lags.loops, steps, shocks)

    def run(self, X: Floats, shocks: Floats | None = None, earlier: Floats | None = None) -> Floats:
        """Paths x rows x outputs of a free run over one stretch; one path without `shocks`.

        The paths carry on from their `earlier` rows, if there are any.
        """
        loops, n_outputs = self.lags.loops, self.lags.n_outputs
        if not feeds_back(self.estimators[0]):
            if not len(loops):
                return self.one_step(X)[None] + (0.0 if shocks is None else shocks)
            shocks = np.zeros((1, len(X), n_outputs)) if shocks is None else shocks
            return free_run(self.one_step, X, loops, shocks, earlier)
        simulate = self.estimators[0].simulate
        if shocks is None:
            return np.asarray(simulate(X, loops)[None])
        found = np.empty_like(shocks)
        for path, shock in enumerate(shocks):
            table = X if earlier is None else carried_on(X, loops, earlier[path])
            found[path] = simulate(table, loops, shock, member=path)
        return found

    def runs(self, X: Floats) -> Floats:
        """A free run over each stretch of a record, from its first complete row."""
        found = np.full((len(X), self.lags.n_outputs), np.nan)
        for rows in _runnable(X, self.lags):
            found[rows] = np.nan_to_num(self.run(X[rows])[0], nan=np.inf, posinf=np.inf)
        return found

    def is_wild(self, values: Floats, measured: Floats) -> NDArray[np.bool_]:
        """Whether each row is far beyond both the training range and the `measured` values."""
        low = np.fmin(self.low, np.fmin.reduce(measured, initial=np.inf))
        high = np.fmax(self.high, np.fmax.reduce(measured, initial=-np.inf))
        span = np.where(high > low, high - low, np.abs(high) + 1)
        return np.asarray((np.abs(values - low) > _RANGES_TO_DIVERGE * span).any(axis=-1))


def _runnable(X: Floats, lags: Lags) -> Iterator[slice]:
    """Runs of rows that a free run can cross. It needs measured outputs only to start."""
    missing = np.isnan(X)
    blocked = missing.all(axis=1) | np.delete(missing, lags.loops[:, 0], axis=1).any(axis=1)
    longest = int(lags.loops[:, 1].max(initial=1))
    complete = np.append(~missing.any(axis=1), np.ones(longest, bool))
    starts = np.convolve(complete, np.ones(longest), "valid") == longest
    edges = np.flatnonzero(np.diff(blocked, prepend=True, append=True)).reshape(-1, 2)
    for first, last in edges.tolist():
        if starts[first:last].any():
            yield slice(first + int(starts[first:last].argmax()), last)
