"""Fits a linear model of a given structure, and measures the error of its free run."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from evoplug.models import Horizon
from evoplug.models.feedback import ages_since
from evoplug.numerics.arrays import Floats, Indices, Ints
from evoplug.series.differences import Differences
from evoplug.series.lags import Lags
from evoplug.series.linear.kernels.feedback import run_rows
from evoplug.series.linear.kernels.output_error import OBSERVATIONS, fit_free_run

RIDGES = (1e-12, 1e-8, 1e-6, 1e-4, 1e-3, 1e-2, 1e-1, 1.0)
_FEEDBACK_GAINS = (1.0, 0.99, 0.9, 0.5, 0.0)
_ERROR_OF_A_RUNAWAY = 1.5  # Standard deviations. Predicting the mean would leave 1.
_LEAST_VARIANCE = 1e-12


class Structure(NamedTuple):
    """Each output has lags 1 to `y_order`, and each input `u_order` lags from its dead time on.

    `ridge` is the penalty on standardised coefficients, beside the mean squared error. Unless
    `is_coupled`, an output does not read the others. The outputs in `integrating` do so exactly.
    `horizon` is the error that is fitted.
    """

    y_order: int
    u_order: int
    dead_times: tuple[int, ...]
    ridge: float
    is_coupled: bool = True
    integrating: tuple[int, ...] = ()
    horizon: Horizon = 1

    @classmethod
    def plain(cls, order: int, dead_times: Iterable[int]) -> "Structure":
        """Least squares, with as many lags of each signal."""
        return cls(order, order, tuple(dead_times), RIDGES[0])

    def lags(self, n_outputs: int) -> Lags:
        orders = [self.y_order + (output in self.integrating) for output in range(n_outputs)]
        outputs = [range(1, order + 1) for order in orders]
        inputs = [range(first, first + self.u_order) for first in self.dead_times]
        return Lags(tuple(map(tuple, outputs + inputs)), n_outputs)


class Rows(NamedTuple):
    """Standardised regressors and then a 1, their targets, and each row's place in the record."""

    table: Floats
    targets: Floats
    places: Indices

    @classmethod
    def of(cls, values: Floats, lags: Lags, places: Indices) -> "Rows":
        signals, steps = np.array(lags.pairs).T
        table = np.ones((len(places), len(signals) + 1))
        stride = values.shape[1]
        table[:, :-1] = values.take(stride * places[:, None] + (signals - stride * steps))
        return cls(table, values[places, : lags.n_outputs], places)

    def part(self, rows: slice) -> "Rows":
        return Rows(self.table[rows], self.targets[rows], self.places[rows])

    def without(self, rows: slice) -> "Rows":
        return Rows._make(np.delete(array, rows, axis=0) for array in self)

    def ages(self, horizon: Horizon) -> Ints:
        """For runs that restart after each gap, and every `horizon` rows."""
        ages = ages_since(np.diff(self.places, prepend=-2) != 1)
        return ages if isinstance(horizon, str) else ages % np.int32(horizon)


def fit(structure: Structure, lags: Lags, rows: Rows) -> Floats:
    """The coefficients of `rows`' table, as outputs x columns."""
    if not structure.integrating:
        return _fit_directly(structure, lags, rows)
    differences = Differences(lags, structure.integrating)
    X = rows.table[:, :-1]
    table = np.ascontiguousarray(np.column_stack([differences.table(X), rows.table[:, -1]]))
    changes = Rows(table, rows.targets - differences.base(X), rows.places)
    inner = _fit_directly(structure, differences.lags, changes)
    identity = np.eye(X.shape[1])
    slopes = differences.table(identity) @ inner[:, :-1].T + differences.base(identity)
    return np.ascontiguousarray(np.column_stack([slopes.T, inner[:, -1]]))


def squared_errors(coefficients: Floats, lags: Lags, rows: Rows, horizon: Horizon) -> Floats:
    """Each output's mean, over runs of up to `horizon` steps. It is infinite if they diverge."""
    outputs = np.empty_like(rows.targets)
    run_rows(coefficients.ravel(), rows.table.copy(), rows.ages(horizon), lags.loops, outputs)
    with np.errstate(over="ignore", invalid="ignore"):
        return np.asarray(np.fmin(np.mean((rows.targets - outputs) ** 2, axis=0), math.inf))


def _fit_directly(structure: Structure, lags: Lags, rows: Rows) -> Floats:
    is_free = np.ones((lags.n_outputs, rows.table.shape[1]), bool)
    if not structure.is_coupled:
        columns, _, outputs = lags.loops.T
        is_free[:, columns] = outputs == np.arange(lags.n_outputs)[:, None]
    gram = rows.table.T @ rows.table / len(rows.table)
    ridges = structure.ridge * np.append(gram.diagonal()[:-1] + _LEAST_VARIANCE, 0.0)
    gram += np.diag(ridges)
    moments = rows.targets.T @ rows.table / len(rows.table)
    coefficients = np.zeros(is_free.shape)
    if structure.is_coupled:
        coefficients[:] = np.linalg.solve(gram, moments.T).T
    else:
        for own, free, moment in zip(coefficients, is_free, moments, strict=True):
            own[free] = np.linalg.solve(gram[np.ix_(free, free)], moment[free])
    if structure.horizon == 1:
        return coefficients
    # The prior is the one that the ridge amounts to.
    noise = squared_errors(coefficients, lags, rows, 1) + _LEAST_VARIANCE
    precisions = OBSERVATIONS * ridges / noise[:, None]
    coefficients = _tamed(coefficients, lags, rows, structure.horizon)
    free = np.flatnonzero(is_free).astype(np.int32)
    fit_free_run(
        coefficients.ravel(), free, precisions[is_free],
        rows.table, rows.targets, rows.ages(structure.horizon), lags.loops,
    )  # fmt: skip
    return coefficients


def _tamed(coefficients: Floats, lags: Lags, rows: Rows, horizon: Horizon) -> Floats:
    """With every pole drawn in just enough that the run stays near the record."""
    columns, steps, _ = lags.loops.T
    bound = _ERROR_OF_A_RUNAWAY**2 * np.mean(rows.targets**2, axis=0)
    tamed = coefficients.copy()
    for gain in _FEEDBACK_GAINS:
        tamed[:, columns] = coefficients[:, columns] * gain**steps
        if (squared_errors(tamed, lags, rows, horizon) <= bound).all():
            break
    return tamed
