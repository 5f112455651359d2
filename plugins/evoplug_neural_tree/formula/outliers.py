"""Finds the few rows that a law misses by far, so that they do not hide it.

A row is an outlier if normal noise could not account for its miss, and its neighbours do not share
it. Neighbours that are missed alike show a wrong formula, or a noisier region.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import special
from scipy.spatial import KDTree

from evoplug.numerics.arrays import Bools, Floats
from evoplug_neural_tree.formula.kernels.codes import ABSOLUTE
from evoplug_neural_tree.formula.language.expression import Program
from evoplug_neural_tree.formula.search.data import EXACT, FormulaData
from evoplug_neural_tree.model.noise import MEDIAN_DEVIATION

_FEWEST_ROWS = 12
_FEW_ROWS = 100  # Among which an outlier can pull a fit far enough to hide itself.
_MOST_OUTLIERS = 0.12  # Of the rows. More are part of the noise.
_FALSE_ALARMS = 1e-4  # The chance that normal noise shows any.
_EFFICIENCY = 0.37  # Of a median deviation, against a standard deviation.
_NEIGHBOURS = 7
_ROWS_REFITTED = 3000
_MOST_REFITS = 12


class Screened(NamedTuple):
    """A formula as fitted without its outliers, and their share of its squared error."""

    program: Program
    is_outlier: Bools
    share_of_error: float


def screened(program: Program, data: FormulaData) -> Screened:
    """Refit without the outliers, which shows the lesser ones, until no more turn up."""
    rows = data.first(_ROWS_REFITTED)
    left_out = np.zeros(len(rows.y), np.bool_)
    if _FEWEST_ROWS < len(rows.y) <= _FEW_ROWS:
        misses = np.abs(rows.residuals(program)[ABSOLUTE])
        left_out[np.argsort(-misses)[: int(_MOST_OUTLIERS * len(misses))]] = True
        program = rows.only(~left_out).refitted(
            program, ABSOLUTE, rows.adjustable(program, rows.blocks)
        )
    for _ in range(_MOST_REFITS):
        found, noise = _outliers(program, rows)
        if np.array_equal(found.is_outlier, left_out):
            break
        left_out = found.is_outlier
        program = rows.only(~left_out).refitted(program, noise)
    return found if rows is data else _outliers(found.program, data)[0]


def _outliers(program: Program, data: FormulaData) -> tuple[Screened, int]:
    """Also the kind of noise that suits the other rows."""
    n_rows = len(data.y)
    spare = n_rows - int(program.is_constant.sum())
    none = Screened(program, np.zeros(n_rows, np.bool_), 0.0)
    misses = np.abs(data.residuals(program)) * np.sqrt(data.weights)
    if spare < _FEWEST_ROWS or not np.isfinite(misses).all():
        return none, ABSOLUTE
    misses = np.maximum(misses / np.array(data.spreads)[:, None], EXACT)
    limit = -special.stdtrit(_EFFICIENCY * spare, _FALSE_ALARMS / n_rows) * math.sqrt(
        n_rows / spare
    )
    scales = np.median(misses, axis=1) / MEDIAN_DEVIATION
    losses = np.minimum(misses / scales[:, None], limit) ** 2 / 2
    noise = int(np.argmax(data.baselines - n_rows * np.log(scales) - losses.sum(axis=1)))
    sizes = misses[noise]
    is_far = sizes > limit * scales[noise]
    # Where the other rows are all alike, as with rare events, the far ones are the data.
    if not (0 < is_far.sum() <= _MOST_OUTLIERS * n_rows and np.ptp(data.y[~is_far]) > 0):
        return none, noise
    is_far[is_far] = sizes[is_far] > limit * _typical_nearby(sizes, is_far, data, program.inputs)
    squares = (sizes / sizes.max()) ** 2
    return Screened(program, is_far, float(squares[is_far].sum() / squares.sum())), noise


def _typical_nearby(sizes: Floats, chosen: Bools, data: FormulaData, inputs: list[int]) -> Floats:
    """For each chosen row, the median size among its neighbours in these inputs."""
    columns = inputs or list(range(data.X.shape[1]))
    known = data.X[:_ROWS_REFITTED, columns]
    levels = np.sort(known, axis=0).T

    def ranks(X: Floats) -> Floats:
        return np.array(list(map(np.searchsorted, levels, X.T)), float).T

    nearest = KDTree(ranks(known)).query(ranks(data.X[chosen][:, columns]), 1 + _NEIGHBOURS)[1]
    return np.asarray(np.median(sizes[nearest[:, 1:]], axis=1))
