"""Which rows to hold out together."""

import numpy as np

from evoplug_mixture.mixture import Floats, Ints
from evoplug_mixture.table import Table

N_FOLDS = 5
_SHORTEST_SERIES = 60
_NEARBY_LAGS = range(8, 16)


def assign_folds(table: Table, blocked: bool, rng: np.random.Generator) -> Ints:
    """Each row's fold: a contiguous block of the original order, or a random share."""
    ranks = table.positions.argsort().argsort() if blocked else rng.permutation(len(table))
    return ranks * min(N_FOLDS, len(table)) // len(table)


def is_series(table: Table) -> bool:
    """Whether a row resembles the next more than it does those a dozen places on.

    Rows that are merely grouped or sorted resemble both alike, once a sorted column is set aside.
    """
    if len(table) < _SHORTEST_SERIES:
        return False
    values = table.values[table.positions.argsort()[:20_000]]
    ratios = []
    for column in values.T:
        present = column[~np.isnan(column)]
        steps = np.diff(present)
        if len(present) >= _SHORTEST_SERIES and min((steps > 0).mean(), (steps < 0).mean()) > 0.05:
            nearby = np.mean([_mean_step(present, lag) for lag in _NEARBY_LAGS])
            ratios.append(_mean_step(present, 1) / nearby)
    return bool(ratios) and bool(np.median(ratios) < 0.7)


def _mean_step(column: Floats, lag: int) -> float:
    return float(np.abs(column[lag:] - column[:-lag]).mean())
