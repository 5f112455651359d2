"""The bridge to DEAP's selectors, which makes them repeatable and safe on log scores."""

import inspect
import math
import random
import threading
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from types import FunctionType, SimpleNamespace
from typing import Any

import numpy as np
from deap import tools

from evoplug.engine.individual import Fitness, Individual
from evoplug.errors import CompositionError

Selector = Callable[..., Sequence[Any]]

_PROPORTIONAL = (tools.selRoulette, tools.selStochasticUniversalSampling)
_DETERMINISTIC = (tools.selBest, tools.selWorst, tools.selNSGA2)
_global_generators = threading.RLock()


@dataclass(slots=True, eq=False)
class _Entrant:
    """What a selector sees. It may write on this, as NSGA-II does, without touching the run."""

    position: int
    genome: Any
    score: float
    fitness: Fitness

    def __len__(self) -> int:
        return len(self.genome)  # The double tournament compares sizes.


class SeededSelector:
    """One run's view of a selector ``(individuals, k)``, which draws only from the run's seed.

    A selector with an `rng` parameter is handed the run's generator. DEAP's own are rebuilt around
    private generators. Any other borrows the global ones, which are then put back.
    """

    def __init__(self, selector: Selector, rng: np.random.Generator) -> None:
        selector = _for_one_objective(selector)
        self._function = _innermost(selector)
        proportional = inspect.unwrap(self._function) in _PROPORTIONAL
        deaps_own = getattr(self._function, "__globals__", {}).get("__package__") == "deap.tools"
        self._fitness_values = _ranks if proportional else _finite if deaps_own else _positive
        if "rng" in inspect.signature(selector).parameters:
            self._call: Selector = partial(selector, rng=rng)
        elif self._function in _DETERMINISTIC:
            self._call = selector
        elif deaps_own:
            self._call = _with_private_generators(selector, rng)
        else:
            self._call = _with_borrowed_generators(selector, rng)

    def __call__(self, individuals: Sequence[Individual], k: int) -> list[int]:
        """The positions of exactly `k` individuals, repeats allowed."""
        if len(individuals) == 1:
            return [0] * k
        values = self._fitness_values([individual.score for individual in individuals])
        entrants = [
            _Entrant(position, individual.genome, individual.score, Fitness((values[position],)))
            for position, individual in enumerate(individuals)
        ]
        chosen: list[int] = []
        while len(chosen) < k:  # Several selectors cannot pick more than they are given.
            picked = self._pick(entrants, min(k - len(chosen), len(entrants)))
            if len(picked) == 0 or not isinstance(picked[0], _Entrant):
                raise CompositionError(
                    f"The selector {self._function!r} must return a list of the individuals "
                    f"that it is given, but returned {picked!r:.80}."
                )
            chosen += [entrant.position for entrant in picked]
        return chosen[:k]

    def _pick(self, entrants: list[_Entrant], k: int) -> Sequence[_Entrant]:
        if self._function is tools.selTournamentDCD:
            # It works in fours, and reads the crowding distances that NSGA-II leaves behind.
            return self._call(4 * tools.selNSGA2(entrants, len(entrants)), k)
        return self._call(entrants, k)


def _for_one_objective(selector: Selector) -> Selector:
    """DEAP's faster non-dominated sort needs two objectives, so ask for its other one."""
    function = _innermost(selector)
    if isinstance(function, tools.selNSGA3WithMemory):
        # A new one, or one run would inherit the memory of the last.
        fresh: Selector = tools.selNSGA3WithMemory(function.ref_points, nd="standard")
        return fresh
    if function in (tools.selNSGA2, tools.selNSGA3):
        return partial(selector, nd="standard")
    return selector


def _ranks(scores: list[float]) -> list[float]:
    """Ranks from 1, ties shared. A log score has no zero, so a wheel cannot be cut by it."""
    ordered = sorted(scores)
    return [(bisect_left(ordered, s) + bisect_right(ordered, s) + 1) / 2 for s in scores]


def _finite(scores: list[float]) -> list[float]:
    """Move infinities to just outside the other scores, since selectors take differences."""
    if math.isfinite(sum(scores)):
        return scores
    finite = [score for score in scores if math.isfinite(score)] or [0.0]
    margin = max(map(abs, finite)) + 1
    low, high = min(finite) - margin, max(finite) + margin
    return [min(max(score, low), high) for score in scores]


def _positive(scores: list[float]) -> list[float]:
    """Shift scores above zero if need be, as an unknown selector may spin a wheel inside."""
    values = _finite(scores)
    low = min(values)
    if low > 0:
        return values
    lift = (max(values) - low) / len(values) or 1.0
    return [value - low + lift for value in values]


def _innermost(selector: Selector) -> Any:
    return _innermost(selector.func) if isinstance(selector, partial) else selector


def _with_private_generators(selector: Selector, rng: np.random.Generator) -> Selector:
    """Rebuild a DEAP selector's module, so that even other threads cannot disturb its draws."""
    private = random.Random()
    original = _innermost(selector).__globals__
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


def _with_borrowed_generators(selector: Selector, rng: np.random.Generator) -> Selector:
    def select(individuals: Sequence[Any], k: int) -> Sequence[Any]:
        with _seeded_globals(rng.bit_generator.random_raw()):
            return selector(individuals, k)

    return select


@contextmanager
def _seeded_globals(seed: int) -> Iterator[None]:
    with _global_generators:
        python_state, numpy_state = random.getstate(), np.random.get_state(legacy=False)
        try:
            random.seed(seed)
            np.random.seed(seed >> 32)
            yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)
