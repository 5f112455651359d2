"""Merging and splitting components, both of which keep a mixture's mean and covariance."""

import numpy as np

from evoplug.numerics.arrays import Floats
from evoplug_mixture.genome.mixture import Mixture
from evoplug_mixture.kernels import merging


def merge(mixture: Mixture, first: int, second: int) -> Mixture:
    """The mixture with two components replaced by one, in the place of the first."""
    arrays, for_kernels = _editable(mixture)
    first = range(len(mixture))[first]
    second = range(len(mixture))[second]
    merging.absorb(*for_kernels, first, second)
    return Mixture(*(np.delete(array, second, axis=0) for array in arrays))


def split(mixture: Mixture, component: int, offset: Floats) -> Mixture:
    """The mixture with a component halved, at `offset` either side of its mean.

    One half takes its place, and the other comes last. `offset` must be under one standard
    deviation, and along an axis if the mixture is diagonal.
    """
    weights, means, covariances = (
        np.concatenate([array, array[component, None]]) for array in mixture.arrays
    )
    halves = [component, len(mixture)]
    weights[halves] /= 2
    means[halves] += [-offset, offset]
    covariances[halves] -= offset**2 if mixture.is_diagonal else np.outer(offset, offset)
    return Mixture(weights, means, covariances)


def nearest(mixture: Mixture, component: int) -> int:
    """The other component with the least ``gap' (S1 + S2)^-1 gap``."""
    gaps = mixture.means - mixture.means[component]
    spreads = mixture.covariances + mixture.covariances[component]
    if mixture.is_diagonal:
        distances = (gaps**2 / spreads).sum(axis=1)
    else:
        distances = (gaps * np.linalg.solve(spreads, gaps[..., None])[..., 0]).sum(axis=1)
    distances[component] = np.inf
    return int(distances.argmin())


def condense(mixture: Mixture, size: int, tolerance: float = 0.0) -> Mixture:
    """Merge the cheapest pairs down to `size` components, and on while it costs under `tolerance`.

    A merge's cost is the weighted divergence of the two from their merger, which bounds the loss
    in log likelihood for each row.
    """
    count = len(mixture)
    arrays, for_kernels = _editable(mixture)
    volumes = np.empty(count)
    costs = np.full((count, count), np.inf)
    alive = np.ones(count, bool)
    for component in range(count):
        merging.update_costs(*for_kernels, component, alive[:component], volumes, costs)
    for left in range(count, 1, -1):
        first, second = divmod(int(costs.argmin()), count)
        if left <= size and costs[first, second] >= tolerance:
            break
        merging.absorb(*for_kernels, first, second)
        alive[second] = False
        costs[second] = costs[:, second] = np.inf
        merging.update_costs(*for_kernels, first, alive, volumes, costs)
    return Mixture(*(array[alive] for array in arrays))


def _editable(mixture: Mixture) -> tuple[list[Floats], tuple[Floats, Floats, Floats]]:
    """Copies of its arrays, and views of those in the shapes that kernels take."""
    weights, means, covariances = arrays = [array.copy() for array in mixture.arrays]
    return arrays, (weights, means, covariances.reshape(*means.shape, -1))
