"""The scale on which trees fit a target: its own, or that of its logarithm."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from evoplug.numerics.arrays import Floats

LARGEST_EXPONENT = 300.0  # The result's square is still finite.
_LOG_STRAY_SHARE = math.log(1e-9)  # Too little to show in any integral of the density.


@dataclass(frozen=True)
class Link:
    """Leaves the target as it is."""

    def apply(self, targets: Floats) -> Floats:
        return targets

    def invert(self, outputs: Floats) -> Floats:
        return outputs

    def log_density(self, targets: Floats, of_outputs: Callable[[Floats], Floats]) -> Floats:
        """The targets' log densities, given those on the trees' scale."""
        return of_outputs(targets)


IDENTITY = Link()


@dataclass(frozen=True)
class LogLink(Link):
    """``target = origin + exp(level + gain * output)``."""

    origin: float
    level: float
    gain: float

    @classmethod
    def standardising(cls, targets: Floats, weights: Floats, origin: float) -> "LogLink":
        """Gives the outputs a mean of 0 and a variance of 1."""
        logs = np.log(targets - origin)
        level = float(np.average(logs, weights=weights))
        return cls(origin, level, math.sqrt(np.average((logs - level) ** 2, weights=weights)))

    def apply(self, targets: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            return np.asarray((np.log((targets - self.origin).clip(0)) - self.level) / self.gain)

    def invert(self, outputs: Floats) -> Floats:
        exponents = (self.level + self.gain * outputs).clip(max=LARGEST_EXPONENT)
        return np.asarray(self.origin + np.exp(exponents))

    def log_density(self, targets: Floats, of_outputs: Callable[[Floats], Floats]) -> Floats:
        """A target at or below the origin gets a sliver of Cauchy's density, and not none."""
        is_above = targets > self.origin
        outputs = np.where(is_above, self.apply(targets), 0.0)
        logs = of_outputs(outputs) - self.level - self.gain * outputs - math.log(self.gain)
        stray = _LOG_STRAY_SHARE - math.log(math.pi) - 2 * np.log(np.hypot(1, targets))
        return np.where(is_above, logs, stray)
