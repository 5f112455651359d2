"""Finds a cell so far from the rest of its column that no tail of a distribution explains it."""

import math
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evoplug.numerics.arrays import Bools, Floats

_FEWEST_ROWS = 10  # With fewer, a large lead arises by chance.
_TAIL_VALUES = 30  # The farthest distinct values, from which the tail's weight is estimated.
_FEWEST_TAIL_VALUES = 5
_LIGHTEST_TAIL = 0.5  # Any column is allowed a power-law tail that just has no finite variance.
_CHANCE = 1e-3  # That the farthest value of such a tail is taken for an error.
_LARGEST_LEAD = 1e4  # From about here, one scale cannot serve both the cell and the others.


def find_gross_errors(
    values: NDArray[Any], weights: Floats, fragile: Bools, names: Sequence[object]
) -> list[tuple[int, int]]:
    """The row and column of each, with a warning that names it.

    A cell's lead is its distance from the column's median, over that of the next farthest cell.
    Several far cells that resemble each other have no lead, and are data. In a column that is not
    `fragile`, a far cell gets a component of its own and does no harm, unless its lead is vast.
    """
    cells = []
    for column, name in enumerate(names):
        rows = np.flatnonzero((weights > 0) & ~np.isnan(values[:, column]))
        while len(rows) >= _FEWEST_ROWS:
            observed = values[rows, column].astype(np.float64, copy=False)
            distances = abs(observed - np.median(observed))
            if not _leads_too_far(distances, fragile[column]):
                break
            row = int(rows[distances.argmax()])
            cells.append((row, column))
            rows = rows[rows != row]
            warnings.warn(
                f"Column {name!r} holds {values[row, column]:g} in row {row}, alone and beyond any "
                f"tail that its other values could have. That cell counts as missing. If it is "
                f"real, fit the column's logarithm.",
                stacklevel=4,
            )
    return cells


def _leads_too_far(distances: Floats, is_fragile: bool) -> bool:
    second, first = np.partition(distances, -2)[-2:]
    if second == 0 or (lead := math.log(first) - math.log(second)) < _allowed(_LIGHTEST_TAIL):
        return False
    tail = np.unique(distances[(distances > 0) & (distances < first)])[::-1][:_TAIL_VALUES]
    if len(tail) < _FEWEST_TAIL_VALUES:
        return lead > math.log(_LARGEST_LEAD)
    # Under a power law, the log ratio of neighbours times their rank has the tail's weight as its
    # mean. The median keeps a second gross error from passing for a heavy tail.
    spacings = -np.diff(np.log(tail)) * np.arange(2, len(tail) + 1)
    tail_weight = float(np.median(spacings)) / math.log(2)
    return lead > max(_allowed(tail_weight), 0.0 if is_fragile else math.log(_LARGEST_LEAD))


def _allowed(tail_weight: float) -> float:
    """The log of the lead that a power-law tail exceeds with `_CHANCE`. It is exponential."""
    return -math.log(_CHANCE) * tail_weight
