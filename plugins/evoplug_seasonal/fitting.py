"""Chooses one output's periods and transform, and fits the parts of its `Forecaster` in turn."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from evoplug.models import Regressor
from evoplug.numerics.arrays import Floats
from evoplug.series.seasons import calendar_periods, find_periods
from evoplug.series.spacing import Sampling
from evoplug_seasonal.averages import bridged
from evoplug_seasonal.combination import Combination
from evoplug_seasonal.forecaster import Forecaster, decomposed
from evoplug_seasonal.intervals import error_sizes
from evoplug_seasonal.remainder import first_held_back, refitted, validated_remainder, variance_left
from evoplug_seasonal.season import Season, fitted_seasons, level_error
from evoplug_seasonal.transform import Transform

_MOST_ROWS = 30_000  # The latest, from which the few settings are estimated.
_ROOT_BONUS = 2.0  # Of the log likelihood: the root is never far wrong.
_MOST_LEFT = 0.8  # Of the variance. With less trend and season than that, the job is for `Narx`.
_USUAL_HORIZON = 8
_SEASONS_AHEAD = 1.5
_EARLIEST_ORIGIN = 3

Stretch = tuple[Floats, Floats]
"""An output's unbroken rows, and the inputs'."""


def fitted_forecaster(
    stretches: Sequence[Stretch],
    periods: Sequence[int] | None,
    sampling: Sampling | None,
    build: Callable[[], Regressor] | None,
) -> tuple[Forecaster, Floats]:
    """It, and its `error_sizes`. `periods` are found if None. `build` makes a regressor."""
    stretches = [own for own in map(_trimmed, stretches) if len(own[0])]
    if not stretches:
        raise ValueError("No row has an output and every input. Give a record with fewer gaps.")
    y, u = max(stretches, key=lambda own: len(own[0]))
    options = Transform.options(np.concatenate([own for own, _ in stretches]))
    if u.shape[1]:
        options = options[:1]  # So that an input's effect is in the output's unit.
    if periods is None:
        z = options[len(options) // 2].forward(y)
        periods = find_periods(z - u @ _effects([(z, u)], 1), sampling)
    elif 2 * max(periods, default=0) > len(y):
        raise ValueError(
            f"A period of {max(periods):,} needs {2 * max(periods):,} unbroken rows, but there "
            f"are {len(y):,}. Give more, or a shorter period."
        )
    transform = min(options, key=lambda option: _misfit(option, y, periods))
    transformed = [(transform.forward(own), inputs) for own, inputs in stretches]
    effects = _effects(transformed, min(periods, default=1))
    zs = [own - inputs @ effects for own, inputs in transformed]
    seasons = fitted_seasons(max(zs, key=len), periods)
    zs = [z for z in zs if all(len(z) >= season.history for season in seasons)]

    adjusted = _joined([decomposed(z, seasons)[1] for z in zs])
    a, is_known = bridged(adjusted), ~np.isnan(adjusted)
    # The first cycle is adjusted by itself, and so looks smoother than it is.
    first = min(max(periods, default=0), len(a) // 2)
    combination = Combination.fit(a, is_known, first, _horizon(seasons, sampling, len(a)))
    forecaster = Forecaster(transform, effects, seasons, combination)
    if build is not None and variance_left(a) > _MOST_LEFT * np.nanvar(np.concatenate(zs)):
        build = None
    remainder = (
        None if build is None else validated_remainder(build, a, is_known, first, combination)
    )
    origin = max(first - 1, _EARLIEST_ORIGIN)
    if build is None or remainder is None:
        return forecaster, error_sizes(forecaster, [(z, origin) for z in zs])
    # Before the refit, while the last rows are still new to the regressor.
    unseen = len(a) - first_held_back(len(a))
    ends = np.cumsum([len(z) for z in zs[::-1]])[::-1]
    trials = [(z, max(end - unseen, origin)) for z, end in zip(zs, ends, strict=True)]
    sizes = error_sizes(replace(forecaster, remainder=remainder), trials)
    return replace(forecaster, remainder=refitted(remainder, build(), a, is_known, first)), sizes


def _trimmed(stretch: Stretch) -> Stretch:
    y, u = stretch
    known = np.flatnonzero(~np.isnan(y + u.sum(axis=1)))
    known = known[known >= known.max(initial=0) - _MOST_ROWS]
    rows = slice(known[0], known[-1] + 1) if len(known) else slice(0)
    return y[rows], u[rows]


def _effects(stretches: Sequence[Stretch], lag: int) -> Floats:
    """By least squares on the changes over `lag` rows, which hold no trend and no season."""
    tables = [np.column_stack([u, z]) for z, u in stretches]
    changes = np.vstack([table[lag:] - table[:-lag] for table in tables])
    changes = changes[~np.isnan(changes).any(axis=1)]
    if changes.shape[1] == 1 or not len(changes):
        return np.zeros(changes.shape[1] - 1)
    scales = np.abs(changes[:, :-1]).max(axis=0)
    scales[scales == 0] = 1
    changes -= changes.mean(axis=0)
    # An input that only rises steadily is left with rounding errors, which explain nothing.
    X = np.round(changes[:, :-1] / scales, 9)
    return np.asarray(np.linalg.lstsq(X, changes[:, -1])[0] / scales)


def _misfit(transform: Transform, y: Floats, periods: Sequence[int]) -> float:
    """Minus the log likelihood of the values, under a simple model on that scale."""
    z = transform.forward(y)
    adjusted = decomposed(z, fitted_seasons(z, periods, is_tuned=False))[1]
    first = max(periods, default=0)
    scored = y[first + 1 :]
    if (count := np.count_nonzero(~np.isnan(scored))) < 2:
        return 0.0
    misfit = count * (level_error(adjusted, first) / 2 - transform.log_slope(scored))
    return misfit - _ROOT_BONUS * (transform.power == 0.5)


def _joined(pieces: Sequence[Floats]) -> Floats:
    """End to end, each moved to go on from the last. A gap between them keeps them apart."""
    joined = [pieces[0]]
    for piece in pieces[1:]:
        joined += [np.array([np.nan]), piece - piece[0] + joined[-1][-1]]
    return np.concatenate(joined)


def _horizon(seasons: Sequence[Season], sampling: Sampling | None, length: int) -> int:
    """How far ahead such a series is usually forecast."""
    periods = [season.period for season in seasons] or calendar_periods(sampling) or [0]
    return max(min(max(round(_SEASONS_AHEAD * periods[0]), _USUAL_HORIZON), length // 3), 1)
