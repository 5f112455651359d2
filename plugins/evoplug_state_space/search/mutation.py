"""What all of this plugin's operators share."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

import evoplug as ep
from evoplug_state_space.network import Network
from evoplug_state_space.search.problem import SimulationProblem


class Mutation(ABC):
    """An operator that changes one network's structure, and leaves the fitting to the refiner."""

    genome_type: ClassVar[type] = Network
    arity = 1
    reversible = False

    def propose(
        self, parents: Sequence[Network], problem: SimulationProblem, rng: np.random.Generator
    ) -> ep.Proposal | None:
        try:
            with np.errstate(all="ignore"):
                child = self.mutated(parents[0], problem, rng)
        except np.linalg.LinAlgError:  # The parent's weights are too entangled for this move.
            return None
        if child is None or not problem.allows(child) or not np.isfinite(child.weights).all():
            return None
        return ep.Proposal((child,))

    @abstractmethod
    def mutated(
        self, network: Network, problem: SimulationProblem, rng: np.random.Generator
    ) -> Network | None:
        """A changed copy, or None if the move is impossible."""
