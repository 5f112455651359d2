"""A formula's values and derivatives on rows of data."""

import math
from collections.abc import Sequence

import numpy as np

from evoplug.numerics.arrays import Bools, Floats
from evoplug_neural_tree.formula.kernels.codes import (
    ABSOLUTE,
    DERIVATIVE,
    PLANES,
    TARGETS,
    WEIGHTS,
)
from evoplug_neural_tree.formula.kernels.evaluation import work_lines
from evoplug_neural_tree.formula.language.expression import Factor, Program, Term

BLOCK = 100  # Rows. Most tries are fitted to one block.
_NONE_FREE = np.zeros(0, np.bool_)


def as_blocks(X: Floats, targets: Floats | None = None, weights: Floats | None = None) -> Floats:
    """The layout that kernels take. The last block is filled with rows that have no weight."""
    n_rows, n_inputs = X.shape
    count = math.ceil(n_rows / BLOCK)
    width = math.ceil(n_rows / count)
    blocks = np.zeros((count, 2 * n_inputs - TARGETS, width))
    for column in range(n_inputs):
        values = np.resize(X[:, column], (count, width))
        blocks[:, column] = values
        np.log2(np.abs(values), out=blocks[:, n_inputs + column], where=values != 0)
    for noise, target in enumerate(() if targets is None else targets):
        blocks[:, TARGETS + noise] = np.resize(target, (count, width))
    roots = np.zeros(count * width)
    roots[:n_rows] = 1.0 if weights is None else np.sqrt(weights)
    blocks[:, WEIGHTS] = roots.reshape(count, width)
    return blocks


def values_of(program: Program, blocks: Floats, nodes: Sequence[int] = (0,)) -> Floats:
    """A line for each of these factors, without their exponents. By default, the predictions."""
    return _lines(program, _NONE_FREE, blocks, ABSOLUTE, 1.0, nodes)


def derivatives_of(
    program: Program, is_free: Bools, blocks: Floats, noise: int, floor: float,
    before: Sequence[tuple[int, int]] = (),
) -> Floats:  # fmt: skip
    """A line for each free value: the slope of the weighted predictions on the noise's scale.

    The lines of the work array at each (plane, node) in `before` come first.
    """
    size = len(program)
    chosen = [plane * size + node for plane, node in before]
    chosen += [DERIVATIVE * size + node for node, free in enumerate(is_free.tolist()) if free]
    return _lines(program, is_free, blocks, noise, floor, chosen)


def function_value(code: int, argument: float) -> float:
    program = Program((Term((Factor(code, (Term((), argument),)),)),))
    return float(values_of(program, np.zeros((1, -TARGETS, 1)))[0, 0])


def _lines(
    program: Program, is_free: Bools, blocks: Floats, noise: int, floor: float,
    chosen: Sequence[int],
) -> Floats:  # fmt: skip
    count, _, width = blocks.shape
    work = np.empty((PLANES, len(program), width))
    lines = np.empty((len(chosen), count * width))
    places = np.array(chosen, np.int32)
    work_lines(program.nodes, program.values, is_free, blocks, noise, floor, places, work, lines)
    return lines
