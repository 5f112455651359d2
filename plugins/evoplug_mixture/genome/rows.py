"""Rows made ready for the compiled pass: checked, weighted and grouped by what is missing."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from evoplug.estimators import checked_weights
from evoplug.numerics.arrays import Floats, Indices
from evoplug_mixture.genome.components import Components
from evoplug_mixture.kernels import row_pass

_WORK_PER_CALL = 2e9  # Multiplications in a fraction of a second, as kernels do not see Ctrl-C.
_EXP_COST = 20  # Multiplications that take as long as one exponential.
_PATTERN_COST = 100  # Rows that take as long as setting up one pattern of missing values.


class Statistics(NamedTuple):
    """Each component's expected count, and its sums of x and of x x' about a given centre."""

    counts: Floats
    sums: Floats
    squares: Floats


class Rows:
    """A table in which NaN marks a missing value. A weight counts its row that many times."""

    def __init__(self, X: ArrayLike, sample_weight: ArrayLike | None = None) -> None:
        self.values: Floats = np.ascontiguousarray(X, np.float64)
        if self.values.ndim != 2 or not self.values.size:
            raise ValueError(
                f"X must be a table of one or more rows and columns, but has shape "
                f"{self.values.shape}. For one column use X.reshape(-1, 1)."
            )
        self.weights = checked_weights(sample_weight, len(self))
        self.order = np.arange(len(self))
        self.bounds = np.array([0, len(self)])
        if not np.isfinite(self.values).all():
            if np.isinf(self.values).any():
                row = np.argwhere(np.isinf(self.values))[0, 0]
                raise ValueError(f"X is infinite in row {row}. Use NaN for a missing value.")
            missing = np.isnan(self.values)
            if (missing == missing[0]).all():
                return
            patterns = np.packbits(missing, axis=1)
            self.order = np.lexsort(patterns.T)
            changes = np.diff(patterns[self.order], axis=0).any(axis=1)
            self.bounds = np.array([0, *(np.flatnonzero(changes) + 1), len(self)])

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def _cumulative_weights(self) -> Floats | None:
        """None if each weight is 1."""
        return None if (self.weights == 1).all() else self.weights.cumsum()

    def at_shares(self, shares: Floats) -> Indices:
        """The rows at which the weight passes each of these shares of the whole."""
        if (reached := self._cumulative_weights) is None:
            return (shares * len(self)).astype(np.intp)
        return np.asarray(reached.searchsorted(shares * reached[-1], "right"))

    def take(self, rows: ArrayLike) -> "Rows":
        return Rows(self.values[np.asarray(rows)], self.weights[np.asarray(rows)])

    def groups(self, longest: int) -> Iterator[Indices]:
        """Positions of rows that have the same values missing, at most `longest` at a time."""
        for start, stop in zip(self.bounds[:-1], self.bounds[1:], strict=True):
            for first in range(start, stop, longest):
                yield self.order[first : min(first + longest, stop)]

    def log_density(self, mixture: Components) -> Floats:
        return self._scan(mixture)[0]

    def log_likelihood(self, mixture: Components) -> float:
        return float(np.einsum("i,i", self.weights, self.log_density(mixture)))

    def log_density_and_responsibilities(self, mixture: Components) -> tuple[Floats, Floats]:
        """Both as logs."""
        return self._scan(mixture, shares=True)[:2]

    def statistics(self, mixture: Components, centre: Floats) -> Statistics:
        """The E step. `centre` should be near the middle of the rows."""
        return self._scan(mixture, centre=centre)[2]

    def _scan(
        self, mixture: Components, shares: bool = False, centre: Floats | None = None
    ) -> tuple[Floats, Floats, Statistics]:
        m, d = mixture.means.shape
        if d != self.values.shape[1]:
            raise ValueError(f"X has {self.values.shape[1]} columns, but the mixture has {d}.")
        covariances = mixture.covariances.reshape(m, d, -1)
        width = covariances.shape[2]
        counted = 0 if centre is None else m
        centre = mixture.weights @ mixture.means if centre is None else centre.copy()
        totals = np.zeros(counted), np.zeros((counted, d)), np.zeros((counted, d, width))
        n_rows = len(self.values)
        log_density = np.empty(0 if counted else n_rows)
        log_shares = np.empty((n_rows if shares else 0, m))
        cost = (covariances.size + _EXP_COST * m) * (1 + _PATTERN_COST * len(self.bounds) / n_rows)
        stride = max(1, int(_WORK_PER_CALL / cost))
        for start in range(0, n_rows, stride):
            bounds = self.bounds
            if stride < n_rows:
                bounds = np.unique(bounds.clip(start, start + stride))
            row_pass.scan(
                mixture.weights, mixture.means, covariances, centre, read_only(self.values),
                self.weights, self.order, bounds, log_density, log_shares, *totals,
            )  # fmt: skip
        return log_density, log_shares, Statistics(*totals)


def unobserved(values: Floats) -> Indices:
    """The columns that are NaN throughout."""
    suspects = np.flatnonzero(np.isnan(values[0]))
    return suspects[np.isnan(values[:, suspects]).all(axis=0)] if len(suspects) else suspects


def read_only(values: Floats) -> Floats:
    """A view in the one form that kernels are compiled for."""
    view = np.ascontiguousarray(values).view()
    view.setflags(write=False)
    return view
