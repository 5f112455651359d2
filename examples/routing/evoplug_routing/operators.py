"""Moves between tours. Tuples cannot be edited, so no parent is ever at risk."""

from collections.abc import Sequence
from typing import Any

import numpy as np

import evoplug as ep
from evoplug_routing.tours import Tour


class Reverse:
    """Travel one stretch backward, which replaces two legs. Doing so again undoes it."""

    genome_type, arity, reversible = tuple, 1, True

    def propose(self, parents: Sequence[Tour], _: Any, rng: np.random.Generator) -> ep.Proposal:
        before, stretch, after = _cut(parents[0], rng)
        return ep.Proposal((before + stretch[::-1] + after,))


class Relocate:
    """Move the city at one end of a stretch to its other end."""

    genome_type, arity, reversible = tuple, 1, True

    def propose(self, parents: Sequence[Tour], _: Any, rng: np.random.Generator) -> ep.Proposal:
        before, stretch, after = _cut(parents[0], rng)
        turn = 1 if rng.random() < 0.5 else -1  # Each way undoes the other, so both must be even.
        return ep.Proposal((before + stretch[turn:] + stretch[:turn] + after,))


class OrderCrossover:
    """Visit the cities of one stretch of the first parent in the order of the second."""

    genome_type, arity, reversible = tuple, 2, False

    def propose(self, parents: Sequence[Tour], _: Any, rng: np.random.Generator) -> ep.Proposal:
        before, stretch, after = _cut(parents[0], rng)
        reordered = tuple(filter(set(stretch).__contains__, parents[1]))
        return ep.Proposal((before + reordered + after,))


def _cut(tour: Tour, rng: np.random.Generator) -> tuple[Tour, Tour, Tour]:
    """The tour in three pieces, with at least two cities in the middle one."""
    first, last = sorted(int(draw * (len(tour) - 1)) for draw in rng.random(2).tolist())
    return tour[:first], tour[first : last + 2], tour[last + 2 :]
