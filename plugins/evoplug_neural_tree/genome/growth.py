"""Random tree shapes, as lists of node kinds and of depths in prefix order."""

from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from evoplug_neural_tree.kernels.labels import BIAS

UNIT = BIAS - 1
LEAF = BIAS + 1
Shape = tuple[list[int], list[int]]


@dataclass(slots=True, eq=False)
class _Node:
    depth: int
    children: list["_Node"] = field(default_factory=list)


def grow_shape(depth: int, size: int, max_branches: int, rng: np.random.Generator) -> Shape:
    """A shape of exactly this depth and size. Shapes are not equally likely.

    Start from a chain, and pick uniformly among the legal steps: add a leaf to a unit with room
    (one node), or turn a leaf above the last level into a unit over one leaf (two nodes).
    """
    chain = [_Node(level) for level in range(depth + 1)]
    for parent, child in pairwise(chain):
        parent.children.append(child)
    roomy = chain[:-1] if max_branches > 1 else []
    shallow: list[_Node] = []
    left = size - (2 * depth + 1)
    draws = iter(rng.random(2 * left + 2).tolist())
    while left:
        if left == 1 and not roomy:  # Only two-node steps remain, so make room for one.
            chain[-2].children.pop()
            left = 2
        pick = int(next(draws) * (len(roomy) + (len(shallow) if left > 1 else 0)))
        if pick < len(roomy):
            unit = roomy[pick]
            left -= 1
        else:
            unit = _take(shallow, pick - len(roomy))
            pick = len(roomy)
            roomy.append(unit)
            left -= 2
        leaf = _Node(unit.depth + 1)
        unit.children.insert(int(next(draws) * (len(unit.children) + 1)), leaf)
        if leaf.depth < depth:
            shallow.append(leaf)
        if len(unit.children) == max_branches:
            _take(roomy, pick)
    return _flatten(chain[0])


def _take(nodes: list[_Node], position: int) -> _Node:
    nodes[position], nodes[-1] = nodes[-1], nodes[position]
    return nodes.pop()


def _flatten(root: _Node) -> Shape:
    kinds: list[int] = []
    depths: list[int] = []
    pending = [root]
    while pending:
        node = pending.pop()
        kinds += (UNIT, BIAS) if node.children else (LEAF,)
        depths += (node.depth, node.depth + 1) if node.children else (node.depth,)
        pending += reversed(node.children)
    return kinds, depths
