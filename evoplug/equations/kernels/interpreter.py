"""Evaluates and differentiates any graph of expressions, so that no model needs compiling.

`values` holds the state, the inputs, the constants and then the nodes. Node k applies ``codes[k]``
to the values at ``operands[bounds[k]:bounds[k + 1]]``, which a sum multiplies by their `weights`.
"""

import math

import numpy as np
from numpy.typing import NDArray

from evoplug.jit import helper, kernel
from evoplug.numerics.arrays import Floats

Places = NDArray[np.uint32]  # Unsigned, so that indexing need not allow for negative ones.

NAMES = (
    "sum", "where", "ranked_mean", "normal_log_density", "normal_expectation",
    "multiply", "divide", "power", "minimum", "maximum", "less", "less_equal", "equal", "and", "or",
    "sqrt", "sigmoid", "tanh", "exp", "abs", "is_missing", "not", "floor", "expm1", "log", "log1p",
    "sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "asinh", "erf",
)  # fmt: skip
(
    SUM, WHERE, RANKED_MEAN, NORMAL_LOG_DENSITY, NORMAL_EXPECTATION,
    MULTIPLY, DIVIDE, POWER, MINIMUM, MAXIMUM, LESS, LESS_EQUAL, EQUAL, AND, OR,
    SQRT, SIGMOID, TANH, EXP, ABS, IS_MISSING, NOT, FLOOR, EXPM1, LOG, LOG1P,
    SIN, COS, TAN, ASIN, ACOS, ATAN, SINH, COSH, ASINH, ERF,
) = range(len(NAMES))  # fmt: skip


@kernel
def run(
    codes: Places, bounds: Places, operands: Places, weights: Floats, results: Places,
    values: Floats, states: Floats, inputs: Floats, outputs: Floats,
) -> None:  # fmt: skip
    """Take each of `states` through its own rows of `inputs`, and fill its rows of `outputs`.

    `results` are the places of the next state, and then those of the outputs.
    """
    n_states = states.shape[1]
    first_node = len(values) - len(codes)
    for path in range(len(states)):
        for row in range(inputs.shape[1]):
            for place in range(n_states):
                values[place] = states[path, place]
            for place in range(inputs.shape[2]):
                values[n_states + place] = inputs[path, row, place]
            for node in range(len(codes)):
                code = codes[node]
                first = bounds[node]
                stop = bounds[node + 1]
                a = values[operands[first]]
                if code == SUM:
                    value = 0.0
                    for link in range(first, stop):
                        value += weights[link] * values[operands[link]]
                elif code >= SQRT:
                    value = _unary(code, a)
                elif code >= MULTIPLY:
                    value = _binary(code, a, values[operands[first + 1]])
                elif code == WHERE:
                    value = values[operands[first + (1 if a else 2)]]
                elif code == RANKED_MEAN:
                    value = _ranked_mean(values, operands[first:stop])
                else:
                    value = _of_normal(code == NORMAL_EXPECTATION, values, operands[first:stop])
                values[first_node + node] = value
            for place in range(n_states):
                states[path, place] = values[results[place]]
            for place in range(outputs.shape[2]):
                outputs[path, row, place] = values[results[n_states + place]]


@kernel
def differentiate(
    codes: Places, bounds: Places, operands: Places, weights: Floats, results: Places,
    values: Floats, jacobian: Floats,
) -> None:  # fmt: skip
    """Fill results x (state and inputs), by the chain rule from the `values` that `run` left."""
    first_node = len(values) - len(codes)
    adjoints = np.empty(len(values))
    for result in range(len(results)):
        for place in range(len(values)):
            adjoints[place] = 1.0 if place == results[result] else 0.0
        for node in range(len(codes) - 1, -1, -1):
            adjoint = adjoints[first_node + node]
            if adjoint == 0:  # Also keeps out the NaN of a branch that was not chosen.
                continue
            code = codes[node]
            own = operands[bounds[node] : bounds[node + 1]]
            value = values[first_node + node]
            a = values[own[0]]
            if code == SUM:
                for link in range(len(own)):
                    adjoints[own[link]] += adjoint * weights[bounds[node] + link]
            elif code >= SQRT:
                adjoints[own[0]] += adjoint * _slope(code, a, value)
            elif code >= MULTIPLY:
                by_first, by_second = _slopes(code, a, values[own[1]], value)
                adjoints[own[0]] += adjoint * by_first
                adjoints[own[1]] += adjoint * by_second
            elif code == WHERE:
                adjoints[own[1 if a else 2]] += adjoint
            elif code == RANKED_MEAN:
                for link in range(2, len(own)):
                    if a <= _rank(values, own, link) < values[own[1]]:
                        adjoints[own[link]] += adjoint / (values[own[1]] - a)
        for place in range(jacobian.shape[1]):
            jacobian[result, place] = adjoints[place]


@helper
def _rank(values: Floats, own: Places, link: int) -> int:
    """Among the operands after the first two. Equal values keep their order."""
    value = values[own[link]]
    rank = 0
    for other in range(2, len(own)):
        rival = values[own[other]]
        rank += (rival < value) | ((rival == value) & (other < link))
    return rank


@helper
def _ranked_mean(values: Floats, own: Places) -> float:
    first = values[own[0]]
    stop = values[own[1]]
    total = 0.0
    for link in range(2, len(own)):
        value = values[own[link]]
        if math.isnan(value) or first <= _rank(values, own, link) < stop:
            total += value
    return float(total / (stop - first))


@helper
def _of_normal(is_expectation: bool, values: Floats, own: Places) -> float:
    """The deviations are followed by the covariance's lower triangle, which is swept in turn."""
    size = 0
    while size + (size + 1) * (size + 2) // 2 < len(own):
        size += 1
    work = np.zeros((size + 1, size + 2))  # The last column is what is left of each deviation.
    for row in range(size + 1):
        work[row, -1] = values[own[row]] if row < size else 0.0
        for column in range(row + 1):
            work[row, column] = values[own[size + row * (row + 1) // 2 + column]]
    log_density = 0.0
    for pivot in range(size):
        if math.isnan(values[own[pivot]]):
            continue
        variance = work[pivot, pivot]
        log_density -= (math.log(2 * math.pi * variance) + work[pivot, -1] ** 2 / variance) / 2
        for row in range(pivot + 1, size + 1):
            slope = work[row, pivot] / variance
            work[row, -1] -= slope * work[pivot, -1]
            for column in range(pivot + 1, row + 1):
                work[row, column] -= slope * work[column, pivot]
    return float(-work[size, -1]) if is_expectation else log_density


@helper
def _binary(code: int, a: float, b: float) -> float:
    if code == MULTIPLY:
        return a * b
    if code == DIVIDE:
        return a / b
    if code == POWER:
        return math.pow(a, b)
    if code == MINIMUM:
        return a if a <= b or math.isnan(a) else b
    if code == MAXIMUM:
        return a if a >= b or math.isnan(a) else b
    if code == LESS:
        return 1.0 if a < b else 0.0
    if code == LESS_EQUAL:
        return 1.0 if a <= b else 0.0
    if code == EQUAL:
        return 1.0 if a == b else 0.0
    holds = (a != 0 and b != 0) if code == AND else (a != 0 or b != 0)
    return 1.0 if holds else 0.0


@helper
def _slopes(code: int, a: float, b: float, value: float) -> tuple[float, float]:
    if code == MULTIPLY:
        return b, a
    if code == DIVIDE:
        return 1 / b, -value / b
    if code == POWER:
        return b * math.pow(a, b - 1), value * math.log(a) if a > 0 else 0.0
    if code <= MAXIMUM:
        return (1.0, 0.0) if value == a else (0.0, 1.0)
    return 0.0, 0.0


@helper
def _unary(code: int, a: float) -> float:
    if code == SQRT:
        return math.sqrt(a)
    if code == SIGMOID:
        return 1 / (1 + math.exp(-a))
    if code == TANH:
        return math.tanh(a)
    if code == EXP:
        return math.exp(a)
    if code == ABS:
        return abs(a)
    if code == IS_MISSING:
        return 1.0 if math.isnan(a) else 0.0
    if code == NOT:
        return 1.0 if a == 0 else 0.0
    if code == FLOOR:
        return float(np.floor(a))
    if code == EXPM1:
        return math.expm1(a)
    if code == LOG:
        return math.log(a)
    if code == LOG1P:
        return math.log1p(a)
    if code == SIN:
        return math.sin(a)
    if code == COS:
        return math.cos(a)
    if code == TAN:
        return math.tan(a)
    if code == ASIN:
        return math.asin(a)
    if code == ACOS:
        return math.acos(a)
    if code == ATAN:
        return math.atan(a)
    if code == SINH:
        return math.sinh(a)
    if code == COSH:
        return math.cosh(a)
    return math.asinh(a) if code == ASINH else math.erf(a)


@helper
def _slope(code: int, a: float, value: float) -> float:
    if code == SQRT:
        return 0.5 / value
    if code == SIGMOID:
        return value * (1 - value)
    if code == TANH:
        return 1 - value * value
    if code == EXP:
        return value
    if code == ABS:
        return math.copysign(1.0, a)
    if code <= FLOOR:
        return 0.0
    if code == EXPM1:
        return value + 1
    if code <= LOG1P:
        return 1 / a if code == LOG else 1 / (1 + a)
    if code <= COS:
        return math.cos(a) if code == SIN else -math.sin(a)
    if code == TAN:
        return 1 + value * value
    if code <= ACOS:
        return (1.0 if code == ASIN else -1.0) / math.sqrt(1 - a * a)
    if code == ATAN:
        return 1 / (1 + a * a)
    if code <= COSH:
        return math.cosh(a) if code == SINH else math.sinh(a)
    if code == ASINH:
        return 1 / math.hypot(1.0, a)
    return 2 / math.sqrt(math.pi) * math.exp(-a * a)
