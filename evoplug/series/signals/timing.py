"""Judges whether times are even, and chooses a grid for those that are not."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from evoplug.numerics.arrays import Bools, Floats
from evoplug.series.spacing import DAY, JITTER, REACH, Sampling, usual_step

_LONGEST_SKIP = 1000  # Steps, for a model that keeps skipped rows.
_DRIFT = 0.1
_DRIFT_STEPS = 16
_FEW_ODD_STEPS = 2
_ODD_SHARE = 0.01  # As gaps, more would cost too many of the rows that lag them.
_MOST_BREAKS = 0.2  # With more, rows come in bursts that are too short for any lag.
_ON_A_TICK = 0.1  # Steps.
_MOST_TICKS_A_ROW = 3


class ResamplingWarning(UserWarning):
    """Uneven times were put on an even grid."""


class Timeline(NamedTuple):
    """The rows that open a stretch, and each row's time in steps, unless they need no grid."""

    opens: Bools
    times: Floats | None


def judged(steps: Floats, measured: Bools, usual: Sampling) -> Sampling:
    """`usual` if the times are even but for a few gaps, and otherwise the grid to put them on.

    `steps` lead from each row to the next, and are NaN between recordings. `measured` is rows x
    outputs. The grid follows the output with the fewest values.
    """
    last = len(measured) - int(measured[::-1, 0].argmax())  # Planned inputs may follow.
    is_whole = measured[:last].all() and not measured[last:].any()
    if is_whole and (np.abs(steps / usual.step - 1) <= _DRIFT).all():
        return usual  # The usual case, at little cost.
    own = _between(steps, measured[:, measured.sum(axis=0).argmin()])
    if not (own > 0).any():
        own = steps[~np.isnan(steps)]
    is_slower = len(own) > _FEW_ODD_STEPS and np.quantile(own, 0.1) > (1 + JITTER) * usual.step
    if not (own > 0).any() or (not is_slower and _are_even(steps, usual)):
        return usual
    own = own[own > 0]
    longest = REACH * float(np.quantile(own, 0.9, method="lower"))
    step = _grid_step(own[own <= longest], usual.in_seconds)
    calendar = usual.calendar if is_same_step(step, usual.step) else None
    step = usual.step if calendar else step
    reach = max(longest / step, REACH)
    return replace(usual, step=step, calendar=calendar, is_even=False, reach=reach)


def is_same_step(step: float, other: float, n_rows: float = math.inf) -> bool:
    """Whether `n_rows` with this `step` may be sampled at the `other` one."""
    return abs(step / other - 1) <= max(_DRIFT, JITTER / max(n_rows - 1, 1))


def timeline(steps: Floats, own: Sampling, grid: Sampling, keeps_skips: bool = False) -> Timeline:
    """How rows that were `judged` to have their `own` sampling reach a model of that `grid`.

    With `keeps_skips`, the skips of even times are to be rows of NaN and not breaks.
    """
    ratios = steps / (own.step if own.is_even and grid.is_even else grid.step)
    is_unknown = np.isnan(ratios)
    reach = grid.reach
    if own.is_even and grid.is_even:
        breaks = ~(np.abs(ratios - 1) <= JITTER)
        if not keeps_skips or (breaks == is_unknown).all():
            return Timeline(np.append(True, breaks), None)
        ratios = np.maximum(np.rint(ratios), 1)
        reach = _LONGEST_SKIP
    elif not (np.abs(ratios - np.maximum(np.rint(ratios), ratios > 0)) > _ON_A_TICK).any():
        ratios = np.rint(ratios)
    opens = np.append(True, ~(ratios <= reach))
    if (ratios[~is_unknown] == 1).all():
        return Timeline(opens, None)
    return Timeline(opens, np.append(0.0, np.nan_to_num(ratios).cumsum()))


def _between(steps: Floats, rows: Bools) -> Floats:
    """The times from each of these rows to the next one in its recording."""
    times = np.append(0.0, np.nan_to_num(steps).cumsum())[rows]
    recordings = np.append(0, np.isnan(steps).cumsum())[rows]
    return np.asarray(np.diff(times)[np.diff(recordings) == 0])


def _are_even(steps: Floats, usual: Sampling) -> bool:
    ratios = steps[~np.isnan(steps)] / usual.step
    if (ratios == 0).any():
        return False
    if usual.calendar in ("month", "business day"):
        return True
    breaks = np.abs(ratios - 1) > JITTER
    n_odd = np.count_nonzero(breaks & (ratios < REACH + JITTER))
    if n_odd > max(_FEW_ODD_STEPS, _ODD_SHARE * len(ratios)):
        return False
    if breaks.sum() > max(1, _MOST_BREAKS * len(ratios)):
        return False
    if len(ratios) < _DRIFT_STEPS:
        return True
    # Jitter averages out, and a slightly different rate does not.
    rates = sliding_window_view(np.where(breaks, 1, ratios), _DRIFT_STEPS).mean(axis=1)
    return bool((np.abs(rates - 1) <= _DRIFT).all())


def _grid_step(steps: Floats, in_seconds: bool) -> float:
    """The clock's tick if rows were merely dropped, and otherwise the mean step, rounded."""
    mean = float(steps.mean())
    tick = usual_step(steps[steps <= (1 + JITTER) * np.quantile(steps, 0.1, method="lower")])
    is_on_tick = np.abs(steps / tick - np.rint(steps / tick)) <= _ON_A_TICK
    if is_on_tick.mean() > 0.9 and mean <= _MOST_TICKS_A_ROW * tick:
        return float(f"{tick:.9g}")
    unit = next((unit for unit in (DAY, 3600, 60) if in_seconds and mean > 0.98 * unit), 1)
    digits = 1 if abs(float(f"{mean / unit:.1g}") * unit / mean - 1) < 0.02 else 2
    return float(f"{mean / unit:.{digits}g}") * unit
