"""Which of a table's rows are separate observations, and whether they form a series."""

from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evoplug.numerics.arrays import Floats, Indices

_CELLS_PER_ROW = 10
_MOST_COPIES = 20_000
_PIECES = 20
_SHORTEST_SERIES = 60
_ROWS_EXAMINED = 20_000
_MOST_LABELS = 10  # A sorted column with so few values marks groups or regimes.
_NEARBY_LAGS = range(8, 16)
_RESEMBLANCE = 0.6  # In a series, a step to the next row is under this share of one to those.


def observations(X: NDArray[Any], weights: Floats) -> tuple[Indices, Floats]:
    """Where each distinct row first stands, in sorted order, and how many rows it counts as.

    Repeats add up their weights, which are then scaled to count effective rows. So neither order,
    repetition nor the weights' unit changes the result, and an ordinary row is never on both sides
    of a split. Rows that fill a grid, as small counts do, keep their repeats, which there are the
    data; if they have none, weights are counts. Rows with no weight or no value are left out.
    """
    usable = np.flatnonzero((weights > 0) & ~np.isnan(X).all(axis=1))
    positions, totals = _distinct_rows(X, usable, weights)
    if len(positions) < 2:
        return positions, np.ones(len(positions))
    if _fills_a_grid(X, positions):
        positions, totals = _counted_rows(X, usable, weights, len(positions) == len(usable))
    return _as_counts(positions, totals)


def _distinct_rows(X: NDArray[Any], usable: Indices, weights: Floats) -> tuple[Indices, Floats]:
    first_column = np.sort(X[usable, 0])
    if (first_column[1:] > first_column[:-1]).all():  # Then the other columns need no sorting.
        order = usable[np.argsort(X[usable, 0])]
        return order, weights[order]
    order = np.lexsort(X.T[::-1])
    order = order[np.isin(order, usable)]
    opens = np.arange(len(order)) == 0
    for column in X.T:
        ranked = column[order]
        opens[1:] |= (ranked[1:] != ranked[:-1]) & ~(np.isnan(ranked[1:]) & np.isnan(ranked[:-1]))
    return order[opens], np.add.reduceat(weights[order], np.flatnonzero(opens))


def _as_counts(positions: Indices, weights: Floats) -> tuple[Indices, Floats]:
    """Scale weights to about 1 for an ordinary row, and cut a very heavy row into pieces.

    A row that holds much of the weight would otherwise make the rest look like no data at all,
    and would sit in a single fold.
    """
    weights = weights / weights.max()
    ordinary = np.minimum(weights, max(np.quantile(weights, 0.95, method="lower"), 1e-6))
    weights *= ordinary.sum() / (ordinary**2).sum()
    pieces = np.where(weights >= _PIECES, _PIECES, 1)
    return positions.repeat(pieces), (weights / pieces).repeat(pieces)


def _fills_a_grid(X: NDArray[Any], distinct: Indices) -> bool:
    """Whether the rows take so few values that fresh ones would mostly repeat them."""
    cells = 1.0
    for column in X.T:
        levels = np.unique(column[distinct])
        if len(levels := levels[~np.isnan(levels)]) > 1:
            cells *= 1 + float(np.ptp(levels)) / float(np.diff(levels).min())
        if cells > _CELLS_PER_ROW * len(distinct):
            return False
    return True


def _counted_rows(
    X: NDArray[Any], usable: Indices, weights: Floats, is_histogram: bool
) -> tuple[Indices, Floats]:
    """The rows, sorted. In a histogram each comes as often as its weight, up to a limit."""
    order = usable[np.lexsort(X[usable].T[::-1])]
    if not is_histogram:
        return order, weights[order]
    copies = np.ceil(weights[order] * min(1, _MOST_COPIES / weights.sum())).astype(np.intp)
    return order.repeat(copies), (weights[order] / copies).repeat(copies)


def is_series(values: NDArray[Any], positions: Indices) -> bool:
    """Whether a row resembles the next more than it does those a dozen places on.

    `positions` are as `observations` gives them, and `values` has the rows in that order.
    Rows that are merely grouped resemble both alike. Rows sorted by a column do not count, since
    a block would then hold out a whole range of that column.
    """
    if (np.diff(positions) >= 0).all():  # Sorted by every column, as a nested sweep is.
        return False
    ratios = []
    places = np.full(positions.max() + 1, -1)
    places[positions] = np.arange(len(positions))  # Any copy of a repeated row will do.
    in_order = places[places >= 0][:_ROWS_EXAMINED]
    for unordered in values.T:
        column = unordered[in_order]
        present = column[~np.isnan(column)]
        steps = np.diff(present)
        if len(present) < _SHORTEST_SERIES or not steps.any():
            continue
        if (steps >= 0).all() or (steps <= 0).all():
            if np.count_nonzero(steps) > _MOST_LABELS:
                return False
            continue
        if nearby := fmean(_typical_step(present, lag) for lag in _NEARBY_LAGS):
            ratios.append(_typical_step(present, 1) / nearby)
        if 2 * sum(ratio >= _RESEMBLANCE for ratio in ratios) > values.shape[1]:
            return False  # The remaining columns could not bring the median down.
    return bool(ratios) and bool(np.median(ratios) < _RESEMBLANCE)


def _typical_step(column: Floats, lag: int) -> float:
    """The mean of the smaller steps, which leaves out the jumps between groups."""
    steps = np.abs(column[lag:] - column[:-lag])
    count = 3 * len(steps) // 4
    steps.partition(count)
    return float(steps[:count].sum()) / count
