"""A particle swarm, written as a strategy: a state, `ask` and `tell`."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

import evoplug as ep


class Flight(NamedTuple):
    positions: np.ndarray
    velocities: np.ndarray
    bests: tuple[ep.Individual, ...]  # The best place that each particle has seen.


@dataclass(frozen=True)
class Swarm:
    inertia: float = 0.73
    pull: float = 1.5

    def init_state(self, problem):
        return None

    def ask(self, state, population, problem, rng):
        if state is None:
            positions = np.array([individual.genome for individual in population])
            state = Flight(positions, np.zeros_like(positions), tuple(population))
        own = np.array([best.genome for best in state.bests])
        leader = max(state.bests, key=lambda best: best.score).genome
        to_own, to_leader = self.pull * rng.random((2, *own.shape))
        velocities = (
            self.inertia * state.velocities
            + to_own * (own - state.positions)
            + to_leader * (leader - state.positions)
        )
        positions = problem.representation.clip(state.positions + velocities)
        return positions, Flight(positions, velocities, state.bests)

    def tell(self, state, offspring):
        pairs = zip(state.bests, offspring, strict=True)
        return state._replace(bests=tuple(max(pair, key=lambda one: one.score) for pair in pairs))


def particle_swarm(size=30):
    return ep.Algorithm(size, [ep.Step.strategies([Swarm()])])


if __name__ == "__main__":
    problem = ep.registry.create("problem", "vector.sphere", size=10)
    result = ep.run(problem, particle_swarm(), seed=0, evaluations=10_000)
    print(f"Least value: {problem.value(result.best.score):.1e}")
