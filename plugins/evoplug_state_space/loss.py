"""How a run's errors are weighed. Each output's is white noise and a disturbance that lingers.

Plain least squares would spend weights and units on tracing the disturbance.
"""

from functools import lru_cache

import numpy as np

from evoplug.numerics.arrays import Floats
from evoplug_state_space.kernels.disturbance import misfits, whiten, whitening
from evoplug_state_space.kernels.least_squares import LEAST_NOISE, Loss
from evoplug_state_space.kernels.simulation import Rows

# The disturbances that are tried, by how often the rows hold their time constant, and the time in
# which the filter follows them. A quicker filter would also hide the errors of a poor free run.
_TIME_CONSTANTS = (2, 6, 20, 64, 256)
_FOLLOWING_TIMES = (10, 20, 50, 100, 200)
_LEAST_OBSERVATIONS = 30  # However slowly the errors wander.
_LONGEST_MEMORY = 256  # Rows over which errors are summed to see how far they are correlated.


def loss_of(rows: Rows, errors: Floats, may_linger: bool) -> Loss:
    """The likeliest for these `errors`, as rows x outputs."""
    counts = np.count_nonzero(rows.targets == rows.targets, axis=0).astype(np.float64)
    table = np.empty((*errors.shape, 3))
    decays, ratios = _disturbances(len(errors))
    variances = np.zeros(len(decays))
    squares = np.empty(len(counts))
    errors = np.ascontiguousarray(errors)
    whitened = np.empty_like(errors)
    for output, own in enumerate(errors.T.copy()):
        if may_linger:
            misfits(rows, output, own, decays, ratios, variances)
        best = variances.argmin()
        whitening(rows, output, decays[best], ratios[best], table)
        squares[output] = whiten(table, output, errors, 0, whitened.reshape(-1))
    sizes = np.sqrt(squares / counts.clip(1) + LEAST_NOISE**2)
    return Loss(counts, _row_fraction((whitened / sizes).T), sizes, table)


@lru_cache
def _disturbances(n_rows: int) -> tuple[Floats, Floats]:
    """Their decays and ratios. The first is no disturbance at all."""
    rates, gains = np.meshgrid(_TIME_CONSTANTS, _FOLLOWING_TIMES)
    return np.append(0.0, np.exp(-rates / n_rows)), np.append(
        0.0, (gains / n_rows).clip(max=1) ** 2
    )


def _row_fraction(errors: Floats) -> float:
    """The share of an independent observation that a row of these scaled errors is worth."""
    n_outputs, n_rows = errors.shape
    memory = 1.0
    length = 1
    sums = errors
    while 4 * length <= min(_LONGEST_MEMORY, n_rows // 8):
        length *= 4
        sums = sums[:, : sums.shape[1] // 4 * 4].reshape(n_outputs, -1, 4).sum(axis=2)
        memory = max(memory, float(np.mean(sums**2)) / length)
    return min(1.0, max(1 / memory, _LEAST_OBSERVATIONS / n_rows))
