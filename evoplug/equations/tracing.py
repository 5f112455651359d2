"""Turns a plain Python function of a float into an expression, by calling it on one."""

import math
from collections.abc import Callable
from types import CellType, FunctionType, SimpleNamespace
from typing import Any

import numpy as np

from evoplug.equations.expressions import OPERATIONS, Expression, as_expression, deciding, where
from evoplug.errors import EquationsError

_MOST_DECISIONS = 8  # On one way through the function. More suggest a loop.
_IN_PLACE_OF_MATH: dict[str, Any] = {
    **{name: ufunc for name, ufunc in OPERATIONS.items() if hasattr(math, name)},
    "fabs": np.fabs, "pow": np.power, "copysign": np.copysign, "hypot": np.hypot, "isnan": np.isnan,
}  # fmt: skip
_MATH = SimpleNamespace(**(vars(math) | _IN_PLACE_OF_MATH))


def traced(function: Callable[[float], float], argument: Expression, name: str) -> Expression:
    """``function(argument)``, for a function that uses arithmetic, `math`, NumPy and ``if``.

    Otherwise it raises an `EquationsError`, which calls the function `name`.

    Examples
    --------
    >>> from evoplug.equations import symbol
    >>> traced(lambda z: z if z > 0 else math.expm1(z), symbol("x"), "elu").operation
    'where'
    """
    try:
        return _explored(_rewired(function, {}), argument, ())
    except Exception as error:  # It is anybody's code, on a type that it was not written for.
        raise EquationsError(
            f"{name} cannot be written as equations ({error}). It may use arithmetic, `if`, and "
            f"elementary functions such as math.exp."
        ) from error


def _explored(function: Any, argument: Expression, decided: tuple[bool, ...]) -> Expression:
    """Its value on every way through it that begins with these decisions."""
    conditions: list[Expression] = []

    def decide(condition: Expression) -> bool:
        conditions.append(condition)
        if len(conditions) > _MOST_DECISIONS:
            raise ValueError("it makes too many decisions")
        return decided[len(conditions) - 1] if len(conditions) <= len(decided) else True

    token = deciding.set(decide)
    try:
        value = as_expression(function(argument))
    finally:
        deciding.reset(token)
    if len(conditions) <= len(decided):
        return value
    ways = (_explored(function, argument, (*decided, choice)) for choice in (True, False))
    return where(conditions[len(decided)], *ways)


def _rewired(value: Any, seen: dict[int, Any]) -> Any:
    """The value, but with what `math` offers replaced, also within the functions that it calls."""
    value = getattr(value, "py_func", value)  # numba's wrapper.
    if value is math:
        return _MATH
    if getattr(value, "__module__", None) == "math":
        return getattr(_MATH, value.__name__)
    if not isinstance(value, FunctionType):
        return value
    if id(value) not in seen:
        scope = dict(value.__globals__)
        cells = tuple(CellType() for _ in value.__closure__ or ())
        seen[id(value)] = FunctionType(value.__code__, scope, None, value.__defaults__, cells)
        for cell, own in zip(cells, value.__closure__ or (), strict=True):
            cell.cell_contents = _rewired(own.cell_contents, seen)
        for name in scope.keys() & set(value.__code__.co_names):
            scope[name] = _rewired(scope[name], seen)
    return seen[id(value)]
