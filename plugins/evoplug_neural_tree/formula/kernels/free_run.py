"""Formulas that are fed their own outputs."""

import math

from evoplug.jit import kernel
from evoplug.numerics.arrays import Floats, Ints
from evoplug_neural_tree.formula.kernels.codes import BASE, TARGETS
from evoplug_neural_tree.formula.kernels.evaluation import forward


@kernel
def free_run(
    nodes: Ints, values: Floats, roots: Ints, blocks: Floats, ages: Ints, loops: Ints,
    work: Floats, outputs: Floats,
) -> None:  # fmt: skip
    """Run through `blocks`, one for each time, whose rows are separate paths. It writes into them.

    The formulas are the brackets at `roots`. `outputs` (times x roots x paths) holds at first what
    to add to each value. See `evoplug.models.Feedback` for `ages` and `loops`.
    """
    n_inputs = (blocks.shape[1] + TARGETS) // 2
    n_paths = blocks.shape[2]
    for time in range(len(blocks)):
        for loop in range(len(loops)):
            column, lag, output = loops[loop, 0], loops[loop, 1], loops[loop, 2]
            if lag <= ages[time]:
                for path in range(n_paths):
                    value = outputs[time - lag, output, path]
                    blocks[time, column, path] = value
                    blocks[time, n_inputs + column, path] = math.log2(abs(value)) if value else 0.0
        forward(nodes, values, blocks[time], work)
        for output in range(len(roots)):
            for path in range(n_paths):
                outputs[time, output, path] += work[BASE, roots[output], path]
