"""Neural trees as nested lists, with a recursive evaluator: the tests' independent answer."""

import itertools
import math
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from evoplug_neural_tree import PI, SIGMA, NeuralTree, Unit

ACTIVATIONS = {
    "sigmoid": expit,
    "tanh": np.tanh,
    "identity": lambda net: net,
    "ramp": lambda net: (net + np.hypot(net, 1)) / 2,
    "hinge": lambda net: (net + np.hypot(net, 0.1)) / 2,
    "bump": lambda net: np.exp(-(net**2)),
}

# The tree for which values were worked out by hand.
WORKED = NeuralTree.build(
    SIGMA, 0.1, (0.5, 0), (-1.0, NeuralTree.build(PI, 2.0, (1.5, 0), (-0.5, 1)))
)


class Branch(NamedTuple):
    unit: Unit
    bias: float
    children: list


def nested(tree):
    """Parse the flat arrays, and fail if they are not a well-formed tree."""
    nodes = list(
        zip(tree.labels.tolist(), tree.depths.tolist(), tree.weights.tolist(), strict=True)
    )
    nodes.reverse()

    def parse(depth):
        label, found_depth, weight = nodes.pop()
        assert found_depth == depth
        assert label != -1
        if label >= 0:
            return weight, label
        bias_label, bias_depth, bias = nodes.pop()
        assert (bias_label, bias_depth) == (-1, depth + 1)
        children = []
        while nodes and nodes[-1][1] > depth:
            children.append(parse(depth + 1))
        assert children
        return weight, Branch(Unit.of_label(label), bias, children)

    weight, root = parse(0)
    assert weight == 0
    assert not nodes
    return root


def evaluate(node, X):
    if not isinstance(node, Branch):
        return X[:, node]
    terms = [node.bias, *(weight * evaluate(child, X) for weight, child in node.children)]
    net = sum(terms) if node.unit.combination == "sum" else math.prod(terms)
    return ACTIVATIONS[node.unit.activation](net)


def branches(node):
    if isinstance(node, Branch):
        yield node
        for _, child in node.children:
            yield from branches(child)


def assert_within(tree, space):
    for branch in branches(nested(tree)):
        assert len(branch.children) <= space.max_branches
        assert branch.unit in space.units
    assert space.min_depth <= tree.depths.max() <= space.max_depth
    assert tree.labels.max() < space.n_inputs


def every_tree(depth, max_branches, n_inputs, units):
    """All trees up to this depth, with zero weights."""
    below = list(range(n_inputs))
    if depth > 1:
        below += every_tree(depth - 1, max_branches, n_inputs, units)
    return [
        NeuralTree.build(unit, 0.0, *((0.0, child) for child in children))
        for unit in units
        for arity in range(1, max_branches + 1)
        for children in itertools.product(below, repeat=arity)
    ]
