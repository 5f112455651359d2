"""The scale on which a series' swings are of one size: its values, root or logarithm."""

from dataclasses import dataclass

import numpy as np
from scipy.special import boxcox, inv_boxcox

from evoplug.numerics.arrays import Floats

NAMES = {1.0: "values", 0.5: "square root", 0.0: "logarithm"}
_KNEE = 0.1  # Of the least training value.


@dataclass(frozen=True)
class Transform:
    """Box and Cox's `power` of values in this `unit`. It is straight below `knee`, so takes any.

    A series that `has_floor` is not forecast below zero, until it has been seen there.
    """

    power: float
    unit: float
    knee: float
    has_floor: bool

    @classmethod
    def options(cls, y: Floats) -> list["Transform"]:
        """Those that suit these values, the plain one first."""
        y = y[~np.isnan(y)]
        unit = float(np.abs(y).max()) or 1.0
        least = float(y.min())
        plain = cls(1.0, unit, 0.0, bool(least == 0 and (y == 0).sum() > 1))
        if not least / unit > 0 or least == unit:
            return [plain]
        return [plain, *(cls(power, unit, _KNEE * least / unit, True) for power in (0.5, 0.0))]

    def forward(self, y: Floats) -> Floats:
        x = y / self.unit
        if self.power == 1:
            return x
        curved = np.maximum(x, self.knee)
        return np.asarray(boxcox(curved, self.power) + (x - curved) * self._slope)

    def backward(self, z: Floats) -> Floats:
        if self.power == 1:
            return self.unit * z
        curved = np.maximum(z, boxcox(self.knee, self.power))
        with np.errstate(over="ignore"):
            x = inv_boxcox(curved, self.power) + (z - curved) / self._slope
            return np.asarray(self.unit * x)

    def log_slope(self, y: Floats) -> float:
        """The mean, by which errors on different scales can be compared."""
        return (
            0.0 if self.power == 1 else (self.power - 1) * float(np.nanmean(np.log(y / self.unit)))
        )

    @property
    def _slope(self) -> float:
        return float(self.knee ** (self.power - 1))
