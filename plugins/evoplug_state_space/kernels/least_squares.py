"""The shared Levenberg-Marquardt, on the errors of a network's run."""

import math
from typing import NamedTuple

import numpy as np

from evoplug.jit import helper, kernel
from evoplug.numerics.arrays import Floats, Ints
from evoplug.numerics.levenberg_marquardt import levenberg_marquardt
from evoplug.numerics.linear_algebra import factorise, solve
from evoplug_state_space.kernels.disturbance import whiten
from evoplug_state_space.kernels.sensitivities import Singles, multiply, normal_equations
from evoplug_state_space.kernels.simulation import Rows, Wiring, simulate

LEAST_NOISE = 1e-7  # In standard deviations of an output. Smaller errors count as none.
_MOST_KEPT = 25_000_000  # Derivatives, which take 100 MB. A fit with more does not bend its steps.


class Coordinates(NamedTuple):
    """Parameter `i` sets ``values[moved[i]] = centres[i] + units[i] * parameter``.

    The first `n_free` are weights and shapes, and `places` is their inverse. First states follow.
    """

    moved: Ints
    places: Ints
    n_free: int
    centres: Floats
    units: Floats


class Loss(NamedTuple):
    """Each output has `counts` rows, of which each is `row_fraction` of an observation.

    `noise` is the size of the errors after their `whitening`, and is revised during a fit.
    """

    counts: Floats
    row_fraction: float
    noise: Floats
    whitening: Floats


class _Model(NamedTuple):
    wiring: Wiring
    values: Floats
    coordinates: Coordinates
    rows: Rows
    loss: Loss
    trace: Floats
    whitened: Floats
    scales: Floats
    kept: Singles


@kernel
def fit_values(
    wiring: Wiring, values: Floats, coordinates: Coordinates, rows: Rows, loss: Loss,
    trace: Floats, parameters: Floats, precisions: Floats, steps: int, tolerance: float,
) -> tuple[float, int, int]:  # fmt: skip
    """Improve `parameters`, and leave `values` at them. Returns as `levenberg_marquardt` does."""
    size = coordinates.n_free + wiring.n_states
    n_residuals = rows.targets.size
    kept = np.empty((size if size * n_residuals <= _MOST_KEPT else 0, n_residuals), np.float32)
    scales = np.empty(len(loss.noise))
    model = _Model(
        wiring, values, coordinates, rows, loss, trace, np.empty(n_residuals), scales, kept
    )
    free = np.arange(len(parameters)).astype(np.int32)
    gram = np.empty((len(free) + 1, len(free) + 1))
    outcome = levenberg_marquardt(
        _misfit, _linearise, model, parameters, free, precisions, steps, tolerance, math.inf, gram,
        _pull,
    )  # fmt: skip
    _place(coordinates, parameters, values)
    return outcome


@kernel
def _place(coordinates: Coordinates, parameters: Floats, values: Floats) -> None:
    for i in range(len(parameters)):
        values[coordinates.moved[i]] = coordinates.centres[i] + coordinates.units[i] * parameters[i]


@helper
def _misfit(model: _Model, parameters: Floats) -> float:
    _place(model.coordinates, parameters, model.values)
    simulate(model.wiring, model.values, model.rows, model.trace)
    return _misfit_of_trace(model.wiring, model.loss, model.trace, model.whitened)


@kernel
def _misfit_of_trace(wiring: Wiring, loss: Loss, trace: Floats, whitened: Floats) -> float:
    """The negative log likelihood, but for a constant. It also revises the noise."""
    n_outputs = len(loss.counts)
    errors_at = trace.shape[1] - 2 * n_outputs - len(wiring.kinds)
    total = 0.0
    for output in range(n_outputs):
        squares = whiten(loss.whitening, output, trace, errors_at, whitened)
        loss.noise[output] = math.sqrt(squares / max(loss.counts[output], 1) + LEAST_NOISE**2)
        total += loss.counts[output] * math.log(loss.noise[output])
    return loss.row_fraction * total if total < math.inf else math.inf


@helper
def _linearise(model: _Model, parameters: Floats, gram: Floats) -> float:
    misfit = _misfit_of_trace(model.wiring, model.loss, model.trace, model.whitened)
    if misfit < math.inf:
        grams = gram.reshape((1, len(gram), len(gram)))
        linearise(
            model.wiring, model.values, model.coordinates, model.rows, model.loss, model.trace,
            grams, model.scales, model.kept,
        )  # fmt: skip
    return misfit


@helper
def _pull(model: _Model, products: Floats) -> bool:
    scales = model.scales
    for now in range(len(model.rows.targets)):
        for output in range(len(scales)):
            model.whitened[now * len(scales) + output] *= scales[output]
    multiply(model.kept, model.coordinates.n_free, model.rows, model.whitened, products)
    for i in range(len(products)):
        products[i] *= model.coordinates.units[i]
    return len(model.kept) > 0


@kernel
def linearise(
    wiring: Wiring, values: Floats, coordinates: Coordinates, rows: Rows, loss: Loss,
    trace: Floats, grams: Floats, scales: Floats, kept: Singles,
) -> None:  # fmt: skip
    """`normal_equations` in the parameters, with the residuals times the `scales` that it sets."""
    for output in range(len(scales)):
        scales[output] = math.sqrt(loss.row_fraction) / loss.noise[output]
    normal_equations(
        wiring, values, coordinates.places, coordinates.n_free, rows, trace, scales,
        loss.whitening, grams, kept,
    )  # fmt: skip
    units = coordinates.units
    for fold in range(len(grams)):
        for i in range(len(units)):
            for j in range(len(units) + 1):
                grams[fold, i, j] *= units[i]
                grams[fold, j, i] *= units[i]


@kernel
def held_out_squares(grams: Floats, precisions: Floats) -> float:
    """The squared residuals of every fold, each after a linearised refit without it.

    The last fold is never held out. The parameters are taken to be the best for all folds together.
    """
    size = len(precisions)
    whole = np.zeros((size + 1, size + 1))
    others = np.empty_like(whole)
    factor = np.empty_like(whole)
    step = np.empty(size)
    for fold in range(len(grams)):
        for i in range(size + 1):
            for j in range(size + 1):
                whole[i, j] += grams[fold, i, j]
    squares: float = whole[size, size]
    for fold in range(len(grams) - 1):
        for i in range(size):
            others[size, i] = grams[fold, size, i]
            for j in range(size):
                others[i, j] = whole[i, j] - grams[fold, i, j]
        if math.isnan(factorise(others, precisions, 0.0, factor)):
            return math.inf
        solve(factor, step)
        for i in range(size):
            pull = 2 * grams[fold, size, i]
            for j in range(size):
                pull += grams[fold, i, j] * step[j]
            squares += step[i] * pull
    return squares
