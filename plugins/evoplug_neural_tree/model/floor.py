"""Keeps the distribution of a target that was never negative above zero."""

from dataclasses import dataclass

import numpy as np

from evoplug.numerics.arrays import Bools, Floats

_LARGEST_LEAK = 1e-3  # So that even a 99% interval from a few rows stays positive.
# The model overrules the floor where it puts so much of a row's distribution below zero:
SURE_INSIDE = 0.999
SURE_OUTSIDE = 0.9  # Outside the training range, the data never showed the target positive.
NOISY = 0.3  # An error so large, on a target with zeros, is of counts or claims and not of a law.


@dataclass(frozen=True)
class Floor:
    """`zero` is the target's 0 in scaled units. At most the share `leak` may lie below it.

    If the target is ever exactly 0, `leak` is 1, and what lies below stands for those zeros.
    """

    zero: float
    leak: float

    @classmethod
    def of(cls, targets: Floats, zero: float) -> "Floor | None":
        """For `targets` in the user's units. The leak is the chance that the next is the lowest."""
        if (lowest := targets.min()) < 0:
            return None
        return cls(zero, 1.0 if lowest == 0 else min(1 / (len(targets) + 1), _LARGEST_LEAK))

    def holds(self, below: Floats, is_outside: Bools, error: float) -> Bools:
        """`below` is, here and in the other methods, the share that would lie below zero.

        `error` is the model's on its training rows.
        """
        if self.leak == 1 and error > NOISY:
            return np.ones(len(below), np.bool_)
        return below < np.where(is_outside, SURE_OUTSIDE, SURE_INSIDE)

    def levels(self, levels: Floats, below: Floats) -> Floats:
        """The levels of the uncut distribution that are `levels` of the one cut at zero."""
        return np.asarray(1 - (1 - levels) * (1 - below) / (1 - self.leak)).clip(min=below)

    def log_factors(self, targets: Floats, below: Floats) -> Floats:
        """What the cut adds to the log densities."""
        cut = below > self.leak
        above = (1 - self.leak) / (1 - below[cut])
        logs = np.zeros(len(targets))
        logs[cut] = np.log(np.where(targets[cut] > self.zero, above, self.leak / below[cut]))
        return logs
