"""Reads the settings that say which lags each signal has."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from evoplug.errors import require_count, suggest
from evoplug.series.lags import MAX_LAG, MAX_REGRESSORS

Wanted = list[int] | None
"""One signal's lags, or None if they are to be chosen."""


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
