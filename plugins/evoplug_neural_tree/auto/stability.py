"""Tests whether a tree's free run stays in bounds on inputs that it was not fitted to."""

import math

import numpy as np

from evoplug_neural_tree.auto.fitting import residuals_of
from evoplug_neural_tree.genome.tree import NeuralTree
from evoplug_neural_tree.kernels.evaluation import in_blocks
from evoplug_neural_tree.model.training_data import TrainingData

_ENLARGEMENT = 1.3  # New inputs are often somewhat larger than those of the training record.
_ROWS = 2000


class StressTest:
    """A free run on the training inputs, reversed in time and enlarged."""

    def __init__(self, data: TrainingData, line: NeuralTree) -> None:
        chosen = np.arange(min(len(data), _ROWS))
        rows = data.rows(chosen)
        blocks = in_blocks(_ENLARGEMENT * data.X[chosen[::-1]])
        self.rows = rows._replace(blocks=blocks, targets=np.zeros_like(rows.targets))
        # A plant that integrates may itself drift far on these inputs, as its line then shows.
        drift = np.nan_to_num(np.abs(residuals_of(line, self.rows)).max(), nan=math.inf)
        self.bound = 1 + 2 * float(max(np.abs(data.extremes).max(), drift))

    def is_passed_by(self, tree: NeuralTree) -> bool:
        if self.bound == math.inf:
            return True
        return bool(np.abs(residuals_of(tree, self.rows)).max() < self.bound)
