"""The checked beginning of a simulation or a forecast."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from evoplug.numerics.arrays import Floats
from evoplug.series.lags import Lags
from evoplug.series.records import holds_recordings

NO_GAP = "and a free run cannot cross a gap. Fill it, or start after it."


@dataclass(frozen=True, eq=False)
class Start:
    """Measured outputs `y`, and inputs `u` for those rows and the `count` that follow.

    The times last skip before the row `opening`. `first_step` is what an error calls the first of
    the rows that follow.
    """

    y: Floats
    u: Floats
    opening: int
    first_step: int

    @property
    def count(self) -> int:
        return len(self.u) - len(self.y)

    def regressors(self, lags: Lags) -> Floats:
        """Those of the rows that follow. What is fed back is 0."""
        first = len(self.y) - lags.history
        values = np.zeros((len(self.u) - first, len(lags.by_signal)), order="F")
        values[: lags.history, : lags.n_outputs] = self.y[first:]
        values[:, lags.n_outputs :] = self.u[first:]
        X = lags.table(values)[lags.history :]
        if np.isnan(X).any():
            row, column = np.argwhere(np.isnan(X))[0]
            signal, lag = lags.pairs[column]
            name = "y" if signal < lags.n_outputs else "u"
            raise ValueError(f"{name} is missing in row {len(self.y) + row - lag}, {NO_GAP}")
        return X

    def unbroken(self, history: int) -> tuple[Floats, Floats]:
        """`y` and `u` since the last gap, which must come before the last `history` outputs."""
        needed = len(self.y) - history
        for name, values in (("y", self.y), ("u", self.u)):
            if (gaps := np.isnan(values[needed:]).any(axis=1)).any():
                raise ValueError(f"{name} is missing in row {needed + gaps.argmax()}, {NO_GAP}")
        first = (np.flatnonzero(np.isnan(self.u).any(axis=1)) + 1).max(initial=self.opening)
        return self.y[first:], self.u[first:]


def recordings_to_simulate(y_start: Any, u: Any) -> tuple[list[tuple[Any, Any]], bool]:
    """Each recording's first outputs and its inputs, and whether they were given as lists."""
    if u is None:
        raise ValueError("simulate() runs as long as u. Without inputs, use forecast().")
    if not holds_recordings(u):
        return [(y_start, u)], False
    if not holds_recordings(y_start) or len(y_start) != len(u):
        raise ValueError(f"u is a list of {len(u)} recordings, so y_start must be such a list too.")
    return list(zip(y_start, u, strict=True)), True
