"""Rules that keep or reject a proposal.

`delta` is the children's score less their parents', and `log_ratio` is
``log q(parents | children) - log q(children | parents)``.
"""

import math
import sys
from dataclasses import dataclass

import numpy as np

from evoplug.errors import require_between, require_positive


@dataclass(frozen=True)
class Metropolis:
    """Accept with probability ``min(1, exp(delta / temperature + log_ratio))``. NaN rejects.

    Zhang and Cho (2001, eq. 19) assume symmetric proposals; ``hastings=False`` gives their rule.

    Examples
    --------
    >>> step = ep.Step("disjoint", ["vector.nudge"], Metropolis(temperature=0.1), "in_place")
    """

    hastings: bool = True
    temperature: float = 1.0

    def __post_init__(self) -> None:
        require_positive("temperature", self.temperature)

    @property
    def exact(self) -> bool:
        return bool(self.hastings and self.temperature == 1)

    def __call__(self, delta: float, log_ratio: float, rng: np.random.Generator) -> bool:
        log_odds = delta / self.temperature + (log_ratio if self.hastings else 0.0)
        draw = rng.random()  # Always, so that rounding at a tie cannot shift all later draws.
        return log_odds >= 0 or draw < math.exp(log_odds)

    def bar(self, log_ratio: float, rng: np.random.Generator) -> float:
        log_draw = math.log(rng.random() or sys.float_info.min)
        return self.temperature * (log_draw - (log_ratio if self.hastings else 0.0))


@dataclass(frozen=True)
class Greedy:
    """Accept whatever is no worse. Ties pass, so that a search can drift across a plateau.

    Examples
    --------
    >>> Greedy()(-0.1, 0.0, np.random.default_rng(0))
    False
    """

    def __call__(self, delta: float, log_ratio: float, rng: np.random.Generator) -> bool:
        return delta >= 0

    def bar(self, log_ratio: float, rng: np.random.Generator) -> float:
        return 0.0


@dataclass(frozen=True)
class Always:
    """Accept everything, and leave selection to survival.

    Examples
    --------
    >>> Always()(-5.0, 0.0, np.random.default_rng(0))
    True
    """

    def __call__(self, delta: float, log_ratio: float, rng: np.random.Generator) -> bool:
        return True


@dataclass(frozen=True)
class Annealing:
    """Metropolis with no Hastings term, at a temperature that falls with each generation.

    It is `start` in generation 1, is then multiplied by `cooling`, and never drops below `floor`.

    Examples
    --------
    >>> Annealing(start=8, cooling=0.5).at(3).temperature
    2.0
    """

    start: float = 1.0
    cooling: float = 0.99
    floor: float = 0.0

    def __post_init__(self) -> None:
        require_positive("start", self.start)
        require_between("cooling", self.cooling, 0, 1)
        require_between("floor", self.floor, 0, self.start)

    def at(self, generation: int) -> Metropolis:
        cooled = self.start * self.cooling ** (generation - 1)
        return Metropolis(hastings=False, temperature=max(cooled, self.floor, sys.float_info.min))

    def __call__(self, delta: float, log_ratio: float, rng: np.random.Generator) -> bool:
        return self.at(1)(delta, log_ratio, rng)
