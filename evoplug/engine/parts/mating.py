"""Ways to choose the parents of a generation's proposals."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from evoplug.engine.individual import Individual
from evoplug.engine.parts.protocols import Select
from evoplug.engine.parts.selection import Selector
from evoplug.errors import require_count

MAX_POPULATION = 1_000_000


def select_evenly(individuals: Sequence[Any], k: int, rng: np.random.Generator) -> list[Any]:
    """Pick `k` at random without replacement, so that a brood is shared evenly among parents."""
    shuffled = list(individuals)
    rng.shuffle(shuffled)
    return shuffled[:k]


@dataclass(frozen=True)
class Brood:
    """Make `size` offspring a generation, by default twice the population.

    Each is the first child of one proposal, whose parents are distinct and chosen by `selector`.
    By default parents get equal shares, and partners are uniform among the others.
    """

    size: int | None = None
    selector: Selector = select_evenly
    keeps_siblings: ClassVar[bool] = False

    def __post_init__(self) -> None:
        if self.size is not None:
            require_count("The size of a Brood", self.size, most=2 * MAX_POPULATION)

    def count(self, size: int) -> int:
        return self.size or 2 * size

    def mate(
        self,
        population: Sequence[Individual],
        arities: Sequence[int],
        select: Select,
        rng: np.random.Generator,
    ) -> list[list[int]]:
        groups = []
        for first in select(population, len(arities)):
            groups.append([first])
        if wanted := sum(arities) - len(arities):
            partners = select(population, wanted)
            rng.shuffle(partners)  # A selector that sorts would pair each parent with itself.
            for group, arity in zip(groups, arities, strict=True):
                while len(group) < arity:
                    partner = partners.pop()
                    while partner in group:
                        partner = int(rng.random() * len(population))
                    group.append(partner)
        return groups


@dataclass(frozen=True)
class Disjoint:
    """Deal the population at random into groups that share no member, whatever their scores.

    All children of a proposal are kept or rejected together. Dealing stops at the first operator
    for which too few individuals are left. With a `reach`, partners are about that many places
    apart or fewer, which on a `Ladder` means at similar temperatures.

    Examples
    --------
    >>> step = ep.Step.metropolis(["vector.stretch"], mating=ep.Disjoint(reach=1))
    """

    reach: int | None = None
    keeps_siblings: ClassVar[bool] = True
    exact: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if self.reach is not None:
            require_count("reach", self.reach, most=MAX_POPULATION)

    def count(self, size: int) -> int:
        return size

    def mate(
        self,
        population: Sequence[Individual],
        arities: Sequence[int],
        select: Select,
        rng: np.random.Generator,
    ) -> list[list[int]]:
        deck = list(range(len(population)))
        if self.reach:
            blurred = (deck + (self.reach + 1) * rng.random(len(deck))).tolist()
            deck.sort(key=blurred.__getitem__, reverse=rng.random() < 0.5)
        elif len(deck) > 1:
            rng.shuffle(deck)
        groups = []
        for arity in arities:
            if arity > len(deck):
                break
            groups.append(deck[-arity:])
            del deck[-arity:]
        return groups
