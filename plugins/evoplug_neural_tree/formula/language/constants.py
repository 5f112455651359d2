"""The simple values to which a constant may be snapped."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from evoplug.numerics.arrays import Floats

_LARGEST = 64  # Numerator or denominator.
_COSTLIEST = 10.2
_PI_COSTS = {0: 0.0, 1: 2.0, -1: 1.5, 2: 3.5, -2: 3.5}
_ROOT_COST = 3.0


class Simple(NamedTuple):
    """``numerator / denominator * pi**pi_power``, or the square root of that."""

    numerator: int
    denominator: int
    pi_power: int = 0
    is_root: bool = False

    @property
    def value(self) -> float:
        value = self.numerator / self.denominator * math.pi**self.pi_power
        return math.sqrt(value) if self.is_root else value

    @property
    def cost(self) -> float:
        """About minus the log of the chance that a law's constant is this one."""
        whole_numbers = _cost_of(self.numerator) + _cost_of(self.denominator)
        return 0.7 + whole_numbers + _PI_COSTS[self.pi_power] + _ROOT_COST * self.is_root


def _cost_of(number: int) -> float:
    """Factors of 2 come cheap, since laws are full of them."""
    power_of_two = number & -number
    return 1.3 * math.log(power_of_two) + 2.2 * math.log(number // power_of_two)


@cache
def _table() -> tuple[list[Simple], Floats, Floats]:
    simple = [
        Simple(top, bottom, pi_power, is_root)
        for top in range(1, _LARGEST + 1)
        for bottom in range(1, _LARGEST + 1)
        if math.gcd(top, bottom) == 1 and _cost_of(top) + _cost_of(bottom) < _COSTLIEST
        for pi_power in _PI_COSTS
        for is_root in (False, True)
        if not is_root or (top * bottom <= 3 and abs(pi_power) < 2)
    ]
    simple = sorted([one for one in simple if one.cost < _COSTLIEST], key=lambda one: one.cost)
    return simple, np.array([s.value for s in simple]), np.array([s.cost for s in simple])


def likeliest_simple(value: float, standard_error: float) -> tuple[Simple, float]:
    """The best simple size for an estimate, and its cost plus half its squared deviation."""
    simple, values, costs = _table()
    totals = costs + 0.5 * np.minimum(np.abs(values - abs(value)) / standard_error, 1e6) ** 2
    best = int(totals.argmin())
    return simple[best], float(totals[best])


def simple_form(value: float) -> Simple | None:
    """The simple value that is this size but for rounding, if there is one."""
    size = abs(value)
    if size % 1 == 0 and size < 1e9:
        return Simple(int(size), 1)
    simple, total = likeliest_simple(size, 1e-13 * size)
    return simple if total < 2 * _COSTLIEST else None
