"""A scheduler for strategies, whose generations differ in cost."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

import evoplug as ep
from evoplug.errors import require_between
from evoplug_standard.schedulers import Fixed, Values

_PASSING_COST = 10  # Evaluations.


class Accounts(NamedTuple):
    """Each operator's weight and running rate of success, and the evaluations that it is `owed`."""

    weights: Values
    success: Values
    owed: Values


@dataclass(frozen=True)
class BudgetShares:
    """Shares out evaluations, in proportion to ``weight * (floor + rate of success)``.

    A success is a use that improves on the population's best, and `step` is how far each use moves
    that rate. The operator that is furthest behind its share goes next. While none succeeds, the
    shares return to the `weights`, which are as for `Fixed`.

    Use it with ``"plus"`` survival, so that the population's best is the best so far.

    Examples
    --------
    >>> step = ep.Step.strategies(["vector.cma", "vector.shade"], "plus", BudgetShares([3, 1]))
    """

    weights: Sequence[float] | Mapping[str, float] | None = None
    step: float = 0.1
    floor: float = 0.05

    def __post_init__(self) -> None:
        require_between("step", self.step, 0, 1)
        require_between("floor", self.floor, 1e-6, 1)

    def init(self, names: Sequence[str]) -> Accounts:
        zeros = (0.0,) * len(names)
        return Accounts(Fixed(self.weights).init(names), zeros, zeros)

    def rates(self, state: Accounts) -> list[float]:
        claims = [w * (self.floor + s) for w, s in zip(state.weights, state.success, strict=True)]
        total = sum(claims)
        return [claim / total for claim in claims]

    def choose(self, state: Accounts, count: int, rng: np.random.Generator) -> list[int]:
        owed = list(state.owed)
        rates = self.rates(state)
        eligible = [operator for operator, rate in enumerate(rates) if rate]
        chosen = [max(eligible, key=owed.__getitem__)]
        while len(chosen) < count:
            owed = _charged(owed, rates, chosen[-1], 1)
            chosen.append(max(eligible, key=owed.__getitem__))
        return chosen[:count]

    def update(self, state: Accounts, outcomes: Sequence[ep.Outcome]) -> Accounts:
        rates = self.rates(state)
        success = list(state.success)
        owed = list(state.owed)
        for outcome in outcomes:
            used = outcome.operator
            success[used] += self.step * ((outcome.lead > 0) - success[used])
            # One that passes goes to the back of the queue, or it would be asked without end.
            cost = outcome.evaluations or _PASSING_COST + max(owed[used] - min(owed), 0.0)
            owed = _charged(owed, rates, used, cost)
        return Accounts(state.weights, tuple(success), tuple(owed))


def _charged(owed: list[float], rates: Sequence[float], operator: int, cost: float) -> list[float]:
    after = [debt + rate * cost for debt, rate in zip(owed, rates, strict=True)]
    after[operator] -= cost
    return after
