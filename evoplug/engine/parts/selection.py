"""The bridge to DEAP's selectors, which makes them repeatable and safe on log scores."""

import inspect
import math
import random
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count
from operator import attrgetter
from types import FunctionType, SimpleNamespace
from typing import Any

import numpy as np
from deap import tools

from evoplug.engine.individual import Fitness, Individual, Scores
from evoplug.engine.parallel.global_random import seeding
from evoplug.errors import CompositionError

Selector = Callable[..., Sequence[Any]]

_PROPORTIONAL = (tools.selRoulette, tools.selStochasticUniversalSampling)
_DETERMINISTIC = (tools.selBest, tools.selWorst, tools.selNSGA2)
_HUGE = 1e100  # Far enough below the largest float that sums of squares stay finite.
_genome = attrgetter("genome")

select_best: Selector = partial(tools.selBest, fit_attr="score")  # Floats sort faster than Fitness.


@dataclass(eq=False)
class _Entrant:
    """What a selector sees. It may write on this, as NSGA-II does, without touching the run."""

    position: int
    genome: Any
    score: Any
    fitness: Fitness

    def __getattr__(self, name: str) -> Any:
        """The genome's own attributes, which a selector's `fit_attr` may name."""
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(self.genome, name)

    def __len__(self) -> int:
        return len(self.genome)  # The double tournament compares sizes.


class SeededSelector:
    """One run's view of a selector ``(individuals, k)``, which draws only from the run's seed.

    A selector with an `rng` parameter is handed the run's generator. DEAP's own are rebuilt around
    private generators. Any other borrows the global ones, which are then put back.
    """

    def __init__(self, selector: Selector, rng: np.random.Generator) -> None:
        selector = _without_memory(selector)
        self._function = innermost(selector)
        proportional = inspect.unwrap(self._function) in _PROPORTIONAL
        own = is_deaps_own(selector)
        self._fitness_values = _ranks if proportional else _finite if own else _positive
        self._for_one = self._for_several = _seeded(selector, rng)
        self._rng = rng
        self._tournament = _tournament_size(selector)
        self._is_default = _is_default(selector)
        if self._is_default:
            self._for_several = partial(tools.selNSGA2, nd="log")
        elif self._function in (tools.selNSGA2, tools.selNSGA3):
            # DEAP's far faster non-dominated sort needs two objectives.
            self._for_one = _seeded(partial(selector, nd="standard"), rng)
            self._for_several = _seeded(partial(selector, nd="log"), rng)

    def __call__(self, individuals: Sequence[Individual], k: int) -> list[int]:
        """The positions of exactly `k` individuals, repeats allowed."""
        if len(individuals) == 1 or not k:
            return [0] * k
        scores = [individual.score for individual in individuals]
        fitnesses: Iterable[Fitness]
        if type(scores[0]) is Scores:
            columns = map(list, zip(*scores, strict=True))
            fitnesses = map(Fitness, zip(*map(self._fitness_values, columns), strict=True))
            call = self._for_several
        elif type(scores[0]) is not float and hasattr(scores[0], "fitness"):
            # It has an order of its own, which only DEAP's slower sort would ask about.
            fitnesses = [score.fitness for score in scores]
            call = tools.selNSGA2 if self._is_default and scores[0].is_partial else self._for_one
        elif self._is_default and k <= len(scores):  # What `selBest` gives, without its wrappers.
            return sorted(range(len(scores)), key=scores.__getitem__, reverse=True)[:k]
        elif self._tournament:
            return _tournaments(_finite(scores), k, self._tournament, self._rng)
        else:
            fitnesses = map(Fitness, zip(self._fitness_values(scores)))
            call = self._for_one
        genomes = map(_genome, individuals)
        entrants = list(map(_Entrant, count(), genomes, scores, fitnesses))
        chosen: list[int] = []
        while len(chosen) < k:  # Several selectors cannot pick more than they are given.
            picked = self._pick(call, entrants, min(k - len(chosen), len(entrants)))
            if len(picked) == 0 or not isinstance(picked[0], _Entrant):
                raise CompositionError(
                    f"The selector {self._function!r} must return a list of the individuals "
                    f"that it is given, but returned {picked!r:.80}."
                )
            chosen += [entrant.position for entrant in picked]
        return chosen[:k]

    def _pick(self, call: Selector, entrants: list[_Entrant], k: int) -> Sequence[_Entrant]:
        if self._function is tools.selTournamentDCD:
            # It works in fours, and reads the crowding distances that NSGA-II leaves behind.
            return call(4 * tools.selNSGA2(entrants, len(entrants)), k)
        return call(entrants, k)


def best_first(individuals: Sequence[Individual]) -> list[int]:
    """All positions, by score, or with several objectives in NSGA-II's order."""
    return SeededSelector(select_best, np.random.default_rng(0))(individuals, len(individuals))


def is_deaps_own(selector: Selector) -> bool:
    return bool(getattr(innermost(selector), "__globals__", {}).get("__package__") == "deap.tools")


def _is_default(selector: Selector) -> bool:
    """Whether it is `select_best`, or the copy that a toolbox or a worker has made of that."""
    keywords = getattr(selector, "keywords", None)
    return innermost(selector) is tools.selBest and keywords == {"fit_attr": "score"}


def _tournament_size(selector: Selector) -> int:
    """The size of DEAP's plain tournament, or 0 for any other selector."""
    keywords = getattr(selector, "keywords", {})
    plain = innermost(selector) is tools.selTournament and keywords.keys() == {"tournsize"}
    return int(keywords["tournsize"]) if plain else 0


def _tournaments(scores: list[float], k: int, size: int, rng: np.random.Generator) -> list[int]:
    """`selTournament` with all its draws made at once, as they are a third of a cheap run."""
    entrants = (rng.random((k, size)) * len(scores)).astype(np.intp)
    winners: list[int] = entrants[np.arange(k), np.array(scores)[entrants].argmax(axis=1)].tolist()
    return winners


def _without_memory(selector: Selector) -> Selector:
    """A new selector if it remembers, or one run would inherit the memory of the last."""
    if isinstance(function := innermost(selector), tools.selNSGA3WithMemory):
        fresh: Selector = tools.selNSGA3WithMemory(function.ref_points, nd="standard")
        return fresh
    return selector


def _seeded(selector: Selector, rng: np.random.Generator) -> Selector:
    if "rng" in inspect.signature(selector).parameters:
        return partial(selector, rng=rng)
    if innermost(selector) in _DETERMINISTIC:
        return selector
    if is_deaps_own(selector) and _can_rebuild(innermost(selector)):
        return _with_private_generators(selector, rng)
    return seeding(selector, rng)


def _ranks(scores: list[float]) -> list[float]:
    """Ranks from 1, ties shared. A log score has no zero, so a wheel cannot be cut by it."""
    ordered = sorted(scores)
    return [(bisect_left(ordered, s) + bisect_right(ordered, s) + 1) / 2 for s in scores]


def _finite(scores: list[float]) -> list[float]:
    """Move infinite, infeasible and huge scores to just outside the others, in the same order.

    Selectors add, subtract and square scores. After an overflow, NSGA-II's sort never ends.
    """
    if math.hypot(*scores) < _HUGE:
        return scores
    ordinary = [score for score in scores if abs(score) < _HUGE] or [0.0]
    margin = max(map(abs, ordinary)) + 1
    moved: dict[float, float] = {}
    for sign, edge in ((-1, min(ordinary)), (1, max(ordinary))):
        beyond = sorted({score for score in scores if sign * score >= _HUGE}, reverse=sign < 0)
        moved |= {score: edge + sign * rank * margin for rank, score in enumerate(beyond, 1)}
    return [moved.get(score, score) for score in scores]


def _positive(scores: list[float]) -> list[float]:
    """Shift scores above zero if need be, as an unknown selector may spin a wheel inside."""
    values = _finite(scores)
    low = min(values)
    if low > 0:
        return values
    lift = (max(values) - low) / len(values) or 1.0
    return [value - low + lift for value in values]


def innermost(selector: Selector) -> Any:
    return innermost(selector.func) if isinstance(selector, partial) else selector


def _can_rebuild(function: Any) -> bool:
    """Whether DEAP's module is laid out as expected. If not, it draws from the global ones."""
    module = function.__globals__
    return module.get(function.__name__) is function and module.get("random") is random


def _with_private_generators(selector: Selector, rng: np.random.Generator) -> Selector:
    """Rebuild a DEAP selector's module, so that even other threads cannot disturb its draws."""
    private = random.Random()
    original = innermost(selector).__globals__
    namespace = original | {
        "random": private,
        "numpy": SimpleNamespace(**vars(np) | {"random": rng}),  # NSGA-III shuffles with it.
    }
    for name, value in original.items():
        if isinstance(value, FunctionType) and value.__globals__ is original:
            namespace[name] = FunctionType(value.__code__, namespace, name, value.__defaults__)

    def rebuild(part: Selector) -> Any:
        if isinstance(part, partial):
            return partial(rebuild(part.func), *part.args, **part.keywords)
        return namespace[part.__name__]

    rebuilt: Selector = rebuild(selector)

    def select(individuals: Sequence[Any], k: int) -> Sequence[Any]:
        private.seed(rng.bit_generator.random_raw())
        return rebuilt(individuals, k)

    return select
