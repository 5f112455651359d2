"""The compiled branching prior: its density, and draws from it."""

import math
from typing import NamedTuple, Protocol

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from evoplug.jit import helper, kernel, normal, uniform
from evoplug.numerics.arrays import Floats, Ints
from evoplug_neural_tree.kernels.labels import BIAS
from evoplug_neural_tree.kernels.node_info import ARITY, fill_node_info

Stream = NDArray[np.uint64]
"""A seed, and how many of its draws are spent."""

_LOG_ROOT_2_PI = 0.5 * math.log(2 * math.pi)


class Rules(NamedTuple):
    """A node at depth t is a unit with probability ``odds[t]``, of up to ``arities[t]`` children.

    The root's label is among `root_labels`, and other units' among `unit_labels`.
    """

    odds: Floats
    arities: Ints
    root_labels: Ints
    unit_labels: Ints
    n_inputs: int


class Nodes(NamedTuple):
    """A tree's three arrays, in a form that kernels may write to."""

    labels: Ints
    depths: Ints
    weights: Floats


def stream_of(seed: int) -> Stream:
    return np.array([seed, 0], np.uint64)


class HasNodes(Protocol):
    """`Nodes`, or a `NeuralTree`."""

    @property
    def labels(self) -> Ints: ...

    @property
    def depths(self) -> Ints: ...

    @property
    def weights(self) -> Floats: ...


def nodes_of(tree: HasNodes) -> Nodes:
    return Nodes(tree.labels.copy(), tree.depths.copy(), tree.weights.copy())


def empty_nodes(size: int) -> Nodes:
    return Nodes(np.empty(size, np.int32), np.empty(size, np.int32), np.empty(size))


def node_info_of(tree: HasNodes, n_outputs: int = 1) -> Ints:
    """See `fill_node_info`. With several outputs, the root only holds their trees together."""
    node_info = np.empty((4, len(tree.labels)), np.int32)
    fill_node_info(tree.labels, tree.depths, tree.weights, int(n_outputs > 1), node_info)
    return node_info


register_jitable(node_info_of)  # Not a `kernel`, which must not return a new array to Python.


@helper
def next_uniform(stream: Stream) -> float:
    stream[1] += np.uint64(1)
    return uniform(stream[0], int(stream[1]) - 1)


@kernel
def next_normal(stream: Stream) -> float:
    stream[1] += np.uint64(2)
    return normal(stream[0], int(stream[1]) - 2)


@kernel
def next_below(stream: Stream, count: int) -> int:
    return int(next_uniform(stream) * count)


@helper
def log_normal(weight: float) -> float:
    return -0.5 * weight * weight - _LOG_ROOT_2_PI


@kernel
def log_branch(nodes: Nodes, node_info: Ints, start: int, stop: int, rules: Rules) -> float:
    """The log density of the subtree from `start` to `stop` at its depth, with its weights."""
    total = 0.0
    for node in range(start, stop):
        label = nodes.labels[node]
        depth = nodes.depths[node]
        if depth >= len(rules.odds):
            return -math.inf
        if label > BIAS:
            total += math.log((1 - rules.odds[depth]) / rules.n_inputs)
        elif label < BIAS:
            kinds = len(rules.unit_labels if depth else rules.root_labels)
            fits = node_info[ARITY, node] <= rules.arities[depth]
            total += math.log(fits * rules.odds[depth] / (kinds * rules.arities[depth]))
        if depth:
            total += log_normal(nodes.weights[node])
    return total


@kernel
def draw_branch(top: int, rules: Rules, stream: Stream, nodes: Nodes) -> int:
    """Draw a subtree whose top is at depth `top` into `nodes`, and return its size."""
    wanted = np.zeros(len(rules.odds), np.int32)  # Nodes still to be drawn at each depth.
    wanted[top], depth, size = 1, top, 0
    while depth >= top:
        if wanted[depth] == 0:
            depth -= 1
            continue
        wanted[depth] -= 1
        nodes.depths[size], nodes.weights[size] = depth, next_normal(stream) if depth else 0.0
        if next_uniform(stream) < rules.odds[depth]:
            kinds = rules.unit_labels if depth else rules.root_labels
            nodes.labels[size] = kinds[next_below(stream, len(kinds))]
            wanted[depth + 1] = 1 + next_below(stream, rules.arities[depth])
            size = size + 1
            depth = depth + 1
            nodes.labels[size], nodes.depths[size] = BIAS, depth
            nodes.weights[size] = next_normal(stream)
        else:
            nodes.labels[size] = next_below(stream, rules.n_inputs)
        size += 1
    return size
