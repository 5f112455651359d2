"""Finds a series' seasons: patterns that come again after a fixed number of rows, their period."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import fft
from scipy.special import fdtrc

from evoplug.models import DynamicModel, HasSeasons, supports
from evoplug.numerics.arrays import Floats
from evoplug.series.lags import MAX_LAG
from evoplug.series.running import Series
from evoplug.series.spacing import usual_step

MAX_PERIOD = MAX_LAG - 1
_DAY = 86_400.0
_YEAR = 365.25 * _DAY
# The chance that noise passes for a season of each usual period, in up to `_SHORT_SERIES` rows.
# A true season is clearer in more rows, so the chance falls.
_CHANCE_IF_USUAL = {4: 0.03, 7: 0.005, 12: 0.05, 24: 1e-3, 48: 1e-4, 52: 1e-3, 168: 1e-3}
_CHANCE_IF_DATED = 0.1
_CHANCE_IF_UNUSUAL = 1e-6
_SHORT_SERIES = 100
_FEWEST_ROWS = 8
_MOST_ROWS = 30_000
_MOST_SEASONS = 3
_PEAKS = 3
_ROWS_A_LAG = 25
_MOST_LAGS = 4
_SHORT_PERIOD = 24  # It is estimated well enough without the help of a shorter one.
_ROUNDING = 1e-16  # Of a sum of squares.


def step_of(index: pd.Index | None) -> float | None:
    """The seconds from one row to the next, or None unless the index holds dates."""
    if isinstance(index, pd.PeriodIndex):
        index = index.to_timestamp()
    if not isinstance(index, pd.DatetimeIndex) or len(index) < 2:
        return None
    return usual_step(np.asarray((index[1:] - index[:-1]).total_seconds(), np.float64)) or None


def calendar_periods(step: float | None) -> list[int]:
    """The rows in a day, a week and a year, where these suit rows that are `step` seconds apart."""
    if not step:
        return []
    if step < 0.9 * _DAY:
        rows = [_DAY / step, 7 * _DAY / step]
    elif step < 1.1 * _DAY:
        rows = [5, 7, 365]  # Business days have the same step.
    else:
        rows = [_YEAR / step]
    return [round(count) for count in rows if 2 <= round(count) <= MAX_PERIOD]


def find_periods(y: Floats, step: float | None = None) -> list[int]:
    """The periods of the seasons that clearly show in evenly spaced values, the shortest first.

    NaN marks a gap. It takes two cycles to show a usual period, and three for any other.
    """
    known = np.flatnonzero(~np.isnan(y[-_MOST_ROWS:]))
    if len(known) < _FEWEST_ROWS or not np.ptp(y[-_MOST_ROWS:][known]):
        return []
    y = y[-_MOST_ROWS:][known[0] : known[-1] + 1]
    y = (y - np.nanmean(y)) / np.nanmax(np.abs(y - np.nanmean(y)))
    dated = dict.fromkeys(calendar_periods(step), _CHANCE_IF_DATED)
    chances = {p: c for p, c in (dated if step else _CHANCE_IF_USUAL).items() if 2 * p <= len(y)}
    strictness = 2 * math.log(max(len(y) / _SHORT_SERIES, 1))
    found: list[int] = []
    while len(found) < _MOST_SEASONS and np.nanvar(_detrended(y)) > _ROUNDING:
        offered = dict.fromkeys(_peaks(y), _CHANCE_IF_UNUSUAL) | chances
        odds = {
            period: _log_chance(y, period, found) - math.log(chance) + strictness
            for period, chance in sorted(offered.items())
            if all(earlier % period for earlier in found)
        }
        if not (clear := sorted((p for p in odds if odds[p] < 0), key=odds.__getitem__)):
            break
        # A multiple of a period shows its season too, and must then prove that it adds to it.
        found.append(next((p for p in clear[1:] if clear[0] % p == 0), clear[0]))
        y = y - _season(y, found[-1])
        chances = {p: c for p, c in chances.items() if step or p % found[-1] == 0}
    short = [period for period in found if period <= _SHORT_PERIOD]
    return sorted(p for p in found if not any(q > p and q % p == 0 for q in short))


def periods_in(series: Series, step: float | None = None) -> list[int]:
    """Those of any output, in the longest stretch."""
    rows = max(series.stretches, key=lambda own: own.stop - own.start, default=slice(0))
    return sorted({period for y in series.outputs[rows].T for period in find_periods(y, step)})


def naive_periods(model: DynamicModel, series: Series) -> list[int]:
    """The seasons that a naive forecast may repeat. One that only follows an input is none."""
    declared = model.periods_ if supports(model, HasSeasons) else []
    return declared or ([] if model.input_names_ else periods_in(series))


def lead_of(model: DynamicModel, series: Series) -> int:
    """How many earlier rows the model should be given, to predict a row as well as it can."""
    return len(series.outputs) if supports(model, HasSeasons) else model.history_


def _detrended(y: Floats) -> Floats:
    times = np.where(np.isnan(y), np.nan, np.arange(len(y)))
    times -= np.nanmean(times)
    return np.asarray(y - np.nanmean(y) - times * np.nansum(times * y) / np.nansum(times**2))


def _phase_means(y: Floats, period: int) -> Floats:
    """For each row, the mean of all that are a whole number of periods from it."""
    phases = np.arange(len(y)) % period
    counts = np.bincount(phases, ~np.isnan(y), period)
    return np.asarray(np.bincount(phases, np.nan_to_num(y), period) / counts.clip(1))[phases]


def _season(y: Floats, period: int) -> Floats:
    """The pattern that, beside a line, fits best."""
    times = np.where(np.isnan(y), np.nan, np.arange(len(y)))
    within = times - _phase_means(times, period)
    slope = np.nansum(within * y) / (np.nansum(within**2) or 1.0)
    return _phase_means(y - slope * times, period)


def _peaks(y: Floats) -> list[int]:
    """The periods at whose multiples the values, or their changes, are most alike."""
    longest = min(len(y) // 3, MAX_PERIOD)
    peaks = []
    for values in (_detrended(y), _detrended(np.diff(y, prepend=y[0]))):
        spectrum = fft.rfft(np.nan_to_num(values), 2 * len(y))
        products = fft.irfft(np.abs(spectrum) ** 2)[: len(y)]
        sums = np.array([products[p::p].sum() * p**0.5 for p in range(1, longest + 2)])
        sums[0] = -np.inf
        tops = np.flatnonzero((sums[1:-1] > sums[:-2]) & (sums[1:-1] >= sums[2:])) + 1
        peaks += (tops[np.argsort(-sums[tops])[:_PEAKS]] + 1).tolist()
    return peaks


def _log_chance(y: Floats, period: int, removed: Sequence[int]) -> float:
    """That noise shows so clear a season: an F test, once an autoregression has made it white."""
    order = min(1 + len(y) // _ROWS_A_LAG, _MOST_LAGS)
    noise = np.nan_to_num(_detrended(y - _season(y, period)))
    lagged = np.lib.stride_tricks.sliding_window_view(noise, order + 1)
    # The ridge is for a series with no noise, whose rounding errors follow any law.
    gram = lagged.T @ lagged + _ROUNDING * len(y) * np.eye(order + 1)
    slopes = np.linalg.solve(gram[:-1, :-1], gram[:-1, -1])
    white = _detrended(np.convolve(_detrended(y), np.append(1, -slopes[::-1]), "valid"))
    used = period - max([1, *(shorter for shorter in removed if period % shorter == 0)])
    left = np.count_nonzero(~np.isnan(white)) - period - order - 1
    if left < 1:
        return 0.0
    within = np.nansum((white - _phase_means(white, period)) ** 2) + _ROUNDING * len(y)
    between = max(np.nansum(white**2) - within, 0.0)
    chance = fdtrc(used, left, (between / used) / (within / left))
    if chance > 0:
        return math.log(chance)
    # Too small for a float, and then near what the information criterion gives.
    return float(used * math.log(left) - left * math.log1p(between / within)) / 2
