"""Mixtures for which values were worked out independently, and random ones."""

import numpy as np

from evoplug_mixture import Mixture

M1 = Mixture([0.3, 0.7], [[-1], [2]], [[0.25], [1]])
M2 = Mixture([0.4, 0.6], [[0, 0], [1, 2]], [[1, 0.5], [0.25, 2]])
M3 = Mixture(M2.weights, M2.means, [[[1, 0.3], [0.3, 0.5]], [[0.25, -0.2], [-0.2, 2]]])


def any_mixture(rng, m, d, diagonal):
    factors = rng.normal(size=(m, d, d)) / d
    covariances = factors @ factors.mT + 0.3 * np.eye(d)
    spreads = covariances.diagonal(0, 1, 2) if diagonal else covariances
    return Mixture(rng.uniform(0.5, 1, m), rng.normal(size=(m, d)), spreads)


def with_gaps(table, rng, share=0.25):
    gaps = rng.random(table.shape) < share
    gaps[:2] = False
    return np.where(gaps, np.nan, table)


def moments(mixture):
    weights, means, covariances = mixture.as_full().arrays
    mean = weights @ means
    return mean, np.tensordot(weights, covariances, 1) + (weights * (means - mean).T) @ (
        means - mean
    )
