"""Operator choice as a bandit problem."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

import evoplug as ep
from evoplug.errors import require_between, require_count
from evoplug_standard.rewards import Rewarded


class Window(NamedTuple):
    """The latest uses, oldest first."""

    n_operators: int
    operators: tuple[int, ...] = ()
    rewards: tuple[float, ...] = ()

    def uses(self) -> list[int]:
        return [self.operators.count(operator) for operator in range(self.n_operators)]


@dataclass(frozen=True, kw_only=True)
class SlidingWindowUcb(Rewarded):
    """Pick the operator with the highest upper confidence bound on its reward.

    The bound is ``mean + exploration * sqrt(2 log(all uses) / uses)`` over the last
    ``window * K`` uses, with rewards divided by the largest among them. Unused operators go first,
    and ties are broken at random.

    An operator's "rate" is its share of those uses. After an exact algorithm's warm-up it freezes
    to these shares, with a fifth spread evenly.

    Examples
    --------
    >>> scheduler = SlidingWindowUcb(window=20, exploration=0.5)
    """

    window: int = 50
    exploration: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        require_count("window", self.window)
        require_between("exploration", self.exploration, 0, 1e6)

    def init(self, names: Sequence[str]) -> Window:
        return Window(len(names))

    def rates(self, state: Window) -> list[float]:
        """Each operator's share of the window. This is a report: `choose` does the choosing."""
        total = len(state.operators)
        return [uses / total if total else 1 / state.n_operators for uses in state.uses()]

    def choose(self, state: Window, count: int, rng: np.random.Generator) -> list[int]:
        uses = state.uses()
        means = [0.0] * state.n_operators
        largest = max(state.rewards, default=0.0) or 1.0
        for operator, reward in zip(state.operators, state.rewards, strict=True):
            means[operator] += reward / largest / uses[operator]
        chosen = []
        for pending, draw in enumerate(rng.random(count).tolist()):
            reach = self.exploration * math.sqrt(2 * math.log(len(state.operators) + pending or 1))
            bounds = [
                mean + reach / math.sqrt(n) if n else math.inf
                for mean, n in zip(means, uses, strict=True)
            ]
            highest = max(bounds)
            leaders = [operator for operator, bound in enumerate(bounds) if bound == highest]
            chosen.append(leaders[int(draw * len(leaders))])
            uses[chosen[-1]] += 1  # Or one operator would get the whole generation.
        return chosen

    def update(self, state: Window, outcomes: Sequence[ep.Outcome]) -> Window:
        length = self.window * state.n_operators
        operators = (*state.operators, *(outcome.operator for outcome in outcomes))
        rewards = (*state.rewards, *map(self.reward_of, outcomes))
        return Window(state.n_operators, operators[-length:], rewards[-length:])
