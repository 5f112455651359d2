"""The linear map between a user's units and the range in which sigmoid trees work."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evoplug.estimators import is_constant
from evoplug_neural_tree.tree import Floats


@dataclass(frozen=True, eq=False)
class RangeScaling:
    """``scaled = 0.5 + (value - centre) / unit``, which puts each column in [0.01, 0.99].

    A constant column has a `unit` of 0, and maps to 0.5 whatever it later holds.
    """

    centre: Floats
    unit: Floats

    @classmethod
    def fit(cls, values: NDArray[np.floating[Any]]) -> "RangeScaling":
        low, high = (np.asarray(end(axis=0), np.float64) for end in (values.min, values.max))
        # Stretching rounding error to the full range would make an input out of nothing.
        unit = np.where(is_constant(low, high, values.dtype), 0.0, (high - low) / 0.98)
        return cls(high / 2 + low / 2, unit)

    def apply(self, values: NDArray[Any]) -> Floats:
        scaled: Floats = np.subtract(values, self.centre, dtype=np.float64)
        scaled /= np.where(self.unit > 0, self.unit, np.inf)
        scaled += 0.5
        return scaled

    def invert(self, scaled: Floats) -> Floats:
        return self.centre + (scaled - 0.5) * self.unit
