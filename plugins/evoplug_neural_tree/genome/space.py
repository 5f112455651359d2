"""The set of trees that a search may visit."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from evoplug.errors import require_count
from evoplug.numerics.arrays import Floats, Ints
from evoplug_neural_tree.genome.growth import grow_shape
from evoplug_neural_tree.genome.tree import NeuralTree, read_only
from evoplug_neural_tree.genome.units import PI, SIGMA, Unit
from evoplug_neural_tree.kernels.labels import BIAS

MAX_DEPTH = 100
MAX_NODES = 100_000


@dataclass(frozen=True)
class TreeSpace:
    """Trees within limits, with a flat prior. The defaults are Zhang and Cho's for the laser.

    Trees read `n_inputs` columns, and are made of these `units`. `max_branches` bounds a unit's
    children, not counting its bias. Samples have a uniform depth from `min_depth` to `max_depth`, a
    uniform size for that depth, and weights from U(-1, 1).
    """

    n_inputs: int
    max_branches: int = 3
    min_depth: int = 3
    max_depth: int = 7
    units: tuple[Unit, ...] = (SIGMA, PI)
    weight_precision: ClassVar[float] = 0.0

    def __post_init__(self) -> None:
        require_count("n_inputs", self.n_inputs)
        require_count("max_branches", self.max_branches, most=MAX_NODES)
        require_count("min_depth", self.min_depth, most=MAX_DEPTH)
        require_count("max_depth", self.max_depth, most=MAX_DEPTH)
        if self.min_depth > self.max_depth:
            raise ValueError(
                f"min_depth={self.min_depth} is above max_depth={self.max_depth}. Lower min_depth."
            )
        if not self.units or not all(isinstance(unit, Unit) for unit in self.units):
            raise ValueError(f"units must be one or more Unit objects, but is {self.units!r}.")
        if self.size_range(self.max_depth)[1] > MAX_NODES:
            raise ValueError(
                f"max_branches={self.max_branches} and max_depth={self.max_depth} allow trees "
                f"above the limit of {MAX_NODES:,} nodes. Lower one of them."
            )

    def size_range(self, depth: int) -> tuple[int, int]:
        """The fewest and the most nodes at this depth. Every size between them occurs."""
        return 2 * depth + 1, 2 * self._full_units(depth) + int(self.max_branches) ** int(depth)

    def _full_units(self, depth: int) -> int:
        return sum(int(self.max_branches) ** level for level in range(depth))

    @property
    def max_units(self) -> int:
        return self._full_units(self.max_depth)

    @cached_property
    def unit_labels(self) -> Ints:
        return read_only([unit.label for unit in self.units], np.int32)

    def allows_depth(self, depth: int) -> bool:
        return self.min_depth <= depth <= self.max_depth

    def sample(self, rng: np.random.Generator) -> NeuralTree:
        depth = self.draw_depth(rng)
        size = int(rng.integers(*self.size_range(depth), endpoint=True))
        return self.fill(*grow_shape(depth, size, self.max_branches, rng), rng)

    def fill(self, kinds: list[int], depths: list[int], rng: np.random.Generator) -> NeuralTree:
        """A tree of the shape that `growth` made, with uniform labels and drawn weights."""
        shape = np.array(kinds)
        size = len(kinds)
        labels = np.select(
            [shape < BIAS, shape > BIAS],
            [rng.choice(self.unit_labels, size), rng.integers(self.n_inputs, size=size)],
            BIAS,
        )
        return NeuralTree(labels, depths, np.append(0.0, self.draw_weights(size - 1, rng)))

    def draw_depth(self, rng: np.random.Generator) -> int:
        return int(rng.integers(self.min_depth, self.max_depth, endpoint=True))

    def draw_weights(self, count: int, rng: np.random.Generator) -> Floats:
        return rng.uniform(-1.0, 1.0, count)

    def log_prior(self, genome: NeuralTree) -> float:
        return 0.0 if self.allows_depth(genome.depth) else -math.inf

    def log_priors(
        self, trees: Sequence[NeuralTree], depths: list[float], squares: list[float]
    ) -> list[float]:
        """The `log_prior` of trees whose `depth` and `squared_weights` are already known."""
        return list(map(self.log_prior, trees))

    def encode(self, genome: NeuralTree) -> dict[str, NDArray[Any]]:
        return {"labels": genome.labels, "depths": genome.depths, "weights": genome.weights}

    def decode(self, arrays: Mapping[str, NDArray[Any]]) -> NeuralTree:
        return NeuralTree(*(np.array(arrays[name]) for name in ("labels", "depths", "weights")))
