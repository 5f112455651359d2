"""A regressor for the nonlinear dynamics that are left beside the trend and the seasons."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from evoplug.models import Regressor
from evoplug.narx import curved_predictions
from evoplug.numerics.arrays import Bools, Floats, Indices
from evoplug.series.scores import is_clearly_smaller
from evoplug_seasonal.averages import mean_age, running_mean, running_slope
from evoplug_seasonal.combination import Combination, trials

LAGS = 6
LONGEST_REACH = 16
_LINE_GAIN = 0.005
_HELD_BACK = 0.25
_FEWEST_ROWS = 80
_WORTH_IT = 0.8  # Of the combination's squared error.


@dataclass(frozen=True, eq=False)
class Remainder:
    """The `regressor` continues the departures from a slow line, for up to `reach` steps."""

    regressor: Regressor
    reach: int

    def ahead(self, a: Floats, origins: Indices, steps: Indices) -> Floats:
        """NaN beyond its reach."""
        values = np.full(len(origins), np.nan)
        near = np.flatnonzero(steps <= self.reach)
        starts, places = np.unique(origins[near], return_inverse=True)
        X, centre, slope = _departures(a, starts)
        # A polynomial that is fed its own outputs may run away.
        bound = 2 * np.maximum.accumulate(np.abs(a - _line(a)[0]))[starts]
        for step in range(1, steps[near].max(initial=0) + 1):
            following = np.ravel(self.regressor.predict(X)).clip(-bound, bound)
            X = np.column_stack([following, X[:, :-1]])
            is_due = steps[near] == step
            values[near[is_due]] = (centre + slope * step + following)[places[is_due]]
        return values


def variance_left(a: Floats) -> float:
    """About the slow line."""
    return float(np.var(a - _line(a)[0]))


def first_held_back(length: int) -> int:
    return round((1 - _HELD_BACK) * length)


def validated_remainder(
    build: Callable[[], Regressor], a: Floats, is_known: Bools, first: int, rival: Combination
) -> Remainder | None:
    """Fitted to all but the last rows, if it clearly beats the `rival` on those."""
    split = first_held_back(len(a))
    X, y = _examples(a[:split], is_known[:split], first)
    origins, steps = trials(is_known, split, np.arange(1, LONGEST_REACH + 1))
    if len(y) < _FEWEST_ROWS or not len(ones := origins[steps == 1]):
        return None
    others = (rival.ahead(a, origins, steps) - a[origins + steps]) ** 2
    new, centre, slope = _departures(a, ones)
    curved = curved_predictions(X, y, new)
    if curved is None or not _helps(
        (centre + slope + curved - a[ones + 1]) ** 2, others[steps == 1]
    ):
        return None
    remainder = Remainder(build(), LONGEST_REACH)
    remainder.regressor.fit(X, y)
    own = (remainder.ahead(a, origins, steps) - a[origins + steps]) ** 2
    reach = 0
    while reach < steps.max() and _helps(own[steps == reach + 1], others[steps == reach + 1]):
        reach += 1
    return replace(remainder, reach=reach) if reach else None


def refitted(
    remainder: Remainder, regressor: Regressor, a: Floats, is_known: Bools, first: int
) -> Remainder:
    regressor.fit(*_examples(a, is_known, first))
    return replace(remainder, regressor=regressor)


def _helps(squares: Floats, others: Floats) -> bool:
    return bool(squares.sum() < _WORTH_IT * others.sum()) and is_clearly_smaller(squares, others)


def _line(a: Floats) -> tuple[Floats, Floats]:
    """The value and the slope, at each row, of a line through the last few hundred."""
    slope = running_slope(a, _LINE_GAIN)
    return running_mean(a, _LINE_GAIN) + slope * mean_age(len(a), _LINE_GAIN), slope


def _departures(a: Floats, origins: Indices) -> tuple[Floats, Floats, Floats]:
    """Those of the rows up to each origin, the latest first, and that origin's `_line`."""
    centre, slope = (values[origins] for values in _line(a))
    lags = np.arange(LAGS)
    line = centre[:, None] - slope[:, None] * lags
    return a[(origins[:, None] - lags).clip(0)] - line, centre, slope


def _examples(a: Floats, is_known: Bools, first: int) -> tuple[Floats, Floats]:
    is_whole = np.convolve(is_known, np.ones(LAGS + 1))[: len(a)] > LAGS
    origins = np.flatnonzero(is_whole) - 1
    origins = origins[origins >= first + 2 * LAGS]
    X, centre, slope = _departures(a, origins)
    return X, a[origins + 1] - centre - slope
