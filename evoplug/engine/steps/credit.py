"""What a step's offspring earn for the operators that made them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from evoplug.engine.history import PlainTally
from evoplug.engine.individual import Individual
from evoplug.engine.parts.protocols import Outcome, Proposal

Groups = Sequence[Sequence[int]]
Use = tuple[int, Sequence[int], Proposal | None]
"""An operator's number, its parents' positions, and what it proposed."""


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
    uses: list[Use],
    shares: Sequence[float],
) -> None:
    """Fill in the gains of accepted proposals. `shares` has each operator's `Outcome.share`."""
    leader = None
    for position, child in enumerate(offspring.members):
        if not child.score > population[offspring.parent_index[position]].score:
            continue
        owner = offspring.outcome_index[position]
        if (outcome := outcomes[owner]).accepted:
            benefit = child.score - _best_score(population, uses[owner][1])
            if outcome.benefit < benefit < math.inf:
                outcome.benefit = benefit
                outcome.share = shares[outcome.operator]
                if leader is None:
                    leader = _best_score(population, range(len(population)))
                if child.score > leader:
                    outcome.lead = child.score - leader


def _best_score(population: Sequence[Individual], places: Sequence[int]) -> Any:
    best = population[places[0]].score
    for place in places:
        if population[place].score > best:
            best = population[place].score
    return best


def tally(rates: Sequence[float], outcomes: list[Outcome]) -> list[PlainTally]:
    tallies = [(rate, 0, 0, 0.0) for rate in rates]
    for outcome in outcomes:
        rate, uses, accepted, benefit = tallies[outcome.operator]
        if outcome.accepted:
            accepted += 1
            benefit += outcome.benefit
        tallies[outcome.operator] = rate, uses + 1, accepted, benefit
    return tallies
