"""The default learner's genome: a tree, the rows it learns from, and its hyperparameters."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from evoplug.numerics.arrays import Floats, Ints
from evoplug_neural_tree.genome.tree import NeuralTree
from evoplug_neural_tree.kernels.branching import node_info_of
from evoplug_neural_tree.kernels.node_info import ROLE


class Hyperparameters(NamedTuple):
    """Noise and priors, which stay fixed while a child is compared with its parent.

    `noise` has a standard deviation for each output, and `precisions` one for each role of weight.
    For the rest see `Loss`.
    """

    noise: Floats
    precisions: Floats
    row_fraction: float
    effective_parameters: float


@dataclass(frozen=True)
class Member:
    """A tree that is fitted to the rows that the seed `bag` picks.

    `evidence` is its log evidence and log prior under its own `hyperparameters`. `score` adds up
    the gains over each parent under that parent's, so it does not jump when they are revised.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(40, 2))
    >>> problem = EvidenceProblem.of(X, X[:, 0] * X[:, 1])
    >>> member = ep.run(problem, evidence_search(2), seed=0, generations=0).best.genome
    >>> len(member.tree)  # A linear model: the root, a bias and two inputs.
    4
    """

    tree: NeuralTree
    bag: int
    hyperparameters: Hyperparameters = field(compare=False)
    evidence: float
    score: float

    @cached_property
    def node_info(self) -> Ints:
        return node_info_of(self.tree, len(self.hyperparameters.noise))


@dataclass(frozen=True, init=False)
class Draft(Member):
    """A `tree` that an operator offers in place of `parent`. It has no score until it is refined.

    Of its branches with a weight of exactly 0, the best `wake` or fewer are kept, by their gains in
    one linearised fit. Or else up to `prune` of its least useful branches are dropped. A draft of a
    draft is one of the same fitted `parent`.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(40, 2))
    >>> problem = EvidenceProblem.of(X, X[:, 0] * X[:, 1])
    >>> parent = problem.representation.sample(np.random.default_rng(0))
    >>> Draft(parent, parent.tree, prune=2).score
    -inf
    """

    parent: Member
    wake: int
    prune: int

    def __init__(self, parent: Member, tree: NeuralTree, wake: int = 0, prune: int = 0) -> None:
        super().__init__(tree, parent.bag, parent.hyperparameters, -math.inf, -math.inf)
        object.__setattr__(self, "parent", parent.parent if isinstance(parent, Draft) else parent)
        object.__setattr__(self, "wake", wake)
        object.__setattr__(self, "prune", prune)


def free_nodes(node_info: Ints) -> Ints:
    return np.asarray((node_info[ROLE] >= 0).nonzero()[0], np.int32)


def output_nodes(tree: NeuralTree, n_outputs: int) -> Ints:
    """The nodes that give the outputs."""
    return np.array(tree.children(0) if n_outputs > 1 else [0], np.int32)


def joined(trees: list[NeuralTree]) -> NeuralTree:
    """One tree for each output, as the one tree that a member holds."""
    return NeuralTree.joining(trees) if len(trees) > 1 else trees[0]
