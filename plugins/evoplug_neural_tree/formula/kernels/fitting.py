"""Least squares on a formula's coefficients and exponents."""

import math
from typing import NamedTuple

import numpy as np

from evoplug.jit import helper, kernel
from evoplug.numerics.arrays import Bools, Floats, Ints
from evoplug.numerics.fast_math import dot
from evoplug.numerics.levenberg_marquardt import levenberg_marquardt
from evoplug.numerics.linear_algebra import factorise, invert
from evoplug_neural_tree.formula.kernels.codes import ABSOLUTE, BASE, DERIVATIVE, PLANES
from evoplug_neural_tree.formula.kernels.evaluation import backward, find_residuals, forward

_ROUNDING_ERROR = 1e-14
_FIRST_CURVATURE = 1e4  # Parameters are scaled to this, at which the optimiser's damping suits.
_PRECISION = 1e-9  # Of a step's prior, which only keeps redundant parameters solvable.
_NOISE, _SQUARES, _PASSES = _FIGURES = (0, 1, 2)


class _Model(NamedTuple):
    """The parameters are steps from `start`, in units of `scales`."""

    nodes: Ints
    values: Floats
    start: Floats
    scales: Floats
    is_free: Bools
    free: Ints
    blocks: Floats
    noise: int
    floor: float
    least_noise: float
    work: Floats
    residuals: Floats
    figures: Floats


@kernel
def fit(
    nodes: Ints, values: Floats, is_free: Bools, blocks: Floats, noise: int, floor: float,
    steps: int, tolerance: float, variances: Floats,
) -> tuple[float, int]:  # fmt: skip
    """Fit the free `values` in place. Returns the squared error, and the passes over a block.

    `tolerance` is in log likelihood. `variances` gets each free value's, for a noise of 1.
    """
    size = 0
    for node in range(len(nodes)):
        variances[node] = 0.0
        size += is_free[node]
    # Few kinds of array are allocated, since each kind takes time to compile.
    free, positions = np.empty(size, np.int32), np.empty(size, np.int32)
    start, scales, figures = np.empty(size), np.empty(size), np.empty(len(_FIGURES))
    parameters, precisions = np.empty(size), np.empty(size)
    i = 0
    for node in range(len(nodes)):
        if is_free[node]:
            free[i] = node
            positions[i] = i
            start[i] = values[node]
            scales[i] = parameters[i] = 0.0
            precisions[i] = _PRECISION
            i += 1
    figures[_NOISE] = figures[_PASSES] = 0.0
    width = blocks.shape[2]
    least_noise = _ROUNDING_ERROR * (floor if noise == ABSOLUTE else 1.0)
    model = _Model(
        nodes, values, start, scales, is_free, free, blocks, noise, floor, least_noise,
        np.empty((PLANES, len(nodes), width)), np.empty((len(blocks), width)), figures,
    )  # fmt: skip
    gram = np.empty((size + 1, size + 1))
    cost, _, _ = levenberg_marquardt(
        _misfit, _linearise, model, parameters, positions, precisions,
        steps, tolerance, math.inf, gram,
    )  # fmt: skip
    for i in range(size):
        values[free[i]] = start[i] + scales[i] * parameters[i]
    if not cost < math.inf:
        return math.inf, int(figures[_PASSES])
    factor = np.empty((size + 1, size + 1))
    root = np.empty((size, size))
    is_solvable = not math.isnan(factorise(gram, precisions, 0.0, factor))
    invert(factor, root)
    for i in range(size):
        scale = scales[i] / figures[_NOISE]
        variance = dot(root, i, root, i, size) * scale * scale
        variances[free[i]] = variance if is_solvable and variance > 0 else math.inf
    return figures[_NOISE] * figures[_NOISE] * len(blocks) * width, int(figures[_PASSES])


@helper
def _misfit(model: _Model, parameters: Floats) -> float:
    for i in range(len(parameters)):
        model.values[model.free[i]] = model.start[i] + model.scales[i] * parameters[i]
    squares = 0.0
    for number in range(len(model.blocks)):
        block = model.blocks[number]
        forward(model.nodes, model.values, block, model.work)
        squares += find_residuals(
            model.work[BASE, 0], block, model.noise, model.floor, model.residuals[number]
        )
    model.figures[_SQUARES] = squares
    model.figures[_PASSES] += len(model.blocks)
    noise = model.figures[_NOISE] or model.least_noise
    return _negative_log_likelihood(squares, noise, model.residuals.size)


@helper
def _negative_log_likelihood(squares: float, noise: float, n_rows: int) -> float:
    return 0.5 * squares / (noise * noise) + n_rows * math.log(noise)


@helper
def _linearise(model: _Model, parameters: Floats, gram: Floats) -> float:
    figures = model.figures
    if not figures[_SQUARES] < math.inf:
        return math.inf
    is_first = figures[_NOISE] == 0
    noise = math.sqrt(figures[_SQUARES] / model.residuals.size) + model.least_noise
    figures[_NOISE] = noise
    figures[_PASSES] += len(model.blocks) * (2 + len(parameters) // 12)
    size = len(parameters)
    free = model.free
    scales = model.scales
    width = model.blocks.shape[2]
    derivatives = model.work[DERIVATIVE]
    for i in range(size + 1):
        for j in range(size + 1):
            gram[i, j] = 0.0
    # Backwards, since `work` still holds the last block.
    for number in range(len(model.blocks) - 1, -1, -1):
        block = model.blocks[number]
        if number < len(model.blocks) - 1:
            forward(model.nodes, model.values, block, model.work)
        backward(
            model.nodes, model.values, model.is_free, block, model.noise, model.floor, model.work
        )
        for i in range(size):
            gram[size, i] += dot(derivatives, free[i], model.residuals, number, width)
            for j in range(i + 1):
                gram[i, j] += dot(derivatives, free[i], derivatives, free[j], width)
    for i in range(size):
        if not gram[i, i] < math.inf:
            return math.inf
        if is_first and gram[i, i] > 0:
            scales[i] = noise * math.sqrt(_FIRST_CURVATURE / gram[i, i])
        gram[size, i] *= scales[i] / (noise * noise)
        for j in range(i + 1):
            gram[i, j] = gram[j, i] = gram[i, j] * (scales[i] / noise) * (scales[j] / noise)
    return _negative_log_likelihood(figures[_SQUARES], noise, model.residuals.size)
