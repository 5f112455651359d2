"""What the strategies have in common."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any

import evoplug as ep
from evoplug_vector.space import Box

ROUNDING = 1e-13  # Scores that differ by less than this share are taken as equal.


def box_of(problem: Any, strategy: object) -> Box:
    if not isinstance(box := problem.representation, Box):
        raise ep.CompositionError(
            f"{type(strategy).__name__} searches a Box, but this problem's representation is a "
            f"{type(box).__name__}."
        )
    return box


def leader_of(population: Sequence[ep.Individual], strategy: object) -> ep.Individual:
    """The best individual, which there is only for one objective."""
    if isinstance(population[0].score, tuple):
        raise ep.CompositionError(
            f"{type(strategy).__name__} serves one objective, but this problem has "
            f"{len(population[0].score)}. Use nsga2()."
        )
    return max(population, key=attrgetter("score"))


def best_first(individuals: Sequence[ep.Individual]) -> list[int]:
    scores = [individual.score for individual in individuals]
    return sorted(range(len(scores)), key=scores.__getitem__, reverse=True)


def are_level(best: float, worst: float) -> bool:
    """Whether two scores agree but for rounding."""
    size = abs(best.violation if isinstance(best, ep.Infeasible) else best)
    return best == worst or best - worst <= ROUNDING * size
