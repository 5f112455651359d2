"""Many trees in one set of arrays, so that one compiled call serves them all."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise

import numpy as np

from evoplug.numerics.arrays import Floats, Indices, Ints
from evoplug_neural_tree.genome.tree import NeuralTree, assembled
from evoplug_neural_tree.kernels.evaluation import NODE_ROWS_PER_CALL


class Forest:
    """The nodes of `trees` end to end. Tree i runs from ``starts[i]`` to ``starts[i + 1]``.

    `weights` is a copy, which a kernel may change.
    """

    def __init__(self, trees: Sequence[NeuralTree]) -> None:
        self.trees = trees
        self.sizes = [len(tree.labels) for tree in trees]
        self.starts = np.array([0, *accumulate(self.sizes)])
        # For short arrays, joining their bytes is faster than np.concatenate.
        self.labels = np.frombuffer(b"".join([tree.labels.tobytes() for tree in trees]), np.int32)
        self.depths = np.frombuffer(b"".join([tree.depths.tobytes() for tree in trees]), np.int32)
        self.weights = np.frombuffer(bytearray().join([tree.weights.tobytes() for tree in trees]))
        if not len(self.labels) == len(self.depths) == len(self.weights):
            raise ValueError("A tree's labels, depths and weights must be arrays of one length.")

    @property
    def arrays(self) -> tuple[Ints, Ints, Floats, Indices]:
        return self.labels, self.depths, self.weights, self.starts

    def parts(self, rows: int) -> Iterator[tuple[int, int]]:
        """Ranges of nodes that one call of a kernel may work on, at so many `rows` for a node."""
        stride = max(1, NODE_ROWS_PER_CALL // rows)
        # An empty tree starts at the very end, and a kernel must see it to refuse it.
        return pairwise(range(0, len(self.labels) + stride + 1, stride))

    def adopt_weights(self) -> None:
        """Replace `trees` by trees of the same shapes with the present `weights`."""
        weights = np.frombuffer(self.weights.tobytes())
        spans = pairwise(self.starts.tolist())
        self.trees = [
            assembled(tree.labels, tree.depths, weights[start:stop])
            for tree, (start, stop) in zip(self.trees, spans, strict=True)
        ]
