"""Compiled bookkeeping on which of a tree's weights are fitted, and which branches to keep."""

import math

from evoplug.jit import kernel
from evoplug.numerics.arrays import Floats, Ints
from evoplug.numerics.linear_algebra import eliminate
from evoplug_neural_tree.kernels.activations import kind_of
from evoplug_neural_tree.kernels.labels import BIAS, LINEAR_LABEL, PRODUCT

ABOVE, END, ROLE, ARITY = range(4)  # The rows of a tree's node info.

# A weight's role. Weights of one role share a prior, and a `FIXED` one is not fitted.
FIXED = -1
DIRECT, OUTER, TERM, INNER, OFFSET, LINK = ROLES = range(6)


@kernel
def fill_node_info(labels: Ints, depths: Ints, weights: Floats, top: int, node_info: Ints) -> None:
    """Fill in each node's parent, the end of its subtree, its role and its number of children.

    `top` is the depth of the outputs. Weights into a product only scale it, so they are fixed, as
    are those inside a branch that is switched off by a weight of 0.
    """
    size = len(labels)
    fixed_until = 0
    for node in range(size):
        parent = node - 1
        while parent >= 0 and depths[parent] >= depths[node]:
            node_info[END, parent] = node
            parent = node_info[ABOVE, parent]
        node_info[ABOVE, node], node_info[END, node], node_info[ARITY, node] = parent, size, 0
        label = labels[node]
        if parent >= 0 and label != BIAS:
            node_info[ARITY, parent] += 1
        if depths[node] <= top or kind_of(labels[parent])[0] == PRODUCT:
            role = FIXED
        elif depths[parent] > top and not (
            labels[parent] == LINEAR_LABEL and node_info[ROLE, parent] != FIXED
        ):
            role = OFFSET if label == BIAS else INNER if label > BIAS else LINK
        else:
            role = DIRECT if label >= BIAS else TERM if kind_of(label)[0] == PRODUCT else OUTER
        node_info[ROLE, node] = role
        if role != FIXED and label == LINEAR_LABEL and node_info[ROLE, parent] == OUTER:
            node_info[ROLE, parent] = DIRECT  # A limit on the whole output is no small correction.
    for node in range(1, size):
        if node < fixed_until:
            node_info[ROLE, node] = FIXED
        elif weights[node] == 0 and node_info[ROLE, node] != FIXED:
            fixed_until = node_info[END, node]


@kernel
def select_branches(
    gram: Floats, precisions: Floats, prices: Floats, most: int, chosen: Ints
) -> None:
    """Mark, among the last ``len(prices)`` weights, those that would raise the evidence most.

    This is forward selection on the linearised fit. The first pick is made even at a loss, since
    fitting a branch's inner weights may yet repay it.
    """
    size = len(precisions)
    first = len(precisions) - len(prices)
    for i in range(size):
        gram[i, i] = gram[i, i] * (1 + 1e-12) + precisions[i]
    for i in range(first):
        eliminate(gram[i:], i)
    for pick in range(most):
        best = -1
        best_gain = 0.0 if pick else -math.inf
        for i in range(first, size):
            if not chosen[i - first] and gram[i, i] > 0:
                gain = 0.5 * gram[i, size] ** 2 / gram[i, i] - prices[i - first]
                if pick:
                    gain -= 0.5 * math.log(gram[i, i] / precisions[i])
                if gain > best_gain:
                    best = i
                    best_gain = gain
        if best < 0:
            return
        chosen[best - first] = 1
        eliminate(gram[first:], best)


@kernel
def drop_branches(
    moments: Floats, precisions: Floats, refunds: Floats, free: Ints, node_info: Ints, most: int,
    dropped: Ints,
) -> None:  # fmt: skip
    """Mark the nodes whose loss would raise the evidence most, the first even at a loss.

    `moments` is the weights' covariance with their means as a last row and column, and is left
    conditioned on the dropped weights being 0. No unit loses its last child.
    """
    size = len(free)
    arities = node_info[ARITY].copy()
    for pick in range(most):
        best = -1
        best_gain = 0.0 if pick else -math.inf
        for i in range(size):
            node = free[i]
            variance = moments[i, i]
            if not dropped[node] and arities[node_info[ABOVE, node]] > 1 and variance > 0:
                gain = refunds[i] - 0.5 * moments[i, size] ** 2 / variance
                gain -= 0.5 * math.log(variance * precisions[i])
                if gain > best_gain:
                    best = i
                    best_gain = gain
        if best < 0:
            return
        eliminate(moments, best)
        arities[node_info[ABOVE, free[best]]] -= 1
        for node in range(free[best], node_info[END, free[best]]):
            dropped[node] = 1
