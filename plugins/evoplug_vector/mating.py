"""The choice of parents for differential evolution."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

import evoplug as ep
from evoplug.errors import require_between


@dataclass(frozen=True)
class Guided:
    """Make each individual the first parent of one proposal.

    Its second parent is one of the best `share` of the population, which may be itself. Any
    others are picked at random, and differ from the first and from each other.

    Examples
    --------
    >>> step = ep.Step(Guided(0.1), ["vector.differential"], "greedy", "in_place")
    >>> problem = FunctionProblem(lambda x: (x - 1) @ (x - 1), Box(-5, 5, size=2))
    >>> ep.run(problem, ep.Algorithm(20, [step]), seed=0, evaluations=2000).best.genome.round(1)
    array([1., 1.])
    """

    share: float = 0.2
    keeps_siblings: ClassVar[bool] = False

    def __post_init__(self) -> None:
        require_between("share", self.share, 0, 1)

    def count(self, size: int) -> int:
        return size

    def mate(
        self,
        population: Sequence[ep.Individual],
        arities: Sequence[int],
        select: Any,
        rng: np.random.Generator,
    ) -> list[Sequence[int]]:
        size = len(population)
        scores = [individual.score for individual in population]
        ranking = sorted(range(size), key=scores.__getitem__, reverse=True)
        leaders = max(self.share * size, 1)
        guides = [ranking[int(leaders * draw)] for draw in rng.random(size).tolist()]
        # Neighbours in a shuffled ring are distinct, with no need to draw again.
        ring = rng.permutation(size).tolist()
        others = [ring[turn:] + ring[:turn] for turn in range(1, max(arities) - 1)]
        groups = zip(ring, guides, *others, strict=True)
        return [group[:arity] for group, arity in zip(groups, arities, strict=True)]
