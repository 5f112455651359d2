"""Compiled Levenberg-Marquardt with a normal prior, for any model that supplies two functions."""

import math
from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np

from evoplug.numerics.arrays import Floats, Ints
from evoplug.numerics.compiling import helper, kernel
from evoplug.numerics.fast_math import dot
from evoplug.numerics.linear_algebra import factorise, solve

Model = TypeVar("Model")

_FIRST_DAMPING = 1e-4  # Of the curvature's geometric mean.
_DAMPING_AFTER_A_FAILURE = 8.0  # Times the damping before it.
_LEAST_DAMPING_FACTOR = 0.2  # Nielsen's rule shrinks the damping by at most this after a success.
_TRIALS = 8  # Of ever shorter steps, before the point counts as a minimum.
_NEGLIGIBLE_PROMISE = 0.1  # Of the tolerance: a step that promises less is not tried.
_BENDS = 3
_GOOD = 0.75  # Of its promise: a step that gains so much is not bent.


class _Bending(NamedTuple):
    free: Ints
    precisions: Floats
    factor: Floats
    damping: float
    cost: float
    enough: float


@helper
def levenberg_marquardt(
    misfit: Callable[[Model, Floats], float], linearise: Callable[[Model, Floats, Floats], float],
    model: Model, parameters: Floats, free: Ints, precisions: Floats,
    steps: int, tolerance: float, bar: float, gram: Floats,
    pull: Callable[[Model, Floats], bool] | None = None,
) -> tuple[float, int, int]:  # fmt: skip
    """Lower the negative log posterior by up to `steps` steps, changing ``parameters[free]``.

    Call it from a `kernel`, with two `helper`s and any tuple of their data as `model`.

    Parameters
    ----------
    misfit
        ``misfit(model, parameters)`` gives the negative log likelihood, but for a constant.
    linearise
        ``linearise(model, parameters, gram)`` is called at the point that `misfit` last saw. It
        fills `gram` with the products of ``[J, r]``: the derivatives of the predictions by the free
        parameters, and the residuals, both over the noise. It returns the misfit, and may first
        estimate the noise anew.
    precisions
        Of each free parameter's normal prior about 0.
    tolerance, bar
        It stops once a step gains less than `tolerance`, or once the cost plus half the log
        determinant of the curvature will clearly stay above `bar`.
    gram
        Square, and one wider than `free`. It is left as at the final point, with the prior's pull
        taken off its last row and column.
    pull
        For a model whose derivatives cost far more than its predictions. ``pull(model, products)``
        fills in the products of the last J with the residuals that `misfit` last saw, or returns
        False. A step that falls short of its promise is then bent to follow the misfit's valley.

    Returns
    -------
    The cost, which is infinite if the start is, and the calls of `linearise` and of `misfit`.
    """
    size = len(free)
    factor, step, trial = _room(parameters, size, gram)
    damping = math.nan
    gain = math.inf
    jacobians = 0
    passes = 1
    misfit(model, parameters)
    while True:
        cost = linearise(model, parameters, gram) + _penalty(parameters, free, precisions)
        if not cost < math.inf:
            return math.inf, jacobians, passes
        jacobians += 1
        _take_off_pull(parameters, free, precisions, gram)
        if jacobians > steps or gain < tolerance or size == 0:
            return cost, jacobians, passes
        if jacobians == 1:
            half_log_det = factorise(gram, precisions, 0.0, factor)
            damping = _FIRST_DAMPING * math.exp(2 * half_log_det / size)
            bar -= half_log_det
        elif jacobians > 2 and cost - gain * (steps - jacobians + 1) / 2 > bar:
            return cost, jacobians, passes  # Even if each step left gained half as much again.
        for _ in range(_TRIALS):
            gain = -math.inf
            if not math.isnan(factorise(gram, precisions, damping, factor)):
                promised = _take_step(parameters, free, gram, damping, factor, step, trial)
                if promised < _NEGLIGIBLE_PROMISE * tolerance:
                    break
                passes += 1
                gain = cost - misfit(model, trial) - _penalty(trial, free, precisions)
                if pull is not None:
                    bending = _Bending(free, precisions, factor, damping, cost, _GOOD * promised)
                    gain, spent = _bend(misfit, pull, model, parameters, trial, bending, gain)
                    passes += spent
                if gain > 0:
                    damping *= max(_LEAST_DAMPING_FACTOR, 1 - (2 * gain / promised - 1) ** 3)
                    break
            damping = max(_DAMPING_AFTER_A_FAILURE * damping, 1.0)
        if not gain > 0:
            return cost, jacobians, passes
        for i in range(size):
            parameters[free[i]] = trial[free[i]]


@helper
def _bend(
    misfit: Callable[[Model, Floats], float], pull: Callable[[Model, Floats], bool],
    model: Model, start: Floats, trial: Floats, bending: _Bending, gain: float,
) -> tuple[float, int]:  # fmt: skip
    """Correct `trial` by further steps with the derivatives of `start`, for as long as that helps.

    Returns its gain, and the calls of `misfit`, whose last is at `trial` if the gain is positive.
    """
    free, precisions, factor, damping, cost, enough = bending
    size = len(free)
    change = np.empty(size)
    for done in range(_BENDS):
        if not (-math.inf < gain < enough and pull(model, change)):
            return gain, done
        for i in range(size):
            value = trial[free[i]]
            force = change[i] - precisions[i] * value - damping * (value - start[free[i]])
            factor[size, i] = (force - dot(factor, size, factor, i, i)) * factor[i, i]
        solve(factor, change)
        bent = trial.copy()
        for i in range(size):
            bent[free[i]] += change[i]
        better = cost - misfit(model, bent) - _penalty(bent, free, precisions)
        if not better > gain:
            if gain > 0:
                misfit(model, trial)
            return gain, done + 1 + (gain > 0)
        gain = better
        for i in range(size):
            trial[free[i]] = bent[free[i]]
    return gain, _BENDS


# These are kernels so that they are compiled once, and not for each kind of model.


@kernel
def _room(parameters: Floats, size: int, gram: Floats) -> tuple[Floats, Floats, Floats]:
    return np.empty(gram.shape), np.empty(size), parameters.copy()


@kernel
def _take_off_pull(parameters: Floats, free: Ints, precisions: Floats, gram: Floats) -> None:
    size = len(free)
    for i in range(size):
        gram[size, i] = gram[i, size] = gram[size, i] - precisions[i] * parameters[free[i]]


@kernel
def _take_step(
    parameters: Floats, free: Ints, gram: Floats, damping: float, factor: Floats,
    step: Floats, trial: Floats,
) -> float:  # fmt: skip
    """Fill `step` and `trial`, and give the gain that the linearised model promises."""
    solve(factor, step)
    promised = 0.0
    for i in range(len(free)):
        trial[free[i]] = parameters[free[i]] + step[i]
        promised += 0.5 * step[i] * (gram[len(free), i] + damping * step[i])
    return promised


@kernel
def _penalty(parameters: Floats, free: Ints, precisions: Floats) -> float:
    total = 0.0
    for i in range(len(free)):
        total += 0.5 * precisions[i] * parameters[free[i]] ** 2
    return total
