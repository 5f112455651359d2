"""A pattern that repeats: classical decomposition, from the cycles before each row alone.

So the pattern is found afresh in whatever rows are given, and no date is needed to place it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d

from evoplug.numerics.arrays import Floats, Indices
from evoplug_seasonal.averages import bridged, running_mean, running_sum

_USUAL_GAIN = 0.15
_GAINS = (0.0, 0.4, 0.7)
_DOUBTS = (0.0, 0.5, 2.0)
_MOST_DOUBT = 1e6
_PARTS = (24, 8)  # Of a period, over which a smooth season may be averaged.
_LEVEL_GAINS = (0.02, 0.1, 0.3, 1.0)
_WORTH_A_CHANGE = 3.0  # Of the log likelihood.
_TINY = 1e-24


class Pattern(NamedTuple):
    """For each row and a period more: weighted sums over the same place in the cycles before it."""

    totals: Floats
    weights: Floats
    counts: Floats


@dataclass(frozen=True)
class Season:
    """Each cycle weighs ``1 - gain`` times the next, and `width` neighbouring rows are averaged.

    A pattern that has been seen k times is shrunk by ``k / (k + doubt)``.
    """

    period: int
    gain: float = _USUAL_GAIN
    doubt: float = 0.0
    width: int = 1

    @property
    def history(self) -> int:
        """The rows that it takes to see the whole pattern once."""
        return self.period + self._delay

    @property
    def _delay(self) -> int:
        return self.period // 2 + self.width // 2

    def split(self, z: Floats) -> "Decomposition":
        """`z` has at least `history` rows, and may have gaps."""
        parts = self._split(z, bridged(z))
        if np.isnan(z).any():  # A line across a gap lacks the season, which would bend the trend.
            parts = self._split(z, bridged(parts.adjusted) + parts.effects)
        return parts

    def figures(self, totals: Floats, weights: Floats, counts: Floats) -> Floats:
        return np.asarray(totals / (weights + _TINY) * counts / (counts + self.doubt + _TINY))

    def _split(self, z: Floats, filled: Floats) -> "Decomposition":
        period = self.period
        trend = _centred_trend(filled, period)
        deviations = np.nan_to_num(z - trend)
        is_known = (~np.isnan(z - trend)).astype(float)
        if self.width > 1:
            shares = uniform_filter1d(is_known, self.width, mode="constant")
            is_known = (shares * self.width > 0.5).astype(float)
            deviations = uniform_filter1d(deviations, self.width, mode="constant")
            deviations *= is_known / np.where(is_known, shares, 1.0)

        def over_cycles(values: Floats, gain: float) -> Floats:
            cycles = np.pad(values, (period, -len(z) % period)).reshape(-1, period)
            return running_sum(cycles, gain).ravel()

        pattern = Pattern(
            over_cycles(deviations, self.gain),
            over_cycles(is_known, self.gain),
            over_cycles(is_known, 0.0),
        )
        figures = self.figures(*pattern)
        figures[:period] = figures[period : 2 * period]  # The first cycle has only itself.
        return Decomposition(self, z, trend, pattern, figures)


@dataclass(frozen=True, eq=False)
class Decomposition:
    """`figures` are the season's effect on each row of `z`, and on those of one more period."""

    season: Season
    z: Floats
    trend: Floats
    pattern: Pattern
    figures: Floats

    @property
    def effects(self) -> Floats:
        return self.figures[: len(self.z)]

    @property
    def adjusted(self) -> Floats:
        return self.z - self.effects

    def ahead(self, origins: Indices, steps: Indices) -> Floats:
        """The effect so many steps after each origin, from the rows up to that origin."""
        season = self.season
        period = season.period
        latest = origins - (-steps % period)  # The last row at the same place in the cycle.
        is_settled = latest <= origins - season.history + period
        settled = self.figures[np.where(is_settled, latest + period, latest)]
        if season.width > 1:
            return settled
        # Half a period's trend is not known yet, and a line stands in for it.
        last = origins - period // 2
        span = np.clip(last, 1, 2 * period)
        slope = (self.trend[last] - self.trend[last - span]) / span
        deviations = self.z[latest] - self.trend[last] - slope * (latest - last)
        totals, weights, counts = (sums[latest] for sums in self.pattern)
        kept = 1 - season.gain
        fresh = season.figures(kept * totals + deviations, kept * weights + 1, counts + 1)
        return np.where(is_settled | np.isnan(fresh), settled, fresh)


def fitted_seasons(z: Floats, periods: Sequence[int], is_tuned: bool = True) -> list[Season]:
    """One for each period, of what the shorter ones leave."""
    seasons = []
    for period in periods:
        season = Season(period, doubt=_doubt(z, period))
        if period < periods[-1]:  # If it changed quickly, it would chase the longer season.
            season = replace(season, gain=0.0)
        if is_tuned:
            season = _tuned(season, z, may_change=period == periods[-1])
        seasons.append(season)
        z = season.split(z).adjusted
    return seasons


def level_error(adjusted: Floats, first: int, steps: int = 1) -> float:
    """The log mean squared error of simple smoothing, at its best, from row `first` on."""
    filled = bridged(adjusted)
    targets = adjusted[first + steps :]
    errors = [(targets - running_mean(filled, g)[first:-steps]) for g in _LEVEL_GAINS]
    known = ~np.isnan(targets)
    # About their mean, since a steady trend is no fault of the season's.
    return math.log(min(e[known].var() for e in errors) + _TINY) if known.sum() > 1 else 0.0


def _tuned(season: Season, z: Floats, may_change: bool) -> Season:
    """Rolling validation overrules the usual settings only where it is clear."""
    period = season.period
    count = np.count_nonzero(~np.isnan(z[period:]))

    def loss(other: Season) -> float:
        adjusted = other.split(z).adjusted
        return float(np.mean([level_error(adjusted, period, s) for s in {1, -(-period // 4)}]))

    def best_of(usual: Season, others: list[Season]) -> Season:
        losses = {other: count / 2 * loss(other) for other in {usual: 0, **dict.fromkeys(others)}}
        losses[usual] -= _WORTH_A_CHANGE
        return min(losses, key=losses.__getitem__)

    widths = sorted({1, *(period // parts | 1 for parts in _PARTS)})
    season = best_of(season, [replace(season, width=w, doubt=d) for w in widths for d in _DOUBTS])
    return best_of(season, [replace(season, gain=gain) for gain in _GAINS if may_change])


def _doubt(z: Floats, period: int) -> float:
    """The noise's variance over the pattern's, by an analysis of variance of whitened values."""
    phases = np.arange(len(z)) % period

    def phase_means(values: Floats) -> Floats:
        own = phases[: len(values)]
        counts = np.bincount(own, ~np.isnan(values)).clip(1)
        return np.asarray((np.bincount(own, np.nan_to_num(values)) / counts)[own])

    changes = z[period:] - z[:-period]
    slope = np.nansum(changes) / max(int((~np.isnan(changes)).sum()), 1) / period
    level = z - slope * np.arange(len(z))
    noise = np.nan_to_num(level - phase_means(level))
    memory = np.clip(noise[1:] @ noise[:-1] / (noise @ noise + _TINY), 0, 1)
    white = level[1:] - memory * level[:-1]
    known = ~np.isnan(white)
    if known.sum() <= period + 1:
        return 1.0
    means = phase_means(white)[known]
    between = means.var() * known.sum() / (period - 1)
    within = ((white[known] - means) ** 2).sum() / (known.sum() - period - 1)
    doubt = known.sum() / period * within / max(float(between - within), _TINY)
    return min(float(doubt), _MOST_DOUBT)


def _centred_trend(z: Floats, period: int) -> Floats:
    """The mean of the period around each row. It is NaN in the last half period."""
    half = period // 2
    sums = np.append(0, np.cumsum(z - z[0]))
    means = z[0] + (sums[period:] - sums[:-period]) / period
    if period % 2 == 0:
        means = (means[1:] + means[:-1]) / 2
    slope = np.mean(z[period : period + half] - z[:half]) / period
    return np.concatenate([means[0] + slope * np.arange(-half, 0), means, np.full(half, np.nan)])
