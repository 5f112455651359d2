"""The problem: visit every city once and return, by the shortest way."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from evoplug_routing.tours import Tour, Tours


class RoundTrip:
    """Scores a tour by minus its length. `cities` has a row of coordinates for each."""

    def __init__(self, cities: ArrayLike) -> None:
        self.cities = np.array(cities, np.float64)
        if self.cities.ndim != 2 or not np.isfinite(self.cities).all():
            raise ValueError(f"cities must be rows of finite coordinates, but is {cities!r:.60}.")
        self.representation = Tours(len(self.cities))

    def score(self, genomes: Sequence[Tour]) -> NDArray[np.float64]:
        stops = self.cities[np.array([tour + tour[:1] for tour in genomes])]
        legs = np.linalg.norm(stops[:, 1:] - stops[:, :-1], axis=2)
        return np.asarray(-legs.sum(axis=1))

    def value(self, score: ArrayLike) -> NDArray[np.float64]:
        """The length for a score, which is what experiments then report."""
        return np.asarray(np.negative(score))


def random_cities(size: int = 50, seed: int = 0) -> RoundTrip:
    """Cities scattered over the unit square."""
    return RoundTrip(np.random.default_rng(seed).random((Tours(size).size, 2)))
