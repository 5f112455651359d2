"""Weighs the methods by their errors from many origins, and joins their forecasts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from evoplug.numerics.arrays import Bools, Floats, Indices
from evoplug_seasonal.trends import Method, fitted_methods

_MOST_ORIGINS = 600
_MOST_STEPS = 24
_EARLIEST_ORIGIN = 4
_MEMORY = 0.25  # Of the origins: so long ago, an error counts 1/e times.
_LEAST_POWER = 3.0
_TRIALS_A_POWER = 4  # Forecasts that do not overlap, for each power of the error in a weight.
_MOST_POWER = 30.0
_TINY = 1e-12


@dataclass(frozen=True, eq=False)
class Combination:
    """The weighted mean of the middle half of the `methods`' forecasts.

    On a short series no validation can pick the best method, and this does better than the pick.
    """

    methods: Sequence[Method]
    weights: Floats

    @classmethod
    def fit(cls, a: Floats, is_known: Bools, first: int, horizon: int) -> Self:
        """By the errors up to `horizon` steps ahead from row `first` on, the recent ones most."""
        methods = fitted_methods(a)
        steps = np.unique(np.linspace(1, horizon, _MOST_STEPS).round().astype(np.intp))
        origins, steps = trials(is_known, max(first, _EARLIEST_ORIGIN), steps)
        if not len(origins):
            return cls(methods, np.full(len(methods), 1 / len(methods)))
        recency = np.exp((origins - origins.max()) / max(_MEMORY * len(a), 2 * horizon))
        forecasts = np.array([method.ahead(a, origins, steps) for method in methods])
        errors = np.abs(forecasts - a[origins + steps]) @ recency / recency.sum() + _TINY
        power = (len(a) - first) / horizon / _TRIALS_A_POWER
        weights = (errors.min() / errors) ** np.clip(power, _LEAST_POWER, _MOST_POWER)
        return cls(methods, weights / weights.sum())

    def ahead(self, a: Floats, origins: Indices, steps: Indices) -> Floats:
        forecasts = np.array([method.ahead(a, origins, steps) for method in self.methods])
        order = forecasts.argsort(axis=0)
        shares = np.diff(self.weights[order].cumsum(axis=0).clip(0.25, 0.75), axis=0, prepend=0.25)
        return np.asarray(2 * (shares * np.take_along_axis(forecasts, order, 0)).sum(axis=0))


def trials(is_known: Bools, first: int, steps: Indices) -> tuple[Indices, Indices]:
    """Origins from row `first` on and steps after them, in pairs of which both rows are known."""
    origins = np.flatnonzero(is_known[first:]) + first
    if len(origins) > _MOST_ORIGINS:
        # Even spacing could meet a season at one place only.
        origins = np.sort(np.random.default_rng(0).choice(origins, _MOST_ORIGINS, replace=False))
    origins, steps = origins.repeat(len(steps)), np.tile(steps, len(origins))
    is_scored = np.append(is_known, False)[np.minimum(origins + steps, len(is_known))]
    return origins[is_scored], steps[is_scored]
