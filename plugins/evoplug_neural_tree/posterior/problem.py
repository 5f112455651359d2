"""The Bayesian model of trees with unknown noise, and the refiner that samples it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

import evoplug as ep
from evoplug.errors import require_count, require_positive
from evoplug_neural_tree.auto.fitting import residuals_of
from evoplug_neural_tree.genome.priors import BranchingPrior
from evoplug_neural_tree.genome.problem import check_data
from evoplug_neural_tree.genome.tree import NeuralTree
from evoplug_neural_tree.kernels.branching import stream_of
from evoplug_neural_tree.kernels.least_squares import Rows, work_of
from evoplug_neural_tree.kernels.mcmc import JUMPS_A_ROUND, mcmc_round
from evoplug_neural_tree.model.training_data import TrainingData

MAX_ROWS = 50_000
_ROW_ROUNDS_A_CALL = 100_000  # A kernel does not see Ctrl-C.


class NoisyTree(NeuralTree):
    """A tree, and the `variance` of the normal noise around its output.

    `labels`, `depths` and `weights` are as for `NeuralTree`.

    Examples
    --------
    >>> NoisyTree(*NeuralTree.build(SIGMA, 0.1, (2.0, 0)).arrays(), variance=0.01).variance
    0.01
    """

    variance: float

    def __init__(
        self, labels: ArrayLike, depths: ArrayLike, weights: ArrayLike, variance: float
    ) -> None:
        super().__init__(labels, depths, weights)
        object.__setattr__(self, "variance", float(variance))

    def rebuilt(self, labels: ArrayLike, depths: ArrayLike, weights: ArrayLike) -> "NoisyTree":
        return NoisyTree(labels, depths, weights, self.variance)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        """As `NoisyPrior.encode` gave them, whatever that prior allowed."""
        return cls(arrays["labels"], arrays["depths"], arrays["weights"], arrays["variance"][0])

    def _content(self) -> tuple[bytes, ...]:
        return *super()._content(), self.variance.hex().encode()

    def __reduce__(self) -> tuple[Any, ...]:
        return NoisyTree, (self.labels, self.depths, self.weights, self.variance)


@dataclass(frozen=True)
class NoisyPrior:
    """`trees` with a linear root, and an inverse gamma on the variance."""

    trees: BranchingPrior
    shape: float = 1.0
    scale: float = 1e-4

    def __post_init__(self) -> None:
        require_positive("shape", self.shape)
        require_positive("scale", self.scale)
        if not getattr(self.trees, "linear_root", 0):
            raise ValueError("trees must be a BranchingPrior with a linear_root above 0.")

    def sample(self, rng: np.random.Generator) -> NoisyTree:
        return NoisyTree(*self.trees.sample(rng).arrays(), self.scale / rng.gamma(self.shape))

    def log_prior(self, genome: NoisyTree) -> float:
        ratio = self.scale / genome.variance
        noise = self.shape * math.log(ratio) - ratio - math.lgamma(self.shape)
        return self.trees.log_prior(genome) + noise - math.log(genome.variance)

    def encode(self, genome: NoisyTree) -> dict[str, NDArray[Any]]:
        return self.trees.encode(genome) | {"variance": np.array([genome.variance])}

    def decode(self, arrays: Mapping[str, NDArray[Any]]) -> NoisyTree:
        return NoisyTree(*self.trees.decode(arrays).arrays(), arrays["variance"][0])


@dataclass(frozen=True, eq=False)
class PosteriorProblem:
    """Scores a `NoisyTree` by its log prior and normal log likelihood, both normalised.

    `of` builds its `data` and its `representation`, which is the prior.

    Examples
    --------
    >>> problem = PosteriorProblem.of([[0.0], [1.0]], [0.1, 0.9], BranchingPrior(1, linear_root=4))
    """

    data: TrainingData
    representation: NoisyPrior
    prefers_threads = True

    def __post_init__(self) -> None:
        if len(self.data) > MAX_ROWS:
            raise ValueError(
                f"Exact sampling takes up to {MAX_ROWS:,} rows, but there are {len(self.data):,}. "
                f"Use method='auto', or fewer rows."
            )
        if (width := self.rows.blocks.shape[1]) != self.representation.trees.n_inputs:
            raise ValueError(f"X has {width} columns, which is not the prior's n_inputs.")

    @classmethod
    def of(cls, X: ArrayLike, y: ArrayLike, trees: BranchingPrior, **noise: float) -> Self:
        """`noise` may set the `shape` and `scale` of the variance's prior."""
        inputs = np.asarray(X, np.float64)
        targets = np.asarray(y, np.float64)
        check_data(inputs, targets)
        return cls(
            TrainingData(inputs, targets[:, None], np.ones(len(targets))),
            NoisyPrior(trees, **noise),
        )

    @cached_property
    def rows(self) -> Rows:
        return self.data.rows(np.arange(len(self.data)))

    @cached_property
    def count(self) -> float:
        return float(self.data.weights.sum())

    def squared_error(self, tree: NeuralTree) -> float:
        return float((residuals_of(tree, self.rows)[0] ** 2 * self.data.weights).sum())

    def score_given(self, tree: NoisyTree, error: float) -> float:
        misfit = self.count * math.log(2 * math.pi * tree.variance) + error / tree.variance
        return self.representation.log_prior(tree) - misfit / 2

    def score(self, genomes: Sequence[NoisyTree]) -> list[float]:
        return [self.score_given(tree, self.squared_error(tree)) for tree in genomes]


@dataclass(frozen=True)
class TreeMcmc:
    """`rounds` of structure moves, a draw of the root's weights, a Langevin step, and the noise.

    A round's 48 moves are those of the reversible ``tree.*`` operators other than ``tree.swap``,
    judged with the root's weights integrated out. Its Langevin step moves all weights, and is
    shaped by the Gauss-Newton curvature at both of its ends.
    """

    rounds: int = 8
    exact: ClassVar[bool] = True
    genome_type: ClassVar[type] = NoisyTree
    fingerprint_name = "Wander"

    def __post_init__(self) -> None:
        require_count("rounds", self.rounds)

    def refine(
        self, individuals: Sequence[ep.Individual], problem: PosteriorProblem, seeds: Sequence[int]
    ) -> list[ep.Refined]:
        pairs = zip(individuals, seeds, strict=True)
        return [self._moved(chain, problem, seed) for chain, seed in pairs]

    def _moved(self, chain: ep.Individual, problem: PosteriorProblem, seed: int) -> ep.Refined:
        tree = chain.genome
        beta = getattr(chain, "beta", 1.0)
        prior = problem.representation
        if prior.log_prior(tree) == -math.inf:
            return ep.Refined(tree, chain.score, 0)
        here, branch, there = (prior.trees.room(tree) for _ in range(3))
        size = len(tree)
        here.labels[:size], here.depths[:size], here.weights[:size] = tree.arrays()
        gammas = np.random.default_rng(seed).gamma(
            prior.shape + beta * problem.count / 2, size=self.rounds
        )
        variance = tree.variance
        stream = stream_of(seed)
        stride = max(1, _ROW_ROUNDS_A_CALL // len(problem.data))
        for first in range(0, self.rounds, stride):
            size, variance, error = mcmc_round(
                here, size, variance, float(beta), problem.rows, prior.trees.rules,
                float(prior.scale), gammas[first : first + stride], stream, branch, there,
            )  # fmt: skip
        labels, depths, weights = (array[:size].copy() for array in here)
        moved = NoisyTree(labels, depths, weights, variance)
        work = self.rounds * (JUMPS_A_ROUND + 2 * work_of(size))
        return ep.Refined(moved, problem.score_given(moved, error), work)
