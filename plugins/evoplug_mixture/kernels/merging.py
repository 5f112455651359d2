"""Compiled merging of two components into one with their moments, and what that costs.

Covariances are (m, d, d), or (m, d, 1) if diagonal, and diagonal ones stay so.
"""

import numpy as np

from evoplug.jit import helper, kernel
from evoplug.numerics.arrays import Bools, Floats
from evoplug_mixture.kernels.determinants import log_determinant

_HIGHEST_COST = 1e300  # Stands for NaN. Infinity is kept for pairs that do not exist.


@kernel
def absorb(weights: Floats, means: Floats, covariances: Floats, first: int, second: int) -> None:
    """Make the `first` component the merger of the two."""
    share = _pool(weights, means, covariances, first, second, covariances[first])
    weights[first] += weights[second]
    for a in range(means.shape[1]):
        means[first, a] += share * (means[second, a] - means[first, a])


@kernel
def update_costs(
    weights: Floats, means: Floats, covariances: Floats, first: int, others: Bools,
    volumes: Floats, costs: Floats,
) -> None:  # fmt: skip
    """Fill in the volume of `first`, and its `costs` with `others`, whose volumes must be known."""
    spread = np.empty(covariances.shape[1:])
    zeros = np.zeros(len(spread))
    _pool(weights, means, covariances, first, first, spread)
    volumes[first] = weights[first] * log_determinant(spread, zeros)
    for other in range(len(others)):
        if others[other] and other != first:
            _pool(weights, means, covariances, first, other, spread)
            volume = (weights[first] + weights[other]) * log_determinant(spread, zeros)
            cost = (volume - volumes[first] - volumes[other]) / 2
            costs[first, other] = costs[other, first] = (
                cost if cost < _HIGHEST_COST else _HIGHEST_COST
            )


@helper
def _pool(
    weights: Floats, means: Floats, covariances: Floats, first: int, second: int, spread: Floats
) -> float:
    """Write the merger's covariance, and return the `second`'s share of it."""
    total = weights[first] + weights[second]
    share = weights[second] / total if total else 0.5
    d, width = spread.shape
    for a in range(d):
        gap = means[second, a] - means[first, a]
        for b in range(width):
            between = gap * (means[second, b] - means[first, b] if width > 1 else gap)
            within = (1 - share) * covariances[first, a, b] + share * covariances[second, a, b]
            spread[a, b] = within + share * (1 - share) * between
    return float(share)
