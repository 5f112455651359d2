"""Finds wild targets, such as a logger's spikes, which a search would otherwise chase.

A robust loss cannot do this: to a young tree, a rare but real event looks just as wild.
"""

import numpy as np
from numpy.typing import NDArray

from evoplug.numerics.arrays import Floats

_FAR = 4.5  # Robust standard deviations of the residual from a line.
_NEIGHBOURS = 10
_APART = 2.5  # Times the span of the neighbours' residuals.
_MOST_WILD = 0.06
_FEWEST_ROWS = 30
_ROWS_CONSULTED = 5000


def wild_rows(X: Floats, y: Floats) -> NDArray[np.bool_]:
    """Rows far from a robust line, and far from what their nearest neighbours do about it.

    None is wild if many would be, or if most targets are one value: such tails are the data.
    """
    wild = np.zeros(len(y), np.bool_)
    some = slice(None, None, 1 + len(y) // _ROWS_CONSULTED)
    if len(y) < max(_FEWEST_ROWS, 3 * X.shape[1]) or np.mean(y == np.median(y)) > 0.3:
        return wild
    level, slopes = _robust_line(X[some], y[some])
    residuals = y - level - np.einsum("ij,j->i", X, slopes)
    spread = max(_spread(residuals), 1e-3 * _spread(y - np.median(y)))
    suspects = np.flatnonzero(np.abs(residuals) > _FAR * spread)
    others = X[some]
    known = residuals[some]
    lengths = (others**2).sum(axis=1)
    for rows in np.array_split(suspects, 1 + len(suspects) // 200):
        distances = lengths - 2 * X[rows] @ others.T
        nearest = distances.argpartition(_NEIGHBOURS, axis=1)[:, : _NEIGHBOURS + 1]
        # The row itself is likely among them, and so may be another wild one.
        low, middle, high = np.sort(known[nearest], axis=1)[:, [1, _NEIGHBOURS // 2, -2]].T
        allowed = np.maximum(_APART * (high - low), _FAR * spread)
        wild[rows] = np.abs(residuals[rows] - middle) > allowed
    return wild if wild.mean() <= _MOST_WILD else np.zeros_like(wild)


def _robust_line(X: Floats, y: Floats) -> tuple[float, Floats]:
    """Reweighted least squares under Cauchy's loss."""
    design = np.column_stack([np.ones(len(y)), X])
    residuals = y - np.median(y)
    for _ in range(8):
        weighted = design.T / (
            1 + (residuals / (2.5 * _spread(residuals) + 1e-300)).clip(-1e9, 1e9) ** 2
        )
        line = np.linalg.lstsq(weighted @ design, weighted @ y)[0]
        residuals = y - design @ line
    return float(line[0]), line[1:]


def _spread(residuals: Floats) -> float:
    return float(np.median(np.abs(residuals))) / 0.6745
