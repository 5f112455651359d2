"""A step in which one strategy makes all of a generation's offspring."""

import math
from collections.abc import Sequence
from typing import Any

from evoplug.engine.algorithm import bare
from evoplug.engine.columns import best_of
from evoplug.engine.individual import Individual
from evoplug.engine.parts.mating import MAX_POPULATION
from evoplug.engine.parts.protocols import Outcome
from evoplug.engine.parts.slots import operator_alias
from evoplug.engine.scoring import Scorer
from evoplug.engine.steps.bound import BoundStep, Bred
from evoplug.engine.steps.credit import Offspring
from evoplug.errors import CompositionError


class StrategyStep(BoundStep):
    """Asks the strategy that the scheduler draws, scores its genomes, and tells it the result."""

    def _bind_operators(self, toolbox: Any) -> None:
        def methods(role: str) -> list[Any]:
            aliases = [operator_alias(name, role) for name in self.names]
            return [self._seeded(bare(getattr(toolbox, alias))) for alias in aliases]

        self.ask = methods("ask")
        self.tell = methods("tell")

    def _breed(
        self,
        population: Sequence[Individual],
        scheduler_state: Any,
        generation: int,
        scorer: Scorer,
    ) -> Bred:
        (drawn,) = self._draw_operators(scheduler_state, 1)
        name = self.names[drawn]
        answer = self.ask[drawn](self.memory.states[name], population, self.problem, self.rng)
        genomes, state = _checked(answer, name)
        count = len(genomes)
        scored = scorer.lazily(genomes)
        places = ([*range(len(population))] * (count // len(population) + 1))[:count]
        outcome = Outcome(drawn, count > 0, 0.0, 0.0, count)
        offspring: Offspring = scored, places, [0] * count, [outcome]
        if scored:
            if self.refine:
                offspring = self._refine(self.refine, offspring, scorer)
                scored = [*scored, *offspring[0]]
            state = self.tell[drawn](state, offspring[0])
            gain = best_of(offspring[0]).score - best_of(population).score
            outcome.benefit = outcome.lead = gain if 0 < gain < math.inf else 0.0
        else:  # It has passed, and the population stands in.
            offspring = [*population], [*range(len(population))], [0] * len(population), [outcome]
        self.memory.states = {**self.memory.states, name: state}
        return offspring, scored


def _checked(answer: Any, name: str) -> tuple[Any, Any]:
    if not (type(answer) is tuple and len(answer) == 2 and hasattr(answer[0], "__len__")):
        raise CompositionError(
            f"The strategy {name!r} must answer ask with (genomes, state), but returned "
            f"{answer!r:.120}."
        )
    if len(answer[0]) > MAX_POPULATION:
        raise CompositionError(
            f"The strategy {name!r} asked for {len(answer[0]):,} genomes, and the limit is "
            f"{MAX_POPULATION:,}."
        )
    return answer[0], answer[1]
