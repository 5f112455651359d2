"""Restarts for any algorithm."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

import evoplug as ep
from evoplug.errors import require_between, require_count


class Stagnation(NamedTuple):
    """The population's best score since the last restart, and the generations since it rose."""

    record: float = -math.inf
    stalled: int = 0


@dataclass(frozen=True)
class Restart:
    """A strategy that passes until the population's best has not risen for `patience` generations.

    It then draws a new population, `growth` times as large, up to `largest`.

    It suits any algorithm with one objective. The result's `best` is still that of the whole run.

    Examples
    --------
    >>> genetic = ep.Step("brood", ["vector.sbx", "vector.nudge"], survival="plus")
    >>> algorithm = ep.Algorithm(4, [genetic, ep.Step.strategies([Restart(5, growth=2)])])
    """

    patience: int = 20
    growth: float = 1.0
    largest: int = 10_000
    name: ClassVar[str] = "restart"

    def __post_init__(self) -> None:
        require_count("patience", self.patience)
        require_between("growth", self.growth, 1, 100)
        require_count("largest", self.largest, most=1_000_000)

    def init_state(self, problem: Any) -> Stagnation:
        return Stagnation()

    def ask(
        self,
        state: Stagnation,
        population: Sequence[ep.Individual],
        problem: Any,
        rng: np.random.Generator,
    ) -> tuple[list[Any], Stagnation]:
        best = max(individual.score for individual in population)
        if isinstance(best, tuple):
            raise ep.CompositionError(
                "Restart needs one best score, but this problem has several objectives."
            )
        if best > state.record:
            return [], Stagnation(best)
        if state.stalled + 1 < self.patience:
            return [], Stagnation(state.record, state.stalled + 1)
        size = max(len(population), min(math.ceil(self.growth * len(population)), self.largest))
        return [problem.representation.sample(rng) for _ in range(size)], Stagnation()

    def tell(self, state: Stagnation, offspring: Sequence[ep.Individual]) -> Stagnation:
        return state
