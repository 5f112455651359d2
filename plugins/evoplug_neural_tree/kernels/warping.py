"""Near-logarithms of skewed inputs, which trees read as further columns.

Such an input's detail is crowded at one end, where units over the plain value cannot resolve it.
"""

import math
from dataclasses import dataclass

import numpy as np

from evoplug.jit import helper, kernel
from evoplug.numerics.arrays import Floats

SOURCE, GAIN, SHIFT, HEIGHT, LEVEL = range(5)

_SKEWED = 0.5
_FEWEST_VALUES = 5
_WIDTHS = np.geomspace(1, 0.003, 16)  # Of the near-linear part, against the input's range.
_ROWS_EXAMINED = 5000


@dataclass(frozen=True, eq=False)
class Warps:
    """Each row of `table` adds the column ``level + height * asinh(shift + gain * source)``."""

    table: Floats

    @classmethod
    def none(cls) -> "Warps":
        return cls(np.empty((0, 5)))

    @classmethod
    def fit(cls, X: Floats) -> "Warps":
        """For each input with a long upper tail, the mildest warp that leaves no skew."""
        table = []
        for source, column in enumerate(X[:: 1 + len(X) // _ROWS_EXAMINED].T):
            if len(np.unique(column)) < _FEWEST_VALUES or _skewness(column) < _SKEWED:
                continue
            for gain in 1 / (_WIDTHS * np.ptp(column)):
                shift = 1 - gain * column.min()
                if _skewness(warped := np.arcsinh(shift + gain * column)) < 0:
                    break
            table.append((source, gain, shift, 1 / warped.std(), -warped.mean() / warped.std()))
        return cls(np.array(table).reshape(-1, 5))

    @property
    def sources(self) -> list[int]:
        return list(map(int, self.table[:, SOURCE]))

    def appended(self, X: Floats) -> Floats:
        if not len(self.table):
            return X
        wider = np.empty((len(X), X.shape[1] + len(self.table)))
        wider[:, : X.shape[1]] = X
        _warp_rows(wider, self.table)
        return wider


@kernel
def _warp_rows(rows: Floats, warps: Floats) -> None:
    for row in range(len(rows)):
        warp_row(rows, row, rows.shape[1] - len(warps), warps)


@helper
def warp_row(rows: Floats, row: int, first: int, warps: Floats) -> None:
    """Fill in one row's warped columns, from `first` on."""
    for place in range(len(warps)):
        net = warps[place, SHIFT] + warps[place, GAIN] * rows[row, int(warps[place, SOURCE])]
        rows[row, first + place] = warps[place, LEVEL] + warps[place, HEIGHT] * math.asinh(net)


def _skewness(values: Floats) -> float:
    return float(np.mean((values - values.mean()) ** 3) / values.std() ** 3)
