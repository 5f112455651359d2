"""A toolbox's functions as parts of a step."""

import array
import copy
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, ClassVar, NamedTuple

import numpy as np
from deap import creator, gp

from evoplug.engine.individual import Individual
from evoplug.engine.parallel.transport import is_created
from evoplug.engine.parts.protocols import Proposal, Select
from evoplug.engine.parts.selection import Selector
from evoplug.errors import CompositionError

Function = Callable[..., Any]

_TOO_MANY_FOR_CHANCE = 16  # Random picks take each of so many once in a million times.
_ATOMS = frozenset({bool, int, float, str, np.bool_, np.int64, np.float64})
_ARRAY = creator.class_replacers[array.array]
_new_array: Any = array.array.__new__


class _Variation:
    genome_type: ClassVar[type] = object
    reversible: ClassVar[bool] = False


class Mutation(NamedTuple):
    alias: str
    function: Function
    chance: float


@dataclass(frozen=True)
class Mate(_Variation):
    """Cross two clones. Then mutate each with probability `mutpb`, and by any `later` mutations."""

    clone: Function
    mate: Function
    mutate: Function
    mutpb: float
    later: tuple[Mutation, ...] = ()
    name: ClassVar[str] = "mate"
    arity: ClassVar[int] = 2

    @classmethod
    def followed_by(cls, clone: Function, mate: Any, mutations: Sequence[Mutation]) -> "Mate":
        first: Any = mutations[0] if mutations else ("mutate", None, 0.0)
        return cls(clone, mate, first[1], first[2], tuple(mutations[1:]))

    def propose(self, parents: Sequence[Any], problem: Any, rng: np.random.Generator) -> Proposal:
        clones = [_cloned(parents[0], self.clone), _cloned(parents[1], self.clone)]
        children = _children(self.mate(*clones), clones, "mate")
        for position in (0, 1):
            if rng.random() < self.mutpb:
                child = children[position]
                (children[position],) = _children(self.mutate(child), [child], "mutate")
            if self.later:
                children[position] = _mutated(children[position], self.later, rng)
        return Proposal(children)


@dataclass(frozen=True)
class Mutate(_Variation):
    """Mutate a clone, and then give each of the `later` mutations its chance."""

    clone: Function
    mutate: Function
    name: str = "mutate"
    later: tuple[Mutation, ...] = ()
    arity: ClassVar[int] = 1

    def propose(self, parents: Sequence[Any], problem: Any, rng: np.random.Generator) -> Proposal:
        clone = _cloned(parents[0], self.clone)
        children = _children(self.mutate(clone), [clone], self.name)
        return Proposal([_mutated(children[0], self.later, rng)] if self.later else children)


def _mutated(child: Any, mutations: Sequence[Mutation], rng: np.random.Generator) -> Any:
    for alias, function, chance in mutations:
        if rng.random() < chance:
            (child,) = _children(function(child), [child], alias)
    return child


class Copy(_Variation):
    """Lets the parent through, at no evaluation."""

    name = "copy"
    arity = 1

    def propose(self, parents: Sequence[Any], problem: Any, rng: np.random.Generator) -> None:
        return None


def _cloned(individual: Any, clone: Function) -> Any:
    """`clone(individual)`. A deep copy is most of DEAP's loop, and is seldom needed."""
    cls: Any = type(individual)
    base = _created_from(cls) if clone is copy.deepcopy else None
    if base is None or len(individual.__dict__) != 1:
        return clone(individual)
    if base is _ARRAY:
        twin: Any = _new_array(cls, individual.typecode, individual)
    elif base is gp.PrimitiveTree or (base is list and _ATOMS.issuperset(map(type, individual))):
        twin = list.__new__(cls)
        twin += individual
    else:
        return clone(individual)
    fitness = individual.fitness
    # Its constructor is slow, and is needed only if it sets more than the values.
    blank = object.__new__(type(fitness)) if len(fitness.__dict__) == 1 else type(fitness)()
    blank.wvalues = fitness.wvalues
    twin.fitness = blank
    return twin


@lru_cache(maxsize=16)
def _created_from(cls: type) -> type | None:
    return cls.__base__ if is_created(cls) else None


def _children(returned: Any, clones: list[Any], alias: str) -> list[Any]:
    """An operator that works in place on `clones` may return nothing, or one bare individual."""
    try:
        if returned is None:
            children = clones
        elif type(returned) is tuple or not hasattr(returned, "fitness"):
            children = [*returned]
        else:
            children = [returned]
        for child in children:
            child.fitness.wvalues = ()
    except (AttributeError, TypeError):
        children = []
    if len(children) != len(clones):
        raise CompositionError(
            f"toolbox.{alias} must return a tuple of {len(clones)} individual(s), as DEAP's own "
            f"operators do, or work in place and return None, but returned {returned!r:.80}."
        )
    return children


@dataclass(frozen=True)
class Pairs:
    """Select a population's worth of parents, and deal them to the operators."""

    selector: Selector
    keeps_siblings: ClassVar[bool] = True

    def count(self, size: int) -> int:
        return size

    def mate(
        self,
        population: Sequence[Individual],
        arities: Sequence[int],
        select: Select,
        rng: np.random.Generator,
    ) -> list[list[int]]:
        size = len(population)
        deck = select(population, size)
        rng.shuffle(deck)
        deck.append(deck[0])  # A partner for the last, should it draw a crossover.
        groups = []
        dealt = 0
        for arity in arities:
            groups.append(deck[dealt : (dealt := dealt + arity)])
            if dealt >= size:
                break
        return groups


class Replace:
    """The offspring become the population."""

    def survive(
        self,
        population: Sequence[Individual],
        offspring: Sequence[Individual],
        places: Sequence[int],
        select: Select,
        rng: np.random.Generator,
    ) -> Sequence[Individual]:
        return offspring[: len(population)]


@dataclass(frozen=True)
class OnGenomes:
    """A program's own selector, which is given the program's own individuals.

    It is `alone` if no survival selects after it.
    """

    select: Selector
    alone: bool

    def __call__(self, individuals: Sequence[Any], k: int) -> list[Any]:
        owner = {id(individual.genome): individual for individual in individuals}
        chosen = self.select([individual.genome for individual in individuals], k)
        if not all(id(genome) in owner for genome in chosen):
            raise CompositionError(
                "toolbox.select must return the individuals that it is given, and not copies."
            )
        if self.alone and _selects_nothing(individuals, chosen):
            warnings.warn(
                "toolbox.select returned the whole population, so it favoured nobody. If it picks "
                "survivors, as selBest and selNSGA2 do, give from_deap lambda_ or select_parents.",
                stacklevel=1,
            )
        return [owner[id(genome)] for genome in chosen]


def _selects_nothing(individuals: Sequence[Any], chosen: Sequence[Any]) -> bool:
    everyone = len(set(map(id, chosen))) == len(individuals) >= _TOO_MANY_FOR_CHANCE
    return everyone and len({individual.genome.fitness.wvalues for individual in individuals}) > 1
