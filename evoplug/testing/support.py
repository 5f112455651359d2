"""What the conformance checks share."""

import math
import random
from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass
from typing import Any, TypeVar

import numpy as np

from evoplug.errors import EvoplugError
from evoplug.plugins.hooks import Kind
from evoplug.plugins.registry import registry

Answer = TypeVar("Answer")

FALSE_ALARM = 1e-6  # A bound on the chance that a statistical check fails a sound part.


class ConformanceError(EvoplugError, AssertionError):
    """A part breaks the rules of its slot. It is an `AssertionError`.

    Every check also requires that seeds repeat, and that nothing draws from the global generators.
    """


def require(holds: object, part: object, fault: str) -> None:
    if not holds:
        raise ConformanceError(f"{type(part).__name__} {fault}")


def resolve(kind: Kind, given: object, *members: str) -> Any:
    """The part that a name or object stands for, which must have these members."""
    part = registry.create(kind, given) if isinstance(given, str) else given
    if isinstance(part, type):
        raise ConformanceError(f"{part.__name__} is a class. Pass {part.__name__}().")
    missing = [member for member in members if not hasattr(part, member)]
    require(not missing, part, f"lacks {', '.join(missing)}, which every {kind} needs.")
    return part


def first_state(part: Any, problem: object) -> dict[str, Any]:
    """The keyword that the engine adds to the first calls of a part with memory."""
    return {"state": part.init_state(problem)} if hasattr(part, "init_state") else {}


def hoeffding_limit(tests: int) -> float:
    """How many deviations from 0 a sum of bounded terms may lie, in each of so many tests."""
    return math.sqrt(2 * math.log(2 * tests / FALSE_ALARM))


def frozen(value: Any) -> Any:
    """A copy that compares with ``==``, arrays and NaN included. An opaque object is its type."""
    if isinstance(value, np.ndarray):
        return value.shape, frozen(value.tolist()) if value.dtype.hasobject else value.tobytes()
    if isinstance(value, Mapping):
        return {key: frozen(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [frozen(item) for item in value]
    if isinstance(value, float):
        return value.hex()
    if is_dataclass(value):
        return [frozen(getattr(value, field.name)) for field in fields(value) if field.compare]
    comparable = any("__eq__" in vars(cls) for cls in type(value).__mro__[:-1])
    return value if comparable else type(value)


def repeated(
    part: object,
    call: Callable[[np.random.Generator], Answer],
    seed: int,
    view: Callable[[Answer], Any] = frozen,
) -> Answer:
    """What `call` gives with a seeded generator, which a second call must give too."""
    before = _global_generators()
    answer = call(np.random.default_rng(seed))
    seen = view(answer)
    require(
        _global_generators() == before,
        part,
        "drew from the global generator of random or NumPy, so seeds would not repeat. "
        "Draw only from the rng or seed that it is given.",
    )
    require(
        view(call(np.random.default_rng(seed))) == seen,
        part,
        "gave two answers for one input and seed, so seeds would not repeat. Keep no state on "
        "the object, and draw only from the rng or seed that it is given.",
    )
    return answer


def _global_generators() -> Any:
    return random.getstate(), frozen(np.random.get_state(legacy=False))
