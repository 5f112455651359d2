"""The checked beginning of a simulation or a forecast."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from evoplug.numerics.arrays import Floats
from evoplug.series.indexes import stretch_openings
from evoplug.series.lags import Lags
from evoplug.series.records import Signals, holds_recordings, shared_index

_CURE = "and a free run cannot cross a gap. Fill it, or start after it."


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

    @classmethod
    def of(
        cls, y: Signals, u: Signals | None, count: int, history: int, first_step: int
    ) -> "Start":
        if len(y) < history:
            raise ValueError(
                f"The model needs {history} measured outputs to start from, but got {len(y)}."
            )
        length = len(y) + count
        inputs = np.empty((length, 0)) if u is None else u.values[:length]
        if len(inputs) < length:
            inputs = np.pad(inputs, [(0, length - len(inputs)), (0, 0)], constant_values=np.nan)
        index = y.index if u is None else shared_index(y, u)
        if index is None:
            return cls(y.values, inputs, 0, first_step)
        openings = np.flatnonzero(stretch_openings(index, len(index))[:length])
        if len(late := openings[openings > len(y) - history]):
            raise ValueError(f"The index skips just before {index[late[0]]}, {_CURE}")
        return cls(y.values, inputs, int(openings.max(initial=0)), first_step)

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
            raise ValueError(f"{name} is missing in row {len(self.y) + row - lag}, {_CURE}")
        return X

    def unbroken(self, history: int) -> tuple[Floats, Floats]:
        """`y` and `u` since the last gap, which must come before the last `history` outputs."""
        needed = len(self.y) - history
        for name, values in (("y", self.y), ("u", self.u)):
            if (gaps := np.isnan(values[needed:]).any(axis=1)).any():
                raise ValueError(
                    f"{name} is missing in row {needed + gaps.argmax()}, {_CURE}"
                )
        first = (np.flatnonzero(np.isnan(self.u).any(axis=1)) + 1).max(initial=self.opening)
        return self.y[first:], self.u[first:]


def recordings_to_simulate(y_start: Any, u: Any) -> tuple[list[tuple[Signals, Signals]], bool]:
    """Each recording's first outputs and its inputs, and whether they were given as lists."""
    if u is None:
        raise ValueError("simulate() runs as long as u. Without inputs, use forecast().")
    if not holds_recordings(u):
        return [(Signals.read(y_start, "y_start"), Signals.read(u, "u"))], False
    if not holds_recordings(y_start) or len(y_start) != len(u):
        raise ValueError(f"u is a list of {len(u)} recordings, so y_start must be such a list too.")
    pairs = zip(y_start, u, strict=True)
    return [(Signals.read(start, "y_start"), Signals.read(own, "u")) for start, own in pairs], True
