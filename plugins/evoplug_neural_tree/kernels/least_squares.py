"""Compiled Levenberg-Marquardt on a tree's weights, with a normal prior and estimated noise."""

import math
from typing import NamedTuple

import numpy as np

from evoplug.jit import kernel, summing
from evoplug.numerics.arrays import Floats, Ints
from evoplug.numerics.linear_algebra import factorise, solve
from evoplug_neural_tree.kernels.derivatives import normal_equations
from evoplug_neural_tree.kernels.evaluation import unit_outputs
from evoplug_neural_tree.kernels.free_run import free_run

LEAST_NOISE = 1e-6
_FIRST_DAMPING = 1e-4  # Of the curvature's geometric mean.
_TRIALS = 8
_MOST_COUNTED = 3.0  # A heavy row is fitted closely, but says no more about the noise for that.


class Rows(NamedTuple):
    """Data to fit. `targets` (outputs x rows) and `weights` are padded to whole blocks.

    `ages` has an entry for each real row; see `free_run` for it and for `loops`.
    """

    blocks: Floats
    targets: Floats
    weights: Floats
    ages: Ints
    loops: Ints


class Loss(NamedTuple):
    """How residuals count.

    Each row counts as `row_fraction` of an observation. The noise is estimated, with
    `effective_parameters` degrees of freedom taken off, unless `effective_parameters` is negative.
    """

    row_fraction: float
    effective_parameters: float


@kernel
def fit_weights(
    labels: Ints, depths: Ints, weights: Floats, roots: Ints, free: Ints, precisions: Floats,
    rows: Rows, loss: Loss, steps: int, tolerance: float, bar: float,
    noise: Floats, residuals: Floats, gram: Floats,
) -> tuple[float, int, int]:  # fmt: skip
    """Lower the negative log posterior by up to `steps` steps, changing `weights` and `noise`.

    Stops once a step gains less than `tolerance`, or when that cost plus half the log determinant
    will clearly stay above `bar`. Leaves the final `residuals`, and the `normal_equations` with the
    prior's pull taken off the gradient. Returns the cost, and the passes with and without
    derivatives.
    """
    size = len(free)
    blocks = rows.blocks.copy() if len(rows.loops) else rows.blocks
    scales = np.empty_like(residuals)
    trial_residuals = np.empty_like(residuals)
    factor = np.empty_like(gram)
    step = np.empty(size)
    trial = weights.copy()
    find_residuals(labels, depths, weights, roots, blocks, rows, residuals)
    damping = math.nan
    gain = math.inf
    jacobians = 0
    passes = 1
    while True:
        cost = _misfit(residuals, rows.weights, loss, noise, loss.effective_parameters >= 0)
        cost += _penalty(weights, free, precisions)
        if not cost < math.inf:
            return math.inf, jacobians, passes
        for output in range(len(noise)):
            scale = math.sqrt(loss.row_fraction) / noise[output]
            for row in range(len(rows.weights)):
                scales[output, row] = scale * math.sqrt(rows.weights[row])
        normal_equations(
            labels, depths, weights, roots, free,
            blocks, rows.ages, rows.loops, scales, residuals, gram,
        )  # fmt: skip
        jacobians += 1
        for i in range(size):
            gram[size, i] = gram[i, size] = gram[size, i] - precisions[i] * weights[free[i]]
        if jacobians > steps or gain < tolerance:
            return cost, jacobians, passes
        if jacobians == 1:
            half_log_det = factorise(gram, precisions, 0.0, factor)
            damping = _FIRST_DAMPING * math.exp(2 * half_log_det / size)
            bar -= half_log_det
        elif jacobians > 2 and cost - gain * (steps - jacobians + 1) / 2 > bar:
            return cost, jacobians, passes
        for _ in range(_TRIALS):
            gain = -math.inf
            if not math.isnan(factorise(gram, precisions, damping, factor)):
                solve(factor, step)
                promised = 0.0
                for i in range(size):
                    trial[free[i]] = weights[free[i]] + step[i]
                    promised += 0.5 * step[i] * (gram[size, i] + damping * step[i])
                if promised < 0.1 * tolerance:
                    break
                find_residuals(labels, depths, trial, roots, blocks, rows, trial_residuals)
                passes += 1
                gain = cost - _misfit(trial_residuals, rows.weights, loss, noise, False)
                gain -= _penalty(trial, free, precisions)
                if gain > 0:
                    damping *= max(0.2, 1 - (2 * gain / promised - 1) ** 3)
                    break
            damping = max(8 * damping, 1.0)
        if not gain > 0:
            return cost, jacobians, passes
        _copy(trial, weights)
        _copy(trial_residuals.ravel(), residuals.ravel())


@kernel
def find_residuals(
    labels: Ints, depths: Ints, weights: Floats, roots: Ints, blocks: Floats, rows: Rows,
    residuals: Floats,
) -> None:  # fmt: skip
    """A free run writes into `blocks`, which should then be a copy of the rows' own."""
    if len(rows.loops):
        unused = residuals[:0]
        free_run(
            labels, depths, weights, roots,
            blocks, rows.ages, rows.loops, unused, unused, unused, unused, residuals,
        )  # fmt: skip
    else:
        unit_outputs(labels, depths, weights, roots.ravel(), blocks, residuals)
    for output in range(len(roots)):
        for row in range(len(rows.ages)):
            residuals[output, row] = rows.targets[output, row] - residuals[output, row]
        residuals[output, len(rows.ages) :] = 0.0


@summing
def _misfit(residuals: Floats, weights: Floats, loss: Loss, noise: Floats, revise: bool) -> float:
    """The negative log likelihood, but for a constant. `revise` first estimates the noise anew."""
    total = 0.0
    for output in range(len(noise)):
        squares = count = 0.0
        for row in range(len(weights)):
            squares += weights[row] * residuals[output, row] ** 2
            count += min(weights[row], _MOST_COUNTED)
        if revise:
            spare = max(
                count - loss.effective_parameters / (loss.row_fraction * len(noise)), 0.1 * count
            )
            noise[output] = math.sqrt(squares / spare + LEAST_NOISE**2)
        total += 0.5 * squares / noise[output] ** 2 + count * math.log(noise[output])
    return loss.row_fraction * total


@kernel
def _penalty(weights: Floats, free: Ints, precisions: Floats) -> float:
    total = 0.0
    for i in range(len(free)):
        total += 0.5 * precisions[i] * weights[free[i]] ** 2
    return total


@kernel
def _copy(source: Floats, target: Floats) -> None:
    for i in range(len(source)):  # Slice assignment takes seconds to compile.
        target[i] = source[i]


def work_of(n_free: int) -> int:
    """How many evaluations a pass with derivatives counts as, roughly by its cost."""
    return 2 + n_free**2 // 500
