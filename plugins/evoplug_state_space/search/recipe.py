"""The search as an algorithm: its refiner, its survival and its operators."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

import evoplug as ep
from evoplug.errors import require_count
from evoplug_state_space.fitting import work_of
from evoplug_state_space.network import Network
from evoplug_state_space.search.problem import SimulationProblem
from evoplug_state_space.search.unit_operators import LAYER_KINDS, UNIT_KINDS

_TOLERANCE = 3e-4  # A step that lowers the error by a smaller share ends a fit.
_ROUNDS = 4
_OVERHEAD = 6  # Runs with derivatives that a child's proposal and score are worth.
_FIXED_WORK = 10  # Evaluations that the Python around a child is worth.
_CHANCE_TO_GIVE_WAY = 0.4  # In each generation, for each unit of score that it is behind them.


@dataclass(frozen=True)
class SimulationFit:
    """Levenberg-Marquardt on the simulation error, in a few rounds of `steps` steps.

    It gives up on a child that would not reach the acceptance rule's bar at its present pace.
    """

    steps: int = 8
    genome_type: ClassVar[type] = Network
    refine_first: ClassVar[bool] = True

    def __post_init__(self) -> None:
        require_count("steps", self.steps)

    def refine(
        self, individuals: Sequence[ep.Individual], problem: SimulationProblem, seeds: Sequence[int]
    ) -> list[ep.Refined]:
        return [self._refined(individual, problem) for individual in individuals]

    def _refined(self, individual: ep.Individual, problem: SimulationProblem) -> ep.Refined:
        is_candidate = isinstance(individual, ep.Candidate)
        bar = individual.bar if isinstance(individual, ep.Candidate) else -math.inf
        network = individual.genome
        work = _FIXED_WORK + work_of(network, len(problem.windows), _OVERHEAD, _OVERHEAD)
        before = -math.inf
        for done in range(_ROUNDS):
            if (squares := problem.least_squares(network)) is None:
                break
            reached = problem.score_in_training(squares)
            gain = reached - before
            if gain < self.steps * _TOLERANCE or reached + gain * (_ROUNDS - done) / 2 < bar:
                break
            network, _, spent = squares.fit(self.steps, _TOLERANCE)
            work += spent
            before = reached
        network, score = problem.judged(network, bar)
        if score > -math.inf:
            return ep.Refined(network, score, round(work))
        if is_candidate:
            return ep.Refined(None, -math.inf, round(work))
        return ep.Refined(individual.genome, individual.score, round(work))


@dataclass(frozen=True)
class CatchUp:
    """Each offspring takes its parent's place. Now and then a laggard gives way to a leader.

    The members thus stay apart, as an ensemble needs, but none spends long on a hopeless model.
    A leader's score is within the problem's margin of the best, which is kept as the `state`.
    """

    def init_state(self, problem: SimulationProblem) -> float:
        leader = problem.least_squares(problem.leaders[0])
        return problem.margin(leader) if leader else math.inf

    def update_state(self, state: float, result: ep.StepResult) -> float:
        return state

    def survive(
        self,
        population: Sequence[ep.Individual],
        offspring: Sequence[ep.Individual],
        places: Sequence[int],
        select: Any,
        rng: np.random.Generator,
        state: float = math.inf,
    ) -> list[ep.Individual]:
        survivors = list(ep.InPlace().survive(population, offspring, places, select, rng))
        scores = np.array([individual.score for individual in survivors])
        leaders = np.flatnonzero(scores >= scores.max() - state)
        for place in np.flatnonzero(scores < scores.max() - state):
            if rng.random() < _CHANCE_TO_GIVE_WAY * (scores.max() - scores[place] - state):
                survivors[place] = survivors[rng.choice(leaders)]
        return survivors


def structure_search(size: int = 6, units: Sequence[str] = UNIT_KINDS) -> ep.Algorithm:
    """Hill climbers that share their operator rates, for a `SimulationProblem`.

    There are `size` of them, and they may add units of the kinds in `units`.

    Examples
    --------
    >>> algorithm = structure_search(size=4, units=["smooth", "friction"])
    """
    names = ["add_states", "remove_states", "integrate", "connect", "disconnect", "shift_delay"]
    names += ["refit", *(["remove_unit"] if units else [])]
    on_units = [
        ep.registry.create("operator", f"state.{name}", kinds=tuple(units))
        for name in (["change_unit", "restart"] if units else [])
    ]
    on_units += [ep.registry.create("operator", "state.add_unit", kind=kind) for kind in units]
    if kinds := tuple(kind for kind in units if kind in LAYER_KINDS):
        on_units += [ep.registry.create("operator", "state.add_layer", kinds=kinds)] * 2
    step = ep.Step(
        mating=ep.Disjoint(),
        operators=[*(f"state.{name}" for name in names), *on_units],
        refiner="state.fit",
        acceptance="greedy",
        survival=CatchUp(),
        scheduler="fixed",
    )
    return ep.Algorithm(size, [step])
