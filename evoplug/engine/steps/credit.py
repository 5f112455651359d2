"""What a step's offspring earn for the operators that made them."""

import math
from collections.abc import Sequence
from typing import Any

from evoplug.engine.history import PlainTally
from evoplug.engine.individual import Individual
from evoplug.engine.parts.protocols import Outcome, Proposal

Groups = Sequence[Sequence[int]]
Use = tuple[int, Sequence[int], Proposal | None]
"""An operator's number, its parents' positions, and what it proposed."""
Offspring = tuple[Sequence[Individual], list[int], list[int], list[Outcome]]
"""A step's offspring, the positions of each one's parent and of its outcome, and the outcomes."""


def credit(
    offspring: Offspring, population: Sequence[Individual], uses: list[Use], shares: Sequence[float]
) -> None:
    """Fill in the gains of accepted proposals. `shares` has each operator's `Outcome.share`."""
    members, places, owners, outcomes = offspring
    leader = None
    position = -1
    for child in members:
        position += 1
        best = population[places[position]].score
        if child.score > best and (outcome := outcomes[owners[position]]).accepted:
            for place in uses[owners[position]][1]:
                if population[place].score > best:
                    best = population[place].score
            benefit = child.score - best
            if outcome.benefit < benefit < math.inf:
                outcome.benefit = benefit
                outcome.share = shares[outcome.operator]
                if leader is None:
                    leader = _best_score(population)
                if child.score > leader:
                    outcome.lead = child.score - leader


def _best_score(individuals: Sequence[Individual]) -> Any:
    best = individuals[0].score
    for individual in individuals:
        if individual.score > best:
            best = individual.score
    return best


def tally(unused: list[PlainTally], outcomes: list[Outcome]) -> tuple[PlainTally, ...]:
    """The tallies of `unused` operators, after these `outcomes`."""
    tallies = unused.copy()
    for outcome in outcomes:
        rate, uses, accepted, benefit = tallies[outcome.operator]
        if outcome.accepted:
            accepted += 1
            benefit += outcome.benefit
        tallies[outcome.operator] = rate, uses + 1, accepted, benefit
    return tuple(tallies)
