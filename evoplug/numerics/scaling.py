"""The linear map between a user's units and those in which trees work."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from evoplug.numerics.arrays import Floats

Table = NDArray[np.floating[Any]]


@dataclass(frozen=True, eq=False)
class Scaling:
    """``scaled = middle + (value - centre) / unit`` for each column.

    A constant column has a `unit` of 0, and maps to `middle` whatever it later holds.
    """

    centre: Floats
    unit: Floats
    middle: float

    @classmethod
    def to_range(cls, values: Table) -> "Scaling":
        """Puts each column in [0.01, 0.99], where sigmoids can reach it."""
        centre, width = _extent(values)
        return cls(centre, width / 0.98, 0.5)

    @classmethod
    def to_standard(cls, values: Table, weights: Floats) -> "Scaling":
        """Gives each column a mean of 0 and a variance of 1."""
        centre, width = _extent(values)
        means = np.empty_like(centre)
        spreads = np.empty_like(centre)
        for column in range(len(centre)):
            # Within [-1/2, 1/2] first, so that squares neither overflow nor lose the detail.
            bounded = (values[:, column] - centre[column]) / (width[column] or np.inf)
            means[column] = np.average(bounded, weights=weights)
            spreads[column] = np.average((bounded - means[column]) ** 2, weights=weights) ** 0.5
        return cls(centre + means * width, spreads * width, 0.0)

    def or_else(self, other: "Scaling") -> "Scaling":
        """This scaling, but the other's for columns that were constant."""
        pairs = (self.centre, other.centre), (self.unit, other.unit)
        centre, unit = (np.where(self.unit > 0, *pair) for pair in pairs)
        return Scaling(centre, unit, self.middle)

    @property
    def gain(self) -> Floats:
        return 1 / np.where(self.unit > 0, self.unit, np.inf)

    def apply(self, values: NDArray[Any], order: Literal["C", "F"] = "C") -> Floats:
        """NumPy is far faster on a narrow table in the `order` "F"."""
        scaled: Floats = np.subtract(values, self.centre, dtype=np.float64, order=order)
        scaled /= np.where(self.unit > 0, self.unit, np.inf)
        if self.middle:
            scaled += self.middle
        return scaled

    def invert(self, scaled: Floats) -> Floats:
        return self.centre + (scaled - self.middle) * self.unit


def is_constant(low: NDArray[Any], high: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[np.bool_]:
    """Whether columns from `low` to `high` vary by no more than the rounding of `dtype`."""
    rounding = max(4 * np.finfo(dtype).eps, 1e-13) * np.abs(high / 2 + low / 2)
    return np.asarray(high - low <= rounding)


def _extent(values: Table) -> tuple[Floats, Floats]:
    low, high = (np.asarray(end(axis=0), np.float64) for end in (values.min, values.max))
    # Stretching rounding error to the full range would make an input out of nothing.
    return high / 2 + low / 2, np.where(is_constant(low, high, values.dtype), 0.0, high - low)
