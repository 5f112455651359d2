"""Fits a linear model to the error of its free run, with exact derivatives."""

import math
from typing import NamedTuple

import numpy as np

from evoplug.jit import helper, kernel
from evoplug.numerics.arrays import Floats, Ints
from evoplug.numerics.levenberg_marquardt import levenberg_marquardt
from evoplug.numerics.linear_algebra import TILE, add_gram, mirror
from evoplug.series.linear.kernels.feedback import COLUMN, LAG, OUTPUT, run_rows

OBSERVATIONS = 200.0  # What a record counts as, since the errors of a free run are correlated.
_STEPS = 25
_TOLERANCE = 0.1  # Nats, which is a twentieth of a percent of the error.
_LEAST_SQUARES = 1e-20  # Keeps the logarithm of an exact fit finite.
_CHUNK = 248  # Not a power of two, whose rows would compete for the same cache lines.


class _Model(NamedTuple):
    table: Floats
    targets: Floats
    ages: Ints
    loops: Ints
    free: Ints
    outputs: Floats
    squares: Floats


@kernel
def fit_free_run(
    coefficients: Floats, free: Ints, precisions: Floats,
    table: Floats, targets: Floats, ages: Ints, loops: Ints,
) -> float:  # fmt: skip
    """Improve the `free` ones of `run_rows`' `coefficients`, and give the cost."""
    squares = np.empty(targets.shape[1])
    model = _Model(table.copy(), targets, ages, loops, free, np.empty(targets.shape), squares)
    gram = np.empty((len(free) + 1, len(free) + 1))
    return levenberg_marquardt(
        _misfit, _linearise, model, coefficients, free, precisions,
        _STEPS, _TOLERANCE, math.inf, gram,
    )[0]  # fmt: skip


@helper
def _misfit(model: _Model, coefficients: Floats) -> float:
    run_rows(coefficients, model.table, model.ages, model.loops, model.outputs)
    for output in range(len(model.squares)):
        total = _LEAST_SQUARES
        for row in range(len(model.ages)):
            total += (model.targets[row, output] - model.outputs[row, output]) ** 2
        model.squares[output] = total
    return _cost(model.squares)


@helper
def _cost(squares: Floats) -> float:
    """The negative log likelihood, with each output's noise at its most likely."""
    total = 0.0
    for square in squares:
        total += 0.5 * OBSERVATIONS * math.log(square)
    return total


@helper
def _linearise(model: _Model, coefficients: Floats, gram: Floats) -> float:
    cost = _cost(model.squares)
    if cost < math.inf:
        _normal_equations(model, coefficients, gram)
    return cost


@kernel
def _normal_equations(model: _Model, coefficients: Floats, gram: Floats) -> None:
    table, targets, ages, loops, free, outputs, squares = model
    n_rows, width = table.shape
    n_outputs = len(squares)
    n_free = len(free)
    ring = 1
    for loop in range(len(loops)):
        ring = max(ring, loops[loop, LAG] + 1)
    slopes = np.empty((ring, n_outputs, n_free))  # Of the latest rows' outputs.
    height = (n_free + TILE) // TILE * TILE
    chunk = np.zeros((height, _CHUNK))
    total = np.zeros((height, height))
    filled = 0
    for row in range(n_rows):
        now = row % ring
        for output in range(n_outputs):
            own = slopes[now, output]
            for place in range(n_free):
                column = free[place] - output * width
                own[place] = table[row, column] if 0 <= column < width else 0.0
            for loop in range(len(loops)):
                gain = coefficients[output * width + loops[loop, COLUMN]]
                if gain != 0 and loops[loop, LAG] <= ages[row]:
                    # A negative index wraps around the ring.
                    fed = slopes[now - loops[loop, LAG], loops[loop, OUTPUT]]
                    for place in range(n_free):
                        own[place] += gain * fed[place]
            scale = math.sqrt(OBSERVATIONS / squares[output])
            for place in range(n_free):
                chunk[place, filled] = scale * own[place]
            chunk[n_free, filled] = scale * (targets[row, output] - outputs[row, output])
            filled += 1
            if filled == _CHUNK or (row == n_rows - 1 and output == n_outputs - 1):
                add_gram(chunk, filled, total)
                filled = 0
    mirror(total, gram)
