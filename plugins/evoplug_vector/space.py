"""The set of vectors that a search may visit."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from evoplug.errors import require_count

Vector = NDArray[np.float64]

MAX_SIZE = 1_000_000
MAX_BOUND = 1e300  # Leaves room for the operators' sums.


@dataclass(frozen=True, eq=False, init=False)
class Box:
    """Vectors between `lower` and `upper`, with a uniform prior.

    Each bound is a list with a number for each coordinate, or one number for all `size` of them.

    Bounds must be finite, and there may be 1,000,000 coordinates. A reversible move proposes
    nothing when it would leave the box, and the others clip.
    """

    lower: Vector
    upper: Vector

    def __init__(self, lower: ArrayLike, upper: ArrayLike, size: int | None = None) -> None:
        if size is not None:
            require_count("size", size, most=MAX_SIZE)
        try:
            shape = np.broadcast_shapes(np.shape(lower), np.shape(upper), size or ())
            low, high = (np.full(shape, bound, np.float64) for bound in (lower, upper))
        except (TypeError, ValueError):
            shape = ()
        if len(shape) != 1 or not 0 < shape[0] <= MAX_SIZE or size not in (None, shape[0]):
            raise ValueError(
                f"A Box needs two lists of 1 to {MAX_SIZE:,} bounds, equally long, or two numbers "
                f"and a size, but has lower={lower!r:.40}, upper={upper!r:.40} and size={size}."
            )
        sound = (low >= -MAX_BOUND) & (low < high) & (high <= MAX_BOUND)
        if not sound.all():
            bad = sound.argmin()
            raise ValueError(
                f"Each lower bound must be below its upper bound, and both within ±{MAX_BOUND:g}, "
                f"but coordinate {bad} runs from {low[bad]:g} to {high[bad]:g}."
            )
        object.__setattr__(self, "lower", low)
        object.__setattr__(self, "upper", high)

    def holds(self, vector: Vector) -> bool:
        inside = (self.lower <= vector) & (vector <= self.upper)
        return bool(np.count_nonzero(inside) == len(self.lower))  # Faster than all().

    def clip(self, vector: Vector) -> Vector:
        """The nearest vector inside the box."""
        return np.minimum(np.maximum(vector, self.lower), self.upper)  # Faster than np.clip.

    def sample(self, rng: np.random.Generator) -> Vector:
        return self.clip(self.lower + (self.upper - self.lower) * rng.random(len(self.lower)))

    @cached_property
    def log_volume(self) -> float:
        return float(np.log(self.upper - self.lower).sum())

    def log_prior(self, genome: Vector) -> float:
        return -self.log_volume if self.holds(genome) else -math.inf

    def encode(self, genome: Vector) -> dict[str, NDArray[Any]]:
        return {"vector": genome}

    def decode(self, arrays: Mapping[str, NDArray[Any]]) -> Vector:
        return np.array(arrays["vector"], np.float64)
