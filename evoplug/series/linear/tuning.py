"""Chooses a linear model's orders, dead times and ridge by its error on held-back rows."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from evoplug.models import Horizon
from evoplug.models.feedback import ages_since
from evoplug.numerics.arrays import Bools, Floats, Indices, Ints
from evoplug.numerics.scaling import Scaling
from evoplug.series.lags import MAX_REGRESSORS, Lags
from evoplug.series.linear.dead_time import dead_times
from evoplug.series.linear.fitting import RIDGES, Rows, Structure, fit, squared_errors
from evoplug.series.linear.line import Line

ORDERS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32)
MOST_ROWS = 12_000
_SHIFTS = (-1, 1, -2, 2, -4, 4, -8)  # Of a dead time.
_PIECES = (
    4  # Of a record that is too long to use whole, and of the rows that are held back in turn.
)
_ROWS_TO_JUDGE = 3000  # Once so many have been held back, more turns would change little.
_ROWS_A_COEFFICIENT = 6
_MOST_COLUMNS = 150
_MOST_WORK = 1e8  # Multiplications, for one step of a fit to the free run.
_PATIENCE = 3  # Orders in a row that bring nothing, before higher ones are given up.
_WORTH_A_CHANGE = 0.99  # Of the error, so that chance alone moves little.
_NEGLIGIBLE_ERROR = 1e-6  # Standard deviations.
_GROWTH_ALLOWED = 2.0  # Nats, over the longest stretch, for a model that is to run freely.
_PRICE_OF_GROWTH = 2.0  # Times the error: held-back runs are too short to show slow growth.
_ROUNDS = 2


class LinearModel(NamedTuple):
    """A `line` on the regressors that `lags` give, in the data's units."""

    lags: Lags
    line: Line


def thinned(values: Floats, ages: Ints) -> tuple[Floats, Ints]:
    """A copy of a record, or of a few long and evenly spread pieces, which is enough to tune on."""
    rows = np.arange(len(values))
    if len(rows) > MOST_ROWS:
        length = MOST_ROWS // _PIECES
        known = np.flatnonzero(~np.isnan(values).any(axis=1))  # A piece should not be all gap.
        starts = np.linspace(0, max(len(known) - length, 0), _PIECES).astype(int)
        firsts = known[starts] if len(known) else starts
        rows = np.unique(np.minimum(firsts[:, None] + np.arange(length), len(values) - 1))
    return values[rows], ages_since((ages[rows] == 0) | (np.diff(rows, prepend=-2) != 1))


class Tuner:
    """Searches among linear models of one record. Each is fitted once, and judged on the same rows.

    `values` are the outputs and then the inputs, with `ages` as in a `Record`. No input has a lag
    below its entry in `least_lags`.
    """

    def __init__(
        self, values: Floats, ages: Ints, n_outputs: int, least_lags: Sequence[int] | None = None
    ) -> None:
        values, self.ages = thinned(values, ages)
        self.n_outputs = n_outputs
        self.n_inputs = values.shape[1] - n_outputs
        self.least_lags = list(least_lags or [0] * self.n_inputs)
        complete = values[~np.isnan(values).any(axis=1)]
        if not len(complete):
            raise ValueError("No row has every signal. Give a record with fewer gaps.")
        self.scaling = Scaling.to_standard(complete, np.ones(len(complete)))
        self.values = self.scaling.apply(values)
        self.longest_stretch = int(self.ages.max()) + 1
        self._known = [self._rows_known(part) for part in np.hsplit(values, [n_outputs])]
        self._choose_rows(dead_times(self.values, self.ages, n_outputs))
        self._fits: dict[Structure, list[Floats]] = {}
        self._errors: dict[tuple[Structure, Horizon], float] = {}

    def best(
        self, horizon: Horizon, integrating: tuple[int, ...] = (), refit: bool = True
    ) -> Structure:
        """The simplest model whose error at `horizon` is as low as any, but for chance.

        With `refit`, models are also fitted to that error, and not only by least squares.
        """
        least = tuple(max(lag, 1) for lag in self.least_lags)
        best = Structure.plain(1, least)._replace(integrating=integrating)
        if len(self.places) < 2 * _PIECES:  # Too few to hold any back.
            return best
        shifts = [self._other_dead_times(signal) for signal in range(self.n_inputs)]
        details = [*shifts, self._other_ridges, self._other_couplings, self._unequal_orders]
        best = self._descend(best._replace(y_order=min(2, self.highest_order)), shifts, horizon)
        best = self._descend(best, [self._other_orders, *details], horizon)
        if refit and horizon != 1:
            start = best._replace(y_order=1, u_order=1, horizon=horizon)
            self._descend(self._climb(start, horizon), details, horizon, rounds=1)
        tried = [other for other in self._fits if other.integrating == integrating]
        best = min([best, *tried], key=lambda structure: self.error(structure, horizon))
        standard_error = 1 / math.sqrt(2 * min(len(self.places), _ROWS_TO_JUDGE))  # Of an RMSE.
        return self.simplest(best, horizon, 1 + standard_error)

    def simplest(self, structure: Structure, horizon: Horizon, slack: float) -> Structure:
        """Of the models tried, that with the fewest lags whose error is within `slack` times."""
        bound = slack * self.error(structure, horizon)
        rivals = [
            other
            for other in self._fits
            if other.integrating == structure.integrating and self.error(other, horizon) <= bound
        ]
        return min(
            [structure, *rivals], key=lambda other: (self._width(other), self.error(other, horizon))
        )

    def error(self, structure: Structure, horizon: Horizon) -> float:
        """The held-back RMSE over runs of up to `horizon` steps, in standard deviations."""
        if (structure, horizon) not in self._errors:
            self._errors[structure, horizon] = self._measure(structure, horizon)
        return self._errors[structure, horizon]

    def model(self, structure: Structure) -> LinearModel:
        """Fitted to every row that its own lags allow."""
        lags = structure.lags(self.n_outputs)
        rows = Rows.of(self.values, lags, self._usable(*_reaches(lags)))
        coefficients = np.zeros((self.n_outputs, len(lags.pairs) + 1))
        if len(rows.places):
            coefficients = fit(structure, lags, rows)
        signals = [signal for signal, _ in lags.pairs]
        centre = self.scaling.centre
        unit = self.scaling.unit[: self.n_outputs]
        slopes = coefficients[:, :-1].T * self.scaling.gain[signals, None] * unit
        level = centre[: self.n_outputs] + unit * coefficients[:, -1]
        return LinearModel(lags, Line(centre[signals], slopes, level))

    def _rows_known(self, signals: Floats) -> Ints:
        """How many rows before each have all of these signals; -1 if it lacks one itself."""
        is_gap: Bools = np.asarray(np.isnan(signals).any(axis=1))
        since_gap = ages_since(np.append(True, is_gap))[1:] - 1
        return np.asarray(np.minimum(since_gap, self.ages), np.int32)

    def _usable(self, y_reach: int, u_reach: int) -> Indices:
        return np.flatnonzero((self._known[0] >= y_reach) & (self._known[1] >= u_reach))

    def _choose_rows(self, suggestions: list[list[int]]) -> None:
        """Allow orders and dead times as long as most rows still have all their lags."""
        least = max(self.least_lags, default=0)
        count = len(self._usable(1, least + 1))
        widest = min(count // _ROWS_A_COEFFICIENT, _MOST_COLUMNS)
        orders = [
            order
            for order in ORDERS[1:]
            if order * self.values.shape[1] <= widest
            and len(self._usable(order + 1, least + order + 1)) >= 0.7 * count
        ]
        self.highest_order = highest = max(orders, default=1)
        self.suggestions = [
            [lag for lag in lags if len(self._usable(highest + 1, lag + highest)) >= 0.5 * count]
            for lags in suggestions
        ]
        longest = max([least + 1, *(lag for lags in self.suggestions for lag in lags)])
        self._u_reach = longest + highest
        self.places = self._usable(highest + 1, self._u_reach if self.n_inputs else 0)
        edges = np.linspace(0, len(self.places), _PIECES + 1).astype(int).tolist()
        turns = math.ceil(_ROWS_TO_JUDGE * _PIECES / max(len(self.places), 1))
        self._folds = [slice(*ends) for ends in pairwise(edges)][-turns:]

    def _width(self, structure: Structure) -> int:
        return int(self.n_outputs * structure.y_order + self.n_inputs * structure.u_order)

    def _is_allowed(self, structure: Structure) -> bool:
        width = self._width(structure)
        own = width - (self.n_outputs - 1) * structure.y_order * (not structure.is_coupled)
        work = len(self.places) * self.n_outputs * (self.n_outputs * own) ** 2
        return (
            0 < width <= MAX_REGRESSORS
            and len(self.places) >= 2 * _PIECES
            and structure.y_order <= self.highest_order
            and (structure.horizon == 1 or work <= _MOST_WORK)
            and all(
                least <= first <= self._u_reach - structure.u_order + 1
                for least, first in zip(self.least_lags, structure.dead_times, strict=True)
            )
        )

    def _measure(self, structure: Structure, horizon: Horizon) -> float:
        if not self._is_allowed(structure):
            return math.inf
        lags = structure.lags(self.n_outputs)
        rows = Rows.of(self.values, lags, self.places)
        if structure not in self._fits:
            self._fits[structure] = [fit(structure, lags, rows.without(f)) for f in self._folds]
        fits = self._fits[structure]
        squares = [
            squared_errors(coefficients, lags, rows.part(fold), horizon)
            for coefficients, fold in zip(fits, self._folds, strict=True)
        ]
        error = float(np.sqrt(np.sum(np.divide(squares, len(squares)), axis=0)).mean())
        if horizon == "free" and error < math.inf and self._grows(fits[-1], lags):
            error *= _PRICE_OF_GROWTH
        return error + _NEGLIGIBLE_ERROR

    def _grows(self, coefficients: Floats, lags: Lags) -> bool:
        line = Line(np.zeros(len(lags.pairs)), coefficients[:, :-1].T, coefficients[:, -1])
        radius = np.abs(line.poles(lags.loops)).max()
        return bool((radius - 1) * self.longest_stretch > _GROWTH_ALLOWED)

    def _descend(
        self, best: Structure, moves: Sequence[Callable[[Structure], Iterable[Structure]]],
        horizon: Horizon, rounds: int = _ROUNDS,
    ) -> Structure:  # fmt: skip
        """Change one choice at a time, whenever that lowers the error."""
        for move in list(moves) * rounds:
            rival = min([best, *move(best)], key=lambda other: self.error(other, horizon))
            if self.error(rival, horizon) < _WORTH_A_CHANGE * self.error(best, horizon):
                best = rival
        return best

    def _climb(self, best: Structure, horizon: Horizon) -> Structure:
        """Raise the order while that helps, since fits to the free run cost too much to try all."""
        failures = 0
        for rival in self._other_orders(best):
            failures += 1
            if self.error(rival, horizon) < _WORTH_A_CHANGE * self.error(best, horizon):
                best = rival
                failures = 0
            if failures > _PATIENCE:
                break
        return best

    def _other_orders(self, structure: Structure) -> Iterator[Structure]:
        """An input that acts at once has lag 0 beside as many as the outputs have."""
        for order in ORDERS:
            u_order = order + (0 in structure.dead_times)
            yield structure._replace(y_order=order, u_order=u_order)

    def _unequal_orders(self, structure: Structure) -> Iterator[Structure]:
        for order in _nearby(structure.y_order, (0, *ORDERS), structure.horizon):
            yield structure._replace(y_order=order)
        for order in _nearby(structure.u_order, ORDERS, structure.horizon) if self.n_inputs else ():
            yield structure._replace(u_order=order)

    def _other_ridges(self, structure: Structure) -> Iterator[Structure]:
        for ridge in RIDGES[:: 1 if structure.horizon == 1 else 2]:
            yield structure._replace(ridge=ridge)

    def _other_couplings(self, structure: Structure) -> Iterator[Structure]:
        if self.n_outputs > 1:
            flipped = structure._replace(is_coupled=not structure.is_coupled)
            yield from self._other_orders(flipped) if structure.horizon == 1 else [flipped]

    def _other_dead_times(self, signal: int) -> Callable[[Structure], Iterator[Structure]]:
        def move(structure: Structure) -> Iterator[Structure]:
            present = structure.dead_times[signal]
            firsts = [present - 1, present + 1]
            if structure.horizon == 1:
                suggested = [lag - back for lag in self.suggestions[signal] for back in (0, 1, 3)]
                firsts = [*(present + shift for shift in _SHIFTS), *suggested]
            for first in firsts:
                times = list(structure.dead_times)
                times[signal] = first
                yield structure._replace(dead_times=tuple(times))

        return move


def _nearby(order: int, orders: Sequence[int], horizon: Horizon) -> Sequence[int]:
    """All orders for least squares, and the next on each side for dearer fits."""
    if horizon == 1:
        return orders
    return [*[n for n in orders if n < order][-1:], *[n for n in orders if n > order][:1]]


def _reaches(lags: Lags) -> tuple[int, int]:
    """The outputs' longest lag, and the inputs'."""
    outputs = [lag for signal, lag in lags.pairs if signal < lags.n_outputs]
    inputs = [lag for signal, lag in lags.pairs if signal >= lags.n_outputs]
    return max(outputs, default=0), max(inputs, default=0)
