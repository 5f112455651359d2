"""What an adaptive scheduler counts as an operator's reward."""

from dataclasses import dataclass
from typing import Literal

import evoplug as ep
from evoplug.errors import require_choice


@dataclass(frozen=True, kw_only=True)
class Rewarded:
    """Settings that the adaptive schedulers share.

    `reward` is the gain over the best parent (``"benefit"``), or 1 for any gain (``"success"``),
    measured after refining. `per_evaluation` divides it by the evaluations spent.

    It is multiplied by the operator's `share`, so one with twice the parents earns half. A
    crossover often wins by combining what mutations found. Given full credit, it takes over the
    rates, and the population converges early. Steps with a refiner keep the full reward, as the
    published rules have it.
    """

    reward: Literal["benefit", "success"] = "benefit"
    per_evaluation: bool = True

    def __post_init__(self) -> None:
        require_choice("reward", self.reward, ("benefit", "success"))

    def reward_of(self, outcome: ep.Outcome) -> float:
        gain = outcome.benefit if self.reward == "benefit" else float(outcome.benefit > 0)
        gain *= outcome.share
        return gain / max(outcome.evaluations, 1) if self.per_evaluation else gain
