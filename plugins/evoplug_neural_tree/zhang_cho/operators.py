"""Zhang and Cho's five structural operators.

A "node" here is never a bias leaf. A move that is impossible, or that would leave the space's
range of depths, proposes nothing. Only the two mutations are symmetric.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, TypeVar

import numpy as np

import evoplug as ep
from evoplug_neural_tree.genome.editing import splice
from evoplug_neural_tree.genome.problem import TreeProblem
from evoplug_neural_tree.genome.space import TreeSpace
from evoplug_neural_tree.genome.tree import NeuralTree, assembled, read_only
from evoplug_neural_tree.kernels.labels import BIAS
from evoplug_neural_tree.kernels.splice import subtree_end
from evoplug_neural_tree.kernels.variation import cross, pick_node, relabel_subtree

Item = TypeVar("Item")


@dataclass(frozen=True)
class _TreeOperator:
    genome_type: ClassVar[type] = NeuralTree
    arity: ClassVar[int] = 1
    reversible: ClassVar[bool] = False


class SubtreeCrossover(_TreeOperator):
    """Replace a non-root subtree by a copy of one from the second parent, with its top weight."""

    name = "tree.crossover"
    arity = 2

    def propose(
        self, parents: Sequence[NeuralTree], problem: TreeProblem, rng: np.random.Generator
    ) -> ep.Proposal | None:
        host, donor = parents
        room = len(host.labels) + len(donor.labels)
        labels = np.empty(room, np.int32)
        depths = np.empty(room, np.int32)
        weights = np.empty(room)
        size, depth = cross(
            host.labels, host.depths, host.weights, donor.labels, donor.depths, donor.weights,
            _seed(rng), labels, depths, weights,
        )  # fmt: skip
        if not problem.representation.allows_depth(depth):
            return None
        return ep.Proposal((host.rebuilt(labels[:size], depths[:size], weights[:size]),))


class SubtreeMutation(_TreeOperator):
    """Redraw every label at and below a node. The shape and the weights stay."""

    name = "tree.subtree_mutation"
    reversible = True

    def propose(
        self, parents: Sequence[NeuralTree], problem: TreeProblem, rng: np.random.Generator
    ) -> ep.Proposal:
        tree = parents[0]
        space = problem.representation
        labels = tree.labels.copy()
        relabel_subtree(labels, tree.depths, _seed(rng), space.unit_labels, space.n_inputs)
        return ep.Proposal((assembled(read_only(labels, np.int32), tree.depths, tree.weights),))


class NodeMutation(_TreeOperator):
    """Give one node a different label of its kind."""

    name = "tree.node_mutation"
    reversible = True

    def propose(
        self, parents: Sequence[NeuralTree], problem: TreeProblem, rng: np.random.Generator
    ) -> ep.Proposal | None:
        tree = parents[0]
        space = problem.representation
        node = pick_node(tree.labels, 0, rng.random())
        labels = tree.labels.copy()
        old = labels.item(node)
        kind = range(space.n_inputs) if old > BIAS else space.unit_labels.tolist()
        if not (others := [label for label in kind if label != old]):
            return None
        labels[node] = _pick(others, rng)
        return ep.Proposal((NeuralTree(labels, tree.depths, tree.weights),))


class Insert(_TreeOperator):
    """Add a leaf to a unit. If the unit is full, wrap one of its leaves in a new unit instead."""

    name = "tree.insert"

    def propose(
        self, parents: Sequence[NeuralTree], problem: TreeProblem, rng: np.random.Generator
    ) -> ep.Proposal | None:
        tree = parents[0]
        space = problem.representation
        unit = _pick_unit(tree, rng)
        children = tree.children(unit)
        depth = tree.depths.item(unit) + 1
        if len(children) < space.max_branches:
            start = stop = _pick([*children, subtree_end(tree.depths, unit)], rng)
            branch = NeuralTree(
                [_pick(range(space.n_inputs), rng)], [0], space.draw_weights(1, rng)
            )
        elif leaves := _leaves(tree, children):
            start = _pick(leaves, rng)
            stop = start + 1
            labels = [_pick(space.units, rng).label, BIAS, tree.labels.item(start)]
            weights = [tree.weights.item(start), *space.draw_weights(2, rng)]
            branch = NeuralTree(labels, [0, 1, 1], weights)
        else:
            return None
        return _if_allowed(splice(tree, start, stop, branch, 0, depth), space)


class Delete(_TreeOperator):
    """Remove a leaf from a unit with several children, or splice out a non-root unit with one."""

    name = "tree.delete"

    def propose(
        self, parents: Sequence[NeuralTree], problem: TreeProblem, rng: np.random.Generator
    ) -> ep.Proposal | None:
        tree = parents[0]
        unit = _pick_unit(tree, rng)
        children = tree.children(unit)
        if len(children) == 1 and unit > 0:
            weights = tree.weights.copy()
            weights[children[0]] = weights[unit]  # The upper weight stays.
            donor = NeuralTree(tree.labels, tree.depths, weights)
            end = subtree_end(tree.depths, unit)
            child = splice(tree, unit, end, donor, children[0], tree.depths.item(unit))
        elif len(children) > 1 and (leaves := _leaves(tree, children)):
            kept = np.arange(len(tree)) != _pick(leaves, rng)
            child = NeuralTree(tree.labels[kept], tree.depths[kept], tree.weights[kept])
        else:
            return None
        return _if_allowed(child, problem.representation)


def _pick(items: Sequence[Item], rng: np.random.Generator) -> Item:
    return items[int(rng.random() * len(items))]  # rng.choice costs more than a whole move.


def _seed(rng: np.random.Generator) -> int:
    return rng.bit_generator.random_raw() >> 1  # So that numba always takes it for an int64.


def _pick_unit(tree: NeuralTree, rng: np.random.Generator) -> int:
    while True:
        node = pick_node(tree.labels, 0, rng.random())
        if tree.labels.item(node) < BIAS:
            return node


def _leaves(tree: NeuralTree, nodes: list[int]) -> list[int]:
    return [node for node in nodes if tree.labels.item(node) > BIAS]


def _if_allowed(child: NeuralTree, space: TreeSpace) -> ep.Proposal | None:
    return ep.Proposal((child,)) if space.allows_depth(child.depth) else None
