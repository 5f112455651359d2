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


def seeding(
    function: Callable[Arguments, Returned], rng: np.random.Generator
) -> Callable[Arguments, Returned]:
    """`function`, with the global generators seeded from `rng` for the length of each call."""

    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Returned:
        with borrowed:
            _seed(rng.bit_generator.random_raw())
            return function(*args, **kwargs)

    return call


class SeededBatches:
    """Calls a batch function as if on each item alone, under that item's own seed.

    Seeding costs more than a cheap objective, and most never draw. So the items go in together
    until a draw is noticed. The results are the same either way.
    """

    def __init__(self) -> None:
        self._draws: bool | None = None

    def __call__(
        self, function: Callable[[Sequence[Any]], list[Any]], seeded: Sequence[tuple[Any, int]]
    ) -> list[Any]:
        results: list[Any] = []
        with borrowed:
            if self._draws is None:  # One item first, so that a noisy objective wastes nothing.
                results, self._draws = _watching(function, [seeded[0][0]], seeded[0][1])
            if not self._draws and (items := [item for item, _ in seeded[len(results) :]]):
                rest, self._draws = _watching(function, items, 0)
                results += [] if self._draws else rest
            for item, seed in seeded[len(results) :]:
                _seed(seed)
                results += function([item])
        return results


def _watching(
    function: Callable[[Sequence[Any]], list[Any]], items: Sequence[Any], seed: int
) -> tuple[list[Any], bool]:
    """The function's results under `seed`, and whether it drew."""
    untouched = _first_draws(seed)
    _seed(seed)
    results = function(items)
    return results, (random.random(), np.random.random()) != untouched


@lru_cache(maxsize=8)
def _first_draws(seed: int) -> tuple[float, float]:
    _seed(seed)
    return random.random(), np.random.random()


def _seed(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed >> 32)
