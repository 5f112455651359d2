"""Uses a fit's curvature to foresee which branches would raise the evidence, and which lower it."""

import math

import numpy as np

from evoplug.numerics.arrays import Floats, Ints
from evoplug_neural_tree.auto.fitting import NEGLIGIBLE, Fit, is_offer
from evoplug_neural_tree.genome.tree import NeuralTree
from evoplug_neural_tree.kernels.labels import BIAS
from evoplug_neural_tree.kernels.node_info import DIRECT, END, ROLE, drop_branches, select_branches

_NODE_PRICE = 0.1  # Or nodes that neither help nor harm would pile up.
_LINEAR_BONUS = 1.0  # Many small linear effects are commoner than a normal prior expects.


def log_prior(tree: NeuralTree, node_info: Ints, n_inputs: int) -> float:
    """Each input that acts other than linearly pays once for having been chosen among the rest."""
    is_input = tree.labels > BIAS
    is_direct = node_info[ROLE] == DIRECT
    linear, bent = (len(set(tree.labels[is_input & k].tolist())) for k in (is_direct, ~is_direct))
    return _LINEAR_BONUS * linear - math.log(n_inputs) * bent - _NODE_PRICE * len(tree)


def with_best_branches(trial: Fit, n_inputs: int, most: int) -> NeuralTree:
    """The tree with only the best of its offered branches."""
    tree = trial.tree
    ends = trial.node_info[END].tolist()
    offers = trial.free[is_offer(tree, trial.free)].tolist()
    kept = np.ones(len(tree), np.bool_)
    weights = tree.weights.copy()
    for node in offers:
        kept[node : ends[node]] = False
    is_bent = (tree.labels > BIAS) & (trial.node_info[ROLE] != DIRECT)
    is_new = is_bent & (np.bincount(tree.labels[is_bent & kept], minlength=2 * n_inputs) == 0).take(
        tree.labels, mode="clip"
    )
    prices = _branch_totals(
        math.log(n_inputs) * is_new, trial.node_info, np.array(offers, np.int32)
    )
    chosen = np.zeros(len(offers), np.int32)
    if trial.cost < math.inf:
        select_branches(trial.gram, trial.precisions, prices, most, chosen)
    for node, is_chosen in zip(offers, chosen.tolist(), strict=True):
        kept[node : ends[node]], weights[node] = is_chosen, NEGLIGIBLE
    return NeuralTree(tree.labels[kept], tree.depths[kept], weights[kept])


def pruned(trial: Fit, most: int, bonus: Floats | float = 0.0) -> NeuralTree:
    """The tree without its least useful branches, the other weights making up for them.

    `bonus` is added to the evidence that each free weight's loss is expected to gain.
    """
    tree = trial.tree
    free = trial.free
    size = len(trial.free)
    moments = np.zeros((size + 1, size + 1))
    moments[:size, :size] = np.einsum("ik,jk->ij", trial.root, trial.root)
    moments[size, :size] = moments[:size, size] = tree.weights[free]
    occam = np.zeros(len(tree))  # Halved, since a branch's weights partly stand in for each other.
    occam[free] = -np.log(trial.root.diagonal() * np.sqrt(trial.precisions)) / 2
    refunds = _branch_totals(occam + _NODE_PRICE, trial.node_info, free) - occam[free] + bonus
    refunds[tree.labels[free] == BIAS] = -math.inf
    dropped = np.zeros(len(tree), np.int32)
    weights = tree.weights.copy()
    drop_branches(moments, trial.precisions, refunds, free, trial.node_info, most, dropped)
    weights[free] = np.where(moments[size, :size], moments[size, :size], NEGLIGIBLE)
    kept = dropped == 0
    return NeuralTree(tree.labels[kept], tree.depths[kept], weights[kept])


def _branch_totals(values: Floats, node_info: Ints, nodes: Ints) -> Floats:
    running = np.concatenate(([0.0], values.cumsum()))
    return np.asarray(running[node_info[END, nodes]] - running[nodes])
