"""Tests of whether a model's errors hold structure that it missed."""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from evoplug.numerics.arrays import Floats

CONFIDENCE = 0.99
_MOST_LAGS = 25


class Correlation(NamedTuple):
    """An output's residual against `other`, `lags` rows earlier, and the bound of mere chance."""

    output: str
    other: str
    lags: Floats
    values: Floats
    bound: float

    @property
    def outside(self) -> int:
        return int((np.abs(self.values) > self.bound).sum())

    @property
    def passes(self) -> bool:
        """One lag in a hundred is outside by chance, so one is allowed if it is not far out."""
        return self.outside <= 1 and bool(np.abs(self.values).max(initial=0) < 1.5 * self.bound)


def autocorrelation(residual: Floats, name: str) -> Correlation:
    count, reach = _extent(residual)
    values = correlate(residual, residual, reach)[reach + 1 :]
    return Correlation(name, "its past", np.arange(1.0, reach + 1), values, _bound(1, count))


def cross_correlation(residual: Floats, name: str, signal: Floats, other: str) -> Correlation:
    """The bound allows for each series' own correlation (Bartlett's formula)."""
    signal = np.where(np.isnan(residual), np.nan, signal)
    count, reach = _extent(residual)
    inflation = correlate(residual, residual, reach) @ correlate(signal, signal, reach)
    values = correlate(residual, signal, reach)[reach:]
    bound = _bound(max(float(inflation), 1.0), count)
    return Correlation(name, other, np.arange(0.0, reach + 1), values, bound)


def _extent(residual: Floats) -> tuple[int, int]:
    count = int((~np.isnan(residual)).sum())
    return count, min(_MOST_LAGS, count // 4)


def _bound(inflation: float, count: int) -> float:
    return NormalDist().inv_cdf((1 + CONFIDENCE) / 2) * math.sqrt(inflation / count)


def correlate(later: Floats, earlier: Floats, reach: int) -> Floats:
    """The correlation of ``later[t]`` with ``earlier[t - k]``, for k from `-reach` to `reach`."""
    a, b = (np.nan_to_num(signal - np.nanmean(signal)) for signal in (later, earlier))
    sums = np.correlate(np.pad(a, reach), b, mode="valid")
    return np.asarray(sums / (np.linalg.norm(a) * np.linalg.norm(b) or 1.0))
