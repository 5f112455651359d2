"""Which rows to hold out together."""

import numpy as np

from evoplug_mixture.mixture import Floats, Ints
from evoplug_mixture.table import Table

N_FOLDS = 5
_SHORTEST_SERIES = 60
_ROWS_EXAMINED = 20_000
_MOST_LABELS = 10  # A sorted column with so few values marks groups or regimes.
_NEARBY_LAGS = range(8, 16)


def assign_folds(table: Table, blocked: bool, rng: np.random.Generator) -> Ints:
    """Each row's fold: a contiguous block of the original order, or a random share."""
    ranks = table.positions.argsort().argsort() if blocked else rng.permutation(len(table))
    return ranks * min(N_FOLDS, len(table)) // len(table)


def is_series(table: Table) -> bool:
    """Whether a row resembles the next more than it does those a dozen places on.

    Rows that are merely grouped resemble both alike. Rows sorted by a column do not count, since
    a block would then hold out a whole range of that column.
    """
    if (np.diff(table.positions) >= 0).all():  # Sorted by every column, as a nested sweep is.
        return False
    ratios = []
    _, in_order = np.unique(table.positions, return_index=True)
    for column in table.values[in_order[:_ROWS_EXAMINED]].T:
        present = column[~np.isnan(column)]
        steps = np.diff(present)
        if len(present) < _SHORTEST_SERIES or not steps.any():
            continue
        if (steps >= 0).all() or (steps <= 0).all():
            if np.count_nonzero(steps) > _MOST_LABELS:
                return False
            continue
        if nearby := np.mean([_typical_step(present, lag) for lag in _NEARBY_LAGS]):
            ratios.append(_typical_step(present, 1) / nearby)
    return bool(ratios) and bool(np.median(ratios) < 0.6)


def _typical_step(column: Floats, lag: int) -> float:
    """The mean of the smaller steps, which leaves out the jumps between groups."""
    steps = np.sort(np.abs(column[lag:] - column[:-lag]))
    return float(steps[: 3 * len(steps) // 4].mean())
