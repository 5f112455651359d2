"""Makes code that draws from `random` or `numpy.random` repeat, and leaves both as they were."""

import random
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, ParamSpec, TypeVar

import numpy as np

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")

_in_use = threading.RLock()


def global_generators() -> list[Any]:
    """The objects whose methods are the functions of `random` and of `numpy.random`."""
    functions: list[Any] = [random.random, np.random.random]
    return [function.__self__ for function in functions]


def seeding(
    function: Callable[Arguments, Returned], rng: np.random.Generator
) -> Callable[Arguments, Returned]:
    """`function`, with the global generators seeded from `rng` for the length of each call."""

    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Returned:
        with _borrowed():
            _seed(rng.bit_generator.random_raw())
            return function(*args, **kwargs)

    return call


class SeededBatches:
    """Calls a batch function as if on each item alone, under that item's own seed.

    Seeding costs more than a cheap objective, and most never draw. So the items go in together
    until a draw is noticed. The results are the same either way.
    """

    def __init__(self) -> None:
        self._draws = False

    def __call__(
        self, function: Callable[[Sequence[Any]], list[Any]], seeded: Sequence[tuple[Any, int]]
    ) -> list[Any]:
        items, seeds = map(list, zip(*seeded, strict=True))
        results: list[Any] = []
        with _borrowed():
            if not self._draws:
                results, self._draws = _watching(function, items[:1], seeds[0])
            if not self._draws and len(items) > 1:
                rest, self._draws = _watching(function, items[1:], seeds[1])
                results += [] if self._draws else rest
            for item, seed in seeded[len(results) :]:
                _seed(seed)
                results += function([item])
        return results


def _watching(
    function: Callable[[Sequence[Any]], list[Any]], items: Sequence[Any], seed: int
) -> tuple[list[Any], bool]:
    """The function's results under `seed`, and whether it drew."""
    _seed(seed)
    untouched = random.random(), np.random.random()
    _seed(seed)
    results = function(items)
    return results, (random.random(), np.random.random()) != untouched


def _seed(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed >> 32)


@contextmanager
def _borrowed() -> Iterator[None]:
    with _in_use:
        python_state, numpy_state = random.getstate(), np.random.get_state(legacy=False)
        try:
            yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)
