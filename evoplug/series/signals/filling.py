"""A signal's values between its samples: in a hole, or on a grid. Times are counted in steps."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from evoplug.numerics.arrays import Bools, Floats, Indices
from evoplug.series.running import Series
from evoplug.series.spacing import REACH

TINY = 1e-6  # Steps, within which two times are the same.
METHODS = {
    "linear": "interpolated",
    "hold": "held",
    "nearest": "held, and switched midway between samples",
    "mean": "averaged over each step",
}

_SMOOTH = 0.6  # A line's error over that of holding: 0.7 for a random walk, and 1 for steps.
_CHANGES_A_STEP = 0.75
_FOR_EVER = 1e9


class Rule(NamedTuple):
    """One of `METHODS`, for times between samples that are at most `reach` steps apart."""

    method: str = "hold"
    reach: float = REACH

    @classmethod
    def of(cls, times: Floats, values: Floats, stretch: Indices, least_reach: float) -> Self:
        """For an input. Only a smooth one is interpolated, and only a restless one averaged.

        `stretch` numbers each row's stretch.
        """
        known = ~np.isnan(values)
        times, values = times[known], values[known]
        is_inside = np.diff(stretch[known]) == 0
        steps = np.diff(times)
        if not (steps[is_inside] > 0).any():
            return cls("hold", _FOR_EVER)
        usual = float(np.quantile(steps[is_inside], 0.9, method="lower"))
        reach = max(least_reach, REACH * usual)
        changes = np.diff(values)
        is_middle = is_inside[1:] & is_inside[:-1]
        shares = steps[:-1] / np.maximum(steps[1:] + steps[:-1], TINY)
        misses = changes[:-1] - shares * (changes[1:] + changes[:-1])
        is_smooth = (
            np.abs(misses[is_middle]).sum() < _SMOOTH * np.abs(changes[:-1][is_middle]).sum()
        )
        if is_smooth and np.count_nonzero(changes) > len(changes) / 2:
            return cls("linear", reach)
        rate = np.count_nonzero(changes[is_inside]) / steps[is_inside].sum()
        return cls("mean" if rate > _CHANGES_A_STEP else "hold", reach)

    def reaches(self, times: Floats, known: Bools, wanted: Floats) -> Bools:
        """Whether each `wanted` time is at a sample, or in a short hole. An end may have one."""
        own = times[known]
        spans = np.diff(own, prepend=times[0] - 1, append=times[-1] + 1)
        is_short = spans <= self.reach + TINY
        is_short[0] = spans[0] <= REACH + TINY  # Nothing says what came before a first change.
        after = own.searchsorted(wanted + TINY)
        return np.asarray(is_short[after] | (np.abs(wanted - own[after - 1]) <= TINY))

    def at(self, times: Floats, values: Floats, wanted: Floats) -> Floats:
        """The signal at these very times; NaN in a long hole."""
        if not (known := ~np.isnan(values)).any():
            return np.full(len(wanted), np.nan)
        if self.method == "linear":
            found = np.interp(wanted, times[known], values[known])
        else:
            found = _held(self._switches(times[known]), values[known], wanted)
        return np.where(self.reaches(times, known, wanted), found, np.nan)

    def on_grid(self, times: Floats, values: Floats, grid: Floats) -> tuple[Floats, Floats]:
        """The signal at times one step apart, and the time of the last sample that each one reads.

        A held input stands for the step that follows, as in an evenly sampled record.
        """
        if not (known := ~np.isnan(values)).any() or not len(grid):
            return np.full(len(grid), np.nan), grid
        own, values = times[known], values[known]
        read = grid + 1
        if self.method == "linear":
            found, read = _interpolated(own, values, grid)
        elif self.method == "mean":
            found = _averaged(own, values, grid)
        else:
            found = _held(self._switches(own), values, grid + 0.5 - 2 * TINY)
        is_reached = self.reaches(times, known, grid)
        return np.where(is_reached, found, np.nan), np.where(is_reached, read, grid)

    def _switches(self, times: Floats) -> Floats:
        """When each sample's value took over."""
        if self.method != "nearest":
            return times
        return np.append(times[0], (times[:-1] + times[1:]) / 2)


def input_rules(series: Series, least_reach: float = REACH) -> list[Rule]:
    """The rule that suits each input."""
    rows = np.arange(len(series.inputs))
    times = rows.astype(np.float64) if series.times is None else series.times
    stretch = np.searchsorted([own.start for own in series.stretches], rows, "right")
    return [Rule.of(times, own, stretch, least_reach) for own in series.inputs.T]


def filled(series: Series, rules: Sequence[Rule]) -> Series:
    """With a value in each short hole of an input; `series` itself if none is missing.

    A blank row among even, measured ones stays a gap, since that is how recordings are set apart.
    """
    inputs = with_holes_filled(series.inputs, rules, series.stretches, series.times)
    if inputs is series.inputs:
        return series
    blank = [np.isnan(own).all(axis=1) for own in (series.outputs, series.inputs)]
    if series.times is None and max(map(np.mean, blank)) < 0.5:
        inputs[blank[0] & blank[1]] = np.nan
    return replace(series, inputs=inputs)


def with_holes_filled(
    inputs: Floats, rules: Sequence[Rule], stretches: Sequence[slice], times: Floats | None = None
) -> Floats:
    """The inputs with a value in each short hole; `inputs` itself if none is missing."""
    is_missing = np.isnan(inputs)
    if not is_missing.any():
        return inputs
    times = np.arange(len(inputs), dtype=np.float64) if times is None else times
    whole = inputs.copy("K")
    for rows in stretches:
        for column in np.flatnonzero(is_missing[rows].any(axis=0)).tolist():
            holes = is_missing[rows, column]
            own = times[rows]
            whole[rows, column][holes] = rules[column].at(own, inputs[rows, column], own[holes])
    return whole


def _held(times: Floats, values: Floats, wanted: Floats) -> Floats:
    return values[np.maximum(times.searchsorted(wanted + TINY) - 1, 0)]


def _interpolated(times: Floats, values: Floats, grid: Floats) -> tuple[Floats, Floats]:
    """Samples that are nearest to one grid time count as their mean, so that every one is used."""
    firsts = np.flatnonzero(np.diff(np.rint(times - grid[0]), prepend=-np.inf))
    counts = np.diff(firsts, append=len(times))
    middles, means = (np.add.reduceat(own, firsts) / counts for own in (times, values))
    after = np.minimum(middles.searchsorted(grid - TINY), len(middles) - 1)
    is_at_sample = np.abs(middles[after] - grid) <= TINY
    found = np.where(is_at_sample, means[after], np.interp(grid, middles, means))
    return found, np.maximum(times[firsts + counts - 1][after], grid)


def _averaged(times: Floats, values: Floats, grid: Floats) -> Floats:
    edges = np.append(grid, grid[-1] + 1)
    knots = np.concatenate([[min(edges[0], times[0])], times[1:], [max(edges[-1], times[-1])]])
    level = values.mean()  # Sums of large values would lose the small ones.
    sums = np.append(0.0, ((values - level) * np.diff(knots)).cumsum())
    return np.asarray(level + np.diff(np.interp(edges, knots, sums)))
