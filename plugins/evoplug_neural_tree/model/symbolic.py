"""A formula as a SymPy expression that is quick to build, and safe to evaluate in floats.

Importing this module needs SymPy.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

from evoplug_neural_tree.kernels.plugin_activations import link
from evoplug_neural_tree.model.expressions import ROUNDINGS, USUAL, Call, Sum

try:
    import sympy
    from sympy.utilities.lambdify import implemented_function
except ImportError as error:
    raise ImportError("to_sympy() needs SymPy. Install it with: pip install sympy") from error

_DIGITS = 17  # With so many, the code that lambdify prints keeps every bit.
_LARGEST_EXPONENT = 25  # SymPy takes products of two constants out of exp; exp(25**2) is finite.


class tanh(sympy.tanh):  # type: ignore[misc]  # Printers know it by this name.
    """SymPy's own expands a complex argument to learn if it is real, which can take hours."""

    def _eval_is_real(self) -> bool | None:
        return self.args[0].is_real or None

    def _eval_is_finite(self) -> bool | None:
        return self.args[0].is_extended_real or None


def as_sympy(formula: Sum, names: Sequence[str]) -> Any:
    """Calls are left unevaluated: SymPy's questions about nested arguments take exponential time.

    SymPy evaluates them after all when it rebuilds an expression, so each is also written in a form
    that it will not turn into a huge factor times a tiny one.
    """
    is_nested = any(
        isinstance(factor, Call) and _has_calls(dict(factor.argument))
        for factors in formula
        for factor in factors
    )
    hyperbolic = tanh if is_nested else sympy.tanh

    def of_factor(factor: int | Call) -> Any:
        if isinstance(factor, int):
            return sympy.Symbol(names[factor])
        argument = dict(factor.argument)
        return _applied(factor.activation, of_sum(argument), _has_calls(argument), hyperbolic)

    def of_sum(terms: Sum) -> Any:
        evaluate = not _has_calls(terms)
        products = (
            sympy.Mul(_number(coefficient), *map(of_factor, factors), evaluate=evaluate)
            for factors, coefficient in terms.items()
        )
        return sympy.Add(*products, evaluate=evaluate)

    return of_sum(formula)


def _has_calls(terms: Sum) -> bool:
    return any(isinstance(factor, Call) for factors in terms for factor in factors)


def _number(value: float) -> Any:
    return sympy.Float(value, _DIGITS)


def _applied(activation: str, net: Any, is_nested: bool, hyperbolic: Any) -> Any:
    if activation == "identity":
        return net
    add, times, power, exp = (
        partial(build, evaluate=False) for build in (sympy.Add, sympy.Mul, sympy.Pow, sympy.exp)
    )
    half = sympy.S.Half
    if activation == "sigmoid":
        return add(half, times(half, hyperbolic(times(half, net), evaluate=False)))
    if activation == "tanh":
        return hyperbolic(net, evaluate=False)
    if activation == "bump":
        return exp(times(-1, power(net, 2)))
    if activation in ROUNDINGS and not is_nested:
        root = power(add(power(net, 2), _number(ROUNDINGS[activation])), half)
        return times(half, add(net, root))
    if activation in ROUNDINGS:  # The same, with one copy of `net`, or each level would double it.
        width = math.sqrt(ROUNDINGS[activation])
        angle = sympy.asinh(times(_number(1 / width), net), evaluate=False)
        return times(_number(width / 2), exp(angle))
    if activation == "exp" and any(abs(c) > _LARGEST_EXPONENT for c in net.atoms(sympy.Float)):
        return power(_number(math.e), net)
    if activation in USUAL:
        return getattr(sympy, activation)(net, evaluate=False)
    plugin = link(activation)
    known = getattr(sympy.functions, plugin.symbol, None)
    return (known or implemented_function(plugin.symbol, plugin.function))(net, evaluate=False)
