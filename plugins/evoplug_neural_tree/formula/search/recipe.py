"""The formula search's algorithm, with its own choice of parents and survivors."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

import evoplug as ep
from evoplug.errors import require_count

# Checkpoints hold these two.
from evoplug_neural_tree.formula.language.expression import Factor, Term  # noqa: F401
from evoplug_neural_tree.formula.search.problem import Formula

OPERATORS = (
    "add",
    "multiply",
    "wave",
    "wrap",
    "drop",
    "replace",
    "alter",
    "reshape",
    "regroup",
    "crossover",
)
_ARCHIVED = 60
_LEAN_TO_SMALL = 1.3
_SIZE_SCALE = 3.0
_GAIN_WORTH_HAVING = 0.05  # As a share of the best score.
_LEAST_GAIN = 2.0


def formula_search(size: int = 32) -> ep.Algorithm:
    """Breeds from the fronts of size against score, for a `FormulaProblem`.

    Examples
    --------
    >>> algorithm = formula_search(size=16).replace(scheduler="ucb")
    """
    step = ep.Step(
        mating=ep.Brood(16, select_small),
        operators=[f"formula.{name}" for name in OPERATORS],
        refiner="formula.fit",
        acceptance="always",
        survival="formula.fronts",
        scheduler=ep.registry.create("scheduler", "igel_kreutz", reward="success", floor=0.6),
    )
    return ep.Algorithm(size, [step])


def select_small(individuals: Sequence[Any], k: int, rng: np.random.Generator) -> list[Any]:
    """Pick `k` with replacement: mostly formulas that score well for their size.

    Each pick weighs size at its own rate, around that at which the population gains with size.
    """
    sizes = np.array([individual.genome.size for individual in individuals])
    scores = np.array([individual.score for individual in individuals])
    scores = np.maximum(scores, np.min(scores, where=scores > -np.inf, initial=scores.max()))
    gains = np.nan_to_num(scores - scores[sizes.argmin()])
    rate = (gains.max() + _LEAST_GAIN) / (sizes[scores.argmax()] - sizes.min() + _SIZE_SCALE)
    rates = rate * _LEAN_TO_SMALL * np.exp(0.5 * rng.normal(size=(k, 1)))
    merits = gains / rates - sizes + _SIZE_SCALE * rng.gumbel(size=(k, len(sizes)))
    return [individuals[place] for place in merits.argmax(axis=1).tolist()]


def by_fronts(individuals: Iterable[ep.Individual], count: int) -> list[ep.Individual]:
    """Up to `count` distinct formulas: the front of size against score, then the next ones."""
    ranked = sorted(individuals, key=lambda one: (one.genome.size, -one.score))
    remaining = list({one.genome.program.form: one for one in reversed(ranked)}.values())
    remaining.sort(key=lambda one: (one.genome.size, -one.score))
    chosen: list[ep.Individual] = []
    while remaining and len(chosen) < count:
        front: list[ep.Individual] = []
        behind = []
        for individual in remaining:
            if not front or individual.score > front[-1].score:
                front.append(individual)
            else:
                behind.append(individual)
        while len(chosen) + len(front) > count:
            gains = [math.inf, *(b.score - a.score for a, b in pairwise(front))]
            del front[gains.index(min(gains[:-1]))]
        chosen += front
        remaining = behind
    return chosen


class Progress(NamedTuple):
    """The best formulas of all rounds with their scores, and how the present round is going."""

    archive: tuple[tuple[Formula, float], ...] = ()
    rounds: int = 0
    record: float = -math.inf
    stalled: int = 0

    @property
    def archived(self) -> list[ep.Individual]:
        return [ep.Individual(*entry) for entry in self.archive]


@dataclass(frozen=True)
class Fronts:
    """Keeps the fronts of size against score.

    After `patience` generations without much gain it starts a new round: from the smallest
    formulas, or every third time from the best of all rounds. The rounds take their `limits` on
    size in turn, so that long approximations do not use up the search.
    """

    patience: int = 20
    limits: tuple[float, ...] = (45.0, 32.0, 60.0, 90.0)

    def __post_init__(self) -> None:
        require_count("patience", self.patience)

    def init_state(self, problem: Any) -> Progress:
        return Progress()

    def survive(
        self, population: Sequence[ep.Individual], offspring: Sequence[ep.Individual],
        places: Sequence[int], select: Any, rng: np.random.Generator, state: Progress,
    ) -> list[ep.Individual]:  # fmt: skip
        pool = [*population, *offspring]
        if state.stalled >= self.patience:
            pool += state.archived
            if state.rounds % 3 != 2:
                pool = [one for one in pool if len(one.genome.program.term_nodes) == 1] or pool
        limit = self.limits[state.rounds % len(self.limits)]
        pool = [individual for individual in pool if individual.genome.size <= limit] or pool
        survivors = by_fronts(pool, len(population))
        return [survivors[place % len(survivors)] for place in range(len(population))]

    def update_state(self, state: Progress, result: ep.StepResult) -> Progress:
        best = max(individual.score for individual in result.population)
        if state.stalled >= self.patience:
            return Progress(state.archive, state.rounds + 1, best)
        if best > state.record + _LEAST_GAIN and best > state.record + _GAIN_WORTH_HAVING * abs(
            best
        ):
            return state._replace(record=best, stalled=0)
        if state.stalled + 1 < self.patience:
            return state._replace(stalled=state.stalled + 1)
        archived = by_fronts([*state.archived, *result.population], _ARCHIVED)
        archive = tuple((individual.genome, individual.score) for individual in archived)
        return Progress(archive, state.rounds, state.record, self.patience)
