"""Data for the mixture benchmarks."""

import numpy as np

from evoplug_mixture import Mixture

# Dimensions, components and rows.
SYNTHETIC = [(2, 5, 1000), (2, 15, 3000), (2, 30, 10_000), (5, 5, 1000), (5, 15, 3000)]
SYNTHETIC += [(5, 30, 10_000), (10, 5, 1000), (10, 15, 3000), (10, 30, 10_000)]


def random_mixture(dimensions: int, components: int, rng: np.random.Generator) -> Mixture:
    """Unequal weights, sizes and shapes, with neighbours a few standard deviations apart."""
    reach = 2.0 * components ** (1 / dimensions) * (2 / dimensions) ** 0.5
    factors = rng.normal(size=(components, dimensions, 2 * dimensions)) / (2 * dimensions) ** 0.5
    factors *= rng.lognormal(-0.4, 0.4, (components, 1, 1))
    means = rng.uniform(-reach, reach, (components, dimensions))
    return Mixture(rng.dirichlet(np.full(components, 2.0)), means, factors @ factors.mT)
