"""Keeps Dask's threads from drawing from `random` while a seeded job does.

Dask samples with `random` whenever it sizes a message, heartbeats included, and has no setting
for another generator. One such draw would change the result of a DEAP program. So its modules are
given a generator of their own once `random` is seeded, and get the global one back afterwards.
"""

import random
import sys
import threading
import time
from functools import lru_cache
from types import BuiltinMethodType, MethodType, ModuleType, SimpleNamespace
from typing import NamedTuple

_SECONDS_TO_FINISH_A_DRAW = 0.02  # A few of the interpreter's turns between threads.
_SEEDED = "seeded"

_lock = threading.Lock()
_holds: set[str] = set()  # `_SEEDED`, and the keys of runs on workers.
_applied: list["_Swap"] = []


class _Swap(NamedTuple):
    module: ModuleType
    name: str
    original: object
    private: object


def hold(key: str) -> None:
    """Keep any swap in place until `release`. Dask is too busy in a run to swap for each call."""
    with _lock:
        _holds.add(key)


def keep_dask_off() -> None:
    """Call this before seeding `random`, and `release` afterwards."""
    if "distributed" not in sys.modules:
        return
    with _lock:
        _holds.add(_SEEDED)
        if _applied:
            return
        _applied.extend(_swaps(len(sys.modules)))
        for swap in _applied:
            setattr(swap.module, swap.name, swap.private)
    if len(_holds) > 1:
        time.sleep(_SECONDS_TO_FINISH_A_DRAW)


def release(key: str = _SEEDED) -> None:
    if key not in _holds:
        return
    with _lock:
        _holds.discard(key)
        if not _holds:
            for swap in _applied:
                setattr(swap.module, swap.name, swap.original)
            _applied.clear()


@lru_cache(maxsize=1)
def _swaps(_module_count: int) -> list[_Swap]:
    """Where Dask's modules refer to `random`. They are searched again after any import."""
    private = random.Random()
    draws = {
        value: getattr(private, name)
        for name, value in vars(random).items()
        if _is_method(value) and isinstance(value.__self__, random.Random)
    }
    stand_in = SimpleNamespace(**vars(random) | {f.__name__: draw for f, draw in draws.items()})
    return [
        _Swap(module, name, value, stand_in if value is random else draws[value])
        for module_name, module in sys.modules.copy().items()
        if module_name.partition(".")[0] in ("dask", "distributed")
        for name, value in list(getattr(module, "__dict__", {}).items())
        if value is random or (_is_method(value) and value in draws)
    ]


def _is_method(value: object) -> bool:
    return isinstance(value, MethodType | BuiltinMethodType)
