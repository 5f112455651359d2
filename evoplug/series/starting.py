"""The checked beginning of a simulation or a forecast."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from evoplug.numerics.arrays import Floats
from evoplug.series.indexes import stretch_openings
from evoplug.series.lags import Lags
from evoplug.series.records import Signals, holds_recordings, shared_index


class Start(NamedTuple):
    """Measured outputs, and the regressors of the rows that follow. What is fed back is 0.

    `first_step` is what an error calls the first of those rows.
    """

    y: Signals
    X: Floats
    times: pd.Index | None
    first_step: int

    @classmethod
    def of_simulation(cls, lags: Lags, y: Signals, inputs: Signals) -> "Start":
        if len(y) > len(inputs):
            raise ValueError(f"y_start has {len(y)} rows, which is more than u's {len(inputs)}.")
        index = shared_index(y, inputs)
        X = _regressors(lags, y, inputs, len(inputs), index)
        return cls(y, X, inputs.index, len(y))

    @classmethod
    def of_forecast(cls, lags: Lags, y: Signals, horizon: int, inputs: Signals | None) -> "Start":
        length = len(y) + horizon
        shortest = min((lag for s, lag in lags.pairs if s >= lags.n_outputs), default=length)
        if inputs is not None and len(inputs) < length - shortest:
            raise ValueError(
                f"u has {len(inputs)} rows, but must start with y and have at least "
                f"{length - shortest}: the past inputs, and then the planned ones."
            )
        index = y.index if inputs is None else shared_index(y, inputs)
        return cls(y, _regressors(lags, y, inputs, length, index), None, 1)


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


def _regressors(
    lags: Lags, y: Signals, u: Signals | None, length: int, index: pd.Index | None
) -> Floats:
    first = len(y) - lags.history
    if first < 0:
        raise ValueError(
            f"The model needs {lags.history} measured outputs to start from, but got {len(y)}."
        )
    if index is not None:
        skips = stretch_openings(index, len(index))[first + 1 : length]
        if skips.any():
            raise ValueError(
                f"The index skips just before {index[first + 1 + skips.argmax()]}, and a free run "
                f"cannot cross a gap. Fill it, or run each stretch apart."
            )
    values = np.zeros((length - first, len(lags.by_signal)), order="F")
    values[: lags.history, : lags.n_outputs] = y.values[first:]
    if u is not None:
        values[: len(u) - first, lags.n_outputs :] = u.values[first:length]
    X = lags.table(values)[lags.history :]
    if np.isnan(X).any():
        row, column = np.argwhere(np.isnan(X))[0]
        signal, lag = lags.pairs[column]
        raise ValueError(
            f"{'y' if signal < lags.n_outputs else 'u'} is missing in row {len(y) + row - lag}, "
            f"and a free run cannot cross a gap. Fill it, or start after it."
        )
    return X
