"""Merging and splitting components, both of which keep a mixture's mean and covariance."""

import numpy as np

from evoplug_mixture.mixture import Floats, Ints, Mixture

Components = tuple[Floats, Floats, Floats]


def pooled(components: Components, first: Ints | int, second: Ints | int) -> Components:
    """The single components with the moments of each pair. Diagonal ones stay diagonal."""
    weights, means, covariances = components
    total = weights[first] + weights[second]
    share = (weights[second] / total)[..., None]
    gap = means[second] - means[first]
    mean = means[first] + share * gap
    if covariances.ndim == 2:
        between = gap**2
    else:
        share, between = share[..., None], gap[..., :, None] * gap[..., None, :]
    within = (1 - share) * covariances[first] + share * covariances[second]
    return total, mean, within + share * (1 - share) * between


def merge(mixture: Mixture, first: int, second: int) -> Mixture:
    """The mixture with two components replaced by one, in the place of the first."""
    arrays = [array.copy() for array in mixture.arrays]
    for array, joined in zip(arrays, pooled(mixture.arrays, first, second), strict=True):
        array[first] = joined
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
    components = weights, means, covariances = tuple(array.copy() for array in mixture.arrays)
    volumes, alive = weights * _log_det(covariances, mixture), np.ones(len(mixture), bool)
    costs = np.full((len(mixture), len(mixture)), np.inf)

    def price(first: Ints, second: Ints) -> None:
        total, _, spread = pooled((weights, means, covariances), first, second)
        cost = (total * _log_det(spread, mixture) - volumes[first] - volumes[second]) / 2
        costs[first, second] = costs[second, first] = cost

    pairs = np.array(np.triu_indices(len(mixture), 1))
    for batch in np.array_split(pairs, 1 + pairs.size * covariances[0].size // 2**18, axis=1):
        price(*batch)
    for left in range(len(mixture), 1, -1):
        first, second = divmod(int(costs.argmin()), len(mixture))
        if left <= size and costs[first, second] >= tolerance:
            break
        joined = pooled((weights, means, covariances), first, second)
        weights[first], means[first], covariances[first] = joined
        volumes[first] = weights[first] * _log_det(covariances[first], mixture)
        alive[second], costs[second], costs[:, second] = False, np.inf, np.inf
        others = np.flatnonzero(alive & (np.arange(len(mixture)) != first))
        price(np.full_like(others, first), others)
    return Mixture(*(array[alive] for array in components))


def _log_det(covariances: Floats, like: Mixture) -> Floats:
    if like.is_diagonal:
        return np.asarray(np.log(covariances).sum(axis=-1))
    return np.asarray(np.linalg.slogdet(covariances)[1])
