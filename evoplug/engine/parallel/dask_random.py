"""Keeps Dask's threads from drawing from `random` while a seeded job does.

Dask samples with `random` whenever it sizes a message, heartbeats included, and has no setting
for another generator. One such draw would change the result of a DEAP program. So its modules are
given a generator of their own, only if a run on workers seeds `random`, and only until it ends.
"""

import random
import sys
import threading
import time
from types import BuiltinMethodType, MethodType, ModuleType, SimpleNamespace

_SECONDS_TO_FINISH_A_DRAW = 0.02  # A few of the interpreter's turns between threads.

_lock = threading.Lock()
_runs: set[str] = set()
_originals: dict[tuple[ModuleType, str], object] | None = None


def run_began(key: str) -> None:
    """Say that this process sends work to workers, or is one."""
    with _lock:
        _runs.add(key)


def run_ended(key: str) -> None:
    global _originals
    with _lock:
        _runs.discard(key)
        if not _runs:
            for (module, name), original in (_originals or {}).items():
                setattr(module, name, original)
            _originals = None


def keep_dask_off() -> None:
    """Call this before seeding `random`. It does nothing outside a run on workers."""
    global _originals
    if _runs and _originals is None and "distributed" in sys.modules:
        with _lock:
            if _runs and _originals is None:
                _originals = _replace_in_dask()
        time.sleep(_SECONDS_TO_FINISH_A_DRAW)


def _replace_in_dask() -> dict[tuple[ModuleType, str], object]:
    private = random.Random()
    draws = {
        value: getattr(private, name)
        for name, value in vars(random).items()
        if _is_method(value) and isinstance(value.__self__, random.Random)
    }
    stand_in = SimpleNamespace(**vars(random) | {f.__name__: draw for f, draw in draws.items()})
    originals: dict[tuple[ModuleType, str], object] = {}
    for module_name, module in sys.modules.copy().items():
        if module_name.partition(".")[0] in ("dask", "distributed"):
            for name, value in list(getattr(module, "__dict__", {}).items()):
                if value is random or (_is_method(value) and value in draws):
                    originals[module, name] = value
                    setattr(module, name, stand_in if value is random else draws[value])
    return originals


def _is_method(value: object) -> bool:
    return isinstance(value, MethodType | BuiltinMethodType)
