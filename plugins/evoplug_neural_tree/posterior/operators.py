"""Operators with true proposal ratios, for trees under a `BranchingPrior`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

import evoplug as ep
from evoplug_neural_tree.genome.editing import splice
from evoplug_neural_tree.genome.priors import BranchingPrior
from evoplug_neural_tree.genome.tree import NeuralTree
from evoplug_neural_tree.kernels import jumps
from evoplug_neural_tree.kernels.branching import nodes_of, stream_of
from evoplug_neural_tree.kernels.labels import BIAS
from evoplug_neural_tree.kernels.splice import subtree_end


@dataclass(frozen=True)
class _Jump:
    genome_type: ClassVar[type] = NeuralTree
    arity: ClassVar[int] = 1
    reversible: ClassVar[bool] = True
    move: ClassVar[int]

    def propose(
        self, parents: Sequence[NeuralTree], problem: Any, rng: np.random.Generator
    ) -> ep.Proposal | None:
        tree = parents[0]
        prior = problem.representation
        prior = getattr(prior, "trees", prior)
        if not isinstance(prior, BranchingPrior):
            raise ep.CompositionError(
                f"{self!r} draws from a BranchingPrior, but the representation is {prior!r:.60}. "
                f"Use 'tree.branching', or another operator."
            )
        if tree.depth > prior.max_depth:
            return None
        stream = stream_of(int(rng.integers(2**63)))
        new = prior.room(tree)
        size, log_ratio = jumps.jump(
            self.move, nodes_of(tree), prior.rules, stream, prior.room(), new
        )
        if not size or new.depths[:size].max() > prior.max_depth:
            return None
        return ep.Proposal((tree.rebuilt(*(array[:size].copy() for array in new)),), log_ratio)


class AddDrop(_Jump):
    """Add a leaf to a unit with room, or drop a leaf that has a sibling."""

    move = jumps.ADD_DROP


class GraftCut(_Jump):
    """Add a whole branch, drawn from the prior, or remove one."""

    move = jumps.GRAFT_CUT


class WrapUnwrap(_Jump):
    """Put a new unit above a node, or remove a unit with one child. The upper weight stays."""

    move = jumps.WRAP_UNWRAP


class Regrow(_Jump):
    """Draw a subtree, and the weight above it, anew from the prior."""

    move = jumps.REGROW


class Relabel(_Jump):
    """Draw one node's label anew."""

    move = jumps.RELABEL


class Nudge(_Jump):
    """Add a normal step to one weight, of a width from 0.04 to 2."""

    move = jumps.NUDGE


@dataclass(frozen=True)
class Swap:
    """Two trees trade a subtree each, with the weight above it."""

    genome_type: ClassVar[type] = NeuralTree
    arity: ClassVar[int] = 2
    reversible: ClassVar[bool] = True

    def propose(
        self, parents: Sequence[NeuralTree], problem: Any, rng: np.random.Generator
    ) -> ep.Proposal | None:
        before = list(map(_nodes, parents))
        cuts = [int(nodes[int(rng.random() * len(nodes))]) for nodes in before]
        children = [
            splice(host, cut, subtree_end(host.depths, cut), donor, graft, host.depths.item(cut))
            for host, cut, donor, graft in zip(
                parents, cuts, parents[::-1], cuts[::-1], strict=True
            )
        ]
        space = getattr(problem.representation, "trees", problem.representation)
        if not all(space.allows_depth(child.depth) for child in children):
            return None
        ways = math.prod(map(len, before)) / math.prod(len(_nodes(child)) for child in children)
        return ep.Proposal(children, math.log(ways))


def _nodes(tree: NeuralTree) -> Any:
    return np.flatnonzero(tree.labels != BIAS)[1:]
