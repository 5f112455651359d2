"""A model as a CasADi function."""

import math
import operator
from collections.abc import Iterator
from typing import Any

from evoplug.equations import Equations, Expression


def casadi_function(equations: Equations) -> Any:
    try:
        import casadi
    except ImportError as error:
        message = "to_casadi() needs CasADi. Install it with: pip install casadi"
        raise ImportError(message) from error
    program = equations.free
    state = casadi.SX.sym("state", len(program.state))
    inputs = casadi.SX.sym("u" if equations.is_dynamic else "x", len(program.given))
    symbols = [*state.elements(), *inputs.elements()]
    values = dict(zip([*program.state, *program.given], symbols, strict=True))
    translator = _Translator(casadi)
    for node in program.nodes:
        if node.operation != "symbol":
            values[node] = translator.value(node, [values[operand] for operand in node.operands])
    results: list[Any] = [values[result] for result in program.results]
    size = len(program.state)
    y = casadi.vertcat(*results[size:])
    if not equations.is_dynamic:
        return casadi.Function("predict", [inputs], [y], ["x"], ["y"])
    following = casadi.vertcat(casadi.SX(0, 1), *results[:size])
    return casadi.Function(
        "step", [state, inputs], [following, y], ["state", "u"], ["next_state", "y"]
    )


class _Translator:
    def __init__(self, casadi: Any) -> None:
        self._casadi = casadi
        self._spellings = {
            "abs": casadi.fabs,
            "and": casadi.logic_and,
            "divide": operator.truediv,
            "equal": casadi.eq,
            "is_missing": self._is_missing,
            "less": operator.lt,
            "less_equal": operator.le,
            # CasADi's own would hide a NaN.
            "maximum": lambda a, b: casadi.if_else(
                casadi.logic_or(a >= b, self._is_missing(a)), a, b
            ),
            "minimum": lambda a, b: casadi.if_else(
                casadi.logic_or(a <= b, self._is_missing(a)), a, b
            ),
            "multiply": operator.mul,
            "not": casadi.logic_not,
            "or": casadi.logic_or,
            "power": operator.pow,
            "sigmoid": lambda a: 0.5 + 0.5 * casadi.tanh(0.5 * a),  # Its slope cannot overflow.
            "where": casadi.if_else,
        }

    def value(self, node: Expression, operands: list[Any]) -> Any:
        operation = node.operation
        if operation == "constant":
            return self._casadi.SX(node.numbers[0])
        if operation == "sum":
            casadi = self._casadi
            weights = casadi.DM(node.numbers[:-1])
            return casadi.dot(casadi.SX(weights), casadi.vertcat(*operands)) + node.numbers[-1]
        if operation == "ranked_mean":
            return self._ranked_mean(*operands)
        if node.numbers:
            return self._casadi.SX(math.nan)
        return (self._spellings.get(operation) or getattr(self._casadi, operation))(*operands)

    def _is_missing(self, value: Any) -> Any:
        """CasADi would simplify ``value != value`` to false."""
        return self._casadi.logic_not(self._casadi.logic_or(value < 1, value > 0))

    def _ranked_mean(self, first: Any, stop: Any, *values: Any) -> Any:
        casadi = self._casadi
        ranked = list(values)
        for left, right in _comparisons(len(ranked)):
            pair = ranked[left], ranked[right]
            ranked[left], ranked[right] = casadi.fmin(*pair), casadi.fmax(*pair)
        total = sum(
            casadi.if_else(casadi.logic_and(first <= rank, rank < stop), value, 0)
            for rank, value in enumerate(ranked)
        )
        gaps = sum(map(self._is_missing, values))
        return total / (stop - first) + casadi.if_else(gaps > 0, math.nan, 0)


def _comparisons(count: int) -> Iterator[tuple[int, int]]:
    """The pairs that Batcher's odd-even merge sort puts in order."""
    size = 1
    while size < count:
        gap = size
        while gap:
            for start in range(gap % size, count - gap, 2 * gap):
                for left in range(start, min(start + gap, count - gap)):
                    if left // (2 * size) == (left + gap) // (2 * size):
                        yield left, left + gap
            gap //= 2
        size *= 2
