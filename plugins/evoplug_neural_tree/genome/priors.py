"""Priors over trees. Each gives every weight a standard normal density."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from evoplug.errors import require_between, require_count
from evoplug.numerics.arrays import Floats
from evoplug_neural_tree.genome.space import MAX_DEPTH, TreeSpace
from evoplug_neural_tree.genome.tree import NeuralTree
from evoplug_neural_tree.genome.units import LINEAR
from evoplug_neural_tree.kernels.branching import (
    Nodes,
    Rules,
    draw_branch,
    empty_nodes,
    log_branch,
    node_info_of,
    nodes_of,
    stream_of,
)

_LOG_ROOT_2_PI = 0.5 * math.log(2 * math.pi)


@dataclass(frozen=True)
class _NormalWeights(TreeSpace):
    weight_precision: ClassVar[float] = 1.0

    def draw_weights(self, count: int, rng: np.random.Generator) -> Floats:
        return rng.standard_normal(count)


@dataclass(frozen=True)
class TreePrior(_NormalWeights):
    """Zhang and Cho's prior (eqs. 8 to 10): a Poisson depth, then a uniform size.

    The depth is ``min_depth + Poisson(mean_depth - min_depth)``, with the whole tail on
    `max_depth`. Every tree gets the mass of its whole class of depth and size, so the density is
    not normalised over trees.

    `n_inputs`, `max_branches` and `units` are as for `TreeSpace`, and your own operators must keep
    to the last two, which are not checked. Weights are N(0, 1). The prior is ``-inf`` outside its
    range of depths, and a move that would leave that range is rejected.
    """

    mean_depth: float = 5.0

    def __post_init__(self) -> None:
        super().__post_init__()
        require_between("mean_depth", self.mean_depth, self.min_depth, MAX_DEPTH)

    @cached_property
    def depth_probabilities(self) -> dict[int, float]:
        rate = self.mean_depth - self.min_depth
        poisson = [math.exp(-rate)]
        for count in range(1, 4 * MAX_DEPTH):
            poisson.append(poisson[-1] * rate / count)
        last = self.max_depth - self.min_depth
        # The tail is summed, as 1 less the rest would round to nothing when it is small.
        return dict(enumerate([*poisson[:last], math.fsum(poisson[last:])], self.min_depth))

    @cached_property
    def _log_class_mass(self) -> dict[float, float]:
        masses: dict[float, float] = {}
        for depth, probability in self.depth_probabilities.items():
            fewest, most = self.size_range(depth)
            if probability > 0:
                masses[depth] = math.log(probability) - math.log(most - fewest + 1)
        return masses

    def draw_depth(self, rng: np.random.Generator) -> int:
        return min(self.min_depth + rng.poisson(self.mean_depth - self.min_depth), self.max_depth)

    def log_prior(self, genome: NeuralTree) -> float:
        return self._log_densities([genome], [genome.depth], [genome.squared_weights])[0]

    def log_priors(
        self, trees: Sequence[NeuralTree], depths: list[float], squares: list[float]
    ) -> list[float]:
        if type(self).log_prior is not TreePrior.log_prior:  # A subclass has its own.
            return super().log_priors(trees, depths, squares)
        return self._log_densities(trees, depths, squares)

    def _log_densities(
        self, trees: Sequence[NeuralTree], depths: list[float], squares: list[float]
    ) -> list[float]:
        """The weights' constant, 0.919 for each, is the main penalty on size."""
        mass_of = self._log_class_mass.get
        return [
            mass_of(depth, -math.inf) - 0.5 * square - _LOG_ROOT_2_PI * (len(tree.labels) - 1)
            for tree, depth, square in zip(trees, depths, squares, strict=True)
        ]


@dataclass(frozen=True)
class BranchingPrior(_NormalWeights):
    """A prior that sums to 1 over trees, and expects tens of nodes rather than hundreds.

    A node at depth t from 1 to ``max_depth - 1`` is a unit with probability
    ``branching * decay ** (t - 1)``. Arities, unit types and inputs are uniform. With
    `linear_root` the root is always a plain sum, of up to that many children.

    `n_inputs`, `max_branches`, `min_depth`, `max_depth` and `units` are as for `TreeSpace`. Weights
    are N(0, 1). The prior is ``-inf`` outside its range of depths, but does not check `units`.

    Examples
    --------
    >>> tree = BranchingPrior(n_inputs=2, linear_root=4).sample(np.random.default_rng(0))
    """

    min_depth: int = 1
    branching: float = 0.6
    decay: float = 0.8
    linear_root: int = 0

    def __post_init__(self) -> None:
        require_count("linear_root", self.linear_root, least=0)
        super().__post_init__()
        require_between("branching", self.branching, 0.001, 0.999)
        require_between("decay", self.decay, 0.001, 1)
        if self.min_depth != 1:
            raise ValueError("A BranchingPrior has no least depth. Leave min_depth at 1.")

    @cached_property
    def rules(self) -> Rules:
        odds = [1.0, *(self.branching * self.decay**t for t in range(self.max_depth - 1)), 0.0]
        arities = np.full(len(odds), self.max_branches, np.int32)
        labels = self.unit_labels.copy()
        if self.linear_root:
            arities[0] = self.linear_root
        root_labels = np.array([LINEAR.label], np.int32) if self.linear_root else labels
        return Rules(np.array(odds), arities, root_labels, labels, int(self.n_inputs))

    def size_range(self, depth: int) -> tuple[int, int]:
        fewest, most = super().size_range(depth)
        if self.linear_root:
            most = 2 + self.linear_root * ((most - 2) // self.max_branches)
        return fewest, most

    def room(self, tree: NeuralTree | None = None) -> Nodes:
        """Arrays that hold any tree that the prior, or one move from `tree`, can give."""
        return empty_nodes(self.size_range(self.max_depth)[1] + (len(tree) if tree else 0))

    def sample(self, rng: np.random.Generator) -> NeuralTree:
        nodes = self.room()
        size = draw_branch(0, self.rules, stream_of(int(rng.integers(2**63))), nodes)
        return NeuralTree(*(array[:size].copy() for array in nodes))

    def log_prior(self, genome: NeuralTree) -> float:
        nodes = nodes_of(genome)
        return log_branch(nodes, node_info_of(nodes), 0, len(genome), self.rules)
