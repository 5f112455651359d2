"""Expressions: a graph of arithmetic, in which a node may be used by any number of others."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextvars import ContextVar
from typing import Any, TypeAlias

import numpy as np
from scipy import special

Value: TypeAlias = "Expression | float"

# What each operation gives for numbers. `sum`, `where` and those of many values are apart.
OPERATIONS: dict[str, Callable[..., Any]] = {
    "exp": np.exp, "expm1": np.expm1, "log": np.log, "log1p": np.log1p, "sqrt": np.sqrt,
    "sin": np.sin, "cos": np.cos, "tan": np.tan,
    "asin": np.arcsin, "acos": np.arccos, "atan": np.arctan,
    "sinh": np.sinh, "cosh": np.cosh, "tanh": np.tanh, "asinh": np.arcsinh,
    "abs": np.absolute, "floor": np.floor, "erf": special.erf, "sigmoid": special.expit,
    "is_missing": np.isnan, "not": np.logical_not,
    "multiply": np.multiply, "divide": np.divide, "power": np.power,
    "minimum": np.minimum, "maximum": np.maximum,
    "less": np.less, "less_equal": np.less_equal, "equal": np.equal,
    "and": np.logical_and, "or": np.logical_or,
}  # fmt: skip
CONDITIONS = frozenset({"is_missing", "not", "less", "less_equal", "equal", "and", "or"})

# While a Python function is traced, this decides each `if` on an expression.
deciding: ContextVar[Callable[["Expression"], bool] | None] = ContextVar("deciding", default=None)


class Expression:
    """A number that is not known yet: an `operation` on `operands`, with `numbers` and a `name`.

    A condition is 1 or 0, and conditions combine by ``&``, ``|`` and ``~``. NumPy's elementary
    functions, such as `np.tanh`, work too. NaN stands for a missing value.

    Examples
    --------
    >>> x = symbol("x")
    >>> (np.tanh(2 * x + 1) > 0.5).operation
    'less'
    """

    __slots__ = ("name", "numbers", "operands", "operation")

    def __init__(
        self,
        operation: str,
        operands: tuple["Expression", ...] = (),
        numbers: tuple[float, ...] = (),
        name: str = "",
    ) -> None:
        self.operation = operation
        self.operands = operands
        self.numbers = numbers
        self.name = name

    def named(self, name: str) -> "Expression":
        """The same value, which exported code keeps in a variable of about this name."""
        if not self.operands:
            return self
        return Expression(self.operation, self.operands, self.numbers, name)

    def __add__(self, other: Value) -> "Expression":
        return weighted_sum((1.0, 1.0), (self, other))

    def __radd__(self, other: Value) -> "Expression":
        return weighted_sum((1.0, 1.0), (other, self))

    def __sub__(self, other: Value) -> "Expression":
        return weighted_sum((1.0, -1.0), (self, other))

    def __rsub__(self, other: Value) -> "Expression":
        return weighted_sum((1.0, -1.0), (other, self))

    def __neg__(self) -> "Expression":
        return weighted_sum((-1.0,), (self,))

    def __mul__(self, other: Value) -> "Expression":
        return apply("multiply", self, other)

    def __rmul__(self, other: Value) -> "Expression":
        return apply("multiply", other, self)

    def __truediv__(self, other: Value) -> "Expression":
        return apply("divide", self, other)

    def __rtruediv__(self, other: Value) -> "Expression":
        return apply("divide", other, self)

    def __pow__(self, other: Value) -> "Expression":
        return apply("power", self, other)

    def __rpow__(self, other: Value) -> "Expression":
        return apply("power", other, self)

    def __abs__(self) -> "Expression":
        return apply("abs", self)

    def __lt__(self, other: Value) -> "Expression":
        return apply("less", self, other)

    def __le__(self, other: Value) -> "Expression":
        return apply("less_equal", self, other)

    def __gt__(self, other: Value) -> "Expression":
        return apply("less", other, self)

    def __ge__(self, other: Value) -> "Expression":
        return apply("less_equal", other, self)

    def __eq__(self, other: Value) -> "Expression":  # type: ignore[override]
        return apply("equal", self, other)

    def __ne__(self, other: Value) -> "Expression":  # type: ignore[override]
        return ~apply("equal", self, other)

    __hash__ = object.__hash__

    def __and__(self, other: Value) -> "Expression":
        return apply("and", self, other)

    def __or__(self, other: Value) -> "Expression":
        return apply("or", self, other)

    def __invert__(self) -> "Expression":
        return apply("not", self)

    def __bool__(self) -> bool:
        if (decide := deciding.get()) is None:
            raise TypeError("An expression is neither true nor false yet. Choose with where().")
        return decide(self)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *values: Any, **options: Any) -> Any:
        if method != "__call__" or options or ufunc not in _UFUNCS:
            return NotImplemented
        if any(np.ndim(value) for value in values if not isinstance(value, Expression)):
            return np.frompyfunc(_UFUNCS[ufunc], len(values), 1)(*map(_as_objects, values))
        return _UFUNCS[ufunc](*map(as_expression, values))

    def __repr__(self) -> str:
        detail = self.name or (self.numbers[0] if self.operation == "constant" else "...")
        return f"<Expression {self.operation} {detail}>"


def symbol(name: str) -> Expression:
    """An input, a measurement or a state. Symbols differ even if they have the same `name`."""
    return Expression("symbol", name=name)


def as_expression(value: Value) -> Expression:
    """`value` itself, or a number as a constant.

    Examples
    --------
    >>> as_expression(2)
    <Expression constant 2.0>
    """
    if isinstance(value, Expression):
        return value
    return Expression("constant", numbers=(float(value),))


def weighted_sum(
    weights: Iterable[float], values: Iterable[Value], offset: float = 0.0
) -> Expression:
    """``weights @ values + offset``, without the values whose weight is 0."""
    operands = []
    numbers = []
    for weight, value in zip(map(float, weights), map(as_expression, values), strict=True):
        if not weight:
            continue
        if value.operation == "constant":
            offset += weight * value.numbers[0]
        elif _is_multiple(value):
            operands.append(value.operands[0])
            numbers.append(weight * value.numbers[0])
        else:
            operands.append(value)
            numbers.append(weight)
    if not operands:
        return as_expression(offset)
    if numbers == [1.0] and not offset:
        return operands[0]
    return Expression("sum", tuple(operands), (*numbers, float(offset)))


def where(condition: Value, if_true: Value, if_false: Value) -> Expression:
    """`if_true` or `if_false`, by the `condition`. The other may be NaN without harm.

    Examples
    --------
    >>> where(as_expression(1) > 0, 5, np.nan)
    <Expression constant 5.0>
    """
    condition, if_true, if_false = map(as_expression, (condition, if_true, if_false))
    if condition.operation == "constant":
        return if_true if condition.numbers[0] else if_false
    return if_true if if_true is if_false else Expression("where", (condition, if_true, if_false))


def apply(operation: str, *values: Value) -> Expression:
    """The `operation` of that name in `OPERATIONS`, on the `values`. Constants are worked out.

    Examples
    --------
    >>> apply("sqrt", 4)
    <Expression constant 2.0>
    """
    operands = tuple(map(as_expression, values))
    known = [value.numbers[0] for value in operands if value.operation == "constant"]
    if len(known) == len(operands):
        with np.errstate(all="ignore"):
            return as_expression(OPERATIONS[operation](*known))
    if known:
        number = known[0]
        is_second = operands[1].operation == "constant"
        other = operands[not is_second]
        if operation == "multiply":
            return weighted_sum((number,), (other,))
        if operation in ("divide", "power") and is_second and number == 1:
            return other
        if operation in ("and", "or") and other.operation in CONDITIONS:
            return other if bool(number) == (operation == "and") else as_expression(bool(number))
        if operation in ("less", "less_equal", "equal") and math.isnan(number):
            return as_expression(0.0)
    if operation not in OPERATIONS:
        raise ValueError(f"No operation is called {operation!r}.")
    return Expression(operation, operands)


def in_order(roots: Iterable[Expression]) -> list[Expression]:
    """Every node that the roots depend on, once, and after its own operands."""
    done: dict[Expression, None] = {}
    for root in roots:
        stack = [(root, iter(root.operands))]  # Not recursion, since graphs may be deep.
        while stack:
            node, rest = stack[-1]
            for operand in rest:
                if operand not in done:
                    stack.append((operand, iter(operand.operands)))
                    break
            else:
                done[node] = None
                stack.pop()
    return list(done)


def substituted(
    roots: Sequence[Expression], values: Mapping[Expression, Value], complete: bool = False
) -> list[Expression]:
    """The roots with `values` for some symbols, and with equal subexpressions made one.

    If the values are `complete`, nothing is missing, and what would allow for that is dropped.

    Examples
    --------
    >>> x = symbol("x")
    >>> substituted([x * x], {x: 3})[0]
    <Expression constant 9.0>
    """
    new = {node: as_expression(value) for node, value in values.items()}
    by_content: dict[Any, Expression] = {}
    for node in in_order(roots):
        if node.operation == "symbol":
            new.setdefault(node, node)
        elif complete and node.operation == "is_missing":
            new[node] = as_expression(0.0)
        else:
            operands = tuple([new[operand] for operand in node.operands])
            content = node.operation, tuple(map(id, operands)), node.numbers
            if content not in by_content:
                by_content[content] = _rebuilt(node, operands)
            new[node] = by_content[content]
    return [new[root] for root in roots]


def _rebuilt(node: Expression, operands: tuple[Expression, ...]) -> Expression:
    if all(new is old for new, old in zip(operands, node.operands, strict=True)):
        return node
    if node.operation == "sum":
        built = weighted_sum(node.numbers[:-1], operands, node.numbers[-1])
    elif node.operation == "where":
        built = where(*operands)
    elif node.operation in OPERATIONS:
        built = apply(node.operation, *operands)
    else:
        built = Expression(node.operation, operands, node.numbers)
    if not any(built is operand for operand in operands) and built.operands:
        built.name = node.name
    return built


def _is_multiple(value: Expression) -> bool:
    is_single = value.operation == "sum" and len(value.operands) == 1
    return is_single and not value.numbers[1] and not value.name


def _as_objects(value: Any) -> Any:
    return np.array(value, object)


def _by_name(operation: str) -> Callable[..., Expression]:
    return lambda *values: apply(operation, *values)


_UFUNCS: dict[Any, Callable[..., Expression]] = {
    **{ufunc: _by_name(operation) for operation, ufunc in OPERATIONS.items()},
    np.add: lambda a, b: a + b,
    np.subtract: lambda a, b: a - b,
    np.negative: lambda a: -a,
    np.square: lambda a: a * a,
    np.fabs: abs,
    np.greater: lambda a, b: a > b,
    np.greater_equal: lambda a, b: a >= b,
    np.not_equal: lambda a, b: a != b,
    np.sign: lambda a: (a > 0) - (a < 0),
    np.copysign: lambda a, b: where(b < 0, -abs(a), abs(a)),
    np.hypot: lambda a, b: apply("sqrt", a * a + b * b),
}
