"""Estimates a missing input from the row's other inputs."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from evoplug.numerics.arrays import Bools, Floats

SWEEPS = 8
DRAWS = 24

_ROWS_EXAMINED = 3000
_MOST_COLUMNS = 200  # The slopes grow as its square. A wider table is filled with its means.
_ROUNDS = 6
_PENALTIES = np.logspace(-3, 2, 11)  # On standardised columns.


@dataclass(frozen=True, eq=False)
class Filling:
    """A ridge regression of each column on the others.

    Every gap starts at its column's mean. Then, `SWEEPS` times over, each gap in turn becomes
    ``clip(means[j] + slopes[j] @ (row - means), low[j], high[j])``. That approaches the mean of a
    normal distribution given the row's known cells. `slopes` is empty for a very wide table.
    `errors` has `DRAWS` evenly spaced quantiles of each regression's errors, as rows.
    """

    means: Floats
    slopes: Floats
    low: Floats
    high: Floats
    errors: Floats

    @classmethod
    def fit(cls, X: Floats, is_number: Bools) -> Self:
        """By expectation and maximisation. Only the columns that are numbers will need filling."""
        low = np.nan_to_num(np.fmin.reduce(X)).astype(np.float64)
        high = np.nan_to_num(np.fmax.reduce(X)).astype(np.float64)
        spans = np.where(high > low, high - low, 1.0)
        scaled = (X[:: 1 + len(X) // _ROWS_EXAMINED] - low) / spans
        gaps = np.isnan(scaled)
        counts = np.maximum((~gaps).sum(axis=0), 1)
        means = np.nansum(scaled, axis=0) / counts
        centred = np.where(gaps, 0.0, scaled - means)
        units = np.sqrt((centred**2).sum(axis=0) / counts)
        scores = centred / np.where(units > 0, units, 1.0)
        slopes = np.empty((0, 0))
        errors = scores
        if 0 < X.shape[1] <= _MOST_COLUMNS:
            slopes, errors = _regressions(scores, gaps, is_number & (units > 0))
            sizes = units * spans
            with np.errstate(over="ignore"):  # Of units that are hundreds of powers of ten apart.
                slopes = slopes * sizes[:, None] / np.where(units > 0, sizes, np.inf)
            slopes[~np.isfinite(slopes)] = 0.0
        ranks = ((np.arange(DRAWS)[:, None] + 0.5) / DRAWS * counts).astype(np.intp)
        ordered = np.sort(np.where(gaps, np.nan, errors), axis=0)
        quantiles = np.nan_to_num(np.take_along_axis(ordered, ranks, axis=0))
        return cls(low + spans * means, slopes, low, high, quantiles * units * spans)

    def filled(self, X: Floats, draw: int | None = None) -> Floats:
        """With an estimate in each gap or, for a `draw` below `DRAWS`, a value that it could have.

        No row's result depends on the other rows.
        """
        gaps = np.isnan(X)
        if not gaps.any():
            return X
        rows = np.flatnonzero(gaps.any(axis=1))
        shocks = np.zeros((SWEEPS, X.shape[1]))
        if draw is not None:
            every = np.broadcast_to(self.errors, (SWEEPS, *self.errors.shape))
            shocks = np.random.default_rng(0).permuted(every, axis=1)[:, draw]
        # A cell far outside the training range would drag the estimates with it.
        centred = np.where(gaps[rows], 0.0, X[rows].clip(self.low, self.high) - self.means)
        limits = np.array([self.low, self.high]) - self.means
        _sweep(centred, gaps[rows], self.slopes, shocks, limits)
        result = X.astype(np.float64)
        result[rows] = np.where(gaps[rows], centred + self.means, X[rows])
        return result


def _sweep(centred: Floats, gaps: Bools, slopes: Floats, shocks: Floats, limits: Floats) -> None:
    rows_of = {j: np.flatnonzero(gaps[:, j]) for j in np.flatnonzero(gaps.any(axis=0))}
    for shock in shocks:
        for column, rows in rows_of.items():
            line = np.einsum("ij,j->i", centred[rows], slopes[column]) if slopes.size else 0.0
            centred[rows, column] = np.clip(line + shock[column], *limits[:, column])


def _regressions(scores: Floats, gaps: Bools, matters: Bools) -> tuple[Floats, Floats]:
    """The slopes, and the errors as they would be on new rows. Fills the gaps in `scores`."""
    n_rows, width = scores.shape
    limits = np.array([scores.min(axis=0), scores.max(axis=0)])
    n_known = n_rows * (1 - gaps.mean())
    unexplained = np.ones(width)
    for _ in range(_ROUNDS if gaps.any() else 1):
        covariance = scores.T @ scores / n_rows + np.diag(gaps.mean(axis=0) * unexplained)
        slopes, unexplained, optimism = _ridge(covariance, n_known, matters)
        _sweep(scores, gaps, slopes, np.zeros((2, width)), limits)
    return slopes, optimism * (scores - scores @ slopes.T)


def _ridge(covariance: Floats, n_rows: float, matters: Bools) -> tuple[Floats, Floats, float]:
    """With the one penalty that generalised cross-validation favours.

    Gives the slopes, the errors' variances, and how many times larger new errors will be.
    """
    spreads, axes = np.linalg.eigh(covariance)
    spreads = spreads.clip(0)[:, None]
    inverses = 1 / (spreads + _PENALTIES)
    variances = (axes**2 @ (spreads * inverses**2)) / (axes**2 @ inverses) ** 2
    optimisms = 1 / np.maximum(1 - (spreads * inverses).sum(axis=0) / max(n_rows, 1), 0.05)
    best = np.log(variances[matters] * optimisms**2 + 1e-12).sum(axis=0).argmin()
    precision = (axes * inverses[:, best]) @ axes.T
    slopes = np.eye(len(axes)) - precision / precision.diagonal()[:, None]
    return slopes, variances[:, best], float(optimisms[best])
