"""Differential evolution that learns its step lengths and crossover rates."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

import evoplug as ep
from evoplug.errors import require_between, require_count
from evoplug_vector.space import Vector
from evoplug_vector.strategies.shared import are_level, best_first, box_of, leader_of

_LEAST_SIZE = 4
_MEMORY = 6
_SPREAD = 0.1  # Of each trial's settings around the remembered ones.


class SuccessHistory(NamedTuple):
    """The `members`, best first, and the vectors that they have `replaced`.

    `memory` has a step length and a crossover rate from each of the latest generations with a
    success, and `tried` has those of the present trials.
    """

    members: tuple[ep.Individual, ...] = ()
    replaced: Any = None
    memory: Any = None
    tried: Any = None
    spent: int = 0


@dataclass(frozen=True)
class Shade:
    """Success-history adaptive differential evolution, after Tanabe and Fukunaga.

    It starts from the best `size` of the population, with random vectors if those are too few,
    and starts again from random vectors once all its members score alike.

    Parameters
    ----------
    share
        Each trial steps toward one of this best share of the members.
    evaluations
        If given, the members shrink evenly to 4 over this many evaluations, as in L-SHADE.

    Examples
    --------
    >>> step = ep.Step.strategies([Shade(size=20)])
    >>> problem = FunctionProblem(lambda x: (x - 1) @ (x - 1), Box(-5, 5, size=2))
    >>> ep.run(problem, ep.Algorithm(20, [step]), seed=0, evaluations=2000).best.genome.round(1)
    array([1., 1.])
    """

    size: int = 50
    share: float = 0.15
    evaluations: int | None = None
    name: ClassVar[str] = "vector.shade"
    genome_type: ClassVar[type] = np.ndarray

    def __post_init__(self) -> None:
        require_count("size", self.size, least=_LEAST_SIZE, most=1_000_000)
        require_between("share", self.share, 0, 1)
        if self.evaluations is not None:
            require_count("evaluations", self.evaluations)

    def init_state(self, problem: Any) -> SuccessHistory:
        box_of(problem, self)
        return SuccessHistory()

    def ask(
        self,
        state: SuccessHistory,
        population: Sequence[ep.Individual],
        problem: Any,
        rng: np.random.Generator,
    ) -> tuple[Any, SuccessHistory]:
        box = problem.representation
        if not state.members and not state.spent:
            leader_of(population, self)
            state = self._begun(population, 0)
        if missing := self._size_at(state.spent) - len(state.members):
            return [box.sample(rng) for _ in range(missing)], state
        vectors = np.array([member.genome for member in state.members])
        size, n = vectors.shape
        length, crossover = _drawn_settings(state.memory, size, rng)

        own = np.arange(size)
        guides = rng.integers(max(2, round(self.share * size)), size=size)
        first = (own + rng.integers(1, size, size=size)) % size
        pool = np.concatenate([vectors, state.replaced])
        second = rng.integers(len(pool) - 2, size=size)
        second += second >= np.minimum(own, first)  # Skip the member itself, and then `first`.
        second += second >= np.maximum(own, first)
        mutants = vectors + length[:, None] * (
            vectors[guides] - vectors + vectors[first] - pool[second]
        )
        inside = box.clip(mutants)
        mutants = np.where(inside == mutants, mutants, inside / 2 + vectors / 2)

        crosses = rng.random((size, n)) < crossover[:, None]
        crosses[own, rng.integers(n, size=size)] = True
        tried = np.column_stack([length, crossover])
        return np.where(crosses, mutants, vectors), state._replace(tried=tried)

    def tell(self, state: SuccessHistory, offspring: Sequence[ep.Individual]) -> SuccessHistory:
        spent = state.spent + len(offspring)
        if state.tried is None:
            return self._begun([*state.members, *offspring], spent)
        pairs = list(zip(state.members, offspring, strict=True))
        members = [trial if trial.score >= member.score else member for member, trial in pairs]
        won = [place for place, (member, trial) in enumerate(pairs) if trial.score > member.score]
        memory = state.memory
        replaced = state.replaced
        if won:
            gains = np.array([offspring[place].score - pairs[place][0].score for place in won])
            memory = np.vstack([memory[1:], _successful_settings(state.tried[won], gains)])
            replaced = np.vstack([replaced, *(pairs[place][0].genome for place in won)])
        kept = tuple(members[place] for place in best_first(members)[: self._size_at(spent)])
        if are_level(kept[0].score, kept[-1].score):
            return SuccessHistory(spent=spent)
        return SuccessHistory(kept, replaced[-len(kept) :], memory, None, spent)

    def _begun(self, individuals: Sequence[ep.Individual], spent: int) -> SuccessHistory:
        kept = tuple(
            individuals[place] for place in best_first(individuals)[: self._size_at(spent)]
        )
        replaced = np.empty((0, len(kept[0].genome)))
        return SuccessHistory(kept, replaced, np.full((_MEMORY, 2), 0.5), None, spent)

    def _size_at(self, spent: int) -> int:
        done = min(spent / (self.evaluations or math.inf), 1.0)
        return round(self.size - done * (self.size - _LEAST_SIZE))


def _drawn_settings(memory: Vector, count: int, rng: np.random.Generator) -> tuple[Vector, Vector]:
    """Step lengths from a Cauchy law cut off at 0, and normal crossover rates."""
    length, crossover = memory[rng.integers(len(memory), size=count)].T
    angles = rng.uniform(np.arctan(-length / _SPREAD), np.pi / 2)
    return np.minimum(length + _SPREAD * np.tan(angles), 1.0), rng.normal(crossover, _SPREAD).clip(
        0, 1
    )


def _successful_settings(settings: Vector, gains: Vector) -> Vector:
    """The Lehmer mean, which leans to the large, weighted by gain. An infinite gain leads."""
    largest = gains.max()
    weights = gains / largest if math.isfinite(largest) else np.isinf(gains).astype(np.float64)
    mean: Vector = weights @ np.square(settings) / np.maximum(weights @ settings, 1e-300)
    return mean
