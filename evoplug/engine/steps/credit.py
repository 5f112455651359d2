"""What a step's offspring earn for the operators that made them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from evoplug.engine.history import Tally
from evoplug.engine.individual import Individual
from evoplug.engine.parts.protocols import Outcome

Groups = Sequence[Sequence[int]]


@dataclass(slots=True)
class Offspring:
    """A step's offspring, each with the position of its parent and of its outcome."""

    members: Sequence[Individual]
    parent_index: list[int]
    outcome_index: list[int]


def credit(
    outcomes: list[Outcome],
    offspring: Offspring,
    population: Sequence[Individual],
    groups: Groups,
    shares: Sequence[float],
) -> None:
    """Fill in the gains of accepted proposals. `shares` has each operator's `Outcome.share`."""
    leader = None
    for child, place, owner in zip(
        offspring.members, offspring.parent_index, offspring.outcome_index, strict=True
    ):
        if child.score > population[place].score and (outcome := outcomes[owner]).accepted:
            benefit = child.score - max([population[parent].score for parent in groups[owner]])
            if outcome.benefit < benefit < math.inf:
                outcome.benefit = benefit
                outcome.share = shares[outcome.operator]
                if leader is None:
                    leader = max([individual.score for individual in population])
                if child.score > leader:
                    outcome.lead = child.score - leader


def tally(rates: list[float], outcomes: list[Outcome]) -> list[Tally]:
    uses = [0] * len(rates)
    accepted = [0] * len(rates)
    benefits = [0.0] * len(rates)
    for outcome in outcomes:
        uses[outcome.operator] += 1
        if outcome.accepted:
            accepted[outcome.operator] += 1
            benefits[outcome.operator] += outcome.benefit
    return list(map(Tally, rates, uses, accepted, benefits))
