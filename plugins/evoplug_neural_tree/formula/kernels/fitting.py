"""Least squares on a formula's coefficients and exponents, and the rounding of exponents."""

import math
from typing import NamedTuple

import numpy as np

from evoplug.jit import helper, kernel
from evoplug.numerics.arrays import Bools, Floats, Ints
from evoplug.numerics.fast_math import dot
from evoplug.numerics.levenberg_marquardt import levenberg_marquardt
from evoplug.numerics.linear_algebra import factorise, invert
from evoplug_neural_tree.formula.kernels.codes import (
    ABSOLUTE,
    ARGUMENT,
    CODE,
    DERIVATIVE,
    PLANES,
    TERM,
)
from evoplug_neural_tree.formula.kernels.evaluation import backward, find_residuals, forward

_ROUNDING_ERROR = 1e-14
_FIRST_CURVATURE = 1e4  # Parameters are scaled to this, at which the optimiser's damping suits.
_PRECISION = 1e-9  # Of a step's prior, which only keeps redundant parameters solvable.
_ROUNDING_STAGES = (0.04, 0.12, 0.25, 0.5)  # How far an exponent may move to a whole number.
_REACH_OF_A_HALF = 0.4  # As a share of that.
_LARGEST_EXPONENT = 12.0
FITTED_EXPONENT_COST = 7.0
_NOISE, _SQUARES, _PASSES = range(3)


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
    free = np.empty(len(nodes), np.int32)
    size = 0
    for node in range(len(nodes)):
        variances[node] = 0.0
        if is_free[node]:
            free[size] = node
            size += 1
    width = blocks.shape[2]
    model = _Model(
        nodes, values, values.copy(), np.zeros(size), is_free, free[:size], blocks, noise, floor,
        np.empty((PLANES, len(nodes), width)), np.empty((len(blocks), width)), np.zeros(3),
    )  # fmt: skip
    parameters = np.zeros(size)
    positions = np.empty(size, np.int32)
    precisions = np.empty(size)
    for i in range(size):
        positions[i] = i
        precisions[i] = _PRECISION
    gram = np.empty((size + 1, size + 1))
    cost, _, _ = levenberg_marquardt(
        _misfit, _linearise, model, parameters, positions, precisions,
        steps, tolerance, math.inf, gram,
    )  # fmt: skip
    _set_values(model, parameters)
    passes = int(model.figures[_PASSES])
    if not cost < math.inf:
        return math.inf, passes
    factor = np.empty_like(gram)
    root = np.empty((size, size))
    is_solvable = not math.isnan(factorise(gram, precisions, 0.0, factor))
    invert(factor, root)
    for i in range(size):
        variance = dot(root, i, root, i, size) * (model.scales[i] / model.figures[_NOISE]) ** 2
        variances[free[i]] = variance if is_solvable and variance > 0 else math.inf
    return model.figures[_NOISE] ** 2 * model.residuals.size, passes


@helper
def _set_values(model: _Model, parameters: Floats) -> None:
    for i in range(len(parameters)):
        node = model.free[i]
        model.values[node] = model.start[node] + model.scales[i] * parameters[i]


@helper
def _misfit(model: _Model, parameters: Floats) -> float:
    _set_values(model, parameters)
    squares = 0.0
    for number in range(len(model.blocks)):
        block = model.blocks[number]
        forward(model.nodes, model.values, block, model.work)
        squares += find_residuals(
            model.work[ARGUMENT, 0], block, model.noise, model.floor, model.residuals[number]
        )
    model.figures[_SQUARES] = squares
    model.figures[_PASSES] += len(model.blocks)
    return _negative_log_likelihood(model)


@helper
def _least_noise(model: _Model) -> float:
    return _ROUNDING_ERROR * (model.floor if model.noise == ABSOLUTE else 1.0)


@helper
def _negative_log_likelihood(model: _Model) -> float:
    noise = max(model.figures[_NOISE], _least_noise(model))
    return float(0.5 * model.figures[_SQUARES] / noise**2 + model.residuals.size * math.log(noise))


@helper
def _linearise(model: _Model, parameters: Floats, gram: Floats) -> float:
    if not model.figures[_SQUARES] < math.inf:
        return math.inf
    is_first = model.figures[_NOISE] == 0
    noise = math.sqrt(model.figures[_SQUARES] / model.residuals.size) + _least_noise(model)
    model.figures[_NOISE] = noise
    model.figures[_PASSES] += len(model.blocks) * (2 + len(parameters) // 12)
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
        gram[size, i] *= scales[i] / noise**2
        for j in range(i + 1):
            gram[i, j] = gram[j, i] = gram[i, j] * (scales[i] / noise) * (scales[j] / noise)
    return _negative_log_likelihood(model)


@kernel
def exponent_cost(exponent: float) -> float:
    """The nats that it takes to state an exponent, beyond those of 1."""
    size = abs(exponent)
    if (12 * size) % 1 != 0 or size > _LARGEST_EXPONENT:
        return FITTED_EXPONENT_COST
    cost = 0.4 if exponent < 0 else 0.0
    if size % 1 == 0:
        return cost + 1.5 * math.log(max(size, 1.0))
    if size % 0.5 == 0:
        return cost + 1.2 + 1.3 * math.log(2 * size)
    return cost + 3.5 + size


@kernel
def fit_and_round(
    nodes: Ints, values: Floats, is_free: Bools, blocks: Floats, noise: int, floor: float,
    steps: int, tolerance: float, variances: Floats,
    rows_counted: float, input_cost: float, bar: float,
) -> tuple[float, int]:  # fmt: skip
    """`fit` the coefficients, then the free exponents too, and round those in stages.

    It keeps the stage that is best if the data count as `rows_counted` rows, and each input in a
    product costs `input_cost`. It does not round if the error with free exponents is above `bar`.
    """
    trial = values.copy()
    trial_variances = np.empty(len(nodes))
    moving = is_free.copy()
    best = math.inf
    best_squares = math.inf
    passes = 0
    for stage in range(-2, len(_ROUNDING_STAGES)):
        has_changed = stage == -2
        for node in range(1, len(nodes)):
            if nodes[node, CODE] == TERM or not is_free[node]:
                continue
            if stage < 0:
                moving[node] = stage == -1
                has_changed = True
            elif moving[node]:
                trial[node] = _rounded(trial[node], _ROUNDING_STAGES[stage])
                moving[node] = trial[node] % 0.5 != 0
                has_changed |= not moving[node]
        if not has_changed:
            continue
        squares, spent = fit(
            nodes, trial, moving, blocks, noise, floor,
            steps if stage == -1 else steps // 2, tolerance, trial_variances,
        )  # fmt: skip
        passes += spent
        if not squares < math.inf:
            break
        cost = 0.5 * rows_counted * math.log(max(squares, 1e-22))
        for node in range(1, len(nodes)):
            if nodes[node, CODE] != TERM and trial[node] != 0:
                cost += input_cost + exponent_cost(trial[node])
        if cost < best:
            best = cost
            best_squares = squares
            for node in range(len(nodes)):
                values[node] = trial[node]
                variances[node] = trial_variances[node]
        if stage == -1 and squares > bar:
            break
    return best_squares, passes


@helper
def _rounded(exponent: float, reach: float) -> float:
    half = math.floor(exponent) + 0.5
    if abs(exponent - half) <= _REACH_OF_A_HALF * min(reach, 0.4):
        return half
    whole = float(math.floor(exponent + 0.5))
    return whole if abs(exponent - whole) <= reach else exponent
