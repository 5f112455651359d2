"""SciPy's forms of constraint, as functions between bounds."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from evoplug_vector.space import Vector


class Constraint(NamedTuple):
    """``lower <= function(x) <= upper``, which is an equality where the two are equal."""

    function: Callable[[Any], Any]
    lower: Any
    upper: Any

    def slack(self, x: Any, tolerance: float) -> Vector:
        """How far `x` is inside each finite bound. An equality gets `tolerance` on either side."""
        values = np.asarray(self.function(x), np.float64).ravel()
        margin = tolerance * (self.lower == self.upper)
        try:
            sides = [(values - self.lower, self.lower), (self.upper - values, self.upper)]
        except ValueError:
            raise ValueError(
                f"A constraint gave {len(values)} values, which do not fit its bounds "
                f"{self.lower} and {self.upper}."
            ) from None
        return np.concatenate(
            [
                (slack + margin)[np.isfinite(bound) | np.zeros(len(slack), bool)]
                for slack, bound in sides
            ]
        )


def read_constraints(given: Any) -> list[Constraint]:
    if given is None:
        return []
    return [_read(one) for one in (given if isinstance(given, list | tuple) else [given])]


def _read(given: Any) -> Constraint:
    if isinstance(given, Mapping) and given.get("type") in ("eq", "ineq") and "fun" in given:
        function = partial(with_arguments, given["fun"], tuple(given.get("args", ())))
        return Constraint(
            function, np.array(0.0), np.array(0.0 if given["type"] == "eq" else np.inf)
        )
    if not hasattr(given, "lb") or not hasattr(given, "ub"):
        raise ValueError(
            f"A constraint must be SciPy's NonlinearConstraint, LinearConstraint or Bounds, or a "
            f"dict with a 'type' of 'ineq' or 'eq' and a 'fun', but is {given!r:.60}."
        )
    values: Any = given.A.dot if hasattr(given, "A") else getattr(given, "fun", np.asarray)
    return Constraint(values, np.asarray(given.lb, np.float64), np.asarray(given.ub, np.float64))


def with_arguments(function: Callable[..., Any], arguments: tuple[Any, ...], x: Any) -> Any:
    return function(x, *arguments)
