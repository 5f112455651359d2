"""Compiled least squares on a tree's weights, with a normal prior and estimated noise.

The noise is normal, or Student's t, which is fitted by reweighting the rows at each step.
"""

import math
from typing import NamedTuple

import numpy as np

from evoplug.jit import helper, kernel, summing, summing_apart
from evoplug.numerics.arrays import Floats, Ints
from evoplug.numerics.levenberg_marquardt import levenberg_marquardt
from evoplug_neural_tree.kernels.derivatives import normal_equations
from evoplug_neural_tree.kernels.evaluation import unit_outputs
from evoplug_neural_tree.kernels.free_run import free_run

LEAST_NOISE = 1e-6
_MOST_COUNTED = 3.0  # A heavy row is fitted closely, but says no more about the noise for that.
_REWEIGHTINGS = 30  # The most for one estimate of the scale of Student's t.
_SETTLED_SCALE = 0.02  # As a change in its logarithm.


class Rows(NamedTuple):
    """Data to fit. `targets` (outputs x rows) and `weights` are padded to whole blocks.

    `ages` has an entry for each real row; see `free_run` for it and for `loops`. `freedom` is the
    noise's degrees of freedom, which are infinite if it is normal.
    """

    blocks: Floats
    targets: Floats
    weights: Floats
    ages: Ints
    loops: Ints
    freedom: float = math.inf


class Loss(NamedTuple):
    """How residuals count.

    Each row counts as `row_fraction` of an observation. The noise is estimated, with
    `effective_parameters` degrees of freedom taken off, unless `effective_parameters` is negative.
    """

    row_fraction: float
    effective_parameters: float


class _Model(NamedTuple):
    """A tree and its rows, with room for what a fit works out."""

    labels: Ints
    depths: Ints
    roots: Ints
    free: Ints
    blocks: Floats
    rows: Rows
    loss: Loss
    noise: Floats
    scales: Floats
    residuals: Floats
    trial_residuals: Floats


@kernel
def fit_weights(
    labels: Ints, depths: Ints, weights: Floats, roots: Ints, free: Ints, precisions: Floats,
    rows: Rows, loss: Loss, steps: int, tolerance: float, bar: float,
    noise: Floats, residuals: Floats, gram: Floats,
) -> tuple[float, int, int]:  # fmt: skip
    """`levenberg_marquardt` on `weights`. It also leaves the final `noise` and `residuals`."""
    blocks = rows.blocks.copy() if len(rows.loops) else rows.blocks
    scales = np.empty(residuals.shape)
    trial_residuals = np.empty(residuals.shape)
    model = _Model(
        labels, depths, roots, free, blocks, rows, loss, noise, scales, residuals, trial_residuals
    )
    return levenberg_marquardt(
        _trial_misfit, _linearise, model, weights, free, precisions, steps, tolerance, bar, gram
    )


@helper
def _trial_misfit(model: _Model, weights: Floats) -> float:
    rows = model.rows
    find_residuals(
        model.labels, model.depths, weights, model.roots, model.blocks, rows, model.trial_residuals
    )
    return _misfit(model.trial_residuals, rows, model.loss, model.noise, False)


@helper
def _linearise(model: _Model, weights: Floats, gram: Floats) -> float:
    rows = model.rows
    loss = model.loss
    for output in range(len(model.noise)):
        for row in range(len(rows.weights)):
            model.residuals[output, row] = model.trial_residuals[output, row]
    misfit = _misfit(model.residuals, rows, loss, model.noise, loss.effective_parameters >= 0)
    if misfit < math.inf:
        scales = model.scales
        for output in range(len(model.noise)):
            scale = math.sqrt(loss.row_fraction) / model.noise[output]
            for row in range(len(rows.weights)):
                scales[output, row] = scale * math.sqrt(rows.weights[row])
            if rows.freedom < math.inf:
                for row in range(len(rows.weights)):
                    size = model.residuals[output, row] / model.noise[output]
                    scales[output, row] *= math.sqrt(_pull(size, rows.freedom))
        normal_equations(
            model.labels, model.depths, weights, model.roots, model.free,
            model.blocks, rows.ages, rows.loops, scales, model.residuals, gram,
        )  # fmt: skip
    return misfit


@kernel
def find_residuals(
    labels: Ints, depths: Ints, weights: Floats, roots: Ints, blocks: Floats, rows: Rows,
    residuals: Floats,
) -> None:  # fmt: skip
    """A free run writes into `blocks`, which should then be a copy of the rows' own."""
    if len(rows.loops):
        free_run(labels, depths, weights, roots, blocks, rows.ages, rows.loops, residuals)
    else:
        unit_outputs(labels, depths, weights, roots, blocks, residuals)
    for output in range(len(roots)):
        for row in range(len(rows.ages)):
            residuals[output, row] = rows.targets[output, row] - residuals[output, row]
        for row in range(len(rows.ages), residuals.shape[1]):
            residuals[output, row] = 0.0


@summing_apart
def _misfit(residuals: Floats, rows: Rows, loss: Loss, noise: Floats, revise: bool) -> float:
    """The negative log likelihood, but for a constant. `revise` first estimates the noise anew."""
    weights = rows.weights
    total = 0.0
    for output in range(len(noise)):
        squares = count = 0.0
        for row in range(len(weights)):
            squares += weights[row] * residuals[output, row] ** 2
            count += min(weights[row], _MOST_COUNTED)
        spare = max(
            count - loss.effective_parameters / (loss.row_fraction * len(noise)), 0.1 * count
        )
        if rows.freedom < math.inf:
            if revise and squares < math.inf:
                noise[output] = _t_scale(residuals[output], rows, noise[output], spare)
            total += _t_misfit(residuals[output], rows, noise[output])
        else:
            if revise:
                noise[output] = math.sqrt(squares / spare + LEAST_NOISE**2)
            total += 0.5 * squares / noise[output] ** 2
        total += count * math.log(noise[output])
    return loss.row_fraction * total


@helper
def _pull(size: float, freedom: float) -> float:
    """Under Student's t, the weight of a residual of `size` scales."""
    return (freedom + 1) / (freedom + size * size)


@summing
def _t_scale(residuals: Floats, rows: Rows, scale: float, spare: float) -> float:
    """The most likely scale of Student's t, by expectation maximisation from `scale`."""
    for _ in range(_REWEIGHTINGS):
        squares = 0.0
        for row in range(len(residuals)):
            pull = _pull(residuals[row] / scale, rows.freedom)
            squares += rows.weights[row] * pull * residuals[row] ** 2
        before = scale
        scale = math.sqrt(squares / spare + LEAST_NOISE**2)
        if abs(math.log(scale / before)) < _SETTLED_SCALE:
            break
    return scale


@summing
def _t_misfit(residuals: Floats, rows: Rows, scale: float) -> float:
    total = 0.0
    for row in range(len(residuals)):
        total += rows.weights[row] * math.log1p((residuals[row] / scale) ** 2 / rows.freedom)
    return (rows.freedom + 1) / 2 * total


def work_of(n_free: int) -> int:
    """How many evaluations a pass with derivatives counts as, roughly by its cost."""
    return 2 + n_free**2 // 500
