"""The compiled parts of Zhang and Cho's operators. Each takes its draws from a `seed`."""

import numpy as np

from evoplug.jit import kernel, uniform
from evoplug.numerics.arrays import Floats, Ints
from evoplug_neural_tree.kernels.labels import BIAS
from evoplug_neural_tree.kernels.splice import splice_into, subtree_end
from evoplug_neural_tree.kernels.training_error import depth_of


@kernel
def pick_node(labels: Ints, first: int, draw: float) -> int:
    """The node, from `first` on and not a bias leaf, that a uniform `draw` stands for."""
    count = 0
    for node in range(first, len(labels)):
        count += labels[node] != BIAS
    left = int(draw * count)
    for node in range(first, len(labels)):
        left -= labels[node] != BIAS
        if left < 0:
            return node
    raise ValueError("A tree needs a root, a bias and a child.")


@kernel
def cross(
    host_labels: Ints, host_depths: Ints, host_weights: Floats,
    donor_labels: Ints, donor_depths: Ints, donor_weights: Floats,
    seed: int, labels: Ints, depths: Ints, weights: Floats,
) -> tuple[int, int]:  # fmt: skip
    """Write a child into arrays that could hold both parents, and return its size and depth."""
    cut = pick_node(host_labels, 1, uniform(np.uint64(seed), 0))
    graft = pick_node(donor_labels, 1, uniform(np.uint64(seed), 1))
    end = subtree_end(host_depths, cut)
    size = len(host_labels) - (end - cut) + subtree_end(donor_depths, graft) - graft
    splice_into(
        host_labels, host_depths, host_weights, cut, end,
        donor_labels, donor_depths, donor_weights, graft, host_depths[cut],
        labels[:size], depths, weights,
    )  # fmt: skip
    return size, depth_of(depths[:size])


@kernel
def relabel_subtree(
    labels: Ints, depths: Ints, seed: int, unit_labels: Ints, n_inputs: int
) -> None:
    """Give each node of a uniform subtree a uniform label of its own kind."""
    top = pick_node(labels, 0, uniform(np.uint64(seed), 0))
    for node in range(top, subtree_end(depths, top)):
        draw = uniform(np.uint64(seed), node + 1)
        if labels[node] > BIAS:
            labels[node] = int(draw * n_inputs)
        elif labels[node] < BIAS:
            labels[node] = unit_labels[int(draw * len(unit_labels))]
