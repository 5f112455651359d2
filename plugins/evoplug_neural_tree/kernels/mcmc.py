"""A compiled Markov kernel for a tree with a linear root, and for its noise.

It leaves ``prior * likelihood ** beta`` unchanged. Structure moves see the likelihood with the
root's weights integrated out, so a new branch need not arrive with the right weight.
"""

import math

import numpy as np

from evoplug.jit import kernel
from evoplug.numerics.arrays import Floats
from evoplug.numerics.linear_algebra import factorise, solve
from evoplug_neural_tree.kernels.branching import (
    Nodes,
    Rules,
    Stream,
    log_branch,
    next_below,
    next_normal,
    next_uniform,
    node_info_of,
)
from evoplug_neural_tree.kernels.derivatives import normal_equations
from evoplug_neural_tree.kernels.jumps import (
    ADD_DROP,
    GRAFT_CUT,
    NUDGE,
    REGROW,
    RELABEL,
    WRAP_UNWRAP,
    jump,
)
from evoplug_neural_tree.kernels.least_squares import Rows, find_residuals
from evoplug_neural_tree.kernels.root_marginal import (
    keep,
    marginal_log_likelihood,
    slots_after,
    terms_of,
)

JUMPS_A_ROUND = 48
_MIX = (ADD_DROP, ADD_DROP, GRAFT_CUT, GRAFT_CUT, WRAP_UNWRAP, REGROW, RELABEL, NUDGE, NUDGE, NUDGE)


@kernel
def mcmc_round(
    here: Nodes, size: int, variance: float, beta: float, rows: Rows, rules: Rules,
    noise_scale: float, gammas: Floats, stream: Stream, branch: Nodes, there: Nodes,
) -> tuple[int, float, float]:  # fmt: skip
    """A round of moves for each of `gammas`, which are standard draws of the noise's precision.

    The tree is the first `size` nodes of `here`, and `branch` and `there` are scratch space.
    Returns the new size, the noise's variance and the sum of squared residuals.
    """
    error = math.nan
    for gamma in gammas:
        scales = np.sqrt(rows.weights * (beta / variance)).reshape(1, -1)
        for node in range(size):  # Integrated out, so they stand as draws from their prior.
            if here.depths[node] == 1:
                here.weights[node] = next_normal(stream)
        terms = terms_of(_first(here, size), rows, scales, rules.arities[0], branch)
        height, factor = marginal_log_likelihood(terms.gram, terms.slots[: terms.used[0]])
        height += _log_prior(_first(here, size), rules)
        for _ in range(JUMPS_A_ROUND):
            move = _MIX[next_below(stream, len(_MIX))]
            tree = _first(here, size)
            length, log_ratio = jump(move, tree, rules, stream, branch, there)
            rival = _log_prior(_first(there, length), rules) if length else -math.inf
            if rival == -math.inf:
                continue
            slots = slots_after(terms, tree, _first(there, length), rows, scales, branch)
            log_marginal, rival_factor = marginal_log_likelihood(terms.gram, slots)
            if math.log(next_uniform(stream)) < rival + log_marginal - height + log_ratio:
                size = length
                height = rival + log_marginal
                factor = rival_factor
                keep(terms, slots)
                for node in range(size):
                    here.labels[node], here.depths[node] = there.labels[node], there.depths[node]
                    here.weights[node] = there.weights[node]
        tree = _first(here, size)
        _draw_root(tree, factor, stream)
        error = _drift(tree, rows, scales, stream)
        variance = (noise_scale + beta * error / 2) / gamma
    return size, variance, error


@kernel
def _first(nodes: Nodes, size: int) -> Nodes:
    return Nodes(nodes.labels[:size], nodes.depths[:size], nodes.weights[:size])


@kernel
def _log_prior(tree: Nodes, rules: Rules) -> float:
    return log_branch(tree, node_info_of(tree), 0, len(tree.labels), rules)


@kernel
def _draw_root(tree: Nodes, factor: Floats, stream: Stream) -> None:
    drawn = np.empty(len(factor) - 1)
    term = 0
    for place in range(len(drawn)):
        factor[-1, place] += next_normal(stream)
    solve(factor, drawn)
    for node in range(len(tree.labels)):
        if tree.depths[node] == 1:
            tree.weights[node] = drawn[term]
            term += 1


@kernel
def _drift(tree: Nodes, rows: Rows, scales: Floats, stream: Stream) -> float:
    """A Langevin move of all weights, shaped by the Gauss-Newton curvature. Returns the error."""
    size = len(tree.labels) - 1
    pace = 0.1 ** next_uniform(stream)
    log_ratio, error, factor = _surveyed(tree, rows, scales)
    log_ratio = -log_ratio
    step = np.empty(size)
    for i in range(size):
        kick = next_normal(stream)
        factor[size, i] = pace * (0.5 * pace * factor[size, i] + kick)
        log_ratio += 0.5 * kick**2
    solve(factor, step)
    moved = Nodes(tree.labels, tree.depths, tree.weights.copy())
    for i in range(size):
        moved.weights[i + 1] += step[i]
    height, moved_error, factor = _surveyed(moved, rows, scales)
    for i in range(size):  # The kick that would lead back.
        back = -step[i] / factor[i, i]
        for k in range(i + 1, size):
            back -= factor[k, i] * step[k]
        log_ratio -= 0.5 * (back / pace - 0.5 * pace * factor[size, i]) ** 2
    if not math.log(next_uniform(stream)) < log_ratio + height:
        return error
    for i in range(size):
        tree.weights[i + 1] += step[i]
    return moved_error


@kernel
def _surveyed(tree: Nodes, rows: Rows, scales: Floats) -> tuple[float, float, Floats]:
    """The log density plus half the curvature's log determinant; the error; and the factor."""
    size = len(tree.labels) - 1
    roots = np.zeros(1, np.int32)
    free = np.arange(1, size + 1).astype(np.int32)
    residuals = np.empty_like(scales)
    gram = np.empty((size + 1, size + 1))
    find_residuals(tree.labels, tree.depths, tree.weights, roots, rows.blocks, rows, residuals)
    normal_equations(
        tree.labels, tree.depths, tree.weights, roots, free,
        rows.blocks, rows.ages, rows.loops, scales, residuals, gram,
    )  # fmt: skip
    height = -0.5 * gram[size, size]
    error = 0.0
    for i in range(size):
        gram[size, i] -= tree.weights[i + 1]
        height -= 0.5 * tree.weights[i + 1] ** 2
    for row in range(len(rows.ages)):
        error += rows.weights[row] * residuals[0, row] ** 2
    factor = np.empty_like(gram)
    return height + factorise(gram, np.ones(size), 0.0, factor), error, factor
