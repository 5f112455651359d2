"""A formula's values, residuals and derivatives. See `codes` for the arrays."""

import math

from evoplug.jit import helper, kernel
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
    """The predictions end in ``work[BASE, 0]``. A term's output lacks its coefficient."""
    n_inputs = (len(block) + TARGETS) // 2
    for node in range(len(nodes)):
        if nodes[node, CODE] < 0:
            plane = OUTPUT if nodes[node, CODE] == TERM else ARGUMENT
            for row in range(block.shape[1]):
                work[plane, node, row] = 1.0 if plane == OUTPUT else 0.0
    for node in range(len(nodes) - 1, -1, -1):
        code = nodes[node, CODE]
        parent = nodes[node, PARENT]
        output = work[OUTPUT, node]
        if code == TERM:
            add_multiple(work[ARGUMENT, parent], values[node], output)
            continue
        if code >= 0:
            bases = block[code]
            logs = block[n_inputs + code]
        else:
            bases = work[BASE, node]
            logs = work[LOG_BASE, node]
            apply(code, work[ARGUMENT, node], bases)
            if needs_logarithm(values[node]):
                logarithms(bases, logs)
        if node:
            power(bases, logs, values[node], output)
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
        value = work[BASE, 0, row]
        spread = 1.0 if noise == ABSOLUTE else math.sqrt(value * value + floor * floor)
        work[ADJOINT, 0, row] = block[WEIGHTS, row] / spread
    for node in range(1, len(nodes)):
        code = nodes[node, CODE]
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


@helper
def _product(first: Floats, second: Floats, multiple: float, result: Floats) -> None:
    for row in range(len(result)):
        result[row] = multiple * first[row] * second[row]


@kernel
def work_lines(
    nodes: Ints, values: Floats, is_free: Bools, blocks: Floats, noise: int, floor: float,
    chosen: Ints, work: Floats, result: Floats,
) -> None:  # fmt: skip
    """Fill a line of `result` for each of the `chosen`, which are ``plane * len(nodes) + node``.

    With an empty `is_free` there are no residuals or derivatives.
    """
    width = blocks.shape[2]
    for number in range(len(blocks)):
        block = blocks[number]
        forward(nodes, values, block, work)
        if len(is_free):
            find_residuals(work[BASE, 0], block, noise, floor, work[DERIVATIVE, 0])
            backward(nodes, values, is_free, block, noise, floor, work)
        for place in range(len(chosen)):
            plane = chosen[place] // len(nodes)
            node = chosen[place] - plane * len(nodes)
            code = nodes[node, CODE]
            line = block[code] if plane == BASE and code >= 0 else work[plane, node]
            for row in range(width):
                result[place, number * width + row] = line[row]
