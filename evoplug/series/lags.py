"""Which earlier values are a model's regressors, and the table that they make."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evoplug.numerics.arrays import Floats, Ints

MAX_LAG = 10_000
MAX_REGRESSORS = 1_000
MAX_TABLE_BYTES = 4 * 2**30
MAX_STEPS = 1_000  # Of a prediction, and of a fit's horizon.
MAX_HORIZON = 1_000_000  # Of a forecast.


@dataclass(frozen=True)
class Lags:
    """The lags of each signal: first the `n_outputs` outputs, and then the inputs."""

    by_signal: tuple[tuple[int, ...], ...]
    n_outputs: int

    def __post_init__(self) -> None:
        if not 0 < len(self.pairs) <= MAX_REGRESSORS:
            raise ValueError(
                f"y_lags and u_lags give {len(self.pairs):,} regressors, but a model needs from 1 "
                f"to {MAX_REGRESSORS:,}. Change them."
            )

    @cached_property
    def pairs(self) -> list[tuple[int, int]]:
        """Each regressor's signal and lag."""
        return [(signal, lag) for signal, lags in enumerate(self.by_signal) for lag in lags]

    @cached_property
    def history(self) -> int:
        """How many rows come before the first that can be predicted."""
        return max(lag for _, lag in self.pairs)

    @cached_property
    def least_of_inputs(self) -> int:
        """The shortest lag of any input; beyond any forecast if none is read."""
        return min((lag for s, lag in self.pairs if s >= self.n_outputs), default=2**62)

    @cached_property
    def loops(self) -> Ints:
        loops = [(c, lag, s) for c, (s, lag) in enumerate(self.pairs) if s < self.n_outputs]
        return np.array(loops, np.int32).reshape(-1, 3)

    def names(self, signal_names: Sequence[str]) -> list[str]:
        return [f"{signal_names[s]}[t{f'-{lag}' if lag else ''}]" for s, lag in self.pairs]

    def table(self, values: Floats, ages: Ints | None = None) -> Floats:
        """The regressors of every row. They are all NaN where a stretch is still too young."""
        if 8 * len(values) * len(self.pairs) > MAX_TABLE_BYTES:
            raise ValueError(
                f"{len(values):,} rows of {len(self.pairs)} regressors are above the limit of "
                f"{MAX_TABLE_BYTES // 2**30} GiB. Use fewer lags, or a shorter record."
            )
        X = np.empty((len(values), len(self.pairs)), order="F")
        for column, (signal, lag) in enumerate(self.pairs):
            X[lag:, column] = values[: max(len(values) - lag, 0), signal]
        X[slice(self.history) if ages is None else np.flatnonzero(ages < self.history)] = np.nan
        return X
