"""Makes code that draws from `random` or `numpy.random` repeat, and leaves both as they were."""

import random
import threading
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, ParamSpec, TypeVar

import numpy as np

from evoplug.engine.parallel import dask_random

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")


class _SavedGenerators:
    """Holds the global generators for one thread. Only the outermost use saves and restores."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._depth = 0
        self._saved: Any = None

    def __enter__(self) -> None:
        self._lock.acquire()
        try:
            if not self._depth:
                dask_random.keep_dask_off()
                self._saved = random.getstate(), np.random.get_state(legacy=False)
        except BaseException:  # Ctrl-C, which must not leave the lock held.
            self._lock.release()
            raise
        self._depth += 1

    def __exit__(self, *_: object) -> None:
        self._depth -= 1
        try:
            if not self._depth:
                python_state, numpy_state = self._saved
                if "key" in (words := numpy_state["state"]):
                    words["key"] = words["key"].tolist()  # NumPy reads a list far faster.
                random.setstate(python_state)
                np.random.set_state(numpy_state)
                dask_random.release()
        finally:
            self._lock.release()


borrowed = _SavedGenerators()


def global_generators() -> list[Any]:
    """The objects whose methods are the functions of `random` and of `numpy.random`."""
    functions: list[Any] = [random.getstate, np.random.get_state]
    return [getattr(function, "__self__", function) for function in functions]


_PYTHON = global_generators()[0]
_seed_twister = super(random.Random, _PYTHON).seed


def _seed_python(seed: int) -> None:
    """`random.seed`, without its checks of the seed's type."""
    _seed_twister(seed)
    _PYTHON.gauss_next = None


# Referred to by name, since a pickled method would bring a copy of its generator to a worker.
_SEED: dict[str, Callable[[int], None]] = {
    "random": _seed_python,
    "numpy": lambda seed: np.random.seed(seed >> 32),
}
_DRAW: dict[str, Callable[[], float]] = {"random": random.random, "numpy": np.random.random}


def seeding(
    function: Callable[Arguments, Returned], rng: np.random.Generator
) -> Callable[Arguments, Returned]:
    """`function`, with the global generators seeded from `rng` for the length of each call."""

    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Returned:
        with borrowed:
            seed = rng.bit_generator.random_raw()
            for reseed in _SEED.values():
                reseed(seed)
            return function(*args, **kwargs)

    return call


class SeededBatches:
    """Calls a batch function as if on each item alone, under that item's own seed.

    Seeding costs more than a cheap objective, and most never draw. So a generator is only watched
    until a draw from it is noticed. The results are the same either way.
    """

    def __init__(self) -> None:
        self._used: list[str] = []
        self._is_new = True

    def __call__(
        self, function: Callable[[Sequence[Any]], list[Any]], seeded: Sequence[tuple[Any, int]]
    ) -> list[Any]:
        results: list[Any] = []
        with borrowed:
            if self._is_new:  # One item first, so that a noisy objective wastes nothing.
                results += self._watching(function, seeded[:1], seeded[0][1])[0]
                self._is_new = False
            while rest := seeded[len(results) :]:
                attempt, drew = self._watching(function, rest, 0)
                results += [] if drew else attempt
        return results

    def _watching(
        self,
        function: Callable[[Sequence[Any]], list[Any]],
        seeded: Sequence[tuple[Any, int]],
        shared_seed: int,
    ) -> tuple[list[Any], bool]:
        """The results with the watched generators under one seed, and whether any of those drew."""
        watched = []
        seeders = []
        for name, reseed in _SEED.items():
            if name in self._used:
                seeders.append(reseed)
            else:
                watched.append((name, _first_draw(name, shared_seed)))
                reseed(shared_seed)
        if seeders:
            results = []
            for item, seed in seeded:
                for reseed in seeders:
                    reseed(seed)
                results += function([item])
        else:
            results = function([item for item, _ in seeded])
        drawn = [name for name, first in watched if _DRAW[name]() != first]
        self._used += drawn
        return results, bool(drawn)


@lru_cache(maxsize=16)
def _first_draw(name: str, seed: int) -> float:
    _SEED[name](seed)
    return _DRAW[name]()
