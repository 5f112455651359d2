"""Expectation maximisation."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from evoplug.numerics.arrays import Floats
from evoplug_mixture.genome.mixture import Mixture
from evoplug_mixture.genome.rows import Rows, read_only
from evoplug_mixture.kernels.determinants import all_above_floor
from evoplug_mixture.kernels.estimates import to_estimates
from evoplug_mixture.kernels.moments import add_moments
from evoplug_mixture.kernels.row_pass import MAX_SEPARATION

LEAST_FLOOR = 1e-12  # Of a column's variance. Any less, and rounding could exceed it.
_LEAST_RELATIVE_VARIANCE = 1e-14  # Of the squared mean, which stands in for a constant's variance.
_EMPTY = 1e-12  # The share of the rows under which a component is dropped.


def em_step(
    mixture: Mixture,
    X: ArrayLike,
    sample_weight: ArrayLike | None = None,
    floor: ArrayLike | None = None,
) -> Mixture:
    """One step of EM from `mixture`, on rows `X` that each count `sample_weight` times.

    NaN is missing at random, and an emptied component is dropped. `floor` is the least variance,
    for all columns or for each. By default it is 1e-12 of the column's, which does not guard
    against ties. With full covariances it holds in every direction.

    Examples
    --------
    >>> em_step(Mixture([1.0], [[0.0]], [[1.0]]), [[1.0], [3.0]]).means.round(6)
    array([[2.]])
    """
    return Trainer(Rows(X, sample_weight), floor).step(mixture)


@dataclass(frozen=True)
class Trainer:
    """Rows to fit, with what EM needs to know about their columns.

    If the last `n_targets` columns are to be predicted, the other columns' floor widens a
    component along its regression line, and so does not flatten that line.
    """

    rows: Rows
    least_variance: ArrayLike | None = None
    n_targets: int = 0

    @cached_property
    def moments(self) -> tuple[Floats, Floats]:
        """Each column's mean and variance."""
        return column_moments(self.rows.values, self.rows.weights)

    @cached_property
    def _rounding(self) -> Floats:
        means, variances = self.moments
        least = LEAST_FLOOR * np.maximum(variances, _LEAST_RELATIVE_VARIANCE * means**2)
        return np.where(least > 0, least, LEAST_FLOOR)

    @cached_property
    def floor(self) -> Floats:
        least = self._rounding
        given = np.asarray(0.0 if self.least_variance is None else self.least_variance, np.float64)
        if given.shape not in ((), least.shape) or not (0 <= given.min() <= given.max() < np.inf):
            raise ValueError(
                f"floor must be a variance, or one for each of the {len(least)} columns, "
                f"but is {self.least_variance!r}."
            )
        return np.maximum(given, least)

    def estimate(self, mixture: Mixture) -> tuple[Floats, Floats, Floats]:
        """Each component's count, mean and covariance under `mixture`'s responsibilities."""
        centre = self.moments[0]
        counts, sums, squares = self.rows.statistics(mixture, centre)
        to_estimates(counts, sums, squares, centre)
        return counts, sums, squares.reshape(mixture.covariances.shape)

    def step(self, mixture: Mixture) -> Mixture:
        counts, means, covariances = self.estimate(mixture)
        kept = counts > _EMPTY * counts.sum()
        return self.mixture(counts[kept], means[kept], covariances[kept])

    def mixture(self, counts: Floats, means: Floats, covariances: Floats) -> Mixture:
        """The mixture of these estimates, with the floor applied."""
        # Far from the centre a variance is lost in rounding sooner.
        remote = np.square((means - self.moments[0]) * (2 / MAX_SEPARATION))
        if covariances.ndim == 2:
            return Mixture(counts, means, np.maximum(covariances, np.maximum(remote, self.floor)))
        covariances = covariances.copy()
        np.einsum("ijj->ij", covariances)[...] += remote
        if not self.n_targets:
            return Mixture(counts, means, floored(covariances, self.floor))
        n = len(self.floor) - self.n_targets
        covariances = floored(covariances, np.append(self._rounding[:n], self.floor[n:]))
        inputs = covariances[:, :n, :n]
        if (raised := floored(inputs, self.floor[:n])) is not inputs:
            covariances = covariances + along(regression_lines(covariances, n), raised - inputs)
        return Mixture(counts, means, covariances)


def regression_lines(covariances: Floats, n_inputs: int) -> Floats:
    """The slopes of every column on the first `n_inputs`."""
    inputs = covariances[..., :n_inputs, :]
    return np.asarray(np.linalg.solve(inputs[..., :n_inputs], inputs))


def along(lines: Floats, covariances: Floats) -> Floats:
    """The covariance that all columns get through `lines` from that of the inputs."""
    n_inputs = lines.shape[-2]
    product = lines.mT @ covariances[..., :n_inputs, :n_inputs] @ lines
    return np.asarray(product + product.mT) / 2


def floored(covariances: Floats, floor: Floats) -> Floats:
    """The likeliest covariances that are at least ``diag(floor)`` in every direction."""
    if covariances.ndim == 2:
        return np.maximum(covariances, floor)
    if all_above_floor(read_only(covariances), read_only(floor)):  # Far cheaper than eigh.
        return covariances
    units = np.sqrt(np.outer(floor, floor))
    values, vectors = np.linalg.eigh(covariances / units)
    lift = (vectors * np.maximum(1 - values, 0)[:, None, :]) @ vectors.transpose(0, 2, 1)
    return np.asarray(covariances + units * (lift + lift.mT) / 2)


def average_of(covariances: Floats, weights: Floats) -> Floats:
    """As `np.average` over the components, without its cost for each call."""
    total: Floats = weights.dot(covariances.reshape(len(weights), -1))
    return total.reshape(covariances.shape[1:]) / math.fsum(weights.tolist())


def column_moments(values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Weighted means and variances of the values that are not missing."""
    totals = np.zeros((3, values.shape[1]))
    add_moments(read_only(values), weights, totals)
    mass, means, variances = totals
    if not mass.all():
        raise ValueError(f"Column {mass.argmin()} has no observed value. Drop that column.")
    return means, variances
