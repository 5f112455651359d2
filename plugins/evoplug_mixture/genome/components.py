"""What the mathematics needs of a mixture, so that `Mixture` itself can be built on it."""

from itertools import accumulate, pairwise
from typing import Protocol

import numpy as np

from evoplug.numerics.arrays import Floats, Indices


class Components(Protocol):
    """Weights (m,), means (m, d), and covariances (m, d, d) or, if diagonal, (m, d)."""

    @property
    def weights(self) -> Floats: ...

    @property
    def means(self) -> Floats: ...

    @property
    def covariances(self) -> Floats: ...


def draw_noise(covariances: Floats, sources: Indices, rng: np.random.Generator) -> Floats:
    """For each of `sources`, a draw about zero with that component's covariance."""
    noise = rng.standard_normal((len(sources), covariances.shape[1]))
    if covariances.ndim == 2:
        return noise * np.sqrt(covariances)[sources]
    # Shape the noise a component at a time, and then deal it out to that component's rows.
    edges = accumulate(np.bincount(sources).tolist(), initial=0)
    for factor, (first, last) in zip(
        np.linalg.cholesky(covariances), pairwise(edges), strict=False
    ):
        if first < last:
            noise[first:last] = noise[first:last] @ factor.T
    order = sources.astype(np.min_scalar_type(len(covariances))).argsort(kind="stable")
    places = np.empty_like(order)
    places[order] = np.arange(len(order))
    return noise.take(places, axis=0)
