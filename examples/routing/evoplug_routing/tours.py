"""The representation: an order in which to visit the cities."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evoplug.errors import require_count

Tour = tuple[int, ...]

MAX_CITIES = 100_000


@dataclass(frozen=True)
class Tours:
    """Permutations of ``range(size)``, all equally likely."""

    size: int

    def __post_init__(self) -> None:
        require_count("The number of cities", self.size, least=3, most=MAX_CITIES)

    def sample(self, rng: np.random.Generator) -> Tour:
        return tuple(rng.permutation(self.size).tolist())

    def log_prior(self, genome: Tour) -> float:
        visits_each_once = sorted(genome) == list(range(self.size))
        return -math.lgamma(self.size + 1) if visits_each_once else -math.inf

    def encode(self, genome: Tour) -> dict[str, NDArray[Any]]:
        return {"order": np.array(genome)}

    def decode(self, arrays: Mapping[str, NDArray[Any]]) -> Tour:
        return tuple(arrays["order"].tolist())
