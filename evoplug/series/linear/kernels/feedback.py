"""Compiled free runs of a linear model. Their cost follows the number of lags, not the longest."""

import numpy as np

from evoplug.jit import kernel
from evoplug.numerics.arrays import Floats, Ints

COLUMN, LAG, OUTPUT = range(3)  # What a row of `loops` holds.


@kernel
def feed_back(gains: Floats, loops: Ints, first: int, paths: Floats) -> None:
    """From row `first` on, add to `paths` (rows x outputs x paths) what their own past gives.

    `gains` are loops x outputs.
    """
    n_rows, n_outputs, n_paths = paths.shape
    if n_outputs == n_paths == 1:  # Setting up the loops below would cost more than their work.
        for row in range(first, n_rows):
            total = paths[row, 0, 0]
            for loop in range(len(loops) - 1, -1, -1):
                if loops[loop, LAG] <= row:
                    total += gains[loop, 0] * paths[np.uint64(row - loops[loop, LAG]), 0, 0]
            paths[row, 0, 0] = total
        return
    for row in range(first, n_rows):
        for output in range(n_outputs):
            for loop in range(len(loops) - 1, -1, -1):  # The latest value is ready last.
                if loops[loop, LAG] <= row:
                    then = np.uint64(row - loops[loop, LAG])
                    fed = np.uint32(loops[loop, OUTPUT])
                    gain = gains[loop, output]
                    for path in range(n_paths):
                        paths[np.uint64(row), output, path] += gain * paths[then, fed, path]


@kernel
def run_rows(coefficients: Floats, table: Floats, ages: Ints, loops: Ints, outputs: Floats) -> None:
    """Fill `outputs`, and write what is fed back into `table`. `ages` are as in `Feedback`.

    `coefficients` hold a row of `table`'s width for each output, end to end.
    """
    n_rows, width = table.shape
    for row in range(n_rows):
        for loop in range(len(loops)):
            if loops[loop, LAG] <= ages[row]:
                fed = outputs[row - loops[loop, LAG], loops[loop, OUTPUT]]
                table[row, loops[loop, COLUMN]] = fed
        for output in range(outputs.shape[1]):
            own = coefficients[output * width :]
            total = 0.0
            for column in range(width - 1, -1, -1):
                total += own[column] * table[row, column]
            outputs[row, output] = total
