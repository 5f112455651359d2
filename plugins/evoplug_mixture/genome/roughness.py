"""The roughness penalty in closed form, and the M step that takes it into account."""

from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from evoplug.numerics.arrays import Floats
from evoplug_mixture.genome.em import Trainer
from evoplug_mixture.genome.mixture import Mixture

_CELLS_PER_BATCH = 2**19  # Bounds the memory that the pairs' terms take.
_LEAST_EXCESS = 1e-3  # Of the floor. Too little to matter, but enough to have a gradient.


class Roughness(NamedTuple):
    """The integral of the density's squared Hessian, and its gradient if that was asked for."""

    value: float
    by_weight: Floats
    by_mean: Floats
    by_covariance: Floats


def roughness(mixture: Mixture, gradient: bool = False) -> Roughness:
    """A sum over pairs of components of the biharmonic of a normal density at their gap."""
    weights, means, covariances = mixture.arrays
    totals = [np.zeros_like(array) for array in mixture.arrays]
    batches = 1 + len(mixture) * covariances.size // _CELLS_PER_BATCH
    for batch in np.array_split(np.arange(len(mixture)), min(batches, len(mixture))):
        gaps = means[batch, None] - means
        spreads = covariances[batch, None] + covariances
        for total, terms in zip(totals, _pair_terms(gaps, spreads, gradient), strict=False):
            total[batch] = 2 * np.tensordot(weights, terms, (0, 1))
    by_weight, by_mean, by_covariance = totals
    value = float(weights @ by_weight) / 2
    return Roughness(value, by_weight, (weights * by_mean.T).T, (weights * by_covariance.T).T)


def _pair_terms(gaps: Floats, spreads: Floats, gradient: bool) -> list[Floats]:
    """Each pair's term, then its derivatives by the gap and by the summed covariance."""
    diagonal = spreads.ndim == gaps.ndim
    precision = np.asarray(1 / spreads if diagonal else np.linalg.inv(spreads), np.float64)
    log_det = np.log(spreads).sum(axis=-1) if diagonal else np.linalg.slogdet(spreads)[1]

    def apply(vectors: Floats) -> Floats:
        return precision * vectors if diagonal else (precision @ vectors[..., None])[..., 0]

    def times(matrices: Floats) -> Floats:
        return precision * matrices if diagonal else precision @ matrices

    def outer(a: Floats, b: Floats) -> Floats:
        return a * b if diagonal else a[..., :, None] * b[..., None, :]

    def trace(matrices: Floats) -> Floats:
        return np.asarray(np.einsum("...i->..." if diagonal else "...ii", matrices))

    z = apply(gaps)
    squared = times(precision)
    pz = apply(z)
    h = np.vecdot(z, z) - trace(precision)
    g = h**2 - 4 * np.vecdot(z, pz) + 2 * trace(squared)
    phi = np.exp(-(np.vecdot(gaps, z) + log_det + gaps.shape[-1] * np.log(2 * np.pi)) / 2)
    if not gradient:
        return [phi * g]
    u = 4 * h[..., None] * pz - 8 * apply(pz)
    by_gap = phi[..., None] * (u - g[..., None] * z)
    per_cell = (..., None) if diagonal else (..., None, None)
    bracket = g[per_cell] * (outer(z, z) - precision) - outer(z, u) - outer(u, z)
    bracket += 8 * outer(pz, pz) + 4 * h[per_cell] * squared - 8 * times(squared)
    return [phi * g, by_gap, phi[per_cell] / 2 * bracket]


def penalised_step(mixture: Mixture, trainer: Trainer, gamma: float, iterations: int) -> Mixture:
    """An EM step whose M step is L-BFGS on the expected log likelihood less the penalty.

    It starts at `mixture` and keeps only a rise, so the penalised likelihood never falls.
    """
    counts, targets, scatters = trainer.estimate(mixture)
    m, d = mixture.means.shape
    diagonal = mixture.is_diagonal
    floor = trainer.floor if diagonal else np.diag(trainer.floor)

    # Each covariance is the floor plus the square of a free factor, so needs no bounds.
    def unpack(free: Floats) -> tuple[Mixture, Floats]:
        factors = free[m + m * d :].reshape(mixture.covariances.shape)
        squares = factors**2 if diagonal else factors @ factors.transpose(0, 2, 1)
        means = free[m : m + m * d].reshape(m, d)
        return Mixture(special.softmax(free[:m]), means, floor + squares), factors

    def loss(free: Floats) -> tuple[float, Floats]:
        trial, factors = unpack(free)
        value, by_mean, by_covariance = _expected_fit(trial, counts, targets, scatters)
        rough = roughness(trial, gradient=True)
        weights = trial.weights
        value += counts @ special.log_softmax(free[:m]) - gamma * rough.value
        by_logit = counts - weights * (counts.sum() + gamma * (rough.by_weight - 2 * rough.value))
        by_covariance -= gamma * rough.by_covariance
        by_factor = 2 * (by_covariance * factors if diagonal else by_covariance @ factors)
        slopes = by_logit, by_mean - gamma * rough.by_mean, by_factor
        return -value / counts.sum(), -np.concatenate(slopes, axis=None) / counts.sum()

    logits = np.log(np.maximum(mixture.weights, 1e-300))
    factors = _root(mixture.covariances - floor, trainer.floor)
    start = np.concatenate([logits, mixture.means, factors], axis=None)
    optimum = optimize.minimize(
        loss, start, jac=True, method="L-BFGS-B", options={"maxiter": iterations}
    )
    present = _expected_fit(mixture, counts, targets, scatters)[0] + counts @ logits
    rose = -optimum.fun * counts.sum() > present - gamma * roughness(mixture).value
    return unpack(optimum.x)[0] if rose else mixture


def _root(excess: Floats, floor: Floats) -> Floats:
    """A square root of what lies above the floor. Never 0, where its gradient would vanish."""
    if excess.ndim == 2:
        return np.asarray(np.sqrt(np.maximum(excess, _LEAST_EXCESS * floor)))
    values, vectors = np.linalg.eigh(excess)
    return np.asarray(
        vectors * np.sqrt(np.maximum(values, _LEAST_EXCESS * floor.min()))[:, None, :]
    )


def _expected_fit(
    mixture: Mixture, counts: Floats, targets: Floats, scatters: Floats
) -> tuple[float, Floats, Floats]:
    """EM's expected log density of the rows, less a constant; and its slopes."""
    misses = targets - mixture.means
    spreads = mixture.covariances
    if mixture.is_diagonal:
        ratios = (scatters + misses**2) / spreads
        value = -counts @ (np.log(spreads) + ratios).sum(axis=1) / 2
        mass = counts[:, None]
        return float(value), mass * misses / spreads, mass * (ratios - 1) / spreads / 2
    precisions = np.linalg.inv(spreads)
    mass = counts[:, None, None]
    ratios = precisions @ (scatters + misses[:, :, None] * misses[:, None, :])
    value = -counts @ (np.linalg.slogdet(spreads)[1] + ratios.trace(0, 1, 2)) / 2
    by_mean = (mass * precisions @ misses[..., None])[..., 0]
    return float(value), by_mean, mass * (ratios @ precisions - precisions) / 2
