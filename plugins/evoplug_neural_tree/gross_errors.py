"""Finds the lone cell that no distribution with its column's tail could have produced.

A slipped unit or a corrupt byte can be a million times too large. It would set the column's scale
and hold the fit by its leverage, whatever the model of noise. Heavy tails are not like that, since
their values run up to the largest, and nor is a pulse, since the target responds to it.
"""

import math

import numpy as np

from evoplug.numerics.arrays import Bools, Floats, Indices
from evoplug.numerics.scaling import Table

_MOST_CELLS = 3  # Of a column. More are a group, and so data.
# How many times further out than all others one cell must be. Each further cell needs ten more.
_INPUT_GAP = 10.0
_TARGET_GAP = 100.0  # Student's t copes with less.
_LOG_ODDS = 8.0  # Against a Pareto tail like the column's own leaving such a gap.
_TAIL = 20  # Cells from which that tail's index is estimated.
_SHORTEST_TAIL = 5
_RESPONSE = 5.0  # Standard deviations of a linear model's residuals.
_ROWS_EXAMINED = 2000


def gross_errors(X: Table, Y: Table) -> Bools:
    """Marks them among the cells of ``[X, Y]``."""
    far_inputs = np.column_stack([_is_far(column, _INPUT_GAP) for column in X.T])
    far_targets = np.column_stack([_is_far(column, _TARGET_GAP) for column in Y.T])
    if far_inputs.any():
        has_cause = np.asarray(far_inputs.any(axis=1))
        is_unsound = np.asarray(far_targets.any(axis=1))
        responds = _responds(X[:, ~far_inputs.any(axis=0)], Y, has_cause, is_unsound)
        # The lags of one signal hold the same value in several columns.
        far_inputs &= ~np.isin(X, X[far_inputs & responds[:, None]])
        far_targets[has_cause] = False
    return np.hstack([far_inputs, far_targets])


def _some(count: int) -> slice:
    return slice(None, None, 1 + count // _ROWS_EXAMINED)


def _is_far(column: Table, gap: float) -> Bools:
    sample = np.asarray(column[_some(len(column))], np.float64)
    middle = np.median(sample)
    is_far = np.zeros(len(column), np.bool_)
    reach = max(column.max() - middle, middle - column.min())
    if reach / gap <= np.sort(np.abs(sample - middle))[-_MOST_CELLS - 1 :][0]:
        return is_far  # As most columns do, without a sort of all their cells.
    distances = np.abs(column - middle)
    order: Indices = distances.argsort()[::-1][: _MOST_CELLS + _TAIL]
    logs = np.log(distances[order][distances[order] > 0])
    for count in range(min(_MOST_CELLS, len(logs) - _SHORTEST_TAIL), 0, -1):
        index = np.mean(logs[count:-1] - logs[-1])  # Hill's estimate, of one over the exponent.
        least = max(math.log(gap * 10 ** (count - 1)), _LOG_ODDS * index)
        if logs[count - 1] - logs[count] > least:
            is_far[order[:count]] = True
            break
    return is_far


def _responds(X: Table, Y: Table, suspects: Bools, is_unsound: Bools) -> Bools:
    """Which `suspects` have a target that the sound inputs `X` are far from explaining."""
    others = np.flatnonzero(~suspects & ~is_unsound)
    others = others[_some(len(others))]
    spans = np.ptp(X[others], axis=0)

    def design(rows: Indices | Bools) -> Floats:
        scaled = (X[rows] - X[others].mean(axis=0)) / np.where(spans > 0, spans, np.inf)
        return np.column_stack([np.ones(len(scaled)), scaled])

    responds = np.zeros(len(Y), np.bool_)
    if len(others):
        line = np.linalg.lstsq(design(others), Y[others])[0]
        usual = (Y[others] - design(others) @ line).std(axis=0)
        misses = np.abs(Y[suspects] - design(suspects) @ line)
        responds[suspects] = (misses > _RESPONSE * usual).any(axis=1)
    return responds
