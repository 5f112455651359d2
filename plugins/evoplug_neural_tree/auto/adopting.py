"""Recognises trees from an earlier release's checkpoint, which scaled and warped rows otherwise."""

import math
from collections.abc import Sequence
from typing import TypeVar, cast

import numpy as np

from evoplug_neural_tree.auto.fitting import residuals_of
from evoplug_neural_tree.genome.tree import NeuralTree
from evoplug_neural_tree.model.summary import ROWS_EXAMINED
from evoplug_neural_tree.model.training_data import NO_LOOPS, TrainingData

Tree = TypeVar("Tree", bound=NeuralTree)

_BEYOND_CHANCE = 4.0  # Standard errors of a rank correlation.


def follow_targets(trees: Sequence[NeuralTree], data: TrainingData) -> bool:
    """Whether the trees rank the rows as the targets do, which no change of scale can hide."""
    chosen = data.sample(0, ROWS_EXAMINED)
    rows = data.rows(chosen)._replace(loops=NO_LOOPS)
    targets = data.Y[chosen].T
    outputs = targets - np.median([residuals_of(tree, rows) for tree in trees], axis=0)
    # Ties are broken at random, since the rows' order is not.
    order = np.random.default_rng(0).permutation(len(chosen))
    ranks = np.array([targets, outputs.round(9)])[..., order].argsort().argsort()
    correlations = [np.corrcoef(pair)[0, 1] for pair in ranks.swapaxes(0, 1)]
    return bool(min(correlations) > _BEYOND_CHANCE / math.sqrt(len(chosen)))


def on_columns(tree: Tree, data: TrainingData) -> Tree:
    """The tree, reading a plain input in place of any warp that the data no longer has."""
    n_inputs = data.X.shape[1]
    is_gone = (tree.labels >= n_inputs + len(data.warps.table)) & (tree.labels < 2 * n_inputs)
    return cast(Tree, tree.rebuilt(tree.labels - n_inputs * is_gone, tree.depths, tree.weights))
