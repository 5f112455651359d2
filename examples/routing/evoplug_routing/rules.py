"""An acceptance rule and a scheduler. Neither sees a genome, so both suit any problem."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

import evoplug as ep
from evoplug.errors import require_between

Gains = tuple[float, ...]


@dataclass(frozen=True)
class Threshold:
    """Accept any loss up to `slack`, which is multiplied by `decay` in each generation."""

    slack: float = 0.1
    decay: float = 0.999

    def __post_init__(self) -> None:
        require_between("slack", self.slack, 0, 1e100)
        require_between("decay", self.decay, 0, 1)

    def at(self, generation: int) -> "Threshold":
        return replace(self, slack=self.slack * self.decay ** (generation - 1))

    def __call__(self, delta: float, log_ratio: float, rng: np.random.Generator) -> bool:
        return delta >= -self.slack


@dataclass(frozen=True)
class EpsilonGreedy:
    """Spread `epsilon` of the uses evenly, and give the rest to the best recent gain.

    The state is a running mean of each operator's gain, over about `memory` uses.
    """

    epsilon: float = 0.5
    memory: float = 100

    def __post_init__(self) -> None:
        require_between("epsilon", self.epsilon, 0, 1)
        require_between("memory", self.memory, 1, 1e9)

    def init(self, names: Sequence[str]) -> Gains:
        return (0.0,) * len(names)

    def rates(self, state: Gains) -> list[float]:
        best = max(state)
        prize = (1 - self.epsilon) / state.count(best)
        return [self.epsilon / len(state) + prize * (gain == best) for gain in state]

    def update(self, state: Gains, outcomes: Sequence[ep.Outcome]) -> Gains:
        gains = list(state)
        for outcome in outcomes:
            gains[outcome.operator] += (outcome.benefit - gains[outcome.operator]) / self.memory
        return tuple(gains)
