"""Ways to form the next population from parents and offspring."""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import ClassVar

import numpy as np

from evoplug.engine.individual import Individual
from evoplug.engine.parts.protocols import Select
from evoplug.engine.parts.selection import Selector, select_best
from evoplug.errors import CompositionError, require_count


@dataclass(frozen=True)
class Comma:
    """Select the next population from the offspring and the `elite` best parents.

    The `elite` best of that pool survive outright, and `selector` picks the rest.
    """

    elite: int = 0
    selector: Selector = select_best

    def __post_init__(self) -> None:
        require_count("elite", self.elite, least=0)

    def check(self, size: int, offspring: int) -> None:
        if self.elite > size:
            raise CompositionError(
                f"Comma(elite={self.elite}) keeps more than the population of {size}. Lower elite."
            )
        if offspring + self.elite < size:
            raise CompositionError(
                f"Comma cannot fill a population of {size} from {offspring} offspring and "
                f"{self.elite} elite. Make more offspring, or keep the parents with ep.Plus()."
            )

    def survive(
        self,
        population: Sequence[Individual],
        offspring: Sequence[Individual],
        places: Sequence[int],
        select: Select,
        rng: np.random.Generator,
    ) -> list[Individual]:
        pool = offspring
        survivors = []
        if self.elite:
            pool = [*offspring, *select_best(population, self.elite)]
            pool.sort(key=attrgetter("score"), reverse=True)
            survivors = pool[: self.elite]
            pool = pool[self.elite :]
        for position in select(pool, len(population) - self.elite):
            survivors.append(pool[position])
        return survivors


@dataclass(frozen=True)
class Plus:
    """Let `selector` choose the next population from the offspring and all the parents.

    With several objectives, repeated scores are dropped in a generation that has infeasible
    offspring. Copies of feasible parents would otherwise fill the front.

    Examples
    --------
    >>> from deap import tools
    >>> survival = ep.Plus(tools.selSPEA2)
    """

    selector: Selector = select_best

    def survive(
        self,
        population: Sequence[Individual],
        offspring: Sequence[Individual],
        places: Sequence[int],
        select: Select,
        rng: np.random.Generator,
    ) -> list[Individual]:
        # A rejected proposal hands back its parent, which must not enter twice.
        pool = list(dict.fromkeys([*offspring, *population]))
        if isinstance(pool[0].score, tuple) and any(child.violation for child in offspring):
            # A child that equals its parent is always feasible, so such would fill the front.
            distinct = list({individual.score: individual for individual in pool}.values())
            pool = distinct if len(distinct) >= len(population) else pool
        return [pool[position] for position in select(pool, len(population))]


@dataclass(frozen=True)
class InPlace:
    """Put each offspring in its parent's place. Of several with one parent, the best takes it.

    Examples
    --------
    >>> climbers = ep.Step("disjoint", ["vector.nudge"], "greedy", ep.InPlace())
    """

    exact: ClassVar[bool] = True

    def survive(
        self,
        population: Sequence[Individual],
        offspring: Sequence[Individual],
        places: Sequence[int],
        select: Select,
        rng: np.random.Generator,
    ) -> list[Individual]:
        survivors = list(population)
        taken = set()
        for place, child in zip(places, offspring, strict=True):
            if place not in taken or child.score > survivors[place].score:
                survivors[place] = child
                taken.add(place)
        return survivors


@dataclass(frozen=True)
class Replace:
    """The offspring become the population, from 1 to 1,000,000 of them.

    They may not be fewer than an operator needs as parents.

    Examples
    --------
    >>> step = ep.Step(ep.Brood(30), ["vector.nudge"], survival=ep.Replace())
    """

    resizes: ClassVar[bool] = True

    def survive(
        self,
        population: Sequence[Individual],
        offspring: Sequence[Individual],
        places: Sequence[int],
        select: Select,
        rng: np.random.Generator,
    ) -> Sequence[Individual]:
        return offspring or population
