"""A formula's values, residuals and derivatives. See `codes` for the arrays."""

import math
from typing import Any

import numpy as np

from evoplug.jit import kernel
from evoplug.numerics.arrays import Bools, Floats, Ints
from evoplug_neural_tree.formula.kernels.codes import (
    ABSOLUTE,
    ADJOINT,
    ARGUMENT,
    BASE,
    CODE,
    DERIVATIVE,
    LOG_BASE,
    OUTPUT,
    PARENT,
    PLANES,
    TARGETS,
    TERM,
    WEIGHTS,
)
from evoplug_neural_tree.formula.kernels.functions import (
    add_multiple,
    apply,
    logarithms,
    multiply,
    needs_logarithm,
    power,
    slopes,
)

_LOG_2 = math.log(2)


@kernel
def forward(nodes: Ints, values: Floats, block: Floats, work: Floats) -> None:
    """The predictions end in ``work[ARGUMENT, 0]``. A term's output lacks its coefficient."""
    n_inputs = (len(block) + TARGETS) // 2
    for node in range(len(nodes)):
        if nodes[node, CODE] < 0:
            plane = OUTPUT if nodes[node, CODE] == TERM else ARGUMENT
            for row in range(block.shape[1]):
                work[plane, node, row] = 1.0 if plane == OUTPUT else 0.0
    for node in range(len(nodes) - 1, 0, -1):
        code: Any = np.int64(nodes[node, CODE])  # One type, so that callees compile once.
        parent = nodes[node, PARENT]
        output = work[OUTPUT, node]
        if code == TERM:
            add_multiple(work[ARGUMENT, parent], values[node], output)
            continue
        if code >= 0:
            power(block[code], block[n_inputs + code], values[node], output)
        else:
            apply(code, work[ARGUMENT, node], work[BASE, node])
            if needs_logarithm(values[node]):
                logarithms(work[BASE, node], work[LOG_BASE, node])
            power(work[BASE, node], work[LOG_BASE, node], values[node], output)
        multiply(work[OUTPUT, parent], output)


@kernel
def find_residuals(
    predictions: Floats, block: Floats, noise: int, floor: float, residuals: Floats
) -> float:
    """Weighted, and on the scale on which this kind of noise is even. Returns their squares' sum.

    That scale is ``asinh(y / floor)``, unless the noise is absolute.
    """
    total = 0.0
    for row in range(len(residuals)):
        value = predictions[row]
        if noise != ABSOLUTE:
            size = abs(value) / floor
            value = math.copysign(math.log(size + math.sqrt(size * size + 1)), value)
        residuals[row] = block[WEIGHTS, row] * (block[TARGETS + noise, row] - value)
        total += residuals[row] * residuals[row]
    return total if total < math.inf else math.inf


@kernel
def backward(
    nodes: Ints, values: Floats, is_free: Bools, block: Floats, noise: int, floor: float,
    work: Floats,
) -> None:  # fmt: skip
    """After `forward`, the derivatives of the weighted predictions on the noise's scale.

    `DERIVATIVE` gets those by the coefficients and the free exponents, and `ADJOINT` those by the
    sum inside each function.
    """
    n_inputs = (len(block) + TARGETS) // 2
    width = block.shape[1]
    for row in range(width):
        spread = 1.0 if noise == ABSOLUTE else math.sqrt(work[ARGUMENT, 0, row] ** 2 + floor**2)
        work[ADJOINT, 0, row] = block[WEIGHTS, row] / spread
    for node in range(1, len(nodes)):
        code: Any = np.int64(nodes[node, CODE])  # One type, so that callees compile once.
        parent = nodes[node, PARENT]
        derivative = work[DERIVATIVE, node]
        if code == TERM:
            _product(work[ADJOINT, parent], work[OUTPUT, node], 1.0, derivative)
            continue
        of_term = work[DERIVATIVE, parent]
        if is_free[node]:
            if code < 0 and not needs_logarithm(values[node]):
                logarithms(work[BASE, node], work[LOG_BASE, node])
            logs = block[n_inputs + code] if code >= 0 else work[LOG_BASE, node]
            _product(of_term, logs, _LOG_2 * values[parent], derivative)
        if code < 0:
            adjoint = work[ADJOINT, node]
            base = work[BASE, node]
            slopes(code, work[ARGUMENT, node], base, adjoint)
            multiple = values[parent] * values[node]
            for row in range(width):
                change = multiple * adjoint[row] * of_term[row] / base[row]
                adjoint[row] = change if abs(change) < math.inf else 0.0


@kernel
def _product(first: Floats, second: Floats, multiple: float, result: Floats) -> None:
    for row in range(len(result)):
        result[row] = multiple * first[row] * second[row]


@kernel
def node_values(nodes: Ints, values: Floats, blocks: Floats, chosen: Ints, result: Floats) -> None:
    """Fill a line of `result` for each chosen node: a factor without its exponent, or the root."""
    width = blocks.shape[2]
    work = np.empty((PLANES, len(nodes), width))
    for number in range(len(blocks)):
        forward(nodes, values, blocks[number], work)
        for line in range(len(chosen)):
            node = chosen[line]
            plane = BASE if node else ARGUMENT
            for row in range(width):
                if nodes[node, CODE] >= 0:
                    result[line, number * width + row] = blocks[number, nodes[node, CODE], row]
                else:
                    result[line, number * width + row] = work[plane, node, row]
