"""Finds a series' seasons: patterns that come again after a fixed number of rows, their period."""

import math
import sys
from collections.abc import Sequence

import numpy as np
from scipy import fft
from scipy.special import fdtrc

from evoplug.models import DynamicModel, HasSeasons, supports
from evoplug.numerics.arrays import Floats
from evoplug.series.running import Series
from evoplug.series.spacing import DAY, MONTH_DAYS, Sampling

MAX_PERIOD = 9000  # A year of hours is within it.
_BUSINESS_DAYS = 261
# The chance that noise passes for a season of each usual period, in up to `_SHORT_SERIES` rows.
# A true season is clearer in more rows, so the chance falls.
_CHANCE_IF_USUAL = {4: 0.03, 7: 0.005, 12: 0.05, 24: 1e-3, 48: 1e-4, 52: 1e-3, 168: 1e-3, 365: 1e-3}
USUAL_PERIODS = tuple(_CHANCE_IF_USUAL)
_CHANCE_IF_DATED = 0.1
_CHANCE_IF_UNUSUAL = 1e-6
# The F ratio above which the other cycles predict a cycle better than no season does. Over a
# thousand phases far less is significant, and two bursts that happen to be alike can give it.
_RATIO_IF_UNUSUAL = 2.0
_SHORT_SERIES = 100
_FEWEST_ROWS = 8
_MOST_ROWS = 30_000
_MOST_SEASONS = 3
_PEAKS = 3
_LONG_PERIOD = 48
_PARTS = 12
_ROWS_A_LAG = 25
_MOST_LAGS = 4
_SHORT_PERIOD = 24  # It is estimated well enough without the help of a shorter one.
_ROUNDING = 1e-16  # Of a sum of squares.


def calendar_periods(sampling: Sampling | None) -> list[int]:
    """The rows in a day, a week and a year, where these suit the rows' step."""
    if sampling is None or not sampling.in_seconds:
        return []
    days = sampling.step / DAY
    if sampling.calendar == "business day":
        rows = [5 / days, _BUSINESS_DAYS / days]
    else:
        rows = [length / days for length in (1, 7, 12 * MONTH_DAYS)]
    return [round(count) for count in rows if 2 <= round(count) <= MAX_PERIOD]


def find_periods(y: Floats, sampling: Sampling | None = None) -> list[int]:
    """The periods of the seasons that clearly show in evenly spaced values, the shortest first.

    NaN marks a gap. It takes two cycles to show a period of the calendar or, without dates, a
    usual one such as 12. Any other takes three, which must be alike enough to predict each other.
    """
    y = y[-_MOST_ROWS:]
    known = np.flatnonzero(~np.isnan(y))
    if len(known) < _FEWEST_ROWS or not np.ptp(y[known]):
        return []
    y = y[known[0] : known[-1] + 1] - y[known].mean()
    y /= np.nanmax(np.abs(y))
    is_dated = sampling is not None and sampling.in_seconds
    dated = dict.fromkeys(calendar_periods(sampling), _CHANCE_IF_DATED)
    chances = {
        p: c for p, c in (dated if is_dated else _CHANCE_IF_USUAL).items() if 2 * p <= len(y)
    }
    found: list[int] = []
    while len(found) < _MOST_SEASONS and np.nanvar(_detrended(y)) > _ROUNDING:
        odds = {
            period: _odds(y, period, chances.get(period), found)
            for period in sorted({*_peaks(y), *chances})
            if all(earlier % period for earlier in found)
        }
        if not (clear := sorted((p for p in odds if odds[p] < 0), key=odds.__getitem__)):
            break
        # A multiple of a period shows its season too, and must then prove that it adds to it.
        parts = [p for p in clear[1:] if p in chances or clear[0] not in chances]
        found.append(next((p for p in parts if clear[0] % p == 0), clear[0]))
        y = y - _season(y, found[-1])
        chances = {p: c for p, c in chances.items() if is_dated or _go_together(found[-1], p)}
    short = [period for period in found if period <= _SHORT_PERIOD]
    return sorted(p for p in found if not any(q > p and q % p == 0 for q in short))


def periods_in(series: Series, sampling: Sampling | None = None) -> list[int]:
    """Those of any output, in the longest stretch."""
    rows = max(series.stretches, key=lambda own: own.stop - own.start, default=slice(0))
    return sorted({period for y in series.outputs[rows].T for period in find_periods(y, sampling)})


def naive_periods(model: DynamicModel, series: Series) -> list[int]:
    """The seasons that a naive forecast may repeat. One that may only follow an input is none."""
    declared = model.periods_ if supports(model, HasSeasons) else []
    return declared or ([] if model.input_names_ else periods_in(series))


def lead_of(model: DynamicModel, series: Series) -> int:
    """How many earlier rows the model should be given, to predict a row as well as it can."""
    return len(series.outputs) if supports(model, HasSeasons) else model.history_


def _go_together(shorter: int, longer: int) -> bool:
    """As a day does with a week, or a week with a year."""
    return longer % shorter == 0 or (shorter, longer) == (7, 365)


def _odds(y: Floats, period: int, chance: float | None, removed: Sequence[int]) -> float:
    """Below 0 if the season is clear. `chance` is None for a period that nobody expected."""
    least_ratio = _RATIO_IF_UNUSUAL if chance is None else 0.0

    def margin(values: Floats, rows: int, allowed: float, shorter: Sequence[int]) -> float:
        strictness = 2 * math.log(max(len(values) / _SHORT_SERIES, 1))
        return _log_chance(values, rows, shorter, least_ratio) - math.log(allowed) + strictness

    odds = margin(y, period, chance or _CHANCE_IF_UNUSUAL, removed)
    if chance is None or period < _LONG_PERIOD:
        return odds
    # A long and smooth season hardly shows from row to row, but does in the means of its parts.
    parts = np.arange(len(y)) * _PARTS // period
    with np.errstate(invalid="ignore"):
        means = np.bincount(parts, np.nan_to_num(y)) / np.bincount(parts, ~np.isnan(y))
    return min(odds, margin(means, _PARTS, chance, ()))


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


def _log_chance(y: Floats, period: int, removed: Sequence[int], least_ratio: float) -> float:
    """That noise shows so clear a season: an F test, once an autoregression has made it white.

    An F under `least_ratio` counts as no evidence.
    """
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
    if (ratio := (between / used) / (within / left)) < least_ratio:
        return 0.0
    chance = fdtrc(used, left, ratio)
    if chance > 0:
        return math.log(chance)
    # Too small for a float, and then near what the information criterion gives.
    criterion = float(used * math.log(left) - left * math.log1p(between / within)) / 2
    return min(criterion, math.log(sys.float_info.min))
