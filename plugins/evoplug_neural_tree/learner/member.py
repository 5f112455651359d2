"""The default learner's genome: a tree, the rows it learns from, and what it believes of them."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from evoplug_neural_tree.anatomy import ROLE
from evoplug_neural_tree.branching import anatomy_of
from evoplug_neural_tree.tree import Floats, Ints, NeuralTree


class Belief(NamedTuple):
    """Hyperparameters, which stay fixed while a child is compared with its parent.

    `noise` has a standard deviation for each output, and `precisions` one for each role of weight.
    For the rest see `Loss`.
    """

    noise: Floats
    precisions: Floats
    share: float
    used: float


@dataclass(frozen=True)
class Member:
    """A tree that is fitted to the rows that the seed `bag` picks.

    `evidence` is its log evidence and log prior under its own `belief`. `score` adds up the gains
    over each parent under that parent's belief, so it does not jump when the belief is revised.
    """

    tree: NeuralTree
    bag: int
    belief: Belief = field(compare=False)
    evidence: float
    score: float

    @cached_property
    def anatomy(self) -> Ints:
        return anatomy_of(self.tree, len(self.belief.noise))


@dataclass(frozen=True)
class Draft:
    """What an operator offers in place of `parent`. It has no score until a refiner fits it.

    Of its branches with a weight of 0, the best `wake` or fewer are kept. Or else up to `prune` of
    its least useful branches are dropped.
    """

    parent: Member
    tree: NeuralTree
    wake: int = 0
    prune: int = 0


def free_nodes(anatomy: Ints) -> Ints:
    return np.asarray((anatomy[ROLE] >= 0).nonzero()[0], np.int32)


def output_nodes(tree: NeuralTree, n_outputs: int) -> Ints:
    """The nodes that give the outputs, as a column."""
    return np.array([[node] for node in tree.children(0)] if n_outputs > 1 else [[0]], np.int32)


def joined(trees: list[NeuralTree]) -> NeuralTree:
    """One tree for each output, as the one tree that a member holds."""
    return NeuralTree.joining(trees) if len(trees) > 1 else trees[0]
