"""An output's error as white noise and a disturbance that lingers, seen through a Kalman filter.

The disturbance keeps the share `decay` of itself from row to row, and is pushed by white noise
whose variance is `ratio` times that of the other. All variances here are in units of that other.
"""

import math

import numpy as np

from evoplug.jit import kernel
from evoplug.numerics.arrays import Floats
from evoplug_state_space.kernels.simulation import CARRY_ON, FIRST, SLOT, STOP, Rows

DECAY, GAIN, WEIGHT = range(3)  # The last axis of a whitening.
_LARGE = 1e100  # Variances are multiplied up to this, since a logarithm is slow.
_ROWS_A_TEST = 16  # Of whether they have reached it.


@kernel
def misfits(
    rows: Rows, output: int, errors: Floats, decays: Floats, ratios: Floats, values: Floats
) -> None:
    """Fill `values` with the whitened errors' variance under each disturbance. Less is likelier."""
    size = len(decays)
    level = np.zeros(size)
    doubt = np.zeros(size)
    squares = np.zeros(size)
    logarithm = np.zeros(size)
    product = np.ones(size)
    count = 0
    for segment in range(len(rows.segments)):
        if rows.segments[segment, SLOT] != CARRY_ON:
            for i in range(size):
                level[i] = 0.0
                doubt[i] = ratios[i] / (1 - decays[i] * decays[i])
        for now in range(rows.segments[segment, FIRST], rows.segments[segment, STOP]):
            if not math.isnan(rows.targets[now, output]):
                error = errors[now]
                for i in range(size):
                    inverse = 1 / (1 + doubt[i])
                    surprise = error - level[i]
                    squares[i] += surprise * surprise * inverse
                    product[i] *= 1 + doubt[i]
                    doubt[i] *= inverse
                    level[i] += doubt[i] * surprise
                count += 1
                if count % _ROWS_A_TEST == 0:
                    for i in range(size):
                        if product[i] > _LARGE:
                            logarithm[i] += math.log(product[i])
                            product[i] = 1.0
            for i in range(size):
                level[i] *= decays[i]
                doubt[i] = decays[i] * decays[i] * doubt[i] + ratios[i]
    count = max(count, 1)
    for i in range(size):
        values[i] = squares[i] / count * math.exp((logarithm[i] + math.log(product[i])) / count)


@kernel
def whitening(rows: Rows, output: int, decay: float, ratio: float, table: Floats) -> None:
    """Fill an output's part of `table`, which is rows x outputs x 3.

    A row's surprise is its error less the disturbance's level, and its whitened error is `WEIGHT`
    times that. The next level is `DECAY` times this one, and `GAIN` times the surprise. The weights
    have a geometric mean of 1, so that whitened errors under different disturbances compare fairly.
    """
    doubt = 0.0
    logarithm = 0.0
    count = 0
    for segment in range(len(rows.segments)):
        first = rows.segments[segment, FIRST]
        if rows.segments[segment, SLOT] != CARRY_ON:
            doubt = ratio / (1 - decay * decay)
            if first:
                table[first - 1, output, DECAY] = table[first - 1, output, GAIN] = 0.0
        for now in range(first, rows.segments[segment, STOP]):
            table[now, output, DECAY] = decay
            table[now, output, GAIN] = table[now, output, WEIGHT] = 0.0
            if not math.isnan(rows.targets[now, output]):
                table[now, output, WEIGHT] = 1 / math.sqrt(1 + doubt)
                logarithm += math.log1p(doubt) if ratio else 0.0
                count += 1
                doubt /= 1 + doubt
                table[now, output, GAIN] = decay * doubt
            doubt = decay * decay * doubt + ratio
    scale = math.exp(0.5 * logarithm / max(count, 1))
    for now in range(len(table)):
        table[now, output, WEIGHT] *= scale


@kernel
def whiten(table: Floats, output: int, errors: Floats, errors_at: int, whitened: Floats) -> float:
    """Fill an output's places in `whitened`, which goes row by row. Returns their sum of squares.

    `errors` has a column for each output, from `errors_at` on.
    """
    level = 0.0
    squares = 0.0
    for now in range(len(table)):
        surprise = errors[now, errors_at + output] - level
        whitened[now * table.shape[1] + output] = value = table[now, output, WEIGHT] * surprise
        squares += value * value
        level = table[now, output, DECAY] * level + table[now, output, GAIN] * surprise
    return squares
