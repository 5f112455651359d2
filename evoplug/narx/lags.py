"""Which earlier values are a model's regressors, and the table that they make."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

from evoplug.errors import require_count, suggest
from evoplug.numerics.arrays import Floats, Ints

MAX_LAG = 10_000
MAX_REGRESSORS = 1_000
MAX_TABLE_BYTES = 4 * 2**30

Wanted = list[int] | None
"""One signal's lags, or None if they are to be chosen."""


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


def wanted_lags(setting: str, value: Any, names: Sequence[str], least: int) -> list[Wanted]:
    """Each signal's lags, from one choice for all, a list of lists, or a dict by name."""
    is_nested = isinstance(value, list | tuple) and any(map(np.ndim, value))
    if isinstance(value, Mapping) or is_nested:
        return [_lags(setting, own, least) for own in for_each(setting, value, names)]
    return [_lags(setting, value, least)] * len(names)


def for_each(setting: str, value: Any, names: Sequence[str]) -> list[Any]:
    """One entry for each signal, from a sequence or a dict by name."""
    if isinstance(value, Mapping):
        if unknown := [name for name in value if name not in names]:
            raise ValueError(f"{setting} names {unknown[0]!r}. {suggest(unknown[0], names)}")
        value = [value[name] for name in names if name in value]
    if len(value) != len(names):
        raise ValueError(f"{setting} must have one entry for each of {list(names)}.")
    return list(value)


def _lags(setting: str, value: Any, least: int) -> Wanted:
    if isinstance(value, str) and value == "auto":
        return None
    if isinstance(value, Integral):
        require_count(setting, value, least=0, most=MAX_REGRESSORS)
        return list(range(1, int(value) + 1))
    if not isinstance(value, list | tuple | range | np.ndarray) or len(value) > MAX_REGRESSORS:
        raise ValueError(
            f"{setting} must be a count, a list of up to {MAX_REGRESSORS:,} lags or 'auto', but is "
            f"{value!r:.60}."
        )
    for lag in value:
        require_count(f"A lag in {setting}", lag, least=least, most=MAX_LAG)
    return sorted(set(map(int, value)))
