"""Makes a tree from parts of two others."""

import numpy as np

from evoplug_neural_tree.genome.tree import NeuralTree
from evoplug_neural_tree.kernels.splice import splice_into, subtree_end


def splice(
    host: NeuralTree, start: int, stop: int, donor: NeuralTree, node: int, depth: int
) -> NeuralTree:
    """`host` with nodes `start` to `stop` replaced by the subtree at `node` of `donor`.

    The subtree's top lands at `depth`, and brings the weight of the edge above it.
    """
    size = len(host.labels) - (stop - start) + subtree_end(donor.depths, node) - node
    labels = np.empty(size, np.int32)
    depths = np.empty(size, np.int32)
    weights = np.empty(size)
    splice_into(
        host.labels, host.depths, host.weights, start, stop,
        donor.labels, donor.depths, donor.weights, node, depth,
        labels, depths, weights,
    )  # fmt: skip
    return host.rebuilt(labels, depths, weights)
