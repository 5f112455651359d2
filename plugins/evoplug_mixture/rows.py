"""Rows made ready for the compiled pass: checked, weighted and grouped by what is missing."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from evoplug.estimators import checked_weights
from evoplug_mixture import kernels
from evoplug_mixture.mixture import Floats, Ints, Mixture

# How many of its own standard deviations a component may lie from the centre. Rounding costs a
# log density about 1e-16 of this squared.
MAX_SEPARATION = 1e7
_WORK_PER_CALL = 2e9  # Multiplications in a fraction of a second, as kernels do not see Ctrl-C.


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
        self.order, self.bounds = np.arange(len(self)), np.array([0, len(self)])
        if not np.isfinite(self.values).all():
            if np.isinf(self.values).any():
                row = np.argwhere(np.isinf(self.values))[0, 0]
                raise ValueError(f"X is infinite in row {row}. Use NaN for a missing value.")
            patterns = np.packbits(np.isnan(self.values), axis=1)
            self.order = np.lexsort(patterns.T)
            changes = np.diff(patterns[self.order], axis=0).any(axis=1)
            self.bounds = np.array([0, *(np.flatnonzero(changes) + 1), len(self)])

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def cumulative_weights(self) -> Floats:
        return self.weights.cumsum()

    def take(self, rows: ArrayLike) -> "Rows":
        return Rows(self.values[np.asarray(rows)], self.weights[np.asarray(rows)])

    def groups(self, longest: int) -> Iterator[Ints]:
        """Positions of rows that have the same values missing, at most `longest` at a time."""
        for start, stop in zip(self.bounds[:-1], self.bounds[1:], strict=True):
            for first in range(start, stop, longest):
                yield self.order[first : min(first + longest, stop)]

    def log_density(self, mixture: Mixture) -> Floats:
        return self._scan(mixture)[0]

    def log_likelihood(self, mixture: Mixture) -> float:
        return float(np.einsum("i,i", self.weights, self.log_density(mixture)))

    def log_responsibilities(self, mixture: Mixture) -> Floats:
        log_joint = self._scan(mixture, joint=True)[1]
        # Not by the log density, whose rounding far from the data exceeds the differences.
        log_joint -= log_joint.max(axis=1, keepdims=True)
        log_joint -= np.log(np.exp(log_joint).sum(axis=1, keepdims=True))
        return log_joint

    def statistics(self, mixture: Mixture, centre: Floats) -> Statistics:
        """The E step. `centre` should be near the middle of the rows."""
        return self._scan(mixture, centre=centre)[2]

    def _scan(
        self, mixture: Mixture, joint: bool = False, centre: Floats | None = None
    ) -> tuple[Floats, Floats, Statistics]:
        m, d = mixture.means.shape
        if d != self.values.shape[1]:
            raise ValueError(f"X has {self.values.shape[1]} columns, but the mixture has {d}.")
        covariances = mixture.covariances.reshape(m, d, -1)
        counted = 0 if centre is None else m
        _check_separation(mixture)
        centre = mixture.weights @ mixture.means if centre is None else centre.copy()
        totals = np.zeros(counted), np.zeros((counted, d)), np.zeros(covariances[:counted].shape)
        log_density, log_joint = np.empty(len(self)), np.empty((len(self) if joint else 0, m))
        log_weights = np.log(np.maximum(mixture.weights, 1e-300))
        # A row with a pattern of its own costs about a hundred times one that shares a block.
        cost = (covariances.size + 20 * m) * (1 + 100 * len(self.bounds) / len(self))
        stride = max(1, int(_WORK_PER_CALL / cost))
        for start in range(0, len(self), stride):
            bounds = self.bounds
            if stride < len(self):
                bounds = np.unique(bounds.clip(start, start + stride))
            kernels.scan(
                log_weights, mixture.means - centre, covariances, centre, read_only(self.values),
                self.weights, self.order, bounds, log_density, log_joint, *totals,
            )  # fmt: skip
        return log_density, log_joint, Statistics(*totals)


def read_only(values: Floats) -> Floats:
    """A view in the one form that kernels are compiled for."""
    view = np.ascontiguousarray(values).view()
    view.setflags(write=False)
    return view


def _check_separation(mixture: Mixture) -> None:
    offsets = mixture.means - mixture.weights @ mixture.means
    if (offsets**2 > MAX_SEPARATION**2 * mixture.variances).any():
        raise ValueError(
            f"A component lies over {MAX_SEPARATION:g} of its standard deviations from the "
            f"mixture's mean, where densities lose their precision. Widen it, or model it apart."
        )
