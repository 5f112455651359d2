"""How a dynamic model's error grows with the horizon, and how far ahead it is of use.

The RMSE is found at 1, 2, 3, 5, 7, 10, 15, 20, 30, 50, 70 and 100 steps ahead: for the model, the
two baselines, and the scored rows' own mean. The list ends soon after the model stops being useful.
Of more than 1,000 rows, four evenly spread windows of 250 are scored.

A model is useful up to the longest horizon for which both of these hold:

- Its error has stayed a tenth below the mean's, there and at every shorter horizon.
- Its error there is a tenth below the last measured value's, and not by chance.
"""

import math
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from evoplug.models import DynamicModel
from evoplug.numerics.arrays import Bools, Floats, Indices
from evoplug.series.comparison import LINEAR, MODEL, NAIVE, Comparison, compare
from evoplug.series.gaps import stretches_from
from evoplug.series.running import Series
from evoplug.series.scores import is_clearly_smaller
from evoplug.series.seasons import lead_of, naive_periods

STEPS = (1, 2, 3, 5, 7, 10, 15, 20, 30, 50, 70, 100)
# A row costs one prediction for each step, so a long record is scored in a few windows.
_WINDOWS = 4
_WINDOW_ROWS = 250
_USEFUL_SHARE = 0.9  # Of the error of a guess that needs no model.
_HORIZONS_PAST_USE = 2  # They show the curve levelling off.


class HorizonError(NamedTuple):
    """The RMSE of each predictor `steps` ahead, which is infinite if it diverged.

    `naive` repeats the last measured value or season, and `mean` is the scored rows' own mean.
    """

    steps: int
    model: float
    linear: float
    naive: float
    mean: float


class ErrorCurve(NamedTuple):
    """One output's error against the horizon.

    `useful_steps` is the longest horizon up to which the model's error stays a tenth below the
    mean's, and at which it is clearly a tenth below the naive one too. It is 0 if there is none.
    """

    output: str
    errors: list[HorizonError]
    useful_steps: int

    def describe(self) -> str:
        if not self.useful_steps:
            return "At no horizon does the model clearly improve on the mean and the last value."
        reach = "at least" if self.useful_steps == self.errors[-1].steps else "up to"
        plural = "s" * (self.useful_steps > 1)
        return f"The model is useful {reach} {self.useful_steps} step{plural} ahead."


def error_curves(
    model: DynamicModel, linear: DynamicModel, series: Series, rows: Bools
) -> list[ErrorCurve]:
    """For each output that can be scored in `rows`. Measured values before them set the state."""
    windows = _windows(rows & ~np.isnan(series.outputs).all(axis=1))
    periods = naive_periods(model, series)
    lead = max(lead_of(model, series), linear.history_, *periods) + STEPS[-1]
    series, rows = _excerpts(series, windows, lead)
    names = model.output_names_
    errors: list[list[HorizonError]] = [[] for _ in names]
    useful = [0] * len(names)
    failures = [0] * len(names)
    scored_first = 0
    models = {MODEL: model, LINEAR: linear}
    for steps in STEPS:
        unused_mean = np.zeros(len(names))  # Only a free run is compared with the training mean.
        comparison = compare(models, series, rows, steps, unused_mean, periods=periods)
        scored = (~np.isnan(comparison.measured)).sum(axis=0).min()
        scored_first = scored_first or scored
        if not scored or 2 * scored < scored_first or min(failures) > _HORIZONS_PAST_USE:
            break
        for output in range(len(names)):
            squares = _squared_errors(comparison, output)
            error = HorizonError(steps, *(math.sqrt(square.mean()) for square in squares))
            errors[output].append(error)
            if failures[output] or not error.model < _USEFUL_SHARE * error.mean:
                failures[output] += 1
            elif error.model < _USEFUL_SHARE * error.naive:
                own, _, naive, _ = squares
                useful[output] = steps if is_clearly_smaller(own, naive) else useful[output]
    return [ErrorCurve(*curve) for curve in zip(names, errors, useful, strict=True) if curve[1]]


def _squared_errors(comparison: Comparison, output: int) -> list[Floats]:
    """In the order of `HorizonError`'s fields."""
    rows = ~np.isnan(comparison.measured[:, output])
    y = comparison.measured[rows, output]
    guesses = [
        comparison.predicted[name][rows, output] if name in comparison.predicted else np.inf
        for name in (MODEL, LINEAR, NAIVE)
    ]
    return [(y - guess) ** 2 for guess in (*guesses, y.mean())]


def _windows(rows: Bools) -> list[Indices]:
    places = np.flatnonzero(rows)
    if len(places) <= _WINDOWS * _WINDOW_ROWS:
        return [places]
    starts = np.linspace(0, len(places) - _WINDOW_ROWS, _WINDOWS).astype(int)
    return [places[start : start + _WINDOW_ROWS] for start in starts]


def _excerpts(series: Series, windows: Sequence[Indices], lead: int) -> tuple[Series, Bools]:
    """A short series of the windows, each after `lead` rows, and which of its rows they are."""
    pieces = []
    scored = []
    for window in windows:
        wanted = np.zeros(len(series.outputs), bool)
        wanted[window] = True
        for stretch in series.within(wanted, lead).stretches:
            pieces.append(np.arange(stretch.start, stretch.stop))
            scored.append(wanted[stretch])
    if not pieces:
        return series, np.zeros(len(series.outputs), bool)
    *starts, length = accumulate(map(len, pieces), initial=0)
    taken = np.concatenate(pieces)
    times = None if series.times is None else series.times[taken]
    stretches = stretches_from(starts, length)
    short = Series(series.outputs[taken], series.inputs[taken], stretches, times)
    return short, np.concatenate(scored)
