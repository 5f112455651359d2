"""The one value that holds everything a run changes."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from deap import tools

from evoplug.engine.columns import above
from evoplug.engine.fingerprint import fingerprint
from evoplug.engine.history import History
from evoplug.engine.individual import Individual


class Tuning(NamedTuple):
    """What an exact run adapts during warm-up, beside its schedulers' states.

    `betas` has an inverse temperature for each rung, `scales` an operator's step size on each
    rung, and `refiners` what those have learnt for each place and step.
    """

    betas: tuple[float, ...]
    scales: dict[str, tuple[float, ...]]
    refiners: dict[str, Any]


@dataclass(frozen=True, eq=False, slots=True)
class State:
    """A run under `seed` after `generation` generations. Later ones follow from it alone.

    It holds no generator, because each step's random stream derives from the seed, the generation
    and the step's position.

    Attributes
    ----------
    population, hall_of_fame
        The present individuals, and the best distinct ones so far.
    objectives, evaluations, nans
        The number of objectives, of evaluations so far, and of those that failed.
    improved_at
        The last generation with a new best.
    history
        What `logbook` is made from.
    scheduler_states, part_states
        Each step's scheduler's state, and that of each part with memory, by operator name or slot.
    tuning
        What an exact algorithm's warm-up has set.
    islands
        For `Islands`, a state for each. The other fields are then their totals.
    pending
        What the next generation has scored so far, if an exact budget ended within it.

    Examples
    --------
    >>> def has_stalled(state: ep.State) -> bool:
    ...     return state.generation - state.improved_at >= 5
    >>> problem = ep.registry.create("problem", "vector.rastrigin", size=3)
    >>> algorithm = ep.Algorithm(4, [ep.Step("brood", ["vector.gaussian"])])
    >>> state = ep.run(problem, algorithm, seed=0, generations=999, hooks=[has_stalled]).state
    >>> state.generation - state.improved_at
    5
    """

    seed: int
    objectives: int
    generation: int
    evaluations: int
    nans: int
    improved_at: int
    population: tuple[Individual, ...] = field(repr=False)
    scheduler_states: tuple[Any, ...] = field(repr=False)
    hall_of_fame: tools.HallOfFame = field(repr=False)
    history: History = field(repr=False)
    islands: tuple["State", ...] = field(default=(), repr=False)
    tuning: Tuning | None = field(default=None, repr=False)
    part_states: Mapping[str, Any] = field(default_factory=dict, repr=False)
    pending: tuple[Individual, ...] = field(default=(), repr=False)

    @property
    def best(self) -> Individual:
        """The best individual ever scored, whether or not it survived."""
        best: Individual = self.hall_of_fame.items[0]
        return best

    @property
    def front(self) -> list[Individual]:
        """The population's distinct members that no other dominates, best first objective first."""
        front = tools.ParetoFront(similar=_identical)
        front.update(self.population)
        return list(front)

    @property
    def logbook(self) -> tools.Logbook:
        """The history so far, built anew at each access."""
        return self.history.logbook()


class Draft:
    """A `State` to fill in, and then freeze by setting its ``__class__``.

    That takes a tenth of the time of a frozen class's constructor.
    """

    __slots__ = State.__slots__


def empty_hall(size: int) -> tools.HallOfFame:
    return tools.HallOfFame(size, similar=_identical)


def updated_hall(hall: tools.HallOfFame, individuals: Iterable[Individual]) -> tools.HallOfFame:
    """The hall after meeting `individuals`. `hall` itself stays as earlier states saw it."""
    if len(hall.items) == hall.maxsize:
        individuals = above(individuals, hall.items[-1].score)
        if not individuals:
            return hall
    updated = empty_hall(hall.maxsize)
    updated.keys = list(hall.keys)
    updated.items = list(hall.items)
    kept = updated.items
    for individual in individuals:  # As in DEAP's `update`, whose fitnesses compare far slower.
        is_full = len(kept) == hall.maxsize
        if is_full and not individual.score > kept[-1].score:
            continue
        if not any(_identical(individual, other) for other in kept):
            if is_full:
                updated.remove(-1)
            updated.insert(individual)
    return updated


def same_genome(first: Any, second: Any) -> bool:
    if first is second or isinstance(first, np.ndarray):
        return first is second or np.array_equal(first, second, first.dtype.kind == "f")
    with suppress(ValueError):  # It holds arrays, which == compares element by element.
        if any("__eq__" in vars(cls) for cls in type(first).__mro__[:-1]):
            return bool(first == second)
    # Not by identity, which a worker or a checkpoint would change.
    return fingerprint(first, deep=True) == fingerprint(second, deep=True)


def _identical(first: Individual, second: Individual) -> bool:
    return first.score == second.score and same_genome(first.genome, second.genome)
