"""Intervals from sampled trajectories.

Each path takes a stretch of the training record's errors, from its own starting point, so that
their correlation in time is kept. Paths take turns among a committee's members.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import special

from evoplug.errors import require_between
from evoplug.models import fits_free_run
from evoplug.narx.dynamics import Dynamics
from evoplug.numerics.arrays import Bools, Floats
from evoplug.series.lags import MAX_LAG
from evoplug.series.residuals import correlate

N_PATHS = 200
_ROWS_AT_ONCE = MAX_LAG
_ROWS_IN_CACHE = 250  # Of all the paths, while they are sorted.
_LONGEST_MEMORY = 500
_RANGES_TO_STRAY = 1.5  # No two paths within the training range are over 1 apart.
_BATCHES = 10  # Each is long beside the errors' memory, so their means are independent.
_SCRAMBLE = 77  # A stride that shares no factor with the number of paths.


class Errors(NamedTuple):
    """Rows x outputs, as large as they would be on new data. `free_run` is empty unless fitted.

    `drift` is how far the mean of each output's one-step errors may lie from 0 on new data.
    """

    one_step: Floats
    free_run: Floats
    drift: Floats

    @classmethod
    def of(cls, one_step: Floats, free_run: Floats) -> "Errors":
        """The fit made the errors' mean 0. That hides one standard error, and costs another."""
        batches = np.array_split(one_step, min(_BATCHES, len(one_step)))
        variances = np.var([batch.mean(axis=0) for batch in batches], axis=0, ddof=1)
        return cls(one_step, free_run, np.sqrt(2 * variances / len(batches)))


def around_run(
    dynamics: Dynamics, X: Floats, centre: Floats, errors: Errors, coverage: float
) -> Floats:
    """The band of a free run, found a piece at a time so that memory does not grow with it.

    One-step errors are fed back, so they pile up as disturbances do in the plant. If the plant
    settles and was fitted in free run, the errors of that run hold all of this already, and are
    added to the members' own runs.
    """
    ends = np.empty((*centre.shape, 2))
    runs = None
    for first in range(0, len(X), _ROWS_AT_ONCE):
        rows = slice(first, min(first + _ROWS_AT_ONCE, len(X)))
        if len(errors.free_run) and fits_free_run(estimator := dynamics.estimators[0]):
            calm = np.zeros((estimator.n_members_, *centre[rows].shape))
            runs = dynamics.run(X[rows], calm, earlier=runs)
            paths = _since_a_start(errors.free_run, rows)
            for member, own in enumerate(runs):
                is_near = _is_near(dynamics, own, centre[rows])
                paths[member :: len(runs)] += np.where(is_near, own, centre[rows])
        else:
            paths = runs = _shaken(dynamics, X[rows], centre[rows], errors, rows, runs)
        ends[rows] = _band(paths, centre[rows], coverage)
    return ends


def _shaken(
    dynamics: Dynamics, X: Floats, centre: Floats, errors: Errors, rows: slice,
    earlier: Floats | None,
) -> Floats:  # fmt: skip
    """Runs with errors fed back. The whole committee redoes any on which its member ran off."""
    shocks = _stretches(errors.one_step, rows)
    ranks = _SCRAMBLE * np.arange(N_PATHS) % N_PATHS
    shocks += special.ndtri((ranks + 0.5) / N_PATHS)[:, None, None] * errors.drift
    runs = dynamics.run(X, shocks, earlier)
    strays = ~_is_near(dynamics, runs, centre).all(axis=(1, 2))
    if fits_free_run(dynamics.estimators[0]) and strays.any():
        before = None if earlier is None else earlier[strays]
        runs[strays] = dynamics.run(X, shocks[strays], before, in_turns=False)
    return runs


def _is_near(dynamics: Dynamics, runs: Floats, centre: Floats) -> Bools:
    """The range is that of training, or of the prediction if that goes further."""
    spans = np.maximum(dynamics.high - dynamics.low, np.ptp(centre, axis=0))
    return np.asarray(np.abs(runs - centre) <= _RANGES_TO_STRAY * spans)


def around_predictions(
    dynamics: Dynamics, X: Floats, centre: Floats, steps: int, errors: Errors, coverage: float
) -> Floats:
    """The band of predictions `steps` ahead."""
    ends = np.empty((*centre.shape, 2))
    for first in range(0, len(X), _ROWS_AT_ONCE):
        rows = slice(max(first - steps, 0), min(first + _ROWS_AT_ONCE, len(X)))
        shocks = _stretches(errors.one_step, rows)
        piece = X[rows]
        if steps == 1:
            paths = centre[rows] + shocks
        else:
            paths = np.array([dynamics.ahead(piece, steps, path) for path in shocks])
        ends[first : rows.stop] = _band(paths, centre[rows], coverage)[first - rows.start :]
    return ends


def _stretches(errors: Floats, rows: slice) -> Floats:
    """Paths x rows x outputs. The starting points are evenly spread, so results repeat."""
    starts = np.arange(N_PATHS) * len(errors) // N_PATHS
    length = rows.stop - rows.start
    looped = errors.take(np.arange(len(errors) + length) + rows.start % len(errors), 0, mode="wrap")
    return np.asarray(sliding_window_view(looped, length, axis=0)[starts].swapaxes(1, 2))


def _since_a_start(errors: Floats, rows: slice) -> Floats:
    """Stretches less what remains of the error just before them, which a fresh start removes."""
    paths = _stretches(errors, rows)
    reach = min(len(errors) // 4, _LONGEST_MEMORY)
    memory = np.column_stack([correlate(own, own, reach)[reach + 1 :] for own in errors.T])
    remaining = memory[rows]
    paths[:, : len(remaining)] -= remaining * _stretches(errors, slice(-1, 0))
    return paths


def _band(paths: Floats, centre: Floats, coverage: float) -> Floats:
    """Rows x outputs x 2. A path that ran wild counts as beyond both ends."""
    require_between("coverage", coverage, 0, 0.99)
    rank = (N_PATHS + 1) * (1 - coverage) / 2 - 1
    near = int(rank)
    part = rank % 1
    ends = np.empty((*centre.shape, 2))
    for first in range(0, len(centre), _ROWS_IN_CACHE):
        rows = slice(first, first + _ROWS_IN_CACHE)
        ranked = paths[:, rows].transpose(1, 2, 0).copy()
        is_wild = ~np.isfinite(ranked)
        ranked[is_wild] = np.inf
        ranked.sort()
        n_wild = is_wild.sum(axis=2, keepdims=True)
        places = np.array([near, N_PATHS - 1 - near]) - n_wild * [1, 0]
        outer = np.take_along_axis(ranked, places.clip(0), axis=2)
        inner = np.take_along_axis(ranked, np.add(places, [1, -1]).clip(0), axis=2)
        with np.errstate(invalid="ignore"):
            ends[rows] = np.where(n_wild > near, [-np.inf, np.inf], outer + part * (inner - outer))
    ends[np.isnan(centre)] = np.nan
    return ends
