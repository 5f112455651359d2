"""The density of some columns given the others."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from evoplug.numerics.arrays import Bools, Floats, Indices
from evoplug.quantiles import solve_quantiles
from evoplug_mixture.genome.components import Components, draw_noise
from evoplug_mixture.genome.rows import Rows
from evoplug_mixture.kernels.conditional_covariance import regress

_CELLS_PER_BATCH = 2**16  # A batch's arrays then stay in the processor's cache.
_MARGIN = 1e-9  # Keeps a uniform draw within its own row when the row's number is added.


@dataclass(frozen=True)
class Conditionals:
    """For each of n rows, a mixture of m components over t targets, given `n_given` other columns.

    The rows share the components' covariances, but `stretch` multiplies a row's deviations.
    """

    log_weights: Floats  # (n, m)
    weights: Floats  # (n, m)
    means: Floats  # (n, m, t)
    covariances: Floats  # (m, t, t)
    stretch: Floats  # (n, t)
    n_given: int
    log_given: Floats  # (n,), the density of the given values
    log_peaks: Floats  # (m,), each component's part of that density at its own mean

    def distances(self) -> Floats:
        """The given values' Mahalanobis distance from the components, as a weighted RMS."""
        falls = self.weights @ self.log_peaks - np.vecdot(self.weights, self.log_weights)
        return np.asarray(np.sqrt(2 * np.maximum(falls - self.log_given, 0)))

    def mean(self) -> Floats:
        return np.asarray(np.einsum("nm,nmt->nt", self.weights, self.means))

    def variance(self) -> Floats:
        within = self.weights @ self.covariances.diagonal(0, 1, 2) * self.stretch**2
        squares = (self.means - self.mean()[:, None]) ** 2
        return np.asarray(within + np.einsum("nm,nmt->nt", self.weights, squares))

    def probability_below(self, value: float) -> Floats:
        deviations = np.sqrt(self.covariances.diagonal(0, 1, 2)) * self.stretch[:, None]
        below = special.ndtr((value - self.means) / deviations)
        return np.asarray(np.einsum("nm,nmt->nt", self.weights, below))

    def quantiles(self, levels: Floats) -> Floats:
        """Each target's own quantiles, as (n, t, levels)."""
        n, _, t = self.means.shape
        quantiles = np.empty((n, t, len(levels)))
        deviations = np.sqrt(self.covariances.diagonal(0, 1, 2))
        means = np.ascontiguousarray(self.means / self.stretch[:, None])
        solve_quantiles(self.weights, means, deviations, special.ndtri(levels), quantiles)
        return quantiles * self.stretch[:, :, None]

    def log_density(self, targets: Floats) -> Floats:
        """Of the observed targets, which must be the same ones in every row."""
        seen = ~np.isnan(targets[0])
        factors = np.linalg.cholesky(self.covariances[:, seen][:, :, seen])
        misses = ((targets[:, None] - self.means) / self.stretch[:, None])[:, :, seen]
        whitened = np.einsum("mab,nmb->nma", np.linalg.inv(factors), misses)
        heights = np.log(factors.diagonal(0, 1, 2) * math.sqrt(2 * math.pi)).sum(axis=1)
        terms = self.log_weights - heights - (whitened**2).sum(axis=2) / 2
        peaks = terms.max(axis=1)
        log_sums = peaks + np.log(np.exp(terms - peaks[:, None]).sum(axis=1))
        return np.asarray(log_sums - np.log(self.stretch[:, seen]).sum(axis=1))

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        """`count` joint draws of the targets for each row, as (n, count, t)."""
        n, _, t = self.means.shape
        # Stacking the rows' cumulative weights end to end lets one search serve them all.
        edges = self.weights.cumsum(axis=1)
        edges = edges / edges[:, -1:] + np.arange(n)[:, None]
        places = rng.uniform(_MARGIN, 1 - _MARGIN, (n, count)) + np.arange(n)[:, None]
        cells = edges.ravel().searchsorted(places.ravel())
        draws = draw_noise(self.covariances, cells % edges.shape[1], rng).reshape(n, count, t)
        draws *= self.stretch[:, None]
        draws += self.means.reshape(-1, t)[cells].reshape(n, count, t)
        return draws


def in_batches(
    mixture: Components, rows: Rows, targets: Bools
) -> Iterator[tuple[Indices, Conditionals]]:
    """Positions of rows, and their conditionals. A target's own value in a row is not looked at."""
    m, d = mixture.means.shape
    t = int(np.count_nonzero(targets))
    log_priors = np.log(np.maximum(mixture.weights, np.finfo(float).tiny))
    for batch in rows.groups(max(1, _CELLS_PER_BATCH // (m * t))):
        given = rows.values.take(batch, axis=0)
        given[:, targets] = np.nan
        missing = np.isnan(given[0])
        count = d - int(np.count_nonzero(missing))
        if mixture.covariances.ndim == 2:
            log_dets = np.log(mixture.covariances[:, ~missing]).sum(axis=1)
            means = np.broadcast_to(mixture.means[:, targets], (len(batch), m, t))
            covariances = mixture.covariances[:, targets, None] * np.eye(t)
        else:
            log_dets = np.empty(m)
            swept = np.zeros((d, d, m))
            columns = np.lexsort((targets, missing))
            regress(mixture.covariances, columns, count, swept, log_dets)
            slopes = swept[:count, -t:].transpose(0, 2, 1)
            covariances = swept[-t:, -t:].T
            covariances = covariances + covariances.mT * (1 - np.eye(t))
            own = mixture.means[:, columns[:count]]
            centre = mixture.weights @ own
            intercepts = mixture.means[:, targets] - np.einsum("omt,mo->mt", slopes, own - centre)
            shifts = (given[:, columns[:count]] - centre) @ slopes.reshape(count, m * t)
            means = intercepts + shifts.reshape(-1, m, t)
        log_given, log_weights = Rows(given).log_density_and_responsibilities(mixture)
        conditionals = Conditionals(
            log_weights=log_weights,
            weights=np.exp(log_weights),
            means=means,
            covariances=covariances,
            stretch=np.ones((len(batch), t)),
            n_given=count,
            log_given=log_given,
            log_peaks=log_priors - (log_dets + count * math.log(2 * math.pi)) / 2,
        )
        yield batch, conditionals


def given_row(mixture: Components, row: ArrayLike) -> tuple[Floats, Floats, Floats]:
    """The weights, means and covariances of the columns that are NaN in `row`."""
    rows = Rows(np.reshape(row, (1, -1)))
    unknown = np.isnan(rows.values[0])
    d = mixture.means.shape[1]
    if len(unknown) != d or not unknown.any():
        raise ValueError(f"Give {d} values, with NaN for one or more unknown, not {row!r}.")
    ((_, conditional),) = in_batches(mixture, rows, unknown)
    covariances = conditional.covariances
    if mixture.covariances.ndim == 2:
        covariances = covariances.diagonal(0, 1, 2)
    return conditional.weights[0], conditional.means[0], covariances
