"""Finds cells so far from the rest of their column that no tail of a distribution explains them."""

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
_LARGEST_GROUP_LEAD = 1e5  # A group is better evidence than one cell, so is kept up to the limit.
_GROUP_SHARE = 0.01  # Of the rows. More far cells than this are a regime, and not accidents.


def find_gross_errors(
    values: NDArray[Any], weights: Floats, fragile: Bools, names: Sequence[object]
) -> list[tuple[int, int]]:
    """The row and column of each, with a warning for each column that has any.

    A cell's lead is its distance from the column's median, over that of the next farthest cell.
    Far cells that resemble each other are data, unless they are few and their joint lead is vast.
    So is a lone one in a column that is not `fragile`, where it gets a component and does no harm.
    """
    cells = []
    for column, name in enumerate(names):
        rows = np.flatnonzero((weights > 0) & ~np.isnan(values[:, column]))
        errors: list[int] = []
        while len(rows) >= _FEWEST_ROWS:
            observed = values[rows, column].astype(np.float64, copy=False)
            distances = abs(observed - np.median(observed))
            count = _far_group(distances) or int(_leads_too_far(distances, fragile[column]))
            if not count:
                break
            farthest = distances.argsort()[-count:]
            errors += rows[farthest].tolist()
            rows = np.delete(rows, farthest)
        if errors:
            _warn(name, values[:, column], sorted(errors))
        cells += [(row, column) for row in sorted(errors)]
    return cells


def _warn(name: object, column: NDArray[Any], rows: list[int]) -> None:
    others = f", and values like it in {len(rows) - 1} more" if len(rows) > 1 else ""
    warnings.warn(
        f"Column {name!r} holds {column[rows[0]]:g} in row {rows[0]}{others}. That is beyond any "
        f"tail that the column's other values could have, so it counts as missing. If it is real, "
        f"fit the column's logarithm.",
        stacklevel=5,
    )


def _far_group(distances: Floats) -> int:
    """How many of the farthest cells have a vast lead together, or 0."""
    most = max(2, int(_GROUP_SHARE * len(distances)))
    farthest = np.sort(np.partition(distances, -most - 1)[-most - 1 :])[::-1]
    leads = (farthest[1:] > 0) & (farthest[:-1] / _LARGEST_GROUP_LEAD > farthest[1:])
    return int(leads.argmax()) + 1 if leads.any() else 0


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
